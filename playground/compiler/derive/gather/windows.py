"""The values that a gather tries for a loop's counter.

They must hold all that the loop takes, even where its bounds overflow. And they must not be many
more: the loop may be cut short by a clamp, or stand under a condition that no element meets.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from playground.compiler import limits
from playground.compiler.analysis.affine import Affine, Count, apply, compare, integer
from playground.compiler.analysis.ranges import ANY, is_inside, magnitude
from playground.compiler.derive.gather.indices import Indices
from playground.compiler.derive.gather.solving import Limit, NoGatherError, Unknown
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import greater, lesser, most
from playground.compiler.ir.types import INT

_WIDEST_GUESS = 256  # trips that a gather may try in vain
_MOST_AXES_WIDE = 4


class Counted(NamedTuple):
    unknown: Unknown
    counter: Affine  # in terms of the unknown
    is_exact: bool  # or else the loop's own tests must be kept
    limits: tuple[Limit, ...] = ()  # in terms of the unknowns


class _End(NamedTuple):
    form: Affine
    shift: int  # 1 for a limit that is reached

    @property
    def shifted(self) -> Affine:
        return self.form + self.shift


class Windows:
    def __init__(
        self,
        main: tree.Block,
        indices: Indices,
        sizes: Mapping[str, tuple[tree.Expression, ...]],
    ) -> None:
        """`main` has been through the ranges of `indices`."""
        self._indices, self._forms, self._ranges = indices, indices.forms, indices.ranges
        self._sizes = set(walk.subexpressions(*(size for own in sizes.values() for size in own)))
        self._guarded = set(_guarded_counters(main, False))

    def counted(
        self,
        counter: tree.Variable,
        meanings: Mapping[tree.Expression, Affine],
        new: Callable[[str, str], tree.Variable],
    ) -> Counted:
        """`meanings` has the coordinates and the outer counters, in terms of their unknowns."""
        count, variable = self._forms.counts[counter], new(counter.name, counter.label)
        if self._indices.has_shapes and (found := self._by_numbers(count, variable, meanings)):
            return found
        if count.step != 1:
            raise NoGatherError
        largest = magnitude(self._ranges.bounds(counter))
        lows, highs = self._ends(count)
        windows = [
            (low.form, high)
            for low in filter(None, lows)
            for high in filter(None, highs)
            if (high.form - low.form).is_fixed
        ]
        if not windows:
            unknown = Unknown(variable, None, None, math.inf, largest)
            return Counted(unknown, Affine.of(variable), False)
        low, high = min(windows, key=lambda w: (len((w[1].form - w[0]).terms), w[0].is_fixed))
        is_exact, is_modest = len(lows) == len(highs) == 1, self._is_modest(low, high)
        if low.is_fixed and (is_exact or is_modest):
            unknown = Unknown(variable, low, high.shifted, -1, largest)
            if counter in self._guarded and not is_modest:
                unknown.narrowed = lambda reach: _narrowed(low, high, reach, may_wrap=False)
            return Counted(unknown, Affine.of(variable), is_exact)
        offset = variable if low.is_fixed else new("offset", "")
        if is_modest:
            width = high.shifted - low
            unknown = Unknown(offset, Affine({}), width, -1, self._highest(width))
            return Counted(unknown, low.substituted(meanings) + Affine.of(offset), is_exact)
        moving = Affine({a: f for a, f in low.terms.items() if not Affine.of(a).is_fixed})
        unknown = Unknown(offset, None, None, -1, -ANY[0])
        first, last = low - moving, _End(high.form - moving, high.shift)
        if is_inside(moves := self._ranges.bounds(moving.expression()), limits.TENSOR_ELEMENTS + 1):
            unknown.narrowed = lambda reach: _narrowed(first, last, reach, may_wrap=moves[1] != 0)
        return Counted(unknown, moving.substituted(meanings) + Affine.of(offset), False)

    def _by_numbers(
        self, count: Count, variable: tree.Variable, meanings: Mapping[tree.Expression, Affine]
    ) -> Counted | None:
        """Where the shapes bound the loop: the fewest trips, and its own ends as limits on them."""
        sign, stride = (1, count.step) if count.step > 0 else (-1, -count.step)
        if magnitude(box := self._ranges.bounds(count.counter)) > limits.TENSOR_ELEMENTS:
            return None
        later, earlier = ("max", "min")[::sign]
        # All times the sign, so that the loop counts up. It reaches both of its ends.
        firsts = [self._bounded(each, sign, 0) for each in self._among(later, count.start)]
        lasts = [
            self._bounded(each, sign, is_reached - 1)
            for limit, is_reached in count.limits
            for each in self._among(earlier, limit)
        ]
        low, high = (Affine({}, sign * end) for end in box[::sign])

        def trips(origin: Affine) -> int:
            gaps = (self._indices.bounds(end - origin)[1] for end in (high, *lasts) if end)
            return greater(lesser(*gaps), 0) // stride + 1

        origins = filter(None, [low, *firsts] if stride == 1 else firsts * (len(firsts) == 1))
        origin = min(origins, key=lambda e: most(trips(e)) * (2 if e.terms else 1), default=None)
        longest = max(most(self._ranges.bounds(each)[1]) for each in (integer(1), *self._sizes))
        if not origin or most(trips(origin)) > max(_WIDEST_GUESS, _MOST_AXES_WIDE * longest):
            return None
        if count.step == 1 and not origin.terms:  # the counter is its own unknown
            bounds = origin.constant, origin.constant + trips(origin) - 1
            rising = Affine.of(variable)
        else:
            bounds = 0, trips(origin) - 1
            rising = origin.substituted(meanings) + Affine({variable: stride})
        counter = rising * sign
        pairs = [(end, True) for end in firsts if end] + [(end, False) for end in lasts if end]
        ends = [((end * sign).substituted(meanings), is_first) for end, is_first in pairs]
        own = tuple(
            (e, counter) if is_first == (sign > 0) else (counter, e) for e, is_first in ends
        )
        return Counted(Unknown.within(variable, bounds), counter, all(firsts + lasts), own)

    def _bounded(self, end: tree.Expression, sign: int, shift: int) -> Affine | None:
        form = self._indices.of(end)
        if not form or magnitude(self._indices.bounds(form)) > limits.TENSOR_ELEMENTS:
            return None
        return form * sign + shift

    def _among(self, extreme: str, bound: tree.Expression) -> Iterator[tree.Expression]:
        """All that it is the "min" or the "max" of."""
        bound = self._forms.looked_through(bound)
        if isinstance(bound, tree.Apply) and bound.primitive == extreme:
            for operand in bound.operands:
                yield from self._among(extreme, operand)
        else:
            yield bound

    def _highest(self, form: Affine) -> int:
        return most(self._ranges.bounds(form.expression())[1])

    def _is_modest(self, low: Affine, high: _End) -> bool:
        """Whether neither end can overflow, and the window is narrow or as wide as an axis."""
        width = high.shifted - low
        lows, highs, widths = (self._ranges.bounds(e.expression()) for e in (low, high.form, width))
        names = walk.subexpressions(*width.terms)
        return (
            ANY not in (lows, highs, widths)
            and highs[1] + high.shift <= ANY[1]
            and highs[0] - lows[1] >= ANY[0]
            and all(e in self._sizes for e in names if isinstance(e, tree.Extent | tree.Uniform))
            and most(width.constant) <= _WIDEST_GUESS
            and sum(map(abs, width.terms.values())) <= _MOST_AXES_WIDE
        )

    def _ends(self, count: Count) -> tuple[list[_End | None], list[_End | None]]:
        def among(extreme: str, bound: tree.Expression, shift: int) -> Iterator[_End | None]:
            for form in map(self._forms.of, self._among(extreme, bound)):
                is_solvable = form and self._forms.is_affine_in_counters(form)
                yield _End(form, shift) if form and is_solvable else None

        highs = [h for limit, reached in count.limits for h in among("min", limit, int(reached))]
        return list(among("max", count.start, 0)), highs


def _narrowed(
    low: Affine, high: _End, reach: tuple[Affine, Affine], *, may_wrap: bool
) -> tuple[tree.Expression, tree.Expression]:
    """From the first value up to the end, within `reach`, which includes both of its ends."""
    first, (nearest, farthest) = low.expression(), (each.expression() for each in reach)
    start: tree.Expression = apply("max", first, nearest)
    if may_wrap:  # a coordinate added to so high a start can take it round to the lowest ints
        start = tree.Select(compare(">", first, farthest), nearest, start, INT)
    if high.shift:
        return start, apply("+", apply("min", high.form.expression(), farthest), integer(1))
    return start, apply("min", high.form.expression(), (reach[1] + 1).expression())


def _guarded_counters(block: tree.Block, is_guarded: bool) -> Iterator[tree.Variable]:
    for each in block:
        if isinstance(each, tree.Loop) and each.counter and is_guarded:
            yield each.counter.variable
        inner = walk.inner_statements(each)
        yield from _guarded_counters(inner, is_guarded or isinstance(each, tree.If))
