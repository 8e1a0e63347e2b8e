"""A call's programs: which code gives the output, and which gives each gradient."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from playground.compiler import options, pipeline
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.program import Program
from playground.eager.dtypes import DType
from playground.kernel import cache
from playground.kernel.running import Launch
from playground.kernel.units import CompilationUnit


class Part(NamedTuple):
    """One program of a call. A "written" gradient runs for each element, as the output does."""

    kind: Literal["output", "written", "adjoint", "derived"]
    unit: CompilationUnit
    inputs: tuple[str, ...] = ()  # whose gradients it gives
    output: str = ""  # whose section a derived one goes back through

    @property
    def derives(self) -> tuple[str, ...]:
        return self.inputs if self.kind == "derived" else ()

    def unsplit(self) -> Program:
        return pipeline.unsplit(cache.prepared(self.unit), self.derives, options.current())

    def planned(self, batch: Shape, dtype: DType, device: str) -> Program:
        return cache.planned(self.unit, self.derives, batch, dtype, device)


def gradient_parts(launch: Launch, names: Sequence[str]) -> list[Part]:
    """For these inputs' gradients. A hand-written adjoint may give those of others too.

    Derived ones come last section first, and give the gradients of earlier outputs too.
    """
    definition = launch.definition
    found = [
        Part(
            "adjoint" if section.is_adjoint else "written",
            definition.gradient(section.inputs[0], launch.bound),
            section.inputs,
        )
        for section in definition.texts.sections
        if not set(section.inputs).isdisjoint(names)
    ]
    derived = (name for name in names if name not in definition.texts.gradients)
    for section, own in reversed(
        launch.reached([*map(definition.signature.inputs.index, derived)])
    ):
        unit = section.run.unit.as_function()
        inputs = tuple(unit.interface.inputs[at].name for at in own)
        found.append(Part("derived", unit, inputs, definition.signature.outputs[section.output]))
    return found
