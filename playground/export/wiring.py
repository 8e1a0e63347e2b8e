"""A call's programs in the order that they run, for the exports that stand alone.

They pass values by name: the inputs, the batch index, the outputs, and the gradient of each.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeAlias

from playground.compiler.ir.interface import DY, RESULT, Input, upstream_of
from playground.compiler.ir.program import Program
from playground.kernel.parts import Part, gradient_parts
from playground.kernel.running import Launch
from playground.kernel.sharing import JointUnit

# A part's programs, any of which gives its results.
Planner: TypeAlias = Callable[[Part], Sequence[Program]]


class Wired(NamedTuple):
    part: Part
    programs: Sequence[Program]
    reads: dict[str, str | None]  # by buffer, a value; None for ones, one for each point it runs at
    gives: Sequence[Input]  # for each result, the value that it is added to


class Joint(NamedTuple):
    """Sections as one unit. A program of it, if they share work, may stand for their parts."""

    unit: JointUnit
    reads: Mapping[str, str | None]
    gives: Sequence[Input]


def gradient_of(name: str) -> str:
    return f"d {name}"  # no tensor's name has a space


def forward(launch: Launch, plan: Planner) -> list[Wired]:
    found = []
    for name, section in launch.sections.items():
        part, own = Part("output", section.run.unit), launch.bound.outputs[section.output]
        found.append(
            Wired(part, plan(part), _operands(part), [Input(name, own.shape, True, own.type)])
        )
    return found


def backward(
    launch: Launch, floats: Sequence[str], plan: Planner
) -> tuple[list[Wired], list[Wired]]:
    """For these inputs: the hand-written parts, and the derived ones, which must run after them."""
    outputs, written, derived = launch.definition.signature.outputs, [], []
    for part in gradient_parts(launch, floats):
        interface, programs = part.unit.interface, plan(part)
        gives = [replace(interface.input(name), name=gradient_of(name)) for name in part.inputs]
        if part.kind == "derived":
            derived += _derived(Wired(part, programs, _operands(part), gives), launch, plan)
        else:
            reads = _operands(part) | {upstream_of(name): gradient_of(name) for name in outputs}
            own = {each.name: reads[each.name] for each in interface.given}
            written.append(Wired(part, programs, own, gives))
    return written, derived


def joint_forward(launch: Launch, items: int) -> Joint | None:
    """For all outputs. None where a batch of so many could not gain by that."""
    if not (unit := _with_items(launch, items).joint()):
        return None
    interface = unit.interface
    gives = [replace(interface.input(name), batched=True) for name in unit.names]
    return Joint(unit, {each.name: each.name for each in interface.given}, gives)


def joint_backward(launch: Launch, floats: Sequence[str], items: int) -> Joint | None:
    """Likewise for all the derived parts."""
    signature, written = launch.definition.signature, launch.definition.texts.gradients
    derived = [signature.inputs.index(name) for name in floats if name not in written]
    if not (unit := _with_items(launch, items).joint_vjp(range(len(signature.outputs)), derived)):
        return None
    interface = unit.interface
    buffers, dys = [each.name for each in interface.given], map(gradient_of, unit.with_upstream)
    reads = dict(zip(buffers, [*buffers[: -len(unit.with_upstream)], *dys], strict=True))
    gives = [replace(interface.input(name), name=gradient_of(name)) for name in unit.wanted]
    return Joint(unit, reads, gives)


def _with_items(launch: Launch, items: int) -> Launch:
    has_batch = any(each.batched for each in launch.bound.inputs)
    return replace(launch, bound=replace(launch.bound, batch=(items,) * has_batch))


def _derived(wired: Wired, launch: Launch, plan: Planner) -> list[Wired]:
    part, reads, name = wired.part, wired.reads, wired.part.output
    if name not in launch.definition.signature.domains:
        return [wired._replace(reads=reads | {DY: gradient_of(name), RESULT: name})]
    # A scatter is differentiated as the sum of its terms, each times the output's cotangent.
    reads[part.unit.interface.given[-1].name] = gradient_of(name)
    if not any(RESULT in each.reads for own in wired.programs for each in own.launches):
        return [wired._replace(reads=reads | {DY: None})]
    terms = Input(f"terms of {name}", part.unit.interface.output_shape, batched=True)
    first = Part("output", part.unit)
    return [
        Wired(first, plan(first), reads, [terms]),
        wired._replace(reads=reads | {DY: None, RESULT: terms.name}),
    ]


def _operands(part: Part) -> dict[str, str | None]:
    return {each.name: each.name for each in part.unit.interface.given}
