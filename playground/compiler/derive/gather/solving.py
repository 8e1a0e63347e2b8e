"""Solves a read's indices for the output coordinates and loop counters that lead to an element."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias

from playground.compiler.analysis.affine import Affine, apply, compare, integer
from playground.compiler.errors import Span
from playground.compiler.ir import tree

Reach: TypeAlias = tuple[Affine, Affine]  # the least and the most that lead to any element
_LARGEST_SHIFT = 2**20


class NoGatherError(Exception):
    pass


@dataclass
class Unknown:
    """An output coordinate or a loop's count, from `low` up to `high`."""

    variable: tree.Variable
    low: Affine | None  # None if the loop's own test has to tell
    high: Affine | None
    preference: float  # for being solved, rather than looped over
    largest: int  # in magnitude
    # If set, a loop over it must keep within its reach, and this gives the loop's bounds.
    narrowed: Callable[[Reach], tuple[tree.Expression, tree.Expression]] | None = None


@dataclass
class Solution:
    free: list[Unknown]
    steps: list[tree.Statement] = field(default_factory=list)
    guards: list[tree.Expression] = field(default_factory=list)
    values: dict[tree.Expression, Affine] = field(default_factory=dict)
    reach: dict[tree.Expression, Reach] = field(default_factory=dict)


def solve(
    indices: Sequence[Affine],
    sizes: Sequence[Affine],
    unknowns: list[Unknown],
    clamps: bool,
    span: Span,
) -> Solution:
    """Makes each index equal the coordinate of its axis, by choosing one of its unknowns."""
    solution, used = Solution(list(unknowns)), set[tree.Expression]()
    for axis, (index, size) in enumerate(zip(indices, sizes, strict=True)):
        candidates = [
            each
            for each in solution.free
            if each.variable in index.terms and each.variable not in used
        ]
        chosen = max(candidates, key=lambda each: each.preference, default=None)
        used.update(index.terms)
        if (index, size) == (Affine({}), Affine({}, 1)):
            continue
        is_whole_axis = chosen and _spans(chosen, index, size)
        if clamps and not is_whole_axis:
            raise NoGatherError  # reads past the edge pile up on it
        known = index.substituted(solution.values)
        if chosen is None:
            solution.guards.append(compare("==", tree.Coordinate(axis), known.expression()))
            continue
        solution.free.remove(chosen)
        if is_whole_axis:
            solution.values[chosen.variable] = Affine.of(tree.Coordinate(axis))
        else:
            _solve_for(chosen, Affine.of(tree.Coordinate(axis)) - known, solution, span)
            solution.reach |= _reach(chosen, known, size)
    return solution


def _spans(unknown: Unknown, index: Affine, size: Affine) -> bool:
    return (index, unknown.low, unknown.high) == (Affine.of(unknown.variable), Affine({}), size)


def _reach(solved: Unknown, index: Affine, size: Affine) -> dict[tree.Expression, Reach]:
    """Where the index is a step from the solved unknown, how long a step stays in the axis."""
    stride = index.terms[solved.variable]
    step = index - Affine({solved.variable: stride}, index.constant)
    if not (solved.low == Affine({}) and solved.high and abs(index.constant) <= _LARGEST_SHIFT):
        return {}
    if (
        list(step.terms.values()) not in ([1], [-1])
        or not 0 < stride * (solved.largest + 1) <= 2**30
    ):
        return {}
    ((atom, sign),) = step.terms.items()
    least, most = (solved.high + -1) * -stride + -index.constant, size + (-1 - index.constant)
    return {atom: (least, most) if sign > 0 else (most * -1, least * -1)}


def _solve_for(unknown: Unknown, zero: Affine, solution: Solution, span: Span) -> None:
    variable, factor = unknown.variable, zero.terms[unknown.variable]
    value = ((zero - Affine({variable: factor})) * (-1 if factor > 0 else 1)).expression()
    if abs(factor) > 1:
        if abs(factor) * unknown.largest >= 2**31:
            raise NoGatherError  # the index may wrap around, and then several values give it
        stride = integer(abs(factor))
        solution.guards.append(compare("==", apply("%", value, stride), integer(0)))
        value = apply("/", value, stride)
    solution.steps.append(tree.Declare(variable, value, span))
    if unknown.low and unknown.high:
        solution.guards.append(compare(">=", variable, unknown.low.expression()))
        solution.guards.append(compare("<", variable, unknown.high.expression()))
