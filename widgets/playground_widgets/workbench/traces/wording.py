"""Numbers, elements and the causes of NaNs, in words."""

import math
from typing import Any

from playground_widgets._library import inspection
from playground_widgets.pictures.summary import Index
from playground_widgets.titles import OUTPUT


def number(value: float, digits: int = 5) -> str:
    if isinstance(value, int):
        return str(value).lower()
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else f"{value:+}"
    return f"{value:.{digits}g}"


def pictured(value: Any) -> str:
    """With the digits that a picture shows under the pointer."""
    return number(float(value) + 0.0, 6) if value.dtype.kind == "f" else str(int(value))


def output_element(element: inspection.Reading) -> str:
    """As in "Output [3]" and "Margin[3]"."""
    name = f"{OUTPUT} " if element.input == inspection.RESULT else element.input
    return f"{name}{list(element.index) or ''}".strip()


def element(name: str, index: Index) -> str:
    return f"{name}{list(index) or ''}"


def cause(origin: inspection.Origin) -> str:
    match origin.cause:
        case inspection.Reading(name, index):
            return f"{element(name, index)} is NaN"
        case inspection.Operation() as operation if origin.slope is not None:
            return f"{_written(operation)} has a slope of {number(origin.slope)}"
        case inspection.Operation("+", _):
            return "adding +inf and -inf gives NaN"
        case inspection.Operation() as operation:
            return f"{_written(operation)} gives NaN"
    return "a constant or a uniform is NaN"


def _written(operation: inspection.Operation) -> str:
    name, operands = operation.primitive, map(number, operation.operands)
    if name.isidentifier():
        return f"{inspection.SPELLINGS.get(name, name)}({', '.join(operands)})"
    return f" {name} ".join(operands)
