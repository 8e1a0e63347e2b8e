"""Which int arithmetic cannot overflow, and about how long code runs.

Unlike those of `transforms.ranges`, these bounds hold wherever an expression stands.
"""

from collections.abc import Sequence
from typing import TypeAlias

from playground.compiler.analysis.affine import Count, assignments, count_of
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import INT
from playground.compiler.schedule.across import Across

Interval: TypeAlias = tuple[int, int]  # both ends included
_ANY: Interval = -(2**31), 2**31 - 1
# A loop of at most this many operations in all is over before anyone could want to stop it.
_SHORT = 2**17


class Bounds:
    def __init__(self, module: tree.Module, lanes: int) -> None:
        """So many `lanes` share the trips of an `Across`."""
        self._lanes = lanes
        interface, writes = module.interface, assignments(module.body)
        self._known: dict[tree.Expression, Interval] = {
            **{tree.Extent(name): (value, value) for name, value in interface.extents},
            **{
                tree.Coordinate(a): (0, max(n - 1, 0)) for a, n in enumerate(interface.output_shape)
            },
        }
        self._trips: dict[int, int] = {}  # by the id of a loop whose counter cannot overflow
        self._costs: dict[int, int | None] = {}
        counters: set[int] = set()
        for each in walk.statements(module.body):
            if isinstance(each, tree.Loop) and (count := count_of(each, writes)):
                counters.add(id(each.counter))
                self._learn(count.counter, self._counter(each, count))
            elif isinstance(each, tree.Declare) and id(each) not in counters:
                self._learn(each.variable, _ANY if each.variable in writes else self.of(each.value))

    def _learn(self, variable: tree.Variable, bounds: Interval) -> None:
        ends = bounds + self._known.get(variable, bounds)
        self._known[variable] = min(ends), max(ends)

    def _counter(self, loop: tree.Loop, count: Count) -> Interval:
        """Up to the value that ends the loop."""
        start, is_rising = self.of(count.start), count.step > 0
        short_by = 1 if is_rising else -1
        ends = [self.of(to)[is_rising] - (0 if met else short_by) for to, met in count.limits]
        last = (min if is_rising else max)(ends, default=_ANY[is_rising])
        bounds = _hull([*start, last + count.step])
        if bounds:
            step = count.step * (self._lanes if isinstance(loop, Across) else 1)
            self._trips[id(loop)] = max(0, (last - start[not is_rising]) // step + 1)
        return bounds or _ANY

    def of(self, expression: tree.Expression) -> Interval:
        match expression:
            case _ if expression.type != INT:
                return _ANY
            case tree.Constant(value):
                return int(value), int(value)
            case tree.Variable() | tree.Extent() | tree.Coordinate():
                return self._known.get(expression, _ANY)
            case tree.Apply():
                return self.exact(expression) or _ANY
            case tree.Select():
                return _hull(self.of(expression.if_true) + self.of(expression.if_false)) or _ANY
        return _ANY

    def exact(self, apply: tree.Apply) -> Interval | None:
        """The bounds of a primitive on ints, where C's own operator is defined for them."""
        operands = [self.of(each) for each in apply.operands]
        (a, b), (c, d) = operands[0], operands[-1]
        match apply.primitive:
            case "+":
                return _hull([a + c, b + d])
            case "-":
                return _hull([a - d, b - c])
            case "unary -":
                return _hull([-a, -b])
            case "*":
                return _hull([a * c, a * d, b * c, b * d])
            case "/" if c > 0:
                return _hull([int(x / y) for x in (a, b) for y in (c, d)])
            case "%" if c > 0:
                return (1 - d if a < 0 else 0), d - 1
            case "min":
                return min(a, c), min(b, d)
            case "max":
                return max(a, c), max(b, d)
            case "clamp":
                return min(max(a, operands[1][0]), c), min(max(b, operands[1][1]), d)
        return None

    def counts_safely(self, loop: tree.Loop) -> bool:
        return id(loop) in self._trips

    def is_short(self, loop: tree.Loop) -> bool:
        return self._short_cost(loop) is not None

    def trip_cost(self, loop: tree.Loop) -> int:
        return _own_cost(loop) + self.cost(loop.body + loop.step)

    def cost(self, block: tree.Block) -> int:
        """About how many operations it takes, leaving out long loops, which count their own."""
        return sum(
            self._short_cost(each) or 1
            if isinstance(each, tree.Loop)
            else _own_cost(each) + self.cost(walk.inner_statements(each))
            for each in block
        )

    def _short_cost(self, loop: tree.Loop) -> int | None:
        if id(loop) not in self._costs:
            trips = self._trips.get(id(loop), _SHORT)
            total = trips * self.trip_cost(loop)
            self._costs[id(loop)] = total if total <= _SHORT else None
        return self._costs[id(loop)]

    def likely_cost(self, block: tree.Block, most_trips: int) -> int:
        """With long loops too, each cut off at so many trips."""
        total = 0
        for each in block:
            trips = self._trips.get(id(each), most_trips) if isinstance(each, tree.Loop) else 1
            inner = self.likely_cost(walk.inner_statements(each), most_trips)
            total += min(trips, most_trips) * (_own_cost(each) + inner)
        return total


def _hull(values: Sequence[int]) -> Interval | None:
    low, high = min(values), max(values)
    return (low, high) if _ANY[0] <= low and high <= _ANY[1] else None


def _own_cost(statement: tree.Statement) -> int:
    if isinstance(statement, tree.DeclareArray) and not isinstance(statement.array, tree.Stack):
        return 1 + statement.array.length
    return 1 + sum(1 for _ in walk.subexpressions(*walk.own_expressions(statement)))
