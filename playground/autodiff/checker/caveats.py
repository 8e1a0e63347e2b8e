"""What finite differences in float64 cannot see, but would still harm whoever uses the gradient."""

import numpy as np

from playground.autodiff.checker.point import Point
from playground.autodiff.checker.report import InputReport, Label
from playground.eager.dtypes import Array

_FAR = 1e-2  # relative to the largest element: more than rounding alone explains
_CANCELLED = 1e-12  # values that are all smaller are likely rounding themselves
_NOISE = 1e-6  # of the gradient: a smaller slope is shown as 0, since its digits would vary


def caveat(label: Label, wide: Point, as_given: Point | None, dy: Array) -> str | None:
    """`as_given` is the same point with the inputs' own dtypes, if any of those is float32."""
    if not wide.y.size:
        return f"nothing was compared, since the output is empty: its shape is {wide.output_shape}"
    output, gradient = wide.subject, wide.subject.by_input(label)
    dy = dy * wide.is_finite
    exact = wide.gradient(dy)
    outputs_finite = wide.is_finite if wide.output_shape == wide.shape else wide.is_finite.all()
    if (flagged := ~np.isfinite(exact) & np.isfinite(wide.x) & outputs_finite).any():
        place = _place(flagged, wide.shape)
        return f"{gradient} is {exact[flagged][0]}{place}, where {output} is finite"
    if as_given is None:
        return None
    if as_given.output_shape != wide.output_shape:
        return f"in float32 {output} has another shape, {as_given.output_shape}"
    for what, shape, narrow, right in [
        (output, wide.output_shape, as_given.y, wide.y),
        (gradient, wide.shape, as_given.gradient(dy), exact),
    ]:
        known = np.isfinite(right)
        largest = abs(right).max(initial=0, where=known)
        is_near = abs(narrow - right) <= _FAR * (largest if largest > _CANCELLED else np.inf)
        if (flagged := known & ~(is_near & np.isfinite(narrow))).any():
            value = narrow[flagged][0]
            found = "far from its value in float64" if np.isfinite(value) else value
            return f"in float32 {what} is {found}{_place(flagged, shape)}"
    return None


def meant_difference(notes: str, of_values: InputReport) -> str:
    """From the check that did not pass, of a gradient that is right by its ops' surrogates."""
    subject, worst = of_values.subject, of_values.worst
    if worst is None:
        return f"because of {notes}, {subject} was held only to the derived one"
    difference = f"because of {notes}, {subject} is not the true slope"
    if of_values.remark or (subject and subject.order > 1):  # the numbers are for a random dy
        return difference
    slope = worst.expected if abs(worst.expected) > _NOISE * abs(worst.got) else 0
    place = f" at {list(worst.index)}" if worst.index else ""
    return f"{difference}: it is {worst.got:.4g}{place}, where the slope is {slope:.4g}"


def _place(flagged: Array, shape: tuple[int, ...]) -> str:
    return f" at {[int(i) for i in np.unravel_index(flagged.argmax(), shape)]}" if shape else ""
