"""What the widgets ask of a kernel beyond its public methods."""

import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from playground.compiler import limits
from playground.compiler.ir.builtins import SPELLINGS
from playground.compiler.ir.interface import DY, RESULT, Shape
from playground.compiler.ir.tracing import Inspection, Operation, Origin, Reading
from playground.compiler.limits import TRACED_STATEMENTS
from playground.eager import devices
from playground.eager.tensor import TensorLike, as_tensor
from playground.kernel import costs, printing, texts, tracing
from playground.kernel.costs import Costs
from playground.kernel.definition import Definition
from playground.kernel.kernel import Kernel
from playground.kernel.parts import gradient_parts
from playground.kernel.running import Launch
from playground.kernel.terms import Terms, terms

__all__ = [
    "DY",
    "RESULT",
    "SPELLINGS",
    "TRACED_STATEMENTS",
    "Costs",
    "GradientElement",
    "Inspection",
    "Operation",
    "Origin",
    "Reading",
    "Terms",
    "costs_by_section",
    "derived_source",
    "trace_forward",
]

_FEWEST_STATEMENTS_A_TRIP = 4  # as a trace counts them, with the body's block and the step's


def derived_source(
    kernel: Kernel, name: str, inputs: Sequence[TensorLike], values: Mapping[str, Any]
) -> str:
    """One input's derived gradient, starting with its pragma; even if it has a hand-written one."""
    bound = kernel._bind(inputs, values).launch.bound
    return printing.derived_source(kernel._definition, bound, (name,)).lstrip()


def costs_by_section(
    kernel: Kernel, values: Mapping[str, Any], device: str
) -> Iterator[tuple[tuple[str, ...], Costs]]:
    """Of the output, and then of each hand-written gradient, with the names of its inputs."""
    call, definition = kernel._bind((), values), kernel._definition
    _, dtype = call.launch.converted(call.arrays)
    yield (), costs.estimate(definition.forward(call.bound), call.bound.batch, dtype, device)
    for part in gradient_parts(call.launch, tuple(definition.texts.gradients)):
        yield part.inputs, costs.estimate(part.unit, call.bound.batch, dtype, device)


def trace_forward(
    kernel: Kernel, element: Sequence[int], inputs: Sequence[TensorLike], values: Mapping[str, Any]
) -> Inspection:
    call = kernel._bind(inputs, values)
    return tracing.trace_forward(call.launch, element, call.host_arrays)


class GradientElement:
    """One element of an input's gradient. It keeps what it finds, for the next term."""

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
        self._last: tuple[Shape, Inspection] | None = None

    @functools.cached_property
    def terms(self) -> Terms:
        return terms(self._launch, *self._element, self._arrays)

    @property
    def is_gather(self) -> bool:
        """Whether the traced code adds up all the terms, of one item of a batch, in one run."""
        return not self._written.definition.texts.gradients[self._element.input].is_adjoint

    def trace(self, term: Shape | None) -> Inspection | None:
        """The run that adds an output element's term. A gather has a run even with no terms."""
        if self.is_gather:
            batch, (name, index) = self._launch.bound.batch, self._element
            is_batched = any(
                each.batched for each in self._launch.bound.inputs if each.name == name
            )
            term = index if is_batched else (term or (0,) * len(batch))[: len(batch)] + index
        if term is None:
            return None
        if self._last is None or self._last[0] != term:
            found = tracing.trace_gradient(self._written, self._element, term, self._arrays)
            self._last = term, found
        return self._last[1]

    def is_out_of_reach(self, term: Shape) -> bool:
        """Whether a gather comes to that term only after its trace has ended."""
        if not self.is_gather:
            return False
        in_run = np.count_nonzero(self.terms.is_term[term[: len(self._launch.bound.batch)]])
        if in_run * _FEWEST_STATEMENTS_A_TRIP > limits.TRACED_STATEMENTS:
            return True
        found = self.trace(term)
        return found is not None and found.truncated and (DY, term) not in found.reads

    def steep_operation(self, term: Shape) -> Origin | None:
        """What in the kernel itself makes that term NaN or infinite."""
        return tracing.steep_operation(self._launch, self._element, term, self._arrays[:-2])

    @functools.cached_property
    def _written(self) -> Launch:
        """A derived gradient is traced in the text that `derived_source` gives."""
        launch, name = self._launch, self._element.input
        own = launch.definition.texts
        if name in own.gradients:
            return launch
        text = printing.derived_source(launch.definition, launch.bound, (name,)).lstrip()
        gradients = {**own.gradients, name: texts.given_gradient(name, text, own.forward)}
        return replace(launch, definition=Definition(replace(own, gradients=gradients)))
