"""The values that a gather tries for a loop's counter.

They must hold all that the loop takes, even where its bounds overflow. And they must not be many
more: the loop may be cut short by a clamp, or stand under a condition that no element meets.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from playground.compiler import limits
from playground.compiler.analysis.affine import Affine, Count, Forms, apply, compare, integer
from playground.compiler.analysis.ranges import ANY, Ranges
from playground.compiler.derive.gather.solving import Unknown
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import INT

_WIDEST_GUESS = 256  # trips that a gather may try in vain
_MOST_AXES_WIDE = 4


class Counted(NamedTuple):
    unknown: Unknown
    counter: Affine  # in terms of the unknown
    is_exact: bool  # or else the loop's own tests must be kept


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
        forms: Forms,
        ranges: Ranges,
        sizes: Mapping[str, tuple[tree.Expression, ...]],
    ) -> None:
        """`main` has been through `ranges`."""
        self._forms, self._ranges = forms, ranges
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
        largest = max(map(abs, self._ranges.bounds(counter)))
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
        least, most = self._ranges.bounds(moving.expression())
        if 0 <= least <= most <= limits.TENSOR_ELEMENTS:
            unknown.narrowed = lambda reach: _narrowed(first, last, reach, may_wrap=most > 0)
        return Counted(unknown, moving.substituted(meanings) + Affine.of(offset), False)

    def _highest(self, form: Affine) -> int:
        return self._ranges.bounds(form.expression())[1]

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
            and width.constant <= _WIDEST_GUESS
            and sum(map(abs, width.terms.values())) <= _MOST_AXES_WIDE
        )

    def _ends(self, count: Count) -> tuple[list[_End | None], list[_End | None]]:
        def among(extreme: str, bound: tree.Expression, shift: int) -> Iterator[_End | None]:
            bound = self._forms.looked_through(bound)
            if isinstance(bound, tree.Apply) and bound.primitive == extreme:
                for operand in bound.operands:
                    yield from among(extreme, operand, shift)
            else:
                form = self._forms.of(bound)
                is_solvable = form and self._forms.is_affine_in_counters(form)
                yield _End(form, shift) if form and is_solvable else None

        highs = [h for limit, reached in count.limits for h in among("min", limit, int(reached))]
        return list(among("max", count.start, 0)), highs


def _narrowed(
    low: Affine, high: _End, reach: tuple[Affine, Affine], *, may_wrap: bool
) -> tuple[tree.Expression, tree.Expression]:
    """From the first value up to the end, within `reach`, which includes both of its ends."""
    first, (least, most) = low.expression(), (each.expression() for each in reach)
    start: tree.Expression = apply("max", first, least)
    if may_wrap:  # a coordinate added to so high a start can take it round to the lowest ints
        start = tree.Select(compare(">", first, most), least, start, INT)
    if high.shift:
        return start, apply("+", apply("min", high.form.expression(), most), integer(1))
    return start, apply("min", high.form.expression(), (reach[1] + 1).expression())


def _guarded_counters(block: tree.Block, is_guarded: bool) -> Iterator[tree.Variable]:
    for each in block:
        if isinstance(each, tree.Loop) and each.counter and is_guarded:
            yield each.counter.variable
        inner = walk.inner_statements(each)
        yield from _guarded_counters(inner, is_guarded or isinstance(each, tree.If))
