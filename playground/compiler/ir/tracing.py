"""One output element's run, step by step."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from playground.compiler import limits
from playground.compiler.errors import ElementError, KernelError, Span
from playground.compiler.ir import tree
from playground.compiler.ir.interface import BATCH_INDEX, Shape
from playground.compiler.ir.interpreter import Number, Run
from playground.compiler.ir.trips import Trips, is_own_exit, is_written_loop
from playground.compiler.ir.types import INT

_TERM = "term"  # the step of an adjoint that adds to the traced element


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
    output: Number
    adds: tuple[tuple[Shape, Number], ...] = field(default=(), kw_only=True)  # of `addOutput`


class Operation(NamedTuple):
    primitive: str
    operands: tuple[float, ...]


@dataclass(frozen=True)
class Origin:
    """Where a NaN began, or where a derivative stopped being finite."""

    place: Span
    trip: int
    cause: Operation | Reading | None  # None for a constant or a uniform
    slope: float | None = None  # the operation's derivative, if that is at fault


@dataclass(frozen=True)
class Inspection(Trace):
    """A trace that may have ended early."""

    places: tuple[Span, ...]  # of the steps, which may lie in several texts
    trip_ends: tuple[int, ...]  # for each trip of the innermost loops, the steps up to its end
    read_trips: tuple[int, ...]  # the trip of each read
    added_in: int | None  # the last trip in which an adjoint added to the element
    overshoots: frozenset[int]  # the steps that moved a counter on to a trip that never ran
    error: KernelError | None
    truncated: bool
    origin: Origin | None  # of the result's NaN


class _TooLongError(KernelError):
    pass


class Tracer(Run):
    """A NaN keeps its identity as it is copied, and that is how it is followed to its origin."""

    def inspect(self, poll: Callable[[], None], element: Reading | None = None) -> Inspection:
        """With an input's `element`, an adjoint's result is what it adds to that one's gradient."""
        self._poll, self._element = poll, element
        self._span = self._module.span
        self._executed = 0
        self._steps: list[tuple[Span, str, Any, tree.Storage | None]] = []
        self._reads: list[tuple[Reading, int]] = []
        self._operands: list[Any] = []
        self._origins: dict[int, tuple[Any, Origin]] = {}
        self._stops = Trips()
        self._loops: list[tree.Loop] = []
        self._last: tree.Statement | None = None
        self._declared: dict[tree.Storage | None, Span] = {}
        self._overshoots: set[int] = set()
        self._added_in: int | None = None
        if self._module.interface.output_type == INT:
            self.output = 0
        error = None
        try:
            self.finish()
        except (ElementError, _TooLongError) as stopped:
            error = stopped
        places = tuple(span for span, *_ in self._steps)
        lines, last = {span: span.line for span in set(places)}, self._stops.current
        origin, interface = self._origin_of_result(), self._module.interface
        adds = tuple((at, _plain(value)) for _, at, value in self.added if interface.is_scatter)
        output = sum(value for _, value in adds) if adds else self.output
        is_int = interface.output_type == INT
        return Inspection(
            tuple(Step(lines[span], name, _plain(value)) for span, name, value, _ in self._steps),
            tuple(reading for reading, _ in self._reads),
            int(output) if is_int else float(output),
            places,
            (*self._stops.ends, len(places)),
            tuple(min(trip, last) for _, trip in self._reads),
            self._added_in and min(self._added_in, last),
            frozenset(self._overshoots),
            error,
            isinstance(error, _TooLongError),
            origin and replace(origin, trip=min(origin.trip, last)),
            adds=adds,
        )

    def block(self, block: tree.Block) -> str | None:
        self._executed += 1 + len(block)
        self._poll()
        if self._executed > limits.TRACED_STATEMENTS:
            raise _TooLongError(
                f"a trace ends at the limit of {limits.TRACED_STATEMENTS:,} statements", self._span
            )
        jump = super().block(block)
        loop = self._loops[-1] if self._loops else None
        if loop and block is loop.body and not is_own_exit(self._last, loop):
            self._stops.finish()
            self._stops.start(len(self._steps))
        return jump

    def execute(self, statement: tree.Statement) -> str | None:
        outer, self._span, self._last = self._span, statement.span, statement
        added = len(self.added)
        if isinstance(statement, tree.Loop) and is_written_loop(statement):
            jump = self._trace_loop(statement)
        else:
            jump = super().execute(statement)
        if isinstance(statement, tree.Declare):
            self._declared[statement.variable] = statement.span
        elif isinstance(statement, tree.Accumulate):
            self._add_to_term(self.added[added:])
        self._span = outer
        return jump

    def _trace_loop(self, loop: tree.Loop) -> str | None:
        """A trip is always started ahead, so the last one started is one that never ran."""
        self._loops.append(loop)
        self._stops.start(len(self._steps))
        jump = super().execute(loop)
        self._loops.pop()
        for at in range(self._stops.cancel(), len(self._steps)):
            declared = self._declared.get(self._steps[at][3])
            if declared and loop.span.to(declared) == loop.span:
                self._overshoots.add(at)
        return jump

    def _add_to_term(self, added: list[tuple[str, Shape, Any]]) -> None:
        for name, index, value in added:
            if (name, index) == self._element:
                operands = [self.output, value]
                self.output = self.output + value
                self._follow(self.output, operands, "+")
                self._steps.append((self._span, _TERM, self.output, None))
                self._added_in = self._stops.current

    def assign(self, storage: tree.Storage, index: int | None, value: Any) -> None:
        super().assign(storage, index, value)
        if storage.label:
            name = storage.label.replace("{}", str(index))
            self._steps.append((self._span, name, value, storage))

    def locate(self, read: tree.Read) -> Shape | None:
        index = super().locate(read)
        self._located = index
        return index

    def evaluate(self, expression: tree.Expression) -> Any:
        outer, self._operands = self._operands, []
        value = super().evaluate(expression)
        source: Reading | str | None = None
        if isinstance(expression, tree.Apply):
            source = expression.primitive
        elif isinstance(expression, tree.Read) and self._located is not None:
            source = Reading(expression.input, self._located)
            if expression.input != BATCH_INDEX:
                self._reads.append((source, self._stops.current))
        self._follow(value, self._operands, source)
        self._operands = outer
        outer.append(value)
        return value

    def _follow(self, value: Any, operands: list[Any], source: Reading | str | None) -> None:
        """Sees each value, with the element that it was read from or the primitive that gave it."""
        if isinstance(value, int) or not math.isnan(value) or id(value) in self._origins:
            return
        cause = Operation(source, (*map(float, operands),)) if isinstance(source, str) else source
        here = Origin(self._span, self._stops.current, cause)
        self._origins[id(value)] = value, self._origin_of(*operands) or here

    def _origin_of(self, *values: Any) -> Origin | None:
        """Of the first that is NaN."""
        return next((self._origins[id(v)][1] for v in values if id(v) in self._origins), None)

    def _origin_of_result(self) -> Origin | None:
        return self._origin_of(self.output)


def _plain(value: Any) -> Number:
    return value if isinstance(value, int) else float(value)
