"""Looks at every element of one input's gradient at one point, in the cheapest way that works."""

from dataclasses import dataclass

import numpy as np

from playground.autodiff.checker import columns, stencils
from playground.autodiff.checker.columns import RANDOM, Claims
from playground.autodiff.checker.judge import Judge, Verdicts
from playground.autodiff.checker.point import Point, random_weights
from playground.autodiff.checker.projection import Projections
from playground.autodiff.checker.report import Skip
from playground.autodiff.checker.ties import excuse_ties
from playground.eager.dtypes import Array

_MOST_ROWS = 128  # of a Jacobian that is taken row by row; more outputs share random dys
_SAMPLES = 6  # elements measured beside a suspect, to tell the cause


@dataclass(frozen=True)
class Survey:
    is_judged: bool  # whether anything was found right
    open: Array  # elements, or under projections outputs, that were not judged or not sharply
    skipped: set[Skip]
    verdicts: Verdicts | None = None  # if something is wrong
    is_loose: bool = False  # whether rounding could have hidden a wrong element in many places
    is_contradicted: bool = False  # whether a projection disagreed, and no element was to blame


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
        dy = self._dy(point)
        claims = Claims(point, dy, np.eye(dy.size) if 1 < dy.size <= _MOST_ROWS else self._more(dy))
        judge = Judge(point, claims, columns.one_by_one, self._rtol)
        verdicts = judge.judge(np.flatnonzero(among & np.isfinite(point.x)))
        excuse_ties(point, verdicts, verdicts.wrong, self._random)
        return _by_element(point, verdicts, among)

    def _elementwise(self, point: Point, among: Array, allowance: float) -> Survey | None:
        """None if the function turns out not to be element-wise."""
        judge = Judge(point, Claims(point, self._dy(point)), columns.all_at_once, self._rtol)
        elements = np.flatnonzero(among & np.isfinite(point.x) & point.is_finite)
        verdicts = judge.judge(elements, allowance)
        # An element that disagreed while all moved may have been pushed by another.
        doubted = verdicts.wrong if verdicts.wrong.any() else verdicts.suspect
        if doubted.any() and not columns.stands_alone(point, int(doubted.argmax())):
            return None
        return _by_element(point, verdicts, among)

    def _projections(self, point: Point, outputs: Array, allowance: float) -> Survey:
        def accuse(element: int, dy: Array, allowance: float = np.inf) -> Verdicts:
            judge = Judge(point, Claims(point, dy, self._more(dy)), columns.one_by_one, self._rtol)
            verdicts = judge.judge(np.array([element]), allowance)
            excuse_ties(point, verdicts, verdicts.wrong | verdicts.right, self._random)
            return self._with_more_measured(judge, verdicts) if verdicts.wrong.any() else verdicts

        tests = Projections(point, self._random, self._rtol, accuse)
        # No projection can hold a claim that is not finite, so one of those is judged by itself.
        not_finite = np.flatnonzero(~np.isfinite(tests.claim))
        if not_finite.size and point.is_finite.all():
            tests.conviction = accuse(int(self._random.choice(not_finite)), tests.dy, 0)
            allowance -= 4
        if not (tests.conviction and tests.conviction.wrong.any()):
            tests.conviction = None
            tests.search(outputs, allowance)
        if not_finite.size or not (point.is_finite.all() and point.scale.all()):
            tests.skipped.add(Skip.NOT_FINITE)
        return Survey(
            tests.is_judged,
            tests.pending,
            tests.skipped,
            tests.conviction,
            is_loose=tests.is_loose,
            is_contradicted=tests.is_contradicted,
        )

    def _with_more_measured(self, judge: Judge, verdicts: Verdicts) -> Verdicts:
        """One element is wrong. Others make the error map, and tell the cause."""
        point = judge.point
        if stencil := stencils.guess_stencil(point, int(verdicts.wrong.argmax())):
            claims = Claims(point, self._dy(point))
            whole = Judge(point, claims, stencil, self._rtol).glance(np.flatnonzero(point.scale))
            excuse_ties(point, whole, whole.wrong, self._random)
            if whole.wrong.any() and stencils.bears_out(
                point, claims, whole.expected, self._random
            ):
                return whole
        movable = np.flatnonzero((point.scale > 0) & ~verdicts.wrong)
        active = movable[judge.claims.gradients[RANDOM, movable] != 0]
        among = active if active.size >= _SAMPLES else movable
        samples = np.sort(self._random.choice(among, min(_SAMPLES, among.size), replace=False))
        seen = judge.glance(samples)
        verdicts.right[samples] = seen.right[samples]
        verdicts.expected[:, samples] = seen.expected[:, samples]
        return verdicts

    def _more(self, dy: Array) -> list[Array]:
        """With other signs, since an element's terms can happen to cancel for one dy."""
        return [dy * self._random.choice([-1, 1], dy.size) for _ in range(2)]

    def _dy(self, point: Point) -> Array:
        return random_weights(self._random, point.y.size)


def _by_element(point: Point, verdicts: Verdicts, among: Array) -> Survey:
    skipped = verdicts.skipped
    if not (point.is_finite.all() and np.isfinite(point.x).all()):
        skipped.add(Skip.NOT_FINITE)
    found = verdicts if verdicts.wrong.any() else None
    unjudged = among & ~verdicts.right & ~verdicts.wrong
    is_loose = bool(Skip.ROUNDING in skipped and unjudged.mean() > 0.5)
    return Survey(bool(verdicts.right.any()), unjudged, skipped, found, is_loose)
