"""Finds the counter among what a loop carries."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from playground.compiler import limits
from playground.compiler.analysis import linear
from playground.compiler.analysis.affine import MIRRORED
from playground.compiler.ir import values
from playground.compiler.ir.types import INT
from playground.compiler.ir.values import Axis, State, Value

_MOST_AHEAD = 2**20  # of the counter, for what is tested: more could overflow


class Count(NamedTuple):
    counter: State
    step: int
    end: Value
    goes_on: Value  # what else the loop tests
    limits: list[Value]  # which must not be huge, or the counter or its end could overflow


def count_of(
    starts: Mapping[State, Value],
    updates: Mapping[State, Value],
    tests: Sequence[Value],
    changing: Collection[Value],
    *,
    is_capped: bool,
) -> Count | None:
    """With `is_capped`, an end beyond any tensor is brought nearer, where it cannot overflow."""
    for state, update in updates.items():
        if state.type != INT or update.op != "+" or update.operands[0] is not state:
            continue
        step = int(update.operands[1].number or 0)
        own = [_as_inequality(each, state, starts[state], step) for each in tests]
        if step and (found := _count(state, step, own, changing, is_capped=is_capped)):
            return found
    return None


def _as_inequality(test: Value, state: State, start: Value, step: int) -> Value:
    """`i != n`, where the counter is sure to meet it."""
    if test.op != "!=" or abs(step) != 1 or state not in test.operands:
        return test
    end = test.operands[test.operands[0] is state]
    # The counters of the loops around have no bounds yet.
    is_known = all(isinstance(each, Axis) for each in start.free | end.free)
    is_met = is_known and linear.is_at_most(*(start, end)[::step])
    return values.compared("<" if step > 0 else ">", state, end) if is_met else test


def _count(
    state: State, step: int, tests: Sequence[Value], changing: Collection[Value], *, is_capped: bool
) -> Count | None:
    nearer, farther, sign = ("min", "max", 1) if step > 0 else ("max", "min", -1)
    ends, others, limits_ = [], [], list[Value]([state])
    for test in tests:
        name, sides = test.op, test.operands
        if isinstance(name, str) and name in MIRRORED and sides[1] is state:
            name, sides = MIRRORED[name], sides[::-1]
        is_ahead = name in (("<", "<=") if step > 0 else (">", ">="))
        if is_ahead and sides[0].op == "+" and sides[0].operands[0] is state:
            by = int(sides[0].operands[1].number or 0)
            if 0 < abs(by) <= _MOST_AHEAD and sides[1].free.isdisjoint(changing):
                limits_.append(sides[1])
                sides = state, values.shifted(sides[1], -by)
        if not (is_ahead and sides[0] is state and sides[1].free.isdisjoint(changing)):
            others.append(test)
        elif name in ("<", ">"):
            ends.append(sides[1])
        elif is_capped:
            cap = values.constant(sign * (limits.TENSOR_ELEMENTS + 1))
            ends.append(values.shifted(values.operation(nearer, sides[1], cap), sign))
        else:
            ends.append(values.shifted(sides[1], sign))
            limits_.append(values.operation(farther, sides[1], state))
    if not ends:
        return None
    end = ends[0]
    for each in ends[1:]:
        end = values.operation(nearer, end, each)
    return Count(state, step, end, values.all_of(others), limits_)


def is_trip(count: Count, start: Value) -> Value:
    """Whether the loop makes a trip with the counter's value."""
    counter, step = count.counter, count.step
    tests = [
        values.compared(">=" if step > 0 else "<=", counter, start),
        values.compared("<" if step > 0 else ">", counter, count.end),
        count.goes_on,
    ]
    if abs(step) > 1:
        past = values.operation("-", counter, start)
        past = values.operation("%", past, values.constant(abs(step)))
        tests.append(values.compared("==", past, values.constant(0)))
    return values.all_of(tests)
