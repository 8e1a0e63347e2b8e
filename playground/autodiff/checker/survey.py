"""Looks at every element of one input's gradient at one point, in the cheapest way that works."""

from dataclasses import dataclass

import numpy as np

from playground.autodiff.checker import columns
from playground.autodiff.checker.columns import RANDOM, Claims
from playground.autodiff.checker.judge import Judge, Verdicts
from playground.autodiff.checker.point import Point, random_weights
from playground.autodiff.checker.projection import Projections, Suspect
from playground.autodiff.checker.report import Skip
from playground.eager.dtypes import Array

MOST_FAILURES = 128
_MOST_ROWS = 128  # of a Jacobian that is taken row by row; more outputs share random dys
_SAMPLES = 6  # elements measured beside a suspect, to tell the cause


@dataclass(frozen=True)
class Survey:
    is_judged: bool  # whether anything was found right
    open: Array  # elements, or under projections outputs, that were not judged or not sharply
    skipped: set[Skip]
    verdicts: Verdicts | None = None  # if something is wrong


class Surveyor:
    """Chooses a method for an input, and keeps to it at points nearby."""

    def __init__(self, rtol: float, random: np.random.Generator, *, is_small: bool) -> None:
        self._rtol, self._random, self._is_small = rtol, random, is_small
        self.projects = False

    def first(self, point: Point, allowance: float) -> Survey:
        everything = np.ones(point.x.size, bool)
        if self._is_small:
            return self._whole_jacobian(point, everything)
        if columns.seems_elementwise(point, self._random) and (
            survey := self._elementwise(point, everything, allowance - 1)
        ):
            return survey
        self.projects = True
        return self._projections(point, np.ones(point.y.size, bool), allowance - 1)

    def again(self, point: Point, among: Array, allowance: float) -> Survey | None:
        """`among` is what the first survey left open."""
        if self._is_small:
            return self._whole_jacobian(point, among)
        if self.projects:
            return self._projections(point, among, allowance)
        return self._elementwise(point, among, allowance)

    def _whole_jacobian(self, point: Point, among: Array) -> Survey:
        claims = Claims(point, self._dy(point), each_output=1 < point.y.size <= _MOST_ROWS)
        judge = Judge(point, claims, columns.one_by_one, self._rtol)
        verdicts = judge.judge(np.flatnonzero(among & np.isfinite(point.x)))
        self._excuse_ties(point, verdicts)
        return _by_element(point, verdicts, among)

    def _elementwise(self, point: Point, among: Array, allowance: float) -> Survey | None:
        """None if the function turns out not to be element-wise."""
        judge = Judge(point, Claims(point, self._dy(point)), columns.all_at_once, self._rtol)
        elements = np.flatnonzero(among & np.isfinite(point.x) & point.is_finite)
        verdicts = judge.judge(elements, allowance)
        if verdicts.wrong.any() and not columns.stands_alone(point, int(verdicts.wrong.argmax())):
            return None
        return _by_element(point, verdicts, among)

    def _projections(self, point: Point, outputs: Array, allowance: float) -> Survey:
        projections = Projections(point, self._random, outputs)
        suspects = []
        if projections.not_finite.size and point.is_finite.all():
            element = int(self._random.choice(projections.not_finite))
            suspects.append(Suspect(element, self._dy(point)))
            allowance /= 2
        if found := projections.search(allowance):
            suspects.insert(0, found)
        skipped = projections.skipped
        for suspect in suspects:
            judge = Judge(point, Claims(point, suspect.dy), columns.one_by_one, self._rtol)
            verdicts = judge.judge(np.array([suspect.element]), np.inf if found else 0)
            self._excuse_ties(point, verdicts)
            if verdicts.wrong.any():
                self._add_samples(judge, verdicts)
                return Survey(True, projections.pending, skipped, verdicts)
            # The mismatch is then the sum of many errors, each within the tolerance.
            projections.is_judged |= suspect is found and bool(verdicts.right.any())
            skipped |= verdicts.skipped
        if projections.not_finite.size or not point.is_finite.all():
            skipped.add(Skip.NOT_FINITE)
        return Survey(projections.is_judged, projections.pending, skipped)

    def _add_samples(self, judge: Judge, verdicts: Verdicts) -> None:
        movable = np.flatnonzero((judge.point.scale > 0) & ~verdicts.wrong)
        active = movable[judge.claims.gradients[RANDOM, movable] != 0]
        among = active if active.size >= _SAMPLES else movable
        samples = np.sort(self._random.choice(among, min(_SAMPLES, among.size), replace=False))
        verdicts.expected[:, samples], _ = judge.glance(samples)

    def _excuse_ties(self, point: Point, verdicts: Verdicts) -> None:
        """Moving one of three equal values leaves their median as it is, yet that is a kink."""
        wrong = np.flatnonzero(verdicts.wrong)
        tied = [each for each in wrong if np.count_nonzero(point.x == point.x[each]) > 1]
        if not tied:
            return
        group = np.isin(point.x, point.x[tied])
        step = random_weights(self._random, point.x.size) * point.scale * group
        slopes = point.slopes(step * (2**-10 if point.is_single else 2**-20))
        if (slopes.roughness > 1e-3 * abs(slopes.value) + 1e3 * slopes.rounding).any():
            verdicts.wrong[tied] = False
            verdicts.skipped.add(Skip.KINK)

    def _dy(self, point: Point) -> Array:
        return random_weights(self._random, point.y.size)


def _by_element(point: Point, verdicts: Verdicts, among: Array) -> Survey:
    skipped = verdicts.skipped
    if not (point.is_finite.all() and np.isfinite(point.x).all()):
        skipped.add(Skip.NOT_FINITE)
    found = verdicts if verdicts.wrong.any() else None
    unjudged = among & ~verdicts.right & ~verdicts.wrong
    return Survey(bool(verdicts.right.any()), unjudged, skipped, found)
