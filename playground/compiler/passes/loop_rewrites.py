"""Rewrites of loops in a value graph, which let splitting find more. Each keeps every bit."""

import functools
import math
from collections.abc import Collection
from dataclasses import replace

from playground.compiler import limits
from playground.compiler.analysis import linear, nests
from playground.compiler.analysis.keyed import as_keyed
from playground.compiler.analysis.sizes import bounded_like, bounds, extent, most_volume, volume
from playground.compiler.ir import tree, values
from playground.compiler.ir.builtins import plain_name
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.types import BOOL, FLOAT, INT
from playground.compiler.ir.values import SELECT, Loop, State, Value
from playground.compiler.passes import loop_bounds
from playground.compiler.passes.settling import settled

_LEAST_SHARING = 8  # how many elements must have a loop in common for it to be taken out
_ONE = values.constant(1.0, FLOAT)


def with_simpler_loops(root: Value) -> Value:
    # Once a state is stored for one of a loop's results, the others read it too.
    loops = {each: loop for each in values.nodes(root) if (loop := Loop.of(each))}
    shared = {s for e, loop in loops.items() for s in loop.fold.states if _is_shared(s, e, loop)}
    scanned = {each.state for each in loops.values() if _has_each_trips_result(each)}
    rewrites = (
        _as_one_trip,
        loop_bounds.within_guards,
        loop_bounds.without_padding,
        loop_bounds.as_window,
        loop_bounds.counting_up,
        _without_indicator,
        functools.partial(_without_shared_state, shared=shared, scanned=scanned),
    )

    def change(value: Value) -> Value | None:
        loop = Loop.of(value)
        if not loop or loop.state is loop.counter:
            return None
        own = rewrites if loop.goes_on is values.TRUE else (loop_bounds.without_break,)
        own = own if abs(loop.fold.step) == 1 else (loop_bounds.with_unit_step,)
        new = next(filter(None, (each(value, loop) for each in own)), None)
        return new and simpler(new)

    simpler = values.rewriting_upwards(change)
    return _with_keyed_arrays(simpler(root))


def _as_one_trip(value: Value, loop: Loop) -> Value | None:
    """A result that one trip decides needs just that trip: the last, or the one that is sought."""
    state, counter, update = loop.state, loop.counter, loop.updates[loop.state]
    others = [each for each in loop.fold.states[1:] if each is not state]
    if any(state in loop.updates[each].free for each in others):
        return None
    if state not in update.free:
        return _in_trip(loop, values.shifted(loop.end, -loop.fold.step), update, [])
    if update.op != SELECT or state not in update.operands[1:]:
        return None
    holds = update.operands[2] is state
    new, tests = update.operands[1 if holds else 2], values.conjuncts(update.operands[0], holds)
    if loop.fold.is_sum and not (new.op in ("+", "-") and state in new.operands):
        return None  # it has terms to count
    for test in (each for each in tests if each.op == "==" and each.operands[0].type == INT):
        form = linear.form_of(values.operation("-", *test.operands), may_wrap=True)
        sign, rest = form.get(counter, 0), linear.without(form, counter)
        if abs(sign) == 1 and all(each.free.isdisjoint(loop.fold.states) for each in rest):
            sought = linear.value_of(linear.combined((rest, -sign)))
            return _in_trip(loop, sought, new, [each for each in tests if each is not test])
    return None


def _in_trip(loop: Loop, sought: Value, new: Value, tests: list[Value]) -> Value:
    """The result, if it only becomes `new` where the counter is as sought and the tests hold."""
    state, counter, is_rising = loop.state, loop.counter, loop.fold.step > 0
    is_made = values.all_of(
        [
            values.compared(">=" if is_rising else "<=", sought, loop.starts[counter]),
            values.compared("<" if is_rising else ">", sought, loop.end),
        ]
    )
    chosen = values.select(values.all_of([is_made, *tests]), new, state)
    others = (each for each in loop.fold.states[1:] if each is not state and each in chosen.free)
    chosen = values.substituted(chosen, {each: loop.so_far(each) for each in others})
    trip = settled(values.operation("clamp", sought, *map(values.constant, bounds(counter))))
    chosen = settled(values.renaming({counter: trip})(chosen))
    return values.substituted(chosen, {state: loop.starts[state]})


def _can_leave(state: State, value: Value, loop: Loop) -> bool:
    return (
        loop.starts[loop.counter].number is not None
        and loop.goes_on is values.TRUE
        and not values.is_carried(value)
        and state.type == FLOAT
        and loop.state not in loop.taking(state).fold.states
    )


def _is_shared(state: State, value: Value, loop: Loop) -> bool:
    if not _can_leave(state, value, loop):
        return False
    own = most_volume(loop.so_far(state).free - {loop.counter})
    return own * _LEAST_SHARING <= most_volume(value.free)


def _has_each_trips_result(loop: Loop) -> bool:
    """Whether its elements end after one trip, two trips and so on."""
    start = loop.starts[loop.counter].number
    return loop.fold.step == 1 and bool(loop.end.free) and bounds(loop.end)[0] - 1 == start


