"""Derives a kernel's adjoint: code that runs once per output element, and adds to gradients."""

from dataclasses import replace

from playground.compiler import limits
from playground.compiler.analysis.effects import Effects
from playground.compiler.derive.adjoint.activity import find_active
from playground.compiler.derive.adjoint.algebra import ZERO
from playground.compiler.derive.adjoint.cotangents import Cotangents, Term
from playground.compiler.derive.adjoint.steps import Splitter
from playground.compiler.derive.adjoint.sweep import Sweeper, Versions
from playground.compiler.errors import CompileError
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOAT
from playground.compiler.passes.dead_code import pruned

__all__ = ["derive_adjoint"]


def derive_adjoint(
    module: tree.Module, inputs: tuple[str, ...], *, for_these_shapes: bool = False
) -> tree.Module:
    """From a flat module. Its prologue is reversed once, in the epilogue."""
    _refuse_deep_loops(module.body, limits.DERIVED_LOOP_NESTING)
    names, span = Names.of(module), module.span
    output = tree.Variable(names.fresh("result"), FLOAT)
    main = tree.Declare(output, ZERO, span), *_with_output_in(output, module.main)
    active = find_active(module.prologue + main, inputs, output)
    splitter = Splitter(names, active, module.prologue + main)
    prologue, main = splitter.block(module.prologue), splitter.block(main)

    extents = dict(module.interface.extents) if for_these_shapes else None
    sweeper = Sweeper(names, active, prologue + main, extents)
    versions: Versions = {}
    row_steps = sweeper.forwards(prologue, versions, frozenset())
    row_arrays = sweeper.cotangent_arrays(prologue)
    steps = sweeper.forwards(main, versions, frozenset())

    dy = tree.Variable(names.fresh("dy"), FLOAT, "dy")
    element, row = Cotangents({}, names.fresh, span), Cotangents({}, names.fresh, span)
    sweeper.rule.shared = set(sweeper.rule.arrays.values())
    element.code += (
        tree.Declare(dy, tree.Read(DY, None, span), span),
        *sweeper.cotangent_arrays(main),
    )
    element.add(output, Term(dy))
    forward = sweeper.backwards(steps, element, to_the_end=False)

    for each in Effects().of_block(main).reads:
        if isinstance(each, tree.Variable) and (term := element.take(each)):
            total = row.new(each, ZERO)
            row.add(each, Term(total))
            element.code.append(tree.Accumulate(total, term.value(), span))
    sums, row.code, sweeper.rule.shared = tuple(row.code), [], set()
    row_forward = sweeper.backwards(row_steps, row, to_the_end=True)

    parts = _pruned_together(
        row_forward + row_arrays + sums, forward + element.close(), row.close()
    )
    interface = module.interface.of_adjoint(inputs)
    return replace(module, interface=interface, prologue=parts[0], main=parts[1], epilogue=parts[2])


def _refuse_deep_loops(block: tree.Block, room: int) -> None:
    for each in block:
        if (left := room - isinstance(each, tree.Loop)) < 0:
            raise CompileError(
                f"loops nest past the limit of {limits.DERIVED_LOOP_NESTING} levels for a derived "
                "gradient; write the gradient by hand",
                each.span,
            )
        _refuse_deep_loops(walk.inner_statements(each), left)


def _with_output_in(output: tree.Variable, block: tree.Block) -> tree.Block:
    def change(each: tree.Statement) -> tree.Block:
        if isinstance(each, tree.SetOutput):
            return (tree.Assign(output, each.value, each.span),)
        return (each,)

    return walk.rewritten(block, change)


def _pruned_together(*blocks: tree.Block) -> list[tree.Block]:
    result: list[tree.Block] = []
    wanted: dict[tree.Storage, None] = {}
    for block in reversed(blocks):
        result.insert(0, pruned(block, wanted))
        effect = Effects().of_block(result[0])
        wanted |= effect.reads | effect.writes
    return result
