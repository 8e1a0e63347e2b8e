"""What code that is written for any array library asks about this one, and about its dtypes."""

import importlib
from types import ModuleType
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from playground.eager import devices, dtypes
from playground.eager.dtypes import FLOAT32, INT32, INT64, DType
from playground.eager.tensor import Tensor
from playground.ops.conversion import shared_dtype

API_VERSIONS = ("2021.12", "2022.12", "2023.12", "2024.12", "2025.12")

Typed: TypeAlias = "Tensor | DTypeLike"
Kinds: TypeAlias = str | DType | tuple[str | DType, ...]

# The standard's kinds of dtype, as NumPy's letters.
_KINDS = {
    "bool": "b",
    "signed integer": "i",
    "unsigned integer": "u",
    "integral": "iu",
    "real floating": "f",
    "complex floating": "c",
    "numeric": "iufc",
}


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


def _dtype_of(given: Typed) -> DType:
    if isinstance(given, np.ndarray):
        return dtypes.for_array(given.dtype)
    return given.dtype if isinstance(given, Tensor) else dtypes.checked(given)


def finfo(type: Typed, /) -> FloatInfo:
    """The limits of a float dtype, or of a tensor's, as Python numbers."""
    dtype = _dtype_of(type)
    if not dtypes.is_float(dtype):
        raise ValueError(f"finfo takes a float dtype, but got {dtype}; for an integer, use iinfo")
    info = np.finfo(dtype)
    eps, highest, lowest, tiny = map(float, (info.eps, info.max, info.min, info.smallest_normal))
    return FloatInfo(info.bits, eps, highest, lowest, tiny, dtype)


def iinfo(type: Typed, /) -> IntegerInfo:
    """The limits of an integer dtype, or of a tensor's, as Python numbers."""
    dtype = _dtype_of(type)
    if dtype.kind != "i":
        raise ValueError(f"iinfo takes an integer dtype, but got {dtype}; for a float, use finfo")
    info = np.iinfo(dtype)
    return IntegerInfo(info.bits, info.max, info.min, dtype)


def can_cast(from_: Typed, to: DTypeLike, /) -> bool:
    """Whether `to` is of the same kind as `from_`, and at least as wide."""
    source, target = _dtype_of(from_), dtypes.checked(to)
    return source.kind == target.kind and source.itemsize <= target.itemsize


def isdtype(dtype: DTypeLike, kind: Kinds) -> bool:
    """Whether the dtype is that one, or of a kind such as "integral", or any of a tuple of them."""
    dtype = dtypes.checked(dtype)
    matches = [_is_of(dtype, each) for each in (kind if isinstance(kind, tuple) else (kind,))]
    return any(matches)


def _is_of(dtype: DType, kind: str | DType) -> bool:
    if not isinstance(kind, str):
        return dtype == dtypes.checked(kind)
    if kind not in _KINDS:
        raise ValueError(
            f"a kind is a dtype or one of {', '.join(map(repr, _KINDS))}, not {kind!r}"
        )
    return dtype.kind in _KINDS[kind]


def result_type(*arrays_and_dtypes: "Typed | float") -> DType:
    """The dtype that a mix of these tensors, dtypes and Python numbers gives."""
    if all(type(each) in (bool, int, float) for each in arrays_and_dtypes):
        raise ValueError("result_type needs at least one tensor or dtype")
    operands: list[Any] = list(arrays_and_dtypes)
    return shared_dtype(
        [x if type(x) in (bool, int, float) else np.empty(0, _dtype_of(x)) for x in operands]
    )


class NamespaceInfo:
    """The devices and dtypes that there are. Every device has every dtype."""

    def capabilities(self) -> dict[str, bool | int]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": 64}

    def default_device(self) -> str:
        return devices.chosen(None)

    def devices(self) -> tuple[str, ...]:
        try:
            return devices.CPU, devices.chosen(devices.CUDA)
        except RuntimeError:
            return (devices.CPU,)

    def default_dtypes(self, *, device: str | None = None) -> dict[str, DType | None]:
        devices.chosen(device)
        return {
            "real floating": FLOAT32,
            "complex floating": None,
            "integral": INT32,
            "indexing": INT64,
        }

    def dtypes(self, *, device: str | None = None, kind: Kinds | None = None) -> dict[str, DType]:
        devices.chosen(device)
        return {x.name: x for x in dtypes.NARROWEST_FIRST if kind is None or isdtype(x, kind)}


def __array_namespace_info__() -> NamespaceInfo:  # noqa: N807
    """What this library can do, and on which devices and dtypes."""
    return NamespaceInfo()


def array_namespace(x: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    """The module with the array API standard's functions: `playground` itself."""
    if api_version not in (None, *API_VERSIONS):
        raise ValueError(
            f"the array API's versions are {', '.join(API_VERSIONS)}, but got {api_version!r}"
        )
    return importlib.import_module("playground")
