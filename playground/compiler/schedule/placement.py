"""Chooses the slices in which a kernel's stages are computed."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from playground.compiler.ir.interface import Shape
from playground.compiler.ir.stages import Setting
from playground.compiler.ir.symbolic import least, most, most_elements
from playground.compiler.options import Options
from playground.compiler.passes.slicing import cut_along, sliced
from playground.compiler.passes.to_graph import Graph

_FEWEST_SLICES = 8  # so that threads finish together, and a last one that overlaps wastes little
_WORK_A_SHARED_ELEMENT = 512  # at least, as each slice goes through all that slices share


class Candidate(NamedTuple):
    sizes: Shape  # a slice's, along the output's first axes
    saves_memory: bool  # whether the coarser way holds too much, and not just for the cache


def candidates(
    graph: Graph,
    setting: Setting,
    batched: Sequence[str] | None,
    held: float,
    tensors: float,
    work: float,
    room: int,
    options: Options,
) -> Iterator[Candidate]:
    """From the coarsest to the finest.

    The whole run takes `work`, and holds `held` elements of its own beside its `tensors`' elements.
    A slice should hold `room` of both.
    """
    setting, own_share = setting.copy(), held / max(held + tensors, 1)
    held = max(held + tensors, 1)
    for at, axis in enumerate(graph.axes[:-1] or graph.axes[: batched is not None]):
        is_batch = at == 0 and batched is not None
        if axis.size == 1:
            continue
        if not is_batch and held <= room * _FEWEST_SLICES:
            return
        saves_memory = held * own_share > options.most_held
        length = most(axis.size)
        held, work = held / length, work / length
        cut = (batched or ()) if is_batch else cut_along(graph, at, setting.shapes)
        shared = sum(most_elements(s) for name, s in setting.shapes.items() if name not in cut)
        size = min(room / held, length / _FEWEST_SLICES)
        repaying = min(_WORK_A_SHARED_ELEMENT * shared / work, options.most_held / held)
        size = max(size, repaying, 1)
        if most_elements(each.size for each in graph.axes[at + 1 : -1]) < options.lanes:
            size = max(size, options.lanes)  # what each row reduces takes a lane
        size = min(2 ** int(math.log2(size)), least(axis.size))
        if not is_batch and size > options.lanes and length == axis.size:  # with less overlap
            even = math.ceil(axis.size / math.ceil(axis.size / size))
            size = min(even + -even % options.lanes, size)
        if is_batch or size * (1 if saves_memory else _FEWEST_SLICES / 2) <= length:
            yield Candidate((*[1] * at, size), saves_memory)
        if held <= room:
            return
        graph, _ = sliced(graph, at, 1, setting, batched if is_batch else None)
