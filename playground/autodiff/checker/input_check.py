"""Checks the gradient by one input: picks the elements to look at, and has each judged."""

from contextlib import suppress
from dataclasses import dataclass, field, replace

import numpy as np

from playground.autodiff.checker.differences import Point, typical_size
from playground.autodiff.checker.judge import Judge, Wrong
from playground.eager.dtypes import Array

_JUDGE_ALL_UP_TO = 128
_SAMPLES = 4
_SAMPLES_WITHOUT_PROJECTION = 64
_PROJECTION_STEPS = (1e-6, 1e-4)  # the second is for long sums, whose rounding drowns the first
_SMOOTH = 1e-6  # the most roughness, relative to the slope, at which an output joins a projection
_LARGEST_NOISE = 1e-3  # relative to a typical slope, for a projection to be worth anything
_NUDGE = 1e-4  # relative to x: far enough off a kink that the first step does not reach it


@dataclass
class Findings:
    wrong: list[Wrong] = field(default_factory=list)
    judged: bool = False  # whether anything was
    skipped: bool = False  # whether anything was a kink, a jump or not finite
    sampled: bool = False  # whether most elements went unseen


def check_input(point: Point, rtol: float, random: np.random.Generator) -> Findings:
    findings = _Check(point, rtol, random).run()
    # Zeros and ties in the data sit exactly on kinks, where a wrong gradient could hide.
    for side in (1, -1):
        if findings.skipped and not findings.wrong:
            offset = side * _NUDGE * point.scale * random.uniform(0.5, 1.5, point.x.size)
            with suppress(IndexError):
                nearby = _Check(point.moved(offset), rtol, random).run()
                findings.wrong = [replace(each, is_nudged=True) for each in nearby.wrong]
                findings.sampled &= nearby.sampled
    return findings


class _Check:
    def __init__(self, point: Point, rtol: float, random: np.random.Generator) -> None:
        self._point = point
        self._random = random
        self._dy = self._random_weights(point.y.shape)
        self._judge = Judge(point, self._dy, rtol)
        self._findings = Findings()

    def run(self) -> Findings:
        size = self._point.x.size
        for element in range(size) if size <= _JUDGE_ALL_UP_TO else self._suspects():
            verdict = self._judge.element(element)
            self._findings.judged |= verdict != "unclear"
            self._findings.skipped |= verdict == "unclear"
            if isinstance(verdict, Wrong):
                self._findings.wrong.append(verdict)
        return self._findings

    def _random_weights(self, shape: tuple[int, ...]) -> Array:
        """Of either sign and never near 0, so that no element goes unseen."""
        signed = self._random.uniform(-1, 1, shape)
        return np.asarray(signed + np.copysign(0.5, signed))

    def _sample(self, among: Array, count: int = _SAMPLES) -> list[int]:
        elements = np.flatnonzero(among)
        return self._random.choice(elements, count).tolist() if elements.size else []

    def _suspects(self) -> list[int]:
        """The element that a search turns up, a few that are not finite, and a few others."""
        point, is_finite = self._point, np.isfinite(self._judge.gradient)
        picks = self._search(is_finite) + self._sample(~is_finite)
        if point.y.shape == point.x.shape:
            picks += self._sample(~is_finite & np.isfinite(point.y).ravel())
        count = _SAMPLES_WITHOUT_PROJECTION if self._findings.sampled else _SAMPLES
        return list(dict.fromkeys(picks + self._sample(is_finite, count)))

    def _search(self, among: Array) -> list[int]:
        """Tests all these elements at once along a random direction, and bisects if that fails."""
        point = self._point
        direction = self._random_weights(among.shape) * point.scale * among
        for step in _PROJECTION_STEPS:
            found = point.slopes(direction, step)
            # Each output gets a weight that evens out the slopes, or none if it is not smooth.
            size = np.maximum(np.abs(found.value), typical_size(found.value) or 1.0)
            smooth = found.roughness <= _SMOOTH * size + 10 * found.rounding
            dy = np.where(smooth, self._dy / size, 0.0)
            noise = np.linalg.norm(np.where(smooth, dy * (found.roughness + found.rounding), 0.0))
            if smooth.any() and noise < _LARGEST_NOISE:
                break
        else:
            self._findings.sampled = True
        self._findings.skipped |= not smooth.all()
        if self._findings.sampled:
            return []

        terms = np.nan_to_num(point.gradient(dy) * direction, nan=0, posinf=0, neginf=0)
        mismatch = _weighted_sum(dy, found.value) - terms.sum()
        if abs(mismatch) > 2 * noise:
            return [self._bisect(step * direction, dy, step * terms, step * mismatch)]
        self._findings.judged = True
        return []

    def _bisect(self, offset: Array, dy: Array, terms: Array, mismatch: float) -> int:
        """Follows the half with more of the mismatch, down to one element."""
        low, high = 0, offset.size
        while high - low > 1:
            middle = (low + high) // 2
            part = np.zeros_like(offset)
            part[low:middle] = offset[low:middle]
            change = self._point.value_at(part) - self._point.value_at(-part)
            lower = _weighted_sum(dy, change) / 2 - terms[low:middle].sum()
            if abs(lower) >= abs(mismatch - lower):
                high, mismatch = middle, lower
            else:
                low, mismatch = middle, mismatch - lower
        return low


def _weighted_sum(weights: Array, values: Array) -> float:
    return float(np.sum(weights * values, where=weights != 0))
