"""The choices made before any code is written: the layout, the interior, and loops across lanes.

A large run repays a longer compile, so it gets wider vectors and a second copy of `main` for the
interior, where no lane is idle and reads near the element need no check.
"""

import math
from dataclasses import dataclass, replace

from playground.backends.cpu.layout import Layout
from playground.language import limits, tree, walk
from playground.language.types import INT
from playground.transforms.across import Spreader
from playground.transforms.affine import MIRRORED
from playground.transforms.history import lower_history
from playground.transforms.ranges import Interval, Ranges, whole_output

# Several registers at once, so that the processor has independent work while it waits for results.
_LANES, _WIDE_LANES = 16, 32
_FEW_LANES, _FEW_FROM_NODES = 4, 3000  # or a huge kernel would take long to compile
_SHORTEST_ROW, _AMPLE_ROW = 8, 64
_LARGE_FROM_ELEMENTS, _LARGE_FROM_WORK = 2**18, 2**27
_LARGE_FROM_ITEM = 2**9  # the batch is not known yet
_MOST_NODES_TO_TUNE = 600
_MARGINS = (0, 1, 2, 3, 4, 8, 16, 32)
# A loop that does less is over in microseconds, and need not look whether it should stop.
_BRIEF_WORK = 2**15


@dataclass(frozen=True)
class Plan:
    module: tree.Module
    layout: Layout
    interior: tuple[list[Interval], tree.Block] | None  # its coordinates, and `main` for them
    brief_loops: frozenset[tree.Variable]  # by their counters
    work: float  # at most, for each element


def make_plan(flat: tree.Module) -> Plan:
    lowered = lower_history(flat, limits.HISTORY)
    ranges = Ranges(lowered, whole_output(lowered))
    module = ranges.module()
    shape, work = module.interface.output_shape, ranges.work(module.main)
    row_work = ranges.work(module.prologue + module.epilogue)

    spreader = Spreader(module, ranges)
    by_element = not module.prologue and spreader.suits_better_than_elements(module.main)
    elements = math.prod(shape)
    nodes = len(walk.expressions(module.body))
    is_large = nodes <= _MOST_NODES_TO_TUNE and (
        elements >= (_LARGE_FROM_ITEM if module.interface.has_batch else _LARGE_FROM_ELEMENTS)
        or _LARGE_FROM_WORK <= elements * work < math.inf
    )
    layout = _layout(module)
    if by_element or layout.row_length == 1:
        layout = Layout(shape, len(shape), False, _LANES, False)
    interior = _interior(module, layout) if is_large and layout.row_length > 1 else None
    # Reads at computed positions go lane by lane, and gain nothing from more lanes.
    is_regular = not interior or not any(map(walk.fails_itself, walk.expressions(interior[1])))
    if is_large and is_regular and (by_element or layout.row_length >= 4 * _WIDE_LANES):
        layout = replace(layout, lanes=_WIDE_LANES)
    elif nodes >= _FEW_FROM_NODES:
        layout = replace(layout, lanes=_FEW_LANES)

    loops = (each for each in walk.statements(module.body) if isinstance(each, tree.Loop))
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
    return Plan(module, layout, interior, brief, work + row_work / layout.row_length)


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


def _interior(module: tree.Module, layout: Layout) -> tuple[list[Interval], tree.Block]:
    """With the narrowest margin that settles as much as the widest does."""

    def inside(margin: int) -> tuple[list[Interval], tree.Block]:
        box = whole_output(module)
        for axis in range(0 if layout.crosses_items else layout.outer_axes + 1):
            kept = min(margin, layout.shape[axis] // 8)
            box[axis] = kept, box[axis][1] - kept
        return box, Ranges(module, box).module().main

    fewest = _unsettled(inside(_MARGINS[-1])[1])
    return next(each for each in map(inside, _MARGINS) if _unsettled(each[1]) <= fewest)


def _unsettled(block: tree.Block) -> int:
    return sum(
        walk.fails_itself(each)
        or (
            isinstance(each, tree.Apply)
            and each.operands[0].type == INT
            and each.primitive in (*MIRRORED, "min", "max", "clamp")
        )
        for each in walk.expressions(block)
    )
