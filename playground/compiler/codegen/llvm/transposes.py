"""Code that moves each lane's run of elements into a window, whose columns are vectors, and back.

Transposes are slow to compile, so all but the narrowest are library routines.
Room for as many columns again follows a window, for the runs of lanes that cannot use the tensor.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.arrays import LocalArray
from playground.compiler.codegen.llvm.ir import I32, I64, PTR, Reg, Slot, joined
from playground.compiler.codegen.llvm.windows import COLUMNS, SQUARE

# Lanes at a time. More would evict each other from the first cache, if rows are a page apart.
_GROUP = 8
_MOST_AHEAD = 2**17  # elements; more would be out of the cache again before their turn
_ALONG_SWEEP = 2 * COLUMNS


class Runs(NamedTuple):
    """Where each lane's run starts. It is part of a sweep, which a sliding window goes along."""

    tensor: Reg
    offsets: Reg  # within the lane's item
    items: Reg  # the offset of that
    done: Reg  # the sweep's columns before the run
    left: Reg  # and from the run's first on


class _Ahead(NamedTuple):
    """What to prefetch: pieces in pairs, each pair as long as a full window's run."""

    start: Reg
    gap: Reg  # between pairs


def fill(window: LocalArray, runs: Runs, size: int) -> None:
    """Reads nothing outside an item's `size` elements. What stands for the rest means nothing."""
    function, kind, width, lanes = window.base.function, window.kind, window.length, window.lanes

    def apart() -> None:
        count = function.intrinsic("smin", runs.left, width)
        arguments = window.base, count, function.constant(I32, size), *runs
        function.call_library(_fill, kind, min(width, SQUARE), *arguments)

    def packed() -> None:
        start = runs.tensor.at(kind, offsets.shuffled([0]))
        memory.prefetch(start, kind, count=lanes * width)
        together = start.load(kind, lanes * width)
        for column in range(width):
            vector = together.shuffled(range(column, lanes * width, width))
            window.base.at(kind, column * lanes).store(vector)

    if width <= SQUARE:
        offsets = runs.offsets + runs.items
        is_cut = memory.is_outside(runs.offsets, size - (width - 1))
        function.either((is_cut | _has_gap(offsets, width)).any(), apart, packed)
    else:
        apart()


def flush(window: LocalArray, runs: Runs, mask: Reg, columns: Reg) -> None:
    """Writes the running lanes of the columns whose bits are set."""
    function, kind, width = mask.function, window.kind, window.length

    def apart() -> None:
        spare = window.base.at(kind, width * window.lanes)
        arguments = window.base, spare, mask.wide(), columns, *runs
        function.call_library(_flush, kind, min(width, SQUARE), *arguments)

    def packed() -> None:
        runs.tensor.at(kind, offsets.shuffled([0])).store(interleaved(window))

    if width <= SQUARE:
        offsets = runs.offsets + runs.items
        has_holes = (~mask | _has_gap(offsets, width)).any() | columns.differs(2**width - 1)
        function.either(has_holes, apart, packed)
    else:
        apart()


def write_out(window: LocalArray, target: Reg) -> None:
    """All lanes' runs, one after another. They are as long as a square, at least."""
    width = target.function.constant(I32, window.length)
    target.function.call_library(_write_out, window.kind, window.base, target, width)


def _write_out(kind: str, window: Reg, target: Reg, width: Reg) -> None:
    function = window.function
    starts = function.slot(PTR, function.lanes, target.at(kind, function.lane_numbers() * width))
    _write_runs(window, kind, SQUARE, width, starts, _Ahead(target, function.constant(I32, 0)))


def _fill(kind: str, side: int, window: Reg, width: Reg, size: Reg, *place: Reg) -> None:
    function, lanes, runs = window.function, window.function.lanes, Runs(*place)
    tensor, offsets, items = runs[:3]
    is_cut = memory.is_outside(offsets, size - width + 1)
    starts = function.slot(PTR, lanes, tensor.at(kind, function.select(is_cut, 0, offsets) + items))
    has_some, numbers = is_cut & (offsets > -width) & (offsets < size), function.lane_numbers()
    with (
        function.when(has_some.any(), rare=True),
        memory.each_lane(has_some, numbers, offsets, items) as (lane, at, item),
    ):
        copy = window.at(kind, (lane + lanes) * width)
        starts.address.at(PTR, lane).store(copy)
        with _counting(width, 1) as column:
            element = tensor.at(kind, memory.clamped(at + column, size) + item).load(kind)
            copy.at(kind, column).store(element)
    with _each_piece(window, kind, side, width, starts, _ahead(kind, runs)) as (columns, rows):
        vectors = _columns([each.load(kind, side) for each in rows])
        for address, vector in zip(columns, vectors, strict=False):
            address.store(vector)


def _flush(
    kind: str, side: int, window: Reg, spare: Reg, mask: Reg, bits: Reg, *place: Reg
) -> None:
    function, lanes, runs, mask = window.function, mask.lanes, Runs(*place), mask.narrow()
    first = memory.lowest_bit(bits)
    moved = function.binary("lshr", bits, first)
    width = function.intrinsic("ctpop", bits).cast("trunc", I32)
    offsets = runs.offsets + runs.items

    def one_by_one() -> None:
        numbers = function.lane_numbers()
        with (
            memory.each_bit(bits) as column,
            memory.each_lane(mask, numbers, offsets + column.cast("trunc", I32)) as (lane, at),
        ):
            element = window.at(kind, column * lanes).at(kind, lane).load(kind)
            runs.tensor.at(kind, at).store(element)

    def transposed() -> None:
        places = runs.tensor.at(kind, offsets + first.cast("trunc", I32))
        starts = function.slot(PTR, lanes, function.select(mask, places, spare))
        part = window.at(kind, first * lanes)
        _write_runs(part, kind, side, width, starts, _ahead(kind, runs))

    function.either((moved & (moved + 1)).differs(0) | (width < side), one_by_one, transposed)


