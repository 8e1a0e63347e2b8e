"""Decides whether one element of a gradient is right."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from playground.autodiff.differences import STEPS, Point, typical_size
from playground.eager.dtypes import Array

_TRUSTED = 1e-3  # the most uncertainty, relative to the gradient, at which an element is judged
_FLOOR = 1e-7  # relative to the typical gradient: smaller errors are lost to cancellation inside f


@dataclass(frozen=True)
class Wrong:
    index: tuple[int, ...]
    got: float
    expected: float
    ones_would_pass: bool

    @property
    def severity(self) -> float:
        return math.inf if math.isnan(self.got) else abs(self.got - self.expected)


@dataclass(frozen=True)
class _Estimate:
    """An element of the gradient by finite differences, for each dy."""

    expected: Array
    tolerance: float
    uncertainty: float
    is_clear: bool


class Judge:
    """Tries a dy of ones, whose numbers people expect; then a random one, with either sign."""

    def __init__(self, point: Point, random_dy: Array, rtol: float) -> None:
        self._point = point
        self._rtol = rtol
        self._finite = np.isfinite(point.y)
        dys = [np.where(self._finite, dy, 0.0) for dy in (1.0, random_dy, -random_dy)]
        self._dys = np.stack([dy[self._finite] for dy in dys])
        self._claims = np.stack([point.gradient(dy) for dy in dys])
        self.gradient = self._claims[1]
        self._typical = typical_size(self.gradient)

    def element(self, element: int) -> Wrong | Literal["right", "unclear"]:
        got, clear, is_plausible = self._claims[:, element], [], False
        for step in STEPS:
            if estimate := self._estimate(element, step):
                is_plausible |= bool((abs(got - estimate.expected) <= estimate.tolerance).all())
                if estimate.is_clear and is_plausible:
                    return "right"
                if estimate.is_clear:
                    clear.append(estimate)
        if is_plausible or not clear:
            return "unclear"
        best = min(clear, key=lambda estimate: estimate.uncertainty)
        agrees = abs(got - best.expected) <= best.tolerance + 2 * best.uncertainty
        if agrees.all():
            return "right"
        index, dy = np.unravel_index(element, self._point.x.shape), int(agrees.argmin())
        return Wrong(tuple(map(int, index)), float(got[dy]), float(best.expected[dy]), dy > 0)

    def _estimate(self, element: int, step: float) -> _Estimate | None:
        point = self._point
        direction = np.zeros(point.x.size)
        direction[element] = 1.0
        found = point.slopes(direction, step * point.scale[element])
        moved = self._finite & (found.value != 0)
        if not np.isfinite(found.value[moved]).all() or self._may_reach_non_finite(element, moved):
            return None
        value = found.value[self._finite]
        size = float(np.linalg.norm(value))
        roughness = float(found.roughness[self._finite].sum())
        rounding = float(np.linalg.norm(found.rounding[moved if moved.any() else self._finite]))
        is_flat = size == roughness == self._typical == 0
        is_clear = is_flat or roughness + rounding <= _TRUSTED * max(size, self._typical)
        tolerance = self._rtol * size + _FLOOR * self._typical
        return _Estimate(self._dys @ value, tolerance, roughness + rounding, is_clear)

    def _may_reach_non_finite(self, element: int, moved: Array) -> bool:
        """Differences cannot show whether it does, and its gradient may then be anything."""
        if self._finite.all():
            return False
        is_elementwise = moved.shape == self._point.x.shape and moved.sum() == 1
        if is_elementwise and moved.flat[element]:
            return False
        return not (moved.any() and np.isfinite(self.gradient[element]))
