"""Reduces rows, columns and planes of values to a cell for each block of rows and columns."""

from collections.abc import Callable

import numpy as np

from playground_widgets.pictures.summary import Array, Summary

Steps = tuple[int, int]  # a block's rows and columns


def pooled(part: Array, steps: Steps, reduce: Callable[..., Array]) -> Array:
    """`reduce` takes an array and an `axis`. The last block of a side may be smaller."""
    if steps == (1, 1):
        return part
    # Along the first axis NumPy reduces whole rows at a time, which is many times faster.
    for step in steps:
        if step > 1:
            whole = len(part) - len(part) % step
            blocks = [part[:whole].reshape(-1, step, *part.shape[1:]), part[None, whole:]]
            part = np.concatenate([reduce(each, axis=1) for each in blocks if each.size])
        part = np.ascontiguousarray(part.swapaxes(0, 1))
    return part


def thumbnail(part: Array, steps: Steps, summary: Summary) -> Array:
    """The mean of each block."""
    headroom = 2 ** max(steps).bit_length()
    largest = max(map(abs, summary.range))
    would_overflow = part.dtype.kind == "f" and largest > float(np.finfo(part.dtype).max) / headroom
    with np.errstate(invalid="ignore"):  # infinities of both signs add up to NaN
        if would_overflow:
            return np.asarray(pooled(part / headroom, steps, np.mean) * headroom)
        return pooled(part, steps, np.mean)
