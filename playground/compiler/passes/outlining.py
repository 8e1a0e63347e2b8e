"""Outlining: which values can be stages, where they stand, and each as a function of axes."""

import functools
import math
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import cast

from playground.compiler import limits
from playground.compiler.analysis import nests
from playground.compiler.analysis.sizes import (
    bounds,
    extent,
    most_trips,
    most_volume,
    starts_anywhere,
    volume,
)
from playground.compiler.ir import tree, values
from playground.compiler.ir.builtins import is_costly
from playground.compiler.ir.stages import Setting, buffers_read
from playground.compiler.ir.symbolic import least, most, possibly, surely
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import (
    SELECT,
    Axis,
    Binder,
    Fold,
    Load,
    Loop,
    Opaque,
    Result,
    Scattered,
    State,
    Table,
    Value,
)
from playground.compiler.passes.settling import settled

_FEW_TRIPS = 512  # for a loop that runs along no tensor, such as a bisection


@dataclass(frozen=True)
class Call:
    """A value as a function of some ints, each of which has become an axis."""

    key: Hashable  # the same for equal functions, whatever their axes' sizes
    arguments: dict[Axis, Value]  # in the key's order
    value: Value


@dataclass(frozen=True)
class Place:
    elements: int  # for which the code at this place runs
    loops: tuple[Loop, ...] = ()
    is_certain: bool = True  # that it does run, for all of its counters' values
    keyed: frozenset[Value] = frozenset()  # axes that each trip's keys stand for

    def around(self, value: Value) -> tuple[Loop, ...]:
        """The loops that the value cannot leave."""
        if not value.free.isdisjoint(self.keyed):
            return self.loops
        used = [at for at, o in enumerate(self.loops) if not value.free.isdisjoint(o.fold.states)]
        return self.loops[: max(used, default=-1) + 1]

    def runs(self, value: Value) -> int:
        """How many of its values are computed. A scan or a scatter passes many, as arrays do."""
        if _is_element_of_code(value):
            return self.runs(value.operands[0]) * most(_length(value))
        runs = self.elements * math.prod(map(most_trips, self.around(value)))
        if (scatter := nests.as_scatter(value)) and self.keyed:
            return runs * most_volume(scatter.keys)
        return runs * max(most(extent(value.operands[0])) // 2, 1) if nests.is_scan(value) else runs


def could_be_a_stage(value: Value) -> bool:
    if isinstance(value.op, Opaque | Table):
        return False
    if _is_element_of_code(value):
        return not cast(Result, value.op).is_copied and _are_axes(value.operands[0].free)
    if values.is_loop(value):
        return _are_axes(each for each in arguments_of(value) if isinstance(each, State))
    return (
        value.type == FLOAT
        and _are_axes(value.free)
        and any(isinstance(each, State) for each in value.free)
        and any(
            isinstance(each.op, str) and each.type == FLOAT and is_costly(each.op)
            for each in values.nodes(value, stop_at=values.is_loop)
            if each.free == value.free
        )
    )


def _are_axes(ints: Iterable[Value]) -> bool:
    """Whether a stage can have an element for each of their values."""
    return not any(values.is_carried(each) or starts_anywhere(each) for each in ints)


def is_safe_on_spec(value: Value, setting: Setting) -> bool:
    """Whether it is no more work than such inputs suggest, should no element need it."""

    def is_sure(each: Value) -> bool:
        return each is not value and isinstance(each.op, Fold) and each.op.is_sure

    found = [each for each in values.nodes(value, stop_at=is_sure) if not is_sure(each)]
    loops = list(filter(None, map(Loop.of, found)))
    owners: dict[Value, Loop] = {s: each for each in loops for s in each.fold.states[1:]}

    @functools.cache
    def places(ints: frozenset[Value]) -> frozenset[Value]:
        """The axes and counters that they change with, wherever their loops end."""
        found = {each for each in ints if not values.is_carried(each)}
        for loop in (owners[each] for each in ints if each in owners):
            parts = (*loop.starts.values(), *loop.updates.values())
            own = frozenset[Value]([loop.counter]).union(*(each.free for each in parts))
            found |= places(own.difference(loop.fold.states[1:]))
        return frozenset(found)

    indexing = frozenset().union(
        *(each.free for each in found if isinstance(each.op, Load | Result))
    )
    sizes = [math.prod(each) for each in setting.shapes.values()]
    few, scatter = max(_FEW_TRIPS, setting.longest_axis), nests.as_scatter(value)
    total = sum(volume(places(e.free).difference(scatter.keys if scatter else ())) for e in found)
    total += volume(value.free)
    return all(end(total) <= 64 * end(sum(sizes)) ** 1.5 for end in (least, most)) and all(
        most_trips(each) <= max(few, *(map(most, sizes) if each.counter in indexing else [0]))
        for each in loops
    )


def inner_places(value: Value, place: Place) -> list[tuple[Value, Place]]:
    return [
        (
            each,
            replace(at, is_certain=True) if isinstance(each.op, Fold) and each.op.is_sure else at,
        )
        for each, at in _operands_with_places(value, place)
    ]


def _operands_with_places(value: Value, place: Place) -> list[tuple[Value, Place]]:
    if isinstance(value.op, Scattered) and Loop.of(value.operands[0]):
        # The loop runs once for the whole table.
        place, value = replace(place, keyed=place.keyed.union(value.op.states)), value.operands[0]
    elif isinstance(value.op, Table):
        value = functools.reduce(lambda v, s: _loop_to(s, v), value.op.states, value.operands[0])
    if loop := Loop.of(value):
        start, end = loop.starts[loop.counter].number, loop.end.number
        is_fixed = (
            start is not None and end is not None and surely((end - start) * loop.fold.step > 0)
        )
        is_certain = place.is_certain and is_fixed and loop.goes_on is values.TRUE
        inside = replace(place, loops=(*place.around(value), loop), is_certain=is_certain)
        before = [(each, place) for each in (loop.end, *loop.starts.values())]
        return before + [(each, inside) for each in (loop.goes_on, *loop.updates.values())]
    if value.op == SELECT:
        condition, *sides = value.operands
        return [(condition, place), *((each, replace(place, is_certain=False)) for each in sides)]
    return [(each, place) for each in value.operands]


def _loop_to(counter: State, value: Value) -> Value:
    """A loop over the counter's values, which keeps the last trip's value."""
    assert counter.counts
    (start, end, step), last = counter.counts, State(value.type)
    zero = values.node(tree.zero(value.type), (), value.type)
    starts, updates = {counter: start, last: zero}, {counter: values.shifted(counter, step)}
    loop = Loop(
        Fold((counter, last), 1, step, False), end, values.TRUE, starts, updates | {last: value}
    )
    return loop.value(value.span)


def _is_element_of_code(value: Value) -> bool:
    """Of an array that code fills, at an index that varies."""
    return isinstance(value.op, Result) and any(each.free for each in value.operands[1:])


def _length(element: Value) -> int:
    return cast(tree.Array, cast(Result, element.op).storage).length


def _as_copy(element: Value) -> Call:
    """The whole array's stage is a scan, so that the code runs once for all its elements."""
    (run, index), counter, position = element.operands, State(INT), Axis(_length(element))
    counter.counts = values.constant(0), values.shifted(position, 1), 1
    copied = values.node(
        replace(cast(Result, element.op), is_copied=True),
        (run, counter),
        element.type,
        element.span,
    )
    call = as_call(_loop_to(counter, copied))
    index = values.operation("clamp", index, values.constant(0), values.constant(position.size - 1))
    given = {axis: settled(index) if at is position else at for axis, at in call.arguments.items()}
    return replace(call, arguments=given)


def arguments_of(value: Value) -> list[Value]:
    """The ints with the fewest combinations that decide the value: `c / 4` rather than `c`."""

    loop, every = Loop.of(value), values.nodes(value)
    if any(isinstance(each.op, Opaque) for each in every):  # which is safe only as it is asked for
        return values.in_order(value.free)
    sought = {side for each in every if each.op in ("==", "!=") for side in each.operands}

    def is_coarse(each: Value) -> bool:
        if each.type != INT or not each.operands or not each.free <= value.free:
            return False
        if values.is_carried(each):  # an array's index
            return each.op == "clamp" and most(extent(each)) <= limits.ARRAY_ELEMENTS
        if buffers_read(each):  # a key, which makes a scatter of the loop that seeks it
            return each in sought and most(extent(each)) <= most_volume(each.free)
        return (each.op in ("/", "%") or each in sought) and 2 * most(extent(each)) <= most_volume(
            each.free
        )

    if loop and nests.is_scan(value) and most(extent(loop.end)) <= limits.TENSOR_ELEMENTS:
        others = frozenset().union(*(each.free for each in value.operands[1:]))
        return [loop.end, *values.in_order(value.free & others)]
    found = values.nodes(value, stop_at=is_coarse)
    plain = value.free.intersection(found)
    coarse = [each for each in found if is_coarse(each) and not each.free <= plain]
    chosen = [*coarse, *values.in_order(plain)]
    return chosen if possibly(volume(chosen) <= volume(value.free)) else values.in_order(value.free)


def as_call(value: Value) -> Call:
    if _is_element_of_code(value):
        return _as_copy(value)
    if (loop := Loop.of(value)) and nests.is_scan(value):
        start, is_rising = loop.starts[loop.counter], loop.fold.step > 0
        if possibly((bounds(loop.end)[not is_rising] - bounds(start)[0]) * loop.fold.step < 0):
            end = values.operation("max" if is_rising else "min", loop.end, start)
            value = replace(loop, end=end).value(value.span)
    axes = {each: Axis(extent(each)) for each in arguments_of(value)}
    new = {each: values.shifted(axis, bounds(each)[0]) for each, axis in axes.items()}
    closed = values.substituted(value, new)
    given = {axis: values.shifted(each, -bounds(each)[0]) for each, axis in axes.items()}
    if nests.is_scan(closed) and not nests.is_scan(value):  # as where `i % n` is its end
        call, asked = as_call(closed), values.renaming(dict(given.items()))
        return replace(call, arguments={axis: asked(at) for axis, at in call.arguments.items()})
    found = values.nodes(closed)
    numbers = {each: at for at, each in enumerate(found)}

    def described(each: Value) -> Hashable:
        op = each.op
        if isinstance(op, Binder):
            op = replace(op, states=()), *(numbers.get(state) for state in op.states)
        return (
            repr(op),
            isinstance(each, Axis),
            each.type,
            *(numbers[operand] for operand in each.operands),
        )

    arguments = {each: given[each] for each in found if isinstance(each, Axis)}
    return Call(tuple(map(described, found)), arguments, closed)
