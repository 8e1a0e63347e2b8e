"""Finds the counter among what a loop carries."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from playground.compiler import limits
from playground.compiler.analysis.affine import MIRRORED
from playground.compiler.ir import values
from playground.compiler.ir.types import INT
from playground.compiler.ir.values import State, Value


class Count(NamedTuple):
    counter: State
    step: int
    end: Value
    goes_on: Value  # what else the loop tests
    limits: list[Value]  # which must not be huge, or the counter or its end could overflow


def count_of(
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
        if step and (found := _count(state, step, tests, changing, is_capped=is_capped)):
            return found
    return None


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
