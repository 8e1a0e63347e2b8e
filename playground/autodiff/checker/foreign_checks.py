"""What a check must rule out, and must say, where PyTorch or JAX computes part of the function."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from playground.autodiff.checker.input_check import RANDOM, unjudged
from playground.autodiff.checker.point import Point, random_weights, typical_size
from playground.autodiff.checker.report import InputReport
from playground.autodiff.foreign.calls import Call
from playground.autodiff.foreign.derivatives import CutGraphError

_RANDOM = f"{RANDOM} For a module with dropout, call .eval() first."
_HALF = (
    "The function rounds to float16 or bfloat16, which is too coarse for finite differences; let "
    "it compute in the dtype of its inputs."
)
_REORDERED = 1e-5  # of the largest output: sums on a GPU may come in any order
_LOST_IN_HALVES = 2**-14, 2**-6


def check_foreign(
    calls: Sequence[Call], point: Point, check: Callable[[], InputReport]
) -> InputReport:
    if _is_random(point):
        return unjudged(point, _RANDOM)
    try:
        if any(each.gives_halves for each in calls) or _has_a_gradient_in_halves(point):
            return unjudged(point, _HALF)
        found = check()
    except CutGraphError as error:
        return unjudged(point, f"A{str(error)[1:]}.")
    notes = tuple(
        f"{call.name} changes {call.labels[at]} in place; it was given a copy."
        for call in calls
        for at in sorted(call.written)
    )
    return replace(found, notes=notes, is_single=point.is_single)


def _is_random(point: Point) -> bool:
    """Asked before any gradient is, which would raise."""
    point.function.evaluations -= 1  # the budget is for judging
    change = abs(point.value_at(np.zeros_like(point.x)) - point.y)[point.is_finite]
    return bool((change > _REORDERED * abs(point.y[point.is_finite]).max(initial=0)).any())


def _has_a_gradient_in_halves(point: Point) -> bool:
    """Then it is odd in dy, but linear only to about three digits."""
    if not point.is_single:
        return False
    dy = random_weights(np.random.default_rng(0), point.y.size) * point.is_finite
    plain = point.gradient(dy)
    lost = typical_size(point.gradient(1.1 * dy) - 1.1 * plain) / (typical_size(plain) or 1)
    least, most = _LOST_IN_HALVES
    return least < lost < most and np.array_equal(point.gradient(-dy), -plain, equal_nan=True)
