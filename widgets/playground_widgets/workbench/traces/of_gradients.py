"""Explains an element of a gradient, as a sum with a term from each element of the outputs."""

import math
from collections.abc import Hashable
from weakref import WeakKeyDictionary

import numpy as np

from playground_widgets._library import KERNEL_EDITOR, inspection
from playground_widgets.pictures.summary import Index
from playground_widgets.titles import output_title
from playground_widgets.workbench.run import Run, Tensors, call_key
from playground_widgets.workbench.traces import wording
from playground_widgets.workbench.traces.explanation import Explanation, fault
from playground_widgets.workbench.traces.sums import Sum

# So that a click on another of its terms does not start from nothing.
_last_elements: WeakKeyDictionary[Run, tuple[Hashable, inspection.GradientElement]] = (
    WeakKeyDictionary()
)


def explain(trace: Explanation, dys: Tensors) -> None:
    run, (_, name, index, *_) = trace.run, trace.selection
    trace.message["value"] = wording.pictured(np.asarray(run.gradient(name, dys))[index])
    element, term = _element(run, name, index, dys), None
    with trace.noting_errors():
        term = _take_apart(trace, element)
    is_whole = term is not None and len(term.index) == run.outputs()[term.input].ndim
    if term and is_whole and element.is_out_of_reach(term):
        _in_the_kernel(trace, term, "The gradient's run is too long to trace")
    elif found := element.trace(term):
        trace.step_through(found, term if term and trace.message["sum"]["count"] > 1 else None)
    elif term:
        _in_the_kernel(trace, term, "The gradient's run for that term was not found")


def explain_failure(trace: Explanation, dys: Tensors) -> None:
    """An adjoint fails at an element of the first float output; a gather, after any batch."""
    run, (_, name, failed, *_) = trace.run, trace.selection
    rank = run.inputs[name].ndim
    if inspection.runs_per_output(run.kernel, name):
        index, output = (0,) * rank, run.float_outputs[0]
        trace.message["panel"] = output_title(output)
        if output in run.outline.scatters:
            trace.message |= {"index": None, "point": failed}
    else:
        index = trace.message["index"] = failed[len(failed) - rank :]
    trace.step_through(_element(run, name, index, dys).run(failed))


def _take_apart(
    trace: Explanation, element: inspection.GradientElement
) -> inspection.Reading | None:
    """Returns the term to step through."""
    run, total = trace.run, Sum(element.terms)
    ranks = {name: each.ndim for name, each in run.outputs().items()}
    trace.message["sum"] = total.json(ranks)
    trace.remark(*total.remarks())
    trace.lit = {n: x.is_term for n, x in element.terms.items() if x.is_term.ndim == ranks[n]}
    trace.light([])
    term = trace.choose(total.listed)
    is_derived = trace.selection.name not in run.editors
    if term and is_derived and not math.isfinite(total.value(term)):
        trace.message["inKernel"] = fault(element.steep_operation(term))
    return term


def _in_the_kernel(trace: Explanation, term: inspection.Reading, reason: str) -> None:
    if term.input in trace.run.outline.scatters:  # whose element has no run of its own
        return trace.remark(f"{reason}.")
    trace.remark(f"{reason}: the run shown is the kernel's.")
    trace.message["editor"] = KERNEL_EDITOR
    return trace.step_through(trace.forward(*term))


def _element(run: Run, name: str, index: Index, dys: Tensors) -> inspection.GradientElement:
    reading = inspection.Reading(name, index)
    key, last = (reading, call_key(dys, {})), _last_elements.get(run)
    if last is None or last[0] != key:
        found = inspection.gradient_element(run.kernel, reading, run.arguments, dys, run.outputs())
        last = _last_elements[run] = key, found
    return last[1]
