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
_BYTES_IN_SCRATCH = range(2**21, 2**25)  # which is quicker to clear than fresh pages are to map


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
        self.arrays, self._in_scratch = {}, set[str]()
        for name, each in targets.items():
            copies = 1 if name in in_place else chunks
            threads_zero_it = copies > 1 or (name in in_place and each.tile_bytes and count)
            shape, size = (copies, *shapes[name]), math.prod(shapes[name]) * each.dtype.itemsize
            if each.may_be_copied or size not in _BYTES_IN_SCRATCH:
                allocate = allocation.empty if threads_zero_it else np.zeros
                self.arrays[name] = allocate(shape, each.dtype)
            else:  # a scatter's sums, which are wider than its output, and gone after the run
                memory = allocation.scratch(size)
                memory[: 0 if threads_zero_it else size].fill(0)
                self.arrays[name] = memory.view(each.dtype).reshape(shape)
                self._in_scratch.add(name)

    def slots(self) -> list[int]:
        """For each gradient, the array and the bytes from one chunk's copy to the next's."""
        return [
            number
            for array in self.arrays.values()
            for number in (id(array), array[0].nbytes if len(array) > 1 else 0)
        ]

    def summed(self, dtype: np.dtype[Any]) -> dict[str, NDArray[Any]]:
        found = {}
        with np.errstate(all="ignore"):
            for name, array in self.arrays.items():
                found[name] = total = _total(array)
                if total.dtype != dtype or name in self._in_scratch:
                    found[name] = allocation.empty(total.shape, dtype)
                    found[name][...] = total
        return found


def _total(copies: NDArray[Any]) -> NDArray[Any]:
    total = copies[0, ...]
    if len(copies) > 1:
        total = np.add(total, copies[1], allocation.empty(total.shape, total.dtype))
    for each in copies[2:]:
        total += each
    return total