def _write_runs(window: Reg, kind: str, side: int, width: Reg, starts: Slot, ahead: _Ahead) -> None:
    with _each_piece(window, kind, side, width, starts, ahead) as (columns, rows):
        pieces = _runs([each.load(kind, len(rows)) for each in columns])
        for address, piece in zip(rows, pieces, strict=True):
            address.store(piece)


@contextmanager
def _each_piece(
    window: Reg, kind: str, side: int, width: Reg, starts: Slot, ahead: _Ahead
) -> Iterator[tuple[list[Reg], list[Reg]]]:
    """Gives the addresses of `side` columns of a group of lanes, and of those lanes' elements."""
    function, lanes = window.function, starts.lanes
    group = min(lanes, _GROUP)
    wanted, skip = function.slot(PTR, start=ahead.start), function.slot(I32, start=0)
    with _counting(function.constant(I32, lanes), group) as lane:
        own, part = starts.address.at(PTR, lane), window.at(kind, lane)
        # Volatile, as loading them is quicker than taking them out of a register.
        rows = [own.at(PTR, each).load(PTR, volatile=True) for each in range(group)]
        with _counting(width, side) as column:
            first = function.intrinsic("smin", column, width - side).cast("zext", I64)
            memory.prefetch_for_later(wanted.get(), kind, group * side)
            wanted.set(wanted.get().at(kind, skip.get() + group * side))
            skip.set(skip.get() ^ ahead.gap)
            into = part.at(kind, first * lanes)
            columns = [into.at(kind, each * lanes) for each in range(side)]
            yield columns, [each.at(kind, first) for each in rows]


def _ahead(kind: str, runs: Runs) -> _Ahead:
    """The processor's own prefetcher cannot follow as many streams as there are lanes.

    Best is the next vector's sweeps in the order of memory, if they fill it and fit the cache. Else
    long sweeps look further along themselves.
    """
    function, offsets = runs.tensor.function, runs.offsets + runs.items
    first, select, lanes = offsets.shuffled([0]), function.select, function.lanes
    stride = offsets.shuffled([1]) - first
    reach = function.intrinsic("smin", (runs.done + runs.left) * 2, _MOST_AHEAD // lanes)
    is_apart = memory.is_outside(stride, reach)
    is_long = is_apart & (runs.left > _ALONG_SWEEP)
    onward = select(is_apart, 0, (stride + runs.done) * lanes - runs.done)
    start = runs.tensor.at(kind, first + select(is_long, _ALONG_SWEEP, onward))
    return _Ahead(start, select(is_long, stride - COLUMNS, 0))


@contextmanager
def _counting(end: Reg, step: int) -> Iterator[Reg]:
    """From 0, at least once."""
    counter = end.function.slot(I32, start=0)
    with end.function.loop() as go_on_if:
        yield counter.get()
        counter.set(counter.get() + step)
        go_on_if(counter.get() < end)


def interleaved(window: LocalArray) -> Reg:
    """The lanes' runs, one after another."""
    count = window.lanes * window.length
    places = (divmod(each, window.length) for each in range(count))
    together = window.base.load(window.kind, count)
    return together.shuffled(column * window.lanes + lane for lane, column in places)


def _has_gap(offsets: Reg, width: int) -> Reg:
    return offsets.differs(offsets.shuffled([0]) + offsets.function.lane_numbers() * width)


def _columns(runs: Sequence[Reg]) -> list[Reg]:
    """Each lane's run, as a vector for each column; and more, up to a whole square."""
    if runs[0].lanes < SQUARE:
        runs = [each.shuffled(at % each.lanes for at in range(SQUARE)) for each in runs]
    if len(runs) > SQUARE:
        runs = [joined(runs[first::SQUARE]) for first in range(SQUARE)]
    return _squares_transposed(runs)


def _runs(columns: Sequence[Reg]) -> list[Reg]:
    """The opposite of `_columns`."""
    count, starts = len(columns), range(0, columns[0].lanes, SQUARE)
    squares = _squares_transposed([columns[at % count] for at in range(SQUARE)])
    return [each.shuffled(range(first, first + count)) for first in starts for each in squares]


def _squares_transposed(rows: Sequence[Reg]) -> list[Reg]:
    """Four vectors as squares side by side, each mirrored in its diagonal."""
    lanes = rows[0].lanes

    def mixed(a: Reg, b: Reg, order: Sequence[tuple[int, int]]) -> Reg:
        starts = range(0, lanes, SQUARE)
        return a.shuffled((start + at + of * lanes for start in starts for of, at in order), b)

    columns = []
    for low in (0, 2):
        zipped = [(0, low), (1, low), (0, low + 1), (1, low + 1)]
        top, bottom = mixed(rows[0], rows[1], zipped), mixed(rows[2], rows[3], zipped)
        columns += [mixed(top, bottom, [(0, n), (0, n + 1), (1, n), (1, n + 1)]) for n in (0, 2)]
    return columns
