"""A scan for a target where each element is computed apart: from a checkpoint not far before it.

Each level of checkpoints resumes from a sparser one, so n elements take about n log n trips.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.analysis.sizes import extent
from playground.compiler.ir import values
from playground.compiler.ir.folds import counter_over
from playground.compiler.ir.stages import Setting, Stage
from playground.compiler.ir.types import INTEGERS
from playground.compiler.ir.values import Axis, Loop, State, Value
from playground.compiler.schedule.indexing import scaled
from playground.compiler.schedule.scans import Scan


class _Level(NamedTuple):
    stride: int  # in trips
    stages: Mapping[State, Stage]


def from_checkpoints(stage: Stage, scan: Scan, setting: Setting, radix: int) -> list[Stage]:
    """The last is the stage's own. Of its ints, only the result is known to fit in a buffer."""
    loop, span, states = scan.loop, stage.value.span, scan.loop.fold.states[1:]
    if any(each.type in INTEGERS and each is not loop.state for each in states):
        return [stage]
    most, stride = extent(loop.counter), 1
    while 2 * stride * radix <= most:
        stride *= radix
    stages, level = list[Stage](), None
    while stride > 1:
        axes = (*scan.others, at := Axis(most // stride + 1))
        own = _resumed(scan, scaled(at, stride), level)
        new = {s: setting.stage(f"{stage.name}_every_{stride}", axes, _of(own, s)) for s in states}
        stages += new.values()
        level, stride = _Level(stride, new), stride // radix
    if not level:
        return [stage]
    end = values.shifted(scan.along, scan.first_end - int(loop.starts[loop.counter].number or 0))
    last = _resumed(scan, scaled(end, loop.fold.step), level)
    return [*stages, replace(stage, value=last.value(span))]


def _of(loop: Loop, state: State) -> Value:
    is_sum = loop.fold.is_sum and state is loop.state
    return loop.taking(state, is_sum=is_sum).value(loop.span(state))


def _resumed(scan: Scan, trips: Value, level: _Level | None) -> Loop:
    """The scan's loop up to so many trips, of which it makes those after the last checkpoint."""
    loop, zero = scan.loop, values.constant(0)
    first, starts = loop.starts[loop.counter], {s: loop.starts[s] for s in loop.fold.states[1:]}
    if level:
        at, trips = (values.operation(name, trips, values.constant(level.stride)) for name in "/%")
        first = values.operation("+", scaled(at, level.stride * loop.fold.step), first)
        starts = {s: each.load([*scan.others, at]) for s, each in level.stages.items()}
    counter = counter_over(zero, trips)
    moved = values.renaming(
        {loop.counter: values.operation("+", first, scaled(counter, loop.fold.step))}
    )
    updates = {counter: values.shifted(counter, 1), **{s: moved(loop.updates[s]) for s in starts}}
    fold = replace(loop.fold, states=tuple(updates), step=1)
    return Loop(fold, trips, values.TRUE, {counter: zero, **starts}, updates)
