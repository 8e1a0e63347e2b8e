"""Ops that combine the elements along some axes; by default, along all."""

import builtins
import contextlib
import math

import numpy as np
from numpy.typing import DTypeLike

from playground.eager import devices
from playground.eager.dtypes import BOOL, FLOAT32, FLOAT64, INT32, INT64, Array
from playground.eager.op import Op
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor, TensorLike, as_tensor
from playground.ops import summation
from playground.ops.arguments import Ints, Shape, axes_of, axis_of, only_axis
from playground.ops.arithmetic import square
from playground.ops.catalog import primitive, public
from playground.ops.comparisons import equal, isnan
from playground.ops.conversion import astype, at_least, recast
from playground.ops.indexing import flip
from playground.ops.joining import pad
from playground.ops.selection import where
from playground.ops.shapes import broadcast_to, permute_dims, reshape, squeeze


def _kept(shape: Shape, axes: Shape) -> Shape:
    return tuple(1 if at in axes else size for at, size in enumerate(shape))


def _count(x: Tensor, axis: Ints | None) -> int:
    return math.prod(x.shape[at] for at in axes_of(axis, x.ndim))


def _summable(x: TensorLike, dtype: DTypeLike | None) -> Tensor:
    return at_least(INT32, x if dtype is None else astype(x, dtype))


def _sum_rule(dy: Tensor, result: Tensor, x: Tensor, axis: Shape, keepdims: bool) -> list[Gradient]:
    return [broadcast_to(reshape(dy, _kept(x.shape, axis)), x.shape)]


_sum = primitive("sum", summation.total, _sum_rule, is_linear=True)


