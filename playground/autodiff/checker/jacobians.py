"""Whole Jacobians, by autodiff and by finite differences, to look at side by side."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from playground.autodiff.checker import adapters
from playground.autodiff.checker.check import float_positions
from playground.autodiff.checker.gradient import copies
from playground.autodiff.checker.kernels import input_tensors
from playground.autodiff.checker.outputs import with_named_outputs
from playground.autodiff.checker.point import FINE, Function, Point, Recording
from playground.autodiff.foreign.derivatives import draws_undone
from playground.autodiff.tape import Tape
from playground.eager.dtypes import Array
from playground.eager.tensor import Tensor, TensorLike
from playground.ops.conversion import tensor

_MOST_ELEMENTS = 4096  # of an input or the output: each costs an evaluation or a backward pass
_SHARP = 1e-8  # the relative doubt at which no other step is tried

Matrices: TypeAlias = list[Tensor | None]


def jacobians(f: Callable[..., Any], *inputs: TensorLike) -> tuple[Matrices, Matrices]:
    """f's Jacobians `(by autodiff, by finite differences)`, each a list with a matrix per input.

    A matrix is a float64 Tensor with a row for each output element and a column for each input
    element, both in row-major order. An integer or bool input has None. If f returns several
    tensors, the rows of the float ones follow each other.
    """
    if (foreign := adapters.as_foreign(f, inputs, {})) is None:
        return jacobians_on(Tape, f, input_tensors(f, inputs))
    found = adapters.adapted(foreign, inputs, {}, with_parameters=False)
    by_autodiff, by_differences = (
        [None if at is None else matrices[at] for at in found.inputs]
        for matrices in jacobians_on(Tape, found.f, found.operands, list(found.labels))
    )
    return by_autodiff, by_differences


@draws_undone()
def jacobians_on(
    new_tape: Callable[..., Tape],
    f: Callable[..., Any],
    inputs: Sequence[Tensor],
    positions: Sequence[int] = (),
) -> tuple[Matrices, Matrices]:
    positions = positions or float_positions("jacobians", inputs)
    for at in positions:
        _refuse_if_large(f"input {at}", inputs[at])
    function = Function(with_named_outputs(f), new_tape)
    recording = Recording(function, copies(inputs, widened=True), positions)
    for subject, each in recording.outputs.items():
        _refuse_if_large(str(subject), each)
    by_autodiff: Matrices = [None] * len(inputs)
    by_differences: Matrices = [None] * len(inputs)
    with np.errstate(all="ignore"):
        for at in positions:
            point = Point(recording, at, [*recording.outputs])
            rows, columns = np.empty((2, point.y.size, point.x.size))
            for output in range(point.y.size):
                rows[output] = point.gradient(1.0 * (np.arange(point.y.size) == output))
            for element in range(point.x.size):
                columns[:, element] = _column(point, element)
            by_autodiff[at], by_differences[at] = tensor(rows), tensor(columns)
    return by_autodiff, by_differences


def _column(point: Point, element: int) -> Array:
    """Each entry comes from the step that leaves it the least doubt."""
    best, least_doubt = np.full_like(point.y, np.nan), np.full_like(point.y, np.inf)
    offset = np.zeros_like(point.x)
    for scale, exponent in point.ladder():
        if exponent < FINE and (step := point.steps(scale, exponent, np.array([element]))[0]) > 0:
            offset[element] = step
            slopes = point.slopes(offset)
            doubt = (slopes.roughness + slopes.rounding) / step
            is_better = doubt < least_doubt / 2
            best[is_better], least_doubt[is_better] = (
                (slopes.value / step)[is_better],
                doubt[is_better],
            )
            largest = np.abs(best).max(initial=0, where=np.isfinite(best))
            if (least_doubt <= _SHARP * largest)[point.is_finite].all():
                break
    return best


def _refuse_if_large(what: str, values: Tensor) -> None:
    if values.size > _MOST_ELEMENTS:
        raise ValueError(
            f"jacobians takes up to {_MOST_ELEMENTS:,} elements, but {what} has shape "
            f"{values.shape}; check_gradients takes any size"
        )
