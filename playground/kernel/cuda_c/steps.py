"""Runs a list of launches on flat buffers, with NumPy or CuPy, once for each item of a batch.

Modules exported for CuPy carry this file's text, so it imports nothing else of the library.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.kernel.integers import inexact


class Buffer(NamedTuple):
    name: str
    format: str  # the name of a dtype, or "bfloat16"
    shape: tuple[int, ...]
    start: str | None  # the value that it starts as; without one, zeros
    is_changed: bool  # so that it needs memory of its own


class Place(NamedTuple):
    buffer: str
    offset: int


class Keyword(NamedTuple):
    name: str


class Run(NamedTuple):
    kernel: Any
    geometry: Any  # the grid, the block, and the bytes of dynamic shared memory
    arguments: Sequence[Place | Keyword | tuple[float, ...] | None]


class Copy(NamedTuple):
    to: str
    source: str


class Program(NamedTuple):
    buffers: Sequence[Buffer]
    steps: Sequence[Run | Copy]
    # Each is a buffer, and whether it is summed over the batch.
    results: Sequence[tuple[str, bool]]


def tensor_dtype(format_: str) -> str:
    """The narrowest that holds its values."""
    if "float" in format_:
        return "float64" if format_ == "float64" else "float32"
    if format_ in ("uint32", "int64", "uint64"):
        return "int64"
    return "bool" if format_ == "bool" else "int32"


def run_program(
    program: Program,
    values: Mapping[str, Any],
    keywords: Mapping[str, Sequence[float]],
    batch: tuple[int, ...],
    xp: Any,
    launch: Callable[[Run, list[Any]], None],
) -> list[Any]:
    """`xp` is NumPy or CuPy. A value that lacks the batch's axes is shared by its items."""
    if not batch:
        return _run_item(program, values, keywords, xp, launch)
    buffers, totals = {each.name: each for each in program.buffers}, []
    for name, is_summed in program.results:
        dtype = "float64" if is_summed else tensor_dtype(buffers[name].format)
        totals.append(xp.zeros(batch * (not is_summed) + buffers[name].shape, dtype))
    for at in np.ndindex(batch):
        results = _run_item(program, item_of(program, values, at), keywords, xp, launch)
        for total, result, (_, is_summed) in zip(totals, results, program.results, strict=True):
            total[... if is_summed else at] = total + result if is_summed else result
    return [
        total.astype(tensor_dtype(buffers[name].format), copy=False)
        for total, (name, _) in zip(totals, program.results, strict=True)
    ]


def item_of(program: Program, values: Mapping[str, Any], at: tuple[int, ...]) -> dict[str, Any]:
    ranks = {each.start: len(each.shape) for each in program.buffers}
    return {n: x[(*at, ...)] if x.ndim > ranks[n] else x for n, x in values.items() if n in ranks}


def _run_item(
    program: Program,
    values: Mapping[str, Any],
    keywords: Mapping[str, Sequence[float]],
    xp: Any,
    launch: Callable[[Run, list[Any]], None],
) -> list[Any]:
    memory = {
        each.name: _started(each, values.get(each.start or ""), xp) for each in program.buffers
    }

    def passed(argument: Any) -> Any:
        if isinstance(argument, Place):
            return memory[argument.buffer][argument.offset :]
        return keywords[argument.name] if isinstance(argument, Keyword) else argument

    for step in program.steps:
        if isinstance(step, Run):
            launch(step, [*map(passed, step.arguments)])
        else:
            memory[step.to][...] = memory[step.source]
    buffers = {each.name: each for each in program.buffers}
    return [_loaded(buffers[name], memory[name]) for name, _ in program.results]


def _started(buffer: Buffer, value: Any, xp: Any) -> Any:
    if value is None:
        return xp.zeros(math.prod(buffer.shape), buffer.format.replace("bfloat", "uint"))
    flat = xp.asarray(value, order="C").reshape(-1)
    array = stored(buffer.start or "", flat, buffer.format, xp)
    # A GPU's vector loads need a start that is aligned, which that of a view may not be.
    is_needed = buffer.is_changed or (xp is not np and array.data.ptr % 16)
    return array.copy() if is_needed and array is flat else array


def stored(name: str, array: Any, format_: str, xp: Any) -> Any:
    """As it lies in memory. Floats are rounded, and integers must fit."""
    if array.dtype.name == format_:
        return array
    if "float" not in format_ and array.dtype.kind == "f":
        raise TypeError(
            f"{name} is declared {format_}, but got {array.dtype} values; pass integers, or "
            "convert these with astype"
        )
    converted = array.astype(format_.replace("bfloat16", "float32"))
    if array.dtype.kind in "iu":
        if "float" in format_:
            changed = inexact(array, converted.astype(np.float64))
        else:
            changed = (converted.astype(array.dtype) != array) | ((converted < 0) != (array < 0))
        if changed.any():
            raise ValueError(f"{name} holds {array[changed][0].item()}, which {format_} cannot")
    if format_ != "bfloat16":
        return converted
    bits = converted.view(np.uint32)
    nearest = (bits + (np.uint32(0x7FFF) + ((bits >> 16) & 1))) >> 16  # ties go to even
    return xp.where(converted == converted, nearest, np.uint32(0x7FFF)).astype(np.uint16)


def _loaded(buffer: Buffer, array: Any) -> Any:
    if buffer.format == "bfloat16":
        array = (array.astype(np.uint32) << 16).view(np.float32)
    loaded = array.astype(tensor_dtype(buffer.format), copy=False)
    if buffer.format == "uint64" and (loaded < 0).any():
        raise ValueError(f"{buffer.name} holds a value of 2**63 or more, which no tensor can")
    return loaded.reshape(buffer.shape)
