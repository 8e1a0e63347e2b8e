"""Decides whether one element of a gradient is right."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from playground.autodiff.checker.differences import Point, typical_size
from playground.eager.dtypes import Array

# Relative to the size of x. The later ones are for where the first is unclear or disagrees.
_STEPS = (1e-6, 1e-3, 1e-8)
_TRUSTED = 1e-3  # the most uncertainty, relative to the gradient, at which an element is judged
_FLOOR = 1e-7  # relative to the typical gradient: smaller errors are lost to cancellation inside f
_FLAT = 1e-10  # where the whole gradient is 0, slopes this small count as none
_WIDE_STEP = 0.1


@dataclass(frozen=True)
class Wrong:
    index: tuple[int, ...]
    got: float
    expected: float
    ones_would_pass: bool
    is_nudged: bool = False

    def remark(self) -> str:
        """What a reader needs, to make sense of `got` and `expected`."""
        text = " That is with the input nudged off a kink." if self.is_nudged else ""
        if self.ones_would_pass:
            text += " That is for a random dy: all ones hide this fault, as they do a forgotten dy."
        return text

    @property
    def severity(self) -> float:
        return math.inf if math.isnan(self.got) else abs(self.got - self.expected)


@dataclass(frozen=True)
class _Estimate:
    """An element of the gradient by finite differences, for each dy."""

    expected: Array
    size: float
    tolerance: float
    uncertainty: float  # from the outputs that moved
    absorbed: float  # what the outputs could have lost to rounding, whether they moved or not
    cancelled: float  # what a sum near 1 inside the function could have lost
    is_clear: bool

    def allows_each(self, values: Array, slack: float) -> Array:
        return np.asarray(abs(values - self.expected) <= self.tolerance + 2 * slack)

    def allows(self, values: Array, slack: float) -> bool:
        return bool(self.allows_each(values, slack).all())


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
        got, estimates = self._claims[:, element], []
        for step in _STEPS:
            if estimate := self._estimate(element, step):
                if estimate.is_clear and estimate.allows(got, 0):
                    return "right"
                estimates.append(estimate)
        clear = [each for each in estimates if each.is_clear]
        if not clear:
            return "unclear"
        best = min(clear, key=lambda each: each.uncertainty + each.absorbed + each.cancelled)
        if best.allows(got, best.uncertainty):
            return "right"
        if self._is_doubtful(element, best, estimates):
            return "unclear"
        dy = int(best.allows_each(got, best.uncertainty + best.absorbed).argmin())
        index = tuple(map(int, np.unravel_index(element, self._point.x.shape)))
        return Wrong(index, float(got[dy]), float(best.expected[dy]), dy > 0)

    def _is_doubtful(self, element: int, best: _Estimate, estimates: list[_Estimate]) -> bool:
        """Whether rounding, which can make a function look flat and smooth, might be to blame."""
        got, slack = self._claims[:, element], best.uncertainty + best.absorbed
        if best.allows(got, slack) or any(
            each.allows(got, each.uncertainty)
            and not each.allows(best.expected, each.uncertainty + best.uncertainty)
            for each in estimates
        ):
            return True
        if not best.allows(got, slack + best.cancelled):
            return False
        # So small an error is real only if the function is small by scale, as a wide step shows.
        wide = self._estimate(element, _WIDE_STEP)
        return wide is None or not wide.uncertainty < _WIDE_STEP * wide.size

    def _estimate(self, element: int, step: float) -> _Estimate | None:
        point = self._point
        direction = np.zeros(point.x.size)
        direction[element] = 1.0
        distance = step * point.scale[element]
        found = point.slopes(direction, distance)
        moved = self._finite & (found.value != 0)
        if not np.isfinite(found.value[moved]).all() or self._may_reach_non_finite(element, moved):
            return None
        value = found.value[self._finite]
        size = float(np.linalg.norm(value))
        roughness = float(found.roughness[self._finite].sum())
        absorbed = float(np.linalg.norm(found.rounding[self._finite]))
        rounding = float(np.linalg.norm(found.rounding[moved])) if moved.any() else absorbed
        uncertainty = roughness + rounding
        cancelled = point.precision * math.sqrt(max(1, moved.sum())) / distance
        is_flat = self._typical == 0 and size + roughness <= _FLAT
        is_clear = is_flat or uncertainty <= _TRUSTED * max(size, self._typical)
        tolerance = self._rtol * size + _FLOOR * self._typical
        expected = self._dys @ value
        return _Estimate(expected, size, tolerance, uncertainty, absorbed, cancelled, is_clear)

    def _may_reach_non_finite(self, element: int, moved: Array) -> bool:
        """Differences cannot show whether it does, and its gradient may then be anything."""
        if self._finite.all():
            return False
        is_elementwise = moved.shape == self._point.x.shape and moved.sum() == 1
        if is_elementwise and moved.flat[element]:
            return False
        return not (moved.any() and np.isfinite(self.gradient[element]))
