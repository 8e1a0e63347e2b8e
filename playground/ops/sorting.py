"""Sorting, and searching what is sorted. NaN counts as larger than any number."""

from typing import Any

from playground.eager import devices
from playground.eager.dtypes import BOOL, INT64, Array
from playground.eager.tensor import Tensor, TensorLike, as_tensor
from playground.ops.arguments import axis_of
from playground.ops.catalog import primitive, public
from playground.ops.comparisons import equal
from playground.ops.conversion import promoted
from playground.ops.creation import full_like
from playground.ops.gathering import take, take_along_axis
from playground.ops.indexing import flip
from playground.ops.selection import minimum
from playground.ops.shapes import reshape


def _order(x: Array, axis: int) -> Any:
    return devices.namespace(x).argsort(x, axis, kind="stable").astype(INT64, copy=False)


def _places(x: Array, values: Array, side: str) -> Any:
    return devices.namespace(x).searchsorted(x, values, side).astype(INT64, copy=False)


_argsort = primitive("argsort", _order, None)
_searchsorted = primitive("searchsorted", _places, None)


@public()
def argsort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """The indices that sort x along an axis, as int64. Equal elements always keep their order."""
    x = as_tensor(x)
    axis = axis_of(axis, x.ndim)
    if not descending:
        return _argsort(x, axis=axis)
    # Reversed twice, ties keep their order. Negating x would overflow at the lowest integer.
    return x.shape[axis] - 1 - flip(_argsort(flip(x, axis=axis), axis=axis), axis=axis)


@public("take_along_axis")
def sort(
    x: TensorLike, /, *, axis: int = -1, descending: bool = False, stable: bool = True
) -> Tensor:
    """x in order along an axis. Each element, tied or not, gets the gradient of its new place."""
    x = as_tensor(x)
    return take_along_axis(x, argsort(x, axis=axis, descending=descending), axis=axis)


@public()
def searchsorted(
    x: TensorLike,
    values: TensorLike,
    /,
    *,
    side: str = "left",
    sorter: "TensorLike | None" = None,
) -> Tensor:
    """Where each value would go in x, which is in ascending order, or which `sorter` puts in it."""
    x, values = promoted([x, values])
    if x.ndim != 1:
        raise ValueError(f"the sorted tensor needs one axis, but has {x.ndim}")
    if side not in ("left", "right"):
        raise ValueError(f"the side is 'left' or 'right', but got {side!r}")
    ordered = x if sorter is None else take(x, sorter)
    if ordered.shape != x.shape:
        raise ValueError("the sorter needs an index for each element")
    return _searchsorted(ordered, values, side=side)


@public()
def isin(x: TensorLike, values: TensorLike, /, *, invert: bool = False) -> Tensor:
    """Whether each element of x equals one of the values, or with `invert` none of them."""
    x, values = promoted([x, values])
    if not values.size:
        return full_like(x, bool(invert), dtype=BOOL)
    ordered = sort(reshape(values, -1))
    found = equal(ordered[minimum(searchsorted(ordered, x), values.size - 1)], x)
    return ~found if invert else found
