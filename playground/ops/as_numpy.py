"""NumPy's results where CuPy's own functions give others."""

from typing import Any

import numpy as np

from playground.eager import devices
from playground.eager.dtypes import Array


def _is_float_on_gpu(x: Array) -> bool:
    return x.dtype.kind == "f" and devices.of(x) != devices.CPU


def _truncated_remainder(x: Array, y: Array) -> tuple[Any, Any]:
    """With whether it has the wrong sign for a division that rounds down."""
    rest = np.fmod(x, y)
    return rest, (rest != 0) & ((rest < 0) != (y < 0))


def remainder(x: Array, y: Array) -> Any:
    """CuPy takes x - floor(x / y) * y, which rounds, and is NaN for an infinite y."""
    if not _is_float_on_gpu(x):
        return np.remainder(x, y)
    rest, is_off = _truncated_remainder(x, y)
    return np.copysign(devices.namespace(x).where(is_off, rest + y, rest), y)


def floor_divide(x: Array, y: Array) -> Any:
    """CuPy takes floor(x / y), by which 1 // 0.1 is 10, though 0.1 is a little over a tenth."""
    if not _is_float_on_gpu(x):
        return np.floor_divide(x, y)
    where, plain = devices.namespace(x).where, x / y
    rest, is_off = _truncated_remainder(x, y)
    nearly_whole = (x - rest) / y - is_off.astype(x.dtype)
    whole = np.floor(nearly_whole)
    whole = where(nearly_whole - whole > 0.5, whole + 1, whole)
    return where(y == 0, plain, np.copysign(whole, plain))


def sign(x: Array) -> Any:
    """Before 14.2, CuPy gives 0 for NaN."""
    if not _is_float_on_gpu(x):
        return np.sign(x)
    return devices.namespace(x).where(np.isnan(x), x, np.sign(x))


def power(x: Array, y: Array) -> Any:
    """CuPy rounds an integer to a negative power, without a word."""
    if x.dtype.kind == "i" and devices.of(x) != devices.CPU and x.size and (y < 0).any():
        raise ValueError("Integers to negative integer powers are not allowed.")
    return np.power(x, y)


def refuse_out_of_range(shape: tuple[int, ...], key: tuple[Any, ...]) -> None:
    """CuPy wraps the indices in an array around. Only each array's extremes come to the host."""
    for extreme in ("min", "max"):
        parts: list[Any] = []
        for part in key:
            if not hasattr(part, "dtype"):
                parts.append(part)
            elif part.dtype.kind == "i" and part.size:
                parts.append(getattr(part, extreme)().item())
            else:
                parts += [slice(None)] * (part.ndim if part.dtype.kind == "b" else 1)
        np.broadcast_to(False, shape)[tuple(parts)]
