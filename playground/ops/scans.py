"""The running product, and the differences that undo a running sum."""

import operator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from playground.eager import devices
from playground.eager.dtypes import FLOAT32, FLOAT64, INT32, Array
from playground.eager.op import Op
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor, TensorLike
from playground.ops.arguments import along, axis_of
from playground.ops.catalog import primitive, public
from playground.ops.conversion import promoted, recast
from playground.ops.joining import concat, pad, stack
from playground.ops.rearranging import moveaxis
from playground.ops.reductions import scan_operand
from playground.ops.shapes import broadcast_to, reshape


def _times(x: Array, y: Array) -> Any:
    product = x * y
    is_nan = np.isnan(product)
    if devices.of(x) == devices.CPU and not is_nan.any():
        return product
    is_zero_times_infinity = is_nan & ~(np.isnan(x) | np.isnan(y))
    return devices.namespace(x).where(is_zero_times_infinity, 0, product)


# x * y, where a zero wins over a product that has overflowed. A `where` around a plain product
# would lose the derivative by that zero.
times: Op = Op(
    "times",
    _times,
    lambda dy, _, x, y: [lambda: times(dy, y), lambda: times(dy, x)],
    is_linear=True,
)


def pad_rows(x: Tensor, before: int, after: int, value: float = 0) -> Tensor:
    return pad(x, [(before, after), *[(0, 0)] * (x.ndim - 1)], constant_values=value)


def recurrence(factors: Tensor, terms: Tensor) -> Tensor:
    """The s with `s[i] = terms[i] + factors[i] * s[i + 1]`, by cyclic reduction."""
    count = len(terms)
    if count <= 1:
        return terms
    if count % 2:
        return recurrence(pad_rows(factors, 0, 1), pad_rows(terms, 0, 1))[:count]
    first, second = factors[::2], factors[1::2]
    even = recurrence(times(first, second), terms[::2] + times(first, terms[1::2]))
    odd = terms[1::2] + times(second, pad_rows(even[1:], 0, 1))
    return reshape(stack([even, odd], axis=1), terms.shape)


def _cumulative_prod_rule(dy: Tensor, result: Tensor, x: Tensor, axis: int) -> list[Gradient]:
    # The product before each element, times what the later ones make of dy. Nothing is divided,
    # so this holds at zeros too.
    dy, result, x = (moveaxis(each, axis, 0) for each in (dy, result, x))
    before = pad_rows(result, 1, 0, value=1)[:-1]
    after = recurrence(pad_rows(x, 0, 1)[1:], dy)
    return [moveaxis(times(before, after), 0, axis)]


_cumulative_prod = primitive(
    "cumulative_prod", lambda x, axis: x.cumprod(axis, x.dtype), _cumulative_prod_rule
)


@public("reshape", "pad")
def cumulative_prod(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running product along an axis. With `include_initial` it starts with an extra 1."""
    x, axis = scan_operand(x, axis, dtype, 1 if include_initial else None)
    if x.dtype != FLOAT32:
        return _cumulative_prod(x, axis=axis)
    # As in `prod`: a part of the product may leave float32's range, though the whole does not.
    return recast(_cumulative_prod(recast(x, dtype=FLOAT64), axis=axis), dtype=FLOAT32)


@public("broadcast_to", "concat", "index", "subtract")
def diff(
    x: TensorLike,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: "TensorLike | None" = None,
    append: "TensorLike | None" = None,
) -> Tensor:
    """Each element less the one before it, n times over. `prepend` and `append` extend x first."""
    if operator.index(n) < 0:
        raise ValueError(f"n cannot be negative, but got {n}")
    parts = promoted([each for each in (prepend, x, append) if each is not None], INT32)
    x = parts[0 if prepend is None else 1]
    axis = axis_of(axis, x.ndim)
    if len(parts) > 1:
        edge = (*x.shape[:axis], 1, *x.shape[axis + 1 :])
        x = concat([each if each.ndim else broadcast_to(each, edge) for each in parts], axis=axis)
    for _ in range(min(n, x.shape[axis])):
        x = x[along(axis, slice(1, None))] - x[along(axis, slice(-1))]
    return x
