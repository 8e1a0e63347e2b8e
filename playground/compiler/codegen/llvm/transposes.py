"""Code that moves each lane's run of elements into a window, whose columns are vectors, and back.

Transposes are slow to compile, so all but the narrowest are library routines.
Room for `COLUMNS` more columns follows a window, for copies of the runs that cannot be moved whole.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.arrays import LocalArray
from playground.compiler.codegen.llvm.ir import BYTES, I1, I32, I64, PTR, Reg, Slot
from playground.compiler.codegen.llvm.windows import COLUMNS

_GROUP = 16  # lanes at a time, so that the values fit in registers
_SQUARE = 4  # processors shuffle quickest within so many lanes
_LOADED = 32  # bytes of a run at a time: loads then do a round of the shuffling
_FAR_APART = 2**9  # elements


class Runs(NamedTuple):
    """Where each lane's run starts."""

    tensor: Reg
    offsets: Reg  # within the lane's item
    items: Reg  # the offset of that


def fill(window: LocalArray, runs: Runs, size: int) -> None:
    """Reads nothing outside an item's `size` elements. What stands for the rest means nothing."""
    function, kind, width, lanes = window.base.function, window.kind, window.length, window.lanes
    offsets = runs.offsets + runs.items

    def apart() -> None:
        function.call_library(_fill, kind, width, window.base, *runs, function.constant(I32, size))

    def packed() -> None:
        start = runs.tensor.at(kind, offsets.shuffled([0]))
        memory.prefetch(start, kind, count=lanes * width)
        together = start.load(kind, lanes * width)
        for column in range(width):
            vector = together.shuffled(range(column, lanes * width, width))
            window.base.at(kind, column * lanes).store(vector)

    if width <= _SQUARE:
        is_cut = memory.is_outside(runs.offsets, size - (width - 1))
        function.either((is_cut | _has_gap(offsets, width)).any(), apart, packed)
    else:
        apart()


def flush(window: LocalArray, runs: Runs, mask: Reg, columns: Reg) -> None:
    """Writes the running lanes of the columns whose bits are set."""
    function, kind, width = mask.function, window.kind, window.length
    offsets = runs.offsets + runs.items

    def apart() -> None:
        arguments = window.base, runs.tensor, offsets, mask.wide(), columns
        function.call_library(_flush, kind, width, *arguments)

    def packed() -> None:
        runs.tensor.at(kind, offsets.shuffled([0])).store(interleaved(window))

    if width <= _SQUARE:
        has_holes = (~mask | _has_gap(offsets, width)).any() | columns.differs(2**width - 1)
        function.either(has_holes, apart, packed)
    else:
        apart()


def _fill(
    kind: str, width: int, window: Reg, tensor: Reg, offsets: Reg, items: Reg, size: Reg
) -> None:
    function, lanes = window.function, offsets.lanes
    is_cut = memory.is_outside(offsets, size - (width - 1))
    starts = function.slot(PTR, lanes, start=tensor.at(kind, offsets + items))
    with function.when(is_cut.any(), rare=True):
        starts.set(tensor.at(kind, function.select(is_cut, 0, offsets) + items))
        has_some, numbers = is_cut & (offsets > -width) & (offsets < size), function.lane_numbers()
        with memory.each_lane(has_some, numbers, offsets, items) as (lane, at, item):
            is_inside = ~memory.is_outside(at + function.lane_numbers(COLUMNS), size)
            copy = _copy(window, kind, width, lane)
            copy.store(memory.load_masked(tensor.at(kind, at + item), kind, is_inside))
            starts.address.at(PTR, lane).store(copy)
    ahead = _ahead(offsets + items)
    with _each_group(window, kind, starts) as (part, rows):
        pieces = list(_pieces(kind, width))
        runs = [[row.at(kind, at).load(kind, count) for at, count in pieces] for row in rows]
        for row in rows:
            memory.prefetch_for_later(row.at(kind, ahead), kind, width)
        for number, (first, count) in enumerate(pieces):
            for column, vector in enumerate(_columns([run[number] for run in runs])[:count]):
                part.at(kind, (first + column) * lanes).store(vector)


def _ahead(offsets: Reg) -> Reg:
    """How far to prefetch: to the next vector's runs, if several share a page.

    The processor's own prefetcher follows only one run in each page.
    """
    stride = offsets.shuffled([1]) - offsets.shuffled([0])
    is_far = memory.is_outside(stride, _FAR_APART)
    return offsets.function.select(is_far, 0, stride * offsets.lanes)


