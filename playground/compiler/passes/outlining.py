"""Outlining: which values can be stages, where they stand, and each as a function of axes."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace

from playground.compiler.analysis import nests
from playground.compiler.analysis.sizes import (
    bounds,
    extent,
    most_trips,
    starts_anywhere,
    volume,
)
from playground.compiler.ir import values
from playground.compiler.ir.builtins import is_costly
from playground.compiler.ir.stages import buffers_read
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import SELECT, Axis, Fold, Loop, State, Value


@dataclass(frozen=True)
class Call:
    """A value as a function of some ints, each of which has become an axis."""

    key: Hashable  # the same for equal functions
    arguments: dict[Axis, Value]  # in the key's order
    value: Value


@dataclass(frozen=True)
class Place:
    elements: int  # for which the code at this place runs
    loops: tuple[Loop, ...] = ()
    is_certain: bool = True  # that it does run, for all of its counters' values

    def around(self, value: Value) -> tuple[Loop, ...]:
        """The loops that the value cannot leave."""
        used = [at for at, o in enumerate(self.loops) if not value.free.isdisjoint(o.fold.states)]
        return self.loops[: max(used, default=-1) + 1]

    def runs(self, value: Value) -> int:
        return self.elements * math.prod(map(most_trips, self.around(value)))


def could_be_a_stage(value: Value) -> bool:
    if value.type != FLOAT or values.is_carried(value) or any(map(starts_anywhere, value.free)):
        return False
    return isinstance(value.op, Fold) or (
        any(isinstance(each, State) for each in value.free)
        and any(
            isinstance(each.op, str) and each.type == FLOAT and is_costly(each.op)
            for each in values.nodes(value, stop_at=lambda inner: isinstance(inner.op, Fold))
            if each.free == value.free
        )
    )


def inner_places(value: Value, place: Place) -> list[tuple[Value, Place]]:
    if loop := Loop.of(value):
        start, end = loop.starts[loop.counter].number, loop.end.number
        is_fixed = start is not None and end is not None and (end - start) * loop.fold.step > 0
        is_certain = place.is_certain and is_fixed and loop.goes_on is values.TRUE
        inside = Place(place.elements, (*place.around(value), loop), is_certain)
        before = [(each, place) for each in (loop.end, *loop.starts.values())]
        return before + [(each, inside) for each in loop.updates.values()]
    if value.op == SELECT:
        condition, *sides = value.operands
        return [(condition, place), *((each, replace(place, is_certain=False)) for each in sides)]
    return [(each, place) for each in value.operands]


def arguments_of(value: Value) -> list[Value]:
    """The ints with the fewest combinations that decide the value: `c / 4` rather than `c`."""

    def is_coarse(each: Value) -> bool:
        is_index = each.type == INT and each.op in ("/", "%") and each.free <= value.free
        return is_index and 2 * extent(each) <= volume(each.free) and not buffers_read(each)

    loop = Loop.of(value)
    if loop and nests.is_scan(value):
        return [loop.end, *values.in_order(value.free - loop.end.free)]
    found = values.nodes(value, stop_at=is_coarse)
    plain = value.free.intersection(found)
    coarse = [each for each in found if is_coarse(each) and not each.free <= plain]
    chosen = [*coarse, *values.in_order(plain)]
    return chosen if volume(chosen) < volume(value.free) else values.in_order(value.free)


def as_call(value: Value) -> Call:
    if (loop := Loop.of(value)) and nests.is_scan(value):
        start, is_rising = loop.starts[loop.counter], loop.fold.step > 0
        if bounds(loop.end)[not is_rising] * loop.fold.step < bounds(start)[0] * loop.fold.step:
            end = values.operation("max" if is_rising else "min", loop.end, start)
            value = replace(loop, end=end).value(value.span)
    axes = {each: Axis(extent(each)) for each in arguments_of(value)}
    new = {each: values.shifted(axis, bounds(each)[0]) for each, axis in axes.items()}
    closed = values.substituted(value, new)
    found = values.nodes(closed)
    numbers = {each: at for at, each in enumerate(found)}

    def described(each: Value) -> Hashable:
        op = each.op
        if isinstance(op, Fold):
            op = replace(op, states=()), *(numbers.get(state) for state in op.states)
        size = each.size if isinstance(each, Axis) else None
        return repr(op), size, each.type, *(numbers[operand] for operand in each.operands)

    given = {axis: values.shifted(each, -bounds(each)[0]) for each, axis in axes.items()}
    arguments = {each: given[each] for each in found if isinstance(each, Axis)}
    return Call(tuple(map(described, found)), arguments, closed)
