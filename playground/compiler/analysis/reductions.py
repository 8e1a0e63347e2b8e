"""Which sums and extremes are worth cutting into parts."""

from playground.compiler.analysis.extremes import as_extreme
from playground.compiler.analysis.nests import Nest, as_nest
from playground.compiler.analysis.sizes import most_volume
from playground.compiler.ir import sums, values
from playground.compiler.ir.values import Value
from playground.compiler.options import Options


def has_even_blocks(nest: Nest) -> bool:
    """Whether the trip alone says which of a sum's blocks a term is in."""
    return not (nest.conditions or nest.limits or sums.BLOCK % len(nest.terms))


def has_shared_loops(nest: Nest) -> bool:
    """Whether a loop in its terms serves a whole row of trips, and each part would rerun it."""
    found = values.nodes(*nest.terms, *nest.conditions, stop_at=values.is_loop)
    return any(values.is_loop(each) and nest.counters[-1] not in each.free for each in found)


def is_worth_splitting(value: Value, options: Options, *, is_derived: bool = False) -> bool:
    """Whether it is a long reduction with too few elements for all the lanes of all threads."""
    extreme = as_extreme(value)
    nest = extreme.nest if extreme else as_nest(value)
    return (
        nest is not None
        and bool(extreme or is_derived or has_even_blocks(nest))
        and not (nest.limits and not is_derived)
        and not has_shared_loops(nest)
        and most_volume(value.free) < options.fewest_elements
        and options.least_terms_to_share_out
        <= most_volume(nest.counters)
        <= options.largest_stage * 8
    )
