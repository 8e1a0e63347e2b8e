"""The immutable array that ops and kernels take and return."""

import itertools
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from playground.eager import dtypes, recording
from playground.eager.dtypes import Array, DType

TensorLike: TypeAlias = "Tensor | ArrayLike"

# Filled in by the ops, which stand above this module.
OPERATORS: dict[str, Callable[..., "Tensor"]] = {}

serial_numbers = itertools.count()


def _operator(name: str, *, reflected: bool = False) -> Callable[["Tensor", TensorLike], "Tensor"]:
    if reflected:
        return lambda self, other: OPERATORS[name](other, self)
    return lambda self, other: OPERATORS[name](self, other)


class Tensor:
    """An immutable array. Make one with `playground.tensor`."""

    __slots__ = ("_array", "_is_computed", "_serial")
    __array_priority__ = 100  # so that `array * tensor` is our op, and is recorded

    _array: Array
    _is_computed: bool  # as opposed to made from data
    _serial: int  # unique, and larger for a later tensor

    def __init__(self, *_: object) -> None:
        raise TypeError("make a tensor with playground.tensor(...)")

    @property
    def shape(self) -> tuple[int, ...]:
        return self._array.shape

    @property
    def ndim(self) -> int:
        return self._array.ndim

    @property
    def size(self) -> int:
        return self._array.size

    @property
    def dtype(self) -> DType:
        return self._array.dtype

    @property
    def device(self) -> str:
        return "cpu"

    def numpy(self) -> Array:
        """A copy of the values. No gradient flows through it."""
        return self._array.copy()

    def item(self) -> Any:
        """The only element, as a Python number. No gradient flows through it."""
        if self.size != 1:
            raise ValueError(f"item needs a tensor of one element, but the shape is {self.shape}")
        return self._array.item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        self._refuse_if_recorded()
        return np.array(self._array.view(), dtype=dtype, copy=copy)

    def __float__(self) -> float:
        self._refuse_if_recorded()
        return float(self.item())

    def __bool__(self) -> bool:
        return bool(self.item())

    def _refuse_if_recorded(self) -> None:
        if recording.is_recorded(self):
            raise TypeError(
                "a tape is recording this tensor, and no gradient can flow through NumPy or math; "
                "use playground's ops, or detach it on purpose with .numpy() or .item()"
            )

    def __reduce__(self) -> tuple[Callable[[Array], "Tensor"], tuple[Array]]:
        return wrap, (self._array,)  # a loaded tensor needs a serial number of this process

    def __copy__(self) -> "Tensor":
        return self

    def __deepcopy__(self, _memo: object) -> "Tensor":
        return self

    def __repr__(self) -> str:
        values = np.array2string(self._array, separator=", ", prefix="tensor(")
        shape = (
            "" if 0 < self.size <= np.get_printoptions()["threshold"] else f", shape={self.shape}"
        )
        return f"tensor({values}{shape}, dtype={self.dtype})"

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)

    def __eq__(self, other: Any) -> Any:
        return NotImplemented if other is None else OPERATORS["equal"](self, other)

    def __ne__(self, other: Any) -> Any:
        return NotImplemented if other is None else OPERATORS["not_equal"](self, other)

    __hash__ = object.__hash__

    def __neg__(self) -> "Tensor":
        return OPERATORS["negative"](self)

    def __pos__(self) -> "Tensor":
        return self

    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __add__, __radd__ = _operator("add"), _operator("add", reflected=True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", reflected=True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", reflected=True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", reflected=True)
    __floordiv__ = _operator("floor_divide")
    __rfloordiv__ = _operator("floor_divide", reflected=True)
    __pow__, __rpow__ = _operator("pow"), _operator("pow", reflected=True)


def wrap(array: ArrayLike, *, is_computed: bool = True) -> Tensor:
    """A tensor over an array of a supported dtype, which nothing else may write to afterwards."""
    result = object.__new__(Tensor)
    result._array = np.asarray(array)
    result._array.setflags(write=False)
    result._is_computed = is_computed
    result._serial = next(serial_numbers)
    return result


def from_data(data: ArrayLike, dtype: DTypeLike | None = None) -> Tensor:
    """A tensor with its own copy of the data."""
    try:
        array = np.asarray(data)
    except ValueError as error:
        raise ValueError(f"a tensor needs rows of one length: {error}") from None
    natural = dtypes.for_array(array.dtype)
    if dtype is not None:
        natural = dtypes.checked(dtype)
    elif natural != dtypes.BOOL and _holds_python_numbers(data):
        natural = dtypes.FLOAT32
    with np.errstate(all="ignore"):
        return wrap(np.array(array, dtype=natural, order="C"), is_computed=False)


def as_tensor(value: TensorLike) -> Tensor:
    return value if isinstance(value, Tensor) else from_data(value)


def _holds_python_numbers(data: object) -> bool:
    while isinstance(data, list | tuple):
        data = data[0] if data else 0.0
    return isinstance(data, int | float | range) and not isinstance(data, np.generic)
