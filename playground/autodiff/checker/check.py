"""Checks gradients against finite differences. docs/gradients.md explains the method."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from playground.autodiff.checker.caveats import caveat
from playground.autodiff.checker.differences import Point
from playground.autodiff.checker.input_check import check_input
from playground.autodiff.checker.report import Failure, GradientReport, input_name
from playground.autodiff.functional import grad
from playground.eager import dtypes
from playground.eager.dtypes import Array
from playground.eager.tensor import Tensor, TensorLike, as_tensor, wrap

_DEFAULT_RTOL = 1e-4


def check_gradients(
    f: Callable[..., Tensor],
    *inputs: TensorLike,
    kwargs: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    seed: int = 0,
) -> GradientReport:
    """Compares f's gradient by each float input with finite differences, both taken in float64.

    The report has `.ok`, `.failures` and `.raise_for_failures()`, and prints as a sentence.
    """
    tensors = [as_tensor(each) for each in inputs]
    labels = {at: at for at, each in enumerate(tensors) if dtypes.is_float(each.dtype)}
    if not labels:
        raise TypeError("check_gradients needs at least one float input")
    if rtol is not None and not 0 < rtol < 1:
        raise ValueError(f"rtol must be between 0 and 1, but got {rtol!r}")
    return check_inputs(lambda *xs: f(*xs, **kwargs or {}), tensors, labels, rtol, seed)


def check_inputs(
    f: Callable[..., Tensor],
    inputs: Sequence[Tensor],
    labels: Mapping[int, int | str],
    rtol: float | None = None,
    seed: int = 0,
) -> GradientReport:
    """Checks the inputs at the positions that `labels` names."""
    wide = [
        wrap(each._array.astype(np.float64)) if dtypes.is_float(each.dtype) else each
        for each in inputs
    ]
    random = np.random.default_rng(seed)
    findings, caveats = {}, []
    for position, label in labels.items():
        with np.errstate(all="ignore"):
            point = _point(f, wide, position)
            found = findings[label] = check_input(point, rtol or _DEFAULT_RTOL, random)
            if not found.wrong:
                dy = random.standard_normal(point.y.shape)
                caveats.append(caveat(input_name(label), _point(f, inputs, position), point, dy))
        if found.sampled:
            caveats.append(f"only a sample of {input_name(label)} could be checked")
    wrong = sorted(
        ((label, each) for label, found in findings.items() for each in found.wrong),
        key=lambda pair: (pair[1].ones_would_pass, -pair[1].severity),
    )
    has_elements = [label for at, label in labels.items() if inputs[at].size]
    return GradientReport(
        failures=tuple(
            Failure(label, each.index, each.got, each.expected) for label, each in wrong
        ),
        _unjudged=tuple(label for label in has_elements or findings if not findings[label].judged),
        _skipped=any(found.skipped for found in findings.values()),
        _caveat=next(filter(None, caveats), None),
        _remark=wrong[0][1].remark() if wrong else "",
    )


def _point(f: Callable[..., Tensor], inputs: Sequence[Tensor], position: int) -> Point:
    def of_one(x: Tensor) -> Tensor:
        return f(*inputs[:position], x, *inputs[position + 1 :])

    def value(x: Array) -> Array:
        result = of_one(wrap(x))
        if not (isinstance(result, Tensor) and dtypes.is_float(result.dtype)):
            raise TypeError(f"the function to check must return a float Tensor, but got {result!r}")
        return result._array

    def gradient(x: Array, dy: Array) -> Array:
        result: Tensor = grad(of_one)(wrap(x), dy=wrap(dy))
        return result._array

    return Point(value, gradient, inputs[position]._array)
