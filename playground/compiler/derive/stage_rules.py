"""The gradient of a graph of stages, as more stages and launches.

Maps and reductions have the adjoint of their module. A scan or a scatter is linear in something
simpler, so its rule is the sum of its elements times their cotangents, as one plain loop.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from playground.compiler.analysis import nests
from playground.compiler.analysis.affine import integer
from playground.compiler.analysis.nests import is_worth_tiling
from playground.compiler.analysis.sizes import bounds, volume, work
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.gather import as_gather
from playground.compiler.derive.planning import gradient_launches
from playground.compiler.ir import values
from playground.compiler.ir.interface import DY
from playground.compiler.ir.stages import Stage, buffers_read
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import Axis, Fold, Load, Loop, State, Value
from playground.compiler.passes.from_graph import as_module
from playground.compiler.passes.splitting import split
from playground.compiler.passes.to_graph import NoGraphError, to_graph
from playground.compiler.schedule.lowering import Scheduler
from playground.compiler.schedule.scans import Scan
from playground.compiler.schedule.scatters import hits

_ALLOWANCE = 16  # times a stage's own work, for a gather to be no waste


class Reverse:
    """Adds launches to a scheduler's. Those that nothing needs are for its caller to prune."""

    def __init__(self, scheduler: Scheduler) -> None:
        self._scheduler, self._setting = scheduler, scheduler.setting
        self._axes: dict[str, tuple[Axis, ...]] = {}
        self._terms: dict[str, list[Value]] = defaultdict(list)  # of each buffer's cotangent
        self._rerun: set[str] = set()  # the buffers whose terms repeat loops of the kernel's own

    def through(self, stages: Sequence[Stage], dy: str, wanted: Collection[str]) -> None:
        """`dy` is the last stage's cotangent."""
        active = set(wanted)
        for each in stages:
            self._scheduler.add(each)
            if not active.isdisjoint(buffers_read(each.value)):
                active.add(each.name)
        self._add_buffer(stages[-1].name, dy)
        for each in reversed(stages):
            if each.name in active and self._terms[each.name]:
                inputs = tuple(name for name in buffers_read(each.value) if name in active)
                self._stage(each, self.cotangent(each.name), inputs)

    def cotangent(self, buffer: str) -> str:
        """Of a buffer that has all of its terms."""
        axes, total = (
            self._axes_of(buffer),
            functools.reduce(_plus, self._terms[buffer] or [values.ZERO]),
        )
        if (
            isinstance(total.op, Load)
            and total.operands == axes
            and self._setting.shapes[total.op.buffer] == self._setting.shapes[buffer]
        ):
            return total.op.buffer
        root = self._setting.stage(f"d_{buffer}", axes, total)
        stages = split(root, self._setting, self._scheduler.options)
        for each in stages:
            self._scheduler.add(each, is_derived=buffer not in self._rerun)
        return stages[-1].name

    def _axes_of(self, buffer: str) -> tuple[Axis, ...]:
        return self._axes.setdefault(buffer, tuple(map(Axis, self._setting.shapes[buffer])))

    def _add_buffer(self, buffer: str, term: str) -> None:
        self._terms[buffer].append(values.load(term, self._axes_of(buffer)))

    def _stage(self, stage: Stage, dy: str, inputs: tuple[str, ...]) -> None:
        if scan := Scan.of(stage):
            axes, total = scan.others, _scan_times(stage, scan, dy)
        elif (scatter := nests.as_scatter(stage.value)) and not buffers_read(scatter.nest.start):
            axes = tuple(each for each in stage.axes if each not in scatter.keys)
            total = _scatter_times(stage, scatter, dy)
        else:
            self._adjoint(stage, dy, [n for n in inputs if not self._gathered(stage, dy, n)])
            return
        root = self._setting.stage("dot", axes, total)
        self._scheduler.add(ones := self._setting.stage("ones", axes, values.constant(1.0, FLOAT)))
        self.through(split(root, self._setting, self._scheduler.options), ones.name, inputs)

    def _adjoint(self, stage: Stage, dy: str, inputs: Sequence[str]) -> None:
        if not inputs:
            return
        parts = {
            name: self._setting.buffer(f"d_{name}", self._setting.shapes[name]) for name in inputs
        }
        seed = self._setting.buffer("seed", stage.shape)
        self._scheduler.launches += gradient_launches(self._scheduler.plain(stage), parts, dy, seed)
        for name, part in parts.items():
            self._add_buffer(name, part)

    def _gathered(self, stage: Stage, dy: str, name: str) -> bool:
        """Whether this input's gradient has become a term: one that tiles, or that has no loop."""
        nest = nests.as_nest(stage.value)
        parts = (nest.start, *nest.terms, *nest.conditions) if nest else (stage.value,)
        has_loops = any(isinstance(each.op, Fold) for each in values.nodes(*parts))
        if has_loops and not nest:
            return False
        adjoint = derive_adjoint(as_module(stage, self._setting), (name,))
        sizes = {each.name: tuple(map(integer, each.shape)) for each in adjoint.interface.inputs}
        if not (gather := as_gather(adjoint, sizes, {})):
            return False
        try:
            axes, term, _ = to_graph(gather, buffers={DY: dy})
        except NoGraphError:
            return False
        loops = [each for each in values.nodes(term) if isinstance(each.op, Fold)]
        is_tiled = self._scheduler.target.tile and any(
            is_worth_tiling(each, self._scheduler.options)
            for each in loops
            if each.free <= set(axes)
        )
        is_cheap = volume(axes) * work(term) <= _ALLOWANCE * volume(stage.axes) * work(stage.value)
        if not (is_tiled or (is_cheap and not loops)):
            return False
        self._terms[name].append(
            values.substituted(term, dict(zip(axes, self._axes_of(name), strict=True)))
        )
        self._rerun.update([name] * has_loops)
        return True


