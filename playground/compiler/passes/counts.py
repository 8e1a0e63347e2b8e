"""Turns an int that a loop only adds to into a sum of floats, which has schedules of its own.

That is done only where it is exact, so the order of the terms cannot matter.
"""

import functools
from dataclasses import replace

from playground.compiler.analysis.ranges import magnitude
from playground.compiler.analysis.sizes import bounded_like, bounds
from playground.compiler.ir import values
from playground.compiler.ir.symbolic import Size
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import SELECT, Loop, State, Value

_EXACT = 2**23  # a float32 holds every difference of ints up to this size


def with_counts_as_sums(root: Value) -> Value:
    def change(value: Value) -> Value | None:
        if value.type != INT or not (loop := Loop.of(value)) or values.is_carried(value):
            return None
        if magnitude(bounds(value)) > _EXACT:
            return None
        if not (total := _as_sum(loop, _as_float(loop.starts[loop.state]))):
            return None
        return bounded_like(values.operation("int", total.value(value.span), type_=INT), value)

    return values.rewriting_upwards(change)(root)


def _as_float(value: Value) -> Value:
    if value.number is not None and not isinstance(value.number, Size):
        return values.constant(float(value.number), FLOAT)
    return values.operation("float", value, type_=FLOAT)


def _as_sum(loop: Loop, start: Value) -> Loop | None:
    """The loop with a float for its result, unless it does more with that than add to it."""
    old, new = loop.state, State(FLOAT, loop.state.label)

    @functools.cache
    def added_to(value: Value) -> Value | None:
        """What may be the state's next value, as a float."""
        if value is old or old not in value.free:
            return new if value is old else None
        if value.op == SELECT and old not in value.operands[0].free:
            first, second = map(added_to, value.operands[1:])
            return first and second and values.select(value.operands[0], first, second)
        if value.op in ("+", "-") and old not in value.operands[1].free:
            earlier, term = added_to(value.operands[0]), _as_float(value.operands[1])
            return earlier and values.operation(str(value.op), earlier, term)
        if (inner := Loop.of(value)) and (first := added_to(inner.starts[inner.state])):
            own = _as_sum(inner, first)
            made = own and own.value(value.span)
            return made if made and old not in made.free else None
        return None

    others = (loop.goes_on, *(each for state, each in loop.updates.items() if state is not old))
    if old is loop.counter or any(old in each.free for each in others):
        return None
    if not (update := added_to(loop.updates[old])):
        return None
    states = tuple(new if each is old else each for each in loop.fold.states)
    starts, updates = {**loop.starts, new: start}, {**loop.updates, new: update}
    return Loop(
        replace(loop.fold, states=states, is_sum=True),
        loop.end,
        loop.goes_on,
        {each: starts[each] for each in states},
        {each: updates[each] for each in states},
    )
