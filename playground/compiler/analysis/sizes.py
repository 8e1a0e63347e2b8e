"""The bounds of a value graph's ints, and how much work its values take."""

import functools
import math
import weakref
from collections.abc import Iterable
from typing import NamedTuple

from playground.compiler.analysis.ranges import ANY, Interval, interval_of
from playground.compiler.ir import tree, values
from playground.compiler.ir.symbolic import (
    as_int,
    ceil_div,
    greater,
    least,
    lesser,
    most,
    most_elements,
)
from playground.compiler.ir.types import BOOL, INT
from playground.compiler.ir.values import (
    SELECT,
    Axis,
    Load,
    Loop,
    Opaque,
    Scattered,
    State,
    Table,
    Value,
)

_bounds: weakref.WeakKeyDictionary[Value, Interval] = weakref.WeakKeyDictionary()


def bounds(value: Value) -> Interval:
    """They hold wherever the value stands. A counter's are those of its trips."""
    if value not in _bounds:
        _bounds[value] = _find_bounds(value) if value.type == INT else ANY
    return _bounds[value]


def _find_bounds(value: Value) -> Interval:
    match value:
        case Axis():
            return 0, value.size - 1
        case State(counts=(start, end, step)):
            (first, second), (low, high) = bounds(start), bounds(end)
            if not ANY[0] <= (most(high) - 1 if step > 0 else least(low) + 1) + step <= ANY[1]:
                return ANY  # it may wrap around
            return (
                (first, greater(high - 1, first)) if step > 0 else (lesser(low + 1, second), second)
            )
        case _ if value.number is not None:
            return as_int(value.number), as_int(value.number)
        case _ if value.op == SELECT:
            ends = bounds(value.operands[1]) + bounds(value.operands[2])
            return lesser(*ends), greater(*ends)
        case _ if isinstance(value.op, str) and value.operands[0].type == INT:
            return interval_of(value.op, [bounds(each) for each in value.operands])
        case _ if value.op == "int" and value.operands[0].type == BOOL:
            return 0, 1
        case _ if loop := Loop.of(value):
            return _of_result(loop)
    return ANY


def _of_result(loop: Loop) -> Interval:
    """Of an int that trips only set, as an argmax's do, or add to, as a count's do."""
    if (change := _change(loop)) is None:
        return ANY
    ends = (*bounds(loop.starts[loop.state]), *change.set_to)
    low, high = lesser(*ends) + change.least, greater(*ends) + change.most
    return (low, high) if ANY[0] <= least(low) and most(high) <= ANY[1] else ANY


class _Change(NamedTuple):
    """What may become of an int. The least added is never positive, nor the most negative."""

    set_to: frozenset[int] = frozenset()  # the bounds of what it may be set to
    least: int = 0
    most: int = 0

    def then(self, other: "_Change") -> "_Change":
        return _Change(self.set_to | other.set_to, self.least + other.least, self.most + other.most)


def _change(loop: Loop) -> _Change | None:
    state = loop.state

    @functools.cache
    def until(value: Value) -> _Change | None:
        if value is state or state not in value.free:
            return _Change(frozenset(() if value is state else bounds(value)))
        if value.op in (SELECT, "min", "max"):
            first, second = map(until, value.operands[-2:])
            if first is None or second is None:
                return None
            added = lesser(first.least, second.least), greater(first.most, second.most)
            return _Change(first.set_to | second.set_to, *added)
        if inner := Loop.of(value):
            before, own = until(inner.starts[inner.state]), _change(inner)
        elif value.op in ("+", "-") and state not in value.operands[1].free:
            ends = [0, *(n if value.op == "+" else -n for n in bounds(value.operands[1]))]
            before, own = (
                until(value.operands[0]),
                _Change(least=lesser(*ends), most=greater(*ends)),
            )
        else:
            return None
        return None if before is None or own is None else before.then(own)

    if (each := until(loop.updates[state])) is None:
        return None
    return _Change(each.set_to, each.least * trips(loop), each.most * trips(loop))


def bounded_like(value: Value, like: Value) -> Value:
    """For a value that equals `like`. The clamp changes nothing, but shows what its bounds are."""
    if bounds(like) == ANY:
        return value
    return values.operation("clamp", value, *map(values.constant, bounds(like)))


def extent(value: Value) -> int:
    """How many different numbers an int might be."""
    low, high = bounds(value)
    return high - low + 1


def volume(ints: Iterable[Value]) -> int:
    return math.prod(map(extent, ints))


def most_volume(ints: Iterable[Value]) -> int:
    """A number, for estimates and limits, where `volume` may depend on the run's sizes."""
    return most_elements(map(extent, ints))


def starts_anywhere(counter: Value) -> bool:
    """Whether data or a uniform decides where its loop starts, so most values may go unused."""
    start = counter.counts[0] if isinstance(counter, State) and counter.counts else values.ZERO
    return any(isinstance(each.op, Load | tree.Uniform) for each in values.nodes(start))


def trips(loop: Loop) -> int:
    """At most, in terms of the sizes."""
    return ceil_div(extent(loop.counter), abs(loop.fold.step))


def most_trips(loop: Loop) -> int:
    return most(trips(loop))


def work(value: Value) -> int:
    """At most about how many operations it takes, with what a loop does not change done once."""
    return most(work_in_sizes(value))


def work_in_sizes(value: Value) -> int:
    return _work(values.nodes(value), frozenset(value.free), frozenset())


def _work(found: list[Value], known: frozenset[Value], needed: frozenset[Value]) -> int:
    """Of the nodes that depend only on what is known, and on some of what is needed."""
    total = 0
    for each in found:
        if each.operands and each.free <= known and not (needed and needed.isdisjoint(each.free)):
            total += 1
            if loop := Loop.of(each):
                own = frozenset(loop.fold.states)
                inner = values.nodes(loop.goes_on, *loop.updates.values())
                total += trips(loop) * _work(inner, known | own, own)
            elif isinstance(each.op, Table):
                own = frozenset(each.op.states)
                one = _work(values.nodes(*each.operands), known | own, own)
                total += (size := volume(own)) + one * (
                    1 if isinstance(each.op, Scattered) else size
                )
            elif isinstance(each.op, Opaque):
                total += int(each.op.code.work)
    return total
