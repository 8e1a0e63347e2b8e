"""Scatter-to-gather conversion: from an adjoint, code that runs once per element of a gradient.

The adjoint asks "which elements does this output read?". The gather solves each index for an output
coordinate or a loop counter, and loops over those that are left free.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from playground.compiler.analysis.affine import integer
from playground.compiler.analysis.cost import launch_work
from playground.compiler.derive.gather.solving import NoGatherError
from playground.compiler.derive.gather.transposing import Sizes, Transposer, unnamed
from playground.compiler.ir import tree
from playground.compiler.ir.interface import DY, Interface
from playground.compiler.ir.program import whole

__all__ = ["Sizes", "as_any_gather", "as_gather", "sizes_of", "unnamed"]


def sizes_of(interface: Interface) -> Sizes:
    """As numbers, for its own shapes."""
    shapes = {each.name: each.shape for each in interface.inputs} | {DY: interface.output_shape}
    return {name: tuple(map(integer, shape)) for name, shape in shapes.items()}


def as_gather(adjoint: tree.Module, sizes: Sizes, extents: Mapping[str, int]) -> tree.Module | None:
    """For an adjoint of one input. It is right wherever `sizes` and `extents` are.

    Where all sizes are numbers, it also solves quotients, remainders and loops of any step.
    """
    try:
        return Transposer(adjoint, sizes, extents, may_search=False).by_places()
    except NoGatherError:
        return None


def as_any_gather(adjoint: tree.Module) -> tree.Module:
    """For an adjoint of one input with no `Push`, at its interface's shapes, whatever it costs.

    What cannot be solved is searched for: an element reruns the adjoint for the outputs that might
    add to it, and keeps what they do add there.
    """
    interface = adjoint.interface
    (name,) = interface.adds_to
    if 0 in (*interface.output_shape, *interface.input(name).shape):
        return replace(adjoint, interface=interface.of_gather(name), main=())
    transposer = Transposer(adjoint, sizes_of(interface), dict(interface.extents), may_search=True)
    gathers = [transposer.as_one_search()]
    with suppress(NoGatherError):
        gathers.insert(0, transposer.by_places())
    return min(gathers, key=lambda each: launch_work(whole(each)))
