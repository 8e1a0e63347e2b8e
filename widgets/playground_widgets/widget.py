"""What every widget here has: panels, messages from its views, a text form and a still picture."""

import base64
from pathlib import Path
from typing import TYPE_CHECKING, Any

import anywidget

from playground_widgets.outbox import Outbox
from playground_widgets.pictures.panels import Panel, Panels

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STATIC = Path(__file__).with_name("static")


class PanelWidget(anywidget.AnyWidget):
    """Sends messages from its threads, and sets no traits there: ipywidgets can lose those.

    A subclass's `__repr__` is its text form, which nbval compares: keep it the same on every run.
    """

    # ipywidgets 7 displays itself through this, with no still picture and a clipped text form.
    _ipython_display_ = None

    def __init__(self, **traits: Any) -> None:
        self._outbox = Outbox(lambda content, buffers: self.send(content, buffers))
        self._panels = Panels(self._outbox.send)
        super().__init__(**traits)
        self.on_msg(lambda _, message, buffers: self._receive(message, buffers))

    def figure(self) -> "Figure":
        """The pictures as they are now, in a new matplotlib figure."""
        from playground_widgets.pictures.figure import figure  # slow to import

        return figure(self._pictured())

    def close(self) -> None:
        """Removes the widget."""
        if self.comm is not None:  # else closed already, or refused by __init__
            self.layout.close()
        super().close()

    def _pictured(self) -> list[Panel]:
        """The panels that a figure has."""
        return self._panels.all()

    def _receive(self, message: dict[str, Any], buffers: list[memoryview]) -> None:
        if message["type"] == "look":
            self._panels.look(message)
        elif message["type"] == "resend":
            self._panels.resend()

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        from playground_widgets.pictures import figure

        data, metadata = (self.comm and super()._repr_mimebundle_(**kwargs)) or ({}, {})
        data["text/plain"] = repr(self)
        if panels := self._pictured():
            data["image/png"] = base64.b64encode(figure.still(figure.figure(panels))).decode()
        return data, metadata
