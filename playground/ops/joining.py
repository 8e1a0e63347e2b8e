"""Ops that put tensors side by side, or put a border around one."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from playground.eager import devices
from playground.eager.dtypes import Array
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor, TensorLike, as_tensor, from_data
from playground.ops.arguments import along, axis_of
from playground.ops.catalog import primitive, public
from playground.ops.conversion import promoted
from playground.ops.indexing import index
from playground.ops.shapes import expand_dims, reshape

Widths = tuple[tuple[int, int], ...]


def _concat_rule(dy: Tensor, result: Tensor, *parts: Tensor, axis: int) -> list[Gradient]:
    edges = itertools.accumulate((part.shape[axis] for part in parts), initial=0)
    return [
        functools.partial(index, dy, along(axis, slice(start, stop)))
        for start, stop in itertools.pairwise(edges)
    ]


_concat = primitive(
    "concat",
    lambda *parts, axis: devices.namespace(parts[0]).concatenate(parts, axis),
    _concat_rule,
)


def _parts(tensors: Sequence[TensorLike]) -> list[Tensor]:
    if not isinstance(tensors, list | tuple):
        raise TypeError(f"takes a list of tensors, but got {type(tensors).__name__}")
    if not tensors:
        raise ValueError("needs at least one tensor")
    return promoted(tensors)


@public("reshape")
def concat(tensors: Sequence[TensorLike], /, *, axis: int | None = 0) -> Tensor:
    """The tensors end to end along an axis. With `axis=None` they are flattened first."""
    parts = _parts(tensors)
    if axis is None:
        return _concat(*(reshape(each, -1) for each in parts), axis=0)
    return _concat(*parts, axis=axis_of(axis, parts[0].ndim))


@public("reshape", "concat")
def stack(tensors: Sequence[TensorLike], /, *, axis: int = 0) -> Tensor:
    """Tensors of one shape, along a new axis."""
    parts = _parts(tensors)
    if len({each.shape for each in parts}) > 1:
        raise ValueError("the shapes must all be the same")
    return concat([expand_dims(each, axis) for each in parts], axis=axis)


def _inside(shape: Sequence[int], widths: Widths) -> tuple[slice, ...]:
    pairs = zip(shape, widths, strict=True)
    return tuple(slice(before, before + size) for size, (before, _) in pairs)


def _padded(x: Array, pad_width: Widths, constant_values: float) -> Array:
    shape = tuple(size + sum(pair) for size, pair in zip(x.shape, pad_width, strict=True))
    result: Array = devices.namespace(x).full(shape, constant_values, x.dtype)
    result[_inside(x.shape, pad_width)] = x
    return result


def _pad_rule(
    dy: Tensor, result: Tensor, x: Tensor, pad_width: Widths, constant_values: float
) -> list[Gradient]:
    return [dy[_inside(x.shape, pad_width)]]


_pad = primitive("pad", _padded, _pad_rule)


@public()
def pad(x: TensorLike, /, pad_width: Any, *, constant_values: float = 0) -> Tensor:
    """x with a border. `pad_width` is a `(before, after)` pair for each axis, or one for all."""
    x = as_tensor(x)
    if isinstance(constant_values, Tensor) or np.ndim(constant_values):
        raise TypeError("constant_values must be one number; to pad with a tensor, use concat")
    value = from_data(constant_values, x.dtype, devices.CPU).item()
    return _pad(x, pad_width=widths_of(pad_width, x.ndim), constant_values=value)


def widths_of(given: Any, count: int) -> Widths:
    """A `(before, after)` pair for each of `count` axes."""
    if not count and not np.size(given):
        return ()
    widths = np.asarray(given)
    if widths.dtype.kind not in "iu" or (widths < 0).any():
        raise ValueError(f"padding takes integers that are not negative, but got {given!r}")
    if widths.shape not in [(), (1,), (2,), (1, 2), (count, 2)]:
        raise ValueError(f"padding takes a (before, after) for each of {count} axes, not {given!r}")
    return tuple((before, after) for before, after in np.broadcast_to(widths, (count, 2)).tolist())
