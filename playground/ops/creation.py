"""New tensors. Without a dtype they are float32, and without a device on this thread's default."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from playground.eager import devices, dtypes
from playground.eager.dtypes import FLOAT32, INT32, INT64, Array, DType
from playground.eager.tensor import (
    Tensor,
    TensorLike,
    as_tensor,
    from_data,
    from_host,
    holds_python_numbers,
    host_array,
)
from playground.ops.arguments import Ints, shape_of
from playground.ops.catalog import public
from playground.ops.conversion import copied, tensor, why_copied
from playground.ops.joining import stack
from playground.ops.shapes import broadcast_to


def _dtype(given: DTypeLike | None, default: DType = FLOAT32) -> DType:
    return default if given is None else dtypes.checked(given)


def _filled(make: Callable[..., Array], shape: Ints, dtype: DType, device: str | None) -> Tensor:
    """For the GPU it holds one number, so that no more than that is uploaded."""
    if devices.chosen(device) == devices.CPU:
        return from_host(make(shape_of(shape), dtype), device)
    return from_host(np.broadcast_to(make((), dtype), shape_of(shape)), device)


@public("tensor", "stack")
def asarray(
    obj: "TensorLike | Sequence[Any]",
    /,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    copy: bool | None = None,
) -> Tensor:
    """Like `tensor`, but Python integers stay integers, and lists of tensors keep gradients."""
    if copy is False and (reason := why_copied(obj, dtype, device)):
        raise ValueError(reason)
    if isinstance(obj, Tensor):
        result = tensor(obj, dtype, device)
        return copied(as_tensor(result)) if copy else result
    if isinstance(obj, list | tuple) and (inner := _first_tensor(obj)) is not None:
        device = device or inner.device
        # Without a dtype, Python numbers are left to take that of the tensors beside them.
        return stack(
            [
                x
                if dtype is None and holds_python_numbers(x) and _first_tensor([x]) is None
                else asarray(x, dtype=dtype, device=device)
                for x in obj
            ]
        )
    if dtype is None and holds_python_numbers(obj):
        values = host_array(obj)
        if values.dtype.kind == "i":
            dtype = INT32 if (values.astype(INT32) == values).all() else INT64
    return tensor(obj, dtype, device)


def _first_tensor(items: Sequence[Any]) -> Tensor | None:
    if {*map(type, items)} <= {bool, int, float}:  # much quicker than the loop
        return None
    for item in items:
        found = _first_tensor(item) if isinstance(item, list | tuple) else item
        if isinstance(found, Tensor):
            return found
    return None


@public("broadcast_to")
def full(
    shape: Ints,
    fill_value: TensorLike,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """One value everywhere. Without a dtype, it has the one that `tensor` would give the value."""
    if isinstance(fill_value, Tensor):
        return broadcast_to(tensor(fill_value, dtype, device), shape)
    value = from_data(fill_value, dtype, "cpu")._array
    if value.ndim:
        return from_host(np.full(shape_of(shape), value), device)
    return _filled(lambda own, _: np.full(own, value), shape, value.dtype, device)


@public()
def zeros(shape: Ints, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """Zeros."""
    return _filled(np.zeros, shape, _dtype(dtype), device)


@public()
def ones(shape: Ints, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """Ones."""
    return _filled(np.ones, shape, _dtype(dtype), device)


@public()
def empty(shape: Ints, *, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """Zeros, since a tensor cannot be filled in later."""
    return zeros(shape, dtype=dtype, device=device)


def _like(x: TensorLike, dtype: DTypeLike | None, device: str | None) -> dict[str, Any]:
    x = x if isinstance(x, Tensor) else from_data(x)
    return {"shape": x.shape, "dtype": _dtype(dtype, x.dtype), "device": device or x.device}


@public("full")
def full_like(
    x: TensorLike,
    /,
    fill_value: TensorLike,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """One value everywhere, with the shape, dtype and device of x."""
    return full(fill_value=fill_value, **_like(x, dtype, device))


@public()
def zeros_like(
    x: TensorLike, /, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """Zeros, with the shape, dtype and device of x."""
    return zeros(**_like(x, dtype, device))


@public()
def ones_like(
    x: TensorLike, /, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """Ones, with the shape, dtype and device of x."""
    return ones(**_like(x, dtype, device))


@public()
def empty_like(
    x: TensorLike, /, *, dtype: DTypeLike | None = None, device: str | None = None
) -> Tensor:
    """The same as `zeros_like`, since a tensor cannot be filled in later."""
    return zeros_like(x, dtype=dtype, device=device)


@public()
def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """Ones on the diagonal that is k above the main one, and zeros elsewhere."""
    return from_host(np.eye(n_rows, n_cols, k, _dtype(dtype)), device)


@public()
def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
) -> Tensor:
    """From start up to but not including stop. Integers give int64, so that they can index."""
    if step == 0:
        raise ValueError("the step cannot be 0")
    bounds = (0, start, step) if stop is None else (start, stop, step)
    values = np.arange(*(np.asarray(each).item() for each in bounds))
    return from_data(values, _dtype(dtype, INT64 if values.dtype.kind == "i" else FLOAT32), device)


@public()
def linspace(
    start: float,
    stop: float,
    /,
    num: int,
    *,
    dtype: DTypeLike | None = None,
    device: str | None = None,
    endpoint: bool = True,
) -> Tensor:
    """`num` evenly spaced values from start to stop."""
    values = np.linspace(float(start), float(stop), operator.index(num), endpoint=endpoint)
    return from_data(values, _dtype(dtype), device)
