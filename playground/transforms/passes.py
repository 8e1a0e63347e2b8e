"""Plans the runs that give derived gradients: gathers where they pay, and one adjoint."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from playground.language import tree, walk
from playground.language.interface import DY
from playground.transforms.adjoint import derive_adjoint
from playground.transforms.affine import integer
from playground.transforms.gather import Sizes, as_gather
from playground.transforms.ranges import Ranges, whole_output

_GUESSED_TRIPS = 100
# A gather's lanes load side by side where an adjoint's add, so it may do this much more work.
_GATHER_ALLOWANCE = 2.5
# An element that sums more is better off in an adjoint, which has more threads and float64.
_MOST_OUTPUTS_AN_ELEMENT = 1024


@dataclass(frozen=True)
class Pass:
    """A gather's output is the gradient of its one input. An adjoint adds to several."""

    inputs: tuple[str, ...]
    module: tree.Module


def passes_to_run(module: tree.Module, inputs: tuple[str, ...]) -> list[Pass]:
    """From a flat module, for its interface's shapes."""
    interface = module.interface
    sizes = {each.name: tuple(map(integer, each.shape)) for each in interface.inputs}
    sizes[DY] = tuple(map(integer, interface.output_shape))
    has_batch = any(each.batched for each in interface.inputs)

    def may_gather(name: str) -> bool:
        input_ = interface.input(name)
        most_outputs = math.prod(input_.shape) * _MOST_OUTPUTS_AN_ELEMENT
        return (
            not module.prologue
            and input_.batched == has_batch
            and 0 < math.prod(interface.output_shape) <= most_outputs
        )

    def gather(adjoint: tree.Module) -> tree.Module | None:
        found = as_gather(adjoint, sizes, dict(interface.extents))
        return found if found and _work(found) <= _GATHER_ALLOWANCE * _work(adjoint) else None

    return _passes(module, inputs, [name for name in inputs if may_gather(name)], gather)


def passes_to_print(module: tree.Module, inputs: tuple[str, ...], sizes: Sizes) -> list[Pass]:
    """From a flat module, for all shapes that have these sizes."""
    return _passes(module, inputs, list(inputs), lambda adjoint: as_gather(adjoint, sizes, {}))


def _passes(
    module: tree.Module,
    inputs: tuple[str, ...],
    candidates: list[str],
    gather: Callable[[tree.Module], tree.Module | None],
) -> list[Pass]:
    adjoints = {(name,): derive_adjoint(module, (name,)) for name in candidates}
    passes = [Pass(names, found) for names, each in adjoints.items() if (found := gather(each))]
    rest = tuple(name for name in inputs if all(each.inputs != (name,) for each in passes))
    if rest:
        known: dict[tuple[str, ...], tree.Module] = dict(adjoints.items())
        passes.append(Pass(rest, known.get(rest) or derive_adjoint(module, rest)))
    return passes


def _work(module: tree.Module) -> float:
    """About how many operations a whole run takes."""
    ranges = Ranges(module, whole_output(module))

    def cost(block: tree.Block) -> float:
        total = 0.0
        for each in block:
            trips = ranges.most_trips(each) if isinstance(each, tree.Loop) else 1
            own = sum(1 for _ in walk.subexpressions(*walk.own_expressions(each)))
            inner = cost(walk.inner_statements(each))
            total += (_GUESSED_TRIPS if trips > 2**30 else trips) * (own + inner)
        return total

    return math.prod(module.interface.output_shape) * cost(ranges.block(module.main))
