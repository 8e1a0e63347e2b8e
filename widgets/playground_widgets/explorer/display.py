"""Shows what was found, and follows the viewer's clicks without running the op again."""

import dataclasses
import threading
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from playground_widgets import _library
from playground_widgets.explorer import pictures
from playground_widgets.explorer.evaluation import STOPPED, Exploration
from playground_widgets.explorer.form import FieldError
from playground_widgets.explorer.graph import Graph
from playground_widgets.explorer.pictures import Focus
from playground_widgets.explorer.rules import RuleError, built_in_text
from playground_widgets.pictures.panels import Panel, Panels
from playground_widgets.titles import gradient_title, output_title


class Display:
    """Any thread may call it. It sends the front end's `Scene`."""

    def __init__(self, send: Callable[[dict[str, Any]], None], panels: Panels) -> None:
        self._send, self._panels = send, panels
        self._lock = threading.RLock()
        self._found: Exploration | None = None
        self._edit = ""
        self._op: object = None
        self._focus = Focus()
        # An error leaves the last good graph and pictures in their places.
        self._graph: Graph | None = None
        self._titles: dict[str, list[str]] = {}
        self._stale: list[str] = []

    def show(self, edit: str, op: object, found: Exploration) -> None:
        with self._lock:
            if op is not self._op:
                self._graph, self._titles, self._focus = None, {}, Focus()
            if self._found is None or _sizes(self._found) != _sizes(found):
                self._focus = Focus(self._focus.by)
            worth_seeing = [str(each.input) for each in found._failures()] or list(found.gradients)
            if worth_seeing and self._focus.by not in worth_seeing:
                self._focus = Focus(worth_seeing[0], self._focus.row)
            self._edit, self._op, self._found = edit, op, found
            self._graph = found._graph or self._graph
            self.refresh()

    def choose(self, name: str) -> None:
        with self._lock:
            if self._found and name in self._found.jacobians:
                self._focus = Focus(name, self._focus.row)
            self.refresh()

    def pick(self, title: str, index: Sequence[int] | None) -> None:
        """An element of the output or of a Jacobian. None goes back to a dy of ones."""
        with self._lock:
            found, by = self._found, self._focus.by
            self._focus = Focus(by)
            if index is not None and found and found.output is not None and by in found.jacobians:
                name = {output_title(each): each for each in found.outputs}.get(title)
                shape = (found.outputs[name] if name else found.jacobians[by][0]).shape
                # The click may have been on a picture that has been replaced since.
                is_inside = len(index) == len(shape) and np.less(index, shape).all()
                if is_inside and name is None:
                    self._focus = Focus(by, *index)
                elif is_inside and name in (first := found._first_rows()):
                    flat = int(np.ravel_multi_index(tuple(index), shape))
                    self._focus = Focus(by, first[name] + flat)
            self.refresh()

    def pictured(self) -> list[Panel]:
        """The pictures for a figure."""
        with self._lock:
            outputs, gradient = self._titles.get("output", ()), gradient_title(self._focus.by)
            titles = {*outputs, gradient, pictures.AUTODIFF, pictures.DIFFERENCES}
            return [each for each in self._panels.all() if each.title in titles - {*self._stale}]

    def refresh(self) -> None:
        with self._lock:
            if (found := self._found) is None:
                return
            groups = pictures.groups(found, self._focus)
            planes = pictures.planes(found)
            self._stale = []
            for name, group in groups.items():
                if group.pictures or found.error is None:
                    self._titles[name] = list(group.pictures)
                else:
                    self._stale += self._titles.setdefault(name, [])
                for title, (tensor, role) in group.pictures.items():
                    scale_of = group.scales_of.get(title)
                    self._panels.show(title, tensor, role, scale_of, planes.get(title))
            self._panels.keep([title for name in groups for title in self._titles[name]])
            self._send(self._scene(found, groups))

    def _scene(self, found: Exploration, groups: dict[str, pictures.Group]) -> dict[str, Any]:
        graph, error = self._graph, found.error
        return {
            "type": "scene",
            "edit": self._edit,
            "verdict": _verdict(found),
            "text": " ".join(filter(None, [str(found), found._excuse])),
            "blamesSettings": found.output is None or not found.output.size,
            "printed": found._printed,
            "field": error.key if isinstance(error, FieldError) else None,
            "place": _place(error) if isinstance(error, RuleError) else None,
            "graph": graph
            and {"nodes": dataclasses.asdict(graph)["nodes"], "more": graph.left_out},
            "rules": [(op, built_in_text(op)) for op in (graph.rules if graph else ())],
            "groups": {
                name: {"titles": self._titles[name], "note": group.note}
                for name, group in groups.items()
            },
            "stale": self._stale,
            "marks": [pair for group in groups.values() for pair in group.marks.items()],
            "jacobians": list(found.jacobians),
            "by": self._focus.by,
            "isPicked": self._focus.row is not None,
        }


def _sizes(found: Exploration) -> dict[str, tuple[int, ...]]:
    return {name: ours.shape for name, (ours, _) in found.jacobians.items()}


def _verdict(found: Exploration) -> str:
    if found.error is not None:
        return "error"
    if found.check is None or found._unjudged == STOPPED:
        return "none"
    if found._failures() and not found._excuse:
        return "wrong"
    return "right" if found.check.ok and not _library.has_caveat(found.check) else "unchecked"


def _place(error: RuleError) -> dict[str, Any]:
    return {"rule": error.op, "line": error.line, "column": error.column, "message": error.reason}
