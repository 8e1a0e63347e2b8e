"""Code that reads and writes through the windows that `windows.py` has found."""

from typing import TypeAlias

from playground.compiler.codegen.llvm import transposes
from playground.compiler.codegen.llvm.arrays import LocalArray, Scratch
from playground.compiler.codegen.llvm.ir import I32, I64, Reg
from playground.compiler.codegen.llvm.transposes import Runs
from playground.compiler.codegen.llvm.windows import COLUMNS, SQUARE, Window

_NOWHERE = 2**40  # a first column so far off that a sliding window has none of those wanted
_LONGEST_SWEEP = 2**30

# The tensor; each lane's column 0, within its item; and the offset of that item.
Bases: TypeAlias = tuple[Reg, Reg, Reg]


class OpenWindow:
    """`mask` has the lanes that were running as it opened."""

    def __init__(
        self, window: Window, kind: str, bases: Bases, size: int, mask: Reg, scratch: Scratch
    ) -> None:
        self.window, self.mask = window, mask
        self._function = function = mask.function
        self._bases, self._size = bases, size
        memory = scratch.array(kind, 2 * window.width, function.lanes)
        self._array = LocalArray(memory.base, kind, window.width, function.lanes)
        self._first = function.slot(I64, start=_NOWHERE if window.slides else window.low)

    def _place(self, column: Reg) -> Reg:
        """In the window, which first slides there if it must."""
        if self.window.slides:
            wide = column.cast("sext", I64)
            is_missing = self._function.compare("uge", wide - self._first.get(), COLUMNS)
            with self._function.when(is_missing, rare=True):
                self._slide(wide - ((wide - self.window.low) & (COLUMNS - 1)))
            return wide - self._first.get()
        return (column - self.window.low).cast("zext", I64)

    def _address(self, place: Reg) -> Reg:
        return self._array.base.at(self._array.kind, place * self._array.lanes)

    def _held(self) -> Runs:
        first, window = self._first.get(), self.window
        left = self._function.intrinsic("smin", -first + (window.high + 1), _LONGEST_SWEEP)
        first, done, left = (each.cast("trunc", I32) for each in (first, first - window.low, left))
        tensor, offsets, items = self._bases
        return Runs(tensor, offsets + first, items, done, left)

    def _slide(self, first: Reg) -> None:
        raise NotImplementedError

    def open(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        pass


class ReadWindow(OpenWindow):
    def open(self) -> None:
        if not self.window.slides:
            transposes.fill(self._array, self._held(), self._size)

    def read(self, column: Reg) -> Reg:
        """It means nothing in a lane whose element is outside the tensor."""
        return self._address(self._place(column)).load(self._array.kind, self._array.lanes)

    def _slide(self, first: Reg) -> None:
        last = self.window.high + 1 - SQUARE  # no fewer columns can be filled
        self._first.set(self._function.intrinsic("smin", first, last))
        transposes.fill(self._array, self._held(), self._size)


class WriteWindow(OpenWindow):
    def open(self) -> None:
        self._written = self._function.slot(I64, start=0)  # a bit for each column

    def write(self, column: Reg, value: Reg) -> None:
        """For all the lanes of `mask`."""
        place = self._place(column)
        self._address(place).store(value.splat(self._array.lanes))
        bit = self._function.binary("shl", 1, place)
        self._written.set(self._written.get() | bit)

    def close(self) -> None:
        with self._function.when(self._written.get().differs(0)):
            transposes.flush(self._array, self._held(), self.mask, self._written.get())

    def _slide(self, first: Reg) -> None:
        self.close()
        self._written.set(0)
        self._first.set(first)
