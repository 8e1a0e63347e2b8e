"""Sums of products over the axes that two tensors share."""

import math
import operator
from collections.abc import Sequence

from playground.eager.dtypes import INT32
from playground.eager.tensor import Tensor, TensorLike
from playground.ops.arguments import Ints, Shape, axes_of, ints
from playground.ops.catalog import public
from playground.ops.conversion import promoted
from playground.ops.rearranging import moveaxis
from playground.ops.reductions import sum
from playground.ops.shapes import reshape


def _contracted(axes: int | Sequence[Ints], x: Tensor, y: Tensor) -> tuple[Shape, Shape]:
    if isinstance(axes, Sequence):
        if len(axes) != 2:
            raise ValueError(f"axes is a count, or the axes of x and those of y, but got {axes}")
        return axes_of(ints(axes[0]), x.ndim), axes_of(ints(axes[1]), y.ndim)
    count, most = operator.index(axes), min(x.ndim, y.ndim)
    if not 0 <= count <= most:
        raise ValueError(f"can contract 0 to {most} axes, but got {count}")
    return tuple(range(x.ndim - count, x.ndim)), tuple(range(count))


@public("moveaxis", "reshape", "matmul")
def tensordot(x: TensorLike, y: TensorLike, /, *, axes: int | Sequence[Ints] = 2) -> Tensor:
    """The sum of products over x's last axes and y's first, or over a pair of lists of axes."""
    x, y = promoted([x, y], INT32)
    of_x, of_y = _contracted(axes, x, y)
    x, y = moveaxis(x, of_x, range(-len(of_x), 0)), moveaxis(y, of_y, range(len(of_y)))
    cut = x.ndim - len(of_x)
    rows, inner, columns = x.shape[:cut], x.shape[cut:], y.shape[len(of_y) :]
    if inner != y.shape[: len(of_y)]:
        raise ValueError(f"the contracted sizes {inner} and {y.shape[: len(of_y)]} differ")
    left = reshape(x, (math.prod(rows), math.prod(inner)))
    right = reshape(y, (math.prod(inner), math.prod(columns)))
    return reshape(left @ right, (*rows, *columns))


@public("moveaxis", "multiply", "sum")
def vecdot(x: TensorLike, y: TensorLike, /, *, axis: int = -1) -> Tensor:
    """The dot products along an axis. The other axes broadcast."""
    x, y = (moveaxis(each, operator.index(axis), -1) for each in promoted([x, y], INT32))
    if x.shape[-1] != y.shape[-1]:
        raise ValueError(f"the contracted sizes {x.shape[-1]} and {y.shape[-1]} differ")
    return sum(x * y, axis=-1)
