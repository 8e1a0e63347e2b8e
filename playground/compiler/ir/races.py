"""What a race is. `passes/hazards` finds the same in compiled code.

Two accesses to one byte race if they are by different threads, one of them changes it, and neither
is ordered before the other. These order them:

- A barrier of the block, for all its threads, also those that have ended.
- A barrier with a mask, for those lanes, and on through further barriers.
- In a kernel with a fence, an atomic on global memory. It orders all that has happened before the
  rest of its thread, up to the next barrier; and other blocks before the rest of its block.

These are no races:

- Two atomics.
- Stores of equal values, and a read that is ordered after one of them.
- A read and an atomic, if the kernel has an `atomicCAS` on that memory: its loop starts so.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from playground.compiler.ir import grid_faults, tree, walk
from playground.compiler.ir.grid import WARP_SIZE, GridKernel
from playground.compiler.ir.grid_faults import Thread, Touch
from playground.compiler.ir.memory import Memory


def compared_and_swapped(kernel: GridKernel) -> set[Memory]:
    parts = walk.expressions(kernel.module.main)
    return {e.address.memory for e in parts if isinstance(e, tree.Atomic) and e.operation == "cas"}


class _Event(NamedTuple):
    touch: Touch
    epoch: int  # how many barriers its block had passed
    clock: int  # how many barriers with a mask its thread had passed


@dataclass
class _History:
    """Of one place: each thread's last access of each kind."""

    value: Any = None  # that all the writes stored
    # The accesses that met the value before, and so could race with any of these writes.
    earlier: list[_Event] = field(default_factory=list)
    writes: dict[Thread, _Event] = field(default_factory=dict)
    reads: dict[Thread, _Event] = field(default_factory=dict)
    atomics: dict[Thread, _Event] = field(default_factory=dict)


class RaceDetector:
    """It is told of every access and barrier, one block after another, and raises `HazardError`."""

    def __init__(self, kernel: GridKernel) -> None:
        self._has_fences, self._swapped = kernel.has_fences, compared_and_swapped(kernel)
        self._histories: dict[str, dict[int, _History]] = defaultdict(lambda: defaultdict(_History))
        self._unwritten: Touch | None = None
        self.start_block()

    def start_block(self) -> None:
        self._histories.pop("shared", None)
        self._epoch = 0
        # Vector clocks: for each thread, the clock up to which it is ordered after each lane.
        self._clocks: dict[int, list[int]] = defaultdict(lambda: [0] * WARP_SIZE)
        self._acquired: set[int] = set()
        self._block_has_acquired = False

    def end_epoch(self) -> None:
        """A read of unwritten memory waits until here: a store that follows makes it a race."""
        if self._unwritten:
            raise grid_faults.unwritten(self._unwritten)
        self._epoch += 1
        self._acquired.clear()

    def join_lanes(self, first: int, mask: int) -> None:
        """At a barrier with this mask, in the warp that starts with that thread."""
        lanes = [lane for lane in range(WARP_SIZE) if mask >> lane & 1]
        joined = [max(each) for each in zip(*(self._clocks[first + i] for i in lanes), strict=True)]
        for lane in lanes:
            joined[lane] += 1
            self._clocks[first + lane] = joined

    def read(self, touch: Touch, places: Iterable[int], *, needs_value: bool = True) -> None:
        """Or an atomic, by its verb."""
        memory, thread, is_atomic = touch.address.memory, touch.thread, touch.verb != "reads"
        for place in places:
            history = self._histories[memory.space][place]
            if needs_value and memory.space == "shared" and not (history.writes or history.atomics):
                self._unwritten = self._unwritten or touch
            if not any(self._is_before(each, thread) for each in history.writes.values()):
                self._require_before(history.writes.values(), touch)
            if memory not in self._swapped:
                others = history.reads if is_atomic else history.atomics
                self._require_before(others.values(), touch)
            (history.atomics if is_atomic else history.reads)[thread] = self._event(touch)
            if is_atomic:
                history.value = None
        if is_atomic and self._has_fences and memory.space == "global":
            self._acquired.add(thread.number)
            self._block_has_acquired = True

    def write(self, touch: Touch, places: Iterable[int], value: Any) -> None:
        value = "NaN" if math.isnan(value) else value
        for place in places:
            history = self._histories[touch.address.memory.space][place]
            self._require_before(history.atomics.values(), touch)
            writes = history.writes.values()
            if value != history.value or all(self._is_settled(each, touch) for each in writes):
                history.earlier = [*writes, *history.reads.values()]
                history.value, history.writes, history.reads = value, {}, {}
            self._require_before(history.earlier, touch)
            history.writes[touch.thread] = self._event(touch)

    def _event(self, touch: Touch) -> _Event:
        number = touch.thread.number
        return _Event(touch, self._epoch, self._clocks[number][number % WARP_SIZE])

    def _is_settled(self, event: _Event, now: Touch) -> bool:
        return event.touch.thread.block == now.thread.block and event.epoch < self._epoch

    def _is_before(self, event: _Event, thread: Thread) -> bool:
        other = event.touch.thread
        if other.block != thread.block:
            return self._block_has_acquired
        if event.epoch < self._epoch or other == thread or thread.number in self._acquired:
            return True
        warp, lane = divmod(other.number, WARP_SIZE)
        return (
            warp == thread.number // WARP_SIZE and event.clock < self._clocks[thread.number][lane]
        )

    def _require_before(self, events: Iterable[_Event], touch: Touch) -> None:
        for event in events:
            if not self._is_before(event, touch.thread):
                raise grid_faults.race(event.touch, touch)
