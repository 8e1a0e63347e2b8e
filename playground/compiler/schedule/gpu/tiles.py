"""A contraction in tiles: a block's in shared memory, and a smaller one in each thread's registers.

For a few trips at a time, the threads together compute what depends on only the tile's rows or only
its columns. Each then adds those trips' terms to its own sums, in their order.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from playground.compiler.analysis.affine import apply
from playground.compiler.analysis.nests import Contraction
from playground.compiler.analysis.sizes import most_trips, most_volume, volume
from playground.compiler.ir import sums, tree, values
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import ceil_div, possibly
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT
from playground.compiler.ir.values import Axis, Loop, Value
from playground.compiler.schedule.gpu import trips
from playground.compiler.schedule.gpu.blocks import (
    BlockWriter,
    axes_of,
    divided,
    is_below,
    joined,
    narrowed,
    widened,
)

_MOST_SHARED = 48 * 1024 // 8  # elements, of the 48 kB that any GPU gives a block
_DEPTHS = 16, 8, 4, 2, 1  # trips in shared memory at once


@dataclass(frozen=True)
class _Side:
    """The rows or the columns. A thread's own lie `threads` apart, so neighbours' are adjacent."""

    axes: tuple[Axis, ...]
    threads: int
    each: int  # in a thread

    @property
    def length(self) -> int:
        return self.threads * self.each

    @property
    def tiles(self) -> int:
        return ceil_div(volume(self.axes), self.length)

    @property
    def stride(self) -> int:
        """From trip to trip in shared memory; odd, against bank conflicts."""
        return self.length | 1


class Tiles:
    def __init__(
        self,
        stage: Stage,
        found: Contraction,
        tile: tuple[int, int],
        threads: int,
        is_derived: bool,
    ) -> None:
        self._stage, self._nest, self._threads = stage, found.nest, threads
        self._sides = _sides(stage, found, tile, threads)
        self._batch = [a for a in stage.axes if not any(a in each.axes for each in self._sides)]
        nest, tests = found.nest, trips.tests_of(found.nest)
        self._test = values.all_of(
            values.all_of(each for each in tests if self._side(each) is side)
            for side in (*self._sides, None)
        )
        parts = values.nodes(*nest.terms, self._test, stop_at=self._side)
        self._operands = {each: side for each in parts if (side := self._side(each))}
        self._has_own_loops = any(values.is_loop(e) and not self._side(e) for e in parts)
        # The trips that fill a block of the sum; None if the terms must be counted one by one.
        self._trips_a_block: int | None = None
        if is_derived:
            self._trips_a_block = sums.BLOCK
        elif trips.has_blocks_by_number(nest) and sums.BLOCK % len(nest.terms) == 0:
            self._trips_a_block = sums.BLOCK // len(nest.terms)
        a_trip = sum(each.stride for each in self._operands.values())
        room = min(_MOST_SHARED // max(a_trip, 1), self._trips_a_block or sums.BLOCK)
        self._depth = next((each for each in _DEPTHS if each <= room), 0)

    def suits(self, longest_axis: int) -> bool:
        """Operands are computed whatever the tests say, so their loops must be bounded."""
        loops = filter(None, map(Loop.of, values.nodes(*self._operands)))
        return (
            bool(self._depth)
            and not self._has_own_loops
            and trips.can_number(self._nest, longest_axis)
            and all(most_trips(each) <= longest_axis for each in loops)
        )

    def _side(self, value: Value) -> _Side | None:
        """For what changes from trip to trip, and along no more than one side."""
        counters = self._nest.counters
        if value.type in (FLOAT, BOOL) and not value.free.isdisjoint(counters):
            for side in self._sides:
                if value.free <= {*counters, *self._batch, *side.axes}:
                    return side
        return None

    def module(self, setting: Setting) -> tree.Module:
        shape = volume(self._batch), *(each.tiles for each in self._sides), self._threads
        domain, (rows, columns) = axes_of(shape), self._sides
        writer = BlockWriter(setting.module(shape, self._stage.value), domain)
        block = _Block(writer, self._sides, trips.members(domain[0], self._batch), domain[1:])
        shared = {
            each: writer.array(
                f"{each.label}_tile", self._depth * side.stride, each.type, is_shared=True
            )
            for each, side in self._operands.items()
        }
        count, size = volume(self._nest.counters), rows.each * columns.each
        own = writer.array("sums", size)
        step = self._trips_a_block or count
        totals = writer.array("totals", size, DOUBLE) if possibly(step < count) else None
        with block.each_element() as (at, places):
            start = values.substituted(self._nest.start, block.axes(*places))
            writer.set(writer.at(own, at), start)

        with writer.each(ceil_div(count, self._depth)) as chunk:
            for operand, array in shared.items():
                self._fill(block, array, operand, chunk)
            writer.barrier()
            self._add_terms(block, own, shared, chunk)
            writer.barrier()
            if totals:
                left = divided(values.shifted(chunk, 1), step // self._depth)[1]
                with writer.when(is_below(left, 1)), writer.each(size) as at:
                    total, part = writer.at(totals, at), writer.at(own, at)
                    writer.set(total, widened(writer.get(total), writer.get(part)))
                    writer.set(part, values.ZERO)

        with block.each_element() as (at, places), writer.when(block.has(*places)):
            result, indices = writer.get(writer.at(own, at)), block.axes(*places)
            if totals:
                result = narrowed(widened(writer.get(writer.at(totals, at)), result))
            writer.write([indices[each] for each in self._stage.axes], writer.of(result))
        return writer.module(self._stage.shape)

    def _fill(self, block: "_Block", array: tree.Array, operand: Value, chunk: Value) -> None:
        writer, side, counters = block.writer, self._operands[operand], self._nest.counters
        size = side.length * self._depth
        with writer.each(math.ceil(size / self._threads)) as turn:
            entry = joined(turn, self._threads, block.thread)
            if trips.reads_along(counters[-1], operand):
                place, trip = divided(entry, self._depth)
            else:
                trip, place = divided(entry, side.length)
            new = block.axes(place, place) | trips.members(
                joined(chunk, self._depth, trip), counters
            )
            with writer.when(is_below(entry, size)):
                element = writer.at(array, joined(trip, side.stride, place))
                writer.set(element, values.substituted(operand, new))

    def _add_terms(
        self, block: "_Block", own: tree.Array, shared: dict[Value, tree.Array], chunk: Value
    ) -> None:
        writer, counters = block.writer, self._nest.counters
        with writer.each(self._depth) as trip:
            number = joined(chunk, self._depth, trip)
            with (
                writer.when(is_below(number, volume(counters))),
                block.each_element() as (at, places),
            ):
                new = block.axes(*places) | trips.members(number, counters)
                for operand, side in self._operands.items():
                    index = joined(trip, side.stride, places[self._sides.index(side)])
                    new[operand] = writer.get(writer.at(shared[operand], index))
                total = writer.at(own, at)
                with writer.when(values.substituted(self._test, new)):
                    for each in self._nest.terms:
                        self._add(writer, total, values.substituted(each, new))

    def _add(self, writer: BlockWriter, total: tree.Element, term: Value) -> None:
        if self._trips_a_block:
            writer.set(total, values.operation("+", writer.get(total), term))
        else:  # a plain sum, whose terms the back end counts
            writer.emit(tree.Store(total, apply("+", total, writer.of(term)), writer.span))


class _Block:
    """Where a block's tile lies. A place counts the tile's rows, or its columns."""

    def __init__(
        self,
        writer: BlockWriter,
        sides: Sequence[_Side],
        batch: dict[Value, Value],
        domain: Sequence[Value],
    ) -> None:
        self.writer, self._sides, self._batch = writer, sides, batch
        *self._tiles, self.thread = domain

    @contextmanager
    def each_element(self) -> Iterator[tuple[Value, tuple[Value, Value]]]:
        """Loops over the thread's own: their index among those, and their places."""
        rows, columns = self._sides
        down, across = divided(self.thread, columns.threads)
        with self.writer.each(rows.each) as row, self.writer.each(columns.each) as column:
            places = joined(row, rows.threads, down), joined(column, columns.threads, across)
            yield joined(row, columns.each, column), places

    def _positions(self, places: Sequence[Value]) -> Iterator[tuple[Value, Sequence[Axis]]]:
        for tile, side, place in zip(self._tiles, self._sides, places, strict=True):
            yield joined(tile, side.length, place), side.axes

    def axes(self, *places: Value) -> dict[Value, Value]:
        rows, columns = (trips.members(*each) for each in self._positions(places))
        return self._batch | rows | columns

    def has(self, *places: Value) -> Value:
        return values.all_of(is_below(at, volume(axes)) for at, axes in self._positions(places))


def _sides(
    stage: Stage, found: Contraction, tile: tuple[int, int], threads: int
) -> tuple[_Side, _Side]:
    """The rows, and the columns, which have the later axis. Tiles are as square as will fit."""
    ordered = [tuple(each for each in stage.axes if each in group) for group in found.groups]
    rows, columns = sorted(ordered, key=lambda group: stage.axes.index(group[-1]))
    down = across = 1
    while down * across < threads:
        has_rows, has_columns = (
            down * tile[0] < most_volume(rows),
            across * tile[1] < most_volume(columns),
        )
        if has_rows > has_columns or (has_rows == has_columns and down < across):
            down *= 2
        else:
            across *= 2
    return (
        _Side(rows, down, min(tile[0], math.ceil(most_volume(rows) / down))),
        _Side(columns, across, min(tile[1], math.ceil(most_volume(columns) / across))),
    )
