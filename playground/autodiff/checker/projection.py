"""Tests every element of a large gradient at once, along random directions.

A mismatch only leads to a suspect. Whether that is wrong is for the judge.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from playground.autodiff.checker.judge import Verdicts
from playground.autodiff.checker.point import Point, Slopes, norm, random_weights, typical_size
from playground.autodiff.checker.report import Skip
from playground.eager.dtypes import Array


class _Exponents(NamedTuple):
    """Steps are 2 ** -exponent of an element's scale."""

    first: int  # short, so that it seldom meets a kink
    after_a_kink: tuple[int, ...]  # or after rounding so coarse that it looks like one
    after_rounding: tuple[int, ...]
    at_another_scale: int
    for_drowned_elements: tuple[int, ...]


_IN_FLOAT64 = _Exponents(22, (24, 14, 24, 7), (14, 7), 16, (17, 12, 7))
_IN_FLOAT32 = _Exponents(8, (12,), (5,), 8, (5,))
_SHARP = 5e-3  # an element is covered once so much of its own term would show
_LOOSE = 3e-2  # a test says something if so much of all its terms together would
_TOO_SMALL = 1e-4  # of the typical gradient: the judge could not tell 1% of this
_CONSTANTS = 2e-7  # the relative error of a rule whose constants were rounded to float32


