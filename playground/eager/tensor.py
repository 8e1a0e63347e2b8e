"""The immutable array that ops and kernels take and return."""

import operator
from collections.abc import Callable, Iterator
from typing import Any, ClassVar, TypeAlias, cast

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from playground.eager import devices, dtypes, foreign_arrays, recording
from playground.eager.dtypes import Array, DType
from playground.eager.history import serial_numbers

TensorLike: TypeAlias = "Tensor | ArrayLike"
_Unary: TypeAlias = Callable[["Tensor"], "Tensor"]
_Binary: TypeAlias = Callable[["Tensor", TensorLike], "Tensor"]

_DLPACK_CPU = (1, 0)
_PLAIN = frozenset([np.ndarray, float, int])


class Tensor:
    """An immutable array. Make one with `playground.tensor`."""

    __slots__ = ("__weakref__", "_array", "_is_computed", "_serial")
    __array_priority__ = 1000  # so that `array * tensor` is our op, and is recorded

    _array: Array
    _is_computed: bool  # as opposed to made from data
    _serial: int  # unique, and larger for a later tensor

    # The ops stand above this module. `ops/operators.py` fills these in, and the other operators.
    __neg__: ClassVar[_Unary]
    __invert__: ClassVar[_Unary]
    __add__: ClassVar[_Binary]
    __radd__: ClassVar[_Binary]
    __sub__: ClassVar[_Binary]
    __rsub__: ClassVar[_Binary]
    __mul__: ClassVar[_Binary]
    __rmul__: ClassVar[_Binary]
    __truediv__: ClassVar[_Binary]
    __rtruediv__: ClassVar[_Binary]
    __floordiv__: ClassVar[_Binary]
    __mod__: ClassVar[_Binary]
    __pow__: ClassVar[_Binary]
    __matmul__: ClassVar[_Binary]
    __and__: ClassVar[_Binary]
    __or__: ClassVar[_Binary]
    __lt__: ClassVar[_Binary]
    __le__: ClassVar[_Binary]
    __gt__: ClassVar[_Binary]
    __ge__: ClassVar[_Binary]
    __getitem__: ClassVar[Callable[["Tensor", Any], "Tensor"]]
    to: ClassVar[Callable[["Tensor", str], "Tensor"]]
    to_device: ClassVar[Callable[["Tensor", str], "Tensor"]]
    T: "Tensor"
    mT: "Tensor"  # noqa: N815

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
        return devices.of(self._array)

    def numpy(self) -> Array:
        """A copy of the values. No gradient flows through it."""
        return self._on_host(on_purpose=True).copy()

    def item(self) -> Any:
        """The only element, as a Python number. No gradient flows through it."""
        return self._only_element("item", on_purpose=True)

    def _snapshot(self) -> "Tensor":
        """The tensor that this one stands for at the moment."""
        return self

    def _operand(self) -> "Tensor":
        """The snapshot, with its values on its device."""
        return self._snapshot()

    def _released(self, *, on_purpose: bool) -> Array:
        snapshot = self._snapshot()
        recording.release(snapshot, on_purpose=on_purpose)
        return snapshot._array

    def _on_host(self, *, on_purpose: bool) -> Array:
        return devices.moved(self._released(on_purpose=on_purpose), devices.CPU)

    def _only_element(self, use: str, *, on_purpose: bool) -> Any:
        values = self._on_host(on_purpose=on_purpose)
        if self.size != 1:
            raise ValueError(f"{use} needs a tensor of one element, but the shape is {self.shape}")
        return values.item()

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> Array:
        view = self._on_host(on_purpose=False).view()
        view.setflags(write=False)
        return np.array(view, dtype=dtype, copy=copy)

    def __dlpack__(
        self,
        *,
        stream: Any = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        """Always of a copy, since not every library respects a read-only flag."""
        if copy is False:
            raise BufferError("a tensor is immutable, so it can be exported only as a copy")
        array = devices.moved(self._released(on_purpose=False), self.device).copy()
        options: dict[str, Any] = {
            "stream": stream,
            "max_version": max_version,
            "dl_device": dl_device,
        }
        # NumPy 2.0 knows only `stream`.
        return array.__dlpack__(**{key: x for key, x in options.items() if x is not None})

    def __dlpack_device__(self) -> tuple[int, int]:
        if self.device == devices.CPU:
            return _DLPACK_CPU
        return self._operand()._array.__dlpack_device__()

    def __float__(self) -> float:
        return float(self._only_element("float", on_purpose=False))

    def __complex__(self) -> complex:
        return complex(self._only_element("complex", on_purpose=False))

    def __int__(self) -> int:
        return int(self._only_element("int", on_purpose=True))

    def __bool__(self) -> bool:
        return bool(self._only_element("a truth value", on_purpose=True))

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind != "i":
            raise TypeError(f"expected an integer, but got a {self.dtype} tensor of {self.shape}")
        return operator.index(self.item())

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("a scalar tensor has no length, and no rows to iterate over")
        return self.shape[0]

    def __iter__(self) -> Iterator["Tensor"]:
        return map(self._snapshot().__getitem__, range(len(self)))

    def __setitem__(self, *_: object) -> None:
        raise TypeError("a tensor's elements cannot be set; make a new one with where or concat")

    def __reduce__(self) -> tuple[Callable[..., "Tensor"], tuple[Any, ...]]:
        # A loaded tensor needs a serial number of this process.
        return from_data, (self.numpy(), None, self.device)

    def __copy__(self) -> "Tensor":
        return self

    def __deepcopy__(self, _memo: object) -> "Tensor":
        return self

    def __repr__(self) -> str:
        return self._described("tensor")

    def _described(self, kind: str) -> str:
        array = devices.moved(self._array, devices.CPU)
        parts = [np.array2string(array, separator=", ", prefix=f"{kind}(")]
        if not 0 < self.size <= np.get_printoptions()["threshold"]:
            parts.append(f"shape={self.shape}")
        parts.append(f"dtype={self.dtype}")
        if self.device != devices.CPU:
            parts.append(f"device={self.device!r}")
        return f"{kind}({', '.join(parts)})"

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else repr(self)


class _Staged(Tensor):
    """A tensor of the GPU whose values stay on the host until an op first needs them."""

    __slots__ = ()

    @property
    def device(self) -> str:
        return devices.CUDA

    def _operand(self) -> Tensor:
        self._array = devices.moved(self._array, devices.CUDA)
        return self


def wrap(array: Any) -> Tensor:
    """A tensor over an array of a supported dtype, which nothing else may write to afterwards."""
    result = object.__new__(Tensor)
    result._array = np.asarray(array) if isinstance(array, np.generic | float | int) else array
    result._is_computed = True
    result._serial = next(serial_numbers)
    return result


def from_host(array: Array, device: str | None) -> Tensor:
    """Like `wrap`, for data that is new: on that device, or else on this thread's default."""
    result = wrap(array)
    result._is_computed = False
    if devices.chosen(device) != devices.CPU:
        result.__class__ = _Staged
    return result


def from_data(data: ArrayLike, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """A tensor with its own copy of the data."""
    if foreign_arrays.is_cupy(data):
        return _from_cupy(cast(Array, data), dtype, device)
    array = host_array(data)
    if dtype is None:
        is_float32 = array.dtype != dtypes.BOOL and holds_python_numbers(data)
        dtype = dtypes.FLOAT32 if is_float32 else dtypes.for_array(array.dtype)
    # From Python's numbers, NumPy refuses those that an integer dtype cannot hold.
    source = data if holds_python_numbers(data) else array
    try:
        with np.errstate(all="ignore"):
            return from_host(np.array(source, dtype=dtypes.checked(dtype), order="C"), device)
    except OverflowError as error:  # on Windows, NumPy speaks only of a C long
        raise OverflowError(f"a number does not fit in {dtypes.checked(dtype)}: {error}") from None


def _from_cupy(array: Array, dtype: DTypeLike | None, device: str | None) -> Tensor:
    """It stays on the GPU, whatever this thread's default is."""
    own = dtypes.for_array(array.dtype)
    copied = array.astype(own if dtype is None else dtypes.checked(dtype), order="C")
    result = wrap(devices.moved(copied, devices.chosen(device or devices.CUDA)))
    result._is_computed = False
    return result


def host_array(data: ArrayLike) -> Array:
    """The data as NumPy reads it, if a tensor can hold it."""
    if isinstance(data, np.ma.MaskedArray):
        raise TypeError("a tensor has no mask; fill the masked array first, with .filled(value)")
    if type(data) is int and not -(2**63) <= data < 2**63:  # such as a factorial
        return np.asarray(float(data))
    try:
        array = np.asarray(data) if type(data) in _PLAIN else foreign_arrays.as_numpy(data)
    except ValueError as error:
        raise ValueError(f"a tensor needs rows of one length: {error}") from None
    dtypes.for_array(array.dtype)
    return array


def as_tensor(value: TensorLike) -> Tensor:
    """What an `Op` can be called on. A Variable is read, and data is copied."""
    if type(value) is Tensor:
        return value
    return (value if isinstance(value, Tensor) else from_data(value))._operand()


def holds_python_numbers(data: object) -> bool:
    while isinstance(data, list | tuple):
        data = data[0] if data else 0.0
    return isinstance(data, int | float | range) and not isinstance(data, np.generic)