def _plus(left: Value, right: Value) -> Value:
    return values.operation("+", left, right)


def _times(left: Value, right: Value) -> Value:
    return values.operation("*", left, right)


def _scatter_times(stage: Stage, scatter: nests.Scatter, dy: str) -> Value:
    nest = scatter.nest
    cotangent = values.load(dy, [scatter.keys.get(each, each) for each in stage.axes])
    state = nest.loops[-1].state
    added = _plus(state, _times(functools.reduce(_plus, nest.terms), cotangent))
    total = values.select(hits(scatter), added, state)
    for loop in reversed(nest.loops):
        total = replace(loop, updates={**loop.updates, loop.state: total}).value(stage.value.span)
    return total


def _scan_times(stage: Stage, scan: Scan, dy: str) -> Value:
    loop, span = scan.loop, stage.value.span
    state, counter = loop.state, loop.counter

    def at(position: Value) -> Value:
        return values.load(dy, [position if each is scan.along else each for each in stage.axes])

    def own(end: Value) -> Value:
        position, exists = scan.position(end)
        return values.select(exists, at(position), values.ZERO)

    def from_here_on(end: Value) -> Value:
        """The sum over the elements whose loops get so far: a scan the other way."""
        step, last = -loop.fold.step, scan.along.size - 1
        start = values.constant(last if step < 0 else 0)
        stop = values.shifted(end, step - scan.first_end)
        if not -1 <= bounds(stop)[0] <= bounds(stop)[1] <= last + 1:
            stop = values.operation("clamp", stop, values.constant(-1), values.constant(last + 1))
        position, total = State(INT), State(FLOAT, f"d_{state.label}")
        position.counts = start, stop, step
        updates = {position: values.shifted(position, step), total: _plus(total, at(position))}
        fold = Fold((position, total), 1, step, True)
        return Loop(fold, stop, values.TRUE, {position: start, total: values.ZERO}, updates).value(
            span
        )

    dot, states, update = State(FLOAT), loop.fold.states, loop.updates[state]
    weight = own
    if loop.fold.is_sum:  # each term counts for all later elements, whose sum does not drift
        weight, update = from_here_on, values.substituted(update, {state: values.ZERO})
        states = tuple(each for each in states if each is not state)
    start = loop.starts[state]
    first = _times(start, weight(loop.starts[counter])) if buffers_read(start) else values.ZERO
    added = _plus(dot, _times(update, weight(loop.updates[counter])))
    fold = Fold((*states, dot), len(states), loop.fold.step, True)
    return replace(
        loop, fold=fold, starts={**loop.starts, dot: first}, updates={**loop.updates, dot: added}
    ).value(span)
