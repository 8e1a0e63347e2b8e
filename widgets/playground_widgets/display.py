"""What the views show, kept so that a new view can catch up. protocol.ts has the messages."""

import dataclasses
from typing import Any

import playground as pg
from playground_widgets import _library
from playground_widgets.evaluation import Result
from playground_widgets.pictures.panels import Panels, Send


class Display:
    """Sends messages and sets no traits: ipywidgets can lose a trait set from another thread."""

    def __init__(self, send: Send, panels: Panels) -> None:
        self._send = send
        self._panels = panels
        self._latest: dict[str, Any] | None = None
        self._names: list[str] = []
        self._differentiable: list[str] = []

    def resend(self) -> None:
        if self._latest:
            self._send(self._latest, [])

    def show(self, draft: str, parts: _library.Parts, result: Result) -> None:
        """A picture that the result lacks stays as it is, and the views mark it as stale."""
        if result._inputs or result.output is not None:
            self._names = list(result._inputs)
            self._differentiable = result._differentiable()
        with_gradient = [
            n for n in self._differentiable if n in (*parts.gradients, *result.gradients)
        ]
        panels = {
            **{f"Input {name}": result._inputs.get(name) for name in self._names},
            "Output": result.output,
            **{f"Gradient of {name}": result.gradients.get(name) for name in with_gradient},
        }
        for panel, tensor in panels.items():
            if tensor is not None:
                self._panels.show(panel, tensor)
        self._panels.keep(panels)
        stale = [panel for panel, tensor in panels.items() if tensor is None]
        self._latest = self._status(draft, parts, result, list(panels)) | {"stale": stale}
        self.resend()

    def _status(
        self, draft: str, parts: _library.Parts, result: Result, panels: list[str]
    ) -> dict[str, Any]:
        text, place, mark = result._summary, None, None
        if isinstance(result.error, pg.KernelError):
            place = _library.locate(result.error, parts)
            text = text.split("\n")[0] if place else text  # the editor shows the rest
        if result.check is not None and result.check.failures:
            worst = result.check.failures[0]
            mark = {"panel": f"Gradient of {worst.input}", "index": worst.index}
        return {
            "type": "status",
            "draft": draft,
            "verdict": result._verdict,
            "text": text,
            "place": place and dataclasses.asdict(place),
            "mark": mark,
            "panels": panels,
            "differentiable": self._differentiable,
        }
