"""Tensors of any shape to try a kernel on: patterns, and pictures or data fitted to a shape."""

import functools
import math
import zlib
from pathlib import Path

import matplotlib
import numpy as np
from PIL import Image

from playground_widgets.pictures.summary import Array, Index

PRESETS = ("ramp", "noise", "impulse", "checkerboard", "photo")

_RAMP_END = 3.0  # far enough for an activation to show its shape
_SQUARES = 8
_MOST_CHANNELS = 4
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


def preset(name: str, shape: Index, *, seed: str = "") -> Array:
    """In float32. Another seed gives other noise."""
    if name == "photo":
        return fitted_image(_photo(), shape)
    if name == "noise":
        return np.random.default_rng(zlib.crc32(seed.encode())).standard_normal(shape, np.float32)
    if name == "ramp":
        return np.linspace(-_RAMP_END, _RAMP_END, math.prod(shape), dtype=np.float32).reshape(shape)
    result = np.zeros(shape, np.float32)
    plane = _plane(shape)
    if name == "impulse" and result.size:
        result[tuple(n // 2 if axis in plane else slice(None) for axis, n in enumerate(shape))] = 1
    elif name == "checkerboard":
        positions = np.indices(shape, sparse=True)
        result += sum(positions[axis] // max(1, shape[axis] // _SQUARES) for axis in plane) % 2
    return result


def fitted_image(image: Array, shape: Index) -> Array:
    """`image` has rows, columns and 1 to 4 channels. It is repeated over any further axes."""
    if not math.prod(shape):
        return np.zeros(shape, np.float32)
    plane = _plane(shape)
    rows, columns = [1, 1, *(shape[axis] for axis in plane)][-2:]
    channels_last = len(shape) - 1 not in plane and len(shape) > 2
    channels_first = not channels_last and len(shape) > 2 and shape[-3] == 3
    count = shape[-1] if channels_last else 3 if channels_first else 1
    planes = [_resized(each, rows, columns) for each in _channels(image, count)]
    stacked = np.stack(planes, axis=-1 if channels_last else 0)
    return np.broadcast_to(stacked.reshape(shape[-3:]) if len(shape) < 3 else stacked, shape).copy()


def resampled(data: Array, shape: Index) -> Array:
    """At the same rank, each element is the nearest old one. Else the old ones repeat in order."""
    if data.ndim != len(shape) or not data.size:
        return np.resize(data, shape)
    picks = (np.arange(new) * old // (new or 1) for old, new in zip(data.shape, shape, strict=True))
    return np.asarray(data[np.ix_(*picks)])


def _plane(shape: Index) -> range:
    """The axes that a picture's rows and columns take."""
    end = len(shape) - (len(shape) > 2 and shape[-1] <= _MOST_CHANNELS)
    return range(max(0, end - 2), end)


def _channels(image: Array, count: int) -> list[Array]:
    own = list(np.moveaxis(image, -1, 0))
    alpha = own.pop() if len(own) % 2 == 0 else np.ones_like(own[0])
    if count % 2:  # with no channel for alpha, it lies on white, as a viewer would show it
        own = [each * alpha + (1 - alpha) for each in own]
    if count < 3:
        return [np.stack(own, axis=-1) @ _LUMINANCE if len(own) == 3 else own[0], alpha][:count]
    return [*(own * 3)[:3], alpha][:count]


def _resized(plane: Array, rows: int, columns: int) -> Array:
    resized = Image.fromarray(plane).resize((columns, rows), Image.Resampling.BILINEAR)
    return np.asarray(resized).clip(0, 1)


@functools.cache
def _photo() -> Array:
    with Image.open(Path(matplotlib.get_data_path(), "sample_data", "grace_hopper.jpg")) as photo:
        return np.asarray(photo, np.float32)[: photo.width] / 255
