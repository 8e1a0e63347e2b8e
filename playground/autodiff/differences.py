"""Slopes by finite differences, each with a measure of how far it can be trusted."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from playground.eager.dtypes import Array

# The rounding error of one evaluation, in units of its last place: a few operations' worth.
_ROUNDING_ULPS = 4


@dataclass(frozen=True)
class Slopes:
    """For each output element. All three are NaN or infinite where the function is."""

    value: Array
    roughness: Array  # near 0 where the function is smooth; about the slope's jump at a kink
    rounding: Array


def slopes(at: Callable[[float], Array], centre: Array, step: float) -> Slopes:
    """The slopes at 0 of a function of one number, whose value there is `centre`."""
    far_left, left, right, far_right = (
        np.subtract(at(multiple * step), centre, dtype=np.float64) for multiple in (-2, -1, 1, 2)
    )
    near, far = right - left, far_right - far_left
    # The third and fourth differences vanish for a parabola, but not across a kink or a jump.
    roughness = abs(far - 2 * near) + abs(far_right + far_left - 4 * (right + left))
    rounding = _ROUNDING_ULPS * np.finfo(centre.dtype).eps * np.abs(centre, dtype=np.float64)
    return Slopes((8 * near - far) / (12 * step), roughness / step, rounding / step)


def typical_size(values: Array) -> float:
    """The median size of the finite values other than 0; or 0 if there are none."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(sizes)) if sizes.size else 0.0
