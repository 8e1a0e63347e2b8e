"""A call's programs as Python text: their CUDA C, and the `cupy_op.Part`s that launch it."""

import math
from dataclasses import replace

from playground.compiler import options
from playground.compiler.analysis.cost import launch_work
from playground.compiler.codegen.cuda import codegen
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Interface, dtype_of
from playground.compiler.ir.program import Launch, Program, Slices
from playground.eager import devices
from playground.eager.dtypes import DType
from playground.export.wiring import Wired
from playground.kernel.parts import Part


class PartWriter:
    def __init__(self, dtype: DType, items: int) -> None:
        """`items` is the size of the example's batch."""
        self._dtype, self._items = dtype, max(items, 1)
        self._names: dict[str, str] = {}  # by source
        self.sources: list[str] = []  # assignments, which the parts refer to

    def programs(self, part: Part) -> list[Program]:
        """The unsplit one, and then its stages if it has any."""
        return [part.unsplit(), *filter(None, [self._stages(part)])]

    def part(self, wired: Wired) -> str:
        part, (unsplit, *stages) = wired.part, wired.programs
        interface, is_gather = part.unit.interface, part.kind == "written"
        gives = [
            (x.name, x.shape, x.batched or is_gather, dtype_of(x.type, self._dtype).name)
            for x in wired.gives
        ]
        fewest = _fewest_items(unsplit, *stages) if stages and interface.has_batch else 1
        multiple = 1 if _may_repeat_items(part) else self._items
        programs = self._program(unsplit), self._program(*stages) if stages else None
        wires = f"{wired.reads!r}, {interface.output_shape!r}, {gives!r}"
        return f"Part({wires}, {programs[0]}, {programs[1]}, {fewest}, {multiple})"

    def _stages(self, part: Part) -> Program | None:
        """With `...`, they take the batch in slices that are large enough to fill a GPU."""
        interface = part.unit.interface
        items = _many_items(interface) if _may_repeat_items(part) else self._items
        batch = (items,) if interface.has_batch else ()
        program = part.planned(batch, self._dtype, devices.CUDA)
        if not program.is_split:
            return None
        if not batch or any(each.length is None for each in program.slices):
            return program
        cut = frozenset(each.name for each in interface.inputs if each.batched)
        wanted = part.derives or interface.adds_to
        outer = Slices(None, items, cut, "").of_program(program.results, wanted)
        return replace(program, slices=(outer, *program.slices))

    def _program(self, program: Program) -> str:
        steps = [
            # What an outer step leaves is needed again by the next slice.
            self._step(launch, depth, tuple(unused) if depth == len(program.slices) else ())
            for launch, depth, unused in zip(
                program.launches, program.depths(), program.last_uses(), strict=True
            )
        ]
        listed = "".join(f"        {step},\n" for step in steps)
        slices = ", ".join(
            f"Slices{each.length, each.size, tuple(sorted(each.cut)), each.positions}"
            for each in program.slices
        )
        return f"Program([\n{listed}    ], {program.results!r}, [{slices}], {program.failures!r})"

    def _step(self, launch: Launch, depth: int, frees: tuple[str, ...]) -> str:
        module = launch.module
        generated = codegen.generate(module, self._dtype)
        sites = {
            number: (f"{site.span.place()}: {_subject(site)}", codegen.index_count(site, module))
            for number, site in enumerate(generated.sites, start=1)
            if not isinstance(site, tree.Loop)
        }
        fields = generated.plan._asdict()
        name = self._name(fields.pop("source"), launch)
        plan = ", ".join([name, *(f"{key}={value!r}" for key, value in fields.items())])
        buffers = f"{launch.reads!r}, {launch.writes!r}"
        return f"Step({buffers}, {depth}, {frees!r}, {sites!r}, Plan({plan}))"

    def _name(self, source: str, launch: Launch) -> str:
        if source not in self._names:
            name = self._names[source] = (
                f"_KERNEL_{len(self._names)}" if self._names else "_FORWARD"
            )
            gives = " and ".join(launch.writes)
            self.sources.append(f'{name} = """\n{source}"""  # gives {gives}\n')
        return self._names[source]


def _may_repeat_items(part: Part) -> bool:
    """To fill a slice. Where Dy is 0, a hand-written adjoint may yet add to what items share."""
    interface = part.unit.interface
    return all(interface.input(name).batched for name in interface.adds_to)


def _many_items(interface: Interface) -> int:
    """A power of two, whose tensors are about as large as a run's own buffers may be."""
    shapes = [interface.output_shape, *(each.shape for each in interface.inputs if each.batched)]
    items = options.current().most_held // max(1, *map(math.prod, shapes))
    return 1 << max(items.bit_length() - 1, 0)


def _fewest_items(unsplit: Program, stages: Program) -> int:
    """For which a slice, padded if need be, is less work than the unsplit kernel."""
    size = stages.slices[0].size
    return min(math.ceil(_work(stages, size) / _work(unsplit, 1)), size)


def _work(program: Program, items: int) -> float:
    pairs = zip(program.launches, program.repeats(items), strict=True)
    return max(sum(launch_work(each) * repeats for each, repeats in pairs), 1)


def _subject(access: tree.Access) -> str:
    if isinstance(access, tree.Read):
        return access.input
    is_history = isinstance(access, tree.Element) and isinstance(access.array, tree.Stack)
    return "the history" if is_history else "an index"
