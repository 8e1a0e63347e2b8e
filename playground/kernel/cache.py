"""Compiles kernels' sections, and keeps the most recent ones."""

import functools
import math
from collections.abc import Callable

from playground.compiler import options, pipeline, stopping
from playground.compiler.analysis.cost import is_hot
from playground.compiler.frontend.glsl.checking import check
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.compiler.ir import tree
from playground.compiler.ir.interface import RESULT, Input, Shape
from playground.compiler.ir.program import Program
from playground.compiler.options import Options, Target
from playground.compiler.passes.to_graph import NoGraphError
from playground.compiler.runtime import cpu, cuda
from playground.compiler.runtime.programs import CompiledProgram
from playground.compiler.runtime.protocol import Executable
from playground.eager import devices
from playground.eager.dtypes import DType
from playground.kernel.definition import CompilationUnit

_KERNELS_KEPT = 128
_BACK_ENDS: dict[str, Callable[[tree.Module, DType, bool], Executable]] = {
    devices.CPU: cpu.Executable,
    devices.CUDA: cuda.Executable,
}
_TREES_KEPT = 8  # a gradient is soon derived from the tree that has just run


@functools.lru_cache(maxsize=_TREES_KEPT)
def checked(unit: CompilationUnit) -> tree.Module:
    return unit.built or check([parse_unit(each) for each in unit.sections], unit.interface)


@functools.lru_cache(maxsize=_TREES_KEPT)
def prepared(unit: CompilationUnit) -> tree.Module:
    return pipeline.lowered(checked(unit), options.current())


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def compiled(unit: CompilationUnit, dtype: DType, device: str) -> Executable:
    """Unsplit. The arguments are all that changes the code, which is freed as it drops out."""
    stopping.raise_if_cancelled()
    return _BACK_ENDS[device](prepared(unit), dtype, False)


def output(
    unit: CompilationUnit, batch: Shape, dtype: DType, device: str
) -> Executable | CompiledProgram:
    """What gives a section's output, for such a batch."""
    if split := _split(unit, batch, dtype, device):
        return _compiled_program(unit, split, (), dtype, device)
    return compiled(unit, dtype, device)


def derived(
    unit: CompilationUnit, wanted: tuple[str, ...], batch: Shape, dtype: DType, device: str
) -> CompiledProgram:
    """What gives these inputs' gradients."""
    return _compiled_program(unit, _split(unit, batch, dtype, device), wanted, dtype, device)


def planned(
    unit: CompilationUnit, wanted: tuple[str, ...], batch: Shape, dtype: DType, device: str
) -> Program:
    """What `output` or `derived` compiles."""
    return _program(unit, _split(unit, batch, dtype, device), wanted)


def is_large(unit: CompilationUnit, batch: Shape) -> bool:
    """Whether a run could repay being split."""
    return math.prod(batch) >= _fewest_items(unit, options.current())


def _target(device: str, dtype: DType) -> Target:
    return cpu.target(dtype) if device == devices.CPU else cuda.TARGET


def _split(unit: CompilationUnit, batch: Shape, dtype: DType, device: str) -> pipeline.Split | None:
    if not is_large(unit, batch):
        return None
    chosen = options.current()
    return _in_stages(unit, math.prod(batch), chosen.target or _target(device, dtype), chosen)


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def _fewest_items(unit: CompilationUnit, chosen: Options) -> float:
    return pipeline.fewest_items_to_split(prepared(unit), chosen)


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def _in_stages(
    unit: CompilationUnit, items: int, target: Target, chosen: Options
) -> pipeline.Split | None:
    try:
        return pipeline.in_stages(prepared(unit), items, target, chosen)
    except NoGraphError:
        return None


def _program(
    unit: CompilationUnit, split: pipeline.Split | None, wanted: tuple[str, ...]
) -> Program:
    stopping.raise_if_cancelled()
    return (
        split.program(wanted)
        if split
        else pipeline.unsplit(prepared(unit), wanted, options.current())
    )


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def _compiled_program(
    unit: CompilationUnit,
    split: pipeline.Split | None,
    wanted: tuple[str, ...],
    dtype: DType,
    device: str,
) -> CompiledProgram:
    interface = unit.interface.of_adjoint(wanted) if wanted else unit.interface
    results = [interface.input(name) for name in wanted]
    return CompiledProgram(
        _program(unit, split, wanted),
        interface,
        results or [Input(RESULT, interface.output_shape, batched=True)],
        lambda launch: _BACK_ENDS[device](launch.module, dtype, bool(split) and is_hot(launch)),
        lambda shape: devices.library(device).empty(shape, dtype),
        lambda: compiled(unit, dtype, device),
    )
