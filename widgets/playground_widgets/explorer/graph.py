"""What a tape recorded, as nodes to draw."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Literal

import playground as pg
from playground_widgets import _library
from playground_widgets.explorer import limits
from playground_widgets.pictures.summary import Index


@dataclass(frozen=True)
class Node:
    """The front end's `GraphNode`."""

    label: str
    kind: Literal["input", "constant", "rule", "own rule"]
    shape: Index
    inputs: tuple[int, ...] = ()  # positions of earlier nodes
    detail: str = ""


@dataclass(frozen=True)
class Graph:
    nodes: tuple[Node, ...]
    left_out: int  # ops past the limit
    rules: tuple[str, ...]  # the ops whose rule can be edited, the first used first

    def __str__(self) -> str:
        ops = [each.label for each in self.nodes if each.inputs]
        return ", ".join(ops + [f"and {self.left_out:,} more"] * bool(self.left_out)) or "nothing"


def graph_of(tape: pg.Tape, inputs: Mapping[str, pg.Tensor], outputs: Iterable[pg.Tensor]) -> Graph:
    """Only the ops that lead to an output: no gradient passes through the others."""
    needed, steps = {*map(_library.serial, outputs)}, []
    for step in reversed(_library.steps_of(tape)):
        if not needed.isdisjoint(map(_library.serial, step.results)):
            needed.update(map(_library.serial, step.inputs))
            steps.append(step)
    steps.reverse()

    nodes = [Node(name, "input", each.shape) for name, each in inputs.items()]
    positions = {_library.serial(each): at for at, each in enumerate(inputs.values())}
    drawn = 0
    while drawn < len(steps) and len(nodes) < limits.MOST_NODES:
        step = steps[drawn]
        for each in step.inputs:
            if _library.serial(each) not in positions:
                positions[_library.serial(each)] = len(nodes)
                nodes.append(_constant(each))
        sources = tuple(positions[_library.serial(each)] for each in step.inputs)
        detail = ", ".join(f"{name}={value}" for name, value in step.attributes.items())
        used = [each for each in step.results if _library.serial(each) in needed]
        positions |= dict.fromkeys(map(_library.serial, used), len(nodes))
        if _library.is_primitive(step):
            nodes.append(Node(step.op.name, "rule", used[0].shape, sources, detail))
        else:
            nodes.append(Node(step.op.name, "own rule", used[0].shape, sources))
        drawn += 1
    rules = dict.fromkeys(step.op.name for step in steps if _library.is_primitive(step))
    return Graph(tuple(nodes), len(steps) - drawn, tuple(rules))


def _constant(value: pg.Tensor) -> Node:
    if isinstance(value, pg.Variable):
        return Node("Variable", "constant", value.shape)
    return Node("constant" if value.ndim else f"{value.item():.4g}", "constant", value.shape)
