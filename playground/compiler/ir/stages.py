"""A stage: a buffer, each element of which is one value of the graph."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeAlias

from playground.compiler.errors import Span
from playground.compiler.ir import tree, values
from playground.compiler.ir.interface import Input, Interface, OutOfBounds, Shape
from playground.compiler.ir.program import Launch, whole
from playground.compiler.ir.symbolic import NotConstantError, Size
from playground.compiler.ir.types import FLOAT, Scalar, Type, stored_as
from playground.compiler.ir.values import Axis, Load, Value

_LONGEST_NAME = 40


@dataclass(frozen=True)
class Stage:
    name: str
    axes: tuple[Axis, ...]
    value: Value  # which depends on no other axes
    is_derived: bool = False  # a sum of a gradient's, which no user can compare with another
    wanted_if: Value = values.TRUE  # a schedule may leave anything in the other elements

    @property
    def shape(self) -> Shape:
        return tuple(each.size for each in self.axes)

    @property
    def type(self) -> Scalar:
        """Its buffer's."""
        return stored_as(self.value.type)

    def load(self, indices: Sequence[Value], span: Span | None = None) -> Value:
        return values.load(self.name, indices, span, self.value.type)


Step: TypeAlias = Stage | Launch  # an adjoint is a launch from the start


def buffers_read(*roots: Value) -> list[str]:
    return sorted({each.op.buffer for each in values.nodes(*roots) if isinstance(each.op, Load)})


@dataclass(frozen=True)
class Setting:
    """What all of one kernel's stages share. `shapes` and `types` grow as buffers are named."""

    shapes: dict[str, Shape]
    types: dict[str, Scalar]
    uniforms: tuple[tuple[str, Type], ...]
    out_of_bounds: OutOfBounds  # never "raise"
    span: Span
    longest_axis: int  # of the kernel's tensors: a loop with more trips may be far from its bound
    views: dict[str, str] = field(default_factory=dict)  # the buffer that each is a view of
    positions: set[str] = field(default_factory=set)  # the buffers that place a slice

    def copy(self) -> "Setting":
        return replace(
            self,
            shapes={**self.shapes},
            types={**self.types},
            views={**self.views},
            positions={*self.positions},
        )

    def buffer(self, wish: str, shape: Shape, type_: Scalar = FLOAT) -> str:
        """A new buffer's name, which no accessor could confuse with another's."""
        stem = "_".join(re.findall(r"[A-Za-z0-9]+", wish))[:_LONGEST_NAME] or "t"
        taken = {each.lower() for each in (*self.shapes, "dy", "result")}
        name, tries = stem, 0
        while name.lower() in taken:
            tries += 1
            name = f"{stem}_{tries}"
        for size in shape:
            if isinstance(size, Size) and size.least < 1:  # back ends must know what is empty
                raise NotConstantError(size.symbols)
        self.shapes[name], self.types[name] = shape, type_
        return name

    def view(self, buffer: str, shape: Shape) -> str:
        name = self.buffer(f"{buffer}_view", shape, self.types[buffer])
        self.views[name] = self.views.get(buffer, buffer)
        return name

    def launch(self, module: tree.Module, writes: str, kind: str) -> Launch:
        return self.without_views(whole(module, writes, kind=kind))

    def without_views(self, launch: Launch) -> Launch:
        return replace(launch, reads=tuple(n and self.views.get(n, n) for n in launch.reads))

    def outline(self, step: Step) -> Launch:
        """With the step's buffers, but perhaps no code."""
        if isinstance(step, Launch):
            return step
        return self.launch(self.module(step.shape, step.value, step.wanted_if), step.name, "map")

    def needed(self, steps: Sequence[Step], results: Iterable[str]) -> list[Step]:
        """Those that the results depend on."""
        names: set[str | None] = set(results)
        kept: list[Step] = []
        for each in reversed(steps):
            if not names.isdisjoint((launch := self.outline(each)).writes):
                names.update(launch.reads)
                kept.insert(0, each)
        return kept

    def stage(self, wish: str, axes: tuple[Axis, ...], value: Value) -> Stage:
        shape = tuple(each.size for each in axes)
        return Stage(self.buffer(wish, shape, stored_as(value.type)), axes, value)

    def module(self, domain: Shape, *roots: Value, gives: Scalar = FLOAT) -> tree.Module:
        """With no code yet, and the inputs that the roots read."""
        inputs = tuple(Input(n, self.shapes[n], type=self.types[n]) for n in buffers_read(*roots))
        interface = Interface(inputs, domain, out_of_bounds=self.out_of_bounds, output_type=gives)
        span = next((each.span for each in roots if each.span), self.span)
        return tree.Module(interface, self.uniforms, (), (), (), span)
