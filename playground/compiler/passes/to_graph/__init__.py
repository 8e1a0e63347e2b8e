"""A flat module as a value graph.

A loop that counts, within the shapes' bounds, becomes folds. Any other stays code, in an `Opaque`.
"""

from collections.abc import Mapping
from typing import NamedTuple

from playground.compiler.analysis.affine import assignments, count_of
from playground.compiler.ir import tree, values, walk
from playground.compiler.ir.values import Axis, Fold, Opaque, Value
from playground.compiler.passes.counts import with_counts_as_sums
from playground.compiler.passes.settling import settled
from playground.compiler.passes.to_graph.expressions import FAILS
from playground.compiler.passes.to_graph.source import Source
from playground.compiler.passes.to_graph.statements import Reader

__all__ = ["Graph", "drops_an_open_ended_loop", "to_graph"]


class Graph(NamedTuple):
    """If any element fails, `output` means nothing, and may have loops that never end."""

    axes: tuple[Axis, ...]
    output: Value  # of an adjoint or a scatter, the `Opaque` that adds
    fails: Value  # 1 for an element with an access out of range, and else 0


def to_graph(
    module: tree.Module, items: int | None = None, buffers: Mapping[str, str] = {}
) -> Graph:
    """With `items`, the batch is an axis before the others. `buffers` renames inputs."""
    source = Source(module, items, buffers)
    while True:  # counters get their bounds only once their loops are read
        output = (reader := Reader(source, watches=False)).read()[source.output]
        if not reader.learn():
            break
    fails = Reader(source, watches=True).read()[FAILS] if reader.may_fail else values.ZERO
    output, fails = (with_counts_as_sums(settled(each, in_trips=True)) for each in (output, fails))
    return Graph((*source.batch, *source.axes), output, fails)


def drops_an_open_ended_loop(module: tree.Module, graph: Graph) -> bool:
    """Whether the graph lacks a loop that might never end, as nothing uses its results."""
    found, writes = values.nodes(graph.output), assignments(module.main)
    blocks = (each.op.code.block for each in found if isinstance(each.op, Opaque))
    kept = {each.span for each in found if isinstance(each.op, Fold)}
    kept |= {each.span for block in blocks for each in walk.statements(block)}
    loops = (each for each in walk.statements(module.main) if isinstance(each, tree.Loop))
    dropped = (count_of(each, writes) for each in loops if each.span not in kept)
    return not all(count and count.limits for count in dropped)
