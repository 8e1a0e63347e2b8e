"""Ops whose results' shapes depend on the values, so that `pg.function` cannot keep them.

There they take only constants. The indices are found off the record, and are constants too.
"""

from typing import NamedTuple

from playground.eager import devices, recording
from playground.eager.dtypes import INT64
from playground.eager.tensor import Tensor, TensorLike, as_tensor, wrap
from playground.ops.catalog import public
from playground.ops.indexing import refuse_traced
from playground.ops.joining import concat, pad
from playground.ops.reductions import cumulative_sum
from playground.ops.scans import diff
from playground.ops.shapes import reshape
from playground.ops.sorting import argsort


class UniqueAllResult(NamedTuple):
    values: Tensor
    indices: Tensor
    inverse_indices: Tensor
    counts: Tensor


class UniqueCountsResult(NamedTuple):
    values: Tensor
    counts: Tensor


class UniqueInverseResult(NamedTuple):
    values: Tensor
    inverse_indices: Tensor


def _untraced(x: TensorLike) -> Tensor:
    x = as_tensor(x)
    refuse_traced(x, "the input", "use where, or call this outside the function")
    return x


@public()
def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero, in row-major order."""
    array = _untraced(x)._array
    if not array.ndim:
        raise ValueError("needs at least one axis")
    found = devices.namespace(array).nonzero(array)
    return tuple(wrap(each.astype(INT64, copy=False)) for each in found)


@public("reshape", "index")
def unique_all(x: TensorLike, /) -> UniqueAllResult:
    """The distinct values, where each first is, which of them each element is, and their counts."""
    x = _untraced(x)
    with recording.paused():
        flat = reshape(x, x.size)
        order = argsort(flat)
        ordered = flat[order]
        is_first = pad(ordered[1:] != ordered[:-1], (1, 0), constant_values=True)[: x.size]
        (starts,) = nonzero(is_first)
        indices, counts = order[starts], diff(concat([starts, [x.size]]))
        groups = cumulative_sum(is_first, dtype=INT64) - 1
        inverse_indices = reshape(groups[argsort(order)], x.shape)
    return UniqueAllResult(reshape(x, x.size)[indices], indices, inverse_indices, counts)


@public("unique_all")
def unique_counts(x: TensorLike, /) -> UniqueCountsResult:
    """The distinct values in ascending order, and how often each occurs."""
    found = unique_all(x)
    return UniqueCountsResult(found.values, found.counts)


@public("unique_all")
def unique_inverse(x: TensorLike, /) -> UniqueInverseResult:
    """The distinct values in ascending order, and the indices that rebuild x from them."""
    found = unique_all(x)
    return UniqueInverseResult(found.values, found.inverse_indices)


@public("unique_all")
def unique_values(x: TensorLike, /) -> Tensor:
    """The distinct values in ascending order. The first of equal elements gets the gradient."""
    return unique_all(x).values
