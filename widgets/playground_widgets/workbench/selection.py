"""The element that the user has chosen to trace."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from playground_widgets.pictures.summary import Index


class Selection(NamedTuple):
    gradient: str | None  # the input whose gradient the element is in; None for the output
    element: Index
    term: Index | None = None  # of a gradient: the output element whose term to step through
    channel_axis: int | None = None  # of an output that is drawn in colour

    @classmethod
    def of_json(cls, message: Mapping[str, Any]) -> "Selection":
        """From a `Selection` of the front end's protocol."""
        term = message.get("term")
        return cls(
            message["gradient"],
            tuple(message["index"]),
            None if term is None else tuple(term),
            message.get("channelAxis"),
        )
