"""The rule for a maximum or a minimum: the one term that attains it gets the cotangent.

Where several tie, or it is NaN, two scans reverse the loop trip by trip. They skip other elements.
"""

import functools
from collections.abc import Callable
from dataclasses import replace

from playground.compiler.analysis.extremes import Extreme
from playground.compiler.analysis.sizes import bounds, extent, most_volume, volume
from playground.compiler.derive.stage_rules.cotangents import ONE, Cotangent, plus, share_of
from playground.compiler.derive.stage_rules.recurrences import Share
from playground.compiler.derive.stage_rules.steps import Steps, in_memory_order
from playground.compiler.ir import values
from playground.compiler.ir.folds import counter_over, fold
from playground.compiler.ir.types import FLOAT
from playground.compiler.ir.values import ZERO, Axis, State, Value
from playground.compiler.schedule.indexing import flattened, unflattened


def has_rule(extreme: Extreme, value: Value, largest_buffer: int) -> bool:
    """Its terms are computed several times, so they must be quick."""
    nest = extreme.nest
    return most_volume({*value.free, *nest.counters}) <= largest_buffer and not any(
        map(values.is_loop, values.nodes(*nest.terms, *nest.conditions, *nest.limits))
    )


def of_extreme(
    value: Value, best: Value, extreme: Extreme, d: Cotangent, steps: Steps
) -> list[Share]:
    """`best` reads what the value comes to."""
    nest, trips = extreme.nest, [Axis(extent(each)) for each in extreme.nest.counters]
    new: dict[Value, Value] = {
        c: values.shifted(own, bounds(c)[0]) for c, own in zip(nest.counters, trips, strict=True)
    }
    term, *tests = map(values.renaming(new), (*nest.terms, *nest.conditions, *nest.limits))

    def attains(each: Value) -> Value:
        return values.compared("==", each, best)

    hits = steps.summed(Cotangent(ONE, (*tests, attains(term))), trips, best, name="ties").whole
    hits = plus(hits, values.select(attains(nest.start), ONE, ZERO))
    is_tied = values.compared("!=", hits, ONE)

    position = Axis(volume(trips) + 1)
    like = values.substituted(term, dict.fromkeys(trips, position))
    axes = in_memory_order({*value.free, position}, like)
    at_trip = functools.partial(_at_trip, [term, values.all_of(tests)], trips)
    shares = _shares(extreme, at_trip, d.whole, axes, position, is_tied, steps)

    def share(of: Value, at: Value) -> Cotangent:
        alone = values.select(attains(of), d.whole, ZERO)
        return Cotangent(values.select(is_tied, values.substituted(shares, {position: at}), alone))

    own = share(term, values.shifted(flattened(trips, trips), 1)).where(tests)
    return [
        Share(term, own, {*value.free, *trips}),
        Share(nest.start, share(nest.start, values.constant(0)), value.free),
    ]


def _at_trip(parts: list[Value], trips: list[Axis], number: Value) -> list[Value]:
    return [values.substituted(each, unflattened(number, trips)) for each in parts]


def _shares(
    extreme: Extreme,
    at_trip: Callable[[Value], list[Value]],
    d: Value,
    axes: list[Axis],
    position: Axis,
    is_wanted: Value,
    steps: Steps,
) -> Value:
    """At position 0 the start's cotangent, and after it those of the terms."""
    state, term, span = State(FLOAT), State(FLOAT), extreme.update.span
    joined = extreme.join(state, term)

    def in_trip(value: Value, otherwise: Value, number: Value, before: Value) -> Value:
        own, exists = at_trip(number)
        chosen = values.substituted(value, {term: own, state: before})
        return values.select(exists, chosen, otherwise)

    counter = counter_over(values.constant(0), position)
    forwards = fold(
        counter, state, extreme.nest.start, in_trip(joined, state, counter, state), is_sum=False
    )
    states = steps.stored_if(is_wanted, "running", axes, forwards.value(span))

    back = counter_over(values.constant(position.size - 1), values.shifted(position, -1), -1)
    carried, share, number = State(FLOAT), State(FLOAT), values.shifted(back, -1)
    before = values.substituted(states, {position: number})
    kept = in_trip(share_of(joined, state, carried), carried, number, before)
    taken = in_trip(share_of(joined, term, carried), ZERO, number, before)
    taken = values.select(values.compared("==", back, values.constant(0)), carried, taken)
    loop = fold(back, carried, d, kept, is_sum=False)
    loop = replace(
        loop, starts={**loop.starts, share: ZERO}, updates={**loop.updates, share: taken}
    )
    return steps.stored_if(is_wanted, "shares", axes, loop.taking(share).value(span))
