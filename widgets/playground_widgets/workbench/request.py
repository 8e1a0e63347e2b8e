"""All that the user has set. A change to any of it is a new request."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from playground_widgets._library import Parts
from playground_widgets.pictures.summary import Index
from playground_widgets.workbench.inputs import Choice
from playground_widgets.workbench.selection import Selection

Dy = Literal["given", "zeros", "ones", "random", "element"]


@dataclass(frozen=True)
class Request:
    draft: str  # the id of the editors' texts
    parts: Parts
    dy: Dy  # of each float output that `dys` lacks
    device: str = "cpu"
    revision: int = 0  # counts the requests, so that a view can tell which one is answered
    blank: tuple[str, ...] = ()  # the inputs whose gradient's editor has been emptied
    case: int = 0  # the one that is drawn
    pinned: Parts | None = None
    choices: Mapping[str, Choice] = field(default_factory=dict)
    turned: Mapping[str, float] = field(default_factory=dict)
    selected: Selection | None = None
    dys: Mapping[str, Dy] = field(default_factory=dict)  # by output
    elements: Mapping[str, Index] = field(default_factory=dict)  # each output's last selected one
    code: str | None = None  # the generated code or the export that a view has open
    is_hurried: bool = False  # from a key or a slider, so that another is likely to follow

    def dy_of(self, output: str) -> Dy:
        chosen = self.dys.get(output, self.dy)
        return "ones" if self.case and chosen == "given" else chosen  # it fits the first inputs

    def dy_element(self, output: str, shape: Index) -> Index | None:
        """Where dy is 1, if it is so at one element: the one clicked, or else the middle one."""
        if self.dy_of(output) != "element" or 0 in shape:
            return None
        if output in self.elements and is_inside(self.elements[output], shape):
            return self.elements[output]
        return tuple(size // 2 for size in shape)


def is_inside(index: Index, shape: Index) -> bool:
    return len(index) == len(shape) and all(0 <= at < n for at, n in zip(index, shape, strict=True))
