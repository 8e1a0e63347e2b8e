"""Checks the gradient by one input: at the point given, and beside it if that is on a kink."""

import numpy as np

from playground.autodiff.checker.causes import likely_cause
from playground.autodiff.checker.columns import ONES
from playground.autodiff.checker.judge import Verdicts
from playground.autodiff.checker.point import Point
from playground.autodiff.checker.report import Failure, InputReport, Label, Skip
from playground.autodiff.checker.survey import Survey, Surveyor

RANDOM = "The function gives other values on each call; seed it inside."

_MOST_FAILURES = 128  # listed for one input
_NUDGE, _NUDGE_IN_FLOAT32 = 2**-11, 2**-4  # of the scale: the first steps do not reach back
_AT_THE_POINT = 13  # the fewest evaluations allowed there: one to pick a method, and three steps
_FOR_A_NUDGE = 9  # evaluations: one for the point, and two steps


def check_input(
    label: Label, point: Point, surveyor: Surveyor, random: np.random.Generator, allowance: float
) -> InputReport:
    """A right gradient takes about `allowance` evaluations at most, unless the input is small."""
    limit = point.function.evaluations + allowance
    here = surveyor.first(point, max(allowance - 2 * _FOR_A_NUDGE, _AT_THE_POINT))
    if here.verdicts:
        return _wrong(label, point, here.verdicts, is_nudged=False)

    beside: list[Survey] = []
    if here.open.any():
        if _is_random(point):
            return unjudged(point, RANDOM)
        # Zeros and ties in the data sit exactly on kinks, where a wrong gradient could hide.
        offset = point.scale * random.uniform(0.5, 1.5, point.x.size)
        offset *= _NUDGE_IN_FLOAT32 if point.is_single else _NUDGE
        for side, sharing in ((1, 2), (-1, 1)):
            nearby = point.moved(side * offset)
            if nearby is None:
                continue
            share = (limit - point.function.evaluations) / sharing
            if found := surveyor.again(nearby, here.open, share):
                if found.verdicts:
                    return _wrong(label, nearby, found.verdicts, is_nudged=True)
                beside.append(found)
    return _without_failures(label, point, here, beside, by_element=not surveyor.projects)


def _without_failures(
    label: Label, point: Point, here: Survey, beside: list[Survey], *, by_element: bool
) -> InputReport:
    surveys = [here, *beside]
    is_covered = not np.logical_and.reduce([each.open for each in surveys]).any()
    if not is_covered and any(each.is_contradicted for each in surveys):
        return unjudged(
            point,
            "As a whole it disagrees with finite differences, but rounding hides in which "
            "element; try a smaller input.",
        )
    if not is_covered and any(Skip.STAIRS in each.skipped for each in surveys):
        return unjudged(
            point,
            "The function is a very fine staircase, and the rule gives the slope of its treads. "
            "That is right for floor or round; if the stairs come from rounding, as in a cast to "
            "float32, the rule lacks a term.",
        )
    if not (here.is_judged or sum(each.is_judged for each in beside) == 2):
        reasons = " and ".join(why.value for why in Skip if why in here.skipped)
        return unjudged(point, f"Finite differences found only {reasons or Skip.ROUNDING.value}.")
    errors = np.zeros(point.shape)
    if by_element:
        errors[here.open.reshape(point.shape)] = np.nan
    hidden = f"a few wrong elements in {point.subject.by_input(label)} could have gone unseen"
    caveat = hidden if all(each.is_loose for each in surveys) else None
    return InputReport("right", errors, caveat=caveat, skipped=frozenset(here.skipped))


def unjudged(point: Point, why: str) -> InputReport:
    return InputReport("unjudged", np.full(point.shape, np.nan), cause=why)


def _is_random(point: Point) -> bool:
    """Sums whose order varies, as on a GPU, do not count."""
    change = abs(point.value_at(np.zeros_like(point.x)) - point.y)[point.is_finite]
    return bool(
        (change > 1e3 * point.precision * abs(point.y[point.is_finite]).max(initial=0)).any()
    )


def _wrong(label: Label, point: Point, verdicts: Verdicts, *, is_nudged: bool) -> InputReport:
    claims, wrong = verdicts.claims, np.flatnonzero(verdicts.wrong)
    rows = verdicts.shown_by[wrong]
    got, expected = claims.gradients[rows, wrong], verdicts.expected[rows, wrong]
    # Faults that a dy of ones shows come first: those are the numbers that people can retrace.
    severity = np.nan_to_num(abs(got - expected), nan=np.inf, posinf=np.inf)
    # Rounded, so that equally wrong elements come in the same order on every machine.
    fraction, exponent = np.frexp(severity)
    rounded = np.ldexp(fraction.round(4), exponent)
    rank = np.where(rows == ONES, rounded, -1 / rounded)
    order = np.argsort(-rank, kind="stable")[:_MOST_FAILURES]
    failures = tuple(
        Failure(label, _index(wrong[at], point.shape), float(got[at]), float(expected[at]))
        for at in order
    )

    row = rows[order[0]]
    errors = abs(claims.gradients[row] - verdicts.expected[row])
    errors[verdicts.right] = 0
    errors[wrong] = severity
    conditions = ["with the input nudged off a kink"] if is_nudged else []
    if np.count_nonzero(claims.dys[row]) == 1 < np.count_nonzero(claims.dys[ONES]):
        output = _index(abs(claims.dys[row]).argmax(), point.output_shape)
        conditions.append(f"for output element {list(output)} alone")
    elif row != ONES:
        conditions.append("for a random dy, since a dy of ones hides the fault")
    return InputReport(
        "wrong",
        errors.reshape(point.shape),
        failures,
        cause=likely_cause(point, verdicts),
        remark=f"That is {', and '.join(conditions)}." if conditions else None,
        skipped=frozenset(verdicts.skipped),
    )


def _index(element: np.intp, shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(element, shape)))
