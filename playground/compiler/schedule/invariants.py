"""Moves the float arithmetic that a whole row shares out of `main`, into a prologue that exists.

In an adjoint it also divides by such a value with its reciprocal, which may change the last bits.
That is done only on the way back: the forward values decide branches, and must stay as they were.
"""

from dataclasses import replace

from playground.compiler.analysis.affine import apply, assignments, compare
from playground.compiler.errors import Reversed
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOAT

_STEADY = (tree.Constant, tree.Uniform, tree.Extent, tree.Apply, tree.Select)
# A divisor so small that its reciprocal might overflow is scaled up first, and so is the quotient.
_TINY, _SCALE, _ONE = (tree.Constant(each, FLOAT) for each in (2.0**-100, 2.0**64, 1.0))


def with_invariants_lifted(module: tree.Module) -> tree.Module:
    """Takes a flat module."""
    if not module.prologue:
        return module
    names, changing = Names.of(module), assignments(module.main)
    shared = (each.variable for each in module.prologue if isinstance(each, tree.Declare))
    steady: dict[tree.Expression, tree.Expression] = {v: v for v in shared if v not in changing}
    lifted: dict[tree.Variable, tree.Expression] = {}

    def is_steady(value: tree.Expression) -> bool:
        return all(isinstance(e, _STEADY) or e in steady for e in walk.subexpressions(value))

    def lift(value: tree.Expression) -> tree.Expression:
        value = walk.substituted(value, steady)
        if not walk.operands(value):
            return value
        variable = tree.Variable(names.fresh("shared"), value.type)
        lifted[variable], steady[variable] = value, variable
        return variable

    def change(statement: tree.Statement) -> tree.Block:
        may_round = bool(module.interface.adds_to) and isinstance(statement.span, Reversed)

        def changed(value: tree.Expression) -> tree.Expression:
            if value.type == FLOAT and is_steady(value):
                return lift(value)
            match value := walk.map_operands(value, changed):
                case tree.Apply("/", (top, bottom)) if (
                    may_round and bottom.type == FLOAT and bottom in steady
                ):
                    is_tiny = compare("<", apply("abs", bottom), _TINY)
                    scale = lift(tree.Select(is_tiny, _SCALE, _ONE, FLOAT))
                    reciprocal = lift(apply("/", _ONE, apply("*", bottom, scale)))
                    return apply("*", apply("*", top, reciprocal), scale)
            return value

        statement = walk.map_own_expressions(statement, changed)
        match statement:
            case tree.Declare(variable, value) if variable not in changing and value in steady:
                steady[variable] = steady[value]
        return (statement,)

    main = walk.rewritten(module.main, change)
    declarations = (tree.Declare(each, value, module.span) for each, value in lifted.items())
    return replace(module, prologue=(*module.prologue, *declarations), main=main)
