"""Sums and extremes, and scans of them, that a block's threads share.

An element's terms are cut into parts of `sums.BLOCK`. A thread folds one part in order, and the
parts are then joined in order, so a sum has the language's bits. The terms are computed by other
threads than those that fold them, and pass through shared memory, so that reads coalesce.
"""

import functools
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from playground.compiler.analysis import nests
from playground.compiler.analysis.extremes import as_extreme
from playground.compiler.analysis.nests import Nest
from playground.compiler.analysis.sizes import bounds, extent, most_volume, volume
from playground.compiler.ir import sums, tree, values
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.symbolic import ceil_div, lesser, most
from playground.compiler.ir.types import DOUBLE, FLOAT, INT
from playground.compiler.ir.values import Axis, Binder, Loop, State, Value
from playground.compiler.schedule.gpu import trips
from playground.compiler.schedule.gpu.blocks import (
    WARP,
    BlockWriter,
    axes_of,
    divided,
    is_below,
    joined,
    narrowed,
    power_of_two_from,
    widened,
)
from playground.compiler.schedule.scans import Scan

_BLOCKS_TO_FILL_A_GPU = 256


@dataclass(frozen=True)
class Reduction:
    nest: Nest
    axes: tuple[Axis, ...]  # each point of which has a result of its own
    threads: int  # in a block
    join: Callable[[Value, Value], Value]  # of the result so far and a term
    identity: Value
    is_sum: bool  # of floats, whose parts are added up in a float64

    @classmethod
    def of(
        cls, value: Value, axes: tuple[Axis, ...], setting: Setting, threads: int, is_derived: bool
    ) -> "Reduction | None":
        """None where a thread for each element does as well, or the order would not be kept."""
        nest, plus = nests.as_nest(value), functools.partial(values.operation, "+")
        if nest and value.type == INT:
            found = cls(nest, axes, threads, plus, values.constant(0), False)
        elif nest and (is_derived or trips.has_blocks_by_number(nest)):
            found = cls(nest, axes, threads, plus, values.constant(-0.0, FLOAT), True)
        elif extreme := as_extreme(value):
            identity = values.constant(extreme.identity, FLOAT)
            found = cls(extreme.nest, axes, threads, extreme.join, identity, False)
        else:
            return None
        return found if trips.can_number(found.nest, setting.longest_axis) and found.pays else None

    @property
    def terms(self) -> int:
        return volume(self.nest.counters) * len(self.nest.terms)

    @property
    def warp(self) -> int:
        return min(WARP, self.threads)

    @property
    def is_along_memory(self) -> bool:
        """Whether neighbouring threads had better compute neighbouring terms than elements."""
        nest = self.nest
        return most_volume(self.axes) < self.warp or trips.reads_along(
            nest.counters[-1], *nest.terms, *nest.conditions
        )

    @property
    def pays(self) -> bool:
        inner = values.nodes(*self.nest.terms, *trips.tests_of(self.nest))
        bound = [state for e in inner if isinstance(e.op, Binder) for state in e.op.states]
        changing = {self.nest.counters[-1], *bound}
        if any(values.is_loop(each) and each.free.isdisjoint(changing) for each in inner):
            return False  # a loop that many terms share would be run for each
        if self.is_along_memory:
            return most(self.terms) >= self.warp
        return (
            most(self.terms) > sums.BLOCK
            and most_volume(self.axes) < self.threads * _BLOCKS_TO_FILL_A_GPU
        )

    def term(self, element: Value, number: Value) -> tuple[Value, Value]:
        """Whether there is such a term, and its value."""
        nest = self.nest
        trip, which = divided(number, len(nest.terms))
        term = nest.terms[0]
        for at, each in enumerate(nest.terms[1:], start=1):
            term = values.select(is_below(which, at), term, each)
        inside = [is_below(element, volume(self.axes)), is_below(number, self.terms)]
        term = values.select(values.all_of(trips.tests_of(nest)), term, self.identity)
        new = trips.members(element, self.axes) | trips.members(trip, nest.counters)
        return values.all_of(inside), values.substituted(term, new)


