"""What the views show, kept so that a new view can catch up. protocol.ts has the messages."""

import dataclasses
import functools
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets._library import inspection
from playground_widgets.outbox import Outbox
from playground_widgets.pictures.panels import Panels
from playground_widgets.pictures.summary import Array, Index, Role
from playground_widgets.titles import (
    difference_title,
    error_title,
    gradient_title,
    input_title,
    output_error_title,
    output_title,
    reference_error_title,
)
from playground_widgets.workbench import limits, presets
from playground_widgets.workbench.inputs import Input
from playground_widgets.workbench.knobs import Knob
from playground_widgets.workbench.request import Request
from playground_widgets.workbench.result import Result, Verdict
from playground_widgets.workbench.run import Run
from playground_widgets.workbench.shared_memory import SharedMemory
from playground_widgets.workbench.words import words

_Pictures = dict[str, tuple[pg.Tensor | None, Role]]

_STOPPED = "No gradient passes through this, so the kernel's is not the true slope"


class Display:
    def __init__(
        self, outbox: Outbox, panels: Panels, *, has_dy: bool, has_reference: bool
    ) -> None:
        self._outbox = outbox
        self._panels = panels
        self._has_dy, self._has_reference = has_dy, has_reference
        self._lock = threading.Lock()
        self._latest: dict[str, dict[str, Any]] = {}  # by type
        # From the last edit that could be read:
        self._inputs: Mapping[str, Input] = {}
        self._outputs: Sequence[str] = [inspection.RESULT]
        self._float_outputs: Sequence[str] = [inspection.RESULT]
        self._floats: Sequence[str] = []  # the inputs that have a gradient
        self._written: Mapping[str, str] = {}
        self._stop: _library.Place | None = None
        self._unreferenced: set[str] = set()  # the outputs that the reference last left out
        self.stale: list[str] = []
        self.shared_memory = SharedMemory(panels)

    @functools.cached_property
    def _has_gpu(self) -> bool:
        return _library.has_gpu()

    def post(self, kind: str, /, **content: Any) -> None:
        """Sends a part of the state, if it has changed."""
        with self._lock:
            if self._latest.get(kind) != (message := {"type": kind, **content}):
                self._latest[kind] = message
                self._outbox.send(message, [])

    def notice(self, text: str, *, is_error: bool = False) -> None:
        self._outbox.send({"type": "notice", "text": text, "isError": is_error}, [])

    def resend(self) -> None:
        with self._lock:
            for message in self._latest.values():
                self._outbox.send(message, [])

    def set_up(
        self,
        request: Request,
        run: Run,
        inputs: Mapping[str, Input],
        knobs: Sequence[Knob],
    ) -> None:
        self._inputs, self._written, self._floats = inputs, run.editors, run.floats
        self._outputs, self._float_outputs = run.kernel.outputs, run.float_outputs
        stop = None if run.outline.is_cuda else inspection.stop_gradient_call(run.kernel)
        self._stop = _library.place_of(stop, _STOPPED) if stop else None
        described = [
            {
                "name": name,
                "panel": input_title(name),
                "gradientPanel": gradient_title(name) if name in run.floats else None,
                "writtenIn": self._written.get(name),
                "shape": each.tensor.shape,
                "source": each.choice.source,
                "isResampled": each.is_resampled,
                "sources": [
                    *["given"] * each.is_given,
                    *presets.PRESETS,
                    *["uploaded"] * bool(each.choice.upload),
                ],
            }
            for name, each in inputs.items()
        ]
        outputs = [
            {"name": name, "panel": output_title(name), "errorPanel": output_error_title(name)}
            for name in self._outputs
        ]
        readable = [*map(inspection.upstream_of, self._float_outputs), *self._outputs]
        self.post("words", **words(run.outline), readable=readable)
        sliders = [dataclasses.asdict(each) for each in knobs]
        self.post(
            "setup", inputs=described, outputs=outputs, knobs=sliders, isCuda=run.outline.is_cuda
        )

    def show(self, request: Request, result: Result) -> None:
        """A picture that the result lacks stays as it is, and the views mark it as stale."""
        with self._outbox.together():
            self._show(request, result)

    def _show(self, request: Request, result: Result) -> None:
        forward, backward = self._forward(result), self._backward(result)
        for title, errors in result._difference.maps.items() if result._difference else ():
            (forward if title in forward else backward)[difference_title(title)] = errors, "error"
        pictures = forward | backward
        for title, (tensor, role) in pictures.items():
            if tensor is not None:
                self._panels.show(title, tensor, role)
        self._panels.keep([*pictures, *self.shared_memory.titles])
        self.stale = [title for title, (tensor, _) in pictures.items() if tensor is None]
        faulty_case, at_fault = result._faulty_case() or (None, result)
        place = _library.locate(at_fault.error, request.parts)
        verdict, text = _verdict(request, result)
        is_meant = any(each.meant for each in _reports(at_fault).values())
        self.post(
            "status",
            draft=request.draft,
            revision=request.revision,
            verdict=verdict,
            # An editor shows an error's lines, which are left out here with their carets.
            text=text.removesuffix(_library.excerpts(at_fault.error)).rstrip() if place else text,
            cases=_case_verdicts(request, result),
            case=request.case,
            faultyCase=faulty_case,
            isPinned=request.pinned is not None,
            place=place and dataclasses.asdict(place),
            otherPlaces=[
                dataclasses.asdict(each) for each in _library.other_places(at_fault.error)
            ],
            caveat=dataclasses.asdict(self._stop) if self._stop and is_meant else None,
            times=_times(result._seconds),
            forward=list(forward),
            backward=list(backward),
            stale=self.stale,
            wrong=_wrong_elements(result),
            gradients=[
                (name, "unjudged" if each.caveat or each.meant else each.status)
                for name, each in (_reports(result) | _reports(at_fault)).items()
                if name not in request.blank
            ],
            device=request.device if self._has_gpu else None,
            dys=[_dy(request, name, result.outputs.get(name)) for name in self._float_outputs],
            hasGivenDy=self._has_dy and not request.case,
            overrides=" · ".join(request.parts.overrides.values()),
        )
        is_cut = len(result._printed) > limits.MOST_PRINTED
        self.post("printed", text=result._printed[: limits.MOST_PRINTED], isCut=is_cut)

    @contextmanager
    def hurrying(self, request: Request) -> Iterator[None]:
        """If a newer request ends the block, it is that one's pictures which are refined."""
        if request.is_hurried:
            self._panels.hurry()
        yield
        self._panels.refine()

    def overlay(self, slopes: Mapping[str, Array]) -> None:
        """Draws these over the outputs that they name, and takes any others away."""
        with self._outbox.together():
            self._panels.overlay({output_title(name): each for name, each in slopes.items()})

    def hatch(self, unwritten: Mapping[str, Array]) -> None:
        """Marks these elements of the outputs that they name, and no others."""
        with self._outbox.together():
            for name in self._outputs:
                self._panels.hatch(output_title(name), unwritten.get(name))

    def make_room(self, title: str, shape: Index) -> None:
        """Gives a tensor that has failed a blank picture, on which to point at the element."""
        if not any((each.title, each.array.shape) == (title, shape) for each in self._panels.all()):
            self._panels.show(title, pg.tensor(np.full(shape, np.nan, np.float32)), "error")

    def _forward(self, result: Result) -> _Pictures:
        pictures: _Pictures = {
            input_title(n): (x.tensor, "values") for n, x in self._inputs.items()
        }
        for name in self._outputs:
            pictures[output_title(name)] = result.outputs.get(name), "values"
        if comparison := result._comparison:
            self._unreferenced = {*self._outputs} - {*comparison.outputs}
        for name in self._outputs if self._has_reference else ():
            if name not in self._unreferenced:
                errors = comparison.errors.get(name) if comparison else None
                pictures[output_error_title(name)] = errors, "error"
        return pictures

    def _backward(self, result: Result) -> _Pictures:
        pictures: _Pictures = {}
        reports = _reports(result)
        is_judged = result._own_verdict() not in ("working", "error")
        for name in self._floats:
            pictures[gradient_title(name)] = result.gradients.get(name), "gradient"
            if name in self._written and name in reports:
                pictures[error_title(name)] = pg.tensor(reports[name].errors), "error"
            elif name in self._written and not is_judged:
                pictures[error_title(name)] = None, "error"
            if result._comparison and name in result._comparison.gradient_errors:
                errors = result._comparison.gradient_errors[name]
                pictures[reference_error_title(name)] = errors, "error"
        return pictures


