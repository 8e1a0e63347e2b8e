"""Decides which elements of a gradient are right, trying other steps while that is unclear.

One sharp estimate that agrees acquits an element. To convict it takes two that agree with each
other, and no sign that rounding is to blame: rounding can make a function look flat and smooth.
So can jumps that are finer than the steps.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from playground.autodiff.checker.columns import RANDOM, Claims, Estimates, Measure
from playground.autodiff.checker.fine_jumps import Accused, excuses
from playground.autodiff.checker.point import APART, FINE, WIDE, Point
from playground.autodiff.checker.report import Skip
from playground.eager.dtypes import Array

_RINGLEADERS = 2  # the worst for a dy of ones, and for a random one
_FLOOR = 1e-2  # times rtol and the typical gradient: so much is lost where terms cancel
_STEEPER = 16


class Verdicts:
    """For every element of the input. One that is neither right nor wrong was not judged."""

    def __init__(self, claims: Claims) -> None:
        size = claims.gradients.shape[1]
        self.claims = claims
        self.right, self.wrong = np.zeros(size, bool), np.zeros(size, bool)
        self.suspect = np.zeros(size, bool)  # a smooth estimate disagreed, whatever came after
        self.excused = np.zeros(size, bool)  # it looked wrong, but jumps are to blame
        self.expected = np.full_like(claims.gradients, np.nan)  # NaN where it is not known
        self.shown_by = np.zeros(size, int)  # the first dy that shows an element's fault
        self.skipped: set[Skip] = set()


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
        if np.array_equal(elements, self.elements):
            return self
        at = np.searchsorted(self.elements, elements).clip(max=self.elements.size - 1)
        blank = np.where(self.elements[at] == elements, 1.0, np.nan)
        found = Estimates(*(each.take(at, 1) * blank for each in vars(self.found).values()))
        return _Trial(self.scale, self.exponent, elements, self.steps[at], found)


class _Comparison(NamedTuple):
    """Of one trial with the claims, for each element."""

    acquits: Array
    allows: Array  # given all the doubt, however large
    is_sharp: Array  # measured to within the tolerance
    is_smooth: Array


class Judge:
    def __init__(self, point: Point, claims: Claims, measure: Measure, rtol: float) -> None:
        self.point, self.claims, self._measure, self._rtol = point, claims, measure, rtol
        self._trusted = 1e-2 if point.is_single else 1e-3  # the most relative doubt in a verdict
        self._floor = max(_FLOOR * rtol, 100 * point.precision)

    def judge(self, elements: Array, allowance: float = np.inf) -> Verdicts:
        """Takes sorted elements. Past the allowance of evaluations it pursues only suspects."""
        point, verdicts = self.point, Verdicts(self.claims)
        limit = point.function.evaluations + allowance
        trials: list[_Trial] = []
        pending, suspect = elements, verdicts.suspect
        for scale, exponent in point.ladder():
            if trials and point.function.evaluations + 4 > limit:
                pending = pending[suspect[pending]]
            if exponent >= FINE:
                pending = pending[self._outruns_the_trend(pending, trials)]
            if (trial := self._trial(scale, exponent, pending)) is None:
                continue
            acquits, allows, is_sharp, _ = self._compare(trial)
            verdicts.right[trial.elements] = acquits
            suspect[trial.elements] |= ~allows & self._is_surely_smooth(trial)
            _keep(verdicts, trial, is_sharp)
            if not trials and np.count_nonzero(is_sharp & ~allows) > _RINGLEADERS:
                self._convict_together(verdicts, trial)
            trials.append(trial)
            pending = pending[~(verdicts.right | verdicts.wrong)[pending]]
            if len(trials) == 2:
                pending = pending[~_is_on_kink(*(each.of(pending) for each in trials))]
        if (rest := elements[~(verdicts.right | verdicts.wrong)[elements]]).size and trials:
            self._weigh(verdicts, [trial.of(rest) for trial in trials])
        return verdicts

    def glance(self, elements: Array) -> Verdicts:
        """From one step alone. That is enough once the gradient is known to be wrong."""
        verdicts = Verdicts(self.claims)
        if trial := self._trial(*self.point.ladder()[0], elements):
            verdicts.right[trial.elements], _, _, is_smooth = self._compare(trial)
            _keep(verdicts, trial, is_smooth)
            _record_wrong(verdicts, trial, self._glaring_errors(trial) > 0)
        return verdicts

    def _trial(self, scale: int, exponent: int, elements: Array) -> _Trial | None:
        steps = self.point.steps(scale, exponent, elements)
        if not steps.any():
            return None
        elements, steps = elements[steps > 0], steps[steps > 0]
        found = self._measure(self.point, self.claims, elements, steps)
        return _Trial(scale, exponent, elements, steps, found)

    def _outruns_the_trend(self, elements: Array, trials: list[_Trial]) -> Array:
        """Whether the claim is far steeper than a long step shows, as on the teeth of a hash."""
        claim, outruns = self.claims.gradients[RANDOM, elements], np.zeros(elements.size, bool)
        for trial in trials:
            outruns |= abs(claim) > _STEEPER * trial.of(elements).found.size[RANDOM]
        return outruns

    def _tolerance(self, found: Estimates) -> Array:
        floor = self._floor * np.maximum(self.claims.typical, found.size[RANDOM])
        return np.asarray(self._rtol * found.size + floor)

    def _compare(self, trial: _Trial) -> _Comparison:
        found, tolerance = trial.found, self._tolerance(trial.found)
        excess = abs(self.claims.gradients.take(trial.elements, 1) - found.value)
        excess -= tolerance + found.roughness
        is_sharp = found.roughness[RANDOM] + found.rounding[RANDOM] < tolerance[RANDOM]
        return _Comparison(
            acquits=is_sharp & (excess <= found.rounding).all(0),
            allows=(excess <= found.absorbed).all(0),
            is_sharp=is_sharp,
            is_smooth=self._is_small(found.roughness[RANDOM], found),
        )

    def _is_small(self, doubt: Array, found: Estimates) -> Array:
        size = np.maximum(found.size[RANDOM], self.claims.typical)
        return np.asarray((doubt <= self._trusted * size) & (size < np.inf))

    def _weigh(self, verdicts: Verdicts, trials: list[_Trial]) -> None:
        """Settles the elements that no sharp estimate acquitted, from all their estimates."""
        elements = trials[0].elements
        if (suspect := verdicts.suspect[elements]).any():
            self._convict(verdicts, [trial.of(elements[suspect]) for trial in trials])
        claim = self.claims.gradients.take(elements, 1)
        passes, is_still, has_slope, is_smooth, is_finite = np.zeros((5, elements.size), bool)
        for trial in trials:
            found, (_, allows, _, smooth) = trial.found, self._compare(trial)
            size, roughness, rounding = (
                each[RANDOM] for each in (found.size, found.roughness, found.rounding)
            )
            passes |= allows & self._is_small(roughness + rounding, found)
            passes |= abs(claim[RANDOM]) + size + roughness + rounding <= self.point.negligible
            is_still |= size + roughness == 0
            has_slope |= (size > 0) & smooth
            is_smooth |= smooth | (roughness <= 30 * rounding)
            is_finite |= np.isfinite(size)
        passes |= is_still & ~has_slope & (claim == 0).all(0)
        verdicts.right[elements] = passes & ~(verdicts.wrong | verdicts.excused)[elements]
        unjudged = ~(verdicts.right | verdicts.wrong | verdicts.excused)[elements]
        for why, applies in [
            (Skip.NOT_FINITE, ~is_finite),
            (Skip.KINK, is_finite & ~is_smooth),
            (Skip.ROUNDING, is_finite & is_smooth),
        ]:
            if (unjudged & applies).any():
                verdicts.skipped.add(why)

    def _glaring_errors(self, trial: _Trial) -> Array:
        """For each dy and element, the error if this one estimate leaves no doubt of it; else 0."""
        found, tolerance = trial.found, self._tolerance(trial.found)
        error = _distance(self.claims.gradients.take(trial.elements, 1), found.value)
        shows = error > tolerance + 3 * (found.roughness + found.absorbed)
        shows &= self._outgrows_rounding(error, trial) & self._is_surely_smooth(trial)
        return np.where(shows, error, 0.0)

    def _convict_together(self, verdicts: Verdicts, trial: _Trial) -> None:
        """Once the worst elements are proved wrong, one estimate will do for the rest."""
        errors = self._glaring_errors(trial)
        worst = [row.argmax() for row in errors[:_RINGLEADERS] if row.any()]
        if worst and self.judge(np.unique(trial.elements[worst])).wrong.any():
            _record_wrong(verdicts, trial, errors > 0)

    def _convict(self, verdicts: Verdicts, trials: list[_Trial]) -> None:
        elements = trials[0].elements
        claim = self.claims.gradients.take(elements, 1)
        by_step = {(trial.scale, trial.exponent): trial for trial in trials}
        least_doubt = np.full(elements.size, np.inf)
        steps, absorbed = np.zeros((2, elements.size))
        for fine in trials:
            if (coarse := by_step.get((fine.scale, fine.exponent - APART))) is None:
                continue
            found = fine.found
            error = _distance(claim, found.value)
            doubt = found.roughness + found.rounding + abs(coarse.found.value - found.value)
            shows = error > self._tolerance(found) + 3 * doubt
            # A minute error is real if three steps, up to a wide one, show a minute function.
            finer = by_step.get((fine.scale, fine.exponent + APART), coarse)
            spread = doubt + abs(finer.found.value - found.value)
            is_minute = (coarse.exponent <= WIDE) & (spread < self._trusted * found.size)
            proves = shows & (error > 3 * found.absorbed)
            proves &= self._outgrows_rounding(error, coarse) | is_minute
            for other in trials:
                slack = other.found.roughness + other.found.absorbed + self._tolerance(found)
                backs_the_claim = abs(claim - other.found.value) <= slack
                proves &= ~(backs_the_claim & (abs(found.value - other.found.value) > 2 * slack))
            wrong = proves.any(0) & self._is_surely_smooth(fine)
            wrong &= doubt[RANDOM] + found.absorbed[RANDOM] < least_doubt
            least_doubt[wrong] = (doubt[RANDOM] + found.absorbed[RANDOM])[wrong]
            _record_wrong(verdicts, fine, shows & wrong)
            steps[wrong] = fine.steps[wrong]
            absorbed[wrong] = found.absorbed[verdicts.shown_by[elements[wrong]], wrong]
        wrong = verdicts.wrong[elements]
        elements, rows = elements[wrong], verdicts.shown_by[elements[wrong]]
        expected = verdicts.expected[rows, elements]
        self._hear_appeal(
            verdicts, Accused(elements, rows, expected, steps[wrong], absorbed[wrong])
        )

    def _hear_appeal(self, verdicts: Verdicts, accused: Accused) -> None:
        is_resolved, is_jagged = excuses(self.point, self.claims, self._measure, accused)
        excused = accused.elements[is_resolved | is_jagged]
        verdicts.wrong[excused], verdicts.expected[:, excused] = False, np.nan
        verdicts.excused[excused] = True
        if excused.size:
            verdicts.skipped.add(Skip.KINK)
        claim = self.claims.gradients[accused.rows, accused.elements]
        if (is_resolved & (abs(claim) < abs(accused.expected))).any():
            verdicts.skipped.add(Skip.STAIRS)

    def _is_surely_smooth(self, trial: _Trial) -> Array:
        """By the element's own slope: a step across many periods looks flat beside the claim."""
        found = trial.found
        roughness, noise = found.roughness[RANDOM], found.rounding[RANDOM]
        noise = np.maximum(noise, self.point.precision / trial.steps)
        is_relatively_small = roughness <= self._trusted * found.size[RANDOM]
        is_noise = self._is_small(roughness, found) & (roughness <= 30 * noise)
        return np.asarray(is_relatively_small | is_noise)

    def _outgrows_rounding(self, error: Array, trial: _Trial) -> Array:
        """Whether the error is more than a sum near 1, or near x, inside the function can lose."""
        lost = 4 * self.point.precision * np.maximum(abs(self.point.x[trial.elements]), 1)
        return np.asarray(error * trial.steps > lost)


def _distance(claim: Array, value: Array) -> Array:
    return np.where(np.isnan(claim), np.inf, abs(claim - value))


def _is_on_kink(first: _Trial, second: _Trial) -> Array:
    """Exactly on one, the roughness is the same for every step, so no other step will help."""
    one, other = first.found.roughness[RANDOM], second.found.roughness[RANDOM]
    return np.asarray((abs(one - other) < 1e-4 * one) & (one > 1e-2 * first.found.size[RANDOM]))


def _record_wrong(verdicts: Verdicts, trial: _Trial, shows: Array) -> None:
    """`shows` says for each dy and element whether there is a fault."""
    wrong = np.asarray(shows.any(0))
    verdicts.wrong[trial.elements[wrong]] = True
    verdicts.shown_by[trial.elements[wrong]] = shows.argmax(0)[wrong]
    _keep(verdicts, trial, wrong)


def _keep(verdicts: Verdicts, trial: _Trial, chosen: Array) -> None:
    elements = trial.elements[chosen]
    for kept, value in zip(verdicts.expected, trial.found.value, strict=True):
        kept[elements] = value[chosen]
