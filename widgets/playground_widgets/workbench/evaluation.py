"""Answers a request in stages, the quickest and most wanted first. Runs on the worker."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import playground as pg
from playground_widgets import _library
from playground_widgets.titles import gradient_title, output_title
from playground_widgets.workbench import (
    devices,
    inspector,
    knobs,
    limits,
    listings,
    marks,
    remarks,
)
from playground_widgets.workbench.cases import Case
from playground_widgets.workbench.display import Display
from playground_widgets.workbench.pin import Pin
from playground_widgets.workbench.request import Request
from playground_widgets.workbench.result import Result
from playground_widgets.workbench.run import Run, Tensors
from playground_widgets.workbench.upstream import Upstream
from playground_widgets.worker import pause

# A compile cannot be cancelled, so the check's would hold up the next key's pictures.
_SECONDS_BEFORE_CHECK = 0.15


def _results(run: Run, dys: Tensors) -> Tensors:
    outputs = {output_title(name): each for name, each in run.outputs().items()}
    return outputs | {gradient_title(name): run.gradient(name, dys) for name in run.floats}


class Evaluator:
    def __init__(
        self,
        display: Display,
        cases: Sequence[Case],
        values: Mapping[str, Any],
        upstream: Upstream,
        on_settings: Callable[[], None],
    ) -> None:
        self.cases = cases
        # The uniforms and sizes of the last edit that could be read; and those that a call needs.
        self.values = self.settings = {n: x for n, x in values.items() if type(x) in (int, float)}
        self._on_settings = on_settings
        self._display = display
        self._values = values
        self._never_taken = set(values)
        self._upstream = upstream
        self._pin = Pin(values)
        self._result = Result()

    def evaluate(self, request: Request) -> Result:
        """Any exception but `Cancelled` becomes the result's error."""
        with pg.time_limit(limits.SECONDS_TO_RUN):
            with self._display.hurrying(request):
                run, dys = self._draw(request)
                if request.is_hurried and run and not run.has_checked():
                    pause(_SECONDS_BEFORE_CHECK)
            if run and self._result.outputs:
                with self._catching(request, run):
                    self._display.hatch(run.unwritten())
            if run is None:
                self._answer("tracing", request, trace=None)
                self._display.overlay({})
                self._display.shared_memory.hold([])
                self._list(request, None)
            elif run.has_checked():
                self._judge(request, run, dys)
                self._explain(request, run, dys)
            else:
                self._explain(request, run, dys)
                error = self._result.error
                self._judge(request, run, dys)
                if run.outline.is_cuda and self._result.error is not error:  # it may name threads
                    self._explain(request, run, dys)
            if run and not self._result.error:
                self._judge_other_cases(request, run)
                for found in self._pin.compare(request, run) if request.pinned else ():
                    self._answer("pinned", request, **found)
            if run and not run.has_costs():
                self._mark_late(request, run)
        return self._result._covering_all()

    def _draw(self, request: Request) -> tuple[Run | None, Tensors | None]:
        """Shows the outputs and the gradients. Returns the run and the dys, if it came so far."""
        others = [each.number for each in self.cases if each.number != request.case]
        self._result, run, dys = Result(_others=dict.fromkeys(others)), None, None
        with self._catching(request, None):
            run, broken_gradient = self._set_up(request)
        if run is None:
            return None, None
        with self._catching(request, run):
            self._advance(request, run, outputs=run.outputs())
            if broken_gradient:
                raise broken_gradient
            self._refuse_unknown(run)
            dys = self._upstream.dys(request, run)
            for name in run.floats:
                found = {**self._result.gradients, name: run.gradient(name, dys)}
                self._advance(request, run, gradients=found)
            if run.device != "cpu":
                found_apart = devices.difference(_results(run, dys), _results(run.on_cpu, dys))
                self._advance(request, run, _difference=found_apart)
        return run, dys

    def _set_up(self, request: Request) -> tuple[Run, Exception | None]:
        """A broken gradient is left out, so that the output still follows the typing."""
        parts, broken = request.parts, None
        try:
            kernel = parts.kernel()
        except pg.CompileError as error:
            kernel, broken = parts.kernel(with_gradients=False), error
        outline = _library.outline(kernel)
        self._never_taken -= {*outline.inputs, *outline.sizes, *outline.uniforms}
        values, sliders = knobs.resolve(outline, self._values, request.turned)
        settings = knobs.settings(outline, values)
        if repr((values, settings)) != repr((self.values, self.settings)):
            self.values, self.settings = values, settings
            self._on_settings()
        case = self.cases[request.case]
        run = case.run(request, kernel, values)
        self._display.set_up(request, run, case.inputs, sliders)
        self._result = replace(self._result, _inputs=run.inputs, _has_gradients=bool(run.floats))
        return run, broken

    def _refuse_unknown(self, run: Run) -> None:
        for name in sorted(self._never_taken):
            known = [*run.kernel.inputs, *run.outline.sizes, *run.kernel.uniforms]
            hint = _library.suggestion(name, known)
            raise TypeError(f"{run.kernel} takes no argument '{name}'{hint}")

    def _explain(self, request: Request, run: Run, dys: Tensors | None) -> None:
        found = inspector.explain(request, run, self._result, dys)
        trace = found and found.message
        if trace and trace["why"] == "error" and trace["kind"] != "thread":
            shapes = {gradient_title(name): each.shape for name, each in run.inputs.items()}
            shapes |= {output_title(name): shape for name, shape in run.shapes().items()}
            self._display.make_room(trace["panel"], shapes[trace["panel"]])
        self._display.overlay(found.slopes if found else {})
        self._display.shared_memory.hold(found.shared_memory if found else [])
        self._answer("tracing", request, trace=trace)
        self._list(request, run)
        if run.has_costs() or not run.outline.is_cuda:  # whose counts need a compile
            costs = marks.marks(run, limits.SECONDS_FOR_EARLY_COSTS)
            if costs and run.has_costs():
                self._answer("costs", request, **costs)

    def _mark_late(self, request: Request, run: Run) -> None:
        if found := marks.marks(run, limits.SECONDS_FOR_COSTS):
            self._answer("costs", request, **found)

    def _list(self, request: Request, run: Run | None) -> None:
        texts = listings.texts(request.code, run, self.settings, self._result.error)
        self._answer("texts", request, **texts)

    def _answer(self, kind: str, request: Request, **content: Any) -> None:
        self._display.post(kind, draft=request.draft, revision=request.revision, **content)

    def _judge(self, request: Request, run: Run, dys: Tensors | None) -> None:
        if self._result.error or dys is None:
            return
        case = self.cases[request.case]
        with self._catching(request, run):
            if case.reference:
                self._advance(request, run, _comparison=case.reference.compare(run))
            found = case.checked(run)
            kinds = {request.dy_of(name) for name in dys}
            if "check" in found and found["check"].ok and kinds == {"ones"}:
                found["_cancelled"] = remarks.cancelled(run, dys)
            self._advance(request, run, **found)

    def _judge_other_cases(self, request: Request, run: Run) -> None:
        for number in self._result._others:
            judged = self.cases[number].judged(request, run.kernel, run.values)
            self._advance(request, run, _others={**self._result._others, number: judged})

    def _advance(self, request: Request, run: Run, **found: Any) -> None:
        self._result = replace(
            self._result, _seconds=dict(run.seconds), _printed=run.printed, **found
        )
        self._display.show(request, self._result)

    @contextmanager
    def _catching(self, request: Request, run: Run | None) -> Iterator[None]:
        try:
            yield
        except _library.Cancelled:
            raise
        except Exception as error:
            # The traceback would keep every array of the run alive.
            printed = run.printed if run else ""
            self._result = replace(self._result, error=error.with_traceback(None), _printed=printed)
            self._display.show(request, self._result)
