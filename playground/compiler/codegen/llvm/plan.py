"""The choices made before any code is written: the layout, the interior, and loops across lanes.

A large run repays a longer compile, so it gets wider vectors and a second copy of `main`.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from playground.compiler import limits
from playground.compiler.analysis.ranges import Interval, Ranges, whole_output
from playground.compiler.codegen.llvm import elementary, gradients, short_rows
from playground.compiler.codegen.llvm.layout import Layout
from playground.compiler.codegen.llvm.layout_choice import Choice, best_choice
from playground.compiler.codegen.llvm.loop_partitioning import Interior, find_interior
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Interface
from playground.compiler.options import Options
from playground.compiler.passes.history import lower_history
from playground.compiler.schedule.across import Spreader
from playground.compiler.schedule.blocked_sums import SumBlocker
from playground.compiler.schedule.hoist import hoist_rows
from playground.compiler.schedule.invariants import with_invariants_lifted
from playground.compiler.schedule.recall import with_rows_recalled

# Several registers at once, so that the processor has independent work while it waits for results.
_LANES, _WIDE_LANES, _WIDEST_LANES = 16, 32, 64
_QUICK_LANES = 8  # for a small run with no loop, where compiling is what takes the time
_FEW_LANES, _FEW_FROM_NODES = 4, 3000  # or a huge kernel would take long to compile
_SHORTEST_ROW, _AMPLE_ROW = 8, 64
COUNTLESS = 2**62
_FEWEST_SHORT_ROWS = 64
_WIDE_SUMS_FROM = 512  # trips
_MOST_LIGHT_NODES = 40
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
    # The bounds of loops' counters, where a run is large enough to repay finding windows.
    counters: dict[tree.Variable, Interval] | None


def make_plan(flat: tree.Module, dtype: np.dtype[Any], elements: int, options: Options) -> Plan:
    """`elements` counts the output's, with the batch. The plan is right for any batch."""
    lowered = lower_history(flat, limits.HISTORY)
    ranges = Ranges(lowered, whole_output(lowered))
    module = ranges.module()
    if module.lanes:  # a schedule has made its choices
        return _plan(module, ranges, dtype, range(COUNTLESS), options)
    shape, large_from = (
        module.interface.output_shape,
        _large_from(module, ranges.work(module.main), options),
    )
    if goes_by_rows := bool(module.prologue or module.interface.adds_to) and short_rows.suits(
        module, ranges
    ):
        large_from = max(large_from, _FEWEST_SHORT_ROWS * shape[-1])
    if elements < large_from:
        return _plan(module, ranges, dtype, range(large_from), options)
    if goes_by_rows and not (module.prologue or module.epilogue):
        module = hoist_rows(module, shortest_row=2)
    module = with_invariants_lifted(with_rows_recalled(module, elementary.is_costly))
    counts = range(large_from, COUNTLESS)
    if not goes_by_rows:
        return _plan(module, ranges, dtype, counts, options)
    by_rows = short_rows.row_by_row(module)
    ranges = Ranges(by_rows, whole_output(by_rows))
    return _plan(ranges.module(), ranges, dtype, counts, options, lane_length=shape[-1])


def _large_from(module: tree.Module, work: float, options: Options) -> int:
    if len(walk.expressions(module.body)) > options.most_nodes_to_tune:
        return COUNTLESS
    by_work = options.least_work_to_tune / (work + 1) if work < math.inf else COUNTLESS
    return max(1, int(min(options.least_elements_to_tune, by_work, COUNTLESS)))


