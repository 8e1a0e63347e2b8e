"""Memory for results and for threads' scratch.

Fresh pages cost more than most kernels do, as the system must zero and map each one. So a large
result's memory is kept for the next of about its size. A system that runs short may take the
largest.
"""

import ctypes
import math
import mmap
import weakref
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.codegen.llvm.protocol import CACHE_LINE
from playground.compiler.ir.interface import Shape

_ALIGNED_FROM, _REUSED_FROM = 2**16, 2**21  # bytes
_OFFERED_BACK_ABOVE = 2**25  # the C library too would hold on to anything smaller
_ROUNDED_UP_TO = 2**28
_CAN_REUSE = hasattr(mmap, "MADV_FREE")
_spare: deque[mmap.mmap] = deque(maxlen=4)
_spare_scratch: list[mmap.mmap] = []  # all of one size, of which runs use what they need


def empty(shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A large one starts on a cache line, or every other vector would straddle two."""
    size = math.prod(shape) * dtype.itemsize
    if size < _ALIGNED_FROM:
        return np.empty(shape, dtype)
    if size >= _REUSED_FROM and _CAN_REUSE:
        return np.asarray(_Lease(_block(size), shape, dtype, _keep))
    return _aligned(size).view(dtype).reshape(shape)


def scratch(size: int) -> NDArray[np.uint8]:
    """The largest are mapped afresh, so that only the part that is used takes up memory."""
    if size < _REUSED_FROM:
        return _aligned(size)
    if size > _OFFERED_BACK_ABOVE or not _CAN_REUSE:
        return np.frombuffer(mmap.mmap(-1, size), np.uint8)
    try:
        block = _spare_scratch.pop()
    except IndexError:
        block = _mapped(_OFFERED_BACK_ABOVE)
    return np.asarray(_Lease(block, (size,), np.dtype(np.uint8), _spare_scratch.append))


def address(buffer: Any) -> int:
    return ctypes.addressof(ctypes.c_char.from_buffer(buffer))  # quicker than `array.ctypes`


def _aligned(size: int) -> NDArray[np.uint8]:
    padded = np.empty(size + CACHE_LINE, np.uint8)
    start = -address(padded) % CACHE_LINE
    return padded[start : start + size]


def _block(size: int) -> mmap.mmap:
    """If no spare one fits they all go, so that they never add to the peak.

    Its length is rounded up, so that it serves when lengths change. Unused pages take no memory.
    """
    size = 1 << (size - 1).bit_length() if size < _ROUNDED_UP_TO else size
    for block in sorted(_spare.copy(), key=len):
        if size <= len(block) <= 2 * size:
            try:
                _spare.remove(block)
            except (ValueError, IndexError):  # another thread was first
                continue
            return block
    _spare.clear()
    return _mapped(size)


def _mapped(size: int) -> mmap.mmap:
    try:
        block = mmap.mmap(-1, size, mmap.MAP_PRIVATE)
    except OSError as error:
        raise MemoryError(f"there is no room for a result of {size:,} bytes") from error
    with suppress(AttributeError, OSError):  # only Linux has them, and not always
        block.madvise(mmap.MADV_HUGEPAGE)
    return block


class _Lease:
    """The base of an array and of all its views, so it ends when the last of them does."""

    def __init__(
        self,
        block: mmap.mmap,
        shape: Shape,
        dtype: np.dtype[Any],
        keep: Callable[[mmap.mmap], None],
    ) -> None:
        data = address(block), False
        self.__array_interface__ = {
            "version": 3,
            "data": data,
            "shape": shape,
            "typestr": dtype.str,
        }
        weakref.finalize(self, keep, block).atexit = False


def _keep(block: mmap.mmap) -> None:
    if len(block) > _OFFERED_BACK_ABOVE:
        try:
            block.madvise(mmap.MADV_FREE)
        except OSError:
            return
    _spare.append(block)
