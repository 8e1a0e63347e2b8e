"""Builds loops in a value graph, for passes that make their own."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from playground.compiler.errors import Span
from playground.compiler.ir import values
from playground.compiler.ir.types import INT
from playground.compiler.ir.values import Axis, Fold, Loop, State, Value


def counter_over(start: Value, end: Value, step: int = 1) -> State:
    counter = State(INT)
    counter.counts = start, end, step
    return counter


def fold(counter: State, state: State, start: Value, update: Value, *, is_sum: bool) -> Loop:
    """A loop that carries one state."""
    assert counter.counts
    first, end, step = counter.counts
    starts = {counter: first, state: start}
    updates = {counter: values.shifted(counter, step), state: update}
    return Loop(Fold((counter, state), 1, step, is_sum), end, values.TRUE, starts, updates)


def folded_over(
    axes: Sequence[Axis],
    start: Value,
    update: Callable[[Value], Value],
    label: str,
    span: Span | None,
    *,
    is_sum: bool,
) -> Value:
    """The state after an update for each point of the axes, of which the first is outermost."""
    zero = values.constant(0)
    counters = {a: counter_over(zero, values.constant(a.size)) for a in axes if a.size != 1}
    states = [start, *(State(start.type, label) for _ in counters)]
    value = values.substituted(update(states[-1]), {a: counters.get(a, zero) for a in axes})
    for at, counter in reversed(list(enumerate(counters.values()))):
        state = states[at + 1]
        assert isinstance(state, State)
        value = fold(counter, state, states[at], value, is_sum=is_sum).value(span)
    return value


def only_if(condition: Value, rare: Value, usual: Value) -> Value:
    """As a select. But the rare value's loop is not run ahead, though the kernel would run it."""
    if isinstance(rare.op, Fold):
        rare = values.node(replace(rare.op, is_sure=False), rare.operands, rare.type, rare.span)
    return values.select(condition, rare, usual)
