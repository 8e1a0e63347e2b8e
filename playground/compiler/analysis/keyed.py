"""Loops whose trips change only the few elements that computed keys select."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import cast

from playground.compiler.analysis.nests import key_of
from playground.compiler.analysis.sizes import bounds
from playground.compiler.ir import values
from playground.compiler.ir.values import Binder, Loop, State, Value

_MOST_PLACES = 16


@dataclass(frozen=True)
class Keyed:
    """A segment's maximum, say, or a histogram that shares each term among bins."""

    loops: tuple[Loop, ...]  # the outermost first
    # What each of the innermost's states is before any trip. A maximum's tangent has two.
    starts: dict[State, Value]
    keys: dict[Value, list[Value]]  # for each axis, where along it a trip may change anything

    @property
    def places(self) -> int:
        """How many elements a trip may change."""
        return math.prod(map(len, self.keys.values()))


def as_keyed(value: Value, among: Collection[Value] | None = None) -> Keyed | None:
    """`among` has the only axes that may be keyed."""
    if not (nest := _nest_of(value)):
        return None
    loops, starts = nest
    updates, counters = [loops[-1].updates[each] for each in starts], [e.counter for e in loops]
    states = frozenset(state for each in loops for state in each.fold.states[1:])
    ends = [end for each in loops for end in (each.starts[each.counter], each.end)]
    parts = values.nodes(*updates, stop_at=lambda each: isinstance(each.op, Binder))
    if any(not each.free.isdisjoint(states) for each in ends) or any(
        (isinstance(each.op, Binder) and not each.free.isdisjoint(starts))
        or (each in states and each not in starts)
        for each in values.nodes(*updates)
    ):
        return None
    axes = frozenset(value.free if among is None else among).difference(*(e.free for e in ends))
    tests: dict[Value, dict[Value, Value]] = {}
    for test in parts:
        match key_of(test, axes, counters):
            case axis, key, *_ if key.free.isdisjoint(states) and axis not in key.free:
                tests.setdefault(axis, {})[test] = key
    keys = {
        axis: list(dict.fromkeys(tests[axis].values()))
        for axis in values.in_order(tests)
        if bounds(axis)[0] == 0
        and all(key.free.isdisjoint(tests) for key in tests[axis].values())
        and all(
            values.substituted(update, {t: _unmet(t) for t in tests[axis]}) is state
            for state, update in zip(starts, updates, strict=True)
        )
    }
    found = Keyed(tuple(loops), starts, keys)
    return found if keys and found.places <= _MOST_PLACES else None


def _nest_of(value: Value) -> tuple[list[Loop], dict[State, Value]] | None:
    """Loops each of whose trips is only the next loop, and where the innermost's states start."""
    loops: list[Loop] = []
    starts: dict[State, Value] = {}
    while loop := Loop.of(value):
        if loop.goes_on is not values.TRUE or not loop.fold.result:
            return None
        own = {each: loop.starts[each] for each in loop.fold.states[1:]}
        if loops:
            handed = (_goes_through(loops[-1], start, loop, each) for each, start in own.items())
            if (
                len(own) != len(starts)
                or loop.fold.is_sum != loops[0].fold.is_sum
                or not all(handed)
            ):
                return None
            own = {each: starts[cast(State, start)] for each, start in own.items()}
        loops.append(loop)
        starts, value = own, loop.updates[loop.state]
    return (loops, starts) if loops else None


def _goes_through(outer: Loop, state: Value, inner: Loop, own: State) -> bool:
    """Whether a state of the outer loop becomes just what the inner one makes of it, as `own`."""
    if not isinstance(state, State) or state not in outer.fold.states[1:]:
        return False
    update = Loop.of(outer.updates[state])
    if not update or update.state is not own:
        return False
    return (update.end, update.goes_on) == (inner.end, inner.goes_on) and all(
        (update.starts[each], update.updates[each])
        == (inner.starts.get(each), inner.updates.get(each))
        for each in update.fold.states
    )


def _unmet(test: Value) -> Value:
    return values.FALSE if test.op == "==" else values.TRUE
