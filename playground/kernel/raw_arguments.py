"""Checks what is passed to a CUDA kernel against its parameters."""

import numbers
import operator
import sys
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from playground.compiler.errors import counted
from playground.compiler.ir.c_builtins import PRIMITIVES
from playground.compiler.ir.grid import Arguments, Geometry, GridKernel, Parameter
from playground.compiler.ir.memory import Format
from playground.eager.tensor import Tensor

# NumPy has no bfloat16 of its own, and whether a char has a sign differs between platforms.
_STAND_INS = {Format.BFLOAT16: "uint16", Format.INT8: "uint8"}


def geometry_of(grid: object, block: object, shared_mem: Any) -> Geometry:
    if not isinstance(shared_mem, numbers.Integral):
        raise TypeError(f"shared_mem is a whole number of bytes, but got {shared_mem!r}")
    return Geometry(_sizes("grid", grid), _sizes("block", block), int(shared_mem))


def _sizes(name: str, given: Any) -> tuple[int, int, int]:
    sizes = given if isinstance(given, tuple | list) else [given]
    if not (1 <= len(sizes) <= 3 and all(isinstance(each, numbers.Integral) for each in sizes)):
        raise TypeError(f"{name} is a tuple of one to three ints, but got {given!r}")
    x, y, z, *_ = *map(operator.index, sizes), 1, 1
    return x, y, z


def is_on_gpu(value: object) -> bool:
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(value, cupy.ndarray)


def checked(kernel: GridKernel, args: Sequence[Any]) -> dict[str, Any]:
    """As `ir.grid.Arguments` has them."""
    parameters = kernel.parameters
    if len(args) != len(parameters):
        listed = ", ".join(map(_declaration, parameters))
        missing = (
            f"; there is none for {parameters[len(args)].name}"
            if len(args) < len(parameters)
            else ""
        )
        raise TypeError(
            f"{kernel.name}({listed}) takes {counted(len(parameters), 'argument')}, "
            f"but got {len(args)}{missing}"
        )
    return {
        each.name: _array(each, given) if each.memory else numbers_for(each, given)
        for each, given in zip(parameters, args, strict=True)
    }


def _declaration(parameter: Parameter) -> str:
    return f"{parameter.spelling}{' ' * (not parameter.spelling.endswith('*'))}{parameter.name}"


def _fields(dtype: np.dtype[Any], start: int = 0) -> Iterator[tuple[int, str]]:
    """Each scalar's offset, and its dtype's name."""
    if dtype.fields:
        for inner, offset, *_ in dtype.fields.values():
            yield from _fields(inner, start + offset)
    elif dtype.subdtype or dtype.kind == "c":
        inner = dtype.subdtype[0] if dtype.subdtype else np.empty(0, dtype).real.dtype
        for offset in range(0, dtype.itemsize, inner.itemsize):
            yield from _fields(inner, start + offset)
    else:
        yield start, dtype.name if dtype.isnative else dtype.str


def _array(parameter: Parameter, given: Any) -> Any:
    name = f"'{_declaration(parameter)}'"
    if given is None:
        return None
    if isinstance(given, Tensor):
        raise TypeError(
            f"{name} got a Tensor, which cannot be written in place or tracked through a "
            "RawKernel; pass a NumPy or CuPy array, or add '#pragma launch' and use pg.Kernel"
        )
    if not (isinstance(given, np.ndarray) or is_on_gpu(given)):
        raise TypeError(
            f"{name} takes a NumPy or CuPy array, or None, but got {type(given).__name__}"
        )
    formats = list(dict.fromkeys(format_ for _, format_ in parameter.fields))
    if not _fits(parameter, formats, given.dtype):
        wanted = (
            formats[0]
            if len(formats) == 1
            else f"structs of {', '.join(formats)}"
            if formats
            else "numbers"
        )
        raise TypeError(f"{name} takes an array of {wanted}, but got one of {given.dtype}")
    if not given.flags.c_contiguous:
        raise ValueError(
            f"{name} takes a C-contiguous array, but got one with shape {given.shape} and strides "
            f"{given.strides}; copy it with ascontiguousarray"
        )
    if isinstance(given, np.ndarray) and not given.flags.aligned:
        raise ValueError(f"{name} got an array that is not aligned for its dtype; copy it")
    return given


