"""How output elements are laid across lanes, and the loops that visit them."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from playground.compiler import limits
from playground.compiler.analysis.ranges import Interval
from playground.compiler.codegen.llvm.ir import I1, I32, I64, Reg
from playground.compiler.codegen.llvm.lanes import Consecutive, LaneValue, register
from playground.compiler.codegen.llvm.reports import Reports
from playground.compiler.codegen.llvm.uniformity import CONSECUTIVE, UNIFORM, VARYING, Spread
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.symbolic import greater, least, value_at
from playground.compiler.options import Options
from playground.process import cached_property

_LARGEST_CHUNK = 2**16
_ALIGNMENT = 16  # elements: a cache line


@dataclass(frozen=True)
class Row:
    """A run of vectors. A position counts output elements, across the whole batch."""

    chunk: Reg  # its number
    item: Reg  # which item of the batch; 0 where lanes cross items
    start: Reg  # the position of the row's first element
    offset: Reg  # the same, counted within the item
    coordinates: list[LaneValue]  # along the axes that lanes do not cross
    visited: tuple[Reg, Reg]  # the positions from and up to which it is run this time


@dataclass(frozen=True)
class Vector:
    """The elements that the lanes hold."""

    offset: Reg  # of the first lane, from the start of the row's item
    column: Reg  # the same, from the start of the row
    coordinates: list[LaneValue]
    items: Reg | None  # each lane's, where lanes cross items
    running: Reg
    count: Reg | None  # of the lanes that run; None in the interior, where all do

    @property
    def is_partial(self) -> Reg | None:
        return self.count and self.count < self.running.lanes


EachRow: TypeAlias = Callable[[Row], AbstractContextManager[Callable[[Vector], None]]]


@dataclass(frozen=True)
class Layout:
    """Lanes run along a row, which is the output's axes from `outer_axes` on, in order."""

    shape: Shape
    outer_axes: int
    crosses_items: bool  # then the whole batch is one row
    lanes: int
    has_batch: bool
    options: Options
    # Whether a row's last vector goes back over the one before, so that no lane is ever idle.
    overlaps: bool = False

    @cached_property
    def row_length(self) -> int:
        if self.crosses_items:
            return limits.TENSOR_ELEMENTS
        return greater(1, math.prod(self.shape[self.outer_axes :]))

    @property
    def aligns_rows(self) -> bool:
        return least(self.row_length) >= self.options.shortest_aligned_row

    def chunk(self, count: int, uniforms: Uniforms) -> int:
        """How many of `count` elements a thread claims at once: whole rows, or whole vectors."""
        row = value_at(self.row_length, uniforms)
        size = min(max(count // self.options.chunks_wanted, min(self.lanes, row)), _LARGEST_CHUNK)
        return size - size % (row if row <= size else self.lanes)

    def spreads(self) -> list[Spread]:
        """Of each coordinate."""
        inner = len(self.shape) - self.outer_axes
        along = CONSECUTIVE if inner == 1 and not self.crosses_items else VARYING
        return [UNIFORM] * self.outer_axes + [along] * inner

    def visit(
        self,
        chunk: Reg,
        stop: Reg,
        reports: Reports,
        each_row: EachRow,
        interior: Sequence[Interval] | None,
    ) -> None:
        """Emits the loops through a chunk's rows, and through their vectors."""
        function = chunk.function
        number = function.slot(I64, start=divmod(reports.position.get(), self.row_length)[0])
        with function.loop() as more_rows_if:
            position = reports.position.get()
            more_rows_if((position < stop) & reports.is_wanted())
            row = self._row(chunk, number.get(), position, stop)
            with each_row(row) as each_vector:
                if self.overlaps:
                    self._visit_overlapping(row, reports, each_vector)
                elif self.row_length != 1:
                    self._visit_vectors(row, reports, each_vector, interior)
                reports.position.set(position)
            reports.position.set(row.visited[1])
            number.set(number.get() + 1)

    def _row(self, chunk: Reg, number: Reg, position: Reg, stop: Reg) -> Row:
        start, item = number * self.row_length, chunk.function.constant(I64, 0)
        if self.has_batch and not self.crosses_items:
            item, number = divmod(number, greater(1, math.prod(self.shape[: self.outer_axes])))
        number = number.cast("trunc", I32)
        outer = _unravel(number, self.shape[: self.outer_axes])
        end = position.function.intrinsic("smin", start + self.row_length, stop)
        return Row(chunk, item, start, number * self.row_length, outer, (position, end))

    def _visit_overlapping(
        self, row: Row, reports: Reports, each_vector: Callable[[Vector], None]
    ) -> None:
        function = row.start.function
        if self.row_length == self.lanes:
            reports.position.set(row.start)
            each_vector(self._vector(row, function.constant(I32, 0)))
            return
        first, end = row.visited
        last = function.intrinsic("smax", end - self.lanes, row.start)
        following = function.slot(I64, start=first)
        with function.loop() as more_vectors_if:
            position = function.intrinsic("smin", following.get(), last)
            reports.position.set(position)
            each_vector(self._vector(row, (position - row.start).cast("trunc", I32)))
            onward = following.get() + self.lanes
            following.set(onward & -_ALIGNMENT if self.aligns_rows else onward)
            more_vectors_if((position < last) & reports.is_wanted())

    def _visit_vectors(
        self,
        row: Row,
        reports: Reports,
        each_vector: Callable[[Vector], None],
        interior: Sequence[Interval] | None,
    ) -> None:
        function, stop = row.start.function, row.visited[1]
        end = (stop - row.start).cast("trunc", I32)
        inside = None if interior is None else self._interior_columns(row, interior, end)
        aligns = inside and self.aligns_rows

        def column() -> Reg:
            return (reports.position.get() - row.start).cast("trunc", I32)

        with function.loop() as more_vectors_if:
            if inside:
                may_start = column() >= inside[0]
                if aligns:
                    may_start &= (reports.position.get() & (_ALIGNMENT - 1)).equals(0)
                with function.when(may_start), function.loop() as more_inside_if:
                    more_inside_if((column() <= inside[1]) & reports.is_wanted())
                    each_vector(self._vector(row, column()))
                    reports.position.set(reports.position.get() + self.lanes)
            position = reports.position.get()
            more_vectors_if((position < stop) & reports.is_wanted())
            following, reach = position + self.lanes, end
            if aligns:  # a short vector brings the rest in line
                following &= -_ALIGNMENT
                reach = function.intrinsic("smin", following, stop) - row.start
                reach = reach.cast("trunc", I32)
            each_vector(self._vector(row, column(), reach))
            reports.position.set(following)

    def _interior_columns(
        self, row: Row, interior: Sequence[Interval], end: Reg
    ) -> tuple[int, Reg]:
        """The first and the last column at which a vector lies wholly in the interior."""
        function, first = end.function, 0
        if not self.crosses_items:
            (low, high), step = (
                interior[self.outer_axes],
                math.prod(self.shape[self.outer_axes + 1 :]),
            )
            first, end = low * step, function.intrinsic("smin", end, (high + 1) * step)
        for coordinate, (low, high) in zip(row.coordinates, interior, strict=False):
            index = register(coordinate)
            end = function.select((index < low) | (index > high), 0, end)
        return first, end - self.lanes

    def _vector(self, row: Row, column: Reg, end: Reg | None = None) -> Vector:
        function, inner = column.function, self.shape[self.outer_axes :]
        along: list[LaneValue] = [Consecutive(column)]
        items, columns = None, register(along[0])
        if self.crosses_items:  # nothing else tells where the batch ends
            held = function.intrinsic("smin", columns, end - 1) if end else columns
            items, columns = divmod(held, greater(1, math.prod(inner)))
        if self.crosses_items or len(inner) > 1:
            along = _unravel(columns, inner)
        running, count = function.constant(I1, True, self.lanes), None
        if end:
            count = function.intrinsic("smin", end - column, self.lanes)
            running = function.lane_numbers() < count
        return Vector(row.offset + column, column, row.coordinates + along, items, running, count)


def _unravel(flat: Reg, shape: Shape) -> list[LaneValue]:
    coordinates: list[LaneValue] = []
    for size in reversed(shape[1:]):
        flat, coordinate = divmod(flat, greater(1, size))
        coordinates.insert(0, coordinate)
    return [flat, *coordinates] if shape else []
