"""A derived gradient: the launches in reverse, each as its backward kernel.

Each tensor has one buffer of cotangents, which a backward kernel takes from after its launch to
before it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from playground.compiler.analysis import accesses
from playground.compiler.derive.backward import Backward, derive_backward
from playground.compiler.errors import CompileError
from playground.compiler.ir.memory import Format
from playground.kernel.cuda_c.definition import CudaText, held_as
from playground.kernel.cuda_c.lines import GRAD, Line, Pointer, buffer_of, text_of
from playground.kernel.cuda_c.planning import Code, Planner
from playground.kernel.cuda_c.steps import Buffer, Place, Program, Run


class Reversed(NamedTuple):
    at: int  # the launch's position
    line: Line
    backward: Backward

    def pointers(self, parameters: Collection[str]) -> dict[str, Pointer]:
        """But for those that are null."""
        return {own.name: each for own, each in self.line.pointers if own.name in parameters}

    @property
    def changed_cotangents(self) -> set[str]:
        written = accesses.written(self.backward.derivation.main)
        names = [self.backward.cotangent_of.get(each.name, "") for each in written]
        return {buffer_of(each.tensor, GRAD) for each in self.pointers(names).values()}


def reversed_launches(
    text: CudaText, lines: Mapping[int, Line], wanted: Collection[str], seeded: Collection[str]
) -> Iterator[Reversed]:
    """Those on a way from the wanted inputs to the seeded outputs, last first."""
    active, depends, reached = set(wanted), {}, set(seeded)
    for at, line in lines.items():
        depends[at] = active & {each.tensor for _, each in line.pointers}
        active.update(filter(text.is_float, line.stored) if depends[at] else ())
    for at, line in reversed([*lines.items()]):
        if depends[at] and line.stored & reached:
            before, after = (
                frozenset(own.name for own, each in line.pointers if each.tensor in tensors)
                for tensors in (depends[at], reached)
            )
            backward = derive_backward(line.kernel, before, after, _aliases(line))
            reached |= depends[at]
            if backward.cotangents:
                yield Reversed(at, line, backward)


def program(planner: Planner, wanted: Sequence[str], seeded: Sequence[str]) -> Program:
    text, results = planner.text, planner.gradients(wanted)
    lines = {at: x for at, line in enumerate(text.forward) for x in planner.lines([line])}
    launches = [*reversed_launches(text, lines, wanted, seeded)]
    reads = [{x.tensor for x in each.pointers(each.backward.reads).values()} for each in launches]
    pairs = [*zip(launches, reads, strict=True)]
    replay = planner.replay({(tensor, each.at) for each, own in pairs for tensor in own})
    steps, changed, tensors = [*replay.steps], {name for name, _ in results}, [*wanted]
    for each, own in pairs:
        run = planner.run(each.line, {tensor: replay.names[tensor, each.at] for tensor in own})
        steps.append(_reversed(run, each))
        changed |= each.changed_cotangents
        tensors += (x.tensor for x in each.pointers(each.backward.cotangents).values())
    buffers = [*replay.buffers]
    for tensor in dict.fromkeys(tensors):
        name, is_double = buffer_of(tensor, GRAD), text.formats[tensor] == Format.FLOAT64
        format_ = held_as(Format.FLOAT64 if is_double else Format.FLOAT32, planner.is_wide)
        start = name if tensor in seeded else None
        buffers.append(Buffer(name, format_, planner.shapes[tensor], start, name in changed))
    return Program(buffers, steps, results)


def _reversed(run: Run, launch: Reversed) -> Run:
    _, line, backward = launch
    given = {own.name: x for own, x in zip(line.kernel.parameters, run.arguments, strict=True)}
    cotangents = {
        name: Place(buffer_of(pointer.tensor, GRAD), place.offset)
        for name, pointer in launch.pointers(backward.cotangents).items()
        if isinstance(place := given[name], Place)
    }
    arguments = [
        None if isinstance(each, Place) and name not in backward.reads else each
        for name, each in given.items()
    ]
    arguments += map(cotangents.get, backward.cotangents)
    return Run(Code(line.kernel, backward), run.geometry, arguments)


def _aliases(line: Line) -> tuple[tuple[str, str], ...]:
    """Each parameter that gets the same as an earlier one, with that one."""
    first: dict[tuple[str, str], str] = {}
    pairs = [
        (own.name, first.setdefault((each.tensor, text_of(each.offset)), own.name))
        for own, each in line.pointers
    ]
    loaded = accesses.loaded(line.kernel.module.main)
    for own, each in line.pointers:
        starts = sum(tensor == each.tensor for tensor, _ in first)
        if starts > 1 and each.tensor in line.stored and own.memory in loaded:
            raise CompileError(
                f"no gradient can be derived for a launch that reads and writes {each.tensor} "
                "through pointers with different offsets; add the offsets inside the kernel, or "
                "write a '#pragma backward'",
                each.span,
            )
    return tuple((name, other) for name, other in pairs if name != other)