def _fits(parameter: Parameter, formats: Sequence[Format], dtype: np.dtype[Any]) -> bool:
    if len(formats) == 1 and dtype == formats[0].value.replace("bfloat", "uint"):  # the quick way
        return True
    if dtype.hasobject or not formats:  # `void *` takes any
        return not dtype.hasobject
    fields = sorted(_fields(dtype))
    if len(formats) == 1:
        return all(name in (formats[0], _STAND_INS.get(formats[0])) for _, name in fields)
    return (dtype.itemsize, len(fields)) == (parameter.size, len(parameter.fields)) and all(
        at == offset and name in (format_, _STAND_INS.get(format_))
        for (at, name), (offset, format_) in zip(fields, sorted(parameter.fields), strict=True)
    )


def _flattened(given: Any) -> Iterator[Any]:
    if isinstance(given, np.ndarray | np.generic):
        given = given.tolist()
    if isinstance(given, complex):
        given = given.real, given.imag
    if isinstance(given, tuple | list):
        for each in given:
            yield from _flattened(each)
    else:
        yield given


def numbers_for(parameter: Parameter, given: Any) -> tuple[int | float, ...]:
    name, count = f"'{_declaration(parameter)}'", len(parameter.fields)
    is_large = isinstance(given, np.ndarray) and given.size > max(count, 1)
    values = [] if is_large else list(_flattened(given))
    if len(values) != count or not all(isinstance(each, int | float) for each in values):
        wanted = "a number" if count == 1 else f"{count} numbers, as a tuple or a NumPy struct"
        got = (
            f"an array of shape {given.shape}"
            if isinstance(given, np.ndarray)
            else type(given).__name__
        )
        got = counted(len(values), "value") if isinstance(given, tuple | list) else got
        raise TypeError(f"{name} takes {wanted}, but got {got}")
    return tuple(
        _number(name, each, own) for each, (_, own) in zip(values, parameter.fields, strict=True)
    )


def _number(name: str, value: int | float, format_: Format) -> int | float:
    if "float" in format_:
        with np.errstate(over="ignore"):
            if format_ == Format.BFLOAT16:
                return float(PRIMITIVES["roundToBfloat16"].meaning(np.float32(value)))
            return float(np.dtype(format_.value).type(value))
    if isinstance(value, float):
        raise TypeError(f"{name} takes a whole number, but got the float {value!r}")
    if format_ == Format.BOOL:
        return bool(value)
    if not (info := np.iinfo(format_.value)).min <= value <= info.max:
        raise OverflowError(f"{name} takes {info.min:,} to {info.max:,}, but got {value:,}")
    return value


def for_cupy(kernel: GridKernel, arguments: Arguments) -> tuple[Any, ...]:
    passed = []
    for each in kernel.parameters:
        if isinstance(given := arguments[each.name], np.ndarray):
            raise ValueError(
                f"'{_declaration(each)}' got a NumPy array, but the launch is on the GPU; "
                "move it there with cupy.asarray"
            )
        passed.append(_packed(each, given) if isinstance(given, tuple) else given)
    return tuple(passed)


def _packed(parameter: Parameter, values: Sequence[int | float]) -> Any:
    """Numbers as CuPy takes them: a NumPy scalar, or an array of one struct."""
    scalars = [
        np.uint16(np.float32(value).view(np.uint32) >> 16)
        if own == Format.BFLOAT16
        else np.dtype(own.value).type(value)
        for value, (_, own) in zip(values, parameter.fields, strict=True)
    ]
    if len(scalars) == 1 and scalars[0].nbytes == parameter.size:
        return scalars[0]
    data = np.zeros(parameter.size, np.uint8)
    for scalar, (offset, _) in zip(scalars, parameter.fields, strict=True):
        data[offset : offset + scalar.nbytes] = np.frombuffer(scalar.tobytes(), np.uint8)
    return data.view(f"V{parameter.size}")
