"""Derives a kernel's adjoint: code that runs once per output element, and adds to gradients."""

from dataclasses import replace

from playground.compiler import limits
from playground.compiler.derive.activity import find_active
from playground.compiler.derive.adjoint.cotangents import Cotangents, Term
from playground.compiler.derive.adjoint.sweep import Sweeper
from playground.compiler.derive.algebra import ZERO
from playground.compiler.derive.steps import Splitter
from playground.compiler.derive.zero_guards import with_narrow_zero_guards
from playground.compiler.errors import CompileError
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOAT
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.history import uses_history

__all__ = ["derive_adjoint", "ready_to_reverse", "refuse_deep_loops"]


def derive_adjoint(
    module: tree.Module, inputs: tuple[str, ...], *, for_these_shapes: bool = False
) -> tree.Module:
    """From a flat module."""
    module = ready_to_reverse(module)
    refuse_deep_loops(module.main)
    names, span = Names.of(module), module.span
    output = tree.Variable(names.fresh("result"), FLOAT)
    main = tree.Declare(output, ZERO, span), *_with_output_in(output, module.main)
    active = find_active(main, inputs, output)
    main = Splitter(names, active, main).block(main)

    extents = dict(module.interface.extents) if for_these_shapes else None
    sweeper = Sweeper(names, active, main, extents)
    steps = sweeper.forwards(main, {}, frozenset())

    dy = tree.Variable(names.fresh("dy"), FLOAT, "dy")
    upstream = tree.Constant(1.0, FLOAT) if module.is_summed else tree.Read(DY, None, span)
    cotangents = Cotangents({}, names.fresh, span)
    cotangents.code += (
        tree.Declare(dy, upstream, span),
        *sweeper.cotangent_arrays(main),
    )
    cotangents.add(output, Term(dy))
    forward = sweeper.backwards(steps, cotangents, to_the_end=False)
    interface = module.interface.of_adjoint(inputs)
    return replace(module, interface=interface, main=pruned(forward + cotangents.close(), {}))


def ready_to_reverse(module: tree.Module) -> tree.Module:
    """Refuses the statements that no reverse sweep follows, and that would pass back zeros."""
    for each in walk.statements(module.main):
        if isinstance(each, tree.Accumulate):
            raise CompileError(
                "a gradient cannot be derived through code that adds into a gradient; write this "
                "section as a gather (#pragma gradient), or remove it to have it derived",
                each.span,
            )
        if uses_history(each):
            raise CompileError(
                "a gradient cannot be derived through push and pop; keep these values in an "
                "array, or remove this section to have it derived",
                each.span,
            )
    return with_narrow_zero_guards(module)


def refuse_deep_loops(block: tree.Block, depth: int = 0) -> None:
    for each in block:
        if (inner := depth + isinstance(each, tree.Loop)) > limits.DERIVED_LOOP_NESTING:
            raise CompileError(
                f"loops nest past the limit of {limits.DERIVED_LOOP_NESTING} levels for a derived "
                "gradient; write the gradient by hand",
                each.span,
            )
        refuse_deep_loops(walk.inner_statements(each), inner)


def _with_output_in(output: tree.Variable, block: tree.Block) -> tree.Block:
    def change(each: tree.Statement) -> tree.Block:
        if isinstance(each, tree.SetOutput):
            return (tree.Assign(output, each.value, each.span),)
        return (each,)

    return walk.rewritten(block, change)
