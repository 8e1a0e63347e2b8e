"""The numbers that are written in a picture, live or still."""

import math

import numpy as np

from playground_widgets.pictures.summary import Array

_FEWEST_DIGITS, _MOST_DIGITS = 3, 7


def texts(values: Array) -> list[str]:
    """In order, with as many digits as it takes to show how they differ. One alone gets all."""
    if values.dtype.kind != "f":
        return [str(int(each)) for each in values.flat]
    finite = values[np.isfinite(values)].tolist() or [0]
    size, spread = max(map(abs, finite)), min(max(finite) - min(finite), max(map(abs, finite)))
    digits = _MOST_DIGITS if values.size == 1 else _FEWEST_DIGITS
    if spread:
        digits = min(max(2 + math.ceil(math.log10(size / spread)), digits), _MOST_DIGITS)
    return [text(each, digits) for each in values.ravel().tolist()]


def text(value: float, digits: int = _FEWEST_DIGITS) -> str:
    """As `format` in the front end, but a whole part of up to six digits is never rounded."""
    if not math.isfinite(value):
        return "NaN" if math.isnan(value) else f"{value:+}"
    if value and not 1e-3 <= abs(value) < 1e6:
        mantissa, exponent = f"{value:.{digits - 1}e}".split("e")
        return f"{mantissa.rstrip('0').rstrip('.')}e{int(exponent)}"
    return f"{value:z.{max(digits, len(str(round(abs(value)))))}g}"
