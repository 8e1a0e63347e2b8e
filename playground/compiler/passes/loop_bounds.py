"""Turns the guards and breaks that only bound a loop's counter into the loop's own ends."""

import functools
import itertools
import math
from collections.abc import Sequence
from dataclasses import replace

from playground.compiler.analysis import linear, nests
from playground.compiler.analysis.linear import ONE, Form
from playground.compiler.analysis.sizes import bounds, extent
from playground.compiler.ir import sums, values
from playground.compiler.ir.symbolic import as_int, greater, least, most
from playground.compiler.ir.types import INT
from playground.compiler.ir.values import SELECT, Loop, State, Value
from playground.compiler.passes.settling import settled

_LONG = 32  # trips, for a loop to gain from ending early although its lanes then part


def with_unit_step(value: Value, loop: Loop) -> Value | None:
    """Counts the trips, so that a stage has no elements for the values that a counter skips."""
    start, step = loop.starts[loop.counter], loop.fold.step
    sign = 1 if step > 0 else -1
    if not all(linear.is_modest({each: 2}) for each in (start, loop.end, values.constant(step))):
        return None
    ends = (linear.form_of(loop.end), sign), (linear.form_of(start), -sign)
    way = linear.value_of(linear.combined(*ends, ({ONE: 1}, abs(step) - 1)))
    trips = values.operation("/", way, values.constant(abs(step)))
    return _counting_trips(value, loop, start, settled(trips))


def counting_up(value: Value, loop: Loop) -> Value | None:
    """A sum that counts down, where to count its trips instead gives it tiles or a scatter."""
    if loop.fold.step > 0 or not loop.fold.is_sum or loop.end.number is None:
        return None
    new = with_unit_step(value, loop)
    return new if new and (nests.as_contraction(new) or nests.as_scatter(new)) else None


def without_break(value: Value, loop: Loop) -> Value | None:
    """A break that the counter decides makes that trip the last."""
    counter, step = loop.counter, loop.fold.step
    tests = values.conjuncts(loop.goes_on)
    flags = [each.operands[0] for each in tests if each.op == "!"]
    unset = {f: values.FALSE for f, start in loop.starts.items() if start is values.FALSE}
    if len(flags) < len(tests) or not all(each in unset for each in flags):
        return None
    running: dict[Value, Value] = dict.fromkeys(flags, values.FALSE)
    updates = {state: values.substituted(each, running) for state, each in loop.updates.items()}
    start, end = loop.starts[counter], loop.end
    for flag in (each for each in unset if each in running):
        for test in values.conjuncts(updates[flag], holds=False):
            if (last := _first_to_fail(test, loop)) is None:
                return None
            end = _nearer(loop, end, values.shifted(_farther(loop, start, last), step))
    loop = replace(loop, goes_on=values.TRUE, updates=updates)
    return loop.taking(loop.state, is_sum=loop.fold.is_sum).between(start, end, value.span)


def _first_to_fail(test: Value, loop: Loop) -> Value | None:
    """The counter from which on it fails; or at which alone, if that is not before the start."""
    is_equality = test.op == "!" and test.operands[0].op == "=="
    found = _margins(test.operands[0] if is_equality else test, loop) or []
    ahead = [each for each in found if each[loop.counter] * loop.fold.step < 0]
    if len(ahead) != 1 or len(found) != 1 + is_equality:
        return None
    last = _limit(ahead[0], loop.counter)
    if not is_equality:
        return values.shifted(last, loop.fold.step)
    is_met = linear.is_at_most(*(loop.starts[loop.counter], last)[:: loop.fold.step])
    return last if is_met and all(abs(each[loop.counter]) == 1 for each in found) else None


def within_guards(value: Value, loop: Loop) -> Value | None:
    """Leaves out the trips that change nothing, where that changes the loop's cost."""
    first, *others = (_guards(loop.updates[each], each) for each in loop.fold.states[1:])
    common = [each for each in first or [] if all(o is None or each in o for o in others)]
    margins = {test: found for test in common if (found := _margins(test, loop))}
    if not margins:
        return None
    updates = {state: _assuming(each, list(margins)) for state, each in loop.updates.items()}
    every = [each for found in margins.values() for each in found]
    return _within(value, replace(loop, updates=updates), every)


