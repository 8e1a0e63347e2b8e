"""A kernel's forward run and its gradients, on arrays."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from playground.compiler.ir.interface import DY, RESULT
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.runtime.programs import CompiledProgram
from playground.compiler.runtime.protocol import Executable
from playground.eager import devices
from playground.eager.dtypes import Array, DType
from playground.eager.tensor import wrap
from playground.kernel import arguments, cache
from playground.kernel.definition import Definition
from playground.kernel.signature import Bound, refuse_too_large

_dtype_of = attrgetter("dtype")


@dataclass(frozen=True)
class Launch:
    """All of a call but its tensors, so that a traced function can run it again on others."""

    definition: Definition
    bound: Bound
    uniforms: Uniforms
    # For inputs that need no converting. Weak, so that the cache alone decides what stays compiled.
    _ready: dict[object, weakref.ref[Executable | CompiledProgram]] = field(
        init=False, default_factory=dict, compare=False, repr=False
    )

    def floats(self, arrays: Sequence[Array]) -> tuple[list[Array], DType]:
        """Takes the inputs, and for a gradient dy and the result too."""
        names = (*self.definition.signature.inputs, DY, RESULT)
        return arguments.float_arrays(dict(zip(names, map(wrap, arrays), strict=False)))

    def forward(self, *inputs: Array) -> Array:
        kinds = (*map(type, inputs), *map(_dtype_of, inputs))
        if (known := self._ready.get(kinds)) and (executable := known()):
            return executable.run(inputs, self.uniforms, self.bound.batch)
        arrays, dtype = self.floats(inputs)
        stage, device = self.definition.forward(self.bound), arguments.device_of(arrays)
        executable = cache.output(stage, self.bound.batch, dtype, device)
        if inputs and all(each.dtype == dtype for each in inputs):
            self._ready[kinds] = weakref.ref(executable)
        return executable.run(arrays, self.uniforms, self.bound.batch)

    def gradients(self, names: tuple[str, ...], *inputs_dy_result: Array) -> list[Array]:
        arrays, dtype = self.floats(inputs_dy_result)
        written, found = self.definition.texts.gradients, dict[str, Array]()
        for name in names:
            if name in written and name not in found:
                found |= self._written(name, arrays, dtype)
        if derived := tuple(name for name in names if name not in written):
            stage = self.definition.forward(self.bound)
            batch, device = self.bound.batch, devices.of(arrays[0])
            program = cache.derived(stage, derived, batch, dtype, device)
            found |= zip(derived, program.results(arrays, self.uniforms, batch), strict=True)
        return [found[name] for name in names]

    def _written(self, name: str, arrays: Sequence[Array], dtype: DType) -> dict[str, Array]:
        section, batch = self.definition.texts.gradients[name], self.bound.batch
        stage = self.definition.gradient(name, self.bound)
        device = devices.of(arrays[0])
        if section.is_adjoint:
            return cache.compiled(stage, dtype, device).run_adjoint(arrays, self.uniforms, batch)
        shape = batch + stage.interface.output_shape
        refuse_too_large(f"the gradient of {name}", shape, section.heading)
        gradient = cache.output(stage, batch, dtype, device).run(arrays, self.uniforms, batch)
        if batch and not stage.interface.input(name).batched:
            total = gradient.sum(tuple(range(len(batch))), np.float64)
            gradient = devices.namespace(gradient).asarray(total, dtype)
        return {name: gradient}
