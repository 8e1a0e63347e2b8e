"""One output element's run, step by step."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from playground.language import limits, tree
from playground.language.errors import KernelError, OutOfBoundsError, Span
from playground.language.interface import Shape
from playground.language.interpreter import Number, Run


class Step(NamedTuple):
    line: int
    variable: str  # as the source has it: `total`, `v.x`, `row[3]`
    value: Number


class Reading(NamedTuple):
    input: str
    index: Shape  # type: ignore[assignment]


@dataclass(frozen=True)
class Trace:
    """Each assignment and each read of an input, in the order that they happened."""

    steps: tuple[Step, ...]
    reads: tuple[Reading, ...]
    output: float


@dataclass(frozen=True)
class Inspection(Trace):
    """A trace that may have ended early."""

    places: tuple[Span, ...]  # of the steps, which may lie in several texts
    error: KernelError | None
    truncated: bool
    first_nan: Step | None  # where the result's NaN began; its variable is empty if it has no name
    nan_place: Span | None


class _TooLongError(KernelError):
    pass


class Tracer(Run):
    """A NaN keeps its identity as it is copied, and that is how it is followed to its origin."""

    def inspect(
        self, poll: Callable[[], None], added_to: tuple[str, Shape] | None = None
    ) -> Inspection:
        """With `added_to`, the result is what an adjoint adds to that element of a gradient."""
        self._poll = poll
        self._span = self._module.span
        self._executed = 0
        self._steps: list[tuple[Span, str, Any]] = []
        self._reads: list[Reading] = []
        self._operands: list[Any] = []
        self._origins: dict[int, tuple[Any, Span]] = {}
        error = None
        try:
            self.finish()
        except (OutOfBoundsError, _TooLongError) as stopped:
            error = stopped
        parts = [v for *place, v in self.added if tuple(place) == added_to] or [self.output]
        origin = next((self._origins[id(v)][1] for v in parts if id(v) in self._origins), None)
        lines = {span: span.line for span in {span for span, _, _ in self._steps}}
        named = (name for span, name, v in self._steps if span == origin and math.isnan(v))
        return Inspection(
            tuple(Step(lines[span], name, _plain(value)) for span, name, value in self._steps),
            tuple(self._reads),
            sum(map(float, parts)),
            tuple(span for span, _, _ in self._steps),
            error,
            isinstance(error, _TooLongError),
            Step(origin.line, next(named, ""), math.nan) if origin else None,
            origin,
        )

    def block(self, block: tree.Block) -> str | None:
        self._executed += 1 + len(block)
        self._poll()
        if self._executed > limits.TRACED_STATEMENTS:
            raise _TooLongError(
                f"a trace ends at the limit of {limits.TRACED_STATEMENTS:,} statements", self._span
            )
        return super().block(block)

    def execute(self, statement: tree.Statement) -> str | None:
        outer, self._span = self._span, statement.span
        jump = super().execute(statement)
        self._span = outer
        return jump

    def assign(self, storage: tree.Storage, index: int | None, value: Any) -> None:
        super().assign(storage, index, value)
        if storage.label:
            self._steps.append((self._span, storage.label.replace("{}", str(index)), value))

    def locate(self, read: tree.Read) -> Shape | None:
        index = super().locate(read)
        self._located = index
        return index

    def evaluate(self, expression: tree.Expression) -> Any:
        outer, self._operands = self._operands, []
        value = super().evaluate(expression)
        if isinstance(expression, tree.Read) and self._located is not None:
            self._reads.append(Reading(expression.input, self._located))
        if value != value and id(value) not in self._origins:
            inherited = (self._origins[id(v)][1] for v in self._operands if id(v) in self._origins)
            self._origins[id(value)] = value, next(inherited, self._span)
        self._operands = outer
        outer.append(value)
        return value


def _plain(value: Any) -> Number:
    return value if isinstance(value, int) else float(value)
