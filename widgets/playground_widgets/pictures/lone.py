"""Finds the elements that a thumbnail would lose: lone NaNs, infinities, spikes and dips.

The picture is cut into tiles, and as a rule each gives at most one element of each kind.
"""

import functools
import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from playground_widgets.pictures.pooling import Steps, pooled
from playground_widgets.pictures.summary import SPECIALS, Array, Summary

_TILES_A_SIDE = 32
_SMALLEST_TILE = 16  # elements
_SAMPLES = 36  # in a tile
# How far from a tile's median a spike lies: times the reach of that tile's usual values, and times
# the reach that is common in the picture, since some tiles' samples lie close together by chance.
_PAST_OWN_REACH, _PAST_COMMON_REACH = 3, 5.5
_FAINTEST = 1 / 256  # of the colour scale
_LONE_SHARE = 1 / 64  # of the elements around it that may be like it
_SPECK = 4  # elements
_FEW_SPECIALS = 256  # so many are all marked, whichever tiles they share
_MOST_CANDIDATES = 512


def lone_specials(part: Array, summary: Summary) -> Array:
    """A row, a column and a plane of `part` for each. Where they fill half a tile, none is lone."""
    tile, found = _tile(part), [np.zeros((0, 3), int)]
    for each in summary.specials:
        flags = SPECIALS[each.kind](part)
        if np.count_nonzero(flags) <= _FEW_SPECIALS:
            found.append(np.stack(np.unravel_index(np.flatnonzero(flags), flags.shape), axis=1))
            continue
        counts = pooled(flags, tile, functools.partial(np.sum, dtype=np.int32))
        tiles = np.argwhere((counts > 0) & (counts < math.prod(tile) / 2))
        found.append(_located(flags, tiles, tile, np.ones(len(tiles), bool)))
    return np.concatenate(found)


def lone_spikes(part: Array, summary: Summary) -> Array:
    """Likewise, and dips too."""
    known = np.where(np.isfinite(part), part, np.nan) if summary.specials else part
    # Of values near the largest float, a difference is infinite, and still compares rightly.
    with np.errstate(all="ignore"):
        return _spikes(known, _tile(part), summary.scale)


def _tile(part: Array) -> Steps:
    rows, columns, _ = part.shape
    least = math.ceil(max(_SMALLEST_TILE / min(rows, columns), math.sqrt(_SMALLEST_TILE)))
    down, across = (min(n, max(least, math.ceil(n / _TILES_A_SIDE))) for n in (rows, columns))
    return down, across


def _spikes(part: Array, tile: Steps, scale: tuple[float, float]) -> Array:
    """A cheap test on a sample of each tile leaves few extremes, whose surroundings are counted."""
    extremes = np.stack([pooled(part, tile, each.reduce) for each in (np.fmin, np.fmax)])
    low, median, high = _usual_values(part, tile)
    heights = abs(extremes - median)
    reaches = np.nan_to_num(abs(np.stack([low, high]) - median))
    common = np.sort(reaches, axis=None)[reaches.size // 4]
    usual_span = np.fmax.reduce(high, axis=None) - np.fmin.reduce(low, axis=None)
    faintest = _FAINTEST * scale[1] - _FAINTEST * scale[0]
    least = np.fmax.reduce([usual_span / 3, _PAST_COMMON_REACH * common, faintest])
    candidates = np.argwhere(heights > np.maximum(_PAST_OWN_REACH * reaches, least))
    candidates = candidates[np.argsort(-heights[*candidates.T], kind="stable")[:_MOST_CANDIDATES]]

    peaks, tiles = extremes[*candidates.T], candidates[:, 1:]
    places = _located(part, tiles, tile, peaks)
    size = min(2 * tile[0] + 1, part.shape[0]), min(2 * tile[1] + 1, part.shape[1])
    around, _ = _windows(part, places - [*tile, 0], size)
    level = (2 / 3 * median[*tiles.T] + peaks / 3)[:, None]
    is_alike = np.where(candidates[:, :1] == 1, around > level, around < level)
    # Unless it is far beyond the picture's usual values, a larger spot is a detail, as a glint is.
    is_far = heights[*candidates.T] > 2 * usual_span
    most = np.clip(_LONE_SHARE * math.prod(size), 1, np.where(is_far, math.inf, _SPECK))
    return np.asarray(places[np.count_nonzero(is_alike, axis=1) <= most])


def _usual_values(part: Array, tile: Steps) -> Array:
    """The first decile, the median and the last decile of a sample of each tile."""
    most = _SAMPLES // min(*tile, math.isqrt(_SAMPLES))
    rows, columns = (_spread_out(part.shape[axis], tile[axis], most) for axis in (0, 1))
    sample = part[rows[:, None, :, None], columns[None, :, None, :]].astype(np.float64)
    ordered = np.sort(sample.reshape(len(rows), len(columns), -1, part.shape[2]), axis=2)
    last = np.count_nonzero(~np.isnan(ordered), axis=2, keepdims=True) - 1
    tenth = (last + 9) // 10
    ranks = np.concatenate([tenth, last // 2, last - tenth], axis=2)
    return np.moveaxis(np.take_along_axis(ordered, ranks, axis=2), 2, 0)


def _spread_out(size: int, step: int, most: int) -> Array:
    """Up to `most` positions for each tile along a side. The last tile's may start early."""
    count = min(step, most)
    starts = np.arange(0, size, step).clip(max=size - step)
    return np.asarray(starts[:, None] + np.arange(count) * step // count)


def _located(part: Array, tiles: Array, tile: Steps, values: Array) -> Array:
    """Where each value is in its tile."""
    elements, corners = _windows(part, tiles * [*tile, 1], tile)
    # From the end, since a window on a side's last tile may start in the tile before.
    offsets = math.prod(tile) - 1 - (elements == values[:, None])[:, ::-1].argmax(axis=1)
    return np.asarray(corners + np.stack(np.unravel_index(offsets, (*tile, 1)), axis=1))


def _windows(part: Array, corners: Array, size: Steps) -> tuple[Array, Array]:
    """The elements of a window at each corner, in a row; and the corners, moved so that all fit."""
    every = sliding_window_view(part, size, axis=(0, 1))
    corners = corners.clip(0, np.subtract(every.shape[:3], 1))
    return every[*corners.T].reshape(len(corners), math.prod(size)), corners