def _after_the_last_trip(loop: Loop, state: State) -> Value:
    """As `so_far`, in a form that the scan of the state's own results can serve."""
    start, own = loop.starts[loop.counter], Loop.of(loop.so_far(state))
    assert own
    second = values.shifted(start, 1)
    later = own.between(start, values.operation("max", loop.counter, second), loop.span(state))
    return values.select(values.compared(">=", loop.counter, second), later, loop.starts[state])


def _without_shared_state(
    value: Value, loop: Loop, shared: Collection[State], scanned: Collection[State]
) -> Value | None:
    """A state that depends on fewer axes than the result is a scan: its loop, up to the counter."""
    for state in loop.fold.states[1:]:
        if _can_leave(state, value, loop) if state in shared else _is_shared(state, value, loop):
            so_far = _after_the_last_trip(loop, state) if state in scanned else loop.so_far(state)
            updates = {
                each: values.substituted(update, {state: so_far})
                for each, update in loop.updates.items()
                if each is not state
            }
            rest = replace(loop, updates=updates).taking(loop.state, is_sum=loop.fold.is_sum)
            return rest.value(value.span)
    return None


def _without_indicator(value: Value, loop: Loop) -> Value | None:
    """`s += float(test) * x` is `s += test ? x : 0.0`, unless an `x` that it leaves out is not
    finite. That is so if there are more of those in all than among the chosen."""
    state, update = loop.state, loop.updates[loop.state]
    is_plain = loop.fold.is_sum and len(loop.fold.states) == 2 and loop.starts[state] is values.ZERO
    if not is_plain or update.op != "+" or update.operands[0] is not state:
        return None

    def sum_of(term: Value) -> Value:
        new = replace(loop, updates={**loop.updates, state: values.operation("+", state, term)})
        return new.between(loop.starts[loop.counter], loop.end, value.span)

    term = update.operands[1]
    for factor, test in _indicators(term) if most(extent(loop.counter)) <= 2**24 else ():
        chosen, other = (values.substituted(term, {factor: each}) for each in (_ONE, values.ZERO))
        total = sum_of(values.select(test, chosen, values.ZERO))
        own = Loop.of(total)
        is_quicker = own and (nests.as_scatter(total) or loop_bounds.without_padding(total, own))
        if is_quicker and (others := value.free - other.free - loop.end.free):
            if most_volume(others) < _LEAST_SHARING:
                continue
            is_nan = values.select(values.compared("!=", other, other), _ONE, values.ZERO)
            counts = sum_of(is_nan), sum_of(values.select(test, is_nan, values.ZERO))
            nan = values.constant(math.nan, FLOAT)
            spoiled = values.select(values.compared(">", *counts), nan, values.ZERO)
            return values.operation("+", total, spoiled)
    return None


def _indicators(term: Value) -> list[tuple[Value, Value]]:
    """A term's factors that are 1 where a test holds and else 0, each with that test.

    It is a product, or as a product's tangent is, a sum of them that all have the factor.
    """

    @functools.cache
    def factors(part: Value) -> tuple[Value, ...]:
        if plain_name(part.op) in ("*", "unary -"):
            return tuple(dict.fromkeys(own for each in part.operands for own in factors(each)))
        if part.op in ("+", "-"):
            first, second = map(factors, part.operands)
            return tuple(each for each in first if each in second)
        is_converted = part.op == "float" and part.operands[0].type == BOOL
        is_choice = part.op == SELECT and part.operands[1:] == (_ONE, values.ZERO)
        return (part,) * (is_converted or is_choice)

    elsewhere = {o for e in values.nodes(term) if plain_name(e.op) != "*" for o in e.operands}
    return [(each, each.operands[0]) for each in factors(term) if each not in elsewhere]


def _with_keyed_arrays(root: Value) -> Value:
    """A loop whose trips change only the elements that keys select is run once, on an array."""

    def change(value: Value) -> Value | None:
        if isinstance(value.op, values.Scattered):
            return value
        if nests.as_scatter(value) or values.is_carried(value) or not (keyed := as_keyed(value)):
            return None
        size, trips = volume(keyed.keys), most_volume(each.counter for each in keyed.loops)
        arrays = len(keyed.starts)
        fits = (
            arrays * most(size) <= limits.ARRAY_ELEMENTS
            and 2 * arrays * trips * keyed.places <= limits.HISTORY
        )
        if not fits or most(size) < _LEAST_SHARING * keyed.places:
            return None
        states, place = {each: State(INT) for each in keyed.keys}, values.constant(0)
        for axis, state in states.items():
            state.counts = values.constant(0), values.constant(extent(axis)), 1
            place = values.operation("+", values.operation("*", place, state.counts[1]), axis)
        contents = values.renaming(dict(states))(value)
        filled = values.node(values.Scattered(tuple(states.values())), [contents], FLOAT)
        array = tree.Array("keyed", value.type, size, tree.Constant(size, INT))
        run = values.node(values.Opaque((), values.Code((), (array,), 0)), [filled], FLOAT)
        element = values.node(values.Result(array), (run, settled(place)), value.type, value.span)
        element.label = value.label
        return bounded_like(element, value)

    return values.rewritten(root, change)
