"""Loops whose trips change only the few elements that computed keys select."""

import math
from collections.abc import Collection
from dataclasses import dataclass

from playground.compiler.analysis.nests import key_of
from playground.compiler.analysis.sizes import bounds
from playground.compiler.ir import values
from playground.compiler.ir.values import Binder, Loop, Value

_MOST_PLACES = 16


@dataclass(frozen=True)
class Keyed:
    """A segment's maximum, say, or a histogram that shares each term among bins."""

    loops: tuple[Loop, ...]  # the outermost first; each has one state beside its counter
    keys: dict[Value, list[Value]]  # for each axis, where along it a trip may change anything

    @property
    def places(self) -> int:
        """How many elements a trip may change."""
        return math.prod(map(len, self.keys.values()))


def as_keyed(value: Value, among: Collection[Value] | None = None) -> Keyed | None:
    """`among` has the only axes that may be keyed."""
    loops: list[Loop] = []
    update = value
    while loop := Loop.of(update):
        is_plain = (len(loop.fold.states), loop.goes_on) == (2, values.TRUE) and loop.fold.result
        if not is_plain or (loops and loop.starts[loop.state] is not loops[-1].state):
            return None
        if loops and loop.fold.is_sum != loops[0].fold.is_sum:
            return None
        loops.append(loop)
        update = loop.updates[loop.state]
    if not loops:
        return None
    state, counters = loops[-1].state, [each.counter for each in loops]
    states = frozenset(each.state for each in loops)
    ends = [end for each in loops for end in (each.starts[each.counter], each.end)]
    parts = values.nodes(update, stop_at=lambda each: isinstance(each.op, Binder))
    if any(not each.free.isdisjoint(states) for each in ends) or any(
        (isinstance(each.op, Binder) and state in each.free) or each in states - {state}
        for each in values.nodes(update)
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
        and values.substituted(update, {t: _unmet(t) for t in tests[axis]}) is state
    }
    found = Keyed(tuple(loops), keys)
    return found if keys and found.places <= _MOST_PLACES else None


def _unmet(test: Value) -> Value:
    return values.FALSE if test.op == "==" else values.TRUE
