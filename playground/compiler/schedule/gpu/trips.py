"""A nest's trips by number, so that any thread can compute any of them."""

from collections.abc import Sequence

from playground.compiler import limits
from playground.compiler.analysis.nests import Nest
from playground.compiler.analysis.sizes import extent, most_volume, volume
from playground.compiler.ir import sums, values
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.values import Load, Value
from playground.compiler.schedule.indexing import at_most, unflattened


def can_number(nest: Nest, longest_axis: int) -> bool:
    """Whether it is no great waste to visit every trip that any element could make."""
    for loop in nest.loops:
        moving = sum(extent(each) != 1 for each in (loop.starts[loop.counter], loop.end))
        if moving == 2 or (moving and most(extent(loop.counter)) > longest_axis):
            return False
    return most_volume(nest.counters) * len(nest.terms) <= limits.TENSOR_ELEMENTS


def tests_of(nest: Nest) -> list[Value]:
    """All that must hold for a numbered trip to have terms."""
    return [*nest.conditions, *nest.limits]


def has_blocks_by_number(nest: Nest) -> bool:
    """Whether a term's number says which block of the sum it is in: only the last are left out."""
    outermost = nest.loops[0]
    ends_early = values.compared("<", outermost.counter, outermost.end)
    return most_volume(nest.counters) * len(nest.terms) <= sums.BLOCK or all(
        each is ends_early or each.free.isdisjoint(nest.counters) for each in tests_of(nest)
    )


def members(number: Value, group: Sequence[Value]) -> dict[Value, Value]:
    """The axes or counters at a row-major position. Past the end, those at the last."""
    return unflattened(at_most(number, volume(group) - 1), group)


def reads_along(counter: Value, *roots: Value) -> bool:
    """Whether the largest read moves along memory as the counter does."""
    loads = [each for each in values.nodes(*roots) if isinstance(each.op, Load)]
    largest = max(loads, key=lambda each: most_volume(each.free), default=counter)
    indices = [each for each in largest.operands if extent(each) != 1]
    return bool(indices) and counter in indices[-1].free
