"""Finds the gathers and scatters that a transposed window can serve.

In `for c: s += X[row, c]`, with lanes along the rows, each lane reads on from a base of its own.
So a run of columns is loaded for each lane with plain vector loads, and transposed into a window
in scratch memory, where each column is a vector. Writes go the other way.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from playground.compiler.analysis.affine import Affine
from playground.compiler.analysis.effects import evaluated
from playground.compiler.analysis.ranges import ANY, Interval, magnitude
from playground.compiler.codegen.llvm.addressing import Addressing, TensorAccess
from playground.compiler.codegen.llvm.uniformity import UNIFORM
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import greater, least, lesser, most

COLUMNS = 64  # at most, in a window: each has a bit of an int, and a few fit the first cache
SQUARE = 4  # processors shuffle quickest within so many lanes
_SPARSEST = 4  # columns for each one that is used; with more, gathers are as quick
_FEWEST_AT_COMPUTED_BASES = 8  # uses, to repay loading each lane's run by itself


@dataclass
class Window:
    """It is open from the statement `first` of a block to the statement `last`."""

    base: Affine  # each lane's offset of column 0
    low: int  # the least and the greatest column that is used
    high: int
    first: int
    last: int
    columns: dict[TensorAccess, Affine] = field(default_factory=dict)  # the same in every lane
    uses: float = 0

    @property
    def width(self) -> int:
        return min(most(self.high - self.low) + 1, COLUMNS)

    @property
    def slides(self) -> bool:
        """Whether it moves on when a column is not in it, as it cannot hold them all."""
        return most(self.high - self.low) >= COLUMNS

    @property
    def access(self) -> TensorAccess:
        """Any of them, as all are to one tensor."""
        return next(iter(self.columns))


class _Place(NamedTuple):
    """A statement, by the `id` of its block."""

    block: int
    at: int
    statement: tree.Statement


def find_windows(
    main: tree.Block, addressing: Addressing, counters: Mapping[tree.Variable, Interval]
) -> dict[int, list[Window]]:
    """By the `id` of the block that they are opened in. `counters` bounds loops' counters."""
    groups: dict[tuple[int, str | None, Affine], list[Window]] = defaultdict(list)
    for access, path in _accesses(main, ()):
        if addressing.is_scattered(access) and (
            own := _own_window(access, path, addressing, counters)
        ):
            tensor = access.input if isinstance(access, tree.Read) else None
            groups[own[0], tensor, own[1].base].append(own[1])
    found = defaultdict(list)
    for (block, *_), windows in groups.items():
        for each in _merged(windows):
            if least(each.high - each.low) < SQUARE:  # no fewer columns can be transposed
                each.high = each.low + most(each.high - each.low)
            fits = each.width <= least(math.prod(addressing.shape(each.access)))
            fewest = _FEWEST_AT_COMPUTED_BASES if _is_computed(each.base, addressing) else 2
            if fits and each.width > 1 and each.uses >= max(fewest, each.width / _SPARSEST):
                found[block].append(each)
    return dict(found)


def _is_computed(base: Affine, addressing: Addressing) -> bool:
    """Whether the lanes' runs may lie anywhere, as a warp's do, and not evenly apart."""
    others = (each for each in base.terms if not isinstance(each, tree.Coordinate))
    return any(addressing.spreads.of(each) != UNIFORM for each in others)


def _accesses(
    block: tree.Block, path: tuple[_Place, ...]
) -> Iterator[tuple[TensorAccess, tuple[_Place, ...]]]:
    """Each with the statements around it, the outermost first."""
    for at, each in enumerate(block):
        here = (*path, _Place(id(block), at, each))
        if isinstance(each, tree.Loop):
            yield from _accesses(each.body, here)
            continue
        parts = (*walk.subexpressions(*evaluated(each)), each)
        yield from ((part, here) for part in parts if isinstance(part, TensorAccess))
        if isinstance(each, tree.If):
            yield from _accesses(each.if_true, here)
            yield from _accesses(each.if_false, here)


def _own_window(
    access: TensorAccess,
    path: tuple[_Place, ...],
    addressing: Addressing,
    counters: Mapping[tree.Variable, Interval],
) -> tuple[int, Window] | None:
    """It takes in the loops around the access, from the inside out, while they move it little."""
    base = addressing.offset(access)
    if not addressing.is_unchanging(base):
        return None
    place, column = path[-1], Affine({}, base.constant)
    base, low, high, uses = base - column, base.constant, base.constant, 1.0
    for outer in reversed(path):
        if not isinstance(loop := outer.statement, tree.Loop):
            continue
        count = addressing.forms.count(loop)
        if not count or count.counter not in counters or not _has_plain_header(loop):
            break
        stride, (first, last) = base.terms.get(count.counter, 0), counters[count.counter]
        moved = Affine.of(count.counter) * stride
        if (
            not 0 < most(abs(stride * count.step)) <= _SPARSEST * uses
            or (most(high - low) >= COLUMNS and column.terms)
            or addressing.spreads.of(count.counter) != UNIFORM
            or not walk.used(*(base - moved).terms).isdisjoint(walk.declared((loop,)))
        ):
            break
        place, base, column = outer, base - moved, column + moved
        low += lesser(stride * first, stride * last)
        high += greater(stride * first, stride * last)
        uses *= most(last - first) // abs(count.step) + 1
        if magnitude((low, high)) >= 2**31:  # the column may wrap around, to any int
            low, high = ANY
    return place.block, Window(base, low, high, place.at, place.at, {access: column}, uses)


def _has_plain_header(loop: tree.Loop) -> bool:
    """A read in the header could find the counter past its bounds."""
    header = loop.condition, *(each.value for each in loop.step)
    return not any(isinstance(each, tree.Read) for each in walk.subexpressions(*header))


def _merged(windows: list[Window]) -> list[Window]:
    """Those with one base, as few as hold the same columns without sliding any more."""
    merged: list[Window] = []
    for each in sorted(windows, key=lambda window: (most(window.low), most(window.high))):
        last = merged[-1] if merged else None
        is_near = last and most(each.low - last.high) <= _SPARSEST
        if last and (
            (is_near and most(greater(each.high, last.high) - lesser(each.low, last.low)) < COLUMNS)
            or set(each.columns.values()) == set(last.columns.values())
        ):
            last.low, last.high = lesser(each.low, last.low), greater(each.high, last.high)
            last.uses += each.uses
            last.first, last.last = min(each.first, last.first), max(each.last, last.last)
            last.columns |= each.columns
        else:
            merged.append(each)
    return merged
