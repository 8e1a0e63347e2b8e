"""Runs a call's sections as one program, where a large run has work that they share."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace

from playground.compiler import pipeline, stopping
from playground.compiler.errors import OutOfBoundsError
from playground.compiler.ir.interface import Input, Interface, Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.program import Program
from playground.compiler.options import Options, Target
from playground.compiler.passes.joining import Section
from playground.compiler.runtime.programs import CompiledProgram, FailsError
from playground.eager.dtypes import Array, DType
from playground.kernel import arguments, cache
from playground.kernel.units import CompilationUnit

_PROGRAMS_KEPT = 32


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
    found = _planned(joint, batch, dtype, device)
    return found and found.program


def results(
    joint: JointUnit, given: Sequence[Array], uniforms: Uniforms, batch: Shape
) -> list[Array] | None:
    """None if the sections are to be run one by one, as they are to say how one of them fails."""
    arrays, dtype = arguments.converted(joint.interface.given, given)
    device = arguments.device_of(arrays)
    if not (split := _planned(joint, batch, dtype, device)):
        return None
    try:
        return _compiled(joint, split, dtype, device).results(arrays, uniforms, batch)
    except (FailsError, OutOfBoundsError):
        if joint.wanted:  # whose reads are those of a forward run that has passed
            raise
        return None


def _planned(joint: JointUnit, batch: Shape, dtype: DType, device: str) -> cache.Split | None:
    if not is_large(joint.units, batch):
        return None
    return cache.for_batch(functools.partial(_together, joint), batch, dtype, device)


@functools.lru_cache(maxsize=_PROGRAMS_KEPT)
def _together(joint: JointUnit, items: int, target: Target, chosen: Options) -> cache.Split | None:
    stopping.raise_if_cancelled()
    program = pipeline.together(joint.sections(), items, joint.wanted, target, chosen)
    return cache.Split(program, items) if program else None


@functools.lru_cache(maxsize=_PROGRAMS_KEPT)
def _compiled(joint: JointUnit, split: cache.Split, dtype: DType, device: str) -> CompiledProgram:
    back_end = cache.BACK_ENDS[device](dtype)
    return CompiledProgram(split.program, joint.interface, split.items, back_end, None)
