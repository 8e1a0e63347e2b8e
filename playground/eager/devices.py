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
_TURING = 75  # a compute capability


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
    if name == CUDA:
        _require_gpu(_cupy())
    return name


def _require_gpu(cupy: Any) -> None:
    if not cupy.is_available():
        raise RuntimeError(
            "the device 'cuda' needs an NVIDIA GPU and driver, and CuPy finds none. If there is "
            "one, but nvidia-smi says CUDA 12, it needs kernel-playground[cuda12] and not [cuda13]"
        )
    capability = int(cupy.cuda.Device().compute_capability)
    if capability < _TURING and cupy.cuda.nvrtc.getVersion() >= (13, 0):
        raise RuntimeError(
            f"this GPU is sm_{capability}, and CUDA 13 compiles only for sm_{_TURING} (Turing) and "
            "later. Whatever the driver, install kernel-playground[cuda12] instead of [cuda13], in "
            "a new environment"
        )


def _cupy() -> Any:
    try:
        return importlib.import_module("cupy")
    except Exception as error:  # with cuda-bindings for another CUDA, it is a TypeError
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            raise RuntimeError(
                "the device 'cuda' needs CuPy, which the extras kernel-playground[cuda12] and "
                "kernel-playground[cuda13] install"
            ) from error
        raise RuntimeError(
            "the device 'cuda' needs CuPy, which is installed but cannot be imported. Packages for "
            "CUDA 12 and 13 may be mixed: install only one of kernel-playground[cuda12] and "
            f"kernel-playground[cuda13], in a new environment.\n{type(error).__name__}: {error}"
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
