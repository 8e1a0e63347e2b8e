"""Sliding windows over the spatial axes, of which convolution and pooling are made.

Here a tensor's axes are batch, space and feature, in that order.
"""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from playground.eager import devices
from playground.eager.dtypes import Array
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor
from playground.ops import summation
from playground.ops.arguments import Ints, Shape, ints
from playground.ops.catalog import primitive
from playground.ops.joining import Widths, pad, widths_of
from playground.ops.shapes import permute_dims

Padding: TypeAlias = str | Sequence[Sequence[int]]


def _span(taps: int, dilation: int) -> int:
    return (taps - 1) * dilation + 1


def _gathered(x: Array, window: Shape, strides: Shape, dilations: Shape) -> Array:
    """A view with the axes batch, window's position, place in the window, and feature."""
    axes = zip(x.shape[1:-1], window, dilations, strides, strict=True)
    counts = [len(range(0, size - _span(taps, gap) + 1, step)) for size, taps, gap, step in axes]
    shape, xp = (len(x), *counts, *window, x.shape[-1]), devices.namespace(x)
    batch, *space, feature = x.strides
    steps = [a * b for a, b in zip(space * 2, strides + dilations, strict=True)]
    view: Array = (
        xp.zeros(shape, x.dtype)
        if 0 in shape
        else xp.lib.stride_tricks.as_strided(x, shape, (batch, *steps, feature))
    )
    return view


def _overlapped(x: Array, shape: Shape, strides: Shape, dilations: Shape) -> Array:
    """Adds each window back to where it was taken from."""
    rank = len(strides)
    # One window has no element twice, nor has one place of all windows. Loop over the fewer.
    counts, window = x.shape[1 : 1 + rank], x.shape[1 + rank : -1]
    skipped, fewer = (1, counts) if math.prod(counts) < math.prod(window) else (1 + rank, window)
    dtype = summation.accumulator(x.dtype, math.prod(fewer))
    result: Array = devices.namespace(x).zeros(shape, dtype)
    view = _gathered(result, window, strides, dilations)
    for at in np.ndindex(fewer):
        key = (*[slice(None)] * skipped, *at)
        part = view[key]
        part += x[key]
    return result.astype(x.dtype, copy=False)


def _windows_rule(
    dy: Tensor, result: Tensor, x: Tensor, window: Shape, strides: Shape, dilations: Shape
) -> list[Gradient]:
    return [_overlap_add(dy, shape=x.shape, strides=strides, dilations=dilations)]


def _overlap_add_rule(
    dy: Tensor, result: Tensor, x: Tensor, shape: Shape, strides: Shape, dilations: Shape
) -> list[Gradient]:
    window = x.shape[1 + len(strides) : -1]
    return [_windows(dy, window=window, strides=strides, dilations=dilations)]


_windows = primitive("windows", _gathered, _windows_rule, is_linear=True)
_overlap_add = primitive("overlap_add", _overlapped, _overlap_add_rule, is_linear=True)


def windows(
    x: Tensor, window: Shape, strides: Ints, padding: Padding, dilations: Ints, fill: Any
) -> Tensor:
    """With the axes batch, window's position, place in the window, and feature."""
    rank = x.ndim - 2
    strides, dilations = per_axis("strides", strides, rank), per_axis("dilations", dilations, rank)
    spans = [_span(taps, dilation) for taps, dilation in zip(window, dilations, strict=True)]
    widths = _widths(padding, x.shape[1:-1], spans, strides)
    if any(map(any, widths)):
        x = pad(x, [(0, 0), *widths, (0, 0)], constant_values=fill)
    return _windows(x, window=window, strides=strides, dilations=dilations)


def _widths(padding: Padding, sizes: Shape, spans: Sequence[int], strides: Shape) -> Widths:
    if not isinstance(padding, str):
        if np.shape(padding) == (len(sizes), 2):
            return widths_of(padding, len(sizes))
    elif padding == "valid":
        return ((0, 0),) * len(sizes)
    elif padding == "same":
        totals = [
            max((size - 1) // stride * stride + span - size, 0)
            for size, span, stride in zip(sizes, spans, strides, strict=True)
        ]
        return tuple((total // 2, total - total // 2) for total in totals)
    raise ValueError(
        f"padding is 'valid', 'same', or a (before, after) for each of the {len(sizes)} spatial "
        f"axes, but got {padding!r}"
    )


def per_axis(name: str, given: Ints, rank: int) -> Shape:
    values = ints(given) * (1 if np.ndim(given) else rank)
    if len(values) != rank or min(values) < 1:
        raise ValueError(
            f"{name} takes a positive integer, or one for each of the {rank} spatial axes, "
            f"but got {given!r}"
        )
    return values


def usual_space(x: Tensor) -> str:
    """Letters for the spatial axes."""
    if not 3 <= x.ndim <= 5:
        raise ValueError("the input needs a batch axis, a feature axis and 1 to 3 spatial axes")
    return "DHW"[5 - x.ndim :]


def space_of(layout: str, ndim: int) -> str:
    """The spatial letters of an input's layout. Arguments that come per axis have this order."""
    if not (isinstance(layout, str) and len(set(layout) | set("NC")) == len(layout) == ndim):
        raise ValueError(
            f"the input's layout needs {ndim} different letters, among them N and C, "
            f"but got {layout!r}"
        )
    return layout.replace("N", "").replace("C", "")


def rearranged(x: Tensor, given: str, wanted: str) -> Tensor:
    if sorted(given) != sorted(wanted):
        raise ValueError(f"the layouts {given!r} and {wanted!r} must have the same letters")
    return x if given == wanted else permute_dims(x, [given.index(each) for each in wanted])
