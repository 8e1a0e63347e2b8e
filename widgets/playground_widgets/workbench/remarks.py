"""What a passed check leaves unsaid about the pictures."""

import numpy as np

from playground_widgets.pictures.summary import first_index
from playground_widgets.titles import in_words
from playground_widgets.workbench.cuda_run import CudaRun
from playground_widgets.workbench.run import Run, Tensors, largest_size
from playground_widgets.workbench.traces import wording

_ROUNDING = 64  # in units of the last place


def doubt(outputs: Tensors, *, may_be_zero: bool) -> str | None:
    """Why a right gradient should not look like success."""
    floats = {in_words(n): np.asarray(x) for n, x in outputs.items() if x.dtype.kind == "f"}
    for output, values in floats.items():
        if count := np.count_nonzero(np.isnan(values)):
            return f"But the {output} is NaN at {count:,} of {values.size:,} elements."
    for output, values in floats.items():
        if values.size and not values.any() and not may_be_zero:
            return f"But the {output} is 0 everywhere."
    return None


def gaps(run: Run) -> str | None:
    """Where threads only add, as in a histogram, an element may well get nothing."""
    for name, mask in run.unwritten().items():
        if isinstance(run, CudaRun) and (mask.all() or run.watcher().is_stored_to(name)):
            return (
                f"But no thread writes {np.count_nonzero(mask):,} of the {mask.size:,} elements of "
                f"the {in_words(name)}, such as {wording.element(name, first_index(mask))}."
            )
    return None


def cancelled(run: Run, ones: Tensors) -> tuple[str, ...]:
    """The inputs whose gradient for a dy of ones is only rounding, as that of softmax is."""

    def cancels(name: str) -> bool:
        summed, usual = largest_size(run.gradient(name, ones)), run.usual_size(name)
        return bool(summed < _ROUNDING * np.finfo(run.inputs[name].dtype).eps * usual < np.inf)

    return tuple(filter(cancels, run.floats))
