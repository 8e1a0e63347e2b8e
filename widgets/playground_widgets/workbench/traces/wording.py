"""Numbers, elements and the causes of NaNs, in words."""

import math

from playground_widgets._library import inspection
from playground_widgets.pictures.summary import Index


def number(value: float, digits: int = 5) -> str:
    if isinstance(value, int):
        return str(value).lower()
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else f"{value:+}"
    return f"{value:.{digits}g}"


def pictured(value: float) -> str:
    """With the digits that a picture shows under the pointer."""
    return number(float(value) + 0.0, 6)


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
