"""Checks a function's gradient by each of its inputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from playground.autodiff.checker.caveats import caveat
from playground.autodiff.checker.input_check import check_input
from playground.autodiff.checker.point import Function, Point, Recording, random_weights
from playground.autodiff.checker.report import GradientReport, InputReport, Label, input_name
from playground.autodiff.checker.survey import Surveyor
from playground.autodiff.tape import Tape
from playground.eager.tensor import Tensor, TensorLike
from playground.ops.conversion import tensor

_DEFAULT_RTOL = 1e-4
_BUDGET = 50  # evaluations of a large function whose gradient is right
_SMALL_INPUT = 128  # elements, for the whole Jacobian
_SMALL_FUNCTION = 2**14  # elements in the output and in each input: evaluations are then cheap


def check_gradients(
    f: Callable[..., Tensor],
    *inputs: TensorLike,
    kwargs: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    seed: int = 0,
) -> GradientReport:
    """Compares f's gradient by each float input with finite differences, both taken in float64.

    The report has `.ok`, `.failures` and `.raise_for_failures()`, and prints its verdict in words.
    """
    tensors = [tensor(each) for each in inputs]
    labels = {at: at for at in float_positions("check_gradients", tensors)}
    if rtol is not None and not 0 < rtol < 1:
        raise ValueError(f"rtol must be between 0 and 1, but got {rtol!r}")
    return check_inputs(lambda *xs: f(*xs, **kwargs or {}), tensors, labels, rtol, seed)


def check_inputs(
    f: Callable[..., Tensor],
    inputs: Sequence[Tensor],
    labels: Mapping[int, Label],
    rtol: float | None = None,
    seed: int = 0,
    new_tape: Callable[..., Tape] = Tape,
) -> GradientReport:
    """Checks the inputs at the positions that `labels` names. Empty ones have no report."""
    function, random = Function(f, new_tape), np.random.default_rng(seed)
    positions = [at for at in labels if inputs[at].size]
    wide = Recording(function, copies(inputs, widened=True), positions)
    is_cheap = max(each.size for each in [wide.output, *inputs]) <= _SMALL_FUNCTION
    has_float32 = any(each.dtype == np.float32 for each in inputs)
    narrow = None
    reports: dict[Label, InputReport] = {}
    with np.errstate(all="ignore"):
        for done, at in enumerate(positions):
            point, is_small = Point(wide, at), is_cheap and inputs[at].size <= _SMALL_INPUT
            surveyor = Surveyor(rtol or _DEFAULT_RTOL, random, is_small=is_small)
            share = (_BUDGET - function.evaluations - (not narrow)) / (len(positions) - done)
            found = check_input(labels[at], point, surveyor, random, 200 if is_cheap else share)
            if found.status == "right":
                if has_float32 and narrow is None:
                    narrow = Recording(function, copies(inputs, widened=False), positions)
                dy = random_weights(random, point.y.size)
                as_given = Point(narrow, at) if narrow else None
                worry = caveat(input_name(labels[at]), point, as_given, dy)
                found = replace(found, caveat=worry or found.caveat)
            reports[labels[at]] = found
    return GradientReport(reports)


def float_positions(name: str, inputs: Sequence[Tensor]) -> list[int]:
    if positions := [at for at, each in enumerate(inputs) if each.dtype.kind == "f"]:
        return positions
    raise TypeError(f"{name} needs at least one float input")


def copies(inputs: Sequence[Tensor], *, widened: bool) -> list[Tensor]:
    """New float tensors, which a tape can tell apart even if one was given twice."""
    return [
        tensor(each.numpy(), "float64" if widened else None, each.device)
        if each.dtype.kind == "f"
        else each
        for each in inputs
    ]
