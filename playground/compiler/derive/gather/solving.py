"""Solves linear equations for the output coordinates and loop counters that lead to an element.

Each equation settles one unknown. The others become loops: over all of their values or, where
the rest of the equation spans less, over a window. So `128 * b + i` needs no loop at all.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from playground.compiler.analysis.affine import Affine, all_of, apply, compare, counting_up, integer
from playground.compiler.analysis.ranges import ANY, Interval, interval_of, magnitude
from playground.compiler.derive.gather.indices import bounds_of
from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.symbolic import greater, least, lesser, most
from playground.compiler.ir.types import INT

Reach: TypeAlias = tuple[Affine, Affine]  # the least and the most that lead to any element
Limit: TypeAlias = tuple[Affine, Affine]  # the first is no more than the second
_LARGEST_SHIFT = 2**20
_FEWEST_TRIPS_SAVED = 8  # by a bound that moves with the element


class NoGatherError(Exception):
    pass


@dataclass(eq=False)
class Unknown:
    """An output coordinate, a loop's count, a quotient or the like, from `low` up to `high`."""

    variable: tree.Variable
    low: Affine | None  # None if the loop's own test has to tell
    high: Affine | None
    preference: float  # for being solved, rather than looped over; infinite if it must be
    largest: int  # in magnitude
    # If set, a loop over it must keep within its reach, and this gives the loop's bounds.
    narrowed: Callable[[Reach], tuple[tree.Expression, tree.Expression]] | None = None

    @classmethod
    def within(cls, variable: tree.Variable, bounds: Interval, preference: float = -1) -> "Unknown":
        low, high = Affine({}, bounds[0]), Affine({}, bounds[1] + 1)
        return cls(variable, low, high, preference, magnitude(bounds))

    @property
    def bounds(self) -> Interval:
        if not (self.low and self.high) or self.low.terms or self.high.terms:
            return ANY
        return self.low.constant, greater(self.high.constant - 1, self.low.constant)

    @property
    def extent(self) -> int:
        return self.bounds[1] - self.bounds[0] + 1


class Equation(NamedTuple):
    form: Affine  # in terms of the unknowns
    value: Affine  # in terms of the gather's coordinates
    size: Affine | None = None  # of the axis, if the value is a coordinate
    may_clamp: bool = False


class _Plan(NamedTuple):
    cost: float
    windows: dict[Unknown, int]  # their trips
    order: list[Unknown]  # the last is solved for


