"""A launch's memory, as the interpreter loads from it and stores to it."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import tree, walk
from playground.compiler.ir.c_builtins import PRIMITIVES
from playground.compiler.ir.grid import GridKernel
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.types import FLOAT

# Each takes the old value and the operands, and gives the new value.
ATOMICS: dict[str, Callable[..., Any]] = {
    "add": lambda old, x: old + x,
    "min": min,
    "max": max,
    "and": lambda old, x: old & x,
    "or": lambda old, x: old | x,
    "xor": lambda old, x: old ^ x,
    "exch": lambda old, x: x,
    "cas": lambda old, expected, x: x if old == expected else old,
    "inc": lambda old, limit: 0 if old >= limit else old + 1,
    "dec": lambda old, limit: limit if old == 0 or old > limit else old - 1,
}


def stretch_of(memory: Memory, array: NDArray[Any]) -> int:
    """How many bytes of this argument stand for one of the source's."""
    is_stretched = memory.format.scalar == FLOAT and array.dtype == np.float64
    return 8 // memory.format.size if is_stretched else 1


def declared_stretch(memory: Memory, kernel: GridKernel, dtype: np.dtype[Any]) -> int:
    """Likewise, of a variable."""
    if dtype != np.float64:
        return 1
    used = [
        each.format
        for each in walk.expressions(kernel.module.main)
        if isinstance(each, tree.Address) and each.memory == memory
    ]
    floats = [each.size for each in (memory.format, *used) if each.scalar == FLOAT]
    return 8 // min(floats, default=8)


class Bytes:
    """One `Memory`. Sizes and offsets are in the source's bytes."""

    def __init__(self, data: NDArray[Any], stretch: int) -> None:
        self._bytes, self._stretch = data.reshape(-1).view(np.uint8), stretch
        self.size = self._bytes.size // stretch
        self._start: int = self._bytes.ctypes.data
        self._views: dict[Format, NDArray[Any]] = {}

    @classmethod
    def declared(
        cls, memory: Memory, size: int, kernel: GridKernel, dtype: np.dtype[Any]
    ) -> "Bytes":
        """Of a variable. Shared memory starts as zeros too, which only a hazard could see."""
        stretch = declared_stretch(memory, kernel, dtype)
        made = cls(np.zeros(size * stretch, np.uint8), stretch)
        for index, value in enumerate(memory.contents):
            made.store(memory.format, index, value)
        return made

    def clear(self) -> None:
        self._bytes[:] = 0

    def place(self, offset: int) -> int:
        """The byte's address in the process, which arguments that overlap agree on."""
        return self._start + offset * self._stretch

    def _view(self, format_: Format) -> NDArray[Any]:
        if format_ not in self._views:
            step = format_.size * self._stretch
            dtype = "uint16" if format_ == Format.BFLOAT16 else format_.value
            if format_.scalar == FLOAT and step >= 8:
                dtype = "float64"
            count = self.size // format_.size
            self._views[format_] = np.ndarray((count,), dtype, self._bytes, strides=(step,))
        return self._views[format_]

    def load(self, format_: Format, index: int) -> Any:
        view = self._view(format_)
        if format_ == Format.BFLOAT16 and view.dtype == np.uint16:
            return np.uint32(view.item(index) << 16).view(np.float32)
        return view.item(index)

    def store(self, format_: Format, index: int, value: Any) -> None:
        view = self._view(format_)
        if format_ == Format.BFLOAT16 and view.dtype == np.uint16:
            rounded = PRIMITIVES["roundToBfloat16"].meaning(np.float32(value))
            value = int(rounded.view(np.uint32)) >> 16
        view[index] = np.uint64(value % 2**64).astype(view.dtype) if type(value) is int else value
