"""A call's programs as Python text: their CUDA C, and the `cupy_op.Part`s that launch it."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace

from playground.compiler import options, pipeline
from playground.compiler.analysis.cost import launch_work
from playground.compiler.codegen.cuda import codegen
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Input, Interface, dtype_of
from playground.compiler.ir.program import Launch, Program, Slices
from playground.compiler.runtime import cuda
from playground.eager import devices
from playground.eager.dtypes import DType
from playground.export import wiring
from playground.export.wiring import Joint, Wired
from playground.kernel import running
from playground.kernel.parts import Part


class PartWriter:
    def __init__(self, dtype: DType, items: int) -> None:
        """`items` is the size of the example's batch."""
        self._dtype, self._items = dtype, max(items, 1)
        self._names: dict[str, str] = {}  # by source
        self.sources: list[str] = []  # assignments, which the parts refer to

    def forward(self, launch: running.Launch) -> str:
        wired = wiring.forward(launch, self._programs)
        joint = wiring.joint_forward(launch, _many_items(*(x.part.unit.interface for x in wired)))
        return f"[{', '.join([*self._together(joint, wired), *map(self._part, wired)])}]"

    def backward(self, launch: running.Launch, floats: Sequence[str]) -> str:
        written, derived = wiring.backward(launch, floats, self._programs)
        items = _many_items(*(each.part.unit.interface for each in derived))
        joint = self._together(wiring.joint_backward(launch, floats, items), derived)
        return f"[{', '.join([*map(self._part, written), *joint, *map(self._part, derived)])}]"

    def _programs(self, part: Part) -> list[Program]:
        """The unsplit one, and then its stages if it has any."""
        interface = part.unit.interface
        items = _many_items(interface) if _may_repeat_items(part) else self._items
        program = part.planned((items,) * interface.has_batch, self._dtype, devices.CUDA)
        if not program.is_split:
            return [part.unsplit()]
        return [part.unsplit(), _in_slices(program, interface, items, part.derives)]

    def _part(self, wired: Wired) -> str:
        part, (unsplit, *stages) = wired.part, wired.programs
        interface, is_gather = part.unit.interface, part.kind == "written"
        gives = self._gives(replace(x, batched=x.batched or is_gather) for x in wired.gives)
        fewest = _fewest_items([unsplit], *stages) if stages and interface.has_batch else 1
        multiple = 1 if _may_repeat_items(part) else self._items
        programs = self._program(unsplit), self._program(*stages) if stages else None
        wires = f"{wired.reads!r}, {interface.output_shape!r}, {gives}"
        return f"Part({wires}, {programs[0]}, {programs[1]}, {fewest}, {multiple})"

    def _together(self, joint: Joint | None, apart: Sequence[Wired]) -> list[str]:
        """A part that stands for these, if they share work."""
        if not joint:
            return []
        unit, chosen = joint.unit, options.current()
        interfaces = [each.interface for each in unit.units]
        items = _many_items(*interfaces) if interfaces[0].has_batch else 1
        target = chosen.target or cuda.TARGET
        if not (program := pipeline.together(unit.sections(), items, unit.wanted, target, chosen)):
            return []
        program = _in_slices(program, unit.interface, items, unit.wanted)
        unsplit = [each.programs[0] for each in apart]
        fewest = _fewest_items(unsplit, program) if interfaces[0].has_batch else 1
        wires = f"{joint.reads!r}, (), {self._gives(joint.gives)}"
        return [f"Part({wires}, None, {self._program(program)}, {fewest}, 1)"]

    def _gives(self, results: Iterable[Input]) -> str:
        return repr(
            [(x.name, x.shape, x.batched, dtype_of(x.type, self._dtype).name) for x in results]
        )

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
        names = f"{program.failures!r}, {program.upstreams!r}"
        return f"Program([\n{listed}    ], {program.results!r}, [{slices}], {names})"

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


def _in_slices(
    program: Program, interface: Interface, items: int, derives: tuple[str, ...]
) -> Program:
    """With `...`, stages take the batch in slices that are large enough to fill a GPU."""
    if not interface.has_batch or any(each.length is None for each in program.slices):
        return program
    cut = frozenset(each.name for each in interface.inputs if each.batched)
    outer = Slices(None, items, cut, "").of_program(program.results, derives or interface.adds_to)
    return replace(program, slices=(outer, *program.slices))


def _may_repeat_items(part: Part) -> bool:
    """To fill a slice. Where Dy is 0, a hand-written adjoint may yet add to what items share."""
    interface = part.unit.interface
    return all(interface.input(name).batched for name in interface.adds_to)


def _many_items(*interfaces: Interface) -> int:
    """A power of two, whose tensors are about as large as a run's own buffers may be."""
    shapes = [each.output_shape for each in interfaces]
    shapes += [own.shape for each in interfaces for own in each.inputs if own.batched]
    items = options.current().most_held // max([1, *map(math.prod, shapes)])
    return 1 << max(items.bit_length() - 1, 0)


def _fewest_items(unsplit: Sequence[Program], stages: Program) -> int:
    """For which a slice, padded if need be, is less work than the unsplit kernel."""
    size = stages.slices[0].size
    return min(math.ceil(_work(stages, size) / sum(_work(each, 1) for each in unsplit)), size)


def _work(program: Program, items: int) -> float:
    pairs = zip(program.launches, program.repeats(items), strict=True)
    return max(sum(launch_work(each) * repeats for each, repeats in pairs), 1)


def _subject(access: tree.Access) -> str:
    if isinstance(access, tree.Read):
        return access.input
    is_history = isinstance(access, tree.Element) and isinstance(access.array, tree.Stack)
    return "the history" if is_history else "an index"
