"""The compiler's programs for one item of a batch, with every launch a gather.

Each is in stages if that saves enough work and WebGL can hold them, and else a shader a result.
"""

import math
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from playground.compiler import options, pipeline
from playground.compiler.analysis.cost import launch_work
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.readable import readable
from playground.compiler.errors import CompileError
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.program import Launch, Program, whole
from playground.compiler.options import Options, Target
from playground.compiler.passes import flatten
from playground.export.tfjs.batching import per_item
from playground.export.tfjs.gathers import adding_only_to, gather_of, with_history_in_arrays
from playground.export.tfjs.scatters import gathered
from playground.export.tfjs.shader import (
    LARGEST_STORED_INT,
    LARGEST_TEXTURE,
    MOST_TEXTURES,
    inputs_read,
)
from playground.export.wiring import Wired
from playground.kernel import cache
from playground.kernel.parts import Part
from playground.kernel.sharing import JointUnit
from playground.kernel.units import CompilationUnit

_TARGET = Target(only_gathers=True)
LIKELY_ITEMS = 1024  # of a batch, whose size only the call will tell


def flat(unit: CompilationUnit) -> tree.Module:
    return flatten(cache.checked(unit))


def planned(part: Part, floats: Collection[str]) -> Program:
    """A hand-written adjoint gives zeros for an input that is not among the `floats`."""
    module = flat(part.unit)
    if module.interface.is_scatter:
        return _side_by_side([whole(gathered(module), "the output")])
    if part.kind == "adjoint":
        needed = adding_only_to(tuple(each for each in part.inputs if each in floats), module)
        return _of_adjoint(replace(needed, interface=module.interface))
    if part.derives:
        return _quicker(module, part.derives, lambda: _unsplit_gradients(module, part.derives))
    return _quicker(module, (), lambda: _side_by_side([whole(module, "the output")]))


def _of_adjoint(adjoint: tree.Module) -> Program:
    launch = whole(adjoint, *(f"d {name}" for name in adjoint.interface.adds_to))
    return _quicker(adjoint, (), lambda: _side_by_side(_as_gathers(launch)))


def _unsplit_gradients(module: tree.Module, wanted: Sequence[str]) -> Program:
    def launch(name: str) -> Launch:
        gather = whole(gather_of(derive_adjoint(module, (name,)), name), f"d {name}")
        return replace(gather, module=readable(gather.module, ()), work=int(launch_work(gather)))

    return _side_by_side(list(map(launch, wanted)))


def _side_by_side(launches: Sequence[Launch]) -> Program:
    return Program(tuple(launches), tuple(each.writes[0] for each in launches))


def _quicker(
    module: tree.Module, wanted: tuple[str, ...], unsplit: Callable[[], Program]
) -> Program:
    """Only the unsplit kernel's refusals are raised, as they speak of the user's inputs."""
    interface, plan = module.interface, partial(pipeline.whole_in_stages, module, wanted, _TARGET)
    if not (pipeline.unsplit_work(module) and (staged := _in_stages(interface, plan))):
        return unsplit()
    with suppress(CompileError):
        plain = unsplit()
        if _work(plain, interface) < options.current().least_gain * _work(staged, interface):
            return plain
    return staged


def together(unit: JointUnit, apart: Sequence[Wired]) -> Program | None:
    """One program for these parts, if that is less work."""
    if any(each.interface.is_scatter for each in unit.units):
        return None

    def plan(chosen: Options) -> Program | None:
        unsliced = replace(chosen, slices=())
        return pipeline.together(unit.sections(), 1, unit.wanted, _TARGET, unsliced)

    if not (program := _in_stages(unit.interface, plan)):
        return None
    work = sum(_work(each.programs[0], each.part.unit.interface) for each in apart)
    return program if _work(program, unit.interface) < work else None


def _items(interface: Interface) -> int:
    return LIKELY_ITEMS if interface.has_batch else 1


def _work(program: Program, interface: Interface) -> float:
    """Each shader also has to be compiled and started."""
    batched = per_item(program, interface.inputs)
    return sum(
        launch_work(each) * (_items(interface) if each.writes[0] in batched else 1)
        + options.current().least_work_for_a_stage
        for each in program.launches
    )


def _in_stages(interface: Interface, plan: Callable[[Options], Program | None]) -> Program | None:
    shapes = [interface.output_shape, *(each.shape for each in interface.inputs)]
    if any(0 in each for each in shapes):
        return None
    chosen = options.current()
    chosen = replace(
        chosen,
        least_work_for_a_stage=chosen.least_work_for_a_stage / _items(interface),
        largest_stage=min(chosen.largest_stage, LARGEST_TEXTURE),
        largest_stored_int=LARGEST_STORED_INT,
    )
    try:
        program = plan(chosen)
        if not program or program.failures:
            return None  # only the unsplit kernel can tell which elements are NaN
        launches = [own for each in program.launches for own in _as_gathers(each)]
    except CompileError:
        return None
    largest = max(chosen.largest_stage, *map(math.prod, shapes))
    fits = all(
        math.prod(each.module.interface.output_shape) <= largest
        and len(inputs_read(each.module)) <= MOST_TEXTURES
        for each in launches
    )
    return replace(program, launches=tuple(launches)) if fits else None


def _as_gathers(launch: Launch) -> list[Launch]:
    module = launch.module
    if not module.interface.adds_to:
        return [replace(launch, module=with_history_in_arrays(module, launch.writes[0]))]
    pairs = zip(module.interface.adds_to, launch.writes, strict=True)
    return [Launch(gather_of(module, name), launch.reads, (buffer,)) for name, buffer in pairs]
