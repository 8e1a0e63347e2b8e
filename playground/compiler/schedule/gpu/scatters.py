"""A scatter through a stable counting sort of its trips by key, so that each sum keeps its order.

The trips are cut into chunks, a thread each. Those count their keys; a scan of the counts says
where each chunk's trips of each key go; they are put there; and each element adds up its own.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager

from playground.compiler.analysis.affine import apply
from playground.compiler.analysis.nests import Scatter
from playground.compiler.analysis.sizes import volume
from playground.compiler.ir import sums, tree, values
from playground.compiler.ir.program import Launch
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import ceil_div, greater, most
from playground.compiler.ir.types import DOUBLE, INT
from playground.compiler.ir.values import Axis, Fold, Loop, State, Value
from playground.compiler.schedule.gpu import trips
from playground.compiler.schedule.gpu.blocks import (
    BlockWriter,
    divided,
    is_below,
    joined,
    narrowed,
    widened,
)
from playground.compiler.schedule.indexing import flattened
from playground.compiler.schedule.scatters import hits

_COUNTS_A_TRIP = 4  # more chunks are more threads, but each counts every key


class Sort:
    def __init__(self, stage: Stage, scatter: Scatter, setting: Setting) -> None:
        self._stage, self._scatter, self._setting = stage, scatter, setting
        self._keyed = [each for each in stage.axes if each in scatter.keys]
        self.keys, self._trips = volume(self._keyed), volume(scatter.nest.counters)
        self._key = values.select(  # one past the last, for trips that add to no element
            values.all_of([hits(scatter), *scatter.nest.limits]),
            flattened([scatter.keys[each] for each in self._keyed], self._keyed),
            values.constant(self.keys),
        )
        self._batch = tuple(each for each in stage.axes if each in self._key.free)
        longest = most(self._trips)
        wanted = min(math.isqrt(longest), _COUNTS_A_TRIP * longest // most(self.keys))
        self._chunk = Axis(max(wanted, 1))
        self._counts = (self.keys + 1) * self._chunk.size

    def suits(self, largest_buffer: int) -> bool:
        return (
            trips.can_number(self._scatter.nest, self._setting.longest_axis)
            and most(volume(self._batch) * greater(self._trips, self._counts)) <= largest_buffer
        )

    def counts(self) -> Launch:
        """By key, and within that by chunk."""
        writer = self._chunk_writer(self._key)
        seen = writer.array("seen", self.keys + 1, INT)
        with self._counting(writer, seen):
            pass
        with writer.each(self.keys + 1) as key:
            writer.write([*self._batch, self._slot(key, self._chunk)], writer.at(seen, key))
        return self._launch(writer, "counts", self._counts)

    def starts(self, counts: str) -> Stage:
        """The sum of all the counts before each."""
        end, zero = Axis(self._counts), values.constant(0)
        slot, total = State(INT), State(INT, "starts")
        slot.counts = zero, end, 1
        added = values.operation("+", total, self._load(counts, slot))
        starts, updates = (
            {slot: zero, total: zero},
            {slot: values.shifted(slot, 1), total: added},
        )
        loop = Loop(Fold((slot, total), 1, 1, True), end, values.TRUE, starts, updates)
        return self._setting.stage(
            "starts", (*self._batch, end), loop.value(self._stage.value.span)
        )

    def order(self, starts: str) -> Launch:
        """The trips' numbers, sorted."""
        writer = self._chunk_writer(self._key, self._load(starts, self._chunk))
        with self._counting(writer, writer.array("seen", self.keys + 1, INT)) as (
            trip,
            key,
            earlier,
        ):
            first = self._load(starts, self._slot(key, self._chunk))
            place = _index(values.operation("+", first, earlier), self._trips - 1)
            writer.write([*self._batch, place], writer.of(trip))
        return self._launch(writer, "order", self._trips)

    def sums(self, starts: str, order: str) -> tree.Module:
        stage, nest, zero = self._stage, self._scatter.nest, values.constant(0)
        key, entry = flattened(self._keyed, self._keyed), State(INT)
        first, end = (
            _index(self._load(starts, self._slot(each, zero)), self._trips)
            for each in (key, values.shifted(key, 1))
        )
        entry.counts = first, end, 1
        trip = _index(self._load(order, entry), self._trips - 1)
        terms = [values.substituted(e, trips.members(trip, nest.counters)) for e in nest.terms]
        empty = self._setting.module(stage.shape, stage.value, first, trip)
        writer = BlockWriter(empty, stage.axes)
        block = writer.variable(stage.name, writer.of(nest.start))
        total, number = (
            writer.variable("total", tree.zero(DOUBLE)),
            writer.variable("n", tree.zero(INT)),
        )
        with writer.counting(entry, first, end):
            if self._scatter.counts_every_trip:  # the zeros that were left out filled blocks too
                now = divided(trip, sums.BLOCK)[0]
                with writer.when(values.compared("!=", writer.get(number), now)):
                    writer.set(total, widened(writer.get(total), writer.get(block)))
                    writer.set(block, values.ZERO)
                    writer.set(number, now)
            for each in terms:
                writer.emit(tree.Assign(block, apply("+", block, writer.of(each)), writer.span))
        result = writer.get(block)
        if self._scatter.counts_every_trip:
            result = narrowed(widened(writer.get(total), result))
        writer.emit(tree.SetOutput(writer.of(result), writer.span))
        return writer.module()

    def _load(self, buffer: str, index: Value) -> Value:
        return values.load(buffer, [*self._batch, index], type_=INT)

    def _slot(self, key: Value, chunk: Value) -> Value:
        return joined(key, self._chunk.size, chunk)

    def _chunk_writer(self, *reads: Value) -> BlockWriter:
        axes = (*self._batch, self._chunk)
        empty = self._setting.module(tuple(each.size for each in axes), *reads, gives=INT)
        return BlockWriter(empty, axes)

    @contextmanager
    def _counting(
        self, writer: BlockWriter, seen: tree.Array
    ) -> Iterator[tuple[Value, Value, Value]]:
        """Loops over the chunk: each trip, its key, and how many earlier ones had that."""
        length = ceil_div(self._trips, self._chunk.size)
        with writer.each(length) as offset:
            trip = joined(self._chunk, length, offset)
            with writer.when(is_below(trip, self._trips)):
                key = values.substituted(
                    self._key, trips.members(trip, self._scatter.nest.counters)
                )
                earlier = writer.get(count := writer.at(seen, key))
                writer.set(count, values.shifted(earlier, 1))
                yield trip, key, earlier

    def _launch(self, writer: BlockWriter, name: str, length: int) -> Launch:
        shape = (*(each.size for each in self._batch), length)
        buffer = self._setting.buffer(name, shape, INT)
        return self._setting.launch(writer.module(shape), buffer, "sort")


def _index(number: Value, most: int) -> Value:
    """The clamp changes nothing, but shows what the number's bounds are."""
    return values.operation("clamp", number, values.constant(0), values.constant(most))
