"""All that the user has set. A change to any of it is a new request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from playground_widgets._library import Parts
from playground_widgets.pictures.summary import Index
from playground_widgets.workbench.inputs import Choice
from playground_widgets.workbench.selection import Selection


@dataclass(frozen=True)
class Request:
    draft: str  # the id of the editors' texts
    parts: Parts
    dy: Literal["given", "ones", "random", "element"]
    device: str = "cpu"
    revision: int = 0  # counts the requests, so that a view can tell which one is answered
    blank: tuple[str, ...] = ()  # the inputs whose gradient's editor has been emptied
    case: int = 0  # the one that is drawn
    pinned: Parts | None = None
    choices: Mapping[str, Choice] = field(default_factory=dict)
    turned: Mapping[str, float] = field(default_factory=dict)
    selected: Selection | None = None
    element: Index | None = None  # the output element last selected, for dy
    code: str | None = None  # the generated code or the export that a view has open
    is_hurried: bool = False  # from a key or a slider, so that another is likely to follow

    def dy_element(self, shape: Index) -> Index | None:
        """Where dy is 1, if it is so at one element: the one clicked, or else the middle one."""
        if self.dy != "element" or 0 in shape:
            return None
        if self.element is not None and is_inside(self.element, shape):
            return self.element
        return tuple(size // 2 for size in shape)


def is_inside(index: Index, shape: Index) -> bool:
    return len(index) == len(shape) and all(0 <= at < n for at, n in zip(index, shape, strict=True))
