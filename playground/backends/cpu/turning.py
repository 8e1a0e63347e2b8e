"""Turns slabs that lie one after another into an array with the lanes side by side, and back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from playground.backends.cpu import memory
from playground.backends.cpu.arrays import LocalArray
from playground.backends.cpu.ir import BYTES, I32, Reg

_SIDE = 4  # of the squares that are turned: processors shuffle quickest within so many lanes
_PIECE = 8  # lanes at a time, so that the values fit in registers


def fill(array: LocalArray, slabs: Reg) -> None:
    kind, length, lanes = array.kind, array.length, array.lanes
    with _each_square(slabs, length) as column:
        # The processor's own prefetching cannot follow this order.
        following = slabs.at(kind, column * lanes)
        memory.prefetch(following, kind, lanes * length * BYTES[kind], _SIDE * lanes)
        start, into = slabs.at(kind, column), array.base.at(kind, column * lanes)
        for first in range(0, lanes, _PIECE):
            rows = [start.at(kind, (first + n) * length).load(kind, _SIDE) for n in range(_PIECE)]
            pairs = [rows[n].shuffled(range(_PIECE), rows[n + _SIDE]) for n in range(_SIDE)]
            for n, values in enumerate(_turned(pairs)):
                into.at(kind, n * lanes + first).store(values)


def empty(array: LocalArray, slabs: Reg, spare: Reg, streams: Reg) -> None:
    """`spare` is as large as the array."""
    kind, length, lanes = array.kind, array.length, array.lanes
    if length < _SIDE:
        places = (divmod(each, length) for each in range(lanes * length))
        order = [column * lanes + lane for lane, column in places]
        memory.store_result(slabs, array.base.load(kind, lanes * length).shuffled(order), streams)
        return
    with _each_square(slabs, length) as column:
        start, into = array.base.at(kind, column * lanes), spare.at(kind, column)
        for first in range(0, lanes, _PIECE):
            columns = [start.at(kind, n * lanes + first).load(kind, _PIECE) for n in range(_SIDE)]
            for n, pair in enumerate(_turned(columns)):
                for half in range(0, _PIECE, _SIDE):
                    row = pair.shuffled(range(half, half + _SIDE))
                    into.at(kind, (first + half + n) * length).store(row)
    memory.copy_result(slabs, spare, array.bytes, streams)


@contextmanager
def _each_square(any_value: Reg, length: int) -> Iterator[Reg]:
    """Gives each one's first column. The last may overlap the one before."""
    function = any_value.function
    column = function.slot(I32, start=0)
    with function.loop() as go_on_if:
        yield function.intrinsic("smin", column.get(), length - _SIDE)
        column.set(column.get() + _SIDE)
        go_on_if(column.get() < length)


def _turned(rows: Sequence[Reg]) -> list[Reg]:
    """Four vectors as squares side by side, each mirrored in its diagonal."""

    def picked(a: Reg, b: Reg, *order: int) -> Reg:
        return a.shuffled((square + at for square in range(0, _PIECE, _SIDE) for at in order), b)

    other = _PIECE
    halves = [
        [picked(rows[n], rows[n + 1], at, other + at, at + 1, other + at + 1) for n in (0, 2)]
        for at in (0, 2)
    ]
    return [picked(a, b, at, at + 1, other + at, other + at + 1) for a, b in halves for at in (0, 2)]
