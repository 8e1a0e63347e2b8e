"""Explains an element of an input: which elements of the outputs it moves, and how fast.

The slopes are derived from the kernel's code. A hand-written gradient is held against them.
Those of CUDA C are finite differences.
"""

from collections.abc import Mapping

import numpy as np

from playground_widgets import _library
from playground_widgets._library import inspection
from playground_widgets.pictures.summary import Array, first_index
from playground_widgets.titles import output_title
from playground_widgets.workbench.cuda_run import CudaRun
from playground_widgets.workbench.reference import excess_errors
from playground_widgets.workbench.traces import differences, wording
from playground_widgets.workbench.traces.explanation import Explanation
from playground_widgets.workbench.traces.sums import Sum

_ROUNDING = 64  # in units of the last place of an output's largest slope


def explain(trace: Explanation) -> None:
    run, (_, name, index, *_) = trace.run, trace.selection
    trace.message["value"] = wording.pictured(np.asarray(run.inputs[name])[index])
    if run.inputs[name].dtype.kind != "f":
        return trace.remark(f"{name} holds integers, so nothing has a slope by it.")
    if not run.float_outputs:
        return trace.remark("The kernel gives only integers, which have no slope.")
    trace.slopes = slopes = _slopes(trace, is_derived=True)
    trace.lit = {output: np.asarray(each != 0) for output, each in slopes.items()}
    trace.light([])
    moved = Sum({n: inspection.Terms(slopes[n], is_moved) for n, is_moved in trace.lit.items()})
    trace.message["sum"] = moved.json({n: each.ndim for n, each in run.outputs().items()})
    trace.remark(_moves(trace.lit, moved))
    if isinstance(run, CudaRun):
        is_unknown = any(np.isnan(each).any() for each in slopes.values())
        unknown = ", and NaN where none could be measured, as at a kink or a jump" * is_unknown
        return trace.remark(f"The slopes are finite differences{unknown}.")
    if stop := inspection.stop_gradient_call(run.kernel):
        trace.remark(f"What passes through stopGradient, on line {stop.line}, is left out.")
    if name in inspection.texts_of(run.kernel).gradients:
        trace.remark(_hold_against_written(trace))
    return None


def _slopes(trace: Explanation, *, is_derived: bool) -> dict[str, Array]:
    run, (_, name, index, *_) = trace.run, trace.selection
    element = inspection.Reading(name, index)
    if isinstance(run, CudaRun):
        return differences.slopes(run, element)
    return inspection.slopes(
        run.kernel, element, run.arguments, run.outputs(), is_derived=is_derived
    )


def _moves(is_moved: Mapping[str, Array], moved: Sum) -> str:
    if not moved.listed:
        return "It moves no output: every slope by it is 0."
    counts = {name: int(each.sum()) for name, each in is_moved.items() if each.any()}
    parts = [
        f"{count:,} element{'s' * (count > 1)} of {'the output' if n == inspection.RESULT else n}"
        for n, count in counts.items()
    ]
    listed = " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
    largest = moved.listed[0]
    slope, place = wording.pictured(moved.value(largest)), wording.output_element(largest)
    which = "The largest slope" if moved.count > 1 else "The slope"
    return f"It moves {listed}. {which} is {slope}, at {place}."


def _hold_against_written(trace: Explanation) -> str:
    try:
        written = _slopes(trace, is_derived=False)
    except _library.NoDerivativeError:
        return "The hand-written gradient may not be linear in dy, so it has no slopes to compare."
    count, worst = 0, None
    for name, true in trace.slopes.items():
        _, excess = excess_errors(written[name], true.astype(np.float64))
        largest = np.abs(true).max(initial=0, where=np.isfinite(true))
        excess = np.where(excess > _ROUNDING * np.finfo(true.dtype).eps * largest, excess, 0)
        if excess.any():
            count += int(np.count_nonzero(excess))
            index = trace.message["disputed"][output_title(name)] = first_index(excess)
            worst = max(worst or (0, name, index), (excess[index], name, index))
    if worst is None:
        return "The hand-written gradient agrees."
    _, name, index = worst
    claimed, true_one = (wording.pictured(each[name][index]) for each in (written, trace.slopes))
    place = wording.output_element(inspection.Reading(name, index))
    return (
        f"The hand-written gradient disagrees at {count:,} element{'s' * (count > 1)}: "
        f"by it, the slope at {place} would be {claimed}, and not {true_one}."
    )
