"""Softmax and its relatives. Each first subtracts the largest element, so nothing overflows."""

import numpy as np

from playground.eager.dtypes import FLOAT32, Array
from playground.eager.op import Op
from playground.eager.tensor import Tensor, TensorLike
from playground.ops.arguments import Ints, axes_of
from playground.ops.catalog import public
from playground.ops.comparisons import isfinite
from playground.ops.conversion import at_least, stop_gradient
from playground.ops.exponentials import exp, log
from playground.ops.reductions import max, sum
from playground.ops.selection import where
from playground.ops.shapes import squeeze


def _capped(x: Array) -> Array:
    result: Array = np.minimum(x, np.finfo(x.dtype).max)
    return result


# The gradient of logsumexp at an infinite element is its limit, that at the largest float.
_below_infinity = Op("below_infinity", _capped, lambda dy, _, x: [dy])
_finite = Op("finite", lambda x: np.maximum(_capped(x), np.finfo(x.dtype).min), None)
_is_masked = Op("is_masked", lambda x: (x == -np.inf).astype(x.dtype), None)


def _largest(x: Tensor, axis: Ints | None) -> Tensor:
    """The results do not depend on it, so it can be a constant."""
    return (max if x.size else sum)(stop_gradient(x), axis=axis, keepdims=True)


def _peak(x: Tensor, axis: Ints | None) -> Tensor:
    largest = _largest(x, axis)
    return where(isfinite(largest), largest, 0)


def _along(x: Tensor, axis: Ints | None) -> Ints | None:
    """A scalar counts as one element along the last axis."""
    return None if not x.ndim and axis in (0, -1) else axis


@public("subtract", "exp", "sum", "divide")
def softmax(x: TensorLike, /, axis: Ints | None = -1) -> Tensor:
    """exp(x) / sum(exp(x)) along an axis."""
    x = at_least(FLOAT32, x)
    axis = _along(x, axis)
    powers = exp(x - _peak(x, axis))
    return powers / sum(powers, axis=axis, keepdims=True)


@public("subtract", "exp", "sum", "log")
def log_softmax(x: TensorLike, /, axis: Ints | None = -1) -> Tensor:
    """log(softmax(x)), which stays finite where the softmax rounds to 0."""
    x = at_least(FLOAT32, x)
    axis = _along(x, axis)
    centred = x - _peak(x, axis)
    return centred - log(sum(exp(centred), axis=axis, keepdims=True))


@public("subtract", "exp", "sum", "log", "add", "reshape")
def logsumexp(x: TensorLike, /, axis: Ints | None = None, *, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))) along some axes; by default, along all."""
    x = at_least(FLOAT32, x)
    if x.size:
        largest = _largest(x, axis)
        total = sum(exp(_below_infinity(x) - _finite(largest)), axis=axis, keepdims=True)
        # The total of a row that is all masked becomes 1, where the logarithm's slope is finite.
        result = log(total + _is_masked(largest)) + largest
    else:
        result = log(sum(x, axis=axis, keepdims=True))
    return result if keepdims else squeeze(result, axes_of(axis, x.ndim))
