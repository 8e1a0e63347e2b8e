"""Broadcasting tensors against each other, and undoing it for gradients."""

import numpy as np

from playground.eager.tensor import Tensor, TensorLike
from playground.ops.arguments import Ints, Shape, shape_of
from playground.ops.catalog import public
from playground.ops.conversion import side_by_side
from playground.ops.reductions import sum
from playground.ops.shapes import broadcast_to, reshape


@public()
def broadcast_shapes(*shapes: Ints) -> Shape:
    """The shape to which all of these broadcast."""
    checked = [*map(shape_of, shapes)]
    try:
        return np.broadcast_shapes(*checked)
    except ValueError:
        raise ValueError(f"the shapes {' and '.join(map(str, checked))} do not broadcast") from None


@public("broadcast_to")
def broadcast_arrays(*arrays: TensorLike) -> tuple[Tensor, ...]:
    """The tensors, each repeated to fill the shape to which they all broadcast."""
    tensors = side_by_side(arrays)
    shape = broadcast_shapes(*(each.shape for each in tensors))
    return tuple(broadcast_to(each, shape) for each in tensors)


@public("reshape", "broadcast_arrays")
def meshgrid(*arrays: TensorLike, indexing: str = "xy") -> tuple[Tensor, ...]:
    """Each vector along its own axis of a grid. "xy" swaps the first two axes; "ij" does not."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"the indexing is 'xy' or 'ij', but got {indexing!r}")
    vectors = side_by_side(arrays)
    if any(each.ndim != 1 for each in vectors):
        raise ValueError(f"takes vectors, but got the shapes {[each.shape for each in vectors]}")
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = reversed(axes[:2])
    shapes = [
        [len(x) if at == own else 1 for at in range(len(axes))]
        for x, own in zip(vectors, axes, strict=True)
    ]
    return broadcast_arrays(*map(reshape, vectors, shapes))


@public()
def broadcast_gradient_args(x_shape: Ints, y_shape: Ints, /) -> tuple[Shape, Shape]:
    """For each operand of an element-wise op, the axes of the result to sum its gradient over."""
    x, y = shape_of(x_shape), shape_of(y_shape)
    full = broadcast_shapes(x, y)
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
