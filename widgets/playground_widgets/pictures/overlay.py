"""A tensor's slopes and unwritten elements, cell for cell as its own picture is drawn."""

from collections.abc import Callable
from typing import Any

import numpy as np

from playground_widgets.pictures import numbers
from playground_widgets.pictures.picture import Picture
from playground_widgets.pictures.pooling import pooled
from playground_widgets.pictures.summary import Array


def overlay(slopes: Array, under: Picture) -> tuple[dict[str, Any], Array]:
    """An `Overlay` of the front end's protocol, and its grid."""
    grid = _cells(slopes, under, _steepest)
    texts = [numbers.text(each) if each else "" for each in grid.flat] if under.numbers else []
    header = {
        "shape": slopes.shape,
        "at": under.at,
        "window": under.window,
        "planes": grid.shape[2],
        "largest": float(np.abs(slopes).max(initial=0, where=np.isfinite(slopes))),
        "numbers": texts,
    }
    return header, grid.astype(np.float64)


def hatched(unwritten: Array, under: Picture) -> Array:
    """Whether each cell has such an element."""
    return np.asarray(_cells(unwritten, under, np.any).any(axis=2))


def _cells(values: Array, under: Picture, reduce: Callable[..., Array]) -> Array:
    if not values.size:
        return np.zeros((0, 0, 1))
    (down, across), (top, bottom, left, right) = under.axes, under.window
    drawn = {down: slice(top, bottom), across: slice(left, right)}
    if under.kind == "rgb":
        drawn[under.channel_axis] = slice(None)
    part = values[tuple(drawn.get(axis, at) for axis, at in enumerate(under.at))]
    return pooled(np.reshape(part, (bottom - top, right - left, -1)), under.steps, reduce)


def _steepest(values: Array, axis: int) -> Array:
    """A mean would lose the one element of a block that moves."""
    low, high = values.min(axis), values.max(axis)
    return np.asarray(np.where(-low > high, low, high))
