"""What holds for a whole tensor, whichever part of it is drawn: its range, colours and NaNs."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, SupportsFloat, TypeAlias

import numpy as np
from numpy.typing import NDArray

from playground_widgets.pictures.fingerprint import fingerprint_of

Array: TypeAlias = NDArray[Any]
Index: TypeAlias = tuple[int, ...]
# Only values can be taken for an image. An error keeps its outliers, and its NaN means "not known".
Role: TypeAlias = Literal["values", "gradient", "error"]

SPECIALS: dict[str, Callable[[Array], Array]] = {
    "NaN": np.isnan,
    "+inf": lambda array: array == np.inf,
    "-inf": lambda array: array == -np.inf,
}

SIGNED_COLOURS = "RdBu_r"

_SAMPLE = 4096
_FEWEST_TO_TRIM = 200
_OUTLYING = 6  # times the span of the middle 98%
_MOST_LISTED = 16


@dataclass(frozen=True)
class Special:
    """The elements that are NaN, or one of the infinities."""

    kind: str
    count: int
    first: Index


@dataclass(frozen=True)
class Summary:
    range: tuple[float, float]  # of the finite values
    scale: tuple[float, float]  # the values at the ends of the colour bar
    colours: str  # a colour map of matplotlib's
    specials: tuple[Special, ...]
    outliers: tuple[tuple[float, Index], ...] = ()  # the ends of the range that are off the scale


def summarise(array: Array, role: Role, scale_of: Array | None = None) -> Summary:
    known, specials = array, []
    low, high = _range(array)
    if not (math.isfinite(low) and math.isfinite(high)):
        kinds = {kind: is_kind(array) for kind, is_kind in SPECIALS.items()}
        specials = [
            Special(kind, int(np.count_nonzero(flags)), first_index(flags))
            for kind, flags in kinds.items()
            if flags.any() and (role, kind) != ("error", "NaN")
        ]
        known = array[np.isfinite(array)]
        low, high = _range(known)
    if role == "error":
        return Summary((low, high), (0.0, high or 1.0), "inferno", tuple(specials))
    if scale_of is None:
        scale, colours = _scale(known, low, high)
    else:
        finite = scale_of[np.isfinite(scale_of)]
        scale, colours = _scale(finite, *_range(finite))
    outliers = [
        (each, first_index(array == each))
        for each in dict.fromkeys((low, high))
        if known.size and not scale[0] <= each <= scale[1]
    ]
    return Summary((low, high), scale, colours, tuple(specials), tuple(outliers))


def _scale(known: Array, low: float, high: float) -> tuple[tuple[float, float], str]:
    start, end = _without_outliers(known, low, high)
    size = max(abs(start), abs(end))
    return ((-size, size), SIGNED_COLOURS) if low < 0 < high else ((start, end), "viridis")


def first_index(scores: Array) -> Index:
    """Of the first true element, or the largest."""
    return tuple(map(int, np.unravel_index(scores.argmax(), scores.shape)))


def describe(array: Array, *, fingerprint: bool = False, exact_ints: bool = False) -> str:
    """Rounded to three digits of the largest value, so that it reads the same on any machine.

    So is the range of integers, which stored notebooks compare, unless `exact_ints`.
    """
    if fingerprint:
        return f"{describe(array, exact_ints=exact_ints)}, fingerprint {fingerprint_of(array)}"
    summary = summarise(array, "values")
    size = max(map(abs, summary.range))
    decimals = 2 - math.floor(math.log10(size)) if size else 0

    def rounded(value: SupportsFloat) -> str:
        return f"{round(float(value), min(decimals, 300)) + 0.0:g}"

    heading = f"{array.dtype} {array.shape}"
    if array.size <= _MOST_LISTED:
        listed = np.array2string(array, separator=", ", formatter={"float_kind": rounded})
        return f"{heading}, {' '.join(listed.split()).replace('[ ', '[')}"
    figures = [f"{each.count:,} {each.kind}" for each in summary.specials]
    if finite := array.size - sum(each.count for each in summary.specials):
        mean = np.sum(array / np.float64(finite), where=np.isfinite(array))
        is_exact = exact_ints and array.dtype.kind == "i"
        low, high = (f"{each:.0f}" if is_exact else rounded(each) for each in summary.range)
        figures.insert(0, f"from {low} to {high}, mean {rounded(mean)}")
    return ", ".join([heading, *figures])


def _range(array: Array) -> tuple[float, float]:
    return (float(array.min()), float(array.max())) if array.size else (0.0, 0.0)


def _without_outliers(known: Array, low: float, high: float) -> tuple[float, float]:
    """A few huge values would leave all the others one colour."""
    if known.size < _FEWEST_TO_TRIM:
        return low, high
    sample = np.sort(known.flat[np.random.default_rng(0).integers(known.size, size=_SAMPLE)])
    start, end = float(sample[_SAMPLE // 100]), float(sample[-_SAMPLE // 100])
    return (start, end) if 0 < _OUTLYING * (end - start) < high - low else (low, high)
