"""Ops that move, repeat or split the slices of a tensor."""

import math
import operator

import numpy as np

from playground.eager.op import Op
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor, TensorLike, as_tensor, host_array
from playground.ops.arguments import Ints, along, axes_of, axis_of, ints
from playground.ops.catalog import public
from playground.ops.creation import zeros_like
from playground.ops.gathering import take
from playground.ops.indexing import refuse_traced
from playground.ops.joining import concat, stack
from playground.ops.shapes import broadcast_to, permute_dims, reshape


@public("permute_dims")
def moveaxis(x: TensorLike, source: Ints, destination: Ints, /) -> Tensor:
    """x with these axes moved to those places. The others keep their order."""
    x = as_tensor(x)
    moved, places = axes_of(ints(source), x.ndim), axes_of(ints(destination), x.ndim)
    if len(moved) != len(places):
        raise ValueError(f"each axis of {source} needs one destination, but got {destination}")
    placed = dict(zip(places, moved, strict=True))
    others = (at for at in range(x.ndim) if at not in moved)
    return permute_dims(x, [placed[at] if at in placed else next(others) for at in range(x.ndim)])


@public("reshape", "index", "concat")
def roll(x: TensorLike, /, shift: Ints, *, axis: Ints | None = None) -> Tensor:
    """x shifted along axes, or else flattened. What leaves at one end comes back at the other."""
    x = as_tensor(x)
    if axis is None:
        if len(ints(shift)) != 1:
            raise ValueError(f"the shifts {shift} need an axis each")
        return reshape(roll(reshape(x, x.size), shift, axis=0), x.shape)
    axes, shifts = [axis_of(each, x.ndim) for each in ints(axis)], ints(shift)
    if len(shifts) not in (1, len(axes)):
        raise ValueError(f"takes one shift, or one for each axis of {axis}, but got {shift}")
    for at, places in zip(axes, shifts * len(axes) if len(shifts) == 1 else shifts, strict=True):
        cut = -places % max(x.shape[at], 1)
        x = concat([x[along(at, slice(cut, None))], x[along(at, slice(cut))]], axis=at)
    return x


def _stretched(x: Tensor, axis: int, times: int, *, as_a_whole: bool) -> Tensor:
    """The axis repeated, as a whole or slice by slice."""
    if times < 0:
        raise ValueError(f"a count cannot be negative, but got {times}")
    cut = axis if as_a_whole else axis + 1
    outer, inner = math.prod(x.shape[:cut]), math.prod(x.shape[cut:])
    copies = broadcast_to(reshape(x, (outer, 1, inner)), (outer, times, inner))
    return reshape(copies, (*x.shape[:axis], x.shape[axis] * times, *x.shape[axis + 1 :]))


@public("reshape", "broadcast_to")
def tile(x: TensorLike, repetitions: Ints, /) -> Tensor:
    """Copies of x side by side, this many along each of the last axes."""
    x, counts = as_tensor(x), ints(repetitions)
    x = reshape(x, (1,) * (len(counts) - x.ndim) + x.shape)
    for axis, times in enumerate(counts, x.ndim - len(counts)):
        x = _stretched(x, axis, times, as_a_whole=True)
    return x


@public("reshape", "broadcast_to", "take")
def repeat(x: TensorLike, repeats: TensorLike, /, *, axis: int | None = None) -> Tensor:
    """Each slice of x along an axis, or else each element, this many times in a row."""
    x = as_tensor(x)
    x, axis = (reshape(x, x.size), 0) if axis is None else (x, axis_of(axis, x.ndim))
    if isinstance(repeats, Tensor):
        refuse_traced(repeats._snapshot(), "the counts", "pass Python integers")
        repeats = repeats.numpy()
    counts, size = host_array(repeats), x.shape[axis]
    if counts.size and counts.dtype.kind not in "iu":
        raise TypeError(f"the counts must be integers, but got {counts.dtype}")
    if counts.shape in [(), (1,)]:
        return _stretched(x, axis, operator.index(counts.item()), as_a_whole=False)
    if counts.shape != (size,):
        raise ValueError(f"takes one count, or one for each of {size}, but got {counts.shape}")
    if (counts < 0).any():
        raise ValueError(f"a count cannot be negative, but got {counts.min()}")
    return take(x, np.repeat(np.arange(size), counts.astype(np.intp)), axis=axis)


def _rows_rule(
    dy: tuple[Tensor | None, ...], result: tuple[Tensor, ...], x: Tensor
) -> list[Gradient]:
    zeros = zeros_like(result[0])
    return [stack([zeros if each is None else each for each in dy])]


# Indexing would give each row a gradient of the whole tensor's size.
_rows: Op = Op(
    "unstack",
    lambda x: [x[at, ...] for at in range(len(x))],
    _rows_rule,
    has_several=True,
    tangent=lambda tangents, _, x: _rows.several(*tangents),
)


@public("moveaxis")
def unstack(x: TensorLike, /, *, axis: int = 0) -> tuple[Tensor, ...]:
    """The slices of x along an axis, each without that axis."""
    rows = moveaxis(x, operator.index(axis), 0)
    return _rows.several(rows) if len(rows) else ()
