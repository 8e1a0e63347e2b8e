"""A call of a kernel, as the runs of its sections."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from playground.compiler import options
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.types import FLOAT
from playground.eager import devices, dtypes
from playground.eager.dtypes import Array, DType
from playground.kernel import arguments, sharing
from playground.kernel.definition import Definition, may_read
from playground.kernel.runs import Run
from playground.kernel.signature import Bound, refuse_too_large
from playground.kernel.units import CompilationUnit
from playground.process import cached_property


class Section(NamedTuple):
    """Its operands are the inputs, any hidden ones, and then the earlier outputs that it reads."""

    output: int  # its position in the signature
    run: Run
    earlier: dict[int, int]  # by operand, the output's position


@dataclass(frozen=True)
class Launch:
    """All of a call but its tensors, so that a traced function can run it again on others."""

    definition: Definition
    bound: Bound
    uniforms: Uniforms
    # The options under which it was last found too small to share work, if it was.
    _small_under: list[options.Options] = field(
        init=False, default_factory=list, compare=False, repr=False
    )

    @cached_property
    def sections(self) -> dict[str, Section]:
        """By output, in the order that they run."""
        definition, names, found = self.definition, self.definition.signature.outputs, {}
        for at in definition.order:
            unit = definition.forward(self.bound, at)
            operands = enumerate(each.name for each in unit.interface.given)
            earlier = {n: names.index(name) for n, name in operands if name in found}
            found[names[at]] = Section(at, self._run(unit), earlier)
        return found

    def reached(self, inputs: Collection[int]) -> list[tuple[Section, list[int]]]:
        """The float sections that depend on these inputs, each with its operands that do."""
        found: list[tuple[Section, list[int]]] = []
        for section in self.sections.values():
            done = {each.output for each, _ in found}
            own = [*inputs, *(n for n, output in section.earlier.items() if output in done)]
            own = [n for n in own if n not in section.run.unread]
            if own and self.bound.outputs[section.output].type == FLOAT:
                found.append((section, own))
        return found

    def joint(self) -> sharing.JointUnit | None:
        """For all outputs at once; None for a run that is too small to gain by that."""
        if self._small_under and self._small_under[0] is options.current():
            return None
        units = tuple(each.run.unit for each in self.sections.values())
        if sharing.is_large(units, self.bound.batch):
            return sharing.JointUnit(units, tuple(self.sections))
        self._small_under[:] = [options.current()]
        return None

    def joint_vjp(self, dys: Collection[int], inputs: Collection[int]) -> sharing.JointUnit | None:
        """Likewise for these inputs' gradients, from the cotangents of the outputs in `dys`."""
        if not self.joint():
            return None
        names, needed, kept = self.definition.signature.outputs, set(dys), list[Section]()
        for section, _ in reversed(self.reached(inputs)):
            if section.output in needed:
                needed.update(section.earlier.values())
                kept.insert(0, section)
        if len(kept) < 2 or any(each.run.unit.interface.is_scatter for each in kept):
            return None
        read = (at for at in sorted(inputs) if any(at not in each.run.unread for each in kept))
        return sharing.JointUnit(
            tuple(each.run.unit for each in kept),
            tuple(names[each.output] for each in kept),
            tuple(names[each.output] for each in kept if each.output in dys),
            tuple(self.bound.inputs[at].name for at in read),
        )

    def written(self, name: str) -> Run:
        """The hand-written section that gives this input's gradient."""
        unit = self.definition.gradient(name, self.bound)
        if not unit.interface.adds_to:
            shape = self.bound.batch + unit.interface.output_shape
            heading = self.definition.texts.gradients[name].heading
            refuse_too_large(f"the gradient of {name}", shape, heading)
        return self._run(unit)

    def hidden(self, like: Array) -> list[Array]:
        """The operands that follow the inputs, on that array's device."""
        if not self.definition.needs_batch_index:
            return []
        batch = self.bound.batch
        return [devices.namespace(like).arange(math.prod(batch), dtype=dtypes.INT32).reshape(batch)]

    def converted(self, inputs: Sequence[Array]) -> tuple[list[Array], DType]:
        """The inputs as they are read, and then the hidden operands; and the dtype of `float`."""
        arrays, dtype = arguments.converted(self.bound.inputs, inputs)
        return arrays + (self.hidden(arrays[0]) if arrays else []), dtype

    def forward(self, *inputs: Array) -> list[Array]:
        """The outputs, in the signature's order."""
        arrays, sections = self.converted(inputs)[0], self.sections.values()
        joint = self.joint()
        if together := joint and sharing.results(joint, arrays, self.uniforms, self.bound.batch):
            found = dict(zip((each.output for each in sections), together, strict=True))
        else:
            found = self._outputs(arrays, len(sections))
        return [found[at] for at in range(len(found))]

    def operands(self, output: str, inputs: Sequence[Array]) -> list[Array]:
        """Of that output's section. If it reads other outputs, the sections above it are run."""
        (arrays, _), earlier = self.converted(inputs), self.sections[output].earlier
        found = self._outputs(arrays, [*self.sections].index(output) if earlier else 0)
        return arrays + [found[at] for at in earlier.values()]

    def _outputs(self, arrays: list[Array], count: int) -> dict[int, Array]:
        found: dict[int, Array] = {}
        for output, run, earlier in [*self.sections.values()][:count]:
            found[output] = run.output(*arrays, *(found[at] for at in earlier.values()))
        return found

    def _run(self, unit: CompilationUnit) -> Run:
        names = enumerate(each.name for each in unit.interface.given)
        unread = frozenset(at for at, name in names if not may_read(unit.sections, name))
        return Run(unit, self.uniforms, self.bound.batch, unread, self.definition.stop_note)
