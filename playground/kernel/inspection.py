"""What the widgets ask of a kernel beyond its public methods."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from playground.eager import devices
from playground.eager.tensor import TensorLike, as_tensor
from playground.kernel import printing, texts, tracing
from playground.kernel.definition import Definition
from playground.kernel.kernel import Kernel
from playground.kernel.terms import Terms, terms
from playground.language.builtins import SPELLINGS
from playground.language.interface import DY, RESULT, Shape
from playground.language.limits import TRACED_STATEMENTS
from playground.language.tracing import Inspection, Operation, Origin, Reading

__all__ = [
    "DY",
    "RESULT",
    "SPELLINGS",
    "TRACED_STATEMENTS",
    "GradientElement",
    "Inspection",
    "Operation",
    "Origin",
    "Reading",
    "Terms",
    "derived_source",
    "trace_forward",
]


def derived_source(
    kernel: Kernel, name: str, inputs: Sequence[TensorLike], values: Mapping[str, Any]
) -> str:
    """One input's derived gradient, starting with its pragma; even if it has a hand-written one."""
    bound = kernel._bind(inputs, values).launch.bound
    return printing.derived_source(kernel._definition, bound, (name,)).lstrip()


def trace_forward(
    kernel: Kernel, element: Sequence[int], inputs: Sequence[TensorLike], values: Mapping[str, Any]
) -> Inspection:
    call = kernel._bind(inputs, values)
    return tracing.trace_forward(call.launch, element, call.host_arrays)


class GradientElement:
    """One element of an input's gradient."""

    def __init__(
        self,
        kernel: Kernel,
        element: Reading,
        dy: TensorLike,
        result: TensorLike,
        values: Mapping[str, Any],
    ) -> None:
        """`values` has all of the call's arguments, by name."""
        call = kernel._bind((), values)
        self._launch, self._element = call.launch, element
        upstream, output = (devices.moved(as_tensor(x)._array, devices.CPU) for x in (dy, result))
        self._arrays = [*call.host_arrays, upstream.astype(output.dtype, copy=False), output]

    def terms(self) -> Terms:
        return terms(self._launch, *self._element, self._arrays)

    def trace(self, term: Shape | None) -> Inspection | None:
        """A derived gradient is traced in the text that `derived_source` gives."""
        launch, name = self._launch, self._element.input
        own = launch.definition.texts
        if name not in own.gradients:
            text = printing.derived_source(launch.definition, launch.bound, (name,)).lstrip()
            section = texts.given_gradient(name, text, own.forward)
            definition = Definition(replace(own, gradients={**own.gradients, name: section}))
            launch = replace(launch, definition=definition)
        return tracing.trace_gradient(launch, self._element, term, self._arrays)

    def steep_operation(self, term: Shape) -> Origin | None:
        """What in the kernel itself makes that term NaN or infinite."""
        return tracing.steep_operation(self._launch, self._element, term, self._arrays[:-2])
