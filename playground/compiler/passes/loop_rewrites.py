"""Rewrites of loops in a value graph, which let splitting find more."""

import functools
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
        so_far = replace(loop, fold=Fold(needed, 1, loop.fold.step, False)).value(value.span)
        # It will stand inside its own loop, and perhaps inside the loops that it has in it.
        so_far = _with_fresh_states(so_far)
        so_far = values.with_operands(so_far, (counter, *so_far.operands[1:]))
        if volume(so_far.free - {counter}) * _LEAST_SHARING <= volume(value.free):
            rest = tuple(each for each in states if each is not state)
            updates = {
                each: values.substituted(loop.updates[each], {state: so_far}) for each in rest
            }
            kept = values.needed_states([counter, loop.state], updates)
            fold = replace(loop.fold, states=kept, result=kept.index(loop.state))
            return replace(loop, fold=fold, updates=updates).value(value.span)
    return None


def _with_fresh_states(root: Value) -> Value:
    """The same value, with none of its loops' states in common with any other."""
    folds = [each.op for each in values.nodes(root) if isinstance(each.op, Fold)]
    fresh = {each: State(each.type, each.label) for fold in folds for each in fold.states}
    for old, new in fresh.items():
        new.counts = old.counts  # the same bounds, so that both share their stages

    @functools.cache
    def copy(value: Value) -> Value:
        if isinstance(value, State) or not value.operands:
            return fresh.get(value, value) if isinstance(value, State) else value
        op = value.op
        if isinstance(op, Fold):
            op = replace(op, states=tuple(fresh[each] for each in op.states))
        new = values.node(op, [copy(each) for each in value.operands], value.type, value.span)
        new.label = value.label
        return new

    return copy(root)