def without_padding(value: Value, loop: Loop) -> Value | None:
    """Leaves out a sum's zeros, as far as the other terms then fall into the same blocks."""
    state, update = loop.state, loop.updates[loop.state]
    is_plain = loop.fold.is_sum and len(loop.fold.states) == 2 and loop.starts[state] is values.ZERO
    if not is_plain or update.op != "+" or update.operands[0] is not state:
        return None
    term = update.operands[1]
    margins = {t: found for t in _guards(term, values.ZERO) or [] if (found := _margins(t, loop))}
    every = [each for found in margins.values() for each in found]
    behind = [each for each in every if each[loop.counter] * loop.fold.step > 0]
    width = _width(loop, every)
    if every and (not behind or most(width) <= 1 or most(extent(loop.counter)) < sums.BLOCK):
        updates = {**loop.updates, state: _assuming(update, list(margins))}
        return _within(value, replace(loop, updates=updates), every)
    start = loop.starts[loop.counter]
    if not every or not _is_narrow(loop, width + sums.BLOCK):
        return None
    (first, end), block = _ends(loop, every), values.constant(sums.BLOCK)
    blocks = values.operation("/", values.operation("-", first, start), block)
    first = values.operation("+", start, values.operation("*", blocks, block))
    return _from_zero(value, loop, first, end, width + sums.BLOCK)


def as_window(value: Value, loop: Loop) -> Value | None:
    """A narrow window that slides counts from its own start, so that its stages are bands."""
    start, width = loop.starts[loop.counter], _width(loop, [])
    return _from_zero(value, loop, start, loop.end, width) if _is_narrow(loop, width) else None


def _within(value: Value, loop: Loop, margins: Sequence[Form]) -> Value | None:
    (start, end), width = _ends(loop, margins), _width(loop, margins)
    if _is_narrow(loop, width):
        return _from_zero(value, loop, start, end, width)
    new, trips = loop.between(start, end, value.span), most(extent(loop.counter))
    is_triangle = start is loop.starts[loop.counter] and all(
        most(extent(_limit(each, loop.counter))) <= 2 * trips for each in margins
    )
    return new if nests.is_scan(new) or (is_triangle and trips >= _LONG) else None


def _is_narrow(loop: Loop, width: float) -> bool:
    return (
        loop.fold.step == 1 and least(width) > 0 and 2 * most(width) <= most(extent(loop.counter))
    )


def _from_zero(value: Value, loop: Loop, start: Value, end: Value, width: float) -> Value:
    """If it can, with fixed trips that the edges only guard: its indices then stay affine."""
    count = values.constant(as_int(width))
    for first in _among("max", start):
        if linear.is_at_most(end, values.operation("+", first, count)):
            edges = [(">=", each) for each in _among("max", start) if each is not first]
            last = values.operation("+", first, count)
            edges += [("<", e) for e in _among("min", end) if not linear.is_at_most(last, e)]
            test = values.all_of(values.compared(op, loop.counter, edge) for op, edge in edges)
            updates = {s: values.select(test, loop.updates[s], s) for s in loop.fold.states[1:]}
            return _counting_trips(value, replace(loop, updates=updates), first, count)
    trips = values.operation("min", values.operation("-", end, start), count)
    return _counting_trips(value, loop, start, settled(trips))


def _among(extreme: str, value: Value) -> list[Value]:
    """Ints of which the value is the "min" or the "max"."""
    form = linear.form_of(value)
    for atom in (each for each in form if each.op == extreme and form[each] == 1):
        rest, options = linear.without(form, atom), map(linear.form_of, atom.operands)
        moved = (linear.value_of(linear.combined((rest, 1), (each, 1))) for each in options)
        return [found for each in moved for found in _among(extreme, each)]
    return [value]


def _counting_trips(value: Value, loop: Loop, start: Value, trips: Value) -> Value:
    trip, zero, rest = State(INT, loop.counter.label), values.constant(0), loop.fold.states[1:]
    trip.counts = zero, trips, 1
    old = values.operation("*", trip, values.constant(loop.fold.step))
    old = values.operation("+", *((start, old) if start.number is None else (old, start)))
    moved = values.renaming({loop.counter: old})
    return Loop(
        replace(loop.fold, states=(trip, *rest), step=1),
        trips,
        moved(loop.goes_on),
        {**loop.starts, trip: zero},
        {trip: values.shifted(trip, 1), **{each: moved(loop.updates[each]) for each in rest}},
    ).value(value.span)


def _guards(value: Value, unchanged: Value) -> list[Value] | None:
    """Tests that all hold wherever the value is not `unchanged`; None if it always is."""

    def both(first: list[Value] | None, second: list[Value] | None) -> list[Value] | None:
        if first is None or second is None:
            return second if first is None else first
        return [each for each in first if each in second]

    @functools.cache
    def of(each: Value) -> list[Value] | None:
        if each is unchanged:
            return None
        if each.op == SELECT:
            sides = (
                None
                if (own := of(side)) is None
                else values.conjuncts(each.operands[0], holds) + own
                for side, holds in zip(each.operands[1:], (True, False), strict=True)
            )
            return both(*sides)
        if (inner := Loop.of(each)) and unchanged in each.free:
            own = _guards(inner.updates[inner.state], inner.state) or []
            fixed = [test for test in own if test.free.isdisjoint(inner.fold.states)]
            return both(of(inner.starts[inner.state]), fixed)
        return []

    return of(value)


