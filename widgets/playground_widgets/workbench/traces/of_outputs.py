"""Explains an element of an output: its one run, or the points of a scatter that add to it."""

import numpy as np

from playground_widgets._library import inspection
from playground_widgets.workbench.traces import wording
from playground_widgets.workbench.traces.explanation import Explanation
from playground_widgets.workbench.traces.sums import Sum

_MOST_CHANNELS = 4
_MOST_EVENTS_LIT = 5_000  # steps and reads of all the points: a trace is slow


def explain(trace: Explanation) -> None:
    _, name, index, *_ = trace.selection
    values = np.asarray(trace.run.outputs()[name])
    trace.message["value"] = wording.pictured(values[index])
    if name in trace.run.outline.scatters:
        return _of_scatter(trace)
    # A pixel in colour is traced in all its channels, and stepped through in one.
    axis, pixel = trace.selection.channel_axis, [index]
    if axis is not None and axis < values.ndim and values.shape[axis] <= _MOST_CHANNELS:
        pixel = [(*index[:axis], c, *index[axis + 1 :]) for c in range(values.shape[axis])]
        texts = [wording.pictured(values[each]) for each in pixel]
        trace.message["channels"] = {"axis": axis, "values": texts}
    runs = {each: trace.forward(name, each) for each in pixel}
    trace.step_through(runs[index])
    return trace.light(list(runs.values()))


def explain_failure(trace: Explanation) -> None:
    _, name, index, *_ = trace.selection
    if name in trace.run.outline.scatters:
        trace.message |= {"index": None, "point": index}
    trace.step_through(trace.forward(name, index))


def _of_scatter(trace: Explanation) -> None:
    run, (_, name, index, *_) = trace.run, trace.selection
    element = inspection.scatter_element(run.kernel, inspection.Reading(name, index), run.arguments)
    total = Sum({name: element.terms})
    trace.message["sum"] = total.json({})
    if (point := trace.choose(total.listed)) is None:
        return
    trace.step_through(shown := element.trace(point.index))
    events = total.count * (1 + len(shown.steps) + len(shown.reads))
    if total.count > len(total.listed) or (total.count > 1 and events > _MOST_EVENTS_LIT):
        trace.remark("Only what that point reads is lit.")
    else:
        counts = trace.message["counts"]
        trace.light([shown, *(element.trace(x.index) for x in total.listed if x != point)])
        trace.message["counts"] = counts
