"""A local array as a function of its index: a value in which `INDEX` is free.

A counted loop keeps it one if each element is set in just one trip, or if each element is carried
from trip to trip by itself.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from playground.compiler.analysis import linear
from playground.compiler.ir import tree, values
from playground.compiler.ir.symbolic import as_int, greater, lesser, most, surely
from playground.compiler.ir.types import INT
from playground.compiler.ir.values import SELECT, Fold, Loop, State, Table, Value

INDEX = State(INT)


class IrregularError(Exception):
    """A loop is no fold."""


@dataclass(frozen=True)
class _Entry:
    """An element as a trip finds it. Its operands are the array's state and the index."""


class Footprint(NamedTuple):
    """Where some code stores: from `first` on, in so many elements, if that is known."""

    array: tree.Array
    first: Value
    width: int | None = 1


def element(contents: Value, index: Value) -> Value:
    return values.renaming({INDEX: index})(contents)


def with_element(contents: Value, index: Value, new: Value, old: Value) -> Value:
    """`old` is the element that is replaced."""
    if INDEX in contents.free and values.is_carried(old):  # so that it depends only on itself
        new = values.substituted(new, {old: contents})
    return values.select(values.compared("==", INDEX, index), new, contents)


def table(contents: Value, length: int) -> Value:
    index = State(INT)
    index.counts = values.constant(0), values.constant(length), 1
    return values.node(Table((index,)), [element(contents, index)], contents.type)


def on_entry(state: State, index: Value = INDEX) -> Value:
    return values.node(_Entry(), (state, index), state.type)


class Carried(NamedTuple):
    """An array that a loop changes."""

    array: tree.Array
    start: Value
    update: Value  # in terms of `on_entry`
    is_sum: bool
    opens_sum: bool  # as no loop around this one has


class _Owner(NamedTuple):
    """Each trip stores to elements of its own, at `stride * counter + offset`."""

    footprint: Footprint
    stride: int
    offset: Value

    @property
    def is_dense(self) -> bool:
        return abs(self.stride) == 1


class Closing:
    """Takes a loop whose updates mention arrays on entry, and leaves in `loop` one with none."""

    def __init__(
        self, loop: Loop, arrays: Mapping[State, Carried], stores: Sequence[Footprint]
    ) -> None:
        self._arrays, self._counter = arrays, loop.counter
        self._starts, self._updates = dict(loop.starts), dict(loop.updates)
        self._bare = replace(loop, starts=self._starts, updates=self._updates)
        found = {
            state: _owner(loop, {each for each in stores if each.array == carried.array}, state)
            for state, carried in arrays.items()
        }
        self._owners = {state: owner for state, owner in found.items() if owner}
        # What stands for an element: on entry, and for an owned array also as the last trip left it
        self._elements = {state: State(state.type, state.label) for state in arrays}
        self._lags: dict[State, State] = {}
        self._trips = {state: self._in_one_trip(state) for state in self._owners}
        entries = {on_entry(s): e for s, e in self._elements.items() if s not in self._owners}
        for state in (each for each in arrays if each not in self._owners):
            self._starts[self._elements[state]] = arrays[state].start
            self._updates[self._elements[state]] = values.substituted(arrays[state].update, entries)
        for change in (self._owned_element, self._carried_element):
            visit = values.rewriting_upwards(change)
            self._trips = {state: visit(each) for state, each in self._trips.items()}
            self._updates |= {state: visit(each) for state, each in list(self._updates.items())}
            for state, lag in self._lags.items():
                old = element(arrays[state].start, self._owners[state].footprint.first)
                self._updates[lag] = values.substituted(
                    self._trips[state], {self._elements[state]: old}
                )
        self.loop = self._bare
        self.stores = [each for each in stores if not self._is_owned(each.array)]
        self.stores += [self._footprint(each) for each in self._owners.values()]

    def contents(self, state: State) -> Value:
        """Of an array, after the loop."""
        carried, own, loop = self._arrays[state], self._elements[state], self.loop
        if not (owner := self._owners.get(state)):
            return loop.taking(own, is_sum=carried.is_sum).value(loop.span(own))
        new = self._trips[state]
        new = values.substituted(new, {s: loop.so_far(s) for s in self._others(new)})
        if carried.opens_sum and not _is_one_sum(new, own):
            new = _as_one_sum(new, own)
        if owner.is_dense and owner.footprint.first is not self._counter:
            new = values.substituted(new, {owner.footprint.first: INDEX})
        trip, tests = _trip_of_index(owner, loop)
        new = values.substituted(values.renaming({self._counter: trip})(new), {own: carried.start})
        return values.select(values.all_of(tests), new, carried.start)

    def _others(self, value: Value) -> list[State]:
        return [each for each in self._updates if each in value.free and each is not self._counter]

    def _is_owned(self, array: tree.Array) -> bool:
        return any(each.footprint.array == array for each in self._owners.values())

    def _in_one_trip(self, state: State) -> Value:
        """The element that a trip leaves."""
        owner, update = self._owners[state], self._arrays[state].update
        index = owner.footprint.first if owner.is_dense else INDEX
        update = element(update, index) if owner.is_dense else update
        return values.substituted(update, {on_entry(state, index): self._elements[state]})

    def _owned_element(self, value: Value) -> Value | None:
        if not isinstance(value.op, _Entry) or value.operands[0] not in self._owners:
            return None
        state = next(each for each in self._owners if each is value.operands[0])
        owner, start, index = self._owners[state], self._arrays[state].start, value.operands[1]
        step, first = self._bare.fold.step * owner.stride, owner.footprint.first
        if owner.is_dense and index is first:
            return element(start, index)
        if not (owner.is_dense and index is values.shifted(first, -step)):
            raise IrregularError
        if state not in self._lags:  # what the trip before stored is one more state
            self._lags[state] = State(state.type, state.label)
            at_first = values.renaming({self._counter: self._starts[self._counter]})(index)
            self._starts[self._lags[state]] = element(start, at_first)
        return self._lags[state]

    def _carried_element(self, value: Value) -> Value | None:
        if not isinstance(value.op, _Entry) or value.operands[0] not in self._arrays:
            return None
        own = next(e for state, e in self._elements.items() if state is value.operands[0])
        so_far = self._bare.so_far(own)
        if not so_far.free.isdisjoint(self._arrays):
            raise IrregularError
        return element(so_far, value.operands[1])

    def _footprint(self, owner: _Owner) -> Footprint:
        first, end = self._starts[self._counter].number, self._bare.end.number
        if first is None or end is None or owner.footprint.width is None:
            return Footprint(owner.footprint.array, owner.offset, None)
        last = end - (1 if self._bare.fold.step > 0 else -1)
        ends = [as_int(each) * owner.stride for each in (first, last)]
        low, high = lesser(*ends), greater(*ends)
        width = high - low + owner.footprint.width
        return Footprint(
            owner.footprint.array, values.shifted(owner.offset, low), greater(width, 2)
        )


