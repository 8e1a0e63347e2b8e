"""What finite differences in float64 cannot see, but would still harm whoever uses the gradient."""

import numpy as np

from playground.autodiff.checker.differences import Point
from playground.eager.dtypes import Array

_FAR = 1e-2  # relative to the largest element: more than rounding alone explains


def caveat(name: str, as_given: Point, wide: Point, dy: Array) -> str | None:
    """`wide` is the same point as `as_given`, with every float input in float64."""
    shape, is_finite = wide.x.shape, np.isfinite(wide.y)
    dy = np.where(is_finite, dy, 0.0)
    exact = wide.gradient(dy).reshape(shape)
    outputs_finite = is_finite if is_finite.shape == shape else is_finite.all()
    if (index := _first(~np.isfinite(exact) & np.isfinite(wide.x) & outputs_finite)) is not None:
        return (
            f"the gradient of {name} is {exact[index]} at {list(index)}, where the output is finite"
        )
    for what, narrow, right in [
        ("the output", as_given.y, wide.y),
        (f"the gradient of {name}", as_given.gradient(dy).reshape(shape), exact),
    ]:
        known = np.isfinite(right)
        is_near = abs(narrow - right) <= _FAR * abs(right).max(initial=0, where=known)
        if (index := _first(known & ~is_near)) is not None:
            found = "far from its value in float64" if np.isfinite(narrow[index]) else narrow[index]
            return f"in float32 {what} is {found} at {list(index)}"
    return None


def _first(flags: Array) -> tuple[int, ...] | None:
    found = np.argwhere(flags)
    return tuple(map(int, found[0])) if len(found) else None