class Solution:
    """With `shape`, the gather's own, all bounds are numbers and what is solved is written out."""

    def __init__(
        self, unknowns: Sequence[Unknown], shape: Sequence[int] | None, names: Names, span: Span
    ) -> None:
        self.values: dict[tree.Expression, Affine] = {}
        self._shape, self._names, self._span = shape, names, span
        self._free = list(unknowns)
        self._steps: list[tree.Statement] = []
        self._guards: list[tree.Expression] = []
        self._outer_guards: list[tree.Expression] = []
        self._limits: list[Limit] = []
        self._reach: dict[tree.Expression, Reach] = {}
        self._moving: dict[tuple[Unknown, bool], list[Affine]] = {}  # further lows, and highs
        self._declared: dict[tree.Expression, Interval] = {
            tree.Coordinate(axis): (0, size - 1) for axis, size in enumerate(shape or ())
        }
        for each in unknowns:
            if shape is not None and each.low and each.high == each.low + 1:
                self._settle(each, each.low)
        self._open = list(self._free)

    def define(self, variable: tree.Expression, value: Affine) -> None:
        """Before solving: if it is an unknown still, it becomes this form of the others."""
        for each in [each for each in self._open if each.variable == variable]:
            self._open.remove(each)
            self._settle(each, value.substituted(self.values), is_in_doubt=True)

    def solve(self, equations: Iterable[Equation], limits: Iterable[Limit]) -> None:
        pending = list(equations)
        while pending:
            plans = [self._plan(each) for each in pending]
            at = min(range(len(plans)), key=lambda n: (plans[n].cost, len(plans[n].order)))
            self._solve(pending.pop(at), plans[at])
        pairs = (*self._limits, *limits)
        self._limits = [(a.substituted(self.values), b.substituted(self.values)) for a, b in pairs]

    def guards(self, hints: Iterable[Affine]) -> list[tree.Expression]:
        """After making loop bounds of what it can, also of hints: what is not negative in use."""
        for each in hints:
            self._tighten(each.substituted(self.values))
        kept = []
        for small, large in self._limits:
            is_safe = ANY not in (self._bounds(small), self._bounds(large))
            # A sum is tested even so, as only that shows its reads to be in range.
            is_plain = max(len(small.terms), len(large.terms)) <= 1
            if not (is_safe and self._tighten(large - small) and is_plain):
                kept.append((small, large, is_safe))
        return self._guards + [
            compare("<=", small.expression(), large.expression())
            for small, large, is_safe in kept
            if not (is_safe and least(self._bounds(large - small)[0]) >= 0)
        ]

    def around(self, body: tree.Block) -> tree.Block:
        """The loops, and in them what is solved."""
        body = (*self._steps, *body)
        for each in reversed(self._free):
            body = (counting_up(each.variable, *self._ends(each), body, self._span),)
        guards = self._outer_guards
        return (tree.If(all_of(guards), body, (), self._span),) if guards else body

    def _ends(self, unknown: Unknown) -> tuple[tree.Expression, tree.Expression]:
        if unknown.narrowed and (reach := self._reach.get(unknown.variable)):
            return unknown.narrowed(reach)
        if unknown.narrowed or not (unknown.low and unknown.high):
            raise NoGatherError
        return (
            self._extreme("max", unknown.low, self._moving.get((unknown, True), [])),
            self._extreme("min", unknown.high, self._moving.get((unknown, False), [])),
        )

    def _extreme(self, name: str, fixed: Affine, moving: list[Affine]) -> tree.Expression:
        sign = 1 if name == "max" else -1
        is_needless = any(least(self._bounds((each - fixed) * sign)[0]) >= 0 for each in moving)
        ends = dict.fromkeys(moving if is_needless else [*moving, fixed])
        return functools.reduce(functools.partial(apply, name), (e.expression() for e in ends))

    def _bounds(self, form: Affine) -> Interval:
        known = self._declared | {each.variable: each.bounds for each in self._free}
        return bounds_of(form, lambda atom: known.get(atom, ANY))

    def _plan(self, equation: Equation) -> _Plan:
        zero = equation.form.substituted(self.values) - equation.value
        unknowns = [each for each in self._open if each.variable in zero.terms]
        unknowns.sort(key=lambda each: (-most(abs(zero.terms[each.variable])), most(each.extent)))
        lasts = sorted(
            (each for each in self._open if each in unknowns), key=lambda each: -each.preference
        )
        if not lasts:
            return _Plan(0, {}, [])
        orders = [[*(each for each in unknowns if each is not last), last] for last in lasts]
        if self._shape is None or magnitude(self._bounds(zero)) > 2**30:
            return _Plan(1 if len(lasts) == 1 else math.inf, {}, orders[0])
        orders = orders[:1] if lasts[0].preference == math.inf else orders
        return min((self._costed(zero, each) for each in orders), key=lambda plan: plan.cost)

    def _costed(self, zero: Affine, order: list[Unknown]) -> _Plan:
        cost, windows = 1, {}
        for at, each in enumerate(order[:-1]):
            span = sum(abs(zero.terms[e.variable]) * (e.extent - 1) for e in order[at + 1 :])
            trips = span // abs(zero.terms[each.variable]) + 1
            # A window must more than halve the trips: all that is read in it moves with the
            # element, so that no tile can share it.
            if (own := 1 if trips == 1 else 2 * most(trips) + 1) < most(each.extent):
                windows[each] = trips
            cost *= min(own, most(each.extent))
        return _Plan(cost, windows, order)

    def _solve(self, equation: Equation, plan: _Plan) -> None:
        index, value, size = equation.form.substituted(self.values), equation.value, equation.size
        self._open = [each for each in self._open if each not in plan.order]
        if index == value or (index, size) == (Affine({}), Affine({}, 1)):
            return
        last = plan.order[-1] if plan.order else None
        if last and (index, last.low, last.high) == (Affine.of(last.variable), Affine({}), size):
            self._settle(last, value)  # it spans the axis
        elif equation.may_clamp:
            raise NoGatherError  # reads past the edge pile up on it
        elif not last:
            # Where few elements get anything, the others need not go through the loops.
            is_fixed = self._shape is not None and not walk.used(*index.terms)
            guards = self._outer_guards if is_fixed else self._guards
            guards.append(compare("==", value.expression(), index.expression()))
        else:
            zero = value - index
            for at, each in enumerate(plan.order):
                if each in plan.windows:
                    zero = self._window(each, plan.windows[each], zero, plan.order[at + 1 :])
            self._solve_for(last, zero)
            if size and not plan.windows:
                self._reach |= _reach(last, index, size)

    def _window(self, unknown: Unknown, trips: int, zero: Affine, later: list[Unknown]) -> Affine:
        """Gives the unknown its first possible value plus an offset, and returns what is left."""
        zero *= 1 if zero.terms[unknown.variable] > 0 else -1
        stride = zero.terms[unknown.variable]
        rest = Affine({each.variable: zero.terms[each.variable] for each in later})
        known = zero - rest - Affine({unknown.variable: stride})
        dividend = known * -1 + (stride - 1 - self._bounds(rest)[1])
        lift = greater(-(self._bounds(dividend)[0] // stride), 0)  # as `/` rounds towards zero
        dividend += lift * stride
        whole, remainder = dividend, Affine({})
        if stride > 1:
            whole, remainder = (self._divided(name, dividend, stride) for name in "/%")
        offset = Affine({}, -lift)
        if trips != 1:
            counter = tree.Variable(self._names.fresh("offset"), INT)
            self._free.insert(self._free.index(unknown), Unknown.within(counter, (0, trips - 1)))
            offset += Affine.of(counter)
        self._settle(unknown, whole + offset, is_in_doubt=True)
        return rest + known + dividend - remainder + offset * stride

    def _divided(self, name: str, dividend: Affine, divisor: int) -> Affine:
        variable = tree.Variable(self._names.fresh("whole" if name == "/" else "rest"), INT)
        value = apply(name, dividend.expression(), integer(divisor))
        self._steps.append(tree.Declare(variable, value, self._span))
        self._declared[variable] = interval_of(name, [self._bounds(dividend), (divisor, divisor)])
        return Affine.of(variable)

    def _solve_for(self, unknown: Unknown, zero: Affine) -> None:
        variable, factor = unknown.variable, zero.terms[unknown.variable]
        form = (zero - Affine({variable: factor})) * (-1 if factor > 0 else 1)
        value, stride = form.expression(), integer(abs(factor))
        if abs(factor) > 1:
            if most(abs(factor)) * unknown.largest >= 2**31:
                raise NoGatherError  # the index may wrap around, and then several values give it
            self._guards.append(compare("==", apply("%", value, stride), integer(0)))
            value = apply("/", value, stride)
        if self._shape is not None:
            form = self._divided("/", form, abs(factor)) if abs(factor) > 1 else form
            return self._settle(unknown, form, is_in_doubt=True)
        self._free.remove(unknown)
        self._steps.append(tree.Declare(variable, value, self._span))
        return self._keep_within(unknown, Affine.of(variable))

    def _settle(self, unknown: Unknown, value: Affine, *, is_in_doubt: bool = False) -> None:
        self._free.remove(unknown)
        new: dict[tree.Expression, Affine] = {unknown.variable: value}
        self.values = {each: form.substituted(new) for each, form in self.values.items()} | new
        if is_in_doubt:
            self._keep_within(unknown, value)

    def _keep_within(self, unknown: Unknown, value: Affine) -> None:
        low, high = unknown.low, unknown.high
        if low and high and self._shape is not None and unknown.bounds != ANY:
            self._limits += [(low, value), (value, high + -1)]
        elif low and high:
            self._guards.append(compare(">=", value.expression(), low.expression()))
            self._guards.append(compare("<", value.expression(), high.expression()))

    def _tighten(self, gap: Affine) -> bool:
        """Keeps the gap's innermost loop to where it is not negative. Whether that is now sure."""
        loops = [each for each in self._free if each.variable in gap.terms]
        if not (loops and self._shape is not None) or magnitude(self._bounds(gap)) > 2**30:
            return False
        unknown, sign = loops[-1], gap.terms[loops[-1].variable]
        if abs(sign) != 1 or unknown.narrowed or unknown.extent == 1:
            return False
        bound = (gap - Affine({unknown.variable: sign})) * -sign
        (first, last), (low, high) = self._bounds(bound), unknown.bounds
        if sign > 0:
            unknown.low, saved = Affine({}, greater(low, lesser(first, high))), last - low
        else:
            unknown.high, saved = Affine({}, lesser(high, greater(last, low)) + 1), high - first
        # Neighbours along the last axis run side by side, and so are best with the same trips.
        outer = {each.variable for each in loops}
        steady = outer | {tree.Coordinate(axis) for axis in range(len(self._shape) - 1)}
        if not bound.terms or most(saved) < max(_FEWEST_TRIPS_SAVED, most(last - first) / 4):
            return False
        if is_steady := steady.issuperset(bound.terms):
            self._moving.setdefault((unknown, sign > 0), []).append(bound + int(sign < 0))
        return is_steady


def _reach(solved: Unknown, index: Affine, size: Affine) -> dict[tree.Expression, Reach]:
    """Where the index is a step from the solved unknown, how long a step stays in the axis."""
    stride = index.terms[solved.variable]
    step = index - Affine({solved.variable: stride}, index.constant)
    if not (solved.low == Affine({}) and solved.high and abs(index.constant) <= _LARGEST_SHIFT):
        return {}
    if (
        list(step.terms.values()) not in ([1], [-1])
        or not 0 < stride * (solved.largest + 1) <= 2**30
    ):
        return {}
    ((atom, sign),) = step.terms.items()
    least, most = (solved.high + -1) * -stride + -index.constant, size + (-1 - index.constant)
    return {atom: (least, most) if sign > 0 else (most * -1, least * -1)}
