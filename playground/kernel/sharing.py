"""Runs a call's sections as one program, where a large run has work that they share."""

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from playground.compiler import options, pipeline, stopping
from playground.compiler.errors import ElementError
from playground.compiler.ir.interface import Input, Interface, Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.program import Program
from playground.compiler.options import Options, Target
from playground.compiler.passes.joining import Section
from playground.compiler.passes.specialising import program_as_run
from playground.compiler.runtime.programs import CompiledProgram, FailsError
from playground.eager.dtypes import Array, DType
from playground.kernel import arguments, cache, lengths
from playground.kernel.lengths import Job, SizedCode
from playground.kernel.size_classes import Known, Sizing, keeping_refusals
from playground.kernel.units import CompilationUnit

_PROGRAMS_KEPT = 64


@dataclass(frozen=True)
class JointUnit:
    """It gives the units' outputs; or else, from the cotangents of some, the `wanted` gradients."""

    units: tuple[CompilationUnit, ...]  # in the order that they run
    names: tuple[str, ...]  # of their outputs
    with_upstream: tuple[str, ...] = ()
    wanted: tuple[str, ...] = ()

    @property
    def interface(self) -> Interface:
        """It takes the units' operands; for gradients, their outputs and the cotangents too."""
        inputs = {own.name: own for each in self.units for own in each.interface.given}
        outputs = dict(zip(self.names, map(_output, self.names, self.units), strict=True))
        dys = [replace(outputs[name], name=_upstream(name)) for name in self.with_upstream]
        operands = (*(inputs | outputs).values(), *dys)
        # As a scatter's, the outputs are among the inputs for their shapes.
        return Interface(
            operands, (), adds_to=self.wanted or self.names, is_scatter=not self.wanted
        )

    def sections(self) -> list[Section]:
        return [
            Section(
                cache.prepared(unit), name, _upstream(name) if name in self.with_upstream else None
            )
            for name, unit in zip(self.names, self.units, strict=True)
        ]


def _upstream(name: str) -> str:
    return f"the cotangent of {name}"


def _output(name: str, unit: CompilationUnit) -> Input:
    interface = unit.interface
    if interface.is_scatter:
        return interface.input(name)
    return Input(name, interface.output_shape, interface.has_batch, interface.output_type)


def is_large(units: Sequence[CompilationUnit], batch: Shape) -> bool:
    return len(units) > 1 and any(cache.is_large(each, batch) for each in units)


def planned(joint: JointUnit, batch: Shape, dtype: DType, device: str) -> Program | None:
    """None if the sections are as well run one by one."""

    def plan(sizing: Sizing) -> Program | None:
        split = _split(replace(joint, units=sizing.units), sizing, dtype, device)
        return split and program_as_run(split.program, sizing.uniforms)

    if not is_large(joint.units, batch):
        return None
    return lengths.in_class(_job(joint, batch, dtype, device), plan)


def runs_together(joint: JointUnit, batch: Shape, dtype: DType, device: str) -> bool:
    return _code_for(joint, batch, dtype, device).program is not None


def results(
    joint: JointUnit, given: Sequence[Array], uniforms: Uniforms, batch: Shape
) -> list[Array] | None:
    """None if the sections are to be run one by one, as they are to say how one of them fails."""
    arrays, dtype = arguments.converted(joint.interface.given, given)
    code = _code_for(joint, batch, dtype, arguments.device_of(arrays))
    try:
        return code.results(arrays, uniforms, batch)
    except (FailsError, ElementError):
        if joint.wanted:  # whose reads are those of a forward run that has passed
            raise
        return None


class _Apart:
    """Stands for the code of sections that are as well run one by one."""

    program = None

    def results(self, *_: object) -> None:
        pass


_APART = _Apart()


def _code_for(
    joint: JointUnit, batch: Shape, dtype: DType, device: str
) -> CompiledProgram | SizedCode | _Apart:
    is_tried = is_large(joint.units, batch)
    return lengths.code_for(_job(joint, batch, dtype, device), _code) if is_tried else _APART


def _job(joint: JointUnit, batch: Shape, dtype: DType, device: str) -> Job:
    rest = replace(joint, units=()), dtype, device
    return Job(joint.units, math.prod(batch), rest, bool(joint.wanted), options.current())


def _code(sizing: Sizing, joint: JointUnit, dtype: DType, device: str) -> CompiledProgram | _Apart:
    joint = replace(joint, units=sizing.units)
    if split := _split(joint, sizing, dtype, device):
        return _compiled(joint, split, dtype, device, sizing.known(split.items))
    return _APART


def _split(joint: JointUnit, sizing: Sizing, dtype: DType, device: str) -> cache.Split | None:
    return cache.for_batch(functools.partial(_together, joint), sizing, dtype, device)


@keeping_refusals(_PROGRAMS_KEPT)
def _together(joint: JointUnit, items: int, target: Target, chosen: Options) -> cache.Split | None:
    stopping.raise_if_cancelled()
    program = pipeline.together(joint.sections(), items, joint.wanted, target, chosen)
    return cache.Split(program, items) if program else None


@keeping_refusals(_PROGRAMS_KEPT)
def _compiled(
    joint: JointUnit, split: cache.Split, dtype: DType, device: str, known: Known
) -> CompiledProgram:
    back_end = cache.BACK_ENDS[device](dtype)
    return CompiledProgram(split.program, joint.interface, split.items, back_end, None, dict(known))
