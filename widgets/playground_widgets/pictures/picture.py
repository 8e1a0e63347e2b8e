"""The part of a tensor that is drawn, reduced to a size that is quick to send."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from playground_widgets.pictures.summary import Array, Index, Role, Summary

_LARGEST_SIDE = 512
_LARGEST_EXACT = 2**13  # cells; fewer take no time to send
_FINEST_SCALE = 1e-9  # as a share of its ends, so that a view can tell its levels apart
_CHANNELS = 4  # a last axis up to this long, after two longer ones, holds an image's channels


@dataclass(frozen=True)
class Look:
    """What the viewer chose to see: a `Look` of the front end's protocol."""

    at: Index = ()  # a position on each axis; those of the axes drawn mean nothing
    window: tuple[int, int, int, int] | None = None  # top, bottom, left, right
    rgb: bool | None = None


@dataclass(frozen=True)
class Picture:
    """`PictureHeader` in the front end's protocol explains the fields."""

    kind: Literal["empty", "number", "line", "map", "rgb"]
    axes: tuple[int | None, int | None]
    channel_axis: int | None
    at: Index
    window: tuple[int, int, int, int]
    steps: tuple[int, int]
    scale: tuple[float, float]
    # Rows, columns and planes. The planes are a map's one, a line's low and high, or the channels.
    grid: Array

    def levels(self) -> Array | None:
        """A large grid as bytes from one end of the scale to the other, if that draws the same."""
        low, high = self.scale
        if self.kind not in ("map", "rgb") or self.grid.size <= _LARGEST_EXACT:
            return None
        if not (
            _FINEST_SCALE * max(-low, high) < high - low < math.inf and np.isfinite(self.grid).all()
        ):
            return None
        fractions = (self.grid.astype(np.float64).clip(low, high) - low) / (high - low)
        return np.asarray(255 * fractions + 0.5, np.uint8)


def picture(array: Array, summary: Summary, role: Role, look: Look) -> Picture:
    down, across, channel = _axes(array.shape)
    rows, columns = (1 if axis is None else array.shape[axis] for axis in (down, across))
    top, bottom, left, right = look.window or (0, rows, 0, columns)
    if not (0 <= top < bottom <= rows and 0 <= left < right <= columns):
        top, bottom, left, right = 0, rows, 0, columns
    wished = look.at if len(look.at) == array.ndim else (0,) * array.ndim
    at = tuple(max(0, min(each, size - 1)) for each, size in zip(wished, array.shape, strict=True))
    steps = _step(bottom - top), _step(right - left)
    place = (down, across), channel, at, (top, bottom, left, right), steps
    if not array.size:
        return Picture("empty", *place, summary.scale, np.zeros((0, 0, 1)))

    white = _white(array, summary)
    is_image = role == "values" and white is not None if look.rgb is None else look.rgb
    drawn = {down: slice(top, bottom), across: slice(left, right)}
    if is_rgb := is_image and channel is not None:
        drawn[channel] = slice(None)
    part = array[tuple(drawn.get(axis, each) for axis, each in enumerate(at))]
    part = np.reshape(part, (bottom - top, right - left, -1))
    low, high = (_reduce(part, steps, extreme) for extreme in (np.min, np.max))
    if across is None:
        return Picture("number", *place, summary.scale, high)
    if down is None:
        return Picture("line", *place, _line_scale(low, high), np.concatenate([low, high], axis=2))
    # A NaN is both the lowest and the highest of its block, so none is lost.
    grid = np.where(np.abs(low) > np.abs(high), low, high)
    if is_rgb:
        return Picture("rgb", *place, summary.range if white is None else (0.0, white), grid)
    return Picture("map", *place, summary.scale, grid)


def _axes(shape: tuple[int, ...]) -> tuple[int | None, int | None, int | None]:
    """The axes that go down and across, and the one that could be colours. The rest get sliders."""
    axes = list(range(len(shape)))
    for axis in [each for each in axes if shape[each] == 1][: max(0, len(shape) - 2)]:
        axes.remove(axis)
    if len(axes) > 2 and shape[axes[-1]] <= _CHANNELS < min(shape[axes[-3]], shape[axes[-2]]):
        return axes[-3], axes[-2], axes[-1] if shape[axes[-1]] >= 3 else None
    down, across = [None, None, *axes][-2:]
    return down, across, None


def _white(array: Array, summary: Summary) -> float | None:
    """If the values could be an image's, the one for full brightness. A filter may overshoot."""
    low, high = summary.range
    if array.dtype.kind == "i":
        return 255.0 if low >= 0 and high <= 255 else None
    return 1.0 if low >= -0.5 and high <= 1.5 else None


def _line_scale(low: Array, high: Array) -> tuple[float, float]:
    both = np.stack([low, high])
    known = both[np.isfinite(both)]
    return (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)


def _step(size: int) -> int:
    return max(1, math.ceil(size / _LARGEST_SIDE))


def _reduce(part: Array, steps: tuple[int, int], extreme: Callable[..., Array]) -> Array:
    for step in steps:
        if step > 1:
            whole = len(part) - len(part) % step
            blocks = [part[:whole].reshape(-1, step, *part.shape[1:]), part[None, whole:]]
            part = np.concatenate([extreme(each, axis=1) for each in blocks if each.size])
        part = np.ascontiguousarray(part.swapaxes(0, 1))
    return part if part.dtype == np.float32 else part.astype(np.float64)
