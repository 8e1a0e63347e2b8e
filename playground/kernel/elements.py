"""One element of an input, a gradient or a scatter, taken apart for a widget. On the CPU."""

import functools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from playground.compiler import limits
from playground.compiler.ir.interface import Shape, upstream_of
from playground.compiler.ir.tracing import Inspection, Origin, Reading
from playground.compiler.ir.types import FLOAT
from playground.eager import dtypes
from playground.eager.dtypes import Array
from playground.eager.tensor import wrap
from playground.kernel import printing, terms, texts, tracing
from playground.kernel.call_op import Rules
from playground.kernel.definition import Definition
from playground.kernel.running import Launch
from playground.kernel.terms import Terms

_FEWEST_STATEMENTS_A_TRIP = 4  # as a trace counts them, with the body's block and the step's
_MOST_RUNS_TRIED = 16


def slopes(
    launch: Launch,
    element: Reading,
    inputs: Sequence[Array],
    outputs: Sequence[Array],
    *,
    is_derived: bool,
) -> dict[str, Array]:
    """Each float output's derivative by an input's element: the JVP for a one-hot tangent.

    Unless `is_derived`, it is what the input's hand-written gradient implies, if there is one.
    """
    signature = launch.definition.signature
    at = signature.inputs.index(element.input)
    tangent = np.zeros_like(inputs[at])
    tangent[element.index] = 1
    rules = Rules(launch, [*map(wrap, inputs)], [*map(wrap, outputs)])
    found = (rules.derived_jvp if is_derived else rules.jvp)({at: wrap(tangent)})
    return {
        name: found[n]._array if n in found else np.zeros_like(output)
        for n, (name, output) in enumerate(zip(signature.outputs, outputs, strict=True))
        if dtypes.is_float(output.dtype)
    }


class ScatterElement:
    """One element of a scatter's output."""

    def __init__(self, launch: Launch, element: Reading, inputs: Sequence[Array]) -> None:
        self._launch, self._element = launch, element
        self._operands = launch.operands(element.input, inputs)

    @functools.cached_property
    def terms(self) -> Terms:
        """What each point of the domain adds to it."""
        return terms.points(self._launch, *self._element, self._operands)

    def trace(self, point: Shape) -> Inspection:
        return tracing.trace_point(self._launch, self._element, point, self._operands)


class GradientElement:
    """One element of an input's gradient. It keeps what it finds, for the next term.

    A term goes by the element of an output whose dy it has.
    """

    def __init__(
        self,
        launch: Launch,
        element: Reading,
        inputs: Sequence[Array],
        dys: Mapping[str, Array],
        outputs: Sequence[Array],
    ) -> None:
        """A float output that `dys` lacks has a dy of zeros, and no terms."""
        self._launch, self._element, self._inputs, self._outputs = launch, element, inputs, outputs
        self._dys = dys
        upstream = (
            np.asarray(dys[own.name], x.dtype) if own.name in dys else np.zeros_like(x)
            for own, x in zip(launch.bound.outputs, outputs, strict=True)
            if own.type == FLOAT
        )
        self._arrays = [*inputs, *upstream, *outputs]
        self._is_named = bool(launch.definition.signature.named_outputs)
        self._last: tuple[Shape, Inspection] | None = None

    @functools.cached_property
    def terms(self) -> dict[str, Terms]:
        """By output. Named ones may read each other, so their terms come from forward mode."""
        launch = self._launch
        if not self._is_named:
            return {launch.bound.outputs[0].name: terms.terms(launch, *self._element, self._arrays)}
        found = slopes(launch, self._element, self._inputs, self._outputs, is_derived=False)
        with np.errstate(all="ignore"):
            return {
                name: Terms(np.where(dy == 0, 0, dy * found[name]), np.asarray(found[name] != 0))
                for name, dy in self._dys.items()
            }

    @property
    def is_gather(self) -> bool:
        """Whether the traced code adds up all the terms, of one item of a batch, in one run."""
        return not self._written.definition.texts.gradients[self._element.input].is_adjoint

    def trace(self, term: Reading | None) -> Inspection | None:
        """The run that adds a term, if it can be found. A gather has a run even with no terms."""
        if self.is_gather:
            batch, (name, index) = self._launch.bound.batch, self._element
            is_batched = any(
                each.batched for each in self._launch.bound.inputs if each.name == name
            )
            item = term.index[: len(batch)] if term else (0,) * len(batch)
            return self.run(index if is_batched else item + index)
        if term is None:
            return None
        if not self._is_named:
            return self.run(term.index)
        runs = map(self.run, self._likely_runs(term.index))
        return next((each for each in runs if _dy_of(term) in each.reads), None)

    def run(self, at: Shape) -> Inspection:
        """At a position in the domain of the gradient's code, after any batch."""
        if self._last is None or self._last[0] != at:
            self._last = at, tracing.trace_gradient(self._written, self._element, at, self._arrays)
        return self._last[1]

    def is_out_of_reach(self, term: Reading) -> bool:
        """Whether a gather comes to that term only after its trace has ended."""
        if not self.is_gather:
            return False
        item = term.index[: len(self._launch.bound.batch)]
        in_run = sum(np.count_nonzero(each.is_term[item]) for each in self.terms.values())
        if in_run * _FEWEST_STATEMENTS_A_TRIP > limits.TRACED_STATEMENTS:
            return True
        found = self.trace(term)
        return found is not None and found.truncated and _dy_of(term) not in found.reads

    def steep_operation(self, term: Reading) -> Origin | None:
        """What in the kernel itself makes that term NaN or infinite."""
        return tracing.steep_operation(self._launch, self._element, term, self._inputs)

    def _likely_runs(self, index: Shape) -> Iterable[Shape]:
        """Of an adjoint that adds to the element: those in the term's item, its own place first."""
        item = index[: len(self._launch.bound.batch)]
        places = np.argwhere(self._adding_runs[item])[:_MOST_RUNS_TRIED].tolist()
        shape = self._adding_runs.shape
        is_a_run = len(index) == len(shape) and np.less(index, shape).all()
        own = [index] if is_a_run and self._adding_runs[index] else []
        return dict.fromkeys([*own, *((*item, *each) for each in places)])

    @functools.cached_property
    def _adding_runs(self) -> Array:
        return terms.terms(self._written, *self._element, self._arrays).is_term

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


def _dy_of(term: Reading) -> Reading:
    return Reading(upstream_of(term.input), term.index)
