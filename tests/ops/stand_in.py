"""A stand-in for CuPy, over NumPy. It tests where data goes, and says nothing of a real GPU.

As in CuPy, its arrays neither mix with NumPy's nor turn into them unasked, a reduction gives an
array and never a scalar, and it has only the members that CuPy is known to have. Where CuPy's
results are known to differ from NumPy's, so do these.
"""

from types import SimpleNamespace

import numpy as np

MEMBERS = "any argmax argmin astype copy cumprod cumsum max min reshape sum swapaxes transpose"


def as_in_cupy(ufunc, *operands):
    x, y = operands[0], operands[-1]
    is_float = np.result_type(*operands).kind == "f"
    if is_float and ufunc in (np.floor_divide, np.remainder):
        return np.floor(x / y) if ufunc is np.floor_divide else x - np.floor(x / y) * y
    if ufunc is np.power and not is_float:
        return np.where(y < 0, 0, x ** np.abs(y)).astype(x.dtype)
    if ufunc is np.sign:  # before 14.2
        return (x > 0).astype(x.dtype) - (x < 0)
    return ufunc(*operands)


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
        if name in ("shape", "ndim", "size", "dtype", "strides", "flags", "item"):
            return getattr(self.values, name)
        if name in MEMBERS.split():
            return on_device(getattr(self.values, name))
        raise AttributeError(name)

    def __array__(self, *args, **kwargs):
        raise AssertionError("an array of the GPU was handed to NumPy")

    def __array_ufunc__(self, ufunc, method, *args, **kwargs):
        if method == "__call__" and not kwargs:
            return on_device(as_in_cupy)(ufunc, *args)
        return on_device(getattr(ufunc, method))(*args, **kwargs)

    def __getitem__(self, key):
        return on_device(self.values.__getitem__)(key)

    def __setitem__(self, key, value):
        on_device(self.values.__setitem__)(key, value)

    def __bool__(self):
        return bool(self.values)

    def __len__(self):
        return len(self.values)


def new_cupy():
    """Its `uploads` lists the sizes of the arrays that have gone to the GPU."""

    def asarray(array):
        cupy.uploads.append(array.size)
        return DeviceArray(array.copy())

    strided = SimpleNamespace(as_strided=on_device(np.lib.stride_tricks.as_strided))
    names = ("argsort", "broadcast_to", "concatenate", "full", "matmul", "searchsorted", "where")
    names += ("zeros",)
    cupy = SimpleNamespace(
        **{name: on_device(getattr(np, name)) for name in names},
        add=SimpleNamespace(at=on_device(np.add.at)),
        lib=SimpleNamespace(stride_tricks=strided),
        nonzero=lambda array: tuple(map(DeviceArray, np.nonzero(unwrapped(array)))),
        may_share_memory=lambda *arrays: np.may_share_memory(*unwrapped(arrays)),
        cuda=SimpleNamespace(Device=lambda: SimpleNamespace(compute_capability="90")),
        is_available=lambda: True,
        asarray=asarray,
        ndarray=DeviceArray,
        asnumpy=lambda array: array.values.copy(),
        uploads=[],
    )
    return cupy
