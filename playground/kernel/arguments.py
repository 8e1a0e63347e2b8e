"""Python values as a kernel takes them: inputs as floats or ints, and uniforms as numbers."""

import reprlib
from collections.abc import Collection, Mapping, Sequence
from typing import Any, cast

import numpy as np

from playground.compiler.ir.interface import Input
from playground.compiler.ir.interpreter import Number
from playground.compiler.ir.types import BOOL, FLOAT, Matrix, Type, wrap
from playground.eager import devices, dtypes
from playground.eager.dtypes import Array, DType
from playground.eager.tensor import Tensor, TensorLike, holds_python_numbers, host_array
from playground.kernel.integers import inexact
from playground.ops.conversion import side_by_side


def tensors(inputs: Mapping[str, TensorLike], exact: Collection[str] = ()) -> dict[str, Tensor]:
    """Python's numbers keep their type and all their bits for the inputs named in `exact`."""
    given = [_typed(each) if name in exact else each for name, each in inputs.items()]
    return dict(zip(inputs, side_by_side(given), strict=True))


def _typed(value: TensorLike) -> TensorLike:
    if not holds_python_numbers(value):
        return value
    array = host_array(value)
    return array if array.size else array.astype(dtypes.INT32)


def device_of(arrays: Sequence[Array]) -> str:
    """Where a kernel runs: with its inputs, and without any on this thread's default."""
    return devices.of(arrays[0]) if arrays else devices.chosen(None)


def float_dtype(inputs: Sequence[Input], arrays: Sequence[Array]) -> DType:
    """The dtype that `float` stands for."""
    floats = (x.dtype for own, x in zip(inputs, arrays, strict=False) if own.type == FLOAT)
    return dtypes.promote([dtypes.FLOAT32, *floats])


def converted(inputs: Sequence[Input], arrays: Sequence[Array]) -> tuple[list[Array], DType]:
    """The arrays as the first of these inputs are read, and the dtype that `float` stands for."""
    dtype = float_dtype(inputs, arrays)
    return [
        _as_float(own.name, x, dtype) if own.type == FLOAT else _as_int(own.name, x)
        for own, x in zip(inputs, arrays, strict=False)
    ], dtype


def _as_int(name: str, array: Array) -> Array:
    if dtypes.is_float(array.dtype):
        raise TypeError(
            f"{name} is declared int, but got {array.dtype} values; pass integers, or convert "
            "these with astype"
        )
    narrowed = array.astype(dtypes.INT32, copy=False)
    if array.dtype == dtypes.INT64 and (changed := narrowed != array).any():
        raise ValueError(f"{name} holds {array[changed][0].item()}, which a 32-bit int cannot")
    return narrowed


def _as_float(name: str, array: Array, dtype: DType) -> Array:
    converted = array.astype(dtype, copy=False)
    is_large = (
        array.dtype.kind == "i"
        and array.size
        and not -(2**24) <= array.min() <= array.max() <= 2**24
    )
    if is_large and (changed := inexact(array, converted)).any():
        raise ValueError(
            f"{name} holds {array[changed][0].item()}, which a kernel would read as a "
            f"{dtype} that is not exactly that; convert it yourself if that is what you want, "
            f"or declare 'int {name}' in the signature"
        )
    return converted


def uniform_value(name: str, type_: Type, value: Any) -> tuple[Number, ...]:
    """The numbers come in one row, or nested so that `value[i][j]` is the source's `u[i][j]`."""
    numbers = _flattened(name, value, type_.shape)
    if numbers is None:
        numbers = _flattened(name, value, (type_.size,))
    if numbers is None or not all(_fits(number, type_) for number in numbers):
        takes = f"{type_}, column by column" if isinstance(type_, Matrix) else type_
        raise TypeError(f"the uniform {name} is {takes}, but got {reprlib.repr(value)}")
    return tuple(float(number) if type_.scalar == FLOAT else int(number) for number in numbers)


def _flattened(name: str, value: Any, shape: tuple[int, ...]) -> list[Any] | None:
    """None if the value has another shape."""
    if isinstance(value, Tensor):
        raise TypeError(
            f"the uniform {name} takes Python numbers, not a Tensor; to pass a Tensor, declare a "
            f"scalar input ('{name}[]' in the signature), which has a gradient"
        )
    if isinstance(value, np.ndarray):
        value = value.tolist() if value.ndim < 2 else list(value)
    if not isinstance(value, list | tuple | range):
        return [value] if shape in ((), (1,)) else None
    if not shape or len(value) != shape[0]:
        return None
    rows = [_flattened(name, each, shape[1:]) for each in value]
    return None if None in rows else [number for row in rows for number in row or ()]


def _fits(number: object, type_: Type) -> bool:
    if not isinstance(number, int | float | np.integer | np.floating | np.bool_):
        return False
    if type_.scalar not in (FLOAT, BOOL):
        return -(2**64) < cast(float, number) < 2**64 and wrap(int(number), type_.scalar) == number
    return type_.scalar != BOOL or number in (0, 1)
