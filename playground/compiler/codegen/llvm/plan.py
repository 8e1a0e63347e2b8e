"""The choices made before any code is written: the layout, its lanes, and the interior.

A large run repays a longer compile, so it gets the best layout and a second copy of `main`.
"""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from playground.compiler import limits
from playground.compiler.analysis.ranges import Interval, Ranges, whole_output
from playground.compiler.codegen.llvm import elementary, gradients, ordering
from playground.compiler.codegen.llvm.addressing import may_fail
from playground.compiler.codegen.llvm.layout import Layout
from playground.compiler.codegen.llvm.layout_choice import Choice, best_choice
from playground.compiler.codegen.llvm.loop_partitioning import Interior, find_interior
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import least, most, most_elements
from playground.compiler.options import Options
from playground.compiler.passes.history import lower_history
from playground.compiler.schedule.blocked_sums import SumBlocker

# Several registers at once, so that the processor has independent work while it waits for results.
_LANES, _WIDE_LANES, _WIDEST_LANES = 16, 32, 64
_QUICK_LANES = 8  # for a small run with no loop, where compiling is what takes the time
_FEW_LANES, _FEW_FROM_NODES = 4, 3000  # or a huge kernel would take long to compile
_SHORTEST_ROW, _AMPLE_ROW = 8, 64
COUNTLESS = 2**62
_MOST_LIGHT_NODES = 40
# Loops that do less, in all their lanes, are over in milliseconds, and need not look if they should
# stop. Each has an equal share.
_BRIEF_WORK, _USUAL_LOOPS = 2**24, 4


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
    # The bounds of loops' counters, where it is worth looking for windows.
    counters: dict[tree.Variable, Interval] | None
    log_length: int  # see `ordering`; 0 if additions need no log


def make_plan(flat: tree.Module, dtype: np.dtype[Any], elements: int, options: Options) -> Plan:
    """`elements` counts the output's, with the batch. The plan is right for any batch."""
    lowered = lower_history(flat, limits.HISTORY)
    ranges = Ranges(lowered, whole_output(lowered))
    module = ranges.module()
    additions = ordering.most_additions(module.main, ranges) if flat.interface.adds_in_order else 0
    if additions > ordering.LONGEST_LOG:
        module, additions = replace(module, lanes=1), 0
    targets = gradients.targets(module, ranges, dtype)
    choice, interior = Choice(module, ranges, _layout(module, options)), None
    large_from = (
        COUNTLESS if module.lanes else _large_from(module, ranges.work(module.main), options)
    )
    is_large = elements >= large_from
    if is_large and choice.layout.row_length != 1:
        tiled = [
            n for n, t in targets.items() if t.piece == 1 and t.tile_bytes and t.dtype == dtype
        ]
        choice, interior = _tuned(choice, [] if flat.interface.is_scatter else tiled)
    module, ranges, layout = choice.module, choice.ranges, choice.layout
    loops = [each for each in walk.statements(module.main) if isinstance(each, tree.Loop)]
    if not module.lanes:
        trips = max(map(ranges.most_trips, loops), default=0)
        layout = replace(layout, lanes=_lanes(choice, interior, trips, dtype))
    has_windows = (is_large or (loops and layout.lanes > _FEW_LANES)) and layout.row_length != 1
    blocker = SumBlocker(module, ranges, interior.main if interior else ())
    if interior:
        interior = replace(interior, main=blocker.block(interior.main))
    return Plan(
        replace(module, main=interior.main) if interior and layout.overlaps else blocker.module(),
        targets,
        layout,
        interior,
        _brief(loops, ranges, blocker.strips, min(layout.lanes, most(layout.row_length))),
        ranges.work(module.main),
        range(large_from, COUNTLESS) if is_large else range(large_from),
        choice.lane_length,
        choice.counters if has_windows else None,
        int(additions) if additions > 1 else 0,
    )


