"""A widget's pictures, kept so that a viewer can look around and a new view can catch up."""

import dataclasses
import functools
import threading
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import matplotlib
import numpy as np

import playground as pg
from playground_widgets.outbox import Send
from playground_widgets.pictures.overlay import hatched, overlay
from playground_widgets.pictures.picture import Detail, Look, Picture, Plane, picture
from playground_widgets.pictures.summary import (
    SIGNED_COLOURS,
    Array,
    Role,
    Summary,
    first_index,
    summarise,
)

_LARGEST_EXACT = 2**13  # elements; fewer take no time to draw and to send


@dataclass(frozen=True)
class Panel:
    title: str
    tensor: pg.Tensor
    array: Array
    role: Role
    summary: Summary
    look: Look
    plane: Plane | None
    slopes: Array | None = None  # of its shape, to draw over it
    unwritten: Array | None = None  # likewise: the elements to hatch

    def picture(self, **detail: Any) -> Picture:
        return picture(self.array, self.summary, self.role, self.look, self.plane, Detail(**detail))


class Panels:
    """Any thread may call it. The front end's `Panels` receives what it sends."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._panels: dict[str, Panel] = {}
        self._is_hurried = False
        self._rough: set[str] = set()

    def show(
        self,
        title: str,
        tensor: pg.Tensor,
        role: Role = "values",
        scale_of: Array | None = None,
        plane: Plane | None = None,
        unwritten: Array | None = None,
    ) -> None:
        """Sends nothing if this very tensor is shown. The viewer's slice and zoom are kept.

        Pictures that are to be compared take their colours from the same `scale_of`. `plane` has
        the axes to draw, where the caller knows better than the shape tells.
        """
        with self._lock:
            old = self._panels.get(title)
            if old is None or old.tensor is not tensor or old.plane != plane:
                array = _values(tensor)
                is_alike = old is not None and (old.array.shape, old.plane) == (array.shape, plane)
                look = old.look if old and is_alike else Look()
                summary = summarise(array, role, scale_of)
                new = Panel(title, tensor, array, role, summary, look, plane, None, unwritten)
                if old and is_alike:  # until theirs come, so that typing does not make them flicker
                    marks = old.unwritten if unwritten is None else unwritten
                    new = replace(new, slopes=old.slopes, unwritten=marks)
                self._put(new)

    def hatch(self, title: str, unwritten: Array | None) -> None:
        with self._lock:
            if (panel := self._panels.get(title)) and panel.unwritten is not unwritten:
                self._put(replace(panel, unwritten=unwritten))

    def overlay(self, slopes: Mapping[str, Array]) -> None:
        """Draws these over the pictures with their titles, and takes any others away."""
        with self._lock:
            for title, panel in self._panels.items():
                if (own := slopes.get(title)) is not None or panel.slopes is not None:
                    self._panels[title] = replace(panel, slopes=own)
                    self._send_slopes(self._panels[title])

    def hurry(self) -> None:
        """Until `refine`, large pictures are sent as their colours alone, with no spike marked."""
        self._is_hurried = True

    def refine(self) -> None:
        """Sends what was left out: the marks, and the values that hovering shows."""
        with self._lock:
            self._is_hurried = False
            for title, panel in self._panels.items():
                if title in self._rough:
                    self._put(panel)

    def keep(self, titles: Collection[str]) -> None:
        """Forgets the other panels, and orders these."""
        with self._lock:
            self._panels = {each: self._panels[each] for each in titles if each in self._panels}

    def forget(self, titles: Collection[str]) -> None:
        with self._lock:
            self._panels = {title: x for title, x in self._panels.items() if title not in titles}

    def look(self, message: Mapping[str, Any]) -> None:
        """Answers a view's `look` message."""
        window = message["window"] and tuple(message["window"])
        with self._lock:
            if panel := self._panels.get(message["panel"]):
                look = Look(tuple(message["at"]), window, message["rgb"])
                self._put_with_slopes(replace(panel, look=look))

    def resend(self) -> None:
        with self._lock:
            for panel in self._panels.values():
                self._put_with_slopes(panel)

    def all(self) -> list[Panel]:
        with self._lock:
            return list(self._panels.values())

    def _put_with_slopes(self, panel: Panel) -> None:
        self._put(panel)
        if panel.slopes is not None:
            self._send_slopes(panel)

    def _send_slopes(self, panel: Panel) -> None:
        header = {"type": "slopes", "panel": panel.title}
        if panel.slopes is None:
            return self._send(header | {"over": None}, [])
        drawn = panel.picture(has_spikes=False)
        over, grid = overlay(panel.slopes, drawn)
        return self._send(header | {"over": over}, [grid.tobytes(), _colours(SIGNED_COLOURS)])

    def _put(self, panel: Panel) -> None:
        self._panels[panel.title] = panel
        is_rough = self._is_hurried and panel.array.size > _LARGEST_EXACT
        (self._rough.add if is_rough else self._rough.discard)(panel.title)
        drawn = panel.picture(has_spikes=not is_rough)
        is_bulky = drawn.grid.size > _LARGEST_EXACT and panel.role != "error"
        levels = drawn.levels() if is_rough and is_bulky else None
        header: dict[str, Any] = {
            "type": "picture",
            "panel": panel.title,
            "shape": panel.array.shape,
            "role": panel.role,
            "dtype": panel.array.dtype.name,
            "range": panel.summary.range,
            "specials": [dataclasses.asdict(each) for each in panel.summary.specials],
            "outliers": panel.summary.outliers,
            "kind": drawn.kind,
            "axes": drawn.axes,
            "channelAxis": drawn.channel_axis,
            "at": drawn.at,
            "rgb": panel.look.rgb,
            "window": drawn.window,
            "steps": drawn.steps,
            "scale": drawn.scale,
            "grid": drawn.grid.shape,
            "numbers": drawn.numbers,
            # JSON has no NaN or infinity.
            "lone": [(repr(value), index) for value, index in drawn.lone],
            "isRough": levels is not None,
        }
        cells = drawn.grid if levels is None else levels
        buffers = [cells.tobytes(), _colours(panel.summary.colours)]
        if (mask := panel.unwritten) is not None and mask.any():
            header["unwritten"] = {"count": int(mask.sum()), "first": first_index(mask)}
            buffers.append((is_hatched := hatched(mask, drawn)).tobytes())
            pairs = zip(drawn.numbers, is_hatched.flat, strict=False)
            header["numbers"] = ["\N{EN DASH}" if is_unset else text for text, is_unset in pairs]
        self._send(header, buffers)


def _values(tensor: pg.Tensor) -> Array:
    try:
        return np.asarray(tensor)
    except TypeError:  # a tape is recording it, or it is on another device
        return tensor.numpy()


@functools.cache
def _colours(name: str) -> bytes:
    """256 colours, as RGBA."""
    return np.asarray(matplotlib.colormaps[name](np.linspace(0, 1, 256), bytes=True)).tobytes()
