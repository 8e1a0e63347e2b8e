"""Turns slabs that lie one after another into an array with the lanes side by side, and back."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.arrays import LocalArray
from playground.compiler.codegen.llvm.ir import I32, I64, Reg

_SIDE = 4  # of the squares that are turned: processors shuffle quickest within so many lanes
_PIECE = 8  # lanes at a time, so that the values fit in registers


def _turn_back(array: LocalArray, slabs: Reg) -> None:
    kind, length, lanes = array.kind, array.length, array.lanes
    if length < _SIDE:
        slabs.store(_interleaved(array))
        return
    with _each_square(slabs, length) as column:
        start, into = array.base.at(kind, column * lanes), slabs.at(kind, column)
        for first in range(0, lanes, _PIECE):
            columns = [start.at(kind, n * lanes + first).load(kind, _PIECE) for n in range(_SIDE)]
            for n, pair in enumerate(_turned(columns)):
                for half in range(0, _PIECE, _SIDE):
                    row = pair.shuffled(range(half, half + _SIDE))
                    into.at(kind, (first + half + n) * length).store(row)


def _interleaved(array: LocalArray) -> Reg:
    count = array.lanes * array.length
    places = (divmod(each, array.length) for each in range(count))
    return array.base.load(array.kind, count).shuffled(n * array.lanes + lane for lane, n in places)


def write(array: LocalArray, slabs: Reg, count: Reg | None, spare: Reg, streams: Reg) -> None:
    """The first `count` lanes' slabs, or all, as a result. `spare` is as large as the array."""
    if array.length < _SIDE and not count:
        memory.store_result(slabs, _interleaved(array), streams)
        return
    _turn_back(array, spare)
    lanes = count.cast("zext", I64) if count else slabs.function.constant(I64, array.lanes)
    memory.copy_result(slabs, spare, lanes * (array.bytes // array.lanes), streams)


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
    return [
        picked(a, b, at, at + 1, other + at, other + at + 1) for a, b in halves for at in (0, 2)
    ]
