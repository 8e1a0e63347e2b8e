"""The choices made before any code is written: the layout, the interior, and loops across lanes.

A large run repays a longer compile, so it gets wider vectors and a second copy of `main`.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from playground.backends.cpu import elementary, gradients
from playground.backends.cpu.interior import Interior, find_interior
from playground.backends.cpu.layout import Layout
from playground.language import limits, tree, walk
from playground.transforms.across import Spreader
from playground.transforms.history import lower_history
from playground.transforms.ranges import Ranges, whole_output
from playground.transforms.recall import with_rows_recalled

# Several registers at once, so that the processor has independent work while it waits for results.
_LANES, _WIDE_LANES = 16, 32
_FEW_LANES, _FEW_FROM_NODES = 4, 3000  # or a huge kernel would take long to compile
_SHORTEST_ROW, _AMPLE_ROW = 8, 64
_LARGE_FROM_ELEMENTS, _LARGE_FROM_WORK = 2**18, 2**27
_WIDE_SUMS_FROM = 512  # trips
_MOST_NODES_TO_TUNE = 600
# A loop that does less is over in microseconds, and need not look whether it should stop.
_BRIEF_WORK = 2**15


@dataclass(frozen=True)
class Plan:
    module: tree.Module
    targets: dict[str, gradients.Target]
    layout: Layout
    interior: Interior | None
    brief_loops: frozenset[tree.Variable]  # by their counters
    work: float  # at most, for each element
    replan_from: float  # the count of output elements from which there is a better plan


def make_plan(flat: tree.Module, dtype: np.dtype[Any], elements: int) -> Plan:
    """`elements` counts the output's, with the batch. The plan is right for any batch."""
    lowered = lower_history(flat, limits.HISTORY)
    ranges = Ranges(lowered, whole_output(lowered))
    module = ranges.module()
    shape, work = module.interface.output_shape, ranges.work(module.main)
    row_work = ranges.work(module.prologue + module.epilogue)
    targets, nodes = gradients.targets(module, dtype), len(walk.expressions(module.body))

    large_from = math.inf
    if nodes <= _MOST_NODES_TO_TUNE:
        by_work = _LARGE_FROM_WORK / (work + 1) if work < math.inf else math.inf
        large_from = min(_LARGE_FROM_ELEMENTS, by_work)
    if is_large := elements >= large_from:
        module = with_rows_recalled(module, elementary.is_costly)

    spreader, layout, interior = Spreader(module, ranges), _layout(module), None
    by_element = not module.prologue and spreader.suits_better_than_elements(module.main)
    if by_element or layout.row_length == 1:
        layout = Layout(shape, len(shape), False, _LANES, False)
    elif is_large:
        tiled = [name for name, each in targets.items() if each.piece == 1 and each.tile_bytes]
        interior = find_interior(module, layout, tiled)

    loops = [each for each in walk.statements(module.body) if isinstance(each, tree.Loop)]
    if module.prologue or layout.row_length == 1:
        # The lanes set the order of these sums, so the size of the batch has no say.
        is_wide = max(map(ranges.most_trips, loops), default=0) >= _WIDE_SUMS_FROM
    else:
        is_straight = interior is not None and interior.is_straight(whole_output(module))
        is_wide = is_straight and layout.row_length >= 4 * _WIDE_LANES
    if is_wide and nodes <= _MOST_NODES_TO_TUNE:
        layout = replace(layout, lanes=_WIDE_LANES)
    elif nodes >= _FEW_FROM_NODES and not interior:
        layout = replace(layout, lanes=_FEW_LANES)

    brief = frozenset(
        each.counter.variable
        for each in loops
        if each.counter and ranges.work((each,)) < _BRIEF_WORK
    )
    module = replace(
        module,
        prologue=spreader.block(module.prologue),
        main=spreader.block(module.main) if layout.row_length == 1 else module.main,
        epilogue=spreader.block(module.epilogue),
    )
    work += row_work / layout.row_length
    return Plan(module, targets, layout, interior, brief, work, math.inf if is_large else large_from)


def _layout(module: tree.Module) -> Layout:
    shape = module.interface.output_shape
    outer = max(len(shape) - 1, 0)
    if module.prologue:
        return Layout(shape, outer, False, _LANES, True)
    is_short = math.prod(shape[outer:]) < _SHORTEST_ROW
    if not _needs_coordinates(module):
        outer = 0
    while is_short and outer and math.prod(shape[outer:]) < _AMPLE_ROW:
        outer -= 1
    crosses_items = module.interface.has_batch and is_short and math.prod(shape) < _AMPLE_ROW
    return Layout(shape, outer, crosses_items, _LANES, False)


def _needs_coordinates(module: tree.Module) -> bool:
    interface = module.interface
    whole_or_single = (1, math.prod(interface.output_shape))
    return any(
        isinstance(each, tree.Coordinate)
        or (
            isinstance(each, tree.Read)
            and each.indices is None
            and math.prod(interface.input(each.input).shape) not in whole_or_single
        )
        for each in walk.expressions(module.main)
    )
