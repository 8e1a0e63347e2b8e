"""Keeps a scatter's additions in the order of its points, though lanes run side by side.

A vector's additions go into a log, which is then played back a lane at a time. So neither the
number of lanes nor the layout changes a sum's bits.
"""

import math

from playground.compiler.analysis.ranges import Ranges
from playground.compiler.codegen.llvm.arrays import Scratch
from playground.compiler.codegen.llvm.ir import I32, I64, Reg
from playground.compiler.ir import sums, tree, walk

LONGEST_LOG = 2048  # where a point may add more often, points run one at a time
_NOWHERE = -1


def most_additions(block: tree.Block, ranges: Ranges) -> float:
    """How many a vector may make. The block has been through `ranges`."""
    total = 0.0
    for each in block:
        count = most_additions(walk.inner_statements(each), ranges)
        if count and isinstance(each, tree.Loop):
            # A loop with a sum of its own may be cut into strips, where lanes fall out of step.
            count *= math.inf if sums.sums_of(each) else max(ranges.most_trips(each), 1)
        total += count + isinstance(each, tree.Accumulate)
    return total


class AdditionLog:
    """Of one vector, with room for `length` additions of values of this kind."""

    def __init__(self, base: Reg, kind: str, length: int, scratch: Scratch) -> None:
        self._base, self._function = base, base.function
        self._offsets = scratch.array(I32, length, base.function.lanes)
        self._values = scratch.array(kind, length, base.function.lanes)
        self._count = base.function.slot(I32, start=0)

    def append(self, offsets: Reg, values: Reg, mask: Reg) -> None:
        count = self._count.get()
        self._offsets.store(count, self._function.select(mask, offsets, _NOWHERE), None)
        self._values.store(count, values, None)
        self._count.set(count + 1)

    def play(self) -> None:
        function, kind = self._function, self._values.kind
        # Idle lanes add here, which is quicker than a branch that cannot be predicted.
        spare = function.slot(kind, start=0).address
        lane, end = function.slot(I32, start=0), self._count.get() * function.lanes
        with function.loop() as more_lanes_if:
            more_lanes_if(lane.get() < function.lanes)
            entry = function.slot(I32, start=0)
            with function.loop() as more_entries_if:
                more_entries_if(entry.get() < end)
                at = (entry.get() + lane.get()).cast("zext", I64)
                offset = self._offsets.base.at(I32, at).load(I32)
                place = function.select(offset < 0, spare, self._base.at(kind, offset))
                place.store(place.load(kind) + self._values.base.at(kind, at).load(kind))
                entry.set(entry.get() + function.lanes)
            lane.set(lane.get() + 1)
