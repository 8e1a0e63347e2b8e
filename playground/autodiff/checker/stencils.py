"""Measures a whole gradient when each element moves only the outputs around it, as in a blur.

Elements far enough apart are moved together. That is too dear for every check, but once a gradient
is known to be wrong it shows everywhere that it is.
"""

import math
from dataclasses import dataclass

import numpy as np

from playground.autodiff.checker.columns import RANDOM, Claims, Estimates, moved_outputs
from playground.autodiff.checker.point import Point, norm, random_weights
from playground.eager.dtypes import Array

_MOST_GROUPS = 81
_MOST_WORK = 2**21  # groups times elements


@dataclass(frozen=True)
class Stencil:
    reach: tuple[int, ...]  # along each axis, from an element to the farthest output that it moves

    def __call__(self, point: Point, claims: Claims, elements: Array, steps: Array) -> Estimates:
        periods = tuple(2 * each + 1 for each in self.reach)
        offsets, rows = np.zeros(point.shape), len(claims.dys)
        offsets.flat[elements] = steps
        sums = np.zeros((rows + 3, *point.shape))
        for corner in np.ndindex(periods):
            group = tuple(slice(at, None, by) for at, by in zip(corner, periods, strict=True))
            if not offsets[group].any():
                continue
            offset = np.zeros(point.shape)
            offset[group] = offsets[group]
            slopes = point.slopes(offset.ravel())
            sizes = [abs(slopes.value), slopes.roughness, slopes.rounding]
            terms = np.vstack([claims.dys * slopes.value, *sizes]).reshape(sums.shape)
            for axis, (at, reach) in enumerate(zip(corner, self.reach, strict=True)):
                starts = np.arange(at, point.shape[axis], periods[axis]) - reach
                terms = np.add.reduceat(terms, starts.clip(0), axis + 1) if reach else terms
            sums[:, *group] = terms
        found = sums.reshape(rows + 3, -1).take(elements, 1) / steps
        size, roughness, rounding = found[rows:, None] * abs(claims.dys).max(1, keepdims=True)
        return Estimates(found[:rows], size, roughness, rounding, rounding)


def guess_stencil(point: Point, element: int) -> Stencil | None:
    """From the outputs that this element and the middle one move. None if it would be too dear."""
    if point.shape != point.output_shape:
        return None
    reach = np.zeros(len(point.shape), int)
    for at in (np.unravel_index(element, point.shape), tuple(n // 2 for n in point.shape)):
        chosen = np.zeros(point.shape, bool)
        chosen[at] = True
        moved = np.argwhere(moved_outputs(point, chosen.ravel()).reshape(point.shape))
        reach = np.maximum(reach, abs(moved - at).max(0, initial=0))
    groups = math.prod(2 * reach + 1)
    is_cheap = groups <= _MOST_GROUPS and groups * point.x.size <= _MOST_WORK
    return Stencil(tuple(reach.tolist())) if is_cheap else None


def bears_out(point: Point, claims: Claims, expected: Array, random: np.random.Generator) -> bool:
    """Whether a gradient that was measured with a guessed stencil passes a projection itself."""
    is_known = np.isfinite(expected[RANDOM])
    step = point.exact(random_weights(random, point.x.size) * point.scale * is_known * 2**-22)
    terms = (expected[RANDOM] * step)[is_known]
    measured = claims.dys[RANDOM] * point.slopes(step).value
    return bool(abs(measured[point.is_finite].sum() - terms.sum()) <= 1e-5 * norm(terms))
