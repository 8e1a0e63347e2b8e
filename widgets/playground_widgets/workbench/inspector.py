"""Chooses the element to explain: of an input, an output or a gradient."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from playground_widgets import _library
from playground_widgets.pictures.summary import Array, first_index
from playground_widgets.workbench.request import Request, is_inside
from playground_widgets.workbench.result import Result
from playground_widgets.workbench.run import Run, Tensors
from playground_widgets.workbench.selection import Kind, Selection
from playground_widgets.workbench.traces import of_gradients, of_inputs, of_outputs
from playground_widgets.workbench.traces.explanation import Explanation


def explain(
    request: Request, run: Run, result: Result, dys: Tensors | None
) -> tuple[dict[str, Any] | None, Mapping[str, Array]]:
    """A `Trace` of the front end's protocol, if there is an element; and slopes, by output."""
    if (subject := _subject(request, run, result)) is None:
        return None, {}
    why, selection = subject
    trace, has_failed = Explanation(run, selection), why == "error"
    with trace.noting_errors():
        if selection.kind == "input":
            of_inputs.explain(trace)
        elif selection.kind == "output":
            (of_outputs.explain_failure if has_failed else of_outputs.explain)(trace)
        elif dys is not None:
            (of_gradients.explain_failure if has_failed else of_gradients.explain)(trace, dys)
    return {"why": why, **trace.message}, trace.slopes


def _subject(request: Request, run: Run, result: Result) -> tuple[str, Selection] | None:
    """The element that failed; else the one selected; else the first NaN."""
    if (element := _library.failed_element(result.error)) is not None:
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
