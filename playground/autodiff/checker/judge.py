"""Decides which elements of a gradient are right, trying other steps while that is unclear.

One sharp estimate that agrees acquits an element. To convict it takes two that agree with each
other, and no sign that rounding is to blame: rounding can make a function look flat and smooth.
"""

from dataclasses import dataclass

import numpy as np

from playground.autodiff.checker.columns import RANDOM, Claims, Estimates, Measure
from playground.autodiff.checker.point import APART, WIDEST, Point
from playground.autodiff.checker.report import Skip
from playground.eager.dtypes import Array

_FLOOR = 1e-2  # times rtol and the typical gradient: so much is lost where terms cancel
_NEGLIGIBLE = 1e-10  # a slope that counts as none, if no step can say more


@dataclass
class Verdicts:
    """For every element of the input. One that is neither right nor wrong was not judged."""

    claims: Claims
    right: Array
    wrong: Array
    expected: Array  # a row for each dy; NaN where it is not known
    shown_by: Array  # for a wrong element, the first dy that shows the fault
    skipped: set[Skip]


@dataclass(frozen=True)
class _Trial:
    """The estimates of some elements at one step each."""

    scale: int  # which of the point's scales
    exponent: int
    elements: Array
    steps: Array
    found: Estimates

    def of(self, elements: Array) -> "_Trial":
        """For other elements. Those that were not measured get NaN."""
        at = np.searchsorted(self.elements, elements).clip(max=self.elements.size - 1)
        blank = np.where(self.elements[at] == elements, 1.0, np.nan)
        found = Estimates(*(each.take(at, 1) * blank for each in vars(self.found).values()))
        return _Trial(self.scale, self.exponent, elements, self.steps[at], found)


