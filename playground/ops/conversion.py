"""From data to tensors, between dtypes and devices, and to the dtype that operands share."""

from collections.abc import Sequence
from typing import Any

from numpy.typing import DTypeLike

from playground.eager import devices, dtypes, foreign_arrays
from playground.eager.dtypes import BOOL, FLOAT32, INT32, DType
from playground.eager.op import Op, detach
from playground.eager.recording import Gradient
from playground.eager.tensor import (
    Tensor,
    TensorLike,
    as_tensor,
    from_data,
    holds_python_numbers,
    host_array,
    wrap,
)
from playground.ops.catalog import primitive, public


def _astype_rule(dy: Tensor, result: Tensor, x: Tensor, dtype: DType) -> list[Gradient]:
    return [astype(dy, x.dtype)]


_astype = primitive("astype", lambda x, dtype: x.astype(dtype), _astype_rule, is_elementwise=True)

# For an op's own use of float64. It brings its rule, whatever the registry.
recast: Op = Op(
    "recast",
    lambda x, dtype: x.astype(dtype, copy=False),
    lambda dy, _, x, dtype: [recast(dy, dtype=x.dtype)],
)

_to: Op = Op("to", devices.moved, lambda dy, _, x, device: [_to(dy, device=x.device)])

# The same values in memory of their own, for `copy=True`.
copied = Op("copy", lambda x: x.copy(), lambda dy, _, x: [dy], is_linear=True)


@public()
def astype(
    x: TensorLike, dtype: DTypeLike, /, *, copy: bool | None = None, device: str | None = None
) -> Tensor:
    """x in another dtype. No gradient flows through an integer or a bool."""
    if not isinstance(x, Tensor):
        return from_data(x, dtype, device)
    x, dtype = as_tensor(x if device is None else to(x, device)), dtypes.checked(dtype)
    return copied(x) if copy and x.dtype == dtype else _cast(x, dtype)


def _cast(x: Tensor, dtype: DType) -> Tensor:
    return x if x.dtype == dtype else _astype(x, dtype=dtype)


def to(x: Tensor, device: str, /) -> Tensor:
    """This tensor on "cpu" or on "cuda". Gradients flow back across."""
    device = devices.chosen(device)
    return x._snapshot() if x.device == device else _to(x._snapshot(), device=device)


def to_device(x: Tensor, device: str, /, stream: None = None) -> Tensor:
    """The array API standard's name for `to`."""
    if stream is not None:
        raise ValueError("to_device takes no stream; it uses CuPy's current one")
    return to(x, device)


@public("astype")
def tensor(data: TensorLike, dtype: DTypeLike | None = None, device: str | None = None) -> Tensor:
    """A tensor with a copy of the data. Python numbers give float32; arrays keep their dtype.

    A CuPy array stays on the GPU, unless `device` says otherwise.
    """
    if not isinstance(data, Tensor):
        return from_data(data, dtype, device)
    moved = to(data, device or data.device)
    return moved if dtype is None else astype(moved, dtype)


@public()
def from_dlpack(x: Any, /, *, device: str | None = None, copy: bool | None = None) -> Tensor:
    """A copy of another library's array, on that device or else on the one that it is on."""
    if not hasattr(x, "__dlpack_device__"):
        raise TypeError(f"a {type(x).__name__} does not support DLPack; use tensor")
    if copy is False and (reason := why_copied(x, None, device)):
        raise BufferError(f"from_dlpack: {reason}")
    if isinstance(x, Tensor):
        moved = to(x, device or x.device)
        return copied(as_tensor(moved)) if copy else moved
    xp = devices.namespace_for_dlpack(x.__dlpack_device__()[0])
    array = xp.from_dlpack(x)
    result = wrap(array.astype(dtypes.for_array(array.dtype), order="C"))
    return result if device is None else to(result, device)


def why_copied(x: object, dtype: DTypeLike | None, device: str | None) -> str | None:
    """Why `copy=False` cannot be granted, if it cannot."""
    if not isinstance(x, Tensor):
        return f"copy=False, but a tensor never shares memory with a {type(x).__name__}"
    if dtype is not None and dtypes.checked(dtype) != x.dtype:
        return f"copy=False, but going from {x.dtype} to {dtypes.checked(dtype)} takes a copy"
    if device is not None and devices.chosen(device) != x.device:
        return f"copy=False, but going from {x.device} to {device} takes a copy"
    return None


@public()
def stop_gradient(x: TensorLike, /) -> Tensor:
    """The same values, as a constant: no gradient flows back through the result."""
    return detach(as_tensor(x))


def promoted(
    operands: Sequence[TensorLike], at_least: DType = BOOL, default: DType = FLOAT32
) -> list[Tensor]:
    """Tensors of one dtype. What is not a tensor yet goes to the device of those that are."""
    device = _device_among(operands)
    dtype = shared_dtype(operands, at_least, default)
    return [
        _cast(as_tensor(each), dtype)
        if isinstance(each, Tensor)
        else as_tensor(from_data(each, dtype, device))
        for each in operands
    ]


def _device_among(operands: Sequence[TensorLike]) -> str | None:
    """That of the first tensor; with none, the GPU if a CuPy array is among them."""
    for each in operands:
        if isinstance(each, Tensor):
            return each.device
    return devices.CUDA if any(map(foreign_arrays.is_cupy, operands)) else None


def shared_dtype(
    operands: Sequence[TensorLike], at_least: DType = BOOL, default: DType = FLOAT32
) -> DType:
    """Python numbers take the others' dtype if it is of their kind, and `default` when alone."""
    fixed, kinds = [], set()
    for each in operands:
        if isinstance(each, Tensor):
            fixed.append(each.dtype)
        elif holds_python_numbers(each):
            array = host_array(each)
            if array.size or not any(isinstance(other, Tensor) for other in operands):
                kinds.add(array.dtype.kind)
        else:
            typed: Any = each if foreign_arrays.is_cupy(each) else host_array(each)
            fixed.append(dtypes.for_array(typed.dtype))
    if "f" in kinds:
        fixed.append(FLOAT32)
    elif kinds - {"b"}:
        fixed.append(INT32 if fixed else default)
    return dtypes.promote([at_least, *fixed])


def side_by_side(operands: Sequence[TensorLike]) -> list[Tensor]:
    """Tensors that keep their own dtypes. Python numbers are float64 beside a float64.

    What is not a tensor yet goes to the device of those that are.
    """
    device = _device_among(operands)
    typed = {
        at: as_tensor(each if isinstance(each, Tensor) else from_data(each, None, device))
        for at, each in enumerate(operands)
        if not holds_python_numbers(each) or host_array(each).dtype == BOOL
    }
    dtype = dtypes.promote([FLOAT32, *(each.dtype for each in typed.values())])
    return [
        typed[at] if at in typed else as_tensor(from_data(each, dtype, device))
        for at, each in enumerate(operands)
    ]


def at_least(dtype: DType, x: TensorLike) -> Tensor:
    x = as_tensor(x)
    return _cast(x, dtypes.promote([dtype, x.dtype]))
