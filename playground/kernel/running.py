"""A kernel's forward run and its gradients, on arrays."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import attrgetter

import numpy as np

from playground.compiler.ir.interface import DY, RESULT
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.options import Options, current
from playground.compiler.runtime.programs import CompiledProgram
from playground.compiler.runtime.protocol import Executable
from playground.eager import devices
from playground.eager.dtypes import Array, DType
from playground.eager.tensor import wrap
from playground.kernel import arguments, cache
from playground.kernel.definition import Definition
from playground.kernel.parts import Part, gradient_parts
from playground.kernel.signature import Bound, refuse_too_large

_dtype_of = attrgetter("dtype")


@dataclass(frozen=True)
class Launch:
    """All of a call but its tensors, so that a traced function can run it again on others."""

    definition: Definition
    bound: Bound
    uniforms: Uniforms
    # For inputs that need no converting. Weak, so that the cache alone decides what stays compiled.
    _ready: dict[object, tuple[weakref.ref[Executable | CompiledProgram], Options]] = field(
        init=False, default_factory=dict, compare=False, repr=False
    )

    def floats(self, arrays: Sequence[Array]) -> tuple[list[Array], DType]:
        """Takes the inputs, and for a gradient dy and the result too."""
        names = (*self.definition.signature.inputs, DY, RESULT)
        return arguments.float_arrays(dict(zip(names, map(wrap, arrays), strict=False)))

    def forward(self, *inputs: Array) -> Array:
        kinds = (*map(type, inputs), *map(_dtype_of, inputs))
        if (
            (known := self._ready.get(kinds))
            and known[1] is current()
            and (executable := known[0]())
        ):
            return executable.run(inputs, self.uniforms, self.bound.batch)
        arrays, dtype = self.floats(inputs)
        stage, device = self.definition.forward(self.bound), arguments.device_of(arrays)
        executable = cache.output(stage, self.bound.batch, dtype, device)
        if inputs and all(each.dtype == dtype for each in inputs):
            self._ready[kinds] = weakref.ref(executable), current()
        return executable.run(arrays, self.uniforms, self.bound.batch)

    def gradients(self, names: tuple[str, ...], *inputs_dy_result: Array) -> list[Array]:
        arrays, dtype = self.floats(inputs_dy_result)
        found: dict[str, Array] = {}
        for part in gradient_parts(self.definition, self.bound, names):
            found |= zip(part.inputs, self._gradients_of(part, arrays, dtype), strict=True)
        return [found[name] for name in names]

    def _gradients_of(self, part: Part, arrays: Sequence[Array], dtype: DType) -> list[Array]:
        (kind, unit, names), batch, device = part, self.bound.batch, devices.of(arrays[0])
        if kind != "written":
            program = cache.gradients(unit, part.derives, batch, dtype, device)
            return program.results(arrays, self.uniforms, batch)
        (name,), shape = names, batch + unit.interface.output_shape
        heading = self.definition.texts.gradients[name].heading
        refuse_too_large(f"the gradient of {name}", shape, heading)
        gradient = cache.output(unit, batch, dtype, device).run(arrays, self.uniforms, batch)
        if batch and not unit.interface.input(name).batched:
            total = gradient.sum(tuple(range(len(batch))), np.float64)
            gradient = devices.namespace(gradient).asarray(total, dtype)
        return [gradient]
