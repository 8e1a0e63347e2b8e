"""Measures elements of a gradient by finite differences: columns of the Jacobian, times each dy."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from playground.autodiff.checker.point import Point, typical_size
from playground.eager.dtypes import Array

ONES, RANDOM = 0, 1  # the first two rows of `Claims.dys`


class Claims:
    """What autodiff gives, with a row for each dy.

    People expect the numbers for a dy of ones, but those hide a forgotten dy. So a random one and
    its negative follow, and then any others.
    """

    def __init__(self, point: Point, random_dy: Array, others: Iterable[Array] = ()) -> None:
        self.dys = np.vstack([np.ones_like(random_dy), random_dy, -random_dy, *others])
        self.dys[:, ~point.is_finite] = 0
        self.gradients = np.stack([point.gradient(dy) for dy in self.dys])
        self.typical = typical_size(self.gradients[RANDOM])


@dataclass(frozen=True)
class Estimates:
    """A row for each dy, and a column for each element. NaN where the function is not finite."""

    value: Array
    size: Array  # of the terms, which may cancel in `value`
    roughness: Array
    rounding: Array  # of the outputs that moved
    absorbed: Array  # what all outputs could have lost to rounding, whether they moved or not


# From a point, its claims, some elements, and a step for each.
Measure: TypeAlias = Callable[[Point, Claims, Array, Array], Estimates]


def one_by_one(point: Point, claims: Claims, elements: Array, steps: Array) -> Estimates:
    """For any function, at four evaluations an element."""
    table = np.full((5, len(claims.dys), elements.size), np.nan)
    squared_dys = np.square(claims.dys)
    not_finite = np.flatnonzero(~point.is_finite)
    for column, (element, step) in enumerate(zip(elements, steps, strict=True)):
        offset = np.zeros_like(point.x)
        offset[element] = step
        slopes = point.slopes(offset)
        terms = np.stack([slopes.value, slopes.roughness, slopes.rounding, slopes.rounding])
        terms[:, not_finite] = 0
        value, roughness, rounding, _ = terms
        moved = (value != 0) | (roughness != 0)
        if not np.isfinite(terms).all() or _may_reach_non_finite(point, claims, element, moved):
            continue
        if moved.any():
            rounding *= moved
            rounding += point.precision * abs(point.x[element] / step) * abs(value)
        unit = np.abs(terms).max(1, keepdims=True, initial=1e-300)  # squares must not overflow
        table[0, :, column] = claims.dys @ value
        table[1:, :, column] = unit * np.sqrt(np.square(terms / unit) @ squared_dys.T)
        table[2, ONES, column] = roughness.sum()  # with no random signs, errors can add up
    return Estimates(*table / steps)


def all_at_once(point: Point, claims: Claims, elements: Array, steps: Array) -> Estimates:
    """For an element-wise function, at four evaluations in all."""
    offset = np.zeros_like(point.x)
    offset[elements] = steps
    slopes = point.slopes(offset, elements)
    dys = claims.dys.take(elements, 1) / steps
    value, weights = slopes.value, np.abs(dys)
    rounding = slopes.rounding + point.precision * abs(point.x[elements] / steps * value)
    value, rounding = dys * value, weights * rounding
    return Estimates(value, abs(value), weights * slopes.roughness, rounding, rounding)


def seems_elementwise(point: Point, random: np.random.Generator) -> bool:
    """Whether moving a random half of the elements leaves the other outputs as they were."""
    if point.y.size != point.x.size:
        return False
    chosen = random.random(point.x.size) < 0.5
    return not moved_outputs(point, chosen)[~chosen].any()


def stands_alone(point: Point, element: int) -> bool:
    """Whether the element moves no output but its own, and no other element moves that."""
    own = np.arange(point.x.size) == element
    return not (moved_outputs(point, own)[~own].any() or moved_outputs(point, ~own)[element])


def moved_outputs(point: Point, chosen: Array) -> Array:
    # Steps that differ, are too long to be rounded away, and lead away from 0, where domains end.
    steps = np.copysign(np.maximum(point.scale, 1), point.x) * np.linspace(
        2**-8, 2**-7, point.x.size
    )
    return np.asarray((point.value_at(steps * chosen) != point.y) & point.is_finite)


def _may_reach_non_finite(point: Point, claims: Claims, element: int, moved: Array) -> bool:
    """Differences cannot show whether the element does, and its gradient may then be anything."""
    if point.is_finite.all():
        return False
    # One of several outputs, or a gradient, may well ignore the input, or have its size by chance.
    is_ignored = point.is_finite.any() and not (moved.any() or claims.gradients[:, element].any())
    if is_ignored and not point.is_whole:
        return False
    is_lined_up = point.is_whole or point.shape == point.output_shape
    if is_lined_up and moved.size == point.x.size and moved[element] and moved.sum() == 1:
        return False
    return not (moved.any() and np.isfinite(claims.gradients[RANDOM, element]))
