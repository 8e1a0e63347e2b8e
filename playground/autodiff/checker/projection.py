"""Tests every element of a large gradient at once, along random directions.

It only names suspects. Whether one is wrong is for the judge.
"""

from dataclasses import dataclass

import numpy as np

from playground.autodiff.checker.point import Point, Slopes, norm, random_weights, typical_size
from playground.autodiff.checker.report import Skip
from playground.eager.dtypes import Array

# Steps are 2 ** -exponent of an element's scale: the usual one, one for when that meets kinks, and
# ones for when it drowns in rounding.
_USUAL, _FINER, _COARSER = 20, (23,), (13, 7)
_IN_FLOAT32 = (8, 5, 12)
_SHARP = 4e-3  # a mismatch of so much of a typical term must show, for no one element to hide
_LOOSE = 3e-2  # and of so much of all terms together, for the test to say anything
_MOST_STRETCH = 64  # of the step of an element whose gradient is small


@dataclass(frozen=True)
class Suspect:
    element: int
    dy: Array  # for which it disagrees


class Projections:
    """Tries steps until every output has been tested sharply, or there is a suspect."""

    def __init__(self, point: Point, random: np.random.Generator, outputs: Array) -> None:
        self._point, self._random = point, random
        self._dy = random_weights(random, point.y.size) * point.is_finite
        self.pending = outputs & point.is_finite  # outputs that no sharp test has covered
        self.is_judged = False  # whether any test passed, if only a loose one
        self.skipped: set[Skip] = set()

        claim = point.gradient(self._dy)
        self.not_finite = np.flatnonzero(~np.isfinite(claim))
        # Small elements get long steps, so that each adds about as much to the projection.
        stretch = np.clip(typical_size(claim * point.scale) / abs(claim * point.scale), 1, None)
        self._stretch = np.where(claim != 0, np.minimum(stretch, _MOST_STRETCH), 1.0)
        self._stretch[~np.isfinite(self._stretch)] = 1
        self._stretch[self.not_finite] = 0

    def search(self, allowance: float) -> Suspect | None:
        point = self._point
        limit = point.function.evaluations + allowance
        first, *others = _IN_FLOAT32 if point.is_single else (_USUAL,)
        plan = [(point.scale, first)]
        for attempt, (scale, exponent) in enumerate(plan):
            if not self.pending.any() or (attempt and point.function.evaluations + 4 > limit):
                break
            step = random_weights(self._random, point.x.size) * scale * 2.0**-exponent
            step *= self._stretch if exponent >= _USUAL else self._stretch > 0
            step = np.nan_to_num(point.x + step - point.x)  # as it will be after rounding
            slopes = point.slopes(step)
            if suspect := self._test(step, slopes):
                return suspect
            if not attempt:
                plan += self._plan(slopes, first, others)
        if not self.pending.any():
            self.skipped.clear()
        return None

    def _plan(self, slopes: Slopes, first: int, others: list[int]) -> list[tuple[Array, int]]:
        """The steps to try next, given how the first one fared."""
        point = self._point
        is_rough = ~(slopes.roughness <= 1e3 * slopes.rounding)[self.pending]
        if not np.isfinite(slopes.roughness[self.pending]).all():
            self.skipped.add(Skip.NOT_FINITE)
        elif is_rough.size:
            self.skipped.add(Skip.KINK if is_rough.any() else Skip.ROUNDING)
        exponents = others or ([*_FINER, *_COARSER] if is_rough.any() else [*_COARSER])
        plan = [(point.scale, exponent) for exponent in exponents]
        for sizes in point.other_scales:
            if sizes.any():
                # 1 serves if all elements are far from it; x itself if the step was too long.
                is_likely = sizes.all() or is_rough.any()
                scale = np.where(sizes > 0, sizes, point.scale)
                plan.insert(1 if is_likely else len(plan), (scale, min(first, 16)))
        return plan

    def _test(self, step: Array, slopes: Slopes) -> Suspect | None:
        """Tests the smooth outputs; and if there are others, all that are not plainly broken."""
        typical = typical_size(slopes.value[self.pending])
        size = np.maximum(abs(slopes.value), typical)
        noise = slopes.roughness + slopes.rounding
        smooth = self.pending & (slopes.roughness <= 1e-6 * size + 10 * slopes.rounding)
        usable = self.pending & (noise <= _LOOSE * size) & (size < np.inf)
        if not typical:
            usable = smooth = self.pending & (slopes.roughness == 0)
        elif (smooth & usable).any():
            smooth &= usable
        # An output with a far steeper slope than the rest must not drown them.
        dy = self._dy / np.maximum(size / (10 * typical or np.inf), 1)
        for outputs in [smooth] if np.array_equal(smooth, usable) else [smooth, usable]:
            if outputs.any() and (found := self._test_outputs(step, slopes, outputs, dy)):
                return found
        return None

    def _test_outputs(
        self, step: Array, slopes: Slopes, outputs: Array, weights: Array
    ) -> Suspect | None:
        point, weights = self._point, np.where(outputs, weights, 0.0)
        noise = norm((weights * (slopes.roughness + slopes.rounding))[outputs])
        for dy in (weights, -weights):
            terms = np.nan_to_num(point.gradient(dy) * step, nan=0, posinf=0, neginf=0)
            mismatch = _weighted_sum(dy, slopes.value) - terms.sum()
            # The second term is for constants that were rounded to float32.
            limit = 3 * noise + 2e-7 * norm(terms)
            if abs(mismatch) > limit:
                if abs(mismatch) > 10 * limit or self._recurs(step, dy, terms, mismatch):
                    return Suspect(self._bisect(step, dy, terms, mismatch), dy)
                limit = abs(mismatch)
        is_flat = not terms.any() and not slopes.value[outputs].any()
        self.is_judged |= is_flat or limit <= _LOOSE * norm(terms)
        if is_flat or limit <= _SHARP * typical_size(terms):
            self.pending = self.pending & ~outputs
        return None

    def _recurs(self, step: Array, dy: Array, terms: Array, mismatch: float) -> bool:
        """Whether a mismatch near the noise is there for twice the step too. Bisection is dear."""
        again = _weighted_sum(dy, self._point.slopes(2 * step).value) / 2 - terms.sum()
        return bool(abs(again - mismatch) < abs(mismatch) / 3)

    def _bisect(self, step: Array, dy: Array, terms: Array, mismatch: float) -> int:
        """Follows the half with more of the mismatch, down to one element."""
        low, high = 0, step.size
        while high - low > 1:
            middle = (low + high) // 2
            part = np.zeros_like(step)
            part[low:middle] = step[low:middle]
            change = self._point.value_at(part) - self._point.value_at(-part)
            lower = _weighted_sum(dy, change) / 2 - terms[low:middle].sum()
            if abs(lower) >= abs(mismatch - lower):
                high, mismatch = middle, lower
            else:
                low, mismatch = middle, mismatch - lower
        return low


def _weighted_sum(weights: Array, values: Array) -> float:
    return float(np.sum(np.where(weights != 0, weights * values, 0.0)))
