"""A kernel as an op: called on tensors, and recorded with its gradients."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.backends import cpu
from playground.eager import devices
from playground.eager.dtypes import Array, DType
from playground.eager.op import Op, opaque
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor, TensorLike, as_tensor, wrap
from playground.kernel import arguments, cache, texts
from playground.kernel.definition import Definition, Stage
from playground.kernel.signature import Bound, refuse_too_large
from playground.language.errors import counted, suggestion
from playground.language.interpreter import Uniforms


@dataclass(frozen=True)
class Call:
    """A call's arguments, matched to the kernel's names and checked."""

    inputs: Mapping[str, Tensor]
    arrays: Sequence[Array]
    dtype: DType
    uniforms: Uniforms
    bound: Bound


class Kernel:
    """A custom op, written in the kernel language. `main` runs once per output element.

    `signature`, `gradients` (source by input name) and `out_of_bounds` each override their pragma.
    Errors that need no shapes are raised here, and the rest when that code first runs.
    """

    def __init__(
        self,
        source: str,
        signature: str | None = None,
        *,
        gradients: Mapping[str, str] | None = None,
        out_of_bounds: str | None = None,
    ) -> None:
        self._overrides = signature, out_of_bounds
        self._definition = Definition(texts.read(source, signature, gradients or {}, out_of_bounds))

    def __call__(self, /, *inputs: TensorLike, **named: Any) -> Tensor:
        """Takes inputs by position or name, and uniforms and unbound sizes by name."""
        call = self._bind(inputs, named)
        # A traced function reruns the op on other tensors, so it must not hold on to these.
        bound, uniforms = call.bound, call.uniforms

        def rule(dy: Tensor, result: Tensor, *tensors: Tensor) -> list[Gradient]:
            return [
                functools.partial(self._gradient(name, bound, uniforms), *tensors, dy, result)
                for name in self._definition.signature.inputs
            ]

        forward = functools.partial(self._run, self._definition.forward(bound), bound, uniforms)
        return Op("kernel", forward, rule)(*call.inputs.values())

    def emit(self, what: str, /, *inputs: TensorLike, **named: Any) -> str:
        """The code generated for a call with these arguments: "llvm" or "asm"."""
        if what not in ("llvm", "asm"):
            raise ValueError(f"emit gives 'llvm' or 'asm', but got {what!r}")
        call = self._bind(inputs, named)
        module = cache.checked(self._definition.forward(call.bound))
        return cpu.emit(module, call.dtype, assembly=what == "asm")

    def __repr__(self) -> str:
        signature = self._definition.texts.signature
        inputs = ", ".join(self._definition.signature.inputs)
        return f"Kernel({signature.text if signature else inputs})"

    def _run(self, stage: Stage, bound: Bound, uniforms: Uniforms, *arrays: Array) -> Array:
        names = (each.name for each in stage.interface.inputs)
        floats, dtype = arguments.float_arrays(dict(zip(names, map(wrap, arrays), strict=True)))
        return cache.compiled(stage, dtype).run(floats, uniforms, bound.batch)

    def _gradient(self, name: str, bound: Bound, uniforms: Uniforms) -> Op:
        """The op from the inputs, dy and the result to the gradient of that input."""

        def forward(*arrays: Array) -> Array:
            written = self._definition.texts.gradients.get(name)
            if written is None:
                raise ValueError(
                    f"{self} has no gradient for {name}; write one under '#pragma gradient {name}'"
                    f", or pass it as gradients={{'{name}': source}}. If {name} holds labels or "
                    "indices, pass it as an integer array, which needs none"
                )
            stage, batch = self._definition.gradient(name, bound), bound.batch
            refuse_too_large(
                f"the gradient of {name}", batch + stage.interface.output_shape, written.heading
            )
            gradient = self._run(stage, bound, uniforms, *arrays)
            if batch and not stage.interface.input(name).batched:
                total = gradient.sum(tuple(range(len(batch))), np.float64)
                return np.asarray(total, gradient.dtype)
            return gradient

        reason = f"the gradient of {self} is hand-written, and has no gradient of its own"
        return opaque("kernel_gradient", forward, reason)

    def _bind(self, positional: Sequence[TensorLike], named: Mapping[str, Any]) -> Call:
        signature, declared = self._definition.signature, self._definition.uniforms
        given = self._by_name(positional, named)
        inputs = {name: as_tensor(given[name]) for name in signature.inputs}
        devices.require_cpu("a kernel", [each._array for each in inputs.values()])
        bound = signature.bind([each.shape for each in inputs.values()], given)
        uniforms = {
            name: arguments.uniform_value(name, each.type, given.get(name, each.default))
            for name, each in declared.items()
        }
        return Call(inputs, *arguments.float_arrays(inputs), uniforms, bound)

    def _by_name(
        self, positional: Sequence[TensorLike], named: Mapping[str, Any]
    ) -> dict[str, Any]:
        signature, uniforms = self._definition.signature, self._definition.uniforms
        if len(positional) > len(signature.inputs):
            takes = counted(len(signature.inputs), "input")
            raise TypeError(f"{self} takes {takes}, but got {len(positional)}")
        if positional and len(signature.inputs) > 1 and self._definition.texts.signature is None:
            raise TypeError(
                f"{self} has no signature to give its inputs an order; pass them by name, or add "
                f"'#pragma signature {', '.join(signature.inputs)}'"
            )
        given = dict(zip(signature.inputs, positional, strict=False))
        known = self._definition.arguments
        for name in named:
            if name in given:
                raise TypeError(f"{self} got {name} both by position and by name")
            if name not in known:
                raise TypeError(f"{self} takes no argument '{name}'{suggestion(name, known)}")
        given.update(named)
        optional = {name for name, each in uniforms.items() if each.default is not None}
        if missing := [name for name in known if name not in given and name not in optional]:
            raise TypeError(f"{self} needs a value for {', '.join(missing)}")
        return given
