"""A tensor as the front end draws it: a grid of values, and a colour scale."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import matplotlib
import numpy as np
from numpy.typing import NDArray

_LARGEST_SIDE = 512


@dataclass(frozen=True)
class Picture:
    """`header` is a `PictureHeader` of the front end's protocol.ts; the rest go as buffers."""

    header: dict[str, Any]
    values: bytes
    colours: bytes


def picture(array: NDArray[Any]) -> Picture:
    values = array if array.dtype == np.float32 else array.astype(np.float64)
    rows, columns = _fold(array.shape)
    steps = max(1, math.ceil(rows / _LARGEST_SIDE)), max(1, math.ceil(columns / _LARGEST_SIDE))
    grid = _reduce(_reduce(values.reshape(rows, columns), steps[0]).T, steps[1]).T
    finite = np.isfinite(values)
    known = values if finite.all() else values[finite]
    low, high = (float(known.min()), float(known.max())) if known.size else (0.0, 0.0)
    is_signed = low < 0 < high
    header = {
        "shape": array.shape,
        "folded": (rows, columns),
        "steps": steps,
        "dtype": grid.dtype.name,
        "range": (low, high),
        "scale": (-max(-low, high), max(-low, high)) if is_signed else (low, high),
        "notFinite": values.size - known.size,
    }
    return Picture(header, grid.tobytes(), _colours("RdBu_r" if is_signed else "viridis"))


def _fold(shape: tuple[int, ...]) -> tuple[int, int]:
    """Leading axes go down and the rest across, split where the grid is nearest to a square."""
    sizes = [size for size in shape if size != 1]
    splits = [(math.prod(sizes[:at]), math.prod(sizes[at:])) for at in range(1, len(sizes))]
    return min(splits, key=max, default=(1, math.prod(sizes)))


def _reduce(grid: NDArray[Any], step: int) -> NDArray[Any]:
    """Keeps the largest in size of every `step` rows. A NaN counts as largest, so none is lost."""
    if step == 1 or not grid.size:
        return grid
    blocks = np.pad(grid, ((0, -len(grid) % step), (0, 0)), "edge").reshape(-1, step, grid.shape[1])
    return np.take_along_axis(blocks, np.abs(blocks).argmax(axis=1, keepdims=True), axis=1)[:, 0]


@functools.cache
def _colours(name: str) -> bytes:
    """256 colours, as RGBA."""
    return np.asarray(matplotlib.colormaps[name](np.linspace(0, 1, 256), bytes=True)).tobytes()
