"""Joins the graphs of a kernel's sections into one, so that what they share becomes one stage.

The outputs' first axes are made the same axes as far as their sizes agree. A slice of the joint
graph is then a slice of every output.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from playground.compiler.ir import tree, values, walk
from playground.compiler.ir.interface import DY, RESULT
from playground.compiler.ir.stages import Setting, buffers_read
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import Axis, Code, Opaque, Result, Value
from playground.compiler.passes.slicing import sliced
from playground.compiler.passes.to_graph import Graph, to_graph


class Section(NamedTuple):
    module: tree.Module  # a flat one
    name: str = RESULT  # of its output, as later sections and gradients read it
    upstream: str | None = DY  # the buffer of its output's cotangent, if it has one


@dataclass(frozen=True)
class _Together:
    """Its operands are a value of each section."""


class Joint:
    """With one section, `graph` is just its graph."""

    def __init__(self, sections: Sequence[Section], items: int | None) -> None:
        self.sections = sections
        self.graphs = graphs = [to_graph(each.module, items) for each in sections]
        self.graph = self._longest = max(graphs, key=lambda each: len(each.axes))
        sizes = zip(*([axis.size for axis in each.axes] for each in graphs), strict=False)
        self._common = [*(len(set(each)) == 1 for each in sizes), False].index(False)
        self.read_later = {  # the outputs that other sections read
            each.name
            for at, each in enumerate(sections)
            if any(each.name in buffers_read(g.output, g.fails) for g in graphs[at + 1 :])
        }
        if len(graphs) > 1:
            interned, axes = _Interner().of, self.graph.axes
            parts = [_over(axes[: self._common] + g.axes[self._common :], g) for g in graphs]
            outputs = [interned(each.output) for each in parts]
            fails = [interned(each.fails) for each in parts]
            together = (values.node(_Together(), each, FLOAT) for each in (outputs, fails))
            self.graph = Graph(axes, *together)

    def parts(self, graph: Graph) -> list[Graph]:
        """Each section's part of the joint graph, or of a slice of it."""
        if len(self.graphs) == 1:
            return [graph]
        found, common = [], graph.axes[: self._common]
        for own, *roots in zip(
            self.graphs, graph.output.operands, graph.fails.operands, strict=True
        ):
            rest = (graph if own is self._longest else own).axes[self._common :]
            part = Graph(common + rest, *roots)
            # Axes are laid out in the order of their making.
            found.append(_over(common + tuple(Axis(each.size) for each in rest), part))
        return found

    def axes_to_slice(self, setting: Setting, batched: Sequence[str] | None) -> int:
        """How many of the first: a slice must have all that its sections read of each other."""
        if any(each.module.interface.adds_to for each in self.sections):
            return 0  # any of its elements may add to any row
        graph, setting = self.graph, setting.copy()
        for at in range(self._common if self.read_later else 0):
            if graph.axes[at].size != 1:
                graph, slices = sliced(graph, at, 1, setting, None if at else batched)
                if not self.read_later <= slices.cut:
                    return at
        return self._common


def _over(axes: tuple[Axis, ...], graph: Graph) -> Graph:
    pairs = zip(graph.axes, axes, strict=True)
    renamed = values.renaming({old: new for old, new in pairs if old is not new})
    return Graph(axes, renamed(graph.output), renamed(graph.fails))


class _Interner:
    """Makes opaque code that differs only in its names one `Code`, as equal stages must have."""

    def __init__(self) -> None:
        self._first: dict[Hashable, tuple[Code, list[tree.Storage]]] = {}
        self._names: dict[Value, dict[tree.Storage, tree.Storage]] = {}  # of each changed run
        self._done: dict[Value, Value] = {}

    def of(self, value: Value) -> Value:
        if value not in self._done:
            operands, op = [self.of(each) for each in value.operands], value.op
            if isinstance(op, Opaque):
                own = list(dict.fromkeys([*op.code.takes, *walk.declared(op.code.block)]))
                code, first = self._first.setdefault(_spelling(op.code, own), (op.code, own))
                op, self._names[value] = replace(op, code=code), dict(zip(own, first, strict=True))
            elif isinstance(op, Result):
                op = replace(op, storage=self._names[value.operands[0]][op.storage])
            if op is value.op:
                self._done[value] = values.with_operands(value, operands)
            else:
                self._done[value] = values.node(op, operands, value.type, value.span)
                self._done[value].label = value.label
        return self._done[value]


def _spelling(code: Code, own: Sequence[tree.Storage]) -> Hashable:
    numbered = {each: replace(each, name=str(at)) for at, each in enumerate(own)}
    block = walk.renamed(code.block, numbered)
    # By their text, the constants 0.0 and -0.0 differ.
    constants = [each for each in walk.expressions(block) if isinstance(each, tree.Constant)]
    return block, tuple(numbered[each] for each in code.takes), repr(constants)
