"""Assertions for tests of kernels and ops."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.eager import devices, foreign_arrays
from playground.eager.tensor import Tensor

__all__ = ["assert_close"]

# (rtol, atol) by the bytes in a float: room for a short computation's rounding.
_TOLERANCES = {2: (1e-3, 1e-3), 4: (1e-5, 1e-6), 8: (1e-10, 1e-12)}
_FOR_BFLOAT16 = 8e-3, 8e-3  # it has three bits fewer than float16


def assert_close(
    actual: Any, expected: Any, *, rtol: float | None = None, atol: float | None = None
) -> None:
    """Raises AssertionError unless `|actual - expected| <= atol + rtol * |expected|` everywhere.

    Each is a Tensor or any library's array, of the same shape. A NaN matches only a NaN, and
    an infinity only itself. The narrower float dtype sets the defaults: for float32 `rtol` is 1e-5
    and `atol` 1e-6, and for float64 1e-10 and 1e-12. Integers and bools must be equal. The default
    `atol` shrinks with the largest expected value if that is below 1, so zeros never pass for 1e-9.
    """
    __tracebackhide__ = True  # pytest shows the caller's line
    got, wanted = _numbers(actual, "actual"), _numbers(expected, "expected")
    if got.shape != wanted.shape:
        raise AssertionError(f"the shape is {got.shape}, but {wanted.shape} was expected")
    widths = [each.itemsize for each in (got, wanted) if each.dtype.kind == "f"]
    usual_rtol, usual_atol = _TOLERANCES[min(*widths, 8)] if widths else (0.0, 0.0)
    if any(map(foreign_arrays.is_bfloat16, (actual, expected))):
        usual_rtol, usual_atol = _FOR_BFLOAT16
    size = np.abs(wanted, dtype=np.float64)
    largest = float(size.max(initial=0, where=np.isfinite(size)))
    rtol = usual_rtol if rtol is None else rtol
    atol = usual_atol * min(largest or 1.0, 1.0) if atol is None else atol
    if not (rtol >= 0 and atol >= 0):
        raise ValueError(f"rtol and atol must be at least 0, but got {rtol} and {atol}")

    with np.errstate(all="ignore"):
        # Python's integers keep the difference of two large int64 exact.
        exact = np.float64 if widths else object
        error = np.asarray(abs(got.astype(exact) - wanted.astype(exact)), np.float64)
        is_near = np.isfinite(error) & (error <= atol + rtol * size)
        differs = ~(is_near | (got == wanted) | (np.isnan(got) & np.isnan(wanted)))
    if differs.any():
        worst = np.unravel_index(np.where(differs, error, -1).argmax(), got.shape)
        place = f" at {[int(each) for each in worst]}" if worst else ""
        raise AssertionError(
            f"{differs.sum():,} of {differs.size:,} elements differ (rtol={rtol:g}, atol={atol:g})."
            f" The worst{place} is {got[worst]!s}, but {wanted[worst]!s} was expected"
        )


def _numbers(value: Any, role: str) -> NDArray[Any]:
    if foreign_arrays.is_cupy(value):
        value = devices.moved(value, devices.CPU)
    plain = value.numpy() if isinstance(value, Tensor) else foreign_arrays.detached(value)
    array = foreign_arrays.as_numpy(plain)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"assert_close compares real numbers, but `{role}` holds {array.dtype}")
    return array
