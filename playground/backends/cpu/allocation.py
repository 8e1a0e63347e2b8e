"""Memory for results."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.language.interface import Shape

CACHE_LINE = 64
_ALIGNED_FROM = 2**14  # elements


def empty(shape: Shape, dtype: np.dtype[Any]) -> NDArray[Any]:
    """A large one starts on a cache line, or every other vector would straddle two."""
    count = math.prod(shape)
    if count < _ALIGNED_FROM:
        return np.empty(shape, dtype)
    spare = np.empty(count + CACHE_LINE // dtype.itemsize, dtype)
    start = -spare.ctypes.data % CACHE_LINE // dtype.itemsize
    return spare[start : start + count].reshape(shape)
