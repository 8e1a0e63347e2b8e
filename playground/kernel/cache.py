"""Compiles kernels' sections, and keeps the most recent ones."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias, cast

from playground.compiler import options, pipeline, stopping
from playground.compiler.frontend.glsl.checking import check
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.program import Program
from playground.compiler.options import Options, Target
from playground.compiler.passes.specialising import program_as_run
from playground.compiler.runtime import cpu, cuda
from playground.compiler.runtime.programs import CompiledProgram
from playground.compiler.runtime.protocol import BackEnd, Executable
from playground.eager import devices
from playground.eager.dtypes import DType
from playground.kernel import lengths
from playground.kernel.lengths import Job, SizedCode
from playground.kernel.size_classes import Known, Sizing, keeping_refusals
from playground.kernel.units import CompilationUnit

Code: TypeAlias = Executable | CompiledProgram | SizedCode
_KERNELS_KEPT, _PROGRAMS_KEPT = 128, 256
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
    if unit.derivations:  # which give flat code, and have limits of their own
        return checked(unit)
    return pipeline.lowered(checked(unit), options.current())


@keeping_refusals(_KERNELS_KEPT)
def compiled(unit: CompilationUnit, dtype: DType, device: str) -> Executable:
    """Unsplit. The arguments are all that changes the code, which is freed as it drops out."""
    stopping.raise_if_cancelled()
    return BACK_ENDS[device](dtype).executable(prepared(unit), False)


def output(unit: CompilationUnit, batch: Shape, dtype: DType, device: str) -> Code:
    """What gives a section's output, for such a batch."""
    return lengths.code_for(_job(unit, (), batch, dtype, device), _code)


def gradients(
    unit: CompilationUnit, wanted: tuple[str, ...], batch: Shape, dtype: DType, device: str
) -> CompiledProgram | SizedCode:
    """What gives these inputs' derived gradients; or with none, a hand-written adjoint's."""
    code = lengths.code_for(_job(unit, wanted, batch, dtype, device), _code)
    return cast(CompiledProgram | SizedCode, code)


def planned(
    unit: CompilationUnit, wanted: tuple[str, ...], batch: Shape, dtype: DType, device: str
) -> Program:
    """What `output` or `gradients` compiles for just these sizes."""

    def plan(sizing: Sizing) -> Program:
        split = _split(sizing, wanted, dtype, device)
        program = split.program if split else _unsplit(sizing.units[0], wanted)
        return program_as_run(program, sizing.uniforms) if sizing.numbers else program

    return lengths.in_class(_job(unit, wanted, batch, dtype, device), plan)


def is_large(unit: CompilationUnit, batch: Shape) -> bool:
    """Whether a run could repay being split. A new size in a known class is quickly answered."""
    return _is_large_in_class(Job((unit,), math.prod(batch), (), True, options.current()))


@functools.lru_cache(maxsize=_PROGRAMS_KEPT)
def _is_large_in_class(job: Job) -> bool:
    return lengths.in_class(job, _is_large)


def _job(
    unit: CompilationUnit, wanted: tuple[str, ...], batch: Shape, dtype: DType, device: str
) -> Job:
    has_free_order = bool(wanted) or unit.interface.is_adjoint
    arguments = wanted, dtype, device
    return Job((unit,), math.prod(batch), arguments, has_free_order, options.current())


def _code(sizing: Sizing, wanted: tuple[str, ...], dtype: DType, device: str) -> Code:
    (unit,), split = sizing.units, _split(sizing, wanted, dtype, device)
    if split or wanted or unit.interface.adds_to:
        known = sizing.known(split.items if split else 1)
        return _compiled_program(unit, split, wanted, dtype, device, known)
    return compiled(unit, dtype, device)


def _is_large(sizing: Sizing) -> bool:
    (unit,), chosen, items = sizing.units, options.current(), sizing.value(sizing.items)
    if not (elements := items * sizing.value(math.prod(unit.interface.output_shape))):
        return False
    each, share = _unsplit_work(unit)
    # A few elements take as long as a vector of them.
    work = items * sizing.value(each) * share * max(chosen.lanes / elements, 1)
    return work > 0 and work >= chosen.least_work_to_split


class Split(NamedTuple):
    program: Program
    items: int  # that it was planned for


def _split(sizing: Sizing, wanted: tuple[str, ...], dtype: DType, device: str) -> Split | None:
    if not _is_large(sizing):
        return None
    return for_batch(functools.partial(_in_stages, sizing.units[0], wanted), sizing, dtype, device)


def for_batch(
    plan: Callable[[int, Target, Options], Split | None], sizing: Sizing, dtype: DType, device: str
) -> Split | None:
    """`plan` takes a number of items, and keeps its answers."""
    chosen, items = options.current(), sizing.value(sizing.items)
    target = chosen.target or BACK_ENDS[device](dtype).target
    # A program that slices its batch serves all sizes up to twice its own.
    found = plan(1 << (items.bit_length() - 1), target, chosen)
    if found is None or any(each.length is None for each in found.program.slices):
        return found
    return plan(sizing.items, target, chosen)


@keeping_refusals(_PROGRAMS_KEPT)
def _unsplit_work(unit: CompilationUnit) -> tuple[int, float]:
    """And the share that counts: a stencil must be larger before time is spent on its stages."""
    module = prepared(unit)
    return pipeline.unsplit_work(module), 1 if pipeline.loops_along_an_axis(module) else 1 / 8


@keeping_refusals(_PROGRAMS_KEPT)
def _in_stages(
    unit: CompilationUnit, wanted: tuple[str, ...], items: int, target: Target, chosen: Options
) -> Split | None:
    stopping.raise_if_cancelled()
    program = pipeline.in_stages(prepared(unit), items, wanted, target, chosen)
    return Split(program, items) if program else None


def _unsplit(unit: CompilationUnit, wanted: tuple[str, ...]) -> Program:
    stopping.raise_if_cancelled()
    return pipeline.unsplit(prepared(unit), wanted, options.current())


@keeping_refusals(_PROGRAMS_KEPT)
def _compiled_program(
    unit: CompilationUnit,
    split: Split | None,
    wanted: tuple[str, ...],
    dtype: DType,
    device: str,
    known: Known,
) -> CompiledProgram:
    program, items = split or (_unsplit(unit, wanted), 1)
    interface = unit.interface.of_adjoint(wanted) if wanted else unit.interface
    back_end = BACK_ENDS[device](dtype)
    # A derived gradient's reads are those of a forward run that has passed.
    unsplit = functools.partial(_compiled_program, unit, None, wanted, dtype, device, known)
    return CompiledProgram(
        program, interface, items, back_end, unsplit if split and not wanted else None, dict(known)
    )
