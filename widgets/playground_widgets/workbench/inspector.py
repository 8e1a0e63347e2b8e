"""What is worked out beside the pictures: one element's trace, and the texts that nobody wrote."""

import functools
import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets._library import KERNEL_EDITOR
from playground_widgets.pictures.summary import Index, first_index
from playground_widgets.workbench import exports
from playground_widgets.workbench.request import Request, is_inside
from playground_widgets.workbench.result import OUTPUT, Result, gradient_title, input_title
from playground_widgets.workbench.run import Run
from playground_widgets.workbench.selection import Selection

_Message = dict[str, Any]

_MOST_STEPS = 20_000
_PANELS_READ = {"Dy": OUTPUT, "Result": OUTPUT}


def trace(request: Request, run: Run, result: Result, dy: pg.Tensor | None) -> _Message | None:
    """A `Trace` of the front end's protocol, if there is an element to explain."""
    if (subject := _subject(request, run, result)) is None:
        return None
    why, (name, index) = subject
    message: _Message = {
        "why": why,
        "panel": OUTPUT if name is None else gradient_title(name),
        "index": index,
        "editor": KERNEL_EDITOR if name is None else run.parts.editors().get(name, name),
    }
    if why == "error" and name and _library.runs_per_output(run.kernel, name):
        message["panel"], index = OUTPUT, (0,) * run.inputs[name].ndim
    try:
        if name is None or dy is None:
            found = _library.trace_forward(run.kernel, index, (), run.arguments)
        else:
            found = _library.trace_gradient(run.kernel, name, index, dy, (), run.arguments)
    except _library.Cancelled:
        raise
    except Exception as error:
        return message | {
            "steps": [],
            "reads": {},
            "counts": [],
            "nan": None,
            "value": None,
            "remark": str(error),
        }
    return message | _described(found)


def _subject(request: Request, run: Run, result: Result) -> tuple[str, Selection] | None:
    """The element that failed; else the one selected; else the first NaN."""
    if (element := _library.failed_element(result.error)) is not None:
        if result.output is None:
            return "error", Selection(None, element)
        for name in run.floats:
            if name not in result.gradients:
                if not _library.runs_per_output(run.kernel, name):
                    element = element[len(element) - run.inputs[name].ndim :]
                return "error", Selection(name, element)
    if result.output is None:
        return None
    tensors: dict[str | None, pg.Tensor] = {None: result.output}
    tensors.update(result.gradients.items())
    for owner, tensor in tensors.items():
        selected = request.selected
        if selected and selected.gradient == owner and is_inside(selected.element, tensor.shape):
            return "selected", selected
    for owner, tensor in tensors.items():
        if (is_nan := np.isnan(np.asarray(tensor))).any():
            return "nan", Selection(owner, first_index(is_nan))
    return None


def _described(found: _library.Inspection) -> _Message:
    reads: dict[str, list[Index]] = {}
    distinct = dict.fromkeys(found.reads)
    for name, index in distinct:
        reads.setdefault(_PANELS_READ.get(name) or input_title(name), []).append(index)
    steps = list(zip(found.steps[:_MOST_STEPS], found.places, strict=False))
    nan = None
    if place := found.nan_place:
        nans = [at for at, (step, _) in enumerate(steps) if math.isnan(step.value)]
        step = next((at for at in nans if steps[at][1] == place), [*nans, len(steps) - 1][0])
        nan = {"editor": _library.editor_of(place), "line": place.line, "step": step}
    is_cut = found.truncated or len(found.steps) > len(steps)
    return {
        "steps": [
            (_library.editor_of(place), line, variable, _text(value))
            for (line, variable, value), place in steps
        ],
        "reads": reads,
        "counts": list(Counter(name for name, _ in distinct).items()),
        "nan": nan,
        "value": None if found.error else _text(found.output),
        "remark": f"Only the first {len(steps):,} steps are shown." if is_cut else None,
    }


def _text(value: float) -> str:
    if isinstance(value, int):
        return str(value).lower()
    return f"{value:.5g}".replace("nan", "NaN")


def texts(request: Request, run: Run) -> _Message:
    """The `texts` of the front end's protocol."""
    written = run.parts.editors()
    derived = [(name, _or_why(run.derived, name)) for name in run.floats if name not in written]
    produce = (
        functools.partial(exports.exported, run) if request.code in exports.TARGETS else run.emitted
    )
    code = request.code and (request.code, _or_why(produce, request.code))
    return {"derived": derived, "code": code}


def _or_why(produce: Callable[[str], str], what: str) -> str:
    try:
        return produce(what).strip() or "// There is none."
    except _library.Cancelled:
        raise
    except Exception as error:
        return "\n".join(f"// {line}" for line in f"Not available: {error}".splitlines())
