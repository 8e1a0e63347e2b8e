"""Checks a function's derivatives, one order after another."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any

import numpy as np

from playground.autodiff.checker import adapters
from playground.autodiff.checker.gradient import Findings, Settings
from playground.autodiff.checker.kernels import input_tensors, output_names, without_untaken
from playground.autodiff.checker.orders import Derivative
from playground.autodiff.checker.outputs import with_named_outputs
from playground.autodiff.checker.report import GradientReport, Label, merged
from playground.autodiff.foreign.derivatives import draws_undone
from playground.autodiff.tape import Tape
from playground.eager.tensor import Tensor, TensorLike

_DEFAULT_RTOL = 1e-4
_HIGHEST_ORDER = 4  # each order has about twice the inputs and outputs of the one below


def check_gradients(
    f: Callable[..., Any],
    *inputs: TensorLike,
    kwargs: Mapping[str, Any] | None = None,
    rtol: float | None = None,
    seed: int = 0,
    order: int = 1,
) -> GradientReport:
    """Compares f's gradient by each float input with finite differences, both taken in float64.

    f may return several tensors. With `order=2`, the gradient's own gradient is checked next.
    Given their arrays, f may be PyTorch's or JAX's, and a module's parameters are checked too.
    The report has `.ok`, `.failures` and `.raise_for_failures()`, and prints its verdict in words.
    """
    if rtol is not None and not 0 < rtol < 1:
        raise ValueError(f"rtol must be between 0 and 1, but got {rtol!r}")
    if not (isinstance(order, Integral) and 1 <= order <= _HIGHEST_ORDER):
        raise ValueError(f"order must be an integer from 1 to {_HIGHEST_ORDER}, but got {order!r}")
    if foreign := adapters.as_foreign(f, inputs, kwargs or {}):
        found = adapters.adapted(foreign, inputs, kwargs or {}, with_parameters=True)
        if not found.labels:
            raise TypeError("check_gradients needs at least one float input")
        report = check_inputs(found.f, found.operands, found.labels, rtol, seed, order=order)
        return replace(report, _left_out=found.notes)
    tensors = input_tensors(f, inputs)
    labels = {at: at for at in float_positions("check_gradients", tensors)}
    checked, notes = without_untaken(f)
    report = check_inputs(
        lambda *xs: checked(*xs, **kwargs or {}),
        tensors,
        labels,
        rtol,
        seed,
        outputs=output_names(f),
        order=order,
    )
    return replace(report, _left_out=notes)


@draws_undone()
def check_inputs(
    f: Callable[..., Any],
    inputs: Sequence[Tensor],
    labels: Mapping[int, Label],
    rtol: float | None = None,
    seed: int = 0,
    new_tape: Callable[..., Tape] = Tape,
    *,
    outputs: Sequence[str] = (),
    order: int = 1,
) -> GradientReport:
    """Checks the inputs at the positions that `labels` names. `outputs` names f's tuple."""
    settings = Settings(rtol or _DEFAULT_RTOL, np.random.default_rng(seed), new_tape)
    derivative = Derivative(with_named_outputs(f, outputs), inputs, labels, {}, settings)
    findings: Findings = {}
    for reached in range(1, order + 1):
        if reached > 1:
            derivative = derivative.gradient()
        for label, found in derivative.check().items():
            findings.setdefault(label, []).extend(found)
        report = GradientReport({label: merged(each) for label, each in findings.items()}, reached)
        if not report.ok:
            break
    return report


def float_positions(name: str, inputs: Sequence[Tensor]) -> list[int]:
    if positions := [at for at, each in enumerate(inputs) if each.dtype.kind == "f"]:
        return positions
    raise TypeError(f"{name} needs at least one float input")
