"""A program for one item, as steps that each run over a whole batch.

What reads nothing of an item's own is computed once. An input that items share gets the sum of
their gradients.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from playground.compiler.ir import tree
from playground.compiler.ir.interface import DY, RESULT, Input, Interface
from playground.compiler.ir.program import Launch, Program
from playground.export.tfjs.shader import inputs_read


@dataclass(frozen=True)
class Step:
    module: tree.Module  # with just the inputs that it reads
    reads: tuple[str, ...]
    writes: str
    frees: tuple[str, ...]  # the stages that nothing reads later
    is_per_item: bool
    sums_items: bool
    result: str | None  # the value that it gives, unless it is a stage

    @property
    def size(self) -> int:
        return math.prod(self.module.interface.output_shape)


def per_item(program: Program, inputs: Sequence[Input]) -> set[str | None]:
    """The buffers that differ from item to item."""
    found: set[str | None] = {DY, RESULT, *program.results}
    found.update(each.name for each in inputs if each.batched)
    for each in map(_narrowed, program.launches):
        if not found.isdisjoint(each.reads):
            found.update(each.writes)
    return found


def over_a_batch(program: Program, inputs: Sequence[Input], results: Sequence[Input]) -> list[Step]:
    """`results` has what each of the program's results is."""
    launches, given = list(map(_narrowed, program.launches)), dict[str, Input]()
    has_batch = any(each.batched for each in inputs)
    for buffer, result in zip(program.results, results, strict=True):
        if has_batch and not result.batched and any(buffer in each.reads for each in launches):
            # Those that read it want each item's own.
            launches.append(_copy(buffer, buffer := f"sum of {buffer}", result, launches[0].module))
        given[buffer] = result
    program = replace(program, launches=tuple(launches), results=tuple(given))
    batched, written = per_item(program, inputs), {each.writes[0] for each in launches}

    def step(launch: Launch, last_uses: Sequence[str]) -> Step:
        interface, (writes,) = launch.module.interface, launch.writes
        pairs = zip(interface.inputs, launch.reads, strict=True)
        own = tuple(replace(each, batched=buffer in batched) for each, buffer in pairs)
        result = given.get(writes)
        return Step(
            replace(launch.module, interface=replace(interface, inputs=own)),
            tuple(filter(None, launch.reads)),
            writes,
            tuple(each for each in last_uses if each in written),
            is_per_item=writes in batched,
            sums_items=has_batch and result is not None and not result.batched,
            result=result.name if result else None,
        )

    return list(map(step, launches, program.last_uses()))


def _narrowed(launch: Launch) -> Launch:
    """With no inputs but those that it reads."""
    interface, read = launch.module.interface, inputs_read(launch.module)
    buffers = dict(zip(interface.inputs, launch.reads, strict=True))
    module = replace(launch.module, interface=replace(interface, inputs=tuple(read)))
    return replace(launch, module=module, reads=tuple(map(buffers.__getitem__, read)))


def _copy(buffer: str, to: str, result: Input, like: tree.Module) -> Launch:
    gradient = replace(result, name="gradient")
    main = (tree.SetOutput(tree.Read(gradient.name, None, like.span), like.span),)
    module = replace(like, interface=Interface((gradient,), result.shape), main=main)
    return Launch(module, (buffer,), (to,))
