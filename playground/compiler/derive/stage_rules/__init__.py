"""The gradient of a graph of stages, as more stages.

Operations, sums, recurrences, scatters and reads have rules. Any other loop has its adjoint.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import cast

from playground.compiler.analysis.invariance import cancels_out
from playground.compiler.analysis.sizes import most_volume
from playground.compiler.derive.planning import gradient_launches
from playground.compiler.derive.stage_rules import recurrences
from playground.compiler.derive.stage_rules.cotangents import ONE, Cotangent, plus, times, total
from playground.compiler.derive.stage_rules.projection import projected
from playground.compiler.derive.stage_rules.steps import Steps, in_memory_order
from playground.compiler.derive.stage_rules.sweep import Sweep
from playground.compiler.derive.stage_rules.transposition import transposed
from playground.compiler.ir import values
from playground.compiler.ir.stages import Stage, buffers_read
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import ZERO, Axis, Fold, Load, State, Value
from playground.compiler.passes.from_graph import as_module
from playground.compiler.passes.splitting import Splitter
from playground.compiler.schedule.scans import Scan

__all__ = ["Reverse", "Steps"]

_MOST_WORK_INLINED = 12  # of a stage's cotangent, for each of its readers to compute it again


class Reverse:
    """Adds to `steps`. Those that nothing needs are for its caller to prune."""

    def __init__(self, steps: Steps) -> None:
        self._steps, self._setting = steps, steps.setting
        self._axes: dict[str, tuple[Axis, ...]] = {}
        self._terms: dict[str, list[Cotangent]] = defaultdict(list)  # of each buffer's cotangent
        self._given: set[str] = set()  # what the caller has, and must not get a second time

    def through(
        self, stages: Sequence[Stage], dys: Mapping[str, Value], wanted: Collection[str]
    ) -> None:
        """`dys` has the cotangent of each stage that is an output, over its axes."""
        self._steps.done += stages
        self._given.update(buffers_read(*dys.values()))
        active, ends = set(wanted), [n for n, e in enumerate(stages, start=1) if e.name in dys]
        for at, each in enumerate(stages):
            is_reached = each.type == FLOAT and not active.isdisjoint(buffers_read(each.value))
            if is_reached and not all(cancels_out(stages[at:end]) for end in ends if end > at):
                active.add(each.name)
        self._axes |= {each.name: each.axes for each in stages}
        for name, dy in dys.items():
            self._terms[name].append(Cotangent(dy))
        for each in reversed(stages):
            if each.name in active and self._terms[each.name]:
                d = self._total(each.name)
                parts = values.nodes(d.value)
                own_work = sum(part.free == d.value.free for part in parts)
                if own_work > _MOST_WORK_INLINED or any(map(values.is_loop, parts)):
                    d = replace(d, value=self._steps.stored(f"d_{each.name}", each.axes, d.whole))
                self._stage(each, d, active)

    def gradient(self, buffer: str) -> str:
        """Of a buffer that has all of its terms."""
        axes, whole = self._axes_of(buffer), self._total(buffer).whole
        name = self._steps.buffer(f"d_{buffer}", axes, whole)
        if name in self._given:
            self._steps.done.append(copy := self._setting.stage(f"d_{buffer}", axes, whole))
            name = copy.name
        self._given.add(name)
        return name

    def _total(self, buffer: str) -> Cotangent:
        return total(self._terms[buffer] or [Cotangent(ZERO)])

    def _axes_of(self, buffer: str) -> tuple[Axis, ...]:
        return self._axes.setdefault(buffer, tuple(map(Axis, self._setting.shapes[buffer])))

    def _stage(self, stage: Stage, d: Cotangent, active: Collection[str]) -> None:
        scan = Scan.of(stage)
        if scan and not recurrences.has_rule(scan.loop):
            dot = self._setting.stage("dot", scan.others, self._dot(stage, scan, d))
            self._adjoint(dot, ONE, active)
            return
        leaves = Sweep(stage, active, self._steps).leaves(d)
        loops = [leaf for leaf, _ in leaves if not isinstance(leaf.op, Load)]
        if any(most_volume(each.free) > self._steps.options.largest_stage for each in loops):
            self._adjoint(stage, d.whole, active)
            return
        for leaf, own in leaves:
            if isinstance(leaf.op, Load):
                term = transposed(leaf, own, self._axes_of(leaf.op.buffer), self._steps)
                self._terms[leaf.op.buffer].append(term)
            else:
                axes = tuple(in_memory_order(leaf.free, leaf))
                if not self._by_projection(leaf, axes, own, active):
                    part = Stage(leaf.label, axes, Cotangent(leaf, own.conditions).whole)
                    self._adjoint(part, own.whole, active)

    def _by_projection(
        self, loop: Value, axes: tuple[Axis, ...], d: Cotangent, active: Collection[str]
    ) -> bool:
        """Whether it has that rule."""
        if not projected(loop, ONE):
            return False
        dot = cast(Value, projected(loop, self._steps.stored(f"d_{loop.label}", axes, d.whole)))
        root = self._setting.stage("dot", tuple(each for each in axes if each in dot.free), dot)
        # It shares no stage with the rest, whose cotangents may have been passed on already.
        splitter = Splitter(self._setting, self._steps.options, is_for_gradients=True)
        stages = splitter.stages(root)
        self.through(stages, {stages[-1].name: ONE}, active)
        return True

    def _adjoint(self, stage: Stage, d: Value, active: Collection[str]) -> None:
        shapes, dy = self._setting.shapes, self._steps.buffer(f"d_{stage.name}", stage.axes, d)
        names = (each for each in buffers_read(stage.value) if each in active)
        parts = {each: self._setting.buffer(f"d_{each}", shapes[each]) for each in names}
        launches = gradient_launches(as_module(stage, self._setting), parts, dy)
        self._steps.done += map(self._setting.without_views, launches)
        for name, part in parts.items():
            self._terms[name].append(Cotangent(values.load(part, self._axes_of(name))))

    def _dot(self, stage: Stage, scan: Scan, d: Cotangent) -> Value:
        """The sum of a scan's elements times their cotangents, as one loop."""
        loop, weights = scan.loop, self._steps.buffer(f"d_{stage.name}", stage.axes, d.whole)

        def weighted(value: Value, end: Value) -> Value:
            position, exists = scan.position(end)
            weight = values.load(weights, [position if a is scan.along else a for a in stage.axes])
            return values.select(exists, times(value, weight), ZERO)

        dot, states = State(FLOAT), loop.fold.states
        first = weighted(loop.starts[loop.state], loop.starts[loop.counter])
        added = plus(dot, weighted(loop.updates[loop.state], loop.updates[loop.counter]))
        return replace(
            loop,
            fold=Fold((*states, dot), len(states), loop.fold.step, True),
            starts={**loop.starts, dot: first},
            updates={**loop.updates, dot: added},
        ).value(stage.value.span)
