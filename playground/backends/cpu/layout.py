"""How output elements are laid across lanes, and the loops that visit them."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import TypeAlias

from playground.backends.cpu import protocol
from playground.backends.cpu.ir import I32, I64, Reg
from playground.backends.cpu.lanes import Consecutive, LaneValue, register
from playground.backends.cpu.reports import Reports
from playground.backends.cpu.spread import CONSECUTIVE, UNIFORM, VARYING, Spread
from playground.language import tree, walk
from playground.language.interface import Shape

# Several registers at once, so that the processor has independent work while it waits for results.
_LANES = 16
# More lanes run straight-line code faster, but compile slower and waste more where lanes diverge.
_WIDE_FROM_ELEMENTS = 2**20
_WIDE_FROM_ROW = 512
_WIDE_UP_TO_NODES = 200
_CHUNKS_WANTED = 32
_LARGEST_CHUNK = 2**17
_MOST_PARTS_OF_A_ROW = 4


@dataclass(frozen=True)
class Row:
    """Where a run of vectors starts."""

    chunk: Reg  # its number
    item: Reg  # which item of the batch
    start: Reg  # the position of the row's first element
    offset: Reg  # the same, counted within the item
    coordinates: list[LaneValue]  # along the axes that lanes do not cross


@dataclass(frozen=True)
class Vector:
    """The elements that the lanes hold."""

    offset: Reg  # of the first lane, within its item of the batch
    coordinates: list[LaneValue]
    running: Reg
    is_partial: Reg


EachRow: TypeAlias = Callable[[Row], AbstractContextManager[Callable[[Vector], None]]]


class Layout:
    """Lanes run along a row: the last axis, or all axes where rows would waste lanes."""

    def __init__(self, module: tree.Module) -> None:
        self._shape = module.interface.output_shape
        rank = len(self._shape)
        is_short = rank > 1 and self._shape[-1] < _LANES // 2
        self._has_prologue = bool(module.prologue)
        crosses_rows = not module.prologue and (is_short or not _needs_coordinates(module))
        self._outer_axes = 0 if crosses_rows else max(rank - 1, 0)
        self.row_length = max(1, math.prod(self._shape[self._outer_axes :]))
        is_large = (
            self.row_length >= _WIDE_FROM_ROW and math.prod(self._shape) >= _WIDE_FROM_ELEMENTS
        )
        self.lanes = protocol.MOST_LANES if is_large and _is_short_and_straight(module) else _LANES

    def chunk(self, count: int) -> int:
        """How many of `count` elements a thread claims at once: whole rows, or whole vectors."""
        size = min(max(count // _CHUNKS_WANTED, self.lanes), _LARGEST_CHUNK)
        if self._has_prologue:  # which runs again for each part of a row
            size = max(size, self.row_length // _MOST_PARTS_OF_A_ROW + self.lanes)
        return size - size % (self.row_length if self.row_length <= size else self.lanes)

    def spreads(self) -> list[Spread]:
        """Of each coordinate."""
        inner = len(self._shape) - self._outer_axes
        return [UNIFORM] * self._outer_axes + [CONSECUTIVE if inner == 1 else VARYING] * inner

    def visit(self, launch: Reg, reports: Reports, each_row: EachRow) -> None:
        """Emits a thread's loops: claim a chunk, go through its rows, and through their vectors."""
        function = launch.function
        first, end, chunk = (
            launch.at(I64, slot).load(I64)
            for slot in (protocol.START, protocol.END, protocol.CHUNK)
        )
        with function.loop() as more_chunks_if:
            claim = f"atomicrmw add {launch.at(I64, protocol.NEXT)}, i64 1 monotonic"
            number = function.value(claim, I64)
            start = first + number * chunk
            reports.position.set(start)
            more_chunks_if((start < end) & reports.is_wanted())
            stop = function.intrinsic("smin", start + chunk, end)
            with function.loop() as more_rows_if:
                position = reports.position.get()
                more_rows_if(position < stop)
                row = self._row(number, position)
                row_stop = function.intrinsic("smin", row.start + self.row_length, stop)
                with each_row(row) as each_vector:
                    self._visit_vectors(row, row_stop, reports, each_vector)
                    reports.position.set(position)
                reports.position.set(row_stop)

    def _row(self, chunk: Reg, position: Reg) -> Row:
        start = position - divmod(position, self.row_length)[1]
        item, within = divmod(start, max(1, math.prod(self._shape)))
        offset = within.cast("trunc", I32)
        outer = _unravel(divmod(offset, self.row_length)[0], self._shape[: self._outer_axes])
        return Row(chunk, item, start, offset, outer)

    def _visit_vectors(
        self, row: Row, stop: Reg, reports: Reports, each_vector: Callable[[Vector], None]
    ) -> None:
        function, inner = stop.function, self._shape[self._outer_axes :]
        with function.loop() as more_vectors_if:
            position = reports.position.get()
            more_vectors_if((position < stop) & reports.is_wanted())
            column, left = (
                (position - row.start).cast("trunc", I32),
                (stop - position).cast("trunc", I32),
            )
            columns = Consecutive(column)
            along: list[LaneValue] = (
                [columns] if len(inner) == 1 else _unravel(register(columns), inner)
            )
            running = function.lane_numbers() < left
            each_vector(
                Vector(row.offset + column, row.coordinates + along, running, left < self.lanes)
            )
            reports.position.set(position + self.lanes)


def _unravel(flat: Reg, shape: Shape) -> list[LaneValue]:
    coordinates: list[LaneValue] = []
    for size in reversed(shape[1:]):
        flat, coordinate = divmod(flat, max(1, size))
        coordinates.insert(0, coordinate)
    return [flat, *coordinates] if shape else []


def _is_short_and_straight(module: tree.Module) -> bool:
    return (
        not any(isinstance(each, tree.If | tree.Loop) for each in module.main)
        and sum(1 for _ in walk.expressions(module.main)) <= _WIDE_UP_TO_NODES
    )


def _needs_coordinates(module: tree.Module) -> bool:
    interface = module.interface
    whole_or_single = (1, math.prod(interface.output_shape))
    return any(
        isinstance(each, tree.Coordinate)
        or (
            isinstance(each, tree.Read)
            and each.indices is None
            and math.prod(interface.input(each.input).shape) not in whole_or_single
        )
        for each in walk.expressions(module.main)
    )
