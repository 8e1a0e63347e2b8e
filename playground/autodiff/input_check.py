"""Checks the gradient by one input: picks elements to look at, and judges each."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from playground.autodiff.differences import Slopes, slopes, typical_size
from playground.eager.dtypes import Array

# Relative to the size of x. The later ones are for where the first is inconclusive or disagrees.
_STEPS = (1e-6, 1e-3, 1e-8)
_JUDGE_ALL_UP_TO = 128
_SAMPLES = 3
_TRUSTED = 1e-3  # the most uncertainty, relative to the gradient, at which an element is judged
_SMOOTH = 1e-6  # the most roughness, relative to the slope, at which an output joins a projection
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


@dataclass
class Findings:
    wrong: list[Wrong] = field(default_factory=list)
    judged: bool = False
    skipped: bool = False


@dataclass(frozen=True)
class _Claim:
    """The gradient under test, for one dy."""

    dy: Array
    gradient: Array  # flat
    typical: float


class InputCheck:
    def __init__(
        self,
        function: Callable[[Array], Array],
        gradient: Callable[[Array], Array],
        x: Array,
        rtol: float,
        random: np.random.Generator,
    ) -> None:
        self._function, self._gradient = function, gradient
        self._x, self._y = x, function(x)
        self._rtol = rtol
        self._random = random
        finite = np.where(np.isfinite(x), x, 0.0).ravel()
        self._scale = np.maximum(np.abs(finite), typical_size(x) or 1.0)
        self._findings = Findings()
        # A dy of ones hides a forgotten dy, so the verdict never rests on it alone.
        self._with_random = self._claim(self._random_weights(self._y.shape))
        self._with_ones = self._claim(np.ones(self._y.shape))

    def run(self) -> Findings:
        size = self._x.size
        for element in range(size) if size <= _JUDGE_ALL_UP_TO else self._suspects():
            self._judge(element)
        return self._findings

    def _claim(self, dy: Array) -> _Claim:
        gradient = self._gradient(dy).ravel()
        return _Claim(dy, gradient, typical_size(gradient))

    def _random_weights(self, shape: tuple[int, ...]) -> Array:
        """Of either sign and never near 0, so that no element goes unseen."""
        signed = self._random.uniform(-1, 1, shape)
        return np.asarray(signed + np.copysign(0.5, signed))

    def _along(self, direction: Array) -> Callable[[float], Array]:
        def at(distance: float) -> Array:
            try:
                return self._function(self._x + distance * direction.reshape(self._x.shape))
            except IndexError:  # an index computed from x has jumped out of range
                return np.full(self._y.shape, np.nan)

        return at

    def _judge(self, element: int) -> None:
        """An element is wrong if some step gives a clear answer, and none agrees with it."""
        direction = np.zeros(self._x.size)
        direction[element] = 1.0
        index = tuple(map(int, np.unravel_index(element, self._x.shape)))
        wrong = None
        for step in _STEPS:
            found = slopes(self._along(direction), self._y, step * self._scale[element])
            if (verdicts := self._verdicts(found, element)) is None:
                continue
            self._findings.judged = True
            if not verdicts:
                return
            claim, expected = verdicts[0]
            got = float(claim.gradient[element])
            wrong = wrong or Wrong(index, got, expected, claim is not self._with_ones)
        if wrong:
            self._findings.wrong.append(wrong)
        else:
            self._findings.skipped = True

    def _verdicts(self, found: Slopes, element: int) -> list[tuple[_Claim, float]] | None:
        """The claims that the slopes contradict, each with the right value; None if unclear."""
        # An output that is not finite says nothing, but may be all that the element affects.
        usable = np.isfinite(self._y)
        moved = usable & (found.value != 0)
        if not usable.all() and not moved.any():
            return None
        value, dy = found.value[usable], self._with_random.dy[usable]
        roughness = float(found.roughness[usable].sum())
        rounding = float(np.linalg.norm(found.rounding[moved if moved.any() else usable]))
        got = self._with_random.gradient[element]
        if not usable.all() and not np.isfinite(got):
            return None
        size = max(float(np.linalg.norm(value)), self._with_random.typical)
        is_flat = size == 0 == roughness
        if not (is_flat or roughness + rounding <= _TRUSTED * size < math.inf):
            return None

        tolerance = 2 * (roughness + rounding) + _FLOOR * self._with_random.typical
        tolerance += self._rtol * float(np.linalg.norm(value))
        pairs = [(self._with_ones, float(value.sum())), (self._with_random, float(value @ dy))]
        return [
            (claim, expected)
            for claim, expected in pairs
            if not abs(claim.gradient[element] - expected) <= tolerance
        ]

    def _suspects(self) -> list[int]:
        """A few elements at random, a few that are not finite, and one that a search turns up."""
        not_finite = np.flatnonzero(~np.isfinite(self._with_random.gradient))
        picks = [*self._random.choice(self._x.size, _SAMPLES), *self._search()]
        if not_finite.size:
            picks += [not_finite[0], *self._random.choice(not_finite, _SAMPLES)]
            self._findings.skipped = True
        return list(dict.fromkeys(map(int, picks)))

    def _search(self) -> list[int]:
        """Tests every element at once, along a random direction, and bisects if that disagrees."""
        step = _STEPS[0]
        direction = self._random_weights((self._x.size,)) * self._scale
        direction[~np.isfinite(self._with_random.gradient)] = 0.0
        found = slopes(self._along(direction), self._y, step)
        # Each output gets a weight that evens out the slopes, or none if it is not smooth.
        size = np.maximum(np.abs(found.value), typical_size(found.value) or 1.0)
        smooth = found.roughness <= _SMOOTH * size + 10 * found.rounding
        dy = np.where(smooth, self._with_random.dy / size, 0.0)
        self._findings.skipped |= not smooth.all()

        terms = np.nan_to_num(self._gradient(dy).ravel() * direction, nan=0, posinf=0, neginf=0)
        mismatch = _weighted_sum(dy, found.value) - terms.sum()
        noise = np.linalg.norm(np.where(smooth, dy * (found.roughness + found.rounding), 0.0))
        if not abs(mismatch) > 2 * noise:
            self._findings.judged |= bool(smooth.any() and noise < _TRUSTED)
            return []

        low, high = 0, self._x.size
        while high - low > 1:
            middle = (low + high) // 2
            part = np.zeros_like(direction)
            part[low:middle] = direction[low:middle]
            at = self._along(part)
            slope = _weighted_sum(dy, at(step) - at(-step)) / (2 * step)
            lower = slope - terms[low:middle].sum()
            if abs(lower) >= abs(mismatch - lower):
                high, mismatch = middle, lower
            else:
                low, mismatch = middle, mismatch - lower
        return [low]


def _weighted_sum(weights: Array, values: Array) -> float:
    return float(np.sum(weights * values, where=weights != 0))
