"""The element that the user has chosen to trace."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from playground_widgets._library import inspection
from playground_widgets.pictures.summary import Index

Kind = Literal["input", "output", "gradient", "thread"]


class Selection(NamedTuple):
    kind: Kind
    name: str  # of the input or the output
    element: Index  # of a thread, just its place among those that an error names
    # The part to step through: of a gradient an output's element, and of a scatter a point.
    term: inspection.Reading | None = None
    channel_axis: int | None = None  # of an output that is drawn in colour

    @classmethod
    def of_json(cls, message: Mapping[str, Any]) -> "Selection":
        """From a `Selection` of the front end's protocol."""
        term = message.get("term")
        return cls(
            message["kind"],
            message["name"],
            tuple(message["index"]),
            term and inspection.Reading(term["output"], tuple(term["index"])),
            message.get("channelAxis"),
        )
