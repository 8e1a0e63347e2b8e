"""Python values as a kernel takes them: inputs as floats, and uniforms as numbers."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from playground.eager import dtypes
from playground.eager.dtypes import Array, DType
from playground.eager.tensor import Tensor
from playground.language.interpreter import Number
from playground.language.types import BOOL, FLOAT, INTEGERS, Type, wrap


def float_arrays(inputs: Mapping[str, Tensor]) -> tuple[list[Array], DType]:
    """The inputs in the dtype that `float` stands for, and that dtype."""
    dtype = dtypes.promote([dtypes.FLOAT32, *(each.dtype for each in inputs.values())])
    return [_as_float(name, each._array, dtype) for name, each in inputs.items()], dtype


def _as_float(name: str, array: Array, dtype: DType) -> Array:
    converted = array.astype(dtype, copy=False)
    if array.dtype.kind == "i":
        overflows = converted >= 2.0 ** (8 * array.itemsize - 1)
        inexact = np.where(overflows, 0, converted).astype(array.dtype) != array
        if inexact.any():
            raise ValueError(
                f"{name} holds {array[inexact][0]}, which a kernel would read as a {dtype} that "
                "is not exactly that; convert it yourself if that is what you want"
            )
    return converted


def uniform_value(name: str, type_: Type, value: Any) -> tuple[Number, ...]:
    items = value if isinstance(value, list | tuple) else [value]
    if any(isinstance(item, Tensor) for item in items):
        raise TypeError(
            f"the uniform {name} takes Python numbers, not a Tensor; to pass a Tensor, declare a "
            f"scalar input ('{name}[]' in the signature), which has a gradient"
        )
    numbers = value.ravel().tolist() if isinstance(value, np.ndarray) else items
    if len(numbers) != type_.size or not all(_fits(number, type_) for number in numbers):
        raise TypeError(f"the uniform {name} is {type_}, but got {value!r}")
    return tuple(float(number) if type_.scalar == FLOAT else int(number) for number in numbers)


def _fits(number: object, type_: Type) -> bool:
    if not isinstance(number, int | float | np.integer | np.floating | np.bool_):
        return False
    if type_.scalar in INTEGERS:
        return float(number).is_integer() and wrap(int(number), type_.scalar) == number
    return type_.scalar != BOOL or number in (0, 1)
