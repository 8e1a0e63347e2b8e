"""Chooses which nodes go into which kernel."""

import math
from collections import defaultdict
from collections.abc import Iterator

from playground.compiler import limits
from playground.tracing.fusion.formulas import COPIES, Formulas
from playground.tracing.graph import Graph, Node

# In ops times elements. Below this, starting a kernel costs what it saves, and compiling far more.
LEAST_WORK = 2**20
# Keeps each compile short.
MOST_OPS = 128

Region = tuple[Node, ...]  # in order; only the last node's value leaves it


def regions(graph: Graph, formulas: Formulas, most_repeats: int) -> Iterator[Region]:
    """The graph's nodes from last to first, without large element-wise ones that nothing uses.

    A value stays inside the regions that use it, if those are its only users and there are at most
    `most_repeats` of them: each then computes it for itself. A region of one node is not fused.
    """
    found = _largest_regions(graph, formulas, most_repeats)
    needed = set(graph.outputs)
    for node in reversed(graph.nodes):
        region = found.get(node.outputs[0], ())
        if region and node.outputs[0] not in needed:
            continue
        ops = sum(each.op not in COPIES for each in region)
        if ops < 2 or ops * _size(graph, node) < LEAST_WORK or node.outputs[0] in formulas.known:
            region = (node,)
        needed.update(inputs_of(region))
        yield region


def inputs_of(region: Region) -> tuple[int, ...]:
    inside = {node.outputs[0] for node in region}
    return tuple(dict.fromkeys(at for node in region for at in node.inputs if at not in inside))


def _size(graph: Graph, node: Node) -> int:
    return math.prod(graph.values[node.outputs[0]].shape)


def _largest_regions(graph: Graph, formulas: Formulas, most_repeats: int) -> dict[int, Region]:
    """By value, for each node that a kernel could compute: itself, after any nodes that join it."""
    members: dict[int, list[Node]] = {}
    # For each value, the regions that use it, by their results. None is any other use.
    users: defaultdict[int, set[int | None]] = defaultdict(set)
    users.update({at: {None} for at in graph.outputs})

    def can_join(node: Node, result: int | None) -> bool:
        # A smaller operand stays out, or it would be computed again for each element it is used in.
        return (
            result is not None
            and len(members[result]) < MOST_OPS
            and graph.values[result].shape == graph.values[node.outputs[0]].shape
            and formulas.fits(node, graph.values[result].dtype)
        )

    for node in reversed(graph.nodes):
        at = node.outputs[0]
        hosts: set[int | None] = {None}
        if _is_candidate(graph, formulas, node):
            members[at] = [node]
            if len(users[at]) <= most_repeats and all(can_join(node, each) for each in users[at]):
                hosts = users[at]
                for host in hosts:
                    assert host is not None
                    members[host].append(node)
            elif formulas.fits(node, graph.values[at].dtype):
                hosts = {at}
        for each in node.inputs:
            users[each] |= hosts
    return {at: tuple(reversed(nodes)) for at, nodes in members.items()}


def _is_candidate(graph: Graph, formulas: Formulas, node: Node) -> bool:
    rank = len(graph.values[node.outputs[0]].shape)
    return (
        formulas.has(node)
        and LEAST_WORK / MOST_OPS <= _size(graph, node) <= limits.TENSOR_ELEMENTS
        and rank <= limits.OUTPUT_RANK
    )
