"""Where a tensor lives: in a NumPy array on "cpu", or in a CuPy array on "cuda"."""

import importlib
import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, cast

import numpy as np

from playground.eager.dtypes import Array

CPU, CUDA = "cpu", "cuda"
_DLPACK_CUDA = (2, 13)  # DLPack's numbers for a GPU's own memory and for managed memory


class _Default(threading.local):
    name = CPU


_default = _Default()


def device(name: str) -> AbstractContextManager[None]:
    """Inside this block, this thread makes new tensors on "cpu" or on "cuda"."""
    return _as_default(chosen(name))


@contextmanager
def _as_default(name: str) -> Iterator[None]:
    outer, _default.name = _default.name, name
    try:
        yield
    finally:
        _default.name = outer


def chosen(name: str | None) -> str:
    """The device of that name, once it is seen to be there; for None, this thread's default."""
    if name is None:
        return _default.name
    if name not in (CPU, CUDA):
        raise ValueError(f"a device is 'cpu' or 'cuda', but got {name!r}")
    if name == CUDA and not _cupy().is_available():
        raise RuntimeError("the device 'cuda' needs an NVIDIA GPU and driver, and CuPy finds none")
    return name


def _cupy() -> Any:
    try:
        return importlib.import_module("cupy")
    except ImportError as error:
        raise RuntimeError(
            "the device 'cuda' needs CuPy, which the extras kernel-playground[cuda12] and "
            "kernel-playground[cuda13] install"
        ) from error


def of(array: Array) -> str:
    return CPU if isinstance(array, np.ndarray) else CUDA


def library(device: str) -> Any:
    """NumPy or CuPy."""
    return np if device == CPU else _cupy()


def namespace(array: Array) -> Any:
    """NumPy or CuPy. Ufuncs need no namespace: NumPy hands those over to CuPy itself."""
    return np if isinstance(array, np.ndarray) else _cupy()


def namespace_for_dlpack(device_type: int) -> Any:
    return _cupy() if device_type in _DLPACK_CUDA else np


def moved(array: Array, device: str) -> Array:
    if of(array) == device:
        return array
    cupy = _cupy()
    if device == CPU:
        result = cupy.asnumpy(array)
    elif array.size > 1 and not any(array.strides):  # one number, repeated
        result = cupy.broadcast_to(cupy.asarray(np.array(array.flat[0])), array.shape).copy()
    else:
        result = cupy.asarray(array)
    return cast(Array, result)


def refuse_mixed(arrays: Sequence[Array]) -> None:
    if len(set(map(of, arrays))) > 1:
        raise ValueError(
            f"the operands are on {' and '.join(map(of, arrays))}; move them to one device with .to"
        )
