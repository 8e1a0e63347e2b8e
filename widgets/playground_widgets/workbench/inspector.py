"""Explains one element of the output or of a gradient."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

import playground as pg
from playground_widgets import _library
from playground_widgets._library import KERNEL_EDITOR, inspection
from playground_widgets.pictures.summary import Index, first_index
from playground_widgets.workbench import limits
from playground_widgets.workbench.request import Request, is_inside
from playground_widgets.workbench.result import OUTPUT, Result, gradient_title, input_title
from playground_widgets.workbench.run import Run
from playground_widgets.workbench.selection import Selection
from playground_widgets.workbench.traces import wording
from playground_widgets.workbench.traces.regions import regions
from playground_widgets.workbench.traces.steps import steps
from playground_widgets.workbench.traces.sums import Sum

_Message = dict[str, Any]

_MOST_CHANNELS = 4
# With its dy, so that a click on another of its terms does not start from nothing.
_last_elements: WeakKeyDictionary[
    Run, tuple[inspection.Reading, pg.Tensor, inspection.GradientElement]
] = WeakKeyDictionary()


def trace(request: Request, run: Run, result: Result, dy: pg.Tensor | None) -> _Message | None:
    """A `Trace` of the front end's protocol, if there is an element to explain."""
    if (subject := _subject(request, run, result)) is None:
        return None
    why, selection = subject
    explanation = _Explanation(run, selection)
    with explanation.noting_errors():
        if selection.gradient is None or dy is None:
            explanation.of_output(result.output)
        elif why == "error":
            explanation.of_failed_gradient(selection.gradient, dy)
        else:
            explanation.of_gradient(selection.gradient, result.gradients[selection.gradient], dy)
    return {"why": why, **explanation.message}


def _subject(request: Request, run: Run, result: Result) -> tuple[str, Selection] | None:
    """The element that failed; else the one selected; else the first NaN."""
    if (element := _library.failed_element(result.error)) is not None:
        if result.output is None:
            return "error", Selection(None, element)
        for name in run.floats:
            if name not in result.gradients:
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


