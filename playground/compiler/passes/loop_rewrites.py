"""Rewrites of loops in a value graph, which let splitting find more."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import replace

from playground.compiler.analysis.sizes import bounds, extent, volume, widest_gap
from playground.compiler.ir import values
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.ir.values import SELECT, Fold, Loop, State, Value

_LEAST_SHARING = 8  # how many elements must have a recurrence in common for it to be taken out


def with_simpler_loops(root: Value) -> Value:
    def change(value: Value) -> Value | None:
        loop = Loop.of(value)
        if not loop or loop.goes_on is not values.TRUE or abs(loop.fold.step) != 1:
            return None
        new = _without_search(loop) or _from_zero(value, loop) or _without_shared_state(value, loop)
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
    return _renewed([chosen], {loop.counter: trip, loop.state: loop.starts[loop.state]})[0]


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
        (so_far,) = _renewed([so_far], {})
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


def _from_zero(value: Value, loop: Loop) -> Value | None:
    """A narrow window that slides counts from its own start, so that its stages are bands."""
    counter, start = loop.counter, loop.starts[loop.counter]
    width = widest_gap(start, loop.end)
    if loop.fold.step != 1 or loop.state is counter or not 0 < 2 * width <= extent(counter):
        return None
    offset, zero = State(INT, counter.label), values.constant(0)
    end = values.operation(
        "min", values.operation("-", loop.end, start), values.constant(int(width))
    )
    offset.counts = zero, end, 1
    rest = loop.fold.states[1:]
    updates = _renewed(
        [loop.updates[each] for each in rest], {counter: values.operation("+", start, offset)}
    )
    return Loop(
        replace(loop.fold, states=(offset, *rest)),
        end,
        values.TRUE,
        {**loop.starts, offset: zero},
        {offset: values.shifted(offset, 1), **dict(zip(rest, updates, strict=True))},
    ).value(value.span)


def _renewed(roots: Sequence[Value], new: Mapping[Value, Value]) -> list[Value]:
    """Substitutes, and gives the loops inside states of their own, with bounds to match."""
    folds = [each.op for each in values.nodes(*roots) if isinstance(each.op, Fold)]
    free = frozenset().union(*(each.free for each in roots))
    fresh = {s: State(s.type, s.label) for fold in folds for s in fold.states if s not in free}

    @functools.cache
    def copy(value: Value) -> Value:
        if not value.operands:
            return (fresh.get(value) if isinstance(value, State) else None) or new.get(value, value)
        op = value.op
        if isinstance(op, Fold):
            op = replace(op, states=tuple(fresh.get(each, each) for each in op.states))
        made = values.rebuilt(op, [copy(each) for each in value.operands], value.type, value.span)
        made.label = made.label or value.label * bool(made.operands)
        return made

    for old, state in fresh.items():
        if old.counts:
            state.counts = copy(old.counts[0]), copy(old.counts[1]), old.counts[2]
    return list(map(copy, roots))
