"""Compiles kernels' sections, and keeps the most recent ones."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

from playground.compiler import options, pipeline, stopping
from playground.compiler.frontend.glsl.checking import check
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.program import Program
from playground.compiler.options import Options, Target
from playground.compiler.runtime import cpu, cuda
from playground.compiler.runtime.programs import CompiledProgram
from playground.compiler.runtime.protocol import BackEnd, Executable
from playground.eager import devices
from playground.eager.dtypes import DType
from playground.kernel.units import CompilationUnit

_KERNELS_KEPT = 128
BACK_ENDS: dict[str, Callable[[DType], BackEnd]] = {
    devices.CPU: cpu.BackEnd,
    devices.CUDA: functools.partial(cuda.BackEnd, target=cuda.TARGET),
}
_TREES_KEPT = 8  # a gradient is soon derived from the tree that has just run


@functools.lru_cache(maxsize=_TREES_KEPT)
def checked(unit: CompilationUnit) -> tree.Module:
    if unit.derivations:
        return unit.derive(prepared(unit.origin()))
    return unit.built or check([parse_unit(each) for each in unit.sections], unit.interface)


@functools.lru_cache(maxsize=_TREES_KEPT)
def prepared(unit: CompilationUnit) -> tree.Module:
    return pipeline.lowered(checked(unit), options.current())


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def compiled(unit: CompilationUnit, dtype: DType, device: str) -> Executable:
    """Unsplit. The arguments are all that changes the code, which is freed as it drops out."""
    stopping.raise_if_cancelled()
    return BACK_ENDS[device](dtype).executable(prepared(unit), False)


def output(
    unit: CompilationUnit, batch: Shape, dtype: DType, device: str
) -> Executable | CompiledProgram:
    """What gives a section's output, for such a batch."""
    if (split := _split(unit, (), batch, dtype, device)) or unit.interface.is_scatter:
        return _compiled_program(unit, split, (), dtype, device)
    return compiled(unit, dtype, device)


def gradients(
    unit: CompilationUnit, wanted: tuple[str, ...], batch: Shape, dtype: DType, device: str
) -> CompiledProgram:
    """What gives these inputs' derived gradients; or with none, a hand-written adjoint's."""
    return _compiled_program(
        unit, _split(unit, wanted, batch, dtype, device), wanted, dtype, device
    )


def planned(
    unit: CompilationUnit, wanted: tuple[str, ...], batch: Shape, dtype: DType, device: str
) -> Program:
    """What `output` or `gradients` compiles."""
    split = _split(unit, wanted, batch, dtype, device)
    return split.program if split else _unsplit(unit, wanted)


def is_large(unit: CompilationUnit, batch: Shape) -> bool:
    """Whether a run could repay being split."""
    chosen, items = options.current(), math.prod(batch)
    elements = items * math.prod(unit.interface.output_shape)
    # A few elements take as long as a vector of them.
    work = elements and items * _unsplit_work(unit) * max(chosen.lanes / elements, 1)
    return work > 0 and work >= chosen.least_work_to_split


class Split(NamedTuple):
    program: Program
    items: int  # that it was planned for


def _split(
    unit: CompilationUnit, wanted: tuple[str, ...], batch: Shape, dtype: DType, device: str
) -> Split | None:
    if not is_large(unit, batch):
        return None
    return for_batch(functools.partial(_in_stages, unit, wanted), batch, dtype, device)


def for_batch(
    plan: Callable[[int, Target, Options], Split | None], batch: Shape, dtype: DType, device: str
) -> Split | None:
    """`plan` takes a number of items, and keeps its answers."""
    chosen, items = options.current(), math.prod(batch)
    target = chosen.target or BACK_ENDS[device](dtype).target
    # A program that slices its batch serves all sizes up to twice its own.
    found = plan(1 << (items.bit_length() - 1), target, chosen)
    if found is None or any(each.length is None for each in found.program.slices):
        return found
    return plan(items, target, chosen)


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def _unsplit_work(unit: CompilationUnit) -> float:
    """Less for a stencil, so that it must be larger before time is spent on looking for stages."""
    module = prepared(unit)
    return pipeline.unsplit_work(module) / (1 if pipeline.loops_along_an_axis(module) else 8)


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def _in_stages(
    unit: CompilationUnit, wanted: tuple[str, ...], items: int, target: Target, chosen: Options
) -> Split | None:
    stopping.raise_if_cancelled()
    program = pipeline.in_stages(prepared(unit), items, wanted, target, chosen)
    return Split(program, items) if program else None


def _unsplit(unit: CompilationUnit, wanted: tuple[str, ...]) -> Program:
    stopping.raise_if_cancelled()
    return pipeline.unsplit(prepared(unit), wanted, options.current())


@functools.lru_cache(maxsize=_KERNELS_KEPT)
def _compiled_program(
    unit: CompilationUnit, split: Split | None, wanted: tuple[str, ...], dtype: DType, device: str
) -> CompiledProgram:
    program, items = split or (_unsplit(unit, wanted), 1)
    interface = unit.interface.of_adjoint(wanted) if wanted else unit.interface
    back_end = BACK_ENDS[device](dtype)
    # A derived gradient's reads are those of a forward run that has passed.
    unsplit = functools.partial(_compiled_program, unit, None, wanted, dtype, device)
    return CompiledProgram(
        program, interface, items, back_end, unsplit if split and not wanted else None
    )