class _Explanation:
    """Fills in a message part by part, so that an error leaves what was found before it."""

    def __init__(self, run: Run, selection: Selection) -> None:
        self._run, self._selection = run, selection
        self._count = 0  # of terms
        self._dy_added: NDArray[np.bool_] | None = None
        name = selection.gradient
        self.message: _Message = {
            "gradient": name,
            "panel": OUTPUT if name is None else gradient_title(name),
            "index": selection.element,
            "editor": KERNEL_EDITOR if name is None else run.parts.editors().get(name, name),
            **dict.fromkeys(["value", "channels", "sum", "term", "counts"]),
            **dict.fromkeys(["trip", "nan", "inKernel"]),
            "steps": [],
            "trips": [],
            "reads": {},
            "remarks": [],
        }

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except _library.Cancelled:
            raise
        except pg.TimeLimitError:
            self._remark(f"Its terms take over {limits.SECONDS_TO_RUN:g} s to find.")
        except Exception as error:
            self._remark(str(error))

    def of_output(self, output: pg.Tensor | None) -> None:
        """A pixel in colour is traced in all its channels, and stepped through in one."""
        index, axis = self._selection.element, self._selection.channel_axis
        pixel = [index]
        if output is not None:
            values = np.asarray(output)
            self.message["value"] = wording.pictured(values[index])
            if axis is not None and axis < values.ndim and values.shape[axis] <= _MOST_CHANNELS:
                pixel = [(*index[:axis], c, *index[axis + 1 :]) for c in range(values.shape[axis])]
                texts = [wording.pictured(values[each]) for each in pixel]
                self.message["channels"] = {"axis": axis, "values": texts}
        runs = {each: self._forward(each) for each in pixel}
        self._step_through(runs[index])
        self._light(list(runs.values()))

    def of_failed_gradient(self, name: str, dy: pg.Tensor) -> None:
        """The failed element is an adjoint's in the output, or a gather's with any batch."""
        failed, rank = self._selection.element, self._run.inputs[name].ndim
        if _library.runs_per_output(self._run.kernel, name):
            index, self.message["panel"] = (0,) * rank, OUTPUT
        else:
            index = self.message["index"] = failed[len(failed) - rank :]
        if found := self._element(name, index, dy).trace(failed):
            self._step_through(found)

    def of_gradient(self, name: str, gradient: pg.Tensor, dy: pg.Tensor) -> None:
        index = self._selection.element
        self.message["value"] = wording.pictured(np.asarray(gradient)[index])
        element, term = self._element(name, index, dy), None
        with self.noting_errors():
            term = self._take_apart(element, is_derived=name not in self._run.parts.editors())
        if term is not None and len(term) == dy.ndim and element.is_out_of_reach(term):
            self._remark("The gradient's run is too long to trace: the run shown is the kernel's.")
            self.message["editor"] = KERNEL_EDITOR
            self._step_through(self._forward(term))
        elif found := element.trace(term):
            self._step_through(found, term if self._count > 1 else None)

    def _take_apart(self, element: inspection.GradientElement, *, is_derived: bool) -> Index | None:
        """Returns the term to step through: the one chosen, or else the largest."""
        total, rank = Sum(element.terms), len(self._run.shape())
        self.message["sum"], self._count = total.json(rank), total.count
        self._remark(*total.remarks())
        if element.terms.is_term.ndim == rank:
            self._dy_added = element.terms.is_term
            self._light([])
        if not total.listed:
            return None
        term = self._selection.term if self._selection.term in total.listed else total.listed[0]
        self.message["term"] = term
        if is_derived and not math.isfinite(element.terms.values[term]):
            self.message["inKernel"] = _fault(element.steep_operation(term))
        return term

    def _forward(self, index: Index) -> inspection.Inspection:
        return inspection.trace_forward(self._run.kernel, index, (), self._run.arguments)

    def _element(self, name: str, index: Index, dy: pg.Tensor) -> inspection.GradientElement:
        run, key = self._run, inspection.Reading(name, index)
        last = _last_elements.get(run)
        if last is None or last[0] != key or last[1] is not dy:
            element = inspection.GradientElement(run.kernel, key, dy, run.output(), run.arguments)
            last = _last_elements[run] = key, dy, element
        return last[2]

    def _light(self, runs: Sequence[inspection.Inspection]) -> None:
        """An input that was not read has an empty list, which dims all of it."""
        is_whole = bool(runs) and not any(each.truncated for each in runs)
        reads: dict[str, list[Any]] = {input_title(n): [] for n in self._run.inputs if is_whole}
        distinct = dict.fromkeys(reading for each in runs for reading in each.reads)
        for name, index in distinct:
            is_output = name in (inspection.DY, inspection.RESULT)
            reads.setdefault(OUTPUT if is_output else input_title(name), []).append(index)
        if self._dy_added is not None:
            lit = self._dy_added.copy()
            for index in reads.pop(OUTPUT, ()):
                lit[index] = True
            if (boxes := regions(lit)) is not None:
                reads[OUTPUT] = boxes
        self.message["reads"] = reads
        if is_whole:
            self.message["counts"] = list(Counter(name for name, _ in distinct).items())

    def _step_through(self, found: inspection.Inspection, term: Index | None = None) -> None:
        """Turns to the trip where the NaN began, or else where the term was added."""
        self._light([found])
        origin = found.origin if self.message["value"] == "NaN" else None
        nan = origin.trip if origin else None
        trip = nan if origin else found.added_in
        is_gathered = term is not None and found.added_in is None
        if is_gathered and (origin is None or term == self._selection.term):
            reads = zip(found.reads, found.read_trips, strict=True)
            trip = next((at for read, at in reads if read == (inspection.DY, term)), trip)
        self.message |= steps(found, trip, nan) | {"nan": _fault(origin)}
        if found.truncated:
            self._remark(
                f"Its steps and reads are those of the first {inspection.TRACED_STATEMENTS:,} "
                "statements, where a trace ends."
            )

    def _remark(self, *remarks: str) -> None:
        self.message["remarks"] += remarks


def _fault(origin: inspection.Origin | None) -> _Message | None:
    if origin is None:
        return None
    return {
        "editor": _library.editor_of(origin.place),
        "line": origin.place.line,
        "trip": origin.trip,
        "cause": wording.cause(origin),
    }