class Judge:
    def __init__(self, point: Point, claims: Claims, measure: Measure, rtol: float) -> None:
        self.point, self.claims, self._measure, self._rtol = point, claims, measure, rtol
        self._trusted = 1e-2 if point.is_single else 1e-3  # the most relative doubt in a verdict
        self._floor = max(_FLOOR * rtol, 100 * point.precision)

    def judge(self, elements: Array, allowance: float = np.inf) -> Verdicts:
        """Takes sorted elements. Past the allowance of evaluations it pursues only suspects."""
        point, size = self.point, self.point.x.size
        verdicts = Verdicts(
            self.claims,
            right=np.zeros(size, bool),
            wrong=np.zeros(size, bool),
            expected=np.full_like(self.claims.gradients, np.nan),
            shown_by=np.zeros(size, int),
            skipped=set(),
        )
        limit = point.function.evaluations + allowance
        trials: list[_Trial] = []
        pending, suspect = elements, np.zeros(size, bool)
        for scale, exponent, steps in self.point.ladder():
            if trials and point.function.evaluations + 4 > limit:
                pending = pending[suspect[pending]]
            chosen = pending[steps[pending] > 0]
            if chosen.size:
                trials.append(self._trial(scale, exponent, chosen, steps[chosen]))
                agrees, is_sharp, is_smooth = self._compare(trials[-1])
                verdicts.right[chosen] = agrees & is_sharp
                suspect[chosen] |= is_smooth & ~agrees
                _keep(verdicts, trials[-1], is_sharp)
                pending = pending[~verdicts.right[pending]]
        if (rest := elements[~verdicts.right[elements]]).size and trials:
            self._weigh(verdicts, [trial.of(rest) for trial in trials], suspect[rest])
        return verdicts

    def glance(self, elements: Array) -> tuple[Array, Array]:
        """From one step alone: the estimates, NaN where it is not smooth; and which disagree."""
        scale, exponent, steps = next(self.point.ladder())
        trial = self._trial(scale, exponent, elements, steps[elements])
        agrees, _, is_smooth = self._compare(trial)
        return np.where(is_smooth, trial.found.value, np.nan), is_smooth & ~agrees

    def _trial(self, scale: int, exponent: int, elements: Array, steps: Array) -> _Trial:
        found = self._measure(self.point, self.claims, elements, steps)
        return _Trial(scale, exponent, elements, steps, found)

    def _tolerance(self, found: Estimates) -> Array:
        floor = self._floor * np.maximum(self.claims.typical, found.size[RANDOM])
        return np.asarray(self._rtol * found.size + floor)

    def _compare(self, trial: _Trial) -> tuple[Array, Array, Array]:
        """For each element: whether it agrees; is measured to the tolerance; and is smooth."""
        found, tolerance = trial.found, self._tolerance(trial.found)
        error = abs(self.claims.gradients.take(trial.elements, 1) - found.value)
        agrees = (error <= tolerance + found.roughness + found.absorbed).all(0)
        doubt = found.roughness[RANDOM] + found.rounding[RANDOM]
        return agrees, doubt < tolerance[RANDOM], self._is_small(found.roughness[RANDOM], found)

    def _is_small(self, doubt: Array, found: Estimates) -> Array:
        size = np.maximum(found.size[RANDOM], self.claims.typical)
        return np.asarray((doubt <= self._trusted * size) & (size < np.inf))

    def _weigh(self, verdicts: Verdicts, trials: list[_Trial], suspect: Array) -> None:
        """Settles the elements that no sharp estimate acquitted, from all their estimates."""
        elements = trials[0].elements
        if suspect.any():
            self._convict(verdicts, [trial.of(elements[suspect]) for trial in trials])
        claim = self.claims.gradients.take(elements, 1)
        passes, is_flat = np.zeros(elements.size, bool), (claim == 0).all(0)
        is_smooth, is_finite = np.zeros_like(passes), np.zeros_like(passes)
        for trial in trials:
            found, (agrees, _, smooth) = trial.found, self._compare(trial)
            size, roughness, rounding = (
                each[RANDOM] for each in (found.size, found.roughness, found.rounding)
            )
            passes |= agrees & self._is_small(roughness + rounding, found)
            passes |= abs(claim[RANDOM]) + size + roughness + rounding <= _NEGLIGIBLE
            is_flat &= ~((size > 0) & smooth)
            is_smooth |= smooth | (roughness <= 30 * rounding)
            is_finite |= np.isfinite(size)
        is_flat &= trials[0].found.size[RANDOM] + trials[0].found.roughness[RANDOM] == 0
        verdicts.right[elements] = (passes | is_flat) & ~verdicts.wrong[elements]
        unjudged = ~(verdicts.right | verdicts.wrong)[elements]
        for why, applies in [
            (Skip.NOT_FINITE, ~is_finite),
            (Skip.KINK, is_finite & ~is_smooth),
            (Skip.ROUNDING, is_finite & is_smooth),
        ]:
            if (unjudged & applies).any():
                verdicts.skipped.add(why)

    def _convict(self, verdicts: Verdicts, trials: list[_Trial]) -> None:
        elements = trials[0].elements
        claim = self.claims.gradients.take(elements, 1)
        by_step = {(trial.scale, trial.exponent): trial for trial in trials}
        least_doubt = np.full(elements.size, np.inf)
        for fine in trials:
            if (coarse := by_step.get((fine.scale, fine.exponent - APART))) is None:
                continue
            found = fine.found
            error = np.nan_to_num(abs(claim - found.value), nan=np.inf, posinf=np.inf)
            doubt = found.roughness + found.rounding + abs(coarse.found.value - found.value)
            shows = error > self._tolerance(found) + 3 * doubt
            proves = shows & (error > 3 * found.absorbed) & self._outgrows_rounding(error, coarse)
            for other in trials:
                slack = other.found.roughness + other.found.absorbed + self._tolerance(found)
                backs_the_claim = abs(claim - other.found.value) <= slack
                proves &= ~(backs_the_claim & (abs(found.value - other.found.value) > 2 * slack))
            wrong = proves.any(0) & self._is_small(found.roughness[RANDOM], found)
            wrong &= doubt[RANDOM] + found.absorbed[RANDOM] < least_doubt
            least_doubt[wrong] = (doubt[RANDOM] + found.absorbed[RANDOM])[wrong]
            verdicts.wrong[elements[wrong]] = True
            verdicts.shown_by[elements[wrong]] = shows.argmax(0)[wrong]
            _keep(verdicts, fine, wrong)

    def _outgrows_rounding(self, error: Array, trial: _Trial) -> Array:
        """Whether the error is more than a sum near 1, or near x, inside the function could lose.

        A smaller one is real only if the function is small by scale, as the widest step shows.
        """
        lost = 4 * self.point.precision * np.maximum(abs(self.point.x[trial.elements]), 1)
        is_small_by_scale = (trial.exponent == WIDEST) & (trial.found.size > 0)
        return np.asarray((error * trial.steps > lost) | is_small_by_scale)


def _keep(verdicts: Verdicts, trial: _Trial, chosen: Array) -> None:
    elements = trial.elements[chosen]
    for kept, value in zip(verdicts.expected, trial.found.value, strict=True):
        kept[elements] = value[chosen]