class Projections:
    """`accuse(element, dy)` has one element judged."""

    def __init__(
        self,
        point: Point,
        random: np.random.Generator,
        rtol: float,
        accuse: Callable[[int, Array], Verdicts],
    ) -> None:
        self._point, self._random, self._rtol, self._accuse = point, random, rtol, accuse
        self.dy = random_weights(random, point.y.size) * point.is_finite
        self.claim = point.gradient(self.dy)
        self._claims_flat = bool((abs(self.claim) <= point.negligible).all())
        self._movable = np.isfinite(self.claim) & (point.scale > 0)
        self._noticeable = self._movable & (abs(self.claim) > _TOO_SMALL * typical_size(self.claim))
        self._weak = self._noticeable.copy()  # elements in which 1% would not have shown so far
        self._unexplained = np.zeros(point.y.size, bool)  # outputs of a test that failed
        self._exponents = _IN_FLOAT32 if point.is_single else _IN_FLOAT64
        self._limit = 0.0  # of the count of evaluations
        self._is_over = False

        self.pending = point.is_finite.copy()  # outputs that no sharp test has covered
        # Whether any test passed, if only a loose one. An empty output needs none.
        self.is_judged = not (point.y.size or self.claim.any())
        self.conviction: Verdicts | None = None
        self.skipped: set[Skip] = set()

    @property
    def is_loose(self) -> bool:
        """Whether a few wrong elements could well have gone unseen."""
        is_blind = self._weak.sum() > 0.1 * self._noticeable.sum()
        return bool(is_blind or (self._unexplained & self.pending).any())

    @property
    def is_contradicted(self) -> bool:
        """Whether most outputs failed a test and passed no other, with no element to blame."""
        return bool(2 * (self._unexplained & self.pending).sum() > self._point.is_finite.sum())

    def search(self, outputs: Array, allowance: float) -> None:
        """Tries steps until these outputs are covered, and then the elements that were drowned."""
        point = self._point
        self.pending &= outputs
        self._limit = point.function.evaluations + allowance
        plan = [(point.scale, self._exponents.first)]
        for attempt, (scale, exponent) in enumerate(plan):
            if not self.pending.any() or (attempt and self._must_stop()):
                break
            step, slopes = self._slopes(scale * self._movable * 2.0**-exponent)
            self._test(step, slopes, self.pending)
            if not attempt and self.pending.any():
                plan += self._plan(slopes)
        if not self.pending.any():
            self.skipped.clear()
        if (covered := outputs & point.is_finite & ~self.pending).any():
            self._search_the_drowned(covered)

    def _search_the_drowned(self, outputs: Array) -> None:
        """Moves only the elements whose terms were too small to matter, and by longer steps."""
        for exponent in self._exponents.for_drowned_elements:
            for _ in range(2):  # the second is for when the first meets a kink
                if not self._weak.any() or self._must_stop():
                    return
                step, slopes = self._slopes(self._point.scale * self._weak * 2.0**-exponent)
                self._test(step, slopes, outputs & (slopes.value != 0))
                if not _rough(slopes)[outputs].any():
                    break

    def _must_stop(self) -> bool:
        return self._is_over or self._point.function.evaluations + 4 > self._limit

    def _slopes(self, sizes: Array) -> tuple[Array, Slopes]:
        step = self._point.exact(random_weights(self._random, sizes.size) * sizes)
        return step, self._point.slopes(step)

    def _plan(self, slopes: Slopes) -> list[tuple[Array, int]]:
        """The steps to try next, given how the first one fared."""
        point, exponents = self._point, self._exponents
        is_rough = _rough(slopes)[self.pending].any()
        if not np.isfinite(slopes.roughness[self.pending]).all():
            self.skipped.add(Skip.NOT_FINITE)
        else:
            self.skipped.add(Skip.KINK if is_rough else Skip.ROUNDING)
        others = exponents.after_a_kink if is_rough else exponents.after_rounding
        plan = [(point.scale, exponent) for exponent in others]
        unit, own = (np.where(sizes > 0, sizes, point.scale) for sizes in point.other_scales)
        exponent = exponents.at_another_scale
        if (own != point.scale).any() and is_rough:
            plan.insert(0 if Skip.NOT_FINITE in self.skipped else len(plan), (own, exponent))
        if (unit != point.scale).any():
            plan.insert(1, (unit, exponent))
        return plan

    def _test(self, step: Array, slopes: Slopes, outputs: Array) -> None:
        """Tests the smooth outputs; and if there are others, all that are not plainly broken."""
        outputs = outputs & np.isfinite(slopes.roughness)
        typical = typical_size(slopes.value[outputs])
        size = np.maximum(abs(slopes.value), typical)
        smooth = outputs & (slopes.roughness <= 1e-6 * size + 10 * slopes.rounding)
        usable = outputs & (slopes.roughness + slopes.rounding <= _LOOSE * size)
        if self._claims_flat:
            usable = outputs
        smooth &= usable
        # An output with a far steeper slope than the rest must not drown them.
        weights = self.dy / np.maximum(size / (10 * typical or np.inf), 1)
        for chosen in [smooth] if np.array_equal(smooth, usable) else [smooth, usable]:
            if chosen.any() and not self._is_over:
                self._test_outputs(step, slopes, np.where(chosen, weights, 0.0))

    def _test_outputs(self, step: Array, slopes: Slopes, weights: Array) -> None:
        outputs = weights != 0
        noise = norm((weights * (slopes.roughness + slopes.rounding))[outputs])
        unseen = 0.0  # the largest error that this test would let through
        for dy in (weights, -weights):
            claim = self._point.gradient(dy)
            claim = np.where(np.isfinite(claim), claim, 0.0)
            terms = claim * step
            mismatch = _weighted_sum(dy, slopes.value) - terms.sum()
            limit = max(3 * noise + _CONSTANTS * norm(terms), unseen)
            # The noise of outputs that were picked for looking smooth is underrated.
            is_plain = abs(mismatch) > 10 * limit and outputs.all()
            is_real = is_plain or (
                abs(mismatch) > limit and self._recurs(step, dy, claim, mismatch)
            )
            if is_real and not self._is_tolerable(step, dy, terms, mismatch):
                return
            unseen = max(limit, 1.01 * abs(mismatch))
        change = norm(slopes.value[outputs])
        is_still = change == 0 and typical_size(step) > 1e-8
        is_flat = self._claims_flat and (
            is_still or change + noise <= self._point.negligible * norm(step)
        )
        self.is_judged |= bool(is_flat or unseen <= _LOOSE * norm(terms))
        self._weak &= (unseen > _SHARP * abs(terms)) & (not is_flat)
        if is_flat or unseen <= _SHARP * typical_size(terms):
            self.pending = self.pending & ~outputs

    def _recurs(self, step: Array, dy: Array, claim: Array, mismatch: float) -> bool:
        """Whether the mismatch is there for a shorter step too, before paying for a bisection."""
        shorter = self._point.exact(0.7 * step)
        again = _weighted_sum(dy, self._point.slopes(shorter).value) - (claim * shorter).sum()
        return bool(abs(again / 0.7 - mismatch) < abs(mismatch) / 2)

    def _is_tolerable(self, step: Array, dy: Array, terms: Array, mismatch: float) -> bool:
        """Whether the mismatch is only the sum of many errors, each within the tolerance."""
        verdicts = self._accuse(self._bisect(step, dy, terms, mismatch), dy)
        is_tolerable = verdicts.right.any() and abs(mismatch) <= 3 * self._rtol * norm(terms)
        if verdicts.wrong.any():
            self.conviction = verdicts
        # Other steps would meet the same kink; the points beside this one will not.
        self._is_over = bool(is_tolerable or self.conviction or Skip.KINK in verdicts.skipped)
        if not self._is_over:
            self._unexplained |= dy != 0
        self.skipped |= verdicts.skipped
        return bool(is_tolerable)

    def _bisect(self, step: Array, dy: Array, terms: Array, mismatch: float) -> int:
        """Follows the half with more of the mismatch, down to one element."""
        elements = np.flatnonzero(step)
        while elements.size > 1:
            lower, upper = np.array_split(elements, 2)
            part = np.zeros_like(step)
            part[lower] = step[lower]
            change = self._point.value_at(part) - self._point.value_at(-part)
            in_lower = _weighted_sum(dy, change) / 2 - terms[lower].sum()
            if abs(in_lower) >= abs(mismatch - in_lower):
                elements, mismatch = lower, in_lower
            else:
                elements, mismatch = upper, mismatch - in_lower
        return int(elements[0])


def _rough(slopes: Slopes) -> Array:
    """Which outputs are not finite, or rougher than rounding explains."""
    rounding = np.maximum(slopes.rounding, typical_size(slopes.rounding))
    return np.asarray(~(slopes.roughness <= 1e3 * rounding))


def _weighted_sum(weights: Array, values: Array) -> float:
    return float(np.sum(np.where(weights != 0, weights * values, 0.0)))
