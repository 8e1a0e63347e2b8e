"""Rewrites of loops in a value graph, which let splitting find more."""

from dataclasses import replace

from playground.compiler.analysis.sizes import bounds, volume
from playground.compiler.ir import values
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import SELECT, Fold, Loop, State, Value

_LEAST_SHARING = 8  # how many elements must have a recurrence in common for it to be taken out


def with_simpler_loops(root: Value) -> Value:
    def change(value: Value) -> Value | None:
        loop = Loop.of(value)
        if not loop or loop.goes_on is not values.TRUE or abs(loop.fold.step) != 1:
            return None
        new = _without_search(loop) or _without_shared_state(value, loop)
        return new and with_simpler_loops(new)

    return values.rewritten(root, change)


def _without_search(loop: Loop) -> Value | None:
    """A loop that changes its state only in the trip of a given counter needs just that trip."""
    update, counter, state = loop.updates[loop.state], loop.counter, loop.state
    if (len(loop.fold.states), loop.fold.step, update.op) != (2, 1, SELECT):
        return None
    condition, new, old = update.operands
    if old is not state or state in condition.free:
        return None
    is_one_term = new.op in ("+", "-") and state in new.operands
    if loop.fold.is_sum and (not is_one_term or values.is_carried(loop.starts[state])):
        return None  # its terms are counted with others
    tests = list(values.conjuncts(condition))
    for test in tests:
        others = [each for each in test.operands if each is not counter]
        if test.op == "==" and len(others) == 1 and counter not in others[0].free:
            return _one_trip(loop, others[0], [each for each in tests if each is not test])
    return None


def _one_trip(loop: Loop, wanted: Value, tests: list[Value]) -> Value:
    (low, high), start, trip = bounds(loop.counter), loop.starts[loop.counter], wanted
    if bounds(wanted)[0] < bounds(start)[1]:
        tests.append(values.compared(">=", wanted, start))
    if bounds(wanted)[1] >= bounds(loop.end)[0]:
        tests.append(values.compared("<", wanted, loop.end))
    if not low <= bounds(wanted)[0] <= bounds(wanted)[1] <= high:
        trip = values.operation("clamp", wanted, values.constant(low), values.constant(high))
    chosen = values.select(values.all_of(tests), loop.updates[loop.state].operands[1], loop.state)
    return values.substituted(chosen, {loop.counter: trip, loop.state: loop.starts[loop.state]})


def _without_shared_state(value: Value, loop: Loop) -> Value | None:
    """A state that depends on fewer axes than the result is a scan: its loop, up to the counter."""
    counter, states = loop.counter, loop.fold.states
    if loop.starts[counter].number is None or values.is_carried(value):
        return None
    for state in states[1:]:
        needed = values.needed_states([counter, state], loop.updates)
        if loop.state in needed or state.type != FLOAT:
            continue
        fresh: dict[Value, Value] = {each: State(each.type, each.label) for each in needed}
        own = tuple(each for each in fresh.values() if isinstance(each, State))
        own[0].counts = counter.counts  # the same bounds, so that it shares the loop's stages
        so_far = Loop(
            Fold(own, 1, loop.fold.step, False),
            counter,
            values.TRUE,
            {new: loop.starts[old] for old, new in zip(needed, own, strict=True)},
            {
                n: values.substituted(loop.updates[o], fresh)
                for o, n in zip(needed, own, strict=True)
            },
        ).value(value.span)
        if volume(so_far.free - {counter}) * _LEAST_SHARING <= volume(value.free):
            rest = tuple(each for each in states if each is not state)
            updates = {
                each: values.substituted(loop.updates[each], {state: so_far}) for each in rest
            }
            kept = values.needed_states([counter, loop.state], updates)
            fold = replace(loop.fold, states=kept, result=kept.index(loop.state))
            return replace(loop, fold=fold, updates=updates).value(value.span)
    return None