def _verdict(request: Request, result: Result) -> tuple[Verdict, str]:
    verdict, text = result._verdict(), result._words(is_live=True)
    if request.blank and verdict == "right":
        empty = f"The editor for the gradient of {', '.join(request.blank)} is empty"
        return "unchecked", f"{empty}, so the derived one is used.\n{text}"
    return verdict, text


def _dy(request: Request, name: str, output: pg.Tensor | None) -> dict[str, Any]:
    element = None if output is None else request.dy_element(name, output.shape)
    return {"output": name, "dy": request.dy_of(name), "element": element}


def _case_verdicts(request: Request, result: Result) -> list[Verdict]:
    """Of each case, in order."""
    others = {n: each._verdict() if each else "working" for n, each in result._others.items()}
    verdicts = others | {request.case: result._own_verdict()}
    return [verdicts[number] for number in sorted(verdicts)]


def _reports(result: Result) -> dict[str, _library.InputReport]:
    return {} if result.check is None else _library.by_input(result.check)


def _wrong_elements(result: Result) -> dict[str, Index]:
    found = {
        title(name): each.worst.index
        for name, each in _reports(result).items()
        for title in (gradient_title, error_title)
        if each.worst
    }
    for name, index in result._comparison.worst.items() if result._comparison else ():
        found |= dict.fromkeys([output_title(name), output_error_title(name)], index)
    for name, index in result._comparison.worst_of_gradients.items() if result._comparison else ():
        found = {gradient_title(name): index} | found | {reference_error_title(name): index}
    return found


def _times(seconds: Mapping[str, float]) -> list[tuple[str, float]]:
    """In milliseconds. A gradient's time includes its compiling."""
    totals: dict[str, float] = {}
    for stage, each in seconds.items():
        if (kind := stage.split()[0]) in ("compile", "run", "gradient", "check"):
            totals[kind] = totals.get(kind, 0) + 1000 * each
    return list(totals.items())