def _large_from(module: tree.Module, work: float, options: Options) -> int:
    if len(walk.expressions(module.main)) > options.most_nodes_to_tune:
        return COUNTLESS
    by_work = options.least_work_to_tune / (work + 1) if work < math.inf else COUNTLESS
    return max(1, int(min(options.least_elements_to_tune, by_work, COUNTLESS)))


def _tuned(choice: Choice, tiled: Collection[str]) -> tuple[Choice, Interior | None]:
    interface = choice.module.interface
    # Then running an element twice, or in another order, does no harm.
    is_pure = not (interface.adds_to or may_fail(walk.expressions(choice.module.main), interface))
    if not interface.adds_to:
        choice = best_choice(choice, may_sink=is_pure and interface.written_shape is None)
    module, layout = choice.module, choice.layout
    if least(layout.row_length) < _QUICK_LANES:
        return choice, None
    interior = find_interior(module, layout, tiled)
    overlaps = is_pure and not layout.crosses_items and interior.box == whole_output(module)
    return replace(choice, layout=replace(layout, overlaps=overlaps)), interior


def _brief(
    loops: Collection[tree.Loop], ranges: Ranges, strips: Mapping[tree.Variable, int], lanes: int
) -> frozenset[tree.Variable]:
    """`strips` has the trips of loops that were cut into strips."""

    def work(loop: tree.Loop, counter: tree.Variable) -> float:
        return (
            strips[counter] * ranges.work(loop.body) if counter in strips else ranges.work((loop,))
        )

    counted = ((each, each.counter.variable) for each in loops if each.counter)
    most = _BRIEF_WORK / lanes / max(len(loops), _USUAL_LOOPS)
    return frozenset(counter for loop, counter in counted if work(loop, counter) < most)


def _lanes(choice: Choice, interior: Interior | None, trips: float, dtype: np.dtype[Any]) -> int:
    module, layout = choice.module, choice.layout
    parts, row = walk.expressions(module.main), least(layout.row_length)
    if len(parts) > layout.options.most_nodes_to_tune and not interior:
        return _FEW_LANES if len(parts) >= _FEW_FROM_NODES else _LANES
    if row <= _QUICK_LANES or (interior and row < _LANES):
        return _QUICK_LANES
    if not interior:
        return _LANES if trips or module.interface.adds_to else _QUICK_LANES
    if not interior.suits_more_lanes(module):
        return _LANES
    is_light = len(parts) <= _MOST_LIGHT_NODES and not any(map(elementary.is_costly, parts))
    # Such a loop waits for its last trip's result, so that more lanes take no more time.
    waits = layout.overlaps and is_light and trips > _LANES and not choice.windowed
    if waits and row >= _WIDEST_LANES and dtype == np.float32:
        return _WIDEST_LANES
    fills = row >= 4 * _WIDE_LANES or layout.row_length % _WIDE_LANES == 0
    return _WIDE_LANES if fills or (waits and row >= _WIDE_LANES) else _LANES


def _layout(module: tree.Module, options: Options) -> Layout:
    """That of a schedule, if one has made its choice; or else the usual one."""
    shape, has_batch = module.interface.output_shape, module.interface.has_batch
    outer = max(len(shape) - 1, 0)
    scalar = Layout(shape, len(shape), False, _QUICK_LANES, has_batch, options)
    if module.lanes == 1:
        return scalar
    if module.lanes:
        return Layout(shape, outer, False, module.lanes, has_batch, options, overlaps=True)
    is_short = most_elements(shape[outer:]) < _SHORTEST_ROW
    if not _needs_coordinates(module):
        outer = 0
    while is_short and outer and most_elements(shape[outer:]) < _AMPLE_ROW:
        outer -= 1
    crosses_items = has_batch and is_short and most_elements(shape) < _AMPLE_ROW
    layout = Layout(shape, outer, crosses_items, _LANES, has_batch, options)
    return layout if layout.row_length != 1 else scalar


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
