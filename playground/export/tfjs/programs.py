"""The compiler's programs for one item of a batch, with every launch a gather.

Each is in stages if that saves enough work and WebGL can hold them, and else a shader a result.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from playground.compiler import options, pipeline
from playground.compiler.analysis.cost import launch_work
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.readable import readable
from playground.compiler.errors import CompileError
from playground.compiler.ir import tree
from playground.compiler.ir.program import Launch, Program, whole
from playground.compiler.options import Target
from playground.compiler.passes import flatten
from playground.export.tfjs.batching import per_item
from playground.export.tfjs.gathers import adding_only_to, gather_of, with_history_in_arrays
from playground.export.tfjs.shader import (
    LARGEST_STORED_INT,
    LARGEST_TEXTURE,
    MOST_TEXTURES,
    inputs_read,
)
from playground.kernel import cache
from playground.kernel.definition import Definition
from playground.kernel.signature import Bound
from playground.kernel.units import CompilationUnit

_TARGET = Target(only_gathers=True)
_LIKELY_ITEMS = 1024  # of a batch, whose size only the call will tell


def flat(unit: CompilationUnit) -> tree.Module:
    return flatten(cache.checked(unit))


def output(unit: CompilationUnit) -> Program:
    module = flat(unit)
    return _quicker(module, (), lambda: _side_by_side([whole(module, "the output")]))


def gradients(
    definition: Definition, bound: Bound, names: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], Program]]:
    """Programs that between them give these inputs' gradients, each with the inputs it is for."""
    for section in definition.texts.sections:
        if own := tuple(each for each in section.inputs if each in names):
            unit = definition.gradient(own[0], bound)
            yield (
                own,
                _of_adjoint(adding_only_to(own, flat(unit)))
                if section.is_adjoint
                else output(unit),
            )
    if derived := tuple(each for each in names if each not in definition.texts.gradients):
        module = flat(definition.forward(bound))
        yield derived, _quicker(module, derived, lambda: _unsplit_gradients(module, derived))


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
    if not (staged := _in_stages(module, wanted)):
        return unsplit()
    with suppress(CompileError):
        plain = unsplit()
        if _work(plain, module) < options.current().least_gain * _work(staged, module):
            return plain
    return staged


def _items(module: tree.Module) -> int:
    return _LIKELY_ITEMS if module.interface.has_batch else 1


def _work(program: Program, module: tree.Module) -> float:
    """Each shader also has to be compiled and started."""
    batched = per_item(program, module.interface.inputs)
    return sum(
        launch_work(each) * (_items(module) if each.writes[0] in batched else 1)
        + options.current().least_work_for_a_stage
        for each in program.launches
    )


def _in_stages(module: tree.Module, wanted: tuple[str, ...]) -> Program | None:
    shapes = [module.interface.output_shape, *(each.shape for each in module.interface.inputs)]
    if any(0 in each for each in shapes) or not pipeline.unsplit_work(module):
        return None
    chosen = options.current()
    chosen = replace(
        chosen,
        least_work_for_a_stage=chosen.least_work_for_a_stage / _items(module),
        largest_stage=min(chosen.largest_stage, LARGEST_TEXTURE),
        largest_stored_int=LARGEST_STORED_INT,
    )
    try:
        program = pipeline.whole_in_stages(module, wanted, _TARGET, chosen)
        launches = [own for each in program.launches for own in _as_gathers(each)]
    except CompileError:
        return None
    if program.failures:
        return None  # only the unsplit kernel can tell which elements are NaN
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
