"""Several axes or counters as one index, in row-major order."""

from collections.abc import Sequence

from playground.compiler.analysis.sizes import bounds, extent, volume
from playground.compiler.ir import values
from playground.compiler.ir.symbolic import as_int, surely
from playground.compiler.ir.values import Axis, Value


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


def in_panels(panel: Value, place: Value, width: int, group: Sequence[Value]) -> dict[Value, Value]:
    """As `unflattened`, for a place in a panel. If it can, only the last member depends on that."""
    *outer, last = group
    if extent(last) % width:
        flat = values.operation("+", scaled(panel, width), place) if extent(panel) != 1 else place
        return unflattened(flat, group)
    found = unflattened(panel, [*outer, own := Axis(extent(last) // width)])
    first = scaled(found.pop(own), width) if own.size != 1 else values.constant(0)
    return found | {last: values.shifted(values.operation("+", place, first), bounds(last)[0])}


def scaled(value: Value, by: int) -> Value:
    if value.number is not None:
        return values.constant(as_int(value.number) * by)
    return values.operation("*", value, values.constant(by))


def at_most(value: Value, limit: int) -> Value:
    is_within = surely(bounds(value)[1] <= limit)
    return value if is_within else values.operation("min", value, values.constant(limit))
