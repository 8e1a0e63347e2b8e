"""Indexing along one axis, by a tensor of integers."""

import numpy as np

from playground.eager.tensor import Tensor, TensorLike, as_tensor
from playground.ops.arguments import along, axis_of, only_axis
from playground.ops.catalog import public
from playground.ops.indexing import index, index_array


def _integers(indices: TensorLike, x: Tensor) -> Tensor:
    found = index_array(indices, x.device)
    if found.dtype.kind != "i":
        raise TypeError(f"the indices must be integers, but got {found.dtype}; for a mask, x[mask]")
    return found


@public("index")
def take(x: TensorLike, indices: TensorLike, /, *, axis: int | None = None) -> Tensor:
    """The slices of x at these indices of an axis. A negative index counts from the end."""
    x = as_tensor(x)
    return index(x, along(only_axis(axis, x.ndim), _integers(indices, x)))


@public("index")
def take_along_axis(x: TensorLike, indices: TensorLike, /, *, axis: int = -1) -> Tensor:
    """From each line of x along an axis, the elements that the same line of indices names."""
    x = as_tensor(x)
    axis, chosen = axis_of(axis, x.ndim), _integers(indices, x)
    if chosen.ndim != x.ndim:
        raise ValueError(f"the indices need as many axes as x, {x.ndim}, but have {chosen.ndim}")
    for at, sizes in enumerate(zip(x.shape, chosen.shape, strict=True)):
        if at != axis and sizes[0] != sizes[1] and 1 not in sizes:
            raise ValueError(f"the sizes of axis {at} do not broadcast")
    grid = np.ix_(*(np.arange(0 if at == axis else size) for at, size in enumerate(x.shape)))
    return index(x, (*grid[:axis], chosen, *grid[axis + 1 :]))