def _plan(
    module: tree.Module,
    ranges: Ranges,
    dtype: np.dtype[Any],
    elements: range,
    options: Options,
    lane_length: int = 1,
) -> Plan:
    interface, layout, interior = module.interface, _layout(module, options), None
    shape, targets = interface.output_shape, gradients.targets(module, ranges, dtype)
    is_tuned, choice = bool(elements.start), Choice(module, ranges, layout)
    # Then running an element twice, or in another order, does no harm.
    is_pure = not (interface.adds_to or may_fail(walk.expressions(module.body), interface))
    is_plain = not module.prologue and lane_length == 1
    is_few = math.prod(shape) < _SHORTEST_ROW and not interface.has_batch
    if module.lanes and module.lanes > 1:
        layout = replace(layout, outer_axes=len(shape) - 1, lanes=module.lanes, overlaps=True)
        layout = replace(layout, crosses_items=False)
    elif 1 in (module.lanes, layout.row_length) or (
        is_plain
        and (is_few or not is_tuned)
        and Spreader(module, ranges).suits_better_than_elements(module.main)
    ):
        layout = replace(layout, outer_axes=len(shape), crosses_items=False)
    elif is_tuned:
        if is_plain and not interface.adds_to:
            choice = best_choice(choice, may_sink=is_pure and interface.written_shape is None)
            module, ranges, layout = choice.module, choice.ranges, choice.layout
            lane_length = choice.lane_length
        tiled = [
            n for n, t in targets.items() if t.piece == 1 and t.tile_bytes and t.dtype == dtype
        ]
        if layout.row_length >= _LANES or not is_plain:
            interior = find_interior(module, layout, tiled)
        if interior and is_pure and is_plain and not layout.crosses_items:
            layout = replace(layout, overlaps=interior.box == whole_output(module))
    spreader = Spreader(module, ranges)
    loops = [each for each in walk.statements(module.body) if isinstance(each, tree.Loop)]
    trips = max(map(ranges.most_trips, loops), default=0)
    if not module.lanes or module.lanes == 1:
        layout = replace(layout, lanes=_lanes(choice, layout, interior, trips, dtype))
    brief = frozenset(
        each.counter.variable
        for each in loops
        if each.counter and ranges.work((each,)) < _BRIEF_WORK
    )
    trip_work = {each.counter.variable: ranges.work(each.body) for each in loops if each.counter}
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
    has_windows = (is_tuned or (loops and layout.lanes > _FEW_LANES)) and layout.row_length > 1
    counters = choice.counters if has_windows else None
    brief |= {
        each for each, trips in blocker.strips.items() if trips * trip_work[each] < _BRIEF_WORK
    }
    return Plan(module, targets, layout, interior, brief, work, elements, lane_length, counters)


def may_fail(parts: Iterable[tree.Expression], interface: Interface) -> bool:
    """Whether any of these could end the run. An empty tensor has no element to clamp to."""

    def is_checked(part: tree.Expression) -> bool:
        if isinstance(part, tree.Read) and 0 in interface.input(part.input).shape:
            return True
        is_history = isinstance(part, tree.Element) and isinstance(part.array, tree.Stack)
        return walk.fails_itself(part) and (is_history or interface.out_of_bounds == "raise")

    return any(map(is_checked, parts))


def _lanes(
    choice: Choice, layout: Layout, interior: Interior | None, trips: float, dtype: np.dtype[Any]
) -> int:
    module, row = choice.module, layout.row_length
    parts = walk.expressions(module.body)
    nodes = len(parts)
    if nodes > layout.options.most_nodes_to_tune and not interior:
        return _FEW_LANES if nodes >= _FEW_FROM_NODES else _LANES
    if 1 < row <= _QUICK_LANES:
        return _QUICK_LANES
    if module.prologue or layout.row_length == 1:
        is_wide = trips >= _WIDE_SUMS_FROM
    elif interior:
        suits = interior.suits_more_lanes(module)
        is_light = nodes <= _MOST_LIGHT_NODES and not any(map(elementary.is_costly, parts))
        # Such a loop waits for its last trip's result, so that more lanes take no more time.
        waits = suits and layout.overlaps and is_light and trips > _LANES and not choice.windowed
        if waits and row >= _WIDEST_LANES and dtype == np.float32:
            return _WIDEST_LANES
        is_wide = suits and (
            row >= 4 * _WIDE_LANES or (row >= _WIDE_LANES and (waits or row % _WIDE_LANES == 0))
        )
    else:
        return _LANES if trips or module.interface.adds_to else _QUICK_LANES
    return _WIDE_LANES if is_wide else _LANES


def _layout(module: tree.Module, options: Options) -> Layout:
    shape = module.interface.output_shape
    outer = max(len(shape) - 1, 0)
    if module.prologue:
        return Layout(shape, outer, False, _LANES, True, module.interface.has_batch, options)
    is_short = math.prod(shape[outer:]) < _SHORTEST_ROW
    if not _needs_coordinates(module):
        outer = 0
    while is_short and outer and math.prod(shape[outer:]) < _AMPLE_ROW:
        outer -= 1
    crosses_items = module.interface.has_batch and is_short and math.prod(shape) < _AMPLE_ROW
    return Layout(shape, outer, crosses_items, _LANES, False, module.interface.has_batch, options)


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
