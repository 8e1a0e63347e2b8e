"""Jumps and waves that are finer than the judge's steps, as in a hash or a staircase.

Sampled at even steps, a sawtooth can look like a straight line of quite another slope. So before an
element is called wrong, it is measured again at the shortest steps that could show its error.
"""

from typing import NamedTuple

import numpy as np

from playground.autodiff.checker.columns import Claims, Measure
from playground.autodiff.checker.point import FINE, Point
from playground.eager.dtypes import Array

# A jump of fewer roundings than this may come from rounding inside the function.
_ROUNDINGS, _ROUNDINGS_IN_FLOAT32 = 2**12, 2**6
_MULTIPLES = (1.0, 2.3, 5.9)  # of the shortest step; not whole, or they would meet teeth alike
_MAGNIFIED = 1e-3  # of the change over a step
_NEAR = 0.1  # of the error
_GROSS = 0.25  # of the slope: a smaller error is put down to jumps only if some were resolved


class Accused(NamedTuple):
    """Elements that longer steps found wrong, each for one dy."""

    elements: Array
    rows: Array  # of the claims
    expected: Array
    steps: Array
    absorbed: Array


class Excuses(NamedTuple):
    """For each accused element."""

    is_resolved: Array  # between its jumps the function has the claimed slope
    is_jagged: Array  # it still jumps within the shortest steps


def excuses(point: Point, claims: Claims, measure: Measure, accused: Accused) -> Excuses:
    elements, rows, expected = accused.elements, accused.rows, accused.expected
    claim, x = claims.gradients[rows, elements], abs(point.x[elements])
    error = abs(claim - expected)
    roundings = _ROUNDINGS_IN_FLOAT32 if point.is_single else _ROUNDINGS
    in_outputs, inside = accused.absorbed * accused.steps, point.precision * np.maximum(x, 1)
    least_jump = roundings * (in_outputs + inside)
    # Steps this short may have resolved the teeth, and a steep function magnifies its rounding.
    is_fine = accused.steps < 2.0**-FINE * point.scale[elements]
    least_jump += is_fine * _MAGNIFIED * abs(expected) * accused.steps
    shortest = np.maximum((32 * in_outputs + roundings * inside) / error, 8 * point.precision * x)

    is_open = np.isfinite(error)
    backings, is_jagged = np.zeros(elements.size, int), np.zeros(elements.size, bool)
    for multiple in _MULTIPLES:
        steps = point.exact(multiple * shortest, elements)
        at = np.flatnonzero(is_open & (steps > 0) & (steps < accused.steps))
        if not at.size:
            break
        found = measure(point, claims, elements[at], steps[at])
        value, roughness = (
            each[rows[at], range(at.size)] for each in (found.value, found.roughness)
        )
        backings[at] += abs(value - claim[at]) + roughness <= _NEAR * error[at]
        unexplained = np.maximum(abs(value) - 2 * abs(expected[at]), 0) + roughness
        is_jagged[at] |= unexplained * steps[at] > least_jump[at]
        is_open[at] = is_jagged[at] | (abs(value - expected[at]) + roughness > _NEAR * error[at])
    is_gross = error > _GROSS * np.maximum(abs(claim), abs(expected))
    is_resolved = backings >= 2
    return Excuses(is_resolved, is_jagged & (is_gross | is_resolved.any()))
