"""Random tensors. Each thread has a stream of its own, which is the same on every device."""

import copy
import math
import operator
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from playground.eager import devices, dtypes
from playground.eager.dtypes import Array, DType
from playground.eager.op import Op
from playground.eager.tensor import Tensor
from playground.ops.arguments import Ints, Shape, shape_of
from playground.ops.catalog import BAD_INPUT, blamed

__all__ = ["seed", "uniform", "normal", "truncated_normal"]

_TRUNCATED_AT = 2  # standard deviations


class _Stream(threading.local):
    def __init__(self) -> None:
        self.generator = np.random.default_rng()


_stream = _Stream()


def seed(value: int, /) -> None:
    """Restarts this thread's stream, so that the same calls give the same numbers."""
    if operator.index(value) < 0:
        raise ValueError(f"a seed cannot be negative, but got {value}")
    _seed(seed=operator.index(value))


def _restart(seed: int) -> Array:
    _stream.generator = np.random.default_rng(seed)
    return np.zeros(0, dtypes.BOOL)


# An op, so that a traced function restarts the stream at each call.
_seed = Op("random.seed", _restart, None)


@contextmanager
def _undoing() -> Iterator[None]:
    outer, _stream.generator = _stream.generator, copy.deepcopy(_stream.generator)
    try:
        yield
    finally:
        _stream.generator = outer


def uniform(
    shape: Ints = (),
    minval: float = 0.0,
    maxval: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """Evenly spread from minval up to but not including maxval. The dtype may be an integer one."""
    return _draw("uniform", _uniform, shape, dtype, device, minval=minval, maxval=maxval)


def normal(
    shape: Ints = (),
    mean: float = 0.0,
    stddev: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """From a normal distribution."""
    return _draw("normal", _normal, shape, dtype, device, mean=mean, stddev=stddev)


def truncated_normal(
    shape: Ints = (),
    mean: float = 0.0,
    stddev: float = 1.0,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """Like `normal`, but values more than two `stddev` from the mean are drawn again."""
    return _draw("truncated_normal", _truncated, shape, dtype, device, mean=mean, stddev=stddev)


def _draw(
    name: str,
    sample: Callable[..., Array],
    shape: Ints,
    dtype: DTypeLike | None,
    device: str | None,
    **parameters: float,
) -> Tensor:
    """An op without inputs, so that a traced function draws again at each call."""

    def forward(shape: Shape, dtype: DType, device: str, **numbers: float) -> Array:
        return devices.moved(np.asarray(sample(shape, dtype, **numbers), dtype), device)

    try:
        return Op(f"random.{name}", forward, None)(
            shape=shape_of(shape),
            dtype=dtypes.FLOAT32 if dtype is None else dtypes.checked(dtype),
            device=devices.chosen(device),
            **{key: _finite(key, value) for key, value in parameters.items()},
        )
    except BAD_INPUT as error:
        raise blamed(error, f"random.{name}", []) from None


def _finite(name: str, value: Any) -> float:
    if not math.isfinite(value):
        raise ValueError(f"{name} must be finite, but got {value}")
    return value if isinstance(value, int) else float(value)


def _uniform(shape: Shape, dtype: DType, minval: float, maxval: float) -> Array:
    if not minval < maxval:
        raise ValueError(f"minval must be less than maxval, but got {minval} and {maxval}")
    if not dtypes.is_float(dtype):
        return _stream.generator.integers(math.ceil(minval), math.ceil(maxval), shape, dtype)
    # Rounding could reach maxval itself.
    highest = np.nextafter(dtype.type(maxval), dtype.type(minval))
    return np.asarray(np.minimum(_stream.generator.uniform(minval, maxval, shape), highest))


def _normal(shape: Shape, dtype: DType, mean: float, stddev: float, limit: float = np.inf) -> Array:
    if not dtypes.is_float(dtype):
        raise TypeError(f"needs a float dtype, but got {dtype}")
    if stddev < 0:
        raise ValueError(f"stddev cannot be negative, but got {stddev}")
    values = _stream.generator.standard_normal(math.prod(shape))
    while (outside := np.flatnonzero(np.abs(values) > limit)).size:
        values[outside] = _stream.generator.standard_normal(outside.size)
    return (mean + stddev * values).reshape(shape)


def _truncated(shape: Shape, dtype: DType, mean: float, stddev: float) -> Array:
    return _normal(shape, dtype, mean, stddev, _TRUNCATED_AT)
