"""Which axes of a convolution's or a pool's tensors to draw, so that all are seen alike."""

from collections.abc import Mapping
from typing import Any

from playground_widgets.pictures.picture import Plane

_SPACES = {"conv1d": "W", "conv2d": "HW", "conv3d": "DHW"}
WINDOWED = (*_SPACES, "conv", "max_pool", "avg_pool")


def planes(op: str, arguments: Mapping[str, Any], rank: int) -> list[Plane | None]:
    """For each input and then the output of one of `WINDOWED`, whose first input has this rank.

    The last two spatial axes are drawn; or the features, against the only one.
    """
    layouts = _layouts(op, arguments, "DHW"[5 - rank :])
    space = [letter for letter in layouts[0] if letter not in "NC"] or ["W"]

    def plane(layout: str) -> Plane | None:
        down, across = ["I" if "I" in layout else "C", *space][-2:]
        is_valid = len(layout) == rank and down != across and {down, across} <= {*layout}
        return (layout.index(down), layout.index(across)) if is_valid else None

    return [plane(each) for each in layouts]


def _layouts(op: str, arguments: Mapping[str, Any], usual: str) -> list[str]:
    """The arguments are as typed, and may be anything."""
    if op in _SPACES:
        data_format = str(arguments["data_format"])
        return [data_format, f"{_SPACES[op]}IO", data_format]
    layout = arguments["layout"]
    if op != "conv":
        return [str(layout or f"NC{usual}")] * 2
    is_given = isinstance(layout, list | tuple) and len(layout) == 3
    return [*map(str, layout)] if is_given else [each + usual for each in ("NC", "OI", "NC")]
