"""How many values a thread of a backward kernel keeps, in terms of the launch's sizes.

These are estimates, which take no argument to be negative. Each store to a stack is checked.
"""

import operator
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TypeAlias

from playground.compiler.analysis.affine import MIRRORED, assignments, compare, implied, integer
from playground.compiler.analysis.effects import evaluated
from playground.compiler.derive.backward.loops import WHOLE, Trip, uncast
from playground.compiler.errors import Span
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import INT, INTEGERS

GUESS = tree.Extent("<trips>")  # stands for those of loops that the data decide
MOST_VALUES = 2**16  # in each of one thread's stacks
FULL = "the backward kernel's history is full"
_ZERO, _ONE = integer(0), integer(1)
_SIZES = dict(
    zip(grid.BLOCK_INDEX + grid.THREAD_INDEX, grid.GRID_SIZE + grid.BLOCK_SIZE, strict=True)
)
_OPERATORS: dict[str, Callable[[int, int], int]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.floordiv,
    "max": max,
    "min": min,
}
_LONGEST_BOUND = 60  # in nodes
_Bound: TypeAlias = tree.Expression | None
_Sum: TypeAlias = Counter[tuple[tree.Expression, ...]]  # how often each product is added


@dataclass(frozen=True, slots=True)
class _LoopSpan(Span):
    """A loop's span, which its copies and its reverse keep, with the most trips that it makes."""

    trips: tree.Expression


def value_of(bound: tree.Expression, known: Mapping[tree.Expression, int]) -> int:
    if isinstance(bound, tree.Apply):
        return _OPERATORS[bound.primitive](*(value_of(each, known) for each in bound.operands))
    return int(bound.value) if isinstance(bound, tree.Constant) else known[bound]


def _joined(name: str, a: tree.Expression, b: tree.Expression) -> tree.Expression:
    if name == "/" and b not in _SIZES.values():
        b = _joined("max", b, _ONE)
    match name, a, b:
        case _, tree.Constant(first), tree.Constant(second):
            return tree.Constant(_OPERATORS[name](int(first), int(second)), INT)
        case ("+" | "-", _, tree.Constant(0)) | ("*" | "/", _, tree.Constant(1)):
            return a
        case ("+", tree.Constant(0), _) | ("*", tree.Constant(1), _):
            return b
        case ("*" | "/", tree.Constant(0), _) | ("*", _, tree.Constant(0)):
            return _ZERO
    return tree.Apply(name, (a, b), INT)


def _if_known(name: str, a: _Bound, b: _Bound) -> _Bound:
    joined = a and b and _joined(name, a, b)
    return joined if joined and len(walk.subexpressions(joined)) <= _LONGEST_BOUND else None


def with_trips(main: tree.Block) -> tree.Block:
    """Notes in each loop's span how many trips it makes at most."""
    return _Ranges(main).block(main)


class _Ranges:
    def __init__(self, main: tree.Block) -> None:
        self._assigned = assignments(main)
        self._ranges: dict[tree.Expression, tuple[_Bound, _Bound]] = {}
        self._starts: dict[tree.Variable, tree.Expression] = {}

    def block(self, block: tree.Block) -> tree.Block:
        return tuple(map(self._statement, block))

    def _statement(self, each: tree.Statement) -> tree.Statement:
        if isinstance(each, tree.Declare) and each.variable.type in WHOLE:
            self._starts[each.variable] = each.value
            if each.variable not in self._assigned:
                self._ranges[each.variable] = self._of(each.value)
        elif isinstance(each, tree.Assign):
            self._starts.pop(each.variable, None)
        elif isinstance(each, tree.If):
            return replace(
                each, if_true=self.block(each.if_true), if_false=self.block(each.if_false)
            )
        elif isinstance(each, tree.Loop):
            self.block((each.counter,) if each.counter else ())
            trip, old = Trip(each), each.span
            found = (self._trips(test, trip) for test in implied(each.condition))
            span = _LoopSpan(old.source, old.start, old.end, next(filter(None, found), GUESS))
            return replace(each, body=self.block(each.body), span=span)
        return each

    def _trips(self, test: tree.Expression, trip: Trip) -> _Bound:
        if not isinstance(test, tree.Apply) or test.primitive not in MIRRORED:
            return None
        name, (moving, limit) = test.primitive, test.operands
        if trip.is_invariant(moving):
            name, moving, limit = MIRRORED[name], limit, moving
        counter = next((each for each in trip.updates if trip.moves_with(moving, each)), None)
        if counter is None or not trip.is_invariant(limit):
            return None
        start = self._starts.get(counter)
        first, end = self._of(start) if start else (None, None), self._of(limit)
        if counter not in trip.strides:
            match uncast(trip.updates[counter]):
                case tree.Apply("*" | "/" | "<<" | ">>" as scaling, (a, _)) if uncast(a) == counter:
                    self._ranges[counter] = _ONE, (end if scaling in ("*", "<<") else first)[1]
                    return integer(32 if counter.type in INTEGERS else 64)
            return None
        stride = trip.strides[counter]
        size = self._of(stride.size)[0]
        if isinstance(size, tree.Constant) and size.value < 0:
            size = integer(-int(size.value))
        is_rising = name[0] == "<" or (name == "!=" and stride.sign == "+")
        low, high = (first[0], end[1]) if is_rising else (end[0], first[1])
        self._ranges[counter] = low, high
        distance = _if_known("-", high, low)
        match uncast(limit):
            case tree.Apply("+", (base, more)) if start and uncast(base) == uncast(start):
                distance = self._of(more)[1]
        if size == _ONE and "=" not in name:
            return distance
        return _if_known("+", _if_known("/", distance, size or _ONE), _ONE)

    def _of(self, value: tree.Expression) -> tuple[_Bound, _Bound]:
        """Its least and its greatest value."""
        match value := uncast(value):
            case _ if value.type not in WHOLE:
                pass
            case tree.Constant(number):
                return (tree.Constant(number, INT),) * 2
            case tree.Uniform():
                return value, value
            case tree.Coordinate():
                return _ZERO, _SIZES[value]
            case tree.Variable():
                return self._ranges.get(value, (None, None))
            case tree.Apply("unary -", (operand,)):
                return _combined("-", (_ZERO, _ZERO), self._of(operand))
            case tree.Apply("<<" | ">>" as shift, (a, tree.Constant(int(bits)))) if 0 <= bits < 31:
                return _combined(
                    "*" if shift == "<<" else "/", self._of(a), (integer(2**bits),) * 2
                )
            case tree.Apply(name, (a, b)):
                return _combined(name, self._of(a), self._of(b))
            case tree.Select(_, a, b):
                first, second = self._of(a), self._of(b)
                return _if_known("min", first[0], second[0]), _if_known("max", first[1], second[1])
        return None, None


