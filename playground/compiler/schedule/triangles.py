"""The trips that a tile must make, where each of its rows has terms in only some of them."""

import functools
from collections.abc import Callable, Collection, Sequence

from playground.compiler.analysis import linear
from playground.compiler.analysis.nests import Nest
from playground.compiler.analysis.sizes import bounds, volume
from playground.compiler.ir import values
from playground.compiler.ir.values import Value
from playground.compiler.schedule.indexing import scaled


def trips_of(
    nest: Nest, rows: Sequence[Callable[[Value], Value]], lanes: Collection[Value]
) -> tuple[Value, Value]:
    """The first, and the one after the last. Each of `rows` gives a value as that row has it."""
    counter, inner = nest.counters[0], volume(nest.counters[1:])
    low, high = bounds(counter)
    first, last = whole = values.constant(low), values.constant(high + 1)
    for margin in filter(None, map(linear.margin, (*nest.conditions, *nest.limits))):
        sign, rest = margin.get(counter, 0), linear.without(margin, counter)
        if abs(sign) != 1 or not linear.is_modest(rest):
            continue
        limit = linear.value_of(linear.combined((rest, -sign)))
        if limit.free.isdisjoint({*lanes, *nest.counters}):
            widest = functools.partial(values.operation, "min" if sign > 0 else "max")
            own = functools.reduce(widest, (each(limit) for each in rows))
            if sign > 0:
                first = values.operation("clamp", own, first, whole[1])
            else:
                last = values.operation("clamp", values.shifted(own, 1), whole[0], last)
    return scaled(values.shifted(first, -low), inner), scaled(values.shifted(last, -low), inner)
