"""A stand-in for CuPy, over NumPy. It tests where data goes, and says nothing of a real GPU.

As in CuPy, its arrays neither mix with NumPy's nor turn into them unasked, a reduction gives an
array and never a scalar, and it has only the members that CuPy is known to have.
"""

from types import SimpleNamespace

import numpy as np

MEMBERS = "argmax argmin astype copy cumsum max min reshape sum swapaxes transpose"


def on_device(function):
    def call(*args, **kwargs):
        result = function(*map(unwrapped, args), **{k: unwrapped(v) for k, v in kwargs.items()})
        return None if result is None else DeviceArray(np.asarray(result))

    return call


def unwrapped(value):
    if isinstance(value, np.ndarray):
        raise AssertionError("a NumPy array was mixed with the GPU's")
    if isinstance(value, tuple):
        return tuple(map(unwrapped, value))
    return value.values if isinstance(value, DeviceArray) else value


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, values):
        self.values = values

    def __getattr__(self, name):
        if name in ("shape", "ndim", "size", "dtype", "strides", "flags"):
            return getattr(self.values, name)
        if name in MEMBERS.split():
            return on_device(getattr(self.values, name))
        raise AttributeError(name)

    def __array__(self, *args, **kwargs):
        raise AssertionError("an array of the GPU was handed to NumPy")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        return on_device(getattr(ufunc, method))(*args, **kwargs)

    def __getitem__(self, key):
        return on_device(self.values.__getitem__)(key)

    def __setitem__(self, key, value):
        on_device(self.values.__setitem__)(key, value)

    def __len__(self):
        return len(self.values)


def new_cupy():
    """Its `uploads` counts the arrays that have gone to the GPU."""

    def asarray(array):
        cupy.uploads += 1
        return DeviceArray(array.copy())

    strided = SimpleNamespace(as_strided=on_device(np.lib.stride_tricks.as_strided))
    names = ("broadcast_to", "concatenate", "full", "matmul", "where", "zeros")
    cupy = SimpleNamespace(
        **{name: on_device(getattr(np, name)) for name in names},
        add=SimpleNamespace(at=on_device(np.add.at)),
        lib=SimpleNamespace(stride_tricks=strided),
        is_available=lambda: True,
        asarray=asarray,
        asnumpy=lambda array: array.values.copy(),
        uploads=0,
    )
    return cupy
