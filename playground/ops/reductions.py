"""Ops that combine the elements along some axes."""

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from playground.eager import dtypes
from playground.eager.op import Op
from playground.eager.tensor import Tensor, TensorLike, as_tensor
from playground.ops.creation import astype
from playground.ops.shapes import broadcast_to, reshape


def _sum_rule(
    dy: Tensor, _: Tensor, x: Tensor, axis: tuple[int, ...], keepdims: bool
) -> list[Tensor]:
    kept = tuple(1 if each in axis else size for each, size in enumerate(x.shape))
    return [broadcast_to(reshape(dy, shape=kept), shape=x.shape)]


_sum = Op("sum", lambda x, **options: np.sum(x, dtype=x.dtype, **options), _sum_rule)


def sum(
    x: TensorLike, /, *, axis: int | tuple[int, ...] | None = None, keepdims: bool = False
) -> Tensor:
    """The sum along `axis`, or of everything."""
    x = as_tensor(x)
    prefix = f"sum of shape {x.shape}"
    axes = range(x.ndim) if axis is None else normalize_axis_tuple(axis, x.ndim, prefix)
    x = astype(x, dtypes.promote([x.dtype, dtypes.INT32]))
    return _sum(x, axis=tuple(axes), keepdims=keepdims)


def unbroadcast(gradient: Tensor, shape: tuple[int, ...]) -> Tensor:
    """Sums over the axes that broadcasting added to `shape`, or stretched."""
    if gradient.shape == shape:
        return gradient
    padded = (1,) * (gradient.ndim - len(shape)) + shape
    stretched = tuple(axis for axis, size in enumerate(padded) if size == 1)
    return reshape(sum(gradient, axis=stretched), shape=shape)
