"""The rule for a loop that carries one float: a scan of its states, and one of their cotangents.

Every trip's update is then an element of a map, which has its state and its cotangent to hand.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.analysis.sizes import bounds, extent
from playground.compiler.derive.stage_rules.cotangents import Cotangent, plus, share_of
from playground.compiler.derive.stage_rules.steps import Steps, in_memory_order
from playground.compiler.ir import values
from playground.compiler.ir.folds import counter_over, fold
from playground.compiler.ir.stages import Setting, Stage, buffers_read
from playground.compiler.ir.symbolic import surely
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import ZERO, Axis, Load, Loop, State, Value
from playground.compiler.schedule.scans import Scan


class Share(NamedTuple):
    value: Value
    cotangent: Cotangent
    place: Iterable[Value]  # the axes that the cotangent has


def has_rule(loop: Loop) -> bool:
    """A sum's terms may have loops in them, as they are not needed to find its cotangents."""
    is_plain = (len(loop.fold.states), abs(loop.fold.step), loop.goes_on) == (2, 1, values.TRUE)
    has_loops = any(map(values.is_loop, values.nodes(loop.updates[loop.state])))
    start = loop.starts[loop.counter].number
    return (
        is_plain
        and start is not None
        and surely((bounds(loop.end)[loop.fold.step > 0] - start) * loop.fold.step > 0)
        and (loop.fold.is_sum or not has_loops)
    )


def of_fold(value: Value, loop: Loop, d: Cotangent, steps: Steps) -> list[Share]:
    start, trip = loop.starts[loop.counter], Axis(extent(loop.counter))
    end = values.operation("max" if loop.fold.step > 0 else "min", loop.end, start)

    def given(counter: Value) -> Value:
        if loop.end.number is not None:
            return d.whole if counter is loop.end else ZERO
        return d.where([values.compared("==", counter, end)]).whole

    update = values.substituted(loop.updates[loop.state], {loop.counter: trip, loop.state: ZERO})
    axes = in_memory_order({*value.free, trip}, update)
    return _reversed(loop, axes, trip, given, None, steps)


def of_scan(stage: Stage, scan: Scan, d: Cotangent, steps: Steps) -> list[Share]:
    loop, trip = scan.loop, Axis(extent(scan.loop.counter))

    def element(value: Value, end: Value, otherwise: Value) -> Value:
        position, exists = scan.position(end)
        return values.select(exists, values.substituted(value, {scan.along: position}), otherwise)

    states = None
    if surely(scan.along.size >= trip.size):  # the stage has them all, but perhaps the first
        own, counter = (
            values.load(stage.name, stage.axes),
            values.shifted(trip, bounds(loop.counter)[0]),
        )
        states = _detached(element(own, counter, loop.starts[loop.state]), steps.setting)
    axes = [trip if each is scan.along else each for each in stage.axes]
    return _reversed(loop, axes, trip, lambda end: element(d.whole, end, ZERO), states, steps)


def _detached(value: Value, setting: Setting) -> Value:
    """Reads through views, which get no cotangents."""
    views = {each: setting.view(each, setting.shapes[each]) for each in buffers_read(value)}

    def change(each: Value) -> Value | None:
        if not isinstance(each.op, Load):
            return None
        return values.node(Load(views[each.op.buffer]), each.operands, each.type, each.span)

    return values.rewriting_upwards(change)(value)


def _reversed(
    loop: Loop,
    axes: list[Axis],
    trip: Axis,
    given: Callable[[Value], Value],
    states: Value | None,
    steps: Steps,
) -> list[Share]:
    """`given` is what the state gets from outside the loop, when the counter has come so far.

    `states` is the state before each trip, if that is known already.
    """
    state, step, (low, high) = loop.state, loop.fold.step, bounds(loop.counter)
    span, counter = loop.updates[state].span, values.shifted(trip, low)
    if loop.fold.is_sum:
        states = ZERO
    elif states is None:
        states = steps.stored(state.label, axes, replace(loop, end=counter).value(span))

    def before(at: Value, after: Value) -> Value:
        """The state's cotangent before a trip, from that after it."""
        if not loop.fold.is_sum:
            own = values.substituted(states, {trip: values.shifted(at, -low)})
            after = share_of(loop.updates[state], state, after)
            after = values.substituted(after, {state: own, loop.counter: at})
        return plus(after, given(at))

    first, last = (low, high)[::step]
    back, carried = (
        counter_over(values.constant(last), counter, -step),
        State(FLOAT, f"d_{state.label}"),
    )
    start, update = given(values.constant(last + step)), before(back, carried)
    backwards = fold(back, carried, start, update, is_sum=loop.fold.is_sum).value(span)
    d = steps.stored(f"d_{state.label}", axes, backwards)

    after_first = values.substituted(d, {trip: values.constant(first - low)})
    update = values.substituted(loop.updates[state], {loop.counter: counter, state: states})
    return [
        Share(update, Cotangent(d), axes),
        Share(
            loop.starts[state],
            Cotangent(before(values.constant(first), after_first)),
            [each for each in axes if each is not trip],
        ),
    ]
