"""A program's work, laid at the lines and the loops of the source: an estimate, with no run."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from playground.compiler import stopping
from playground.compiler.analysis.cost import launch_work, longest_axis
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.program import Launch
from playground.compiler.ir.types import FLOAT
from playground.compiler.limits import TENSOR_ELEMENTS

_PURE = (tree.Constant, tree.Extent, tree.Uniform, tree.Apply, tree.Select)


@dataclass
class LoopProfile:
    """Of all the code that one loop of the source has become."""

    most_starts: float = 0  # of any one copy
    trips: float = 0  # of the innermost loops in it
    work: float = 0
    around: set[Span] = field(default_factory=set)


class _Visit(NamedTuple):
    statement: tree.Statement
    times: float
    trips: float  # each time; 1 if it is no loop
    loops: frozenset[Span]  # around it


class Profile:
    def __init__(self, source: tree.Module) -> None:
        """`source` is the flat module that the launches come from."""
        self._bookkeeping = {source.span, *(each.span for each in loops_in(source.main))}
        self._inputs = {each.name for each in source.interface.inputs}
        self.places: defaultdict[Span, float] = defaultdict(float)
        self.loops: defaultdict[Span, LoopProfile] = defaultdict(LoopProfile)

    @property
    def work(self) -> float:
        return sum(self.places.values())

    def add(self, launch: Launch, runs: float) -> None:
        visits, work = _visits(launch.module, runs), runs * launch_work(launch)
        fixed = fixed_variables(launch.module)
        reads = zip(launch.module.interface.inputs, launch.reads, strict=True)
        given = {each.name for each, buffer in reads if buffer in self._inputs}
        weights = [
            each.times * each.trips * self._operations(each.statement, given)
            if walk.stored(each.statement) not in fixed
            else 0
            for each in visits
        ]
        if not any(weights):  # it only copies, for the lines whose values it reads
            weights = [each.times * _reads(each.statement) for each in visits]
        if not (total := sum(weights)):
            self.places[launch.module.span] += work
        for visit, weight in zip(visits, weights, strict=True):
            if isinstance(visit.statement, tree.Loop):
                self._count(visit.statement, visit)
            if weight:
                self.places[visit.statement.span] += work * weight / total
                for span in visit.loops:
                    self.loops[span].work += work * weight / total

    def _operations(self, statement: tree.Statement, given: Collection[str]) -> int:
        """Counting, and reading what stages stored, are charged to the lines that they serve."""
        stopping.raise_if_cancelled()
        parts = walk.subexpressions(*walk.own_expressions(statement))
        if isinstance(statement, tree.Loop):
            parts = [each for each in parts if each.type == FLOAT]
        elif statement.span in self._bookkeeping:
            return 0
        return sum(
            each.input in given if isinstance(each, tree.Read) else bool(walk.operands(each))
            for each in parts
        )

    def _count(self, loop: tree.Loop, visit: _Visit) -> None:
        if loop.span not in visit.loops:
            own = self.loops[loop.span]
            own.most_starts = max(own.most_starts, visit.times)
            own.around |= visit.loops
        if not loops_in(loop.body):
            for span in visit.loops | {loop.span}:
                self.loops[span].trips += visit.times * visit.trips


def _reads(statement: tree.Statement) -> int:
    parts = walk.subexpressions(*walk.own_expressions(statement))
    return sum(isinstance(each, tree.Read) for each in parts)


def loops_in(block: tree.Block) -> list[tree.Loop]:
    return [each for each in walk.statements(block) if isinstance(each, tree.Loop)]


def fixed_variables(module: tree.Module) -> set[tree.Expression]:
    """The variables that are the same throughout a run, which a back end computes once."""
    statements = list(walk.statements(module.main))
    changed = {walk.stored(each) for each in statements if not isinstance(each, tree.Declare)}
    fixed: set[tree.Expression] = set()
    for each in statements:
        if isinstance(each, tree.Declare) and each.variable not in changed:
            parts = walk.subexpressions(each.value)
            if all(isinstance(part, _PURE) or part in fixed for part in parts):
                fixed.add(each.variable)
    return fixed


def _visits(module: tree.Module, runs: float) -> list[_Visit]:
    ranges = Ranges(module, whole_output(module))

    def within(block: tree.Block, times: float, loops: frozenset[Span]) -> Iterator[_Visit]:
        for each in block:
            trips, inner = 1.0, loops
            if isinstance(each, tree.Loop):
                trips, inner = ranges.most_trips(each), loops | {each.span}
                trips = trips if trips <= TENSOR_ELEMENTS else longest_axis(module.interface)
            yield _Visit(each, times, trips, loops)
            yield from within(walk.inner_statements(each), times * trips, inner)

    elements = runs * math.prod(module.interface.output_shape)
    return list(within(ranges.block(module.main), elements, frozenset()))
