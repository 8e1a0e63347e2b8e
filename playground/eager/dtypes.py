"""The five dtypes, and which one a mix of them gives."""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

Array: TypeAlias = NDArray[Any]
DType: TypeAlias = np.dtype[Any]

BOOL, INT32, INT64, FLOAT32, FLOAT64 = NARROWEST_FIRST = tuple(
    np.dtype(name) for name in ("bool", "int32", "int64", "float32", "float64")
)
_RANKS = {dtype: rank for rank, dtype in enumerate(NARROWEST_FIRST)}


def checked(dtype: DTypeLike | None) -> DType:
    found = None if dtype is None else np.dtype(dtype)
    if found is None or found not in _RANKS:
        known = ", ".join(map(str, NARROWEST_FIRST))
        raise TypeError(f"a tensor's dtype is one of {known}, but got {found}")
    return found


def for_array(dtype: DType) -> DType:
    """The narrowest dtype of the same kind that holds an array's values."""
    candidates = {"b": [BOOL], "i": [INT32, INT64], "u": [INT32, INT64], "f": [FLOAT32, FLOAT64]}
    for candidate in candidates.get(dtype.kind, []):
        if np.can_cast(dtype, candidate):
            return candidate
    raise TypeError(f"a tensor cannot hold {dtype} values; convert them with astype")


def promote(dtypes: Iterable[DType]) -> DType:
    """Unlike in NumPy, an integer never widens a float32."""
    return max(dtypes, key=_RANKS.__getitem__)


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f"


def extremes(dtype: DType) -> tuple[float, float]:
    """The lowest and the highest value."""
    if dtype == BOOL:
        return False, True
    return (-np.inf, np.inf) if is_float(dtype) else (np.iinfo(dtype).min, np.iinfo(dtype).max)