def _flush(
    kind: str, width: int, window: Reg, tensor: Reg, offsets: Reg, mask: Reg, columns: Reg
) -> None:
    function, lanes, mask = window.function, offsets.lanes, mask.narrow()
    is_partial, numbers = columns.differs(2**width - 1), function.lane_numbers()
    places = _copy(window, kind, width, numbers), tensor.at(kind, offsets)
    starts = function.slot(PTR, lanes, start=function.select(~mask | is_partial, *places))
    with _each_group(window, kind, starts) as (part, rows):
        pieces = []
        for first, count in _pieces(kind, width):
            vectors = (part.at(kind, (first + at) * lanes) for at in range(count))
            pieces.append((first, _runs([each.load(kind, len(rows)) for each in vectors])))
        for number, row in enumerate(rows):
            for first, runs in pieces:
                row.at(kind, first).store(runs[number])
    with memory.each_lane(mask & is_partial, numbers, offsets) as (lane, at):
        is_set = ((columns >> function.lane_numbers(COLUMNS)) & 1).differs(0)
        run = _copy(window, kind, width, lane).load(kind, COLUMNS)
        memory.store_masked(tensor.at(kind, at), run, is_set)


def interleaved(window: LocalArray) -> Reg:
    """The lanes' runs, one after another."""
    count = window.lanes * window.length
    places = (divmod(each, window.length) for each in range(count))
    together = window.base.load(window.kind, count)
    return together.shuffled(column * window.lanes + lane for lane, column in places)


def _copy(window: Reg, kind: str, width: int, lane: Reg) -> Reg:
    """Of full length, as LLVM can crash on a masked access whose length is no power of two."""
    return window.at(kind, lane * COLUMNS + width * window.function.lanes)


def _has_gap(offsets: Reg, width: int) -> Reg:
    return offsets.differs(offsets.shuffled([0]) + offsets.function.lane_numbers() * width)


@contextmanager
def _each_group(window: Reg, kind: str, starts: Slot) -> Iterator[tuple[Reg, list[Reg]]]:
    """Gives a group's part of the window, and where its lanes' runs start."""
    function, count = window.function, min(starts.lanes, _GROUP)
    first = function.slot(I64, start=0)
    with function.loop() as go_on_if:
        own = starts.address.at(PTR, first.get())
        # Volatile, as loading them is quicker than taking them out of a register.
        rows = [own.at(PTR, lane).load(PTR, volatile=True) for lane in range(count)]
        yield window.at(kind, first.get()), rows
        first.set(first.get() + count)
        go_on_if(first.get() < starts.lanes if count < starts.lanes else function.constant(I1, 0))


def _pieces(kind: str, width: int) -> Iterator[tuple[int, int]]:
    """A run's parts, each as its first column and its length. The last may overlap."""
    longest, first = _LOADED // BYTES[kind], 0
    while first < width:
        count = longest if width >= longest and width - first > _SQUARE else min(width, _SQUARE)
        yield min(first, width - count), count
        first += count


def _columns(runs: Sequence[Reg]) -> list[Reg]:
    """Each lane's run, as a vector for each column; and more, up to a whole square."""
    if runs[0].lanes < _SQUARE:
        runs = [each.shuffled(at % each.lanes for at in range(_SQUARE)) for each in runs]
    side = runs[0].lanes
    return _squares_transposed([_joined(runs[first::side]) for first in range(side)])


def _runs(columns: Sequence[Reg]) -> list[Reg]:
    """The opposite of `_columns`."""
    count, side = len(columns), max(len(columns), _SQUARE)
    squares = _squares_transposed([columns[at % count] for at in range(side)])
    starts = range(0, columns[0].lanes, side)
    return [each.shuffled(range(first, first + count)) for first in starts for each in squares]


def _joined(parts: Sequence[Reg]) -> Reg:
    if len(parts) == 1:
        return parts[0]
    first, second = _joined(parts[: len(parts) // 2]), _joined(parts[len(parts) // 2 :])
    return first.shuffled(range(2 * first.lanes), second)


def _squares_transposed(rows: Sequence[Reg]) -> list[Reg]:
    """Four or eight vectors as squares side by side, each mirrored in its diagonal."""
    lanes, side = rows[0].lanes, len(rows)

    def mixed(a: Reg, b: Reg, order: Sequence[tuple[int, int]]) -> Reg:
        starts = range(0, lanes, len(order))
        return a.shuffled((start + at + of * lanes for start in starts for of, at in order), b)

    if side > _SQUARE:
        pairs, halves = list(zip(rows, rows[_SQUARE:], strict=False)), []
        for first in (0, _SQUARE):
            order = [(of, first + at) for of in (0, 1) for at in range(_SQUARE)]
            halves += _squares_transposed([mixed(a, b, order) for a, b in pairs])
        return halves
    columns = []
    for low in (0, 2):
        zipped = [(0, low), (1, low), (0, low + 1), (1, low + 1)]
        top, bottom = mixed(rows[0], rows[1], zipped), mixed(rows[2], rows[3], zipped)
        columns += [mixed(top, bottom, [(0, n), (0, n + 1), (1, n), (1, n + 1)]) for n in (0, 2)]
    return columns
