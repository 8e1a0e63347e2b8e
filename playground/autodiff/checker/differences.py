"""Slopes by finite differences, each with a measure of how far it can be trusted."""

import functools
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


class Point:
    """A function and its gradient, around one x. Offsets and gradients are flat."""

    def __init__(
        self,
        function: Callable[[Array], Array],
        gradient: Callable[[Array, Array], Array],
        x: Array,
    ) -> None:
        self._function, self._gradient = function, gradient
        self.x, self.y = x, function(x)
        self.precision = _ROUNDING_ULPS * float(np.finfo(self.y.dtype).eps)

    @functools.cached_property
    def scale(self) -> Array:
        """For each element, the size that steps are relative to."""
        sizes = np.where(np.isfinite(self.x), np.abs(self.x), 0.0).ravel()
        return np.asarray(np.maximum(sizes, min(typical_size(self.x) or 1.0, 1.0)))

    def gradient(self, dy: Array) -> Array:
        return self._gradient(self.x, dy).ravel()

    def moved(self, offset: Array) -> "Point":
        return Point(self._function, self._gradient, self.x + offset.reshape(self.x.shape))

    def value_at(self, offset: Array) -> Array:
        try:
            return self._function(self.x + offset.reshape(self.x.shape))
        except IndexError:  # an index computed from x has jumped out of range
            return np.full(self.y.shape, np.nan)

    def slopes(self, direction: Array, step: float) -> Slopes:
        far_left, left, right, far_right = (
            np.subtract(self.value_at(multiple * step * direction), self.y, dtype=np.float64)
            for multiple in (-2, -1, 1, 2)
        )
        near, far = right - left, far_right - far_left
        # The third and fourth differences vanish for a parabola, but not across a kink or a jump.
        roughness = abs(far - 2 * near) + abs(far_right + far_left - 4 * (right + left))
        rounding = self.precision * np.abs(self.y, dtype=np.float64)
        return Slopes((8 * near - far) / (12 * step), roughness / step, rounding / step)


def typical_size(values: Array) -> float:
    """The median size of the finite values other than 0; or 0 if there are none."""
    sizes = np.abs(values[np.isfinite(values) & (values != 0)])
    return float(np.median(sizes)) if sizes.size else 0.0
