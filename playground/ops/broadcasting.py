"""Undoing broadcasting, for gradients."""

import numpy as np

from playground.eager.tensor import Tensor
from playground.ops.arguments import Ints, Shape, shape_of
from playground.ops.catalog import public
from playground.ops.reductions import sum
from playground.ops.shapes import reshape


@public()
def broadcast_gradient_args(x_shape: Ints, y_shape: Ints, /) -> tuple[Shape, Shape]:
    """For each operand of an element-wise op, the axes of the result to sum its gradient over."""
    x, y = shape_of(x_shape), shape_of(y_shape)
    try:
        full = np.broadcast_shapes(x, y)
    except ValueError:
        raise ValueError(f"the shapes {x} and {y} do not broadcast") from None
    return _repeated_axes(x, full), _repeated_axes(y, full)


def _repeated_axes(shape: Shape, full: Shape) -> Shape:
    """Those that broadcasting added to `shape`, or stretched."""
    added = len(full) - len(shape)
    return tuple(at for at, size in enumerate(full) if at < added or shape[at - added] != size)


def unbroadcast(gradient: Tensor, shape: Shape) -> Tensor:
    if gradient.shape == shape:
        return gradient
    total = sum(gradient, axis=_repeated_axes(shape, gradient.shape))
    return total if total.shape == shape else reshape(total, shape)
