"""Copies of the arrays that a grid kernel only adds to: one for each chunk of blocks but the first.

How many there are depends only on sizes, so the sums' bits do not depend on the number of threads.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir.grid import Geometry
from playground.compiler.runtime.cpu import allocation

_FEWEST_CHUNKS, _MOST_CHUNKS = 2, 32
# Copies cost time to clear and to add up, which a small launch would not repay.
_BYTES_FOR_COPIES, _BYTES_FOR_A_THREAD = 2**23, 64
_MOST_BYTES_FOR_A_THREAD = 1024  # past which a launch adds to so little that it gets no copy


class Sums:
    def __init__(
        self, arrays: Mapping[str, NDArray[Any]], geometry: Geometry, *, may_copy: bool
    ) -> None:
        blocks, size = math.prod(geometry.grid), sum(each.nbytes for each in arrays.values())
        threads = blocks * math.prod(geometry.block)
        room = min(_BYTES_FOR_COPIES, _BYTES_FOR_A_THREAD * threads)
        may_copy = may_copy and size <= _MOST_BYTES_FOR_A_THREAD * threads
        chunks = min(max(room // max(size, 1), _FEWEST_CHUNKS), _MOST_CHUNKS) if may_copy else 1
        self.chunk = -(-blocks // chunks)
        count = -(-blocks // self.chunk) - 1
        self._arrays = {
            name: each.reshape(-1) for name, each in arrays.items() if count and each.size
        }
        self.copies = {
            name: allocation.scratch(count * each.nbytes).view(each.dtype).reshape(count, -1)
            for name, each in self._arrays.items()
        }

    def add_up(self) -> None:
        with np.errstate(all="ignore"):
            for name, total in self._arrays.items():
                for each in self.copies[name]:
                    total += each
