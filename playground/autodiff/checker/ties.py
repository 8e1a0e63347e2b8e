"""Kinks that no single element shows: moving one of three equal values leaves their median be."""

import numpy as np

from playground.autodiff.checker.judge import Verdicts
from playground.autodiff.checker.point import Point, random_weights
from playground.autodiff.checker.report import Skip
from playground.eager.dtypes import Array

_TRIES = 8  # a median of three looks smooth in about one of three


def excuse_ties(
    point: Point, verdicts: Verdicts, doubted: Array, random: np.random.Generator
) -> None:
    """Takes back the verdicts on doubted elements that equal others, if the function minds that."""
    if not doubted.any():
        return
    values, counts = np.unique(point.x, return_counts=True)
    tied = np.isin(point.x, np.intersect1d(values[counts > 1], point.x[doubted]))
    sizes = point.scale * tied * (2**-12 if point.is_single else 2**-24)
    floor = verdicts.claims.typical * sizes.max()
    if tied.any() and not all(_adds_up(point, sizes, floor, random) for _ in range(_TRIES)):
        verdicts.wrong[tied] = verdicts.right[tied] = False
        verdicts.skipped.add(Skip.KINK)


def _adds_up(point: Point, sizes: Array, floor: float, random: np.random.Generator) -> bool:
    """Where there is a gradient, two small steps together do what they do apart."""
    a, b = (point.exact(random_weights(random, sizes.size) * sizes) for _ in range(2))
    by_a, by_b, by_both = (point.value_at(step) - point.y for step in (a, b, a + b))
    slack = 1e-2 * (abs(by_a) + abs(by_b) + floor) + 100 * point.precision * abs(point.y)
    return not (abs(by_both - by_a - by_b) > slack).any()
