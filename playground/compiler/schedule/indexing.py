"""Several axes or counters as one index, in row-major order."""

from collections.abc import Sequence

from playground.compiler.analysis.sizes import bounds, extent, volume
from playground.compiler.ir import values
from playground.compiler.ir.values import Value


def flattened(offsets: Sequence[Value], group: Sequence[Value]) -> Value:
    """Each offset counts from the lowest value of its member of the group."""
    flat, *rest = offsets or [values.constant(0)]
    for offset, member in zip(rest, group[1:], strict=True):
        flat = values.operation("+", scaled(flat, extent(member)), offset)
    return flat


def unflattened(flat: Value, group: Sequence[Value]) -> dict[Value, Value]:
    """The value of each member."""
    found = {}
    for at, member in enumerate(group):
        offset = values.operation("/", flat, values.constant(volume(group[at + 1 :])))
        if at:
            offset = values.operation("%", offset, values.constant(extent(member)))
        found[member] = values.shifted(offset, bounds(member)[0])
    return found


def scaled(value: Value, by: int) -> Value:
    return values.operation("*", value, values.constant(by))


def at_most(value: Value, limit: int) -> Value:
    is_within = bounds(value)[1] <= limit
    return value if is_within else values.operation("min", value, values.constant(limit))
