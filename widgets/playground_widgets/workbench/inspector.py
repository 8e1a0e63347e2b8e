"""Chooses the element to explain: of an input, an output or a gradient; or a thread that failed."""

import numpy as np

from playground_widgets import _library
from playground_widgets.pictures.summary import first_index
from playground_widgets.workbench.cuda_run import CudaRun
from playground_widgets.workbench.request import Request, is_inside
from playground_widgets.workbench.result import Result
from playground_widgets.workbench.run import Run, Tensors
from playground_widgets.workbench.selection import Kind, Selection
from playground_widgets.workbench.traces import of_gradients, of_inputs, of_outputs, of_threads
from playground_widgets.workbench.traces.explanation import Explanation


def explain(request: Request, run: Run, result: Result, dys: Tensors | None) -> Explanation | None:
    """None if there is no element to explain."""
    if (subject := _subject(request, run, result)) is None:
        return None
    why, selection = subject
    trace, has_failed = Explanation(run, selection, why), why == "error"
    with trace.noting_errors():
        if selection.kind == "input":
            of_inputs.explain(trace)
        elif isinstance(run, CudaRun):
            of_threads.explain(trace, run, result, dys)
        elif selection.kind == "output":
            (of_outputs.explain_failure if has_failed else of_outputs.explain)(trace)
        elif dys is not None:
            (of_gradients.explain_failure if has_failed else of_gradients.explain)(trace, dys)
    return trace


def _subject(request: Request, run: Run, result: Result) -> tuple[str, Selection] | None:
    """The element that failed; else the one selected; else the first NaN."""
    if isinstance(run, CudaRun):
        if of_threads.is_at_fault(run, result):
            chosen = request.selected
            is_chosen = chosen is not None and chosen.kind == "thread"
            return "error", chosen if chosen and is_chosen else Selection("thread", "", (0,))
    elif (element := _library.failed_element(result.error)) is not None:
        if not result.outputs:
            return "error", Selection("output", run.failing_output(), element)
        for name in run.floats:
            if name not in result.gradients:
                return "error", Selection("gradient", name, element)
    if not result.outputs:
        return None
    results: dict[Kind, Tensors] = {"output": result.outputs, "gradient": result.gradients}
    if selected := request.selected:
        tensor = results.get(selected.kind, run.inputs).get(selected.name)
        if tensor is not None and is_inside(selected.element, tensor.shape):
            return "selected", selected
    for kind, tensors in results.items():
        for name, tensor in tensors.items():
            if (is_nan := np.isnan(np.asarray(tensor))).any():
                return "nan", Selection(kind, name, first_index(is_nan))
    return None