def _assuming(value: Value, tests: Sequence[Value]) -> Value:
    known = dict.fromkeys(tests, values.TRUE)
    known |= {each.operands[0]: values.FALSE for each in tests if each.op == "!"}
    known |= {values.compared("!=", *t.operands): values.FALSE for t in tests if t.op == "=="}
    return values.substituted(value, known)


def _margins(test: Value, loop: Loop) -> list[Form] | None:
    """Multiples of the counter plus what is fixed, which are all at least 0 just where it holds."""
    sides = [test := _tamed(test, loop)]
    if test.op == "==":
        sides = [values.compared(name, *test.operands) for name in ("<=", ">=")]
    pending, found = list(map(linear.margin, sides)), []
    for form in pending:
        if form is None or not linear.is_modest(form):
            return None
        moving = [each for each in form if not each.free.isdisjoint(loop.fold.states)]
        if moving == [loop.counter]:
            found.append(form)
        elif len(moving) == 1:
            pending += _opened(form, moving[0]) or [None]
        else:
            return None
    return found


def _tamed(test: Value, loop: Loop) -> Value:
    """The same comparison, in which a fixed int that might be anything is near the other side."""
    if test.op == "!":
        return values.operation("!", _tamed(test.operands[0], loop))
    if test.op not in linear.OPPOSITES or test.operands[0].type != INT:
        return test
    sides = list(test.operands)
    for at, (own, other) in enumerate((test.operands, test.operands[::-1])):
        is_wild = own.free.isdisjoint(loop.fold.states) and not linear.is_modest({own: 1})
        if is_wild and linear.is_modest({other: 1}):
            low, high = bounds(other)
            sides[at] = values.operation("clamp", own, *map(values.constant, (low - 1, high + 1)))
    return values.with_operands(test, sides)


def _opened(form: Form, atom: Value) -> list[Form]:
    """The same as margins of what is inside an absolute value or a quotient."""
    rest, factor = linear.without(form, atom), form[atom]
    if atom.op == "abs" and factor < 0:
        inner = linear.form_of(atom.operands[0])
        return [linear.combined((rest, 1), (inner, sign * factor)) for sign in (1, -1)]
    if atom.op == "/" and abs(factor) == 1 and least(bounds(atom.operands[0])[0]) >= 0:
        inner, by = linear.form_of(atom.operands[0]), as_int(atom.operands[1].number or 0)
        slack = {ONE: by - 1 if factor < 0 else 0}
        return [linear.combined((rest, by), (inner, factor), (slack, 1))] if least(by) > 0 else []
    return []


def _limit(margin: Form, counter: Value) -> Value:
    """The least or the greatest counter for which the margin is at least 0."""
    factor, rest = margin[counter], linear.without(margin, counter)
    size = abs(factor)
    if factor > 0:
        rest = linear.combined((rest, -1), ({ONE: 1}, size - 1))
    lift = greater(-(linear.lowest(rest) // size), 0) * (size > 1)  # as `/` rounds towards zero
    lifted = linear.value_of(linear.combined((rest, 1), ({ONE: 1}, lift * size)))
    return values.shifted(values.operation("/", lifted, values.constant(size)), -lift)


def _nearer(loop: Loop, first: Value, second: Value) -> Value:
    return settled(values.operation("min" if loop.fold.step > 0 else "max", first, second))


def _farther(loop: Loop, first: Value, second: Value) -> Value:
    return settled(values.operation("max" if loop.fold.step > 0 else "min", first, second))


def _ends(loop: Loop, margins: Sequence[Form]) -> tuple[Value, Value]:
    start, end, step = loop.starts[loop.counter], loop.end, loop.fold.step
    for each in margins:
        if each[loop.counter] * step > 0:
            start = _farther(loop, start, _limit(each, loop.counter))
        else:
            end = _nearer(loop, end, values.shifted(_limit(each, loop.counter), step))
    return start, end


def _width(loop: Loop, margins: Sequence[Form]) -> float:
    """The most trips that a rising loop makes within the margins, if its ends move together."""
    if loop.fold.step != 1:
        return math.inf
    counter, start = linear.form_of(loop.counter), loop.starts[loop.counter]
    starts, ends = (map(linear.form_of, _among(*e)) for e in (("max", start), ("min", loop.end)))
    lows = (linear.combined((counter, 1), (each, -1)) for each in starts)
    highs = (linear.combined((each, 1), (counter, -1), ({ONE: 1}, -1)) for each in ends)
    widths = [
        gap.get(ONE, 0) // low[loop.counter] + 1
        for low, high in itertools.permutations([*lows, *highs, *margins], 2)
        if low[loop.counter] > 0 and (gap := linear.combined((low, 1), (high, 1))).keys() <= {ONE}
    ]
    trips = settled(values.operation("-", loop.end, start))
    return min(*widths, math.inf, bounds(trips)[1], key=most)
