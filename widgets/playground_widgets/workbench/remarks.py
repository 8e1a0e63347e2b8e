"""What a passed check leaves unsaid about the pictures."""

import numpy as np

import playground as pg
from playground_widgets.workbench.run import Run, largest_size

_ROUNDING = 64  # in units of the last place


def doubt(output: pg.Tensor, *, may_be_zero: bool) -> str | None:
    """Why a right gradient should not look like success."""
    values = np.asarray(output)
    if count := np.count_nonzero(np.isnan(values)):
        return f"But the output is NaN at {count:,} of {values.size:,} elements."
    if values.size and not values.any() and not may_be_zero:
        return "But the output is 0 everywhere."
    return None


def cancelled(run: Run, ones: pg.Tensor) -> tuple[str, ...]:
    """The inputs whose gradient for a dy of ones is only rounding, as that of softmax is."""

    def cancels(name: str) -> bool:
        summed, usual = largest_size(run.gradient(name, ones)), run.usual_size(name)
        return bool(summed < _ROUNDING * np.finfo(run.inputs[name].dtype).eps * usual < np.inf)

    return tuple(filter(cancels, run.floats))
