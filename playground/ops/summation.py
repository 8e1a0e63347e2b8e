"""Sums of arrays that do not drift, however many terms they have.

Adding n float32 terms one after another can be off by n / 2**26 of the total. So only short sums
are taken that way, and longer ones in float64 or in blocks.
"""

import math
from collections.abc import Callable

from playground.eager import devices
from playground.eager.dtypes import FLOAT32, FLOAT64, Array, DType
from playground.ops.arguments import Shape

LONGEST_PLAIN_SUM = 128

# BLAS splits the sums of a large matrix product into blocks itself, but not those of a small one
# or of a product with a vector.
_SMALL_RESULT = 4096
_BLOCK, _BLOCK_OF_LARGE_PRODUCT = 256, 4096


def accumulator(dtype: DType, terms: int) -> DType:
    """The dtype in which to add up this many terms, one after another."""
    return FLOAT64 if terms > LONGEST_PLAIN_SUM and dtype == FLOAT32 else dtype


def total(x: Array, axis: Shape, keepdims: bool) -> Array:
    dtype = x.dtype
    if x.size > LONGEST_PLAIN_SUM and not _is_pairwise(x, axis):
        dtype = accumulator(dtype, math.prod(x.shape[at] for at in axis))
    result: Array = x.sum(axis=axis, dtype=dtype, keepdims=keepdims)
    return result if dtype is x.dtype else result.astype(x.dtype)


def _is_pairwise(x: Array, axis: Shape) -> bool:
    """NumPy adds pairwise, which is accurate and faster than float64, along contiguous memory."""
    are_last = min(axis, default=x.ndim) == x.ndim - len(axis)
    return are_last and x.flags.c_contiguous and devices.of(x) == devices.CPU


def running_total(x: Array, axis: int) -> Array:
    return x.cumsum(axis, accumulator(x.dtype, x.shape[axis])).astype(x.dtype, copy=False)


def matrix_product(x: Array, y: Array) -> Array:
    """Of operands with the same batch axes."""
    matmul: Callable[[Array, Array], Array] = devices.namespace(x).matmul
    inner = x.shape[-1]
    if inner <= _BLOCK or x.dtype != FLOAT32 or inner <= (block := _block(x, y)):
        return matmul(x, y)
    count, rest = divmod(inner, block)
    whole = inner - rest
    left = x[..., :whole].reshape((*x.shape[:-1], count, block)).swapaxes(-2, -3)
    right = y[..., :whole, :].reshape((*y.shape[:-2], count, block, y.shape[-1]))
    result = total(matmul(left, right), (x.ndim - 2,), keepdims=False)
    if rest:
        result += matmul(x[..., whole:], y[..., whole:, :])
    return result


def _block(x: Array, y: Array) -> int:
    rows, columns = x.shape[-2], y.shape[-1]
    is_large = min(rows, columns) > 1 and rows * columns > _SMALL_RESULT
    return _BLOCK_OF_LARGE_PRODUCT if is_large else _BLOCK
