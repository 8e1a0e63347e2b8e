"""Making tensors, and changing their dtype."""

import numpy as np
from numpy.typing import DTypeLike

from playground.eager import dtypes
from playground.eager.dtypes import DType
from playground.eager.op import Op
from playground.eager.tensor import Tensor, TensorLike, as_tensor, from_data, wrap

# A new tensor with the same values, which a tape can tell from the old one.
identity = Op("identity", lambda x: x, lambda dy, _, x: [dy])

_astype = Op("astype", lambda x, dtype: x.astype(dtype), lambda dy, _, x, dtype: [dy])


def astype(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else _astype(x, dtype=dtype)


def tensor(data: TensorLike, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """A tensor with a copy of the data. Python numbers give float32; arrays keep their dtype."""
    if device not in (None, "cpu"):
        raise ValueError(f"the only device so far is 'cpu', but got {device!r}")
    if isinstance(data, Tensor):
        return data if dtype is None else astype(data, dtypes.checked(dtype))
    return from_data(data, dtype)


def zeros_like(x: TensorLike, /) -> Tensor:
    """Zeros, with the shape and dtype of x."""
    return wrap(np.zeros_like(as_tensor(x)._array))


def ones_like(x: TensorLike, /) -> Tensor:
    """Ones, with the shape and dtype of x."""
    return wrap(np.ones_like(as_tensor(x)._array))
