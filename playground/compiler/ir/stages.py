"""A stage: a buffer, each element of which is one value of the graph."""

import re
from dataclasses import dataclass, field

from playground.compiler.errors import Span
from playground.compiler.ir import tree, values
from playground.compiler.ir.interface import Input, Interface, OutOfBounds, Shape
from playground.compiler.ir.program import Launch
from playground.compiler.ir.types import Type
from playground.compiler.ir.values import Axis, Load, Value

_LONGEST_NAME = 40


@dataclass(frozen=True)
class Stage:
    name: str
    axes: tuple[Axis, ...]
    value: Value  # which depends on no other axes

    @property
    def shape(self) -> Shape:
        return tuple(each.size for each in self.axes)


def buffers_read(*roots: Value) -> list[str]:
    return sorted({each.op.buffer for each in values.nodes(*roots) if isinstance(each.op, Load)})


@dataclass(frozen=True)
class Setting:
    """What all of one kernel's stages share. `shapes` grows as buffers are named."""

    shapes: dict[str, Shape]
    uniforms: tuple[tuple[str, Type], ...]
    out_of_bounds: OutOfBounds  # never "raise"
    span: Span
    longest_axis: int  # of the kernel's tensors: a loop with more trips may be far from its bound
    views: dict[str, str] = field(default_factory=dict)  # the buffer that each is a view of

    def buffer(self, wish: str, shape: Shape) -> str:
        """A new buffer's name, which no accessor could confuse with another's."""
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", wish))[:_LONGEST_NAME] or "t"
        taken = {each.lower() for each in (*self.shapes, "dy", "result")}
        name, tries = stem, 0
        while name.lower() in taken:
            tries += 1
            name = f"{stem}_{tries}"
        self.shapes[name] = shape
        return name

    def view(self, buffer: str, shape: Shape) -> str:
        self.views[name := self.buffer(f"{buffer}_view", shape)] = buffer
        return name

    def launch(self, module: tree.Module, writes: str, kind: str) -> Launch:
        reads = (self.views.get(each.name, each.name) for each in module.interface.inputs)
        return Launch(module, tuple(reads), (writes,), kind)

    def stage(self, wish: str, axes: tuple[Axis, ...], value: Value) -> Stage:
        return Stage(self.buffer(wish, tuple(each.size for each in axes)), axes, value)

    def module(self, domain: Shape, *roots: Value) -> tree.Module:
        """With no code yet, and the inputs that the roots read."""
        inputs = tuple(Input(name, self.shapes[name]) for name in buffers_read(*roots))
        interface = Interface(inputs, domain, out_of_bounds=self.out_of_bounds)
        span = next((each.span for each in roots if each.span), self.span)
        return tree.Module(interface, self.uniforms, (), (), (), span)