@public()
def sum(
    x: TensorLike,
    /,
    *,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The sum. Bools count as int32; other dtypes stay."""
    x = _summable(x, dtype)
    return _sum(x, axis=axes_of(axis, x.ndim), keepdims=keepdims)


@public("sum", "divide")
def mean(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """The mean, which is NaN for no elements."""
    x = at_least(FLOAT32, x)
    return sum(x, axis=axis, keepdims=keepdims) / _count(x, axis)


@public("mean", "subtract", "square")
def var(
    x: TensorLike, /, *, axis: Ints | None = None, correction: float = 0, keepdims: bool = False
) -> Tensor:
    """The variance. The squares are summed and divided by their count less `correction`."""
    x = at_least(FLOAT32, x)
    squares = square(x - mean(x, axis=axis, keepdims=True))
    return sum(squares, axis=axis, keepdims=keepdims) / _degrees(x, axis, correction)


def _degrees(x: Tensor, axis: Ints | None, correction: float) -> float:
    return builtins.max(_count(x, axis) - float(correction), 0)


def _plain_root_mean_square(x: Array, axis: Shape, degrees: float) -> Array:
    result: Array = np.sqrt(summation.total(np.square(x), axis, keepdims=True) / degrees)
    return result


def _scaled_root_mean_square(x: Array, axis: Shape, degrees: float) -> Array:
    """Elements whose squares could leave the range are scaled first."""
    if devices.of(x) == devices.CPU or not x.size:
        with contextlib.suppress(FloatingPointError), np.errstate(over="raise", under="raise"):
            return _plain_root_mean_square(x, axis, degrees)
    peak = abs(x).max(axis=axis, keepdims=True)
    is_extreme = np.isfinite(peak) & (peak > 0) & ((peak < 1e-12) | (peak > 1e12))
    scale: Array = devices.namespace(x).where(is_extreme, peak, 1)
    return _plain_root_mean_square(x / scale, axis, degrees) * scale


def _root_mean_square_rule(
    dy: Tensor, result: Tensor, x: Tensor, axis: Shape, degrees: float
) -> list[Gradient]:
    # 0 where all elements are, like the derivative of abs.
    return [dy * (x / where(equal(result, 0), np.inf, result) / degrees)]


_root_mean_square = Op("root_mean_square", _scaled_root_mean_square, _root_mean_square_rule)


@public("mean", "subtract", "reshape")
def std(
    x: TensorLike, /, *, axis: Ints | None = None, correction: float = 0, keepdims: bool = False
) -> Tensor:
    """The standard deviation: the square root of `var`. Where it is 0, so is its gradient."""
    x = at_least(FLOAT32, x)
    axes, centred = axes_of(axis, x.ndim), x - mean(x, axis=axis, keepdims=True)
    result = _root_mean_square(centred, axis=axes, degrees=_degrees(x, axis, correction))
    return result if keepdims else squeeze(result, axes)


@public("permute_dims", "reshape", "pad", "index", "multiply")
def prod(
    x: TensorLike,
    /,
    *,
    axis: Ints | None = None,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The product. It is taken in pairs, so that its derivatives need no division by a zero."""
    x = _summable(x, dtype)
    axes = axes_of(axis, x.ndim)
    others = [at for at in range(x.ndim) if at not in axes]
    shape = tuple(x.shape[at] for at in others)
    rows = reshape(permute_dims(x, (*axes, *others)), (_count(x, axes), math.prod(shape)))
    if x.dtype == FLOAT32:  # or a pair could leave the range, though the product does not
        rows = recast(rows, dtype=FLOAT64)
    while len(rows) != 1:
        if len(rows) % 2 or not len(rows):
            rows = pad(rows, [(0, 1), (0, 0)], constant_values=1)
        else:
            rows = rows[::2] * rows[1::2]
    return reshape(recast(rows, dtype=x.dtype), _kept(x.shape, axes) if keepdims else shape)


def _extreme_rule(
    dy: Tensor, result: Tensor, x: Tensor, axis: Shape, keepdims: bool
) -> list[Gradient]:
    # Ties share the gradient equally.
    kept = _kept(x.shape, axis)
    chosen = equal(x, reshape(result, kept)) | isnan(x)
    return [where(chosen, reshape(dy, kept) / sum(chosen, axis=axis, keepdims=True), 0)]


_max = primitive("max", lambda x, **options: x.max(**options), _extreme_rule)
_min = primitive("min", lambda x, **options: x.min(**options), _extreme_rule)
_argmax = primitive("argmax", lambda x, **options: x.argmax(**options).astype(INT64), None)
_argmin = primitive("argmin", lambda x, **options: x.argmin(**options).astype(INT64), None)


def _choose(op: Op, x: TensorLike, axis: Ints | None, keepdims: bool) -> Tensor:
    x = as_tensor(x)
    if not _count(x, axis):
        raise ValueError("there are no elements to choose from")
    return op(x, axis=axes_of(axis, x.ndim), keepdims=keepdims)


def _locate(op: Op, x: TensorLike, axis: int | None, keepdims: bool) -> Tensor:
    x = as_tensor(x)
    return op(x, axis=None if axis is None else axis_of(axis, x.ndim), keepdims=keepdims)


@public()
def max(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """The largest element, or NaN if there is one. Ties share the gradient equally."""
    return _choose(_max, x, axis, keepdims)


@public()
def min(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """The smallest element, or NaN if there is one. Ties share the gradient equally."""
    return _choose(_min, x, axis, keepdims)


@public()
def argmax(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first largest element, as int64. With no axis, in the flattened tensor."""
    return _locate(_argmax, x, axis, keepdims)


@public()
def argmin(x: TensorLike, /, *, axis: int | None = None, keepdims: bool = False) -> Tensor:
    """The index of the first smallest element, as int64. With no axis, in the flattened tensor."""
    return _locate(_argmin, x, axis, keepdims)


@public()
def count_nonzero(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """How many elements are not zero, as int64."""
    return sum(astype(x, BOOL), axis=axis, dtype=INT64, keepdims=keepdims)


@public()
def any(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """Whether some element is not zero."""
    return count_nonzero(x, axis=axis, keepdims=keepdims) > 0


@public()
def all(x: TensorLike, /, *, axis: Ints | None = None, keepdims: bool = False) -> Tensor:
    """Whether no element is zero."""
    return ~any(~astype(x, BOOL), axis=axis, keepdims=keepdims)


def _cumulative_sum_rule(dy: Tensor, result: Tensor, x: Tensor, axis: int) -> list[Gradient]:
    return [flip(cumulative_sum(flip(dy, axis=axis), axis=axis), axis=axis)]


_cumulative_sum = primitive(
    "cumulative_sum", summation.running_total, _cumulative_sum_rule, is_linear=True
)


@public("reshape", "pad")
def cumulative_sum(
    x: TensorLike,
    /,
    *,
    axis: int | None = None,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along an axis. With `include_initial` it starts with an extra 0."""
    x, axis = scan_operand(x, axis, dtype, 0 if include_initial else None)
    return _cumulative_sum(x, axis=axis)


def scan_operand(
    x: TensorLike, axis: int | None, dtype: DTypeLike | None, initial: int | None
) -> tuple[Tensor, int]:
    """What a running sum or product runs over, and along which axis."""
    x = _summable(x, dtype)
    x = x if x.ndim else reshape(x, 1)
    axis = only_axis(axis, x.ndim)
    if initial is not None:
        x = pad(x, [(int(at == axis), 0) for at in range(x.ndim)], constant_values=initial)
    return x, axis
