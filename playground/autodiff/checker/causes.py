"""Names the usual reasons for a wrong gradient. Each must explain all that was measured."""

import math

import numpy as np

from playground.autodiff.checker.columns import RANDOM, Claims
from playground.autodiff.checker.judge import Verdicts
from playground.autodiff.checker.point import Point, norm, typical_size
from playground.eager.dtypes import Array


def likely_cause(point: Point, verdicts: Verdicts) -> str | None:
    claims = verdicts.claims
    got, expected = claims.gradients[RANDOM], verdicts.expected[RANDOM]
    known = np.isfinite(expected) & (np.isfinite(got) | verdicts.wrong)
    if not np.isfinite(got[verdicts.wrong]).all():
        return "The rule is not finite where the function is smooth: look for 0 / 0 or 0 * inf."
    if not np.nan_to_num(claims.gradients).any():
        return f"{'It' if point.subject.order else 'The gradient'} is zero everywhere."

    def explains(mended: Array) -> bool:
        return _agree(mended[known], expected[known], point)

    ratio = _ratio(got[known], expected[known])
    if (forgotten := _forgotten_dy(point, claims, verdicts)) is not None:
        return forgotten
    if explains(-got):
        return "The sign is flipped."
    if np.count_nonzero(expected[known]) > 1 and ratio and explains(got / ratio):
        digits = max(4, 2 - math.floor(math.log10(abs(ratio - 1) or 1)))
        return f"It is off by a constant factor: {ratio:.{digits}g} times what it should be."
    if any(map(explains, _transposes(got.reshape(point.shape)))):
        return "The result is transposed."
    if _is_jacobian_untransposed(point, claims):
        return (
            "The rule sends dy forward through the op, not backward: a matrix needs to be "
            "transposed, or a filter or a shift reversed."
        )
    return None


def _forgotten_dy(point: Point, claims: Claims, verdicts: Verdicts) -> str | None:
    """A gradient is linear in dy, so a dy of zeros must give zeros."""
    unweighted = point.gradient(np.zeros_like(point.y))[verdicts.wrong]
    if not np.nan_to_num(unweighted).any():
        return None
    if np.array_equal(unweighted, claims.gradients[RANDOM, verdicts.wrong]):
        return "The rule does not multiply by dy."
    return "A term of the rule is not multiplied by dy."


def _ratio(got: Array, expected: Array) -> float:
    at = abs(expected).argmax()
    return float(got[at] / expected[at]) if expected[at] else 0.0


def _transposes(got: Array) -> list[Array]:
    """Mended for swapped last axes, either way; and for all axes reversed."""
    if got.ndim < 2:
        return []
    swapped = got.swapaxes(-1, -2)
    return [each.ravel() for each in (swapped, got.reshape(swapped.shape).swapaxes(-1, -2), got.T)]


def _is_jacobian_untransposed(point: Point, claims: Claims) -> bool:
    if point.shape != point.output_shape:
        return False
    step = (typical_size(point.scale) or 1.0) * (2**-8 if point.is_single else 2**-20)
    forward = point.slopes(step * claims.dys[RANDOM]).value / step
    return _agree(claims.gradients[RANDOM], forward, point)


def _agree(got: Array, expected: Array, point: Point) -> bool:
    rtol = 1e-2 if point.is_single else 1e-4
    floor = typical_size(expected) or norm(expected)
    return bool((abs(got - expected) <= rtol * (abs(expected) + floor)).all())
