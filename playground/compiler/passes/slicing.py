"""Rewrites a kernel's graph to compute one slice of its output, so that its stages are small."""

from collections.abc import Sequence

from playground.compiler.ir import values
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.program import Slices
from playground.compiler.ir.stages import Setting
from playground.compiler.ir.types import INT
from playground.compiler.ir.values import Axis, Load, Value
from playground.compiler.passes.to_graph import Graph


def cut_along(graph: Graph, at: int, shapes: dict[str, Shape]) -> dict[str, int]:
    """The inputs of which a slice reads only its own rows, each with the axis of those rows."""
    axis, found = graph.axes[at], dict[str, int]()
    reads = [each for each in values.nodes(graph.output, graph.fails) if isinstance(each.op, Load)]
    for name, shape in shapes.items():
        own = [each.operands for each in reads if each.op == Load(name)]
        first = next((n for n, size in enumerate(shape) if size != 1), None)
        if first is not None and own and shape[first] == axis.size:
            found |= {name: first} if all(each[first] is axis for each in own) else {}
    return found


def sliced(
    graph: Graph, at: int, size: int, setting: Setting, batched: Sequence[str] | None
) -> tuple[Graph, Slices]:
    """Along one axis of the output, which is the batch if that has its `batched` inputs.

    Those before it are of size 1. The setting's shapes become a slice's.
    """
    axis, own = graph.axes[at], Axis(size)
    cut = cut_along(graph, at, setting.shapes) if batched is None else dict.fromkeys(batched, 0)
    for name, position in cut.items():
        shape = setting.shapes[name]
        setting.shapes[name] = (*shape[:position], size, *shape[position + 1 :])
    positions = setting.buffer("positions", (size,), INT)
    setting.positions.add(positions)
    origin = values.load(positions, [values.constant(0)], type_=INT)
    origin = values.operation(
        "clamp", origin, values.constant(0), values.constant(axis.size - size)
    )
    coordinate = values.operation("+", origin, own) if size != 1 else origin

    def change(value: Value) -> Value | None:
        if isinstance(value.op, Load) and (position := cut.get(value.op.buffer)) is not None:
            indices = [values.rewritten(each, change) for each in value.operands]
            indices[position] = own
            return values.with_operands(value, indices)
        return coordinate if value is axis else None

    # Axes are laid out in the order of their making.
    later: dict[Value, Axis] = {each: Axis(each.size) for each in graph.axes[at + 1 :]}
    output, fails = (
        values.substituted(values.rewritten(each, change), later)
        for each in (graph.output, graph.fails)
    )
    axes = (*graph.axes[:at], own, *later.values())
    slices = Slices(axis.size if batched is None else None, size, frozenset(cut), positions)
    return Graph(axes, output, fails), slices
