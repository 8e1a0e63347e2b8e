"""What one edit comes to: its output, then its gradients, then the verdict on them."""

import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, Literal

import playground as pg
from playground_widgets import _library

# A slip of the finger must not take the notebook's memory, or its processor for long.
SECONDS_TO_RUN = 5.0
SECONDS_TO_CHECK = 30.0
LARGEST_OUTPUT = 4096 * 4096
LARGEST_CHECKED = 2048 * 2048

Verdict = Literal["working", "right", "wrong", "unchecked", "error"]


@dataclass(frozen=True)
class Arguments:
    inputs: Sequence[pg.Tensor]
    values: Mapping[str, Any]
    dy: pg.Tensor | None


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """What an edit gave. Whatever an error prevented is None or missing."""

    output: pg.Tensor | None = None
    gradients: Mapping[str, pg.Tensor] = field(default_factory=dict)
    check: _library.GradientReport | None = None
    error: Exception | None = None
    _inputs: Mapping[str, pg.Tensor] = field(default_factory=dict)
    _verdict: Verdict = "working"
    _summary: str = "Running…"

    def _differentiable(self) -> list[str]:
        return [name for name, each in self._inputs.items() if each.dtype.kind == "f"]

    def __repr__(self) -> str:
        return self._summary


def evaluate(
    parts: _library.Parts, arguments: Arguments, report: Callable[[Result], None]
) -> Result:
    """Reports ever fuller results. Any exception but `Cancelled` becomes the last one's error."""
    result = Result()
    try:
        with pg.time_limit(SECONDS_TO_RUN):
            for result in _stages(parts, arguments):
                report(result)
    except _library.Cancelled:
        raise
    except Exception as error:
        # The traceback would keep every array of the run alive.
        summary = str(error.with_traceback(None)) or type(error).__name__
        result = replace(result, error=error, _verdict="error", _summary=summary)
        report(result)
    return result


def _stages(parts: _library.Parts, arguments: Arguments) -> Iterator[Result]:
    # Without its gradients first, so that the output follows the typing even while one is broken.
    forward = parts.kernel(with_gradients=False)
    values = _library.values_taken(forward, arguments.values)
    inputs, shape = _library.bind(forward, arguments.inputs, values)
    result = Result(_inputs=inputs)
    yield result
    if prod(shape) > LARGEST_OUTPUT:
        raise ValueError(
            f"the output has shape {shape}, past the Workbench's limit of "
            f"{LARGEST_OUTPUT:,} elements"
        )
    yield (result := replace(result, output=forward(**{**values, **inputs})))

    kernel = parts.kernel()
    if twice := set(_library.gradient_names(forward)) & set(parts.gradients):
        raise ValueError(f"the gradient of {min(twice)} is in two editors; delete one of them")
    floats = result._differentiable()
    names = [name for name in floats if name in _library.gradient_names(kernel)]

    def op(*tensors: pg.Tensor) -> pg.Tensor:
        return kernel(**{**arguments.values, **dict(zip(inputs, tensors, strict=True))})

    positions = {list(inputs).index(name): name for name in names}
    gradients = pg.grad(op, tuple(positions))(*inputs.values(), dy=arguments.dy)
    result = replace(result, gradients=dict(zip(names, gradients, strict=True)))
    yield replace(result, _summary="Checking the gradient…")
    yield _judged(result, op, positions, [name for name in floats if name not in names])


def _judged(
    result: Result, op: Callable[..., pg.Tensor], positions: Mapping[int, str], lacking: list[str]
) -> Result:
    note = f"No gradient is written for {', '.join(lacking)}." if lacking else ""

    def unchecked(why: str) -> Result:
        return replace(result, _verdict="unchecked", _summary=why)

    if not positions:
        return unchecked(note or "There is no float input to have a gradient.")
    tensors = [*result._inputs.values(), *([] if result.output is None else [result.output])]
    if any(each.size > LARGEST_CHECKED for each in tensors):
        return unchecked(f"The gradient is not checked above {LARGEST_CHECKED:,} elements.")
    deadline = time.monotonic() + SECONDS_TO_CHECK
    try:
        with _library.cancel_when(lambda: time.monotonic() > deadline):
            check = _library.check_inputs(op, list(result._inputs.values()), positions)
    except _library.Cancelled:
        if time.monotonic() <= deadline:
            raise
        return unchecked(f"The gradient is not checked: that takes over {SECONDS_TO_CHECK:g} s.")
    result = replace(result, check=check)
    if check.failures:
        return replace(result, _verdict="wrong", _summary=str(check))
    if not check.ok or check._caveat:
        return unchecked(f"{check} {note}".strip())
    if lacking:
        return unchecked(f"{note} The rest agrees with finite differences.")
    return replace(result, _verdict="right", _summary=str(check))