def _owner(loop: Loop, footprints: set[Footprint], state: State) -> _Owner | None:
    """None if the array is better carried element by element."""
    moving = [each for each in footprints if loop.counter in each.first.free]
    forms = [linear.form_of(each.first, may_wrap=True) for each in moving]
    if len(moving) == len(footprints) == 1 and loop.goes_on is values.TRUE:
        (footprint,), stride = moving, forms[0].get(loop.counter, 0)
        offset = linear.value_of(linear.without(forms[0], loop.counter))
        newest = min(state.serial, *(each.serial for each in loop.updates))
        is_fixed = all(each.serial < newest for each in offset.free)  # as nothing of the loop's is
        if is_fixed and (footprint.width, stride) == (1, -1):
            return _Owner(footprint, stride, offset)
        if (
            is_fixed
            and footprint.width
            and surely(footprint.width <= stride)
            and most(stride) < 2**18
        ):
            return _Owner(footprint, stride, offset)
    if any(loop.counter in each for each in forms):
        raise IrregularError  # every element would search all trips for its own
    return None


def _trip_of_index(owner: _Owner, loop: Loop) -> tuple[Value, list[Value]]:
    """The counter of the trip that stores to `INDEX`, and the tests that there is one."""
    zero, start, step = values.constant(0), loop.starts[loop.counter], loop.fold.step
    sides = (INDEX, owner.offset) if owner.stride > 0 else (owner.offset, INDEX)
    trip, tests = values.operation("-", *sides), []
    if not owner.is_dense:
        tests.append(values.compared(">=", trip, zero))
        trip = values.operation("/", trip, values.constant(owner.stride))
    tests.append(values.compared(">=" if step > 0 else "<=", trip, start))
    tests.append(values.compared("<" if step > 0 else ">", trip, loop.end))
    if abs(step) > 1:
        past = values.operation("%", values.operation("-", trip, start), values.constant(abs(step)))
        tests.append(values.compared("==", past, zero))
    return trip, tests


def _is_one_sum(value: Value, start: State) -> bool:
    """Whether it has the bits of a sum with no loop around it."""
    if value.op == SELECT:
        return all(_is_one_sum(each, start) for each in value.operands[1:])
    loop = Loop.of(value)
    return value is start or (loop.starts[loop.state] is start if loop else start in value.operands)


def _as_one_sum(value: Value, start: State) -> Value:
    """In a loop of one trip, which counts all its terms together."""
    once, total, zero = State(INT), State(start.type, start.label), values.constant(0)
    once.counts = zero, linear.ONE, 1
    updates = {once: values.shifted(once, 1), total: values.substituted(value, {start: total})}
    starts = {once: zero, total: start}
    return Loop(Fold((once, total), 1, 1, True), linear.ONE, values.TRUE, starts, updates).value(
        value.span
    )