def _combined(
    name: str, a: tuple[_Bound, _Bound], b: tuple[_Bound, _Bound]
) -> tuple[_Bound, _Bound]:
    match name:
        case "+" | "*":
            return _if_known(name, a[0], b[0]), _if_known(name, a[1], b[1])
        case "-" | "/":
            return _if_known(name, a[0], b[1]), _if_known(name, a[1], b[0])
        case "%" | "&":
            return _ZERO, b[1] or a[1]
        case "min":
            return _if_known(name, a[0], b[0]), _if_known(name, a[1], b[1]) or a[1] or b[1]
        case "max":
            return _if_known(name, a[0], b[0]) or a[0] or b[0], _if_known(name, a[1], b[1])
    return None, None


def sized(main: tree.Block, names: Names) -> tuple[tree.Block, dict[tree.Extent, tree.Expression]]:
    """Gives each stack a size and a check. A size is a number, or an extent with its estimate."""
    extents: dict[tree.Expression, tree.Extent] = {}
    stacks: dict[tree.Array, tree.Array] = {}
    for stack in walk.declared(main):
        if isinstance(stack, tree.Stack):
            size: tree.Expression = _ZERO
            for factors, count in _stores(main, stack).items():
                term: tree.Expression = tree.Constant(count, INT)
                for factor in factors:
                    term = _joined("*", term, factor)
                size = _joined("+", size, term)
            if isinstance(size, tree.Constant) and size.value <= 1024:
                stacks[stack] = replace(
                    stack, length=(n := max(1, int(size.value))), size=integer(n)
                )
                continue
            if size not in extents:
                extents[size] = tree.Extent(names.fresh("HISTORY"))
            stacks[stack] = replace(stack, size=extents[size])
    main = walk.rewritten(walk.renamed(main, stacks), _checked)
    return main, {extent: size for size, extent in extents.items()}


def with_lengths(main: tree.Block, lengths: Mapping[tree.Extent, int]) -> tree.Block:
    new: dict[object, object] = {extent: integer(length) for extent, length in lengths.items()}
    for each in walk.declared(main):
        if isinstance(each, tree.Stack) and isinstance(each.size, tree.Extent):
            new[each] = replace(each, length=lengths[each.size], size=integer(lengths[each.size]))
    return walk.renamed(main, new)


def _stores(block: tree.Block, stack: tree.Stack) -> _Sum:
    found: _Sum = Counter()
    for each in block:
        if isinstance(each, tree.Store) and each.element.array == stack:
            found[()] += 1
        elif isinstance(each, tree.If):
            found += _stores(each.if_true, stack) | _stores(each.if_false, stack)
        elif isinstance(each, tree.Loop) and (inner := _stores(each.body, stack)):
            trips = each.span.trips if isinstance(each.span, _LoopSpan) else GUESS
            if any(stack in walk.used(*evaluated(own)) for own in walk.statements(each.body)):
                trips = _ONE  # a trip on the way back takes off all that it puts on
            for factors, count in inner.items():
                if isinstance(trips, tree.Constant):
                    found[factors] += count * int(trips.value)
                else:
                    found[factors if trips == GUESS in factors else (trips, *factors)] += count
    return found


def _checked(each: tree.Statement) -> tree.Block:
    match each:
        case tree.Store(tree.Element(tree.Stack() as stack, depth)):
            return tree.Assert(compare("<", depth, stack.size), "assertion", FULL, each.span), each
    return (each,)
