"""Cuts an adjoint in two, where a costly cotangent goes into its last loop.

With `setOutput(tanh(total))`, or a sum divided by a count, each term of a gather would redo the
element's whole loop. Instead, a first run stores that cotangent for every element.
"""

from dataclasses import replace

from playground.compiler.analysis.affine import assignments
from playground.compiler.analysis.effects import Effects
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import RESULT
from playground.compiler.ir.types import FLOAT
from playground.compiler.passes.dead_code import pruned


def cut_at_seed(adjoint: tree.Module) -> tuple[tree.Module, tree.Module] | None:
    """The first run, and an adjoint that reads its output in place of the kernel's result."""
    effects, changing, main = Effects(), assignments(adjoint.main), adjoint.main
    costly: set[tree.Storage] = set()
    needed: dict[tree.Storage, None] = {}
    for each in main:
        effect = effects.of(each)
        if any(isinstance(inner, tree.Accumulate) for inner in walk.statements((each,))):
            needed |= {read: None for read in effect.reads if read in costly}
        elif isinstance(each, tree.Loop) or not costly.isdisjoint(effect.reads):
            costly.update(effect.writes)
    if len(needed) != 1 or any(isinstance(each, tree.Push) for each in walk.statements(main)):
        return None
    (seed,), span = needed, adjoint.span
    if not isinstance(seed, tree.Variable) or seed.type != FLOAT or seed in changing:
        return None
    at = next(n for n, each in enumerate(main) if walk.stored(each) == seed)
    lead = walk.rewritten(main[: at + 1], lambda s: () if isinstance(s, tree.Accumulate) else (s,))
    first = pruned((*lead, tree.SetOutput(seed, span)))
    stored = tree.Declare(seed, tree.Read(RESULT, None, span), span)
    return (
        replace(adjoint, interface=replace(adjoint.interface, adds_to=()), main=first),
        replace(adjoint, main=pruned((*main[:at], stored, *main[at + 1 :]))),
    )
