"""Chooses the axes that lanes run along, for a large run, by an estimate of each layout's time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from playground.compiler.analysis.affine import Forms
from playground.compiler.analysis.effects import evaluated
from playground.compiler.analysis.ranges import Interval, Ranges, whole_output
from playground.compiler.codegen.llvm import elementary
from playground.compiler.codegen.llvm.addressing import Addressing, TensorAccess
from playground.compiler.codegen.llvm.layout import Layout
from playground.compiler.codegen.llvm.windows import find_windows
from playground.compiler.ir import tree, walk
from playground.compiler.ir.symbolic import Size, most, most_elements
from playground.compiler.schedule.sinking import split_invariants, sunk
from playground.process import cached_property

# In operations on a vector, of which a processor does about two a cycle.
_GATHER, _THROUGH_WINDOW, _EACH_ROW, _PARTIAL_VECTOR = 60, 10, 16, 16
_GOOD_ENOUGH = 1.25  # times the least that any layout could take
_UNKNOWN_TRIPS = 2**10
_SMALL_ITEM = 64  # elements; lanes may cross the items of a batch if they have fewer
_LONGEST_SUNK_ROW = 32


@dataclass(frozen=True)
class Choice:
    module: tree.Module  # it has been through `ranges`
    ranges: Ranges
    layout: Layout
    lane_length: int = 1  # the size of the axis that `module` has as a loop instead

    @cached_property
    def addressing(self) -> Addressing:
        forms = Forms(self.module.main, dict(self.module.interface.extents))
        return Addressing(self.module, self.layout, forms)

    @cached_property
    def counters(self) -> dict[tree.Variable, Interval]:
        return {each: self.ranges.bounds(each) for each in self.addressing.forms.counts}

    @cached_property
    def windowed(self) -> set[TensorAccess]:
        found = find_windows(self.module.main, self.addressing, self.counters).values()
        return {access for windows in found for each in windows for access in each.columns}

    @cached_property
    def _split(self) -> tuple[tree.Block, tree.Block]:
        """What runs once for a row, and what for each vector."""
        return split_invariants(self.module.main, self.addressing.is_the_row_s)

    @cached_property
    def time(self) -> float:
        """For each element of the output."""
        layout, each_vector = self.layout, self._time(self._split[1], with_accesses=True)
        row, lane_length = most(layout.row_length), most(self.lane_length)
        if layout.crosses_items:
            return each_vector / layout.lanes / lane_length
        # A row of any length ends in a vector that is half full, on average.
        vectors = math.ceil(row / layout.lanes) + isinstance(layout.row_length, Size) / 2
        each_vector += _PARTIAL_VECTOR * (row < layout.lanes)
        each_row = _EACH_ROW + self._time(self._split[0], with_accesses=False)
        return (vectors * each_vector + each_row) / row / lane_length

    @property
    def least_time(self) -> float:
        """With long rows and plain loads."""
        return self._time(self._split[1], with_accesses=False) / self.layout.lanes

    def _time(self, block: tree.Block, *, with_accesses: bool) -> float:
        total = 0.0
        for each in block:
            parts = walk.subexpressions(*evaluated(each))
            time = 1.0 + sum(elementary.size(part) for part in parts if walk.operands(part))
            for part in (*parts, each) if with_accesses else ():
                if isinstance(part, TensorAccess) and self.addressing.is_scattered(part):
                    time += _THROUGH_WINDOW if part in self.windowed else _GATHER
            time += self._time(walk.inner_statements(each), with_accesses=with_accesses)
            trips = self.ranges.most_trips(each) if isinstance(each, tree.Loop) else 1
            total += time * (trips if trips < 2**30 else _UNKNOWN_TRIPS)
        return total


def best_choice(usual: Choice, *, may_sink: bool) -> Choice:
    """`usual` stays, unless another is clearly quicker."""
    enough = usual.least_time * _GOOD_ENOUGH
    if usual.time <= enough:
        return usual
    others = (each for each in _layouts(usual) if each.layout != usual.layout)
    best = min((usual, *others), key=lambda each: each.time)
    if may_sink and best.time > enough:
        others = (each for axis in _axes_to_sink(usual) for each in _with_sunk(usual, axis))
        best = min((best, *others), key=lambda each: each.time * _idleness(each))
    return best if best.time * _GOOD_ENOUGH < usual.time else usual


def _idleness(choice: Choice) -> float:
    """A long loop in a domain of few vectors would leave threads with nothing to do."""
    layout = choice.layout
    is_few = most(choice.lane_length) > _LONGEST_SUNK_ROW and not layout.has_batch
    return 1 + is_few * layout.lanes / most_elements(layout.shape)


def _layouts(choice: Choice) -> Iterator[Choice]:
    shape, has_batch = choice.module.interface.output_shape, choice.layout.has_batch
    ways = [(outer, False) for outer, size in enumerate(shape) if most(size) > 1]
    for outer, crosses in ways + [(0, True)] * (has_batch and most_elements(shape) < _SMALL_ITEM):
        layout = replace(choice.layout, shape=shape, outer_axes=outer, crosses_items=crosses)
        yield replace(choice, layout=layout)


def _axes_to_sink(usual: Choice) -> list[int]:
    """A short and ragged last axis, and those along which a gather's elements lie side by side."""
    shape, addressing = usual.layout.shape, usual.addressing
    offsets = [
        addressing.offset(each)
        for each in walk.expressions(usual.module.main)
        if isinstance(each, tree.Read) and addressing.is_scattered(each)
    ]
    is_transposed = [
        any(each.terms.get(tree.Coordinate(axis)) in (1, -1) for each in offsets)
        for axis in range(len(shape))
    ]
    if shape:
        is_ragged = most(shape[-1]) <= _LONGEST_SUNK_ROW and shape[-1] % usual.layout.lanes != 0
        is_transposed[-1] = any(is_transposed) or is_ragged
    return [axis for axis, size in enumerate(shape) if most(size) > 1 and is_transposed[axis]]


def _with_sunk(usual: Choice, axis: int) -> Iterator[Choice]:
    module = sunk(usual.module, axis)
    ranges = Ranges(module, whole_output(module))
    return _layouts(Choice(ranges.module(), ranges, usual.layout, usual.layout.shape[axis]))
