"""The memory that an adjoint's or a scatter's threads add into, as its `Target`s say."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.codegen.llvm.gradients import Target
from playground.compiler.ir.interface import Shape
from playground.compiler.runtime.cpu import allocation

_FEWEST_COPIES, _MOST_COPIES = 2, 32
_BYTES_FOR_COPIES = 2**21, 2**25  # for a light kernel, and for a heavy one
_FEWEST_PIECES = 8
_BYTES_TO_CLEAR = range(2**21, 2**25)


class Buffers:
    """One run's gradients."""

    def __init__(
        self, targets: dict[str, Target], batch: Shape, count: int, chunk: int, is_heavy: bool
    ) -> None:
        """`chunk` is what suits `count` output elements; `self.chunk` suits the sums too."""
        shapes = {name: (batch if t.batched else ()) + t.shape for name, t in targets.items()}
        in_place = {
            name: each.piece
            for name, each in targets.items()
            if each.piece
            and (
                each.piece * _FEWEST_PIECES <= count
                or each.piece <= chunk
                or not each.may_be_copied
            )
        }
        copied = sum(
            math.prod(shapes[name]) * each.dtype.itemsize
            for name, each in targets.items()
            if name not in in_place
        )
        if copied:
            copies = min(max(_BYTES_FOR_COPIES[is_heavy] // copied, _FEWEST_COPIES), _MOST_COPIES)
            chunk = max(chunk, math.ceil(count / copies))
        self.chunk = chunk + -chunk % max(in_place.values(), default=1)
        chunks = max(1, math.ceil(count / self.chunk))
        self.arrays = {}
        for name, each in targets.items():
            copies = 1 if name in in_place else chunks
            threads_zero_it = copies > 1 or (name in in_place and each.tile_bytes and count)
            allocate = allocation.empty if threads_zero_it else _zeros
            self.arrays[name] = allocate((copies, *shapes[name]), each.dtype)

    def slots(self) -> list[int]:
        """For each gradient, the array and the bytes from one chunk's copy to the next's."""
        return [
            number
            for array in self.arrays.values()
            for number in (id(array), array[0].nbytes if len(array) > 1 else 0)
        ]

    def summed(self, dtype: np.dtype[Any]) -> dict[str, NDArray[Any]]:
        with np.errstate(all="ignore"):
            return {name: _as(dtype, _total(array)) for name, array in self.arrays.items()}


def _zeros(shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Memory that was used before is quicker to clear than fresh pages are to map.

    But most of a huge array, such as an embedding's gradient, may never be touched.
    """
    if math.prod(shape) * dtype.itemsize not in _BYTES_TO_CLEAR:
        return np.zeros(shape, dtype)
    array = allocation.empty(shape, dtype)
    array.reshape(-1).view(np.uint8).fill(0)
    return array


def _as(dtype: np.dtype[Any], sums: NDArray[Any]) -> NDArray[Any]:
    if sums.dtype == dtype:
        return sums
    rounded = allocation.empty(sums.shape, dtype)
    rounded[...] = sums
    return rounded


def _total(copies: NDArray[Any]) -> NDArray[Any]:
    total = copies[0, ...]
    if len(copies) > 1:
        total = np.add(total, copies[1], allocation.empty(total.shape, total.dtype))
    for each in copies[2:]:
        total += each
    return total
