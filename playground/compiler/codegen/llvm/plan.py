"""The choices made before any code is written: the layout, the interior, and loops across lanes.

A large run repays a longer compile, so it gets wider vectors and a second copy of `main`.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from playground.compiler import limits
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.codegen.llvm import elementary, gradients, short_rows
from playground.compiler.codegen.llvm.layout import Layout
from playground.compiler.codegen.llvm.loop_partitioning import Interior, find_interior
from playground.compiler.ir import tree, walk
from playground.compiler.passes.history import lower_history
from playground.compiler.schedule.across import Spreader
from playground.compiler.schedule.blocked_sums import SumBlocker
from playground.compiler.schedule.hoist import hoist_rows
from playground.compiler.schedule.invariants import with_invariants_lifted
from playground.compiler.schedule.recall import with_rows_recalled

# Several registers at once, so that the processor has independent work while it waits for results.
_LANES, _WIDE_LANES = 16, 32
_QUICK_LANES = 8  # for a small run with no loop, where compiling is what takes the time
_FEW_LANES, _FEW_FROM_NODES = 4, 3000  # or a huge kernel would take long to compile
_SHORTEST_ROW, _AMPLE_ROW = 8, 64
_LARGE_FROM_ELEMENTS, _LARGE_FROM_WORK = 2**18, 2**27
COUNTLESS = 2**62
_FEWEST_SHORT_ROWS = 64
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
    elements: range  # the counts of output elements that it suits
    lane_length: int  # how many of them a lane takes: with more than 1, `module` lacks an axis


def make_plan(flat: tree.Module, dtype: np.dtype[Any], elements: int) -> Plan:
    """`elements` counts the output's, with the batch. The plan is right for any batch."""
    lowered = lower_history(flat, limits.HISTORY)
    ranges = Ranges(lowered, whole_output(lowered))
    module = ranges.module()
    if module.interface.written_shape is not None:  # a schedule has made its choices
        return _plan(module, ranges, dtype, range(COUNTLESS))
    shape, large_from = module.interface.output_shape, _large_from(module, ranges.work(module.main))
    if goes_by_rows := short_rows.suits(module, ranges):
        large_from = max(large_from, _FEWEST_SHORT_ROWS * shape[-1])
    if elements < large_from:
        return _plan(module, ranges, dtype, range(large_from))
    if goes_by_rows and not (module.prologue or module.epilogue):
        module = hoist_rows(module, shortest_row=2)
    module = with_invariants_lifted(with_rows_recalled(module, elementary.is_costly))
    counts = range(large_from, COUNTLESS)
    if not goes_by_rows:
        return _plan(module, ranges, dtype, counts)
    by_rows = short_rows.row_by_row(module)
    ranges = Ranges(by_rows, whole_output(by_rows))
    return _plan(ranges.module(), ranges, dtype, counts, lane_length=shape[-1])


def _large_from(module: tree.Module, work: float) -> int:
    if len(walk.expressions(module.body)) > _MOST_NODES_TO_TUNE:
        return COUNTLESS
    by_work = _LARGE_FROM_WORK / (work + 1) if work < math.inf else COUNTLESS
    return max(1, int(min(_LARGE_FROM_ELEMENTS, by_work, COUNTLESS)))


def _plan(
    module: tree.Module,
    ranges: Ranges,
    dtype: np.dtype[Any],
    elements: range,
    lane_length: int = 1,
) -> Plan:
    shape, targets = module.interface.output_shape, gradients.targets(module, ranges, dtype)
    spreader, layout, interior = Spreader(module, ranges), _layout(module), None
    may_spread = not module.prologue and lane_length == 1
    if module.lanes and module.lanes > 1:
        layout = Layout(shape, len(shape) - 1, False, module.lanes, False, is_one_vector=True)
    elif 1 in (module.lanes, layout.row_length) or (
        may_spread and spreader.suits_better_than_elements(module.main)
    ):
        layout = Layout(shape, len(shape), False, _LANES, False)
    elif elements.start:
        tiled = [
            n for n, t in targets.items() if t.piece == 1 and t.tile_bytes and t.dtype == dtype
        ]
        interior = find_interior(module, layout, tiled)
    loops = [each for each in walk.statements(module.body) if isinstance(each, tree.Loop)]
    layout = replace(
        layout,
        lanes=_lanes(module, layout, interior, max(map(ranges.most_trips, loops), default=0)),
    )
    brief = frozenset(
        each.counter.variable
        for each in loops
        if each.counter and ranges.work((each,)) < _BRIEF_WORK
    )
    row_work = ranges.work(module.prologue + module.epilogue)
    work = ranges.work(module.main) + row_work / layout.row_length
    module = replace(
        module,
        prologue=spreader.block(module.prologue),
        main=spreader.block(module.main) if layout.row_length == 1 else module.main,
        epilogue=spreader.block(module.epilogue),
    )
    blocker = SumBlocker(module, ranges, interior.main if interior else ())
    module, interior = (
        blocker.module(),
        interior and replace(interior, main=blocker.block(interior.main)),
    )
    return Plan(module, targets, layout, interior, brief, work, elements, lane_length)


def _lanes(module: tree.Module, layout: Layout, interior: Interior | None, trips: float) -> int:
    if layout.is_one_vector:
        return layout.lanes
    nodes = len(walk.expressions(module.body))
    if nodes > _MOST_NODES_TO_TUNE and not interior:
        return _FEW_LANES if nodes >= _FEW_FROM_NODES else _LANES
    if module.prologue or layout.row_length == 1:
        is_wide = trips >= _WIDE_SUMS_FROM
    elif interior:
        is_wide = interior.suits_more_lanes(module) and layout.row_length >= 4 * _WIDE_LANES
    else:
        return _LANES if trips or module.interface.adds_to else _QUICK_LANES
    return _WIDE_LANES if is_wide else _LANES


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
