"""Matrix products, on BLAS, and the triangles of a matrix."""

import math

import numpy as np

from playground.eager.dtypes import INT32, Array
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor, TensorLike, as_tensor
from playground.ops import summation
from playground.ops.catalog import primitive, public
from playground.ops.conversion import promoted
from playground.ops.selection import where
from playground.ops.shapes import broadcast_to, reshape


def _for_blas(x: Array) -> Array:
    """NumPy may fall back to plain loops for a matrix that is dense in neither order."""
    if x.flags.c_contiguous or x.swapaxes(-1, -2).flags.c_contiguous:
        return x
    if x.size and x.ndim > 2 and (x[(0,) * (x.ndim - 2)].flags.c_contiguous):
        return x
    return x.copy()


def _product(x: Array, y: Array) -> Array:
    return summation.matrix_product(_for_blas(x), _for_blas(y))


def _matmul_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    return [lambda: dy @ y.mT, lambda: x.mT @ dy]


# Its operands have at least two axes, and the same batch axes.
_matmul = primitive("matmul", _product, _matmul_rule, is_linear=True)


@public("reshape", "broadcast_to")
def matmul(x: TensorLike, y: TensorLike, /) -> Tensor:
    """x @ y, over the last two axes. The others broadcast, and a vector is a row or a column."""
    x, y = promoted([x, y], INT32)
    if not (x.ndim and y.ndim):
        raise ValueError("a scalar has no matrix product; use *")
    inner = y.shape[-2] if y.ndim > 1 else len(y)
    if x.shape[-1] != inner:
        raise ValueError(f"the inner sizes {x.shape[-1]} and {inner} differ")
    if x.ndim == y.ndim == 2:
        return _matmul(x, y)
    rows, columns = x.shape[-2:-1], y.shape[-1:] if y.ndim > 1 else ()
    try:
        batch = np.broadcast_shapes(x.shape[:-2], y.shape[:-2])
    except ValueError:
        raise ValueError("the batch axes do not broadcast") from None
    if y.ndim <= 2:
        # One tall product is faster than many, and y's gradient needs no batch to be summed.
        left = _shaped(x, (math.prod(x.shape[:-1]), inner))
        right = _shaped(y, (inner, math.prod(columns)))
    else:
        left = _spread(x, (*batch, math.prod(rows), inner))
        right = _spread(y, (*batch, inner, *columns))
    return _shaped(_matmul(left, right), (*batch, *rows, *columns))


def _shaped(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x if x.shape == shape else reshape(x, shape)


def _spread(x: Tensor, shape: tuple[int, ...]) -> Tensor:
    return x if x.shape == shape else broadcast_to(x, shape)


def _on_or_below(x: Tensor, k: int) -> Array:
    if x.ndim < 2:
        raise ValueError("needs at least two axes")
    return np.tri(x.shape[-2], x.shape[-1], k, dtype=bool)


@public("where")
def tril(x: TensorLike, /, *, k: int = 0) -> Tensor:
    """x with zeros above the diagonal that is k above the main one."""
    x = as_tensor(x)
    return where(_on_or_below(x, k), x, False)


@public("where")
def triu(x: TensorLike, /, *, k: int = 0) -> Tensor:
    """x with zeros below the diagonal that is k above the main one."""
    x = as_tensor(x)
    return where(_on_or_below(x, k - 1), False, x)
