"""Plans the runs that give derived gradients: gathers where they pay, and one adjoint."""

from collections.abc import Mapping
from dataclasses import dataclass

from playground.compiler.analysis.affine import assignments, count_of
from playground.compiler.analysis.effects import evaluated
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.gather import as_gather, sizes_of
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY
from playground.compiler.ir.program import Launch
from playground.compiler.ir.symbolic import most_elements
from playground.compiler.passes.history import has_history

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
    interface, elements = module.interface, most_elements(module.interface.output_shape)
    sizes = sizes_of(interface)

    def may_gather(name: str) -> bool:
        input_ = interface.input(name)
        return (
            input_.batched == interface.has_batch
            and 0 < elements <= most_elements(input_.shape) * _MOST_OUTPUTS_AN_ELEMENT
        )

    def gather(adjoint: tree.Module) -> Pass | None:
        if len(inputs) > 1 and has_history(adjoint.main):
            return None  # each gather would go through the history again
        found = as_gather(adjoint, sizes, dict(interface.extents))
        if found and _work(found) <= _GATHER_ALLOWANCE * _work(adjoint):
            return Pass(adjoint.interface.adds_to, found)
        return None

    # One adjoint serves several inputs where their gathers would each redo the same work.
    reads = (each for each in walk.expressions(module.main) if isinstance(each, tree.Read))
    is_shared = len(inputs) > 1 and (
        all(each.indices is None for each in reads) or _has_open_ended_loop(module.main)
    )
    candidates = [name for name in inputs if may_gather(name) and not is_shared]
    adjoints = {name: derive_adjoint(module, (name,)) for name in candidates}
    passes = [found for each in adjoints.values() if (found := gather(each))]
    rest = tuple(name for name in inputs if all(each.inputs != (name,) for each in passes))
    if not rest:
        return passes
    if module.is_summed:  # a scatter's gathers would each fetch the cotangent's elements again
        passes, rest = [], inputs
    if len(rest) == 1 and rest[0] in adjoints and not _has_open_ended_loop(module.main):
        return [*passes, Pass(rest, adjoints[rest[0]])]
    return [*passes, Pass(rest, derive_adjoint(module, rest, for_these_shapes=True))]


def gradient_launches(module: tree.Module, gradients: Mapping[str, str], dy: str) -> list[Launch]:
    """`gradients` names the buffer for each wanted input's."""

    def launch(code: tree.Module, kind: str, *writes: str) -> Launch:
        read = {each.input for each in evaluated_reads(code.main)}
        names = (each.name for each in code.interface.inputs)
        reads = ({DY: dy}.get(n, n) if n in read else None for n in names)
        return Launch(code, tuple(reads), writes, kind)

    launches = []
    for each in passes_to_run(module, tuple(gradients)):
        kind = "adjoint" if each.module.interface.adds_to else "gather"
        launches.append(launch(each.module, kind, *(gradients[name] for name in each.inputs)))
    return launches


def evaluated_reads(block: tree.Block) -> list[tree.Read]:
    parts = walk.subexpressions(*(e for s in walk.statements(block) for e in evaluated(s)))
    return [each for each in parts if isinstance(each, tree.Read)]


def _has_open_ended_loop(block: tree.Block) -> bool:
    writes = assignments(block)
    counts = (count_of(s, writes) for s in walk.statements(block) if isinstance(s, tree.Loop))
    return any(count is None or count.has_other_exits for count in counts)


def _work(module: tree.Module) -> float:
    """About how many operations a whole run takes."""
    ranges = Ranges(module, whole_output(module), _GUESSED_TRIPS)
    return most_elements(module.interface.output_shape) * ranges.work(ranges.block(module.main))
