"""What the views show, kept so that a new view can catch up. protocol.ts has the messages."""

import dataclasses
import threading
from collections.abc import Callable
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets.evaluation import Result
from playground_widgets.pictures import picture

_Message = tuple[dict[str, Any], list[bytes]]


class Display:
    """Sends messages and sets no traits: ipywidgets can lose a trait set from another thread."""

    def __init__(self, send: Callable[[dict[str, Any], list[bytes]], None]) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._latest: dict[str, _Message] = {}  # by panel, and the status under ""
        self._shown: dict[str, pg.Tensor] = {}
        self._names: list[str] = []
        self._differentiable: list[str] = []

    def resend(self) -> None:
        with self._lock:
            for message in self._latest.values():
                self._send(*message)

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
        messages: dict[str, _Message] = {}
        for panel, tensor in panels.items():
            if tensor is not None and self._shown.get(panel) is not tensor:
                drawn, self._shown[panel] = picture(np.asarray(tensor)), tensor
                content = {"type": "picture", "panel": panel, **drawn.header}
                content["draft"] = None if panel.startswith("Input") else draft
                messages[panel] = content, [drawn.values, drawn.colours]
        messages[""] = self._status(draft, parts, result, list(panels)), []
        with self._lock:
            self._shown = {panel: each for panel, each in self._shown.items() if panel in panels}
            kept = {panel: each for panel, each in self._latest.items() if panel in panels}
            self._latest = kept | messages
            for message in messages.values():
                self._send(*message)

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