class _Folding:
    """A block takes some elements, and in each round some parts of each: one for each thread."""

    def __init__(self, stage: Stage, reduction: Reduction, setting: Setting) -> None:
        self._reduction, threads, elements = reduction, reduction.threads, volume(reduction.axes)
        parts = ceil_div(reduction.terms, sums.BLOCK)
        room = threads if reduction.is_along_memory else threads // reduction.warp
        self._parts = min(power_of_two_from(most(parts)), room)
        self._elements = threads // self._parts
        self.rounds = ceil_div(parts, self._parts)
        self._chunks = ceil_div(lesser(reduction.terms, sums.BLOCK), reduction.warp)

        shape = ceil_div(elements, self._elements), threads
        self._block, self._thread = domain = axes_of(shape)
        empty = setting.module(shape, stage.value, gives=stage.type)
        self.writer = writer = BlockWriter(empty, domain)
        # The odd stride puts the threads' rows in different banks.
        self._terms = writer.array(
            "terms", threads * (reduction.warp + 1), stage.type, is_shared=True
        )
        self._results = writer.array("parts", threads, stage.type, is_shared=True)
        self._part, self.element = self._place(self._thread)
        self.leads = values.all_of([is_below(self._part, 1), is_below(self.element, elements)])
        self.start = values.substituted(
            reduction.nest.start, trips.members(self.element, reduction.axes)
        )
        nothing = writer.of(reduction.identity)
        self.total = writer.variable(
            "total", tree.Apply("double", (nothing,), DOUBLE) if reduction.is_sum else nothing
        )

    def _place(self, thread: Value) -> tuple[Value, Value]:
        """Which of a round's parts a thread folds, and of which element."""
        part, element = divided(thread, self._elements)
        return part, joined(self._block, self._elements, element)

    def with_part(self, total: Value, part: Value) -> Value:
        return widened(total, part) if self._reduction.is_sum else self._reduction.join(total, part)

    def result(self, total: Value) -> Value:
        return narrowed(total) if self._reduction.is_sum else total

    @contextmanager
    def each_term(self, round_: Value, chunk: Value) -> Iterator[tuple[Value, Value, tree.Element]]:
        """Shares out the block's chunk of terms: their elements, numbers and shared places."""
        warp = self._reduction.warp
        with self.writer.each(warp) as turn:
            entry = joined(turn, self._reduction.threads, self._thread)
            is_along = self._reduction.is_along_memory
            owner, lane = divided(entry, warp) if is_along else (self._thread, turn)
            part, element = self._place(owner)
            part = joined(round_, self._parts, part)
            number = joined(part, sums.BLOCK, joined(chunk, warp, lane))
            yield element, number, self.writer.at(self._terms, joined(owner, warp + 1, lane))

    def fold_part(
        self,
        round_: Value,
        after_term: Callable[[Value, tree.Element], None] = lambda _value, _place: None,
        after_chunk: Callable[[Value], None] = lambda _chunk: None,
    ) -> tree.Variable:
        writer, reduction, identity = self.writer, self._reduction, self._reduction.identity
        is_first = is_below(joined(round_, self._parts, self._part), 1)
        part = writer.variable("part", writer.of(values.select(is_first, self.start, identity)))
        with writer.each(self._chunks) as chunk:
            with self.each_term(round_, chunk) as (element, number, place):
                exists, term = reduction.term(element, number)
                writer.set(place, values.select(exists, term, identity))
            writer.barrier()
            with writer.each(reduction.warp) as lane:
                place = writer.at(self._terms, joined(self._thread, reduction.warp + 1, lane))
                writer.set(part, new := reduction.join(writer.get(part), writer.get(place)))
                after_term(new, place)
            writer.barrier()
            after_chunk(chunk)
        return part

    def join_parts(
        self, part: tree.Variable, where: Value, before_own: tree.Variable | None = None
    ) -> None:
        """Takes the round's parts into the total. `before_own` gets it short of the thread's."""
        writer, element = self.writer, divided(self._thread, self._elements)[1]
        writer.set(writer.at(self._results, self._thread), writer.get(part))
        writer.barrier()
        with writer.when(where), writer.each(self._parts) as at:
            total = writer.get(self.total)
            if before_own:
                with writer.when(values.compared("==", at, self._part)):
                    writer.set(before_own, total)
            other = writer.get(writer.at(self._results, joined(at, self._elements, element)))
            writer.set(self.total, self.with_part(total, other))
        writer.barrier()


def reduced(stage: Stage, reduction: Reduction, setting: Setting) -> tree.Module:
    folding = _Folding(stage, reduction, setting)
    writer = folding.writer
    with writer.each(folding.rounds) as round_:
        folding.join_parts(folding.fold_part(round_), folding.leads)
    with writer.when(folding.leads):
        indices = trips.members(folding.element, stage.axes)
        writer.write(list(indices.values()), writer.of(folding.result(writer.get(folding.total))))
    return writer.module(stage.shape)


def rising(loop: Loop) -> Value:
    """A loop between constants, with a counter that counts its trips from zero."""
    counter, rest = State(INT, loop.counter.label), loop.fold.states[1:]
    first, last = bounds(loop.starts[loop.counter])[0], bounds(loop.end)[0]
    counter.counts = zero, end, _ = values.constant(0), values.constant(abs(last - first)), 1
    old = values.operation("+" if loop.fold.step > 0 else "-", values.constant(first), counter)
    updates = {each: values.substituted(loop.updates[each], {loop.counter: old}) for each in rest}
    fold = replace(loop.fold, states=(counter, *rest), step=1)
    starts = {**loop.starts, counter: zero}
    updates[counter] = values.shifted(counter, 1)
    return Loop(fold, end, values.TRUE, starts, updates).value(None)


def scanned_by_parts(
    stage: Stage, scan: Scan, reduction: Reduction, setting: Setting
) -> tree.Module:
    """`reduction` is of the scan's `rising` loop. Each part is folded twice: the second time it
    is known what comes before it."""
    folding = _Folding(stage, reduction, setting)
    writer, loop = folding.writer, scan.loop
    in_a_trip = reduction.terms // extent(reduction.nest.counters[0])

    def write(element: Value, trips_made: Value, value: Value, *tests: Value) -> None:
        sign = "+" if loop.fold.step > 0 else "-"
        position, exists = scan.position(
            values.operation(sign, loop.starts[loop.counter], trips_made)
        )
        indices = trips.members(element, scan.others) | {scan.along: position}
        with writer.when(values.all_of([*tests, exists])):
            writer.write([indices[each] for each in stage.axes], writer.of(value))

    write(folding.element, values.constant(0), folding.start, folding.leads)
    with writer.each(folding.rounds) as round_:
        before = writer.variable("before", folding.total)
        folding.join_parts(folding.fold_part(round_), values.TRUE, before)
        earlier = writer.get(before)

        def keep(so_far: Value, place: tree.Element) -> None:
            writer.set(place, folding.result(folding.with_part(earlier, so_far)))

        def write_out(chunk: Value) -> None:
            with folding.each_term(round_, chunk) as (element, number, place):
                made, left = divided(values.shifted(number, 1), in_a_trip)
                exists = reduction.term(element, number)[0]
                write(element, made, writer.get(place), exists, is_below(left, 1))
            writer.barrier()

        folding.fold_part(round_, keep, write_out)
    return writer.module(stage.shape)
