"""The part of a tensor that is drawn, reduced to a size that is quick to send."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from playground_widgets.pictures import numbers
from playground_widgets.pictures.lone import lone_specials, lone_spikes
from playground_widgets.pictures.pooling import pooled, thumbnail
from playground_widgets.pictures.summary import Array, Index, Role, Summary

Plane = tuple[int, int]  # the axes that go down and across

_LARGEST_UNMARKED = 32  # elements a side; each is large enough to see and to click
_MOST_NUMBERS_A_SIDE = 16
_FINEST_SCALE = 1e-9  # as a share of its ends, so that a view can tell its levels apart
_CHANNELS = 4  # a last axis up to this long, after two longer ones, holds an image's channels
_DARKEST = 1 / 8  # of white: an image with nothing brighter would look black


@dataclass(frozen=True)
class Look:
    """What the viewer chose to see: a `Look` of the front end's protocol."""

    at: Index = ()  # a position on each axis; those of the axes drawn mean nothing
    window: tuple[int, int, int, int] | None = None  # top, bottom, left, right
    rgb: bool | None = None


@dataclass(frozen=True)
class Detail:
    side: int = 512  # the most cells
    has_spikes: bool = True  # finding them takes longer than all the rest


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
    numbers: tuple[str, ...] = ()
    lone: tuple[tuple[float, Index], ...] = ()

    def levels(self) -> Array | None:
        """The grid as bytes from one end of the scale to the other, if that draws the same."""
        low, high = self.scale
        if self.kind not in ("map", "rgb"):
            return None
        if not (
            _FINEST_SCALE * max(-low, high) < high - low < math.inf and np.isfinite(self.grid).all()
        ):
            return None
        fractions = (self.grid.astype(np.float64).clip(low, high) - low) / (high - low)
        return np.asarray(255 * fractions + 0.5, np.uint8)


def picture(
    array: Array, summary: Summary, role: Role, look: Look, plane: Plane | None, detail: Detail
) -> Picture:
    """With no `plane`, the shape decides which axes are drawn."""
    down, across, channel = _axes(array.shape)
    if plane and plane != (down, across):
        (down, across), channel = plane, None
    rows, columns = (1 if axis is None else array.shape[axis] for axis in (down, across))
    top, bottom, left, right = look.window or (0, rows, 0, columns)
    if not (0 <= top < bottom <= rows and 0 <= left < right <= columns):
        top, bottom, left, right = 0, rows, 0, columns
    wished = look.at if len(look.at) == array.ndim else (0,) * array.ndim
    at = tuple(max(0, min(each, size - 1)) for each, size in zip(wished, array.shape, strict=True))
    steps = math.ceil((bottom - top) / detail.side), math.ceil((right - left) / detail.side)
    place = (down, across), channel, at, (top, bottom, left, right), steps
    if not array.size:
        return Picture("empty", *place, summary.scale, np.zeros((0, 0, 1)))

    white = _white(array, summary)
    is_image = role == "values" and white is not None if look.rgb is None else look.rgb
    drawn = {down: slice(top, bottom), across: slice(left, right)}
    if is_rgb := is_image and channel is not None:
        drawn[channel] = slice(0, None)
    part = array[tuple(drawn.get(axis, each) for axis, each in enumerate(at))]
    part = part.T if plane and plane[0] > plane[1] else part
    part = np.reshape(part, (bottom - top, right - left, -1))
    is_small = max(part.shape) <= _MOST_NUMBERS_A_SIDE
    texts = tuple(numbers.texts(part)) if is_small and not is_rgb else ()
    lone: tuple[tuple[float, Index], ...] = ()
    if max(part.shape) > _LARGEST_UNMARKED:
        finders = [lone_specials, *[lone_spikes] * detail.has_spikes]
        lone = _elements(part, np.concatenate([find(part, summary) for find in finders]), at, drawn)
    if across is None:
        return Picture("number", *place, summary.scale, _floats(part), texts)
    if down is None:
        band = _floats(np.dstack([pooled(part, steps, each) for each in (np.min, np.max)]))
        return Picture("line", *place, _line_scale(band), band, texts, lone)
    # An error's map is there to show the worst.
    cells = pooled(part, steps, np.fmax.reduce) if role == "error" else None
    grid = _floats(thumbnail(part, steps, summary) if cells is None else cells)
    if is_rgb:
        scale = summary.range if white is None else (0.0, white)
        return Picture("rgb", *place, scale, grid, texts, lone)
    return Picture("map", *place, summary.scale, grid, texts, lone)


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
    is_bytes = array.dtype.kind == "i" and (low < 0 or high > 1)  # else a mask
    lowest, white, highest = (0, 255.0, 255) if is_bytes else (-0.5, 1.0, 1.5)
    is_visible = high >= _DARKEST * white or low == high == 0
    return white if lowest <= low and high <= highest and is_visible else None


def _elements(
    part: Array, places: Array, at: Index, drawn: dict[int | None, slice]
) -> tuple[tuple[float, Index], ...]:
    """Their values, and their indices in the tensor. `drawn` has the part's axes, in its order."""
    indices = np.tile(at, (len(places), 1))
    for (axis, span), positions in zip(drawn.items(), places.T, strict=False):
        if axis is not None:
            indices[:, axis] = span.start + positions
    values = part[*places.T].astype(np.float64)
    return tuple(zip(values.tolist(), map(tuple, indices.tolist()), strict=True))


def _line_scale(band: Array) -> tuple[float, float]:
    known = band[np.isfinite(band)]
    return (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)


def _floats(grid: Array) -> Array:
    return grid if grid.dtype == np.float32 else grid.astype(np.float64)
