"""Specialises a grid kernel on its block's size, and uses the range that each int then has.

Ints that can take only one value become constants, accesses that cannot fail are marked so, and
divisions of what cannot be negative become shifts.
"""

import itertools
import math
import operator
from dataclasses import dataclass, replace
from typing import NamedTuple, cast

from playground.compiler.analysis.affine import assignments, implied
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.c_builtins import meaning_of
from playground.compiler.ir.types import BOOL, INT, LONG, UINT, ULONG, wrap


class Interval(NamedTuple):
    low: int
    high: int

    def holds(self, other: "Interval") -> bool:
        return self.low <= other.low and other.high <= self.high


_FULL = {
    BOOL: Interval(0, 1),
    INT: Interval(-(2**31), 2**31 - 1),
    UINT: Interval(0, 2**32 - 1),
    LONG: Interval(-(2**63), 2**63 - 1),
    ULONG: Interval(0, 2**64 - 1),
}
_CASTS = ("int", "uint", "long", "ulong")
# Each has its extremes where its operands have theirs.
_MONOTONE = {
    **{"+": operator.add, "-": operator.sub, "*": operator.mul, "unary -": operator.neg},
    **{"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge},
    **{"min": min, "max": max},
    **dict.fromkeys(_CASTS, int),
}
_SHIFTS = {"<<": operator.lshift, ">>": operator.rshift}
_MOST_BRIEF_WORK = 2**16
_MOST_TRIPS_BELIEVED, _TRIPS_GUESSED = 2**16, 32


@dataclass(frozen=True)
class Specialised:
    main: tree.Block
    brief_loops: frozenset[tree.Variable]  # by their counters; they need not ask whether to stop
    # In operations for a thread.
    most_work: float
    likely_work: float


def specialised(
    main: tree.Block, block: tuple[int, int, int], largest_grid: tuple[int, int, int]
) -> Specialised:
    folder = _Folder(main)
    for axis in range(3):
        folder.known[grid.BLOCK_SIZE[axis]] = Interval(block[axis], block[axis])
        folder.known[grid.THREAD_INDEX[axis]] = Interval(0, block[axis] - 1)
        folder.known[grid.GRID_SIZE[axis]] = Interval(1, largest_grid[axis])
        folder.known[grid.BLOCK_INDEX[axis]] = Interval(0, largest_grid[axis] - 1)
    folded = folder.block(main)
    return Specialised(folded, frozenset(folder.brief_loops), folder.most_work, folder.likely_work)


class _Folder:
    def __init__(self, main: tree.Block) -> None:
        self._writes = assignments(main)
        self.known: dict[tree.Expression, Interval | None] = {}
        self.brief_loops: set[tree.Variable] = set()
        self.most_work = self.likely_work = 0.0

    def block(self, block: tree.Block) -> tree.Block:
        return tuple([new for each in block for new in self._statement(each)])

    def _statement(self, statement: tree.Statement) -> tree.Block:
        if isinstance(statement, tree.Loop):
            return (self._loop(statement),)
        if isinstance(statement, tree.Declare) and statement.variable not in self._writes:
            value, self.known[statement.variable] = self._fold(statement.value)
            return (tree.Declare(statement.variable, value, statement.span),)
        statement = walk.map_own_expressions(statement, lambda each: self._fold(each)[0])
        match statement:
            case tree.If(tree.Constant(holds), if_true, if_false):
                return self.block(if_true if holds else if_false)
            case tree.If(condition, if_true, if_false, span):
                return (tree.If(condition, self.block(if_true), self.block(if_false), span),)
            case tree.Assert(tree.TRUE):
                return ()
        return (statement,)

    def _loop(self, loop: tree.Loop) -> tree.Loop:
        counter, outer = loop.counter, (self.most_work, self.likely_work)
        self.most_work = self.likely_work = 0.0
        start = None
        if counter:
            value, start = self._fold(counter.value)
            counter = replace(counter, value=value)
            self.known.pop(counter.variable, None)
        condition, trips = self._fold(loop.condition)[0], math.inf
        step = cast(tuple[tree.Assign, ...], self.block(loop.step))
        if counter and start and self._writes[counter.variable] == 1:
            for each in step:
                if each.variable == counter.variable:
                    trips = self._count(each, start, condition)
        body = self.block(loop.body)
        if counter and self.most_work * trips <= _MOST_BRIEF_WORK:
            self.brief_loops.add(counter.variable)
        likely_trips = trips if trips <= _MOST_TRIPS_BELIEVED else _TRIPS_GUESSED
        self.most_work = outer[0] + self.most_work * trips
        self.likely_work = outer[1] + self.likely_work * likely_trips
        return tree.Loop(counter, condition, step, body, loop.span)

    def _count(self, step: tree.Assign, start: Interval, condition: tree.Expression) -> float:
        """The most trips. It notes the values that the counter has in them."""
        counter, value = step.variable, step.value
        if not isinstance(value, tree.Apply) or value.operands[0] != counter:
            return math.inf
        if not (stride := self._fold(value.operands[-1])[1]) or stride.low < 1:
            return math.inf
        for test in implied(condition):
            if not isinstance(test, tree.Apply) or not (limit := self._fold(test.operands[-1])[1]):
                continue
            tested, is_strict = test.operands[0], test.primitive in ("<", ">")
            is_widened = isinstance(tested, tree.Apply) and tested.primitive in _CASTS
            is_widened = is_widened and walk.operands(tested) == (counter,) and start.low >= 0
            match value.primitive, test.primitive:
                case "+", "<" | "<=" if tested == counter or (is_widened and counter.type == INT):
                    values = Interval(start.low, limit.high - is_strict)
                    beyond, trips = (
                        values.high + stride.high,
                        (values.high - values.low) // stride.low,
                    )
                case "-", ">" | ">=" if tested == counter:
                    values = Interval(limit.low + is_strict, start.high)
                    beyond, trips = (
                        values.low - stride.high,
                        (values.high - values.low) // stride.low,
                    )
                case "/" | ">>", ">" | ">=" if tested == counter and limit.low + is_strict > 0:
                    if not Interval(1 + (value.primitive == "/"), 31).holds(stride):
                        continue
                    values, beyond, trips = Interval(1, start.high), 0, start.high.bit_length()
                case _:
                    continue
            if values.low <= values.high and _FULL[counter.type].holds(Interval(beyond, beyond)):
                self.known[counter] = values
                return trips + 1
        return math.inf

    def _fold(self, node: tree.Expression) -> tuple[tree.Expression, Interval | None]:
        """With the range of an int or a bool."""
        self.most_work += 1
        self.likely_work += 1
        full, ranges = _FULL.get(node.type), []

        def fold_operand(operand: tree.Expression) -> tree.Expression:
            folded, interval = self._fold(operand)
            ranges.append(interval)
            return folded

        node, interval = walk.map_operands(node, fold_operand), None
        match node:
            case tree.Constant(value):
                return node, full and Interval(int(value), int(value))
            case tree.Variable() | tree.Coordinate() | tree.Uniform():
                interval = self.known.get(node)
            case tree.Apply() if full and all(ranges):
                node, interval = _applied(node, cast(list[Interval], ranges))
            case tree.Select(tree.Constant(holds)):
                return (node.if_true, ranges[1]) if holds else (node.if_false, ranges[2])
            case tree.Select() if ranges[1] and ranges[2]:
                interval = Interval(min(*ranges[1], *ranges[2]), max(*ranges[1], *ranges[2]))
            case tree.Element(array) if ranges[0]:
                return replace(node, in_range=Interval(0, array.length - 1).holds(ranges[0])), full
            case tree.Address(memory, format_) if ranges[0] and memory.size:
                inside = Interval(0, memory.size // format_.size - 1)
                return replace(node, in_range=node.in_range or inside.holds(ranges[0])), None
        if not (interval and full and full.holds(interval)):
            return node, full
        if interval.low == interval.high and not walk.can_fail(node):
            return tree.Constant(
                bool(interval.low) if node.type == BOOL else interval.low, node.type
            ), interval
        return node, interval


def _applied(node: tree.Apply, ranges: list[Interval]) -> tuple[tree.Expression, Interval | None]:
    """The range may leave the type's, where the result wraps."""
    name, a, b = node.primitive, ranges[0], ranges[-1]
    if all(each.low == each.high for each in ranges):
        value = int(meaning_of(name, node.operands[0].type)(*(each.low for each in ranges)))
        return node, Interval(wrap(value, node.type), wrap(value, node.type))
    is_natural_division = name in ("/", "%") and a.low >= 0 and b.low > 0
    if is_natural_division and type(node.operands[1]) is tree.Constant and b.low.bit_count() == 1:
        name, operand = (">>", b.low.bit_length() - 1) if name == "/" else ("&", b.low - 1)
        node = tree.Apply(name, (node.operands[0], tree.Constant(operand, node.type)), node.type)
        return _applied(node, [a, Interval(operand, operand)])
    if name == "%" and is_natural_division:
        return node, Interval(0, min(a.high, b.high - 1))
    if name == "&" and (highs := [each.high for each in ranges if each.low >= 0]):
        return node, Interval(0, min(highs))
    function = _MONOTONE.get(name)
    if is_natural_division:
        function = operator.floordiv
    elif Interval(0, 31).holds(b):
        function = _SHIFTS.get(name, function)
    if not callable(function):
        return node, None
    corners = [int(function(*each)) for each in itertools.product(*ranges)]
    return node, Interval(min(corners), max(corners))
