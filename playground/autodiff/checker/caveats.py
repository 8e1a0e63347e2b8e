"""What finite differences in float64 cannot see, but would still harm whoever uses the gradient."""

import numpy as np

from playground.autodiff.checker.point import Point
from playground.eager.dtypes import Array

_FAR = 1e-2  # relative to the largest element: more than rounding alone explains
_CANCELLED = 1e-12  # values that are all smaller are likely rounding themselves


def caveat(name: str, wide: Point, as_given: Point | None, dy: Array) -> str | None:
    """`as_given` is the same point with the inputs' own dtypes, if any of those is float32."""
    if not wide.y.size:
        return f"nothing was compared, since the output is empty: its shape is {wide.output_shape}"
    dy = dy * wide.is_finite
    exact = wide.gradient(dy)
    outputs_finite = wide.is_finite if wide.output_shape == wide.shape else wide.is_finite.all()
    if (flagged := ~np.isfinite(exact) & np.isfinite(wide.x) & outputs_finite).any():
        place = _place(flagged, wide.shape)
        return f"the gradient of {name} is {exact[flagged][0]}{place}, where the output is finite"
    if as_given is None:
        return None
    if as_given.output_shape != wide.output_shape:
        return f"in float32 the output has another shape, {as_given.output_shape}"
    for what, shape, narrow, right in [
        ("the output", wide.output_shape, as_given.y, wide.y),
        (f"the gradient of {name}", wide.shape, as_given.gradient(dy), exact),
    ]:
        known = np.isfinite(right)
        largest = abs(right).max(initial=0, where=known)
        is_near = abs(narrow - right) <= _FAR * (largest if largest > _CANCELLED else np.inf)
        if (flagged := known & ~(is_near & np.isfinite(narrow))).any():
            value = narrow[flagged][0]
            found = "far from its value in float64" if np.isfinite(value) else value
            return f"in float32 {what} is {found}{_place(flagged, shape)}"
    return None


def _place(flagged: Array, shape: tuple[int, ...]) -> str:
    return f" at {[int(i) for i in np.unravel_index(flagged.argmax(), shape)]}" if shape else ""
