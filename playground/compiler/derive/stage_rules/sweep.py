"""The reverse sweep through one stage's values.

A value is a tensor over the axes that it depends on. So an operand that depends on fewer axes than
its user gets a sum, and a sum's counter becomes one more axis of its terms.
"""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable

from playground.compiler.analysis import nests
from playground.compiler.analysis.extremes import as_extreme
from playground.compiler.analysis.sizes import bounds, most_trips, most_volume, trips, volume
from playground.compiler.derive.stage_rules import extremes, recurrences
from playground.compiler.derive.stage_rules.cotangents import (
    Cotangent,
    is_operation,
    passed_back,
    smooth_operands,
    total,
)
from playground.compiler.derive.stage_rules.steps import Steps, in_memory_order
from playground.compiler.ir import tree, values
from playground.compiler.ir.stages import Stage, buffers_read
from playground.compiler.ir.symbolic import most_elements, possibly
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import ZERO, Axis, Load, Loop, Value
from playground.compiler.schedule.indexing import scaled
from playground.compiler.schedule.scans import Scan
from playground.compiler.schedule.scatters import hits


class Sweep:
    """Ends at the leaves: reads, and loops that have no rule here."""

    def __init__(self, stage: Stage, active: Collection[str], steps: Steps) -> None:
        self._stage, self._active, self._steps = stage, active, steps
        self._largest = max(map(most_elements, steps.setting.shapes.values()))
        # By value, and then by the axes that they are yet to be summed over.
        self._pending: dict[Value, dict[frozenset[Value], list[Cotangent]]] = {}
        self._is_active = functools.cache(self._depends_on_active)
        self._height = functools.cache(self._height_of)

    def leaves(self, d: Cotangent) -> list[tuple[Value, Cotangent]]:
        """`d` is the stage's cotangent."""
        self._start(d)
        leaves = []
        while self._pending:
            value = max(self._pending, key=self._height)
            groups = self._pending.pop(value).items()
            d = total([self._summed(total(terms), over, value) for over, terms in groups])
            if is_operation(value):
                self._operation(value, d)
            elif not ((loop := Loop.of(value)) and self._loop(value, loop, d)):
                leaves.append((value, d))
        return leaves

    def _start(self, d: Cotangent) -> None:
        stage = self._stage
        if scan := Scan.of(stage):
            self._add_all(recurrences.of_scan(stage, scan, d, self._steps))
        elif (scatter := nests.as_scatter(stage.value)) and not self._is_active(scatter.nest.start):
            nest = scatter.nest
            axes = {each: Axis(volume([each])) for each in nest.counters}
            new: dict[Value, Value] = {c: values.shifted(a, bounds(c)[0]) for c, a in axes.items()}
            own = values.substituted(values.substituted(d.whole, scatter.keys), new)
            tests = [values.substituted(each, new) for each in (hits(scatter), *nest.limits)]
            place = {*stage.axes, *axes.values()}.difference(scatter.keys)
            for term in nest.terms:
                self._add(values.substituted(term, new), Cotangent(own).where(tests), place)
        else:
            self._add(stage.value, d, stage.axes)

    def _summed(self, d: Cotangent, over: frozenset[Value], like: Value) -> Cotangent:
        return self._steps.summed(d, over, like) if over else d

    def _add(self, value: Value, d: Cotangent, place: Iterable[Value]) -> None:
        """`place` has the axes of the value's user."""
        if self._is_active(value) and d.value is not ZERO:
            over = frozenset(place) - value.free
            self._pending.setdefault(value, defaultdict(list))[over].append(d)

    def _add_all(self, shares: Iterable[recurrences.Share]) -> None:
        for each in shares:
            self._add(*each)

    def _operation(self, value: Value, d: Cotangent) -> None:
        result = self._stored(value) or value
        for at in smooth_operands(value):
            if self._is_active(operand := value.operands[at]):
                self._add(operand, passed_back(value, at, d, result), value.free)

    def _stored(self, value: Value) -> Value | None:
        """It depends on no more axes than the value does."""
        stage = self._stage
        indices = [each if each in value.free else values.constant(0) for each in stage.axes]
        return values.load(stage.name, indices, value.span) if value is stage.value else None

    def _loop(self, value: Value, loop: Loop, d: Cotangent) -> bool:
        """Whether it has a rule."""
        if len(loop.fold.states) != 2 or loop.goes_on is not values.TRUE:
            return False
        fills_no_more_than_a_buffer = most_volume(value.free) * most_trips(loop) <= self._largest
        is_tiled = most_trips(loop) <= self._steps.setting.longest_axis and nests.is_worth_tiling(
            value, self._steps.options
        )  # and so makes every trip that it could
        if not (fills_no_more_than_a_buffer or is_tiled or self._makes_most_trips(loop)):
            return False
        if loop.fold.is_sum:
            self._sum(value, loop, d)
        elif (extreme := as_extreme(value)) and extremes.has_rule(extreme, value, self._largest):
            axes = in_memory_order(value.free, value)
            best = self._stored(value) or self._steps.stored(value.label, axes, value)
            self._add_all(extremes.of_extreme(value, best, extreme, d, self._steps))
        elif fills_no_more_than_a_buffer and recurrences.has_rule(loop):
            self._add_all(recurrences.of_fold(value, loop, d, self._steps))
        else:
            return False
        return True

    def _makes_most_trips(self, loop: Loop) -> bool:
        """Of those that it could: its bounds are fixed, or make a triangle."""
        ends = loop.starts[loop.counter], loop.end
        positions = self._steps.setting.positions
        return any(each.number is not None for each in ends) and not any(
            isinstance(each.op, tree.Uniform)
            or values.is_loop(each)
            or (isinstance(each.op, Load) and each.op.buffer not in positions)
            for each in values.nodes(*ends)
        )

    def _sum(self, value: Value, loop: Loop, d: Cotangent) -> None:
        start, step, trip = loop.starts[loop.counter], loop.fold.step, Axis(trips(loop))
        low, high = bounds(loop.counter)
        tests = []
        if abs(step) == 1:
            counter = values.shifted(trip, low)
            if bounds(start) != ((low, low) if step > 0 else (high, high)):
                tests.append(values.compared(">=" if step > 0 else "<=", counter, start))
        else:
            counter = values.operation("+", scaled(trip, step), start)
        if possibly(bounds(counter)[step > 0] * step >= bounds(loop.end)[step < 0] * step):
            tests.append(values.compared("<" if step > 0 else ">", counter, loop.end))
        terms = values.substituted(
            loop.updates[loop.state], {loop.counter: counter, loop.state: ZERO}
        )
        self._add(loop.starts[loop.state], d, value.free)
        self._add(terms, d.where(tests), {*value.free, trip})

    def _depends_on_active(self, value: Value) -> bool:
        if value.type != FLOAT:
            return False
        if is_operation(value):
            return any(self._is_active(value.operands[at]) for at in smooth_operands(value))
        if isinstance(value.op, Load):
            return value.op.buffer in self._active
        return any(each in self._active for each in buffers_read(value))

    def _height_of(self, value: Value) -> int:
        return 1 + max(map(self._height, value.operands), default=0)
