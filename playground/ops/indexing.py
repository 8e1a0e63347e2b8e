"""Indexing as in NumPy: slices, new axes, integer arrays and masks.

Arrays in a key become inputs of the op, so that a traced function takes new ones at each call.
"""

import math
import operator
from collections.abc import Iterable
from typing import Any, TypeAlias

from playground.eager import devices, recording
from playground.eager.dtypes import BOOL, INT64, Array
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor, TensorLike, as_tensor, from_data, host_array
from playground.ops import as_numpy, summation
from playground.ops.arguments import Ints, Shape, axes_of
from playground.ops.catalog import BAD_INPUT, blamed, primitive, public
from playground.ops.conversion import tensor

Key: TypeAlias = tuple[Any, ...]

ARRAY = "array"  # in a key, the place of the op's next index array


def _filled(key: Key, arrays: Iterable[Any]) -> Key:
    remaining = iter(arrays)
    return tuple(next(remaining) if each == ARRAY else each for each in key)


def _take(x: Array, *arrays: Array, key: Key) -> Any:
    if arrays and devices.of(x) != devices.CPU:
        as_numpy.refuse_out_of_range(x.shape, _filled(key, arrays))
    return x[_filled(key, arrays)]


def _put(values: Array, *arrays: Array, key: Key, shape: Shape) -> Array:
    xp = devices.namespace(values)
    if counts := [each.size for each in arrays if each.dtype != BOOL]:
        # An element may have been taken as often as there are indices.
        result: Array = xp.zeros(shape, summation.accumulator(values.dtype, math.prod(counts)))
        xp.add.at(result, _filled(key, arrays), values.astype(result.dtype, copy=False))
    else:
        result = xp.zeros(shape, values.dtype)
        result[_filled(key, arrays)] = values
    return result.astype(values.dtype, copy=False)


def _index_rule(dy: Tensor, result: Tensor, x: Tensor, *arrays: Tensor, key: Key) -> list[Gradient]:
    return [_scatter(dy, *arrays, key=key, shape=x.shape), *[None] * len(arrays)]


def _scatter_rule(
    dy: Tensor, result: Tensor, values: Tensor, *arrays: Tensor, key: Key, shape: Shape
) -> list[Gradient]:
    return [_index(dy, *arrays, key=key), *[None] * len(arrays)]


_index = primitive("index", _take, _index_rule, is_linear=True)
_scatter = primitive("scatter", _put, _scatter_rule, is_linear=True)


def index(x: Tensor, key: Any, /) -> Tensor:
    """x[key]."""
    try:
        x = as_tensor(x)
        parts = [_part(each, x.device) for each in (key if isinstance(key, tuple) else (key,))]
        arrays = [each for each in parts if isinstance(each, Tensor)]
        template = tuple(ARRAY if isinstance(each, Tensor) else each for each in parts)
        return _index(x, *arrays, key=template)
    except BAD_INPUT as error:
        raise blamed(error, "index", [x]) from None


def _part(given: Any, device: str) -> Any:
    if given is None or given is Ellipsis or type(given) is int:
        return given
    if isinstance(given, slice):
        bounds = (given.start, given.stop, given.step)
        return slice(*(None if each is None else operator.index(each) for each in bounds))
    return index_array(given, device)


def index_array(given: TensorLike, device: str) -> Tensor:
    """Integers or a mask, on that device."""
    if not isinstance(given, Tensor):
        array = host_array(given)
        is_integer = array.dtype.kind in "iu" or (not array.size and array.dtype != BOOL)
        given = from_data(array, INT64 if is_integer else None, device)
    if given.dtype.kind == "f":
        raise TypeError(
            f"an index must hold integers or bools, but got {given.dtype}; "
            "a tensor made from Python numbers needs dtype='int32' for that"
        )
    indices = given._snapshot()
    if indices.dtype == BOOL:
        refuse_traced(indices, "a mask", "use where")
    return as_tensor(tensor(indices, device=device))


def refuse_traced(x: Tensor, role: str, advice: str) -> None:
    """For a tensor whose values decide a shape, which a traced function would keep for good."""
    try:
        recording.release(x, on_purpose=True)
    except TypeError:
        raise TypeError(
            f"inside pg.function {role} cannot be a traced tensor, since the result's shape "
            f"would depend on its values; {advice}"
        ) from None


@public("index")
def flip(x: TensorLike, /, *, axis: Ints | None = None) -> Tensor:
    """x with the order along these axes reversed, or along all."""
    x = as_tensor(x)
    axes = axes_of(axis, x.ndim)
    return index(x, tuple(slice(None, None, -1 if at in axes else 1) for at in range(x.ndim)))
