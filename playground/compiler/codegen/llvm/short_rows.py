"""Gives each lane a whole row, where rows are too short to spread across the lanes.

The last axis becomes a loop in `main`, between the prologue and the epilogue. A softmax over ten
classes then runs on sixteen rows at once.
"""

from dataclasses import replace

from playground.compiler.analysis.affine import (
    Affine,
    Forms,
    apply,
    counting_up,
    indices_of,
    integer,
)
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.codegen.llvm.slabs import OutputSlab
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOAT, INT
from playground.compiler.schedule.across import FEWEST_TRIPS

# Longer loops run across the lanes, and keep that order of adding in any batch.
_LONGEST, _LONGEST_WITH_PROLOGUE = 7, FEWEST_TRIPS - 1


def suits(module: tree.Module, ranges: Ranges) -> bool:
    """Whether elements read about in their own row, and otherwise only what all rows share."""
    interface = module.interface
    *leading, length = interface.output_shape or (0,)
    if not 1 < length <= (_LONGEST_WITH_PROLOGUE if module.prologue else _LONGEST):
        return False
    loops = (each for each in walk.statements(module.body) if isinstance(each, tree.Loop))
    if any(ranges.counted_to(each) > _LONGEST_WITH_PROLOGUE for each in loops):
        return False
    forms = Forms(module.body, dict(interface.extents))
    coordinates = [Affine.of(tree.Coordinate(axis)) for axis in range(len(leading) + 1)]
    reads_about = False
    for read in walk.expressions(module.body):
        if isinstance(read, tree.Read) and read.indices is not None:
            input_, indices = interface.input(read.input), [forms.of(i) for i in read.indices]
            is_own = [*input_.shape[:-1]] == leading and indices[:-1] == coordinates[:-1]
            if indices and is_own and input_.batched == interface.has_batch:
                reads_about |= indices[-1] != coordinates[-1]
            elif input_.batched or len(indices) > 1:
                return False
    return reads_about


def row_by_row(module: tree.Module) -> tree.Module:
    """Takes a flat module without history. The result's output lacks the last axis."""
    interface, names, span = module.interface, Names.of(module), module.span
    *leading, length = interface.output_shape
    column = tree.Variable(names.fresh("column"), INT)
    slab = OutputSlab(names.fresh("output"), FLOAT, length, integer(length))

    def explicit(value: tree.Expression) -> tree.Expression:
        if isinstance(value, tree.Read):
            value = replace(value, indices=indices_of(value, interface))
        return (
            column if value == tree.Coordinate(len(leading)) else walk.map_operands(value, explicit)
        )

    def change(each: tree.Statement) -> tree.Block:
        match walk.map_own_expressions(each, explicit):
            case tree.SetOutput(value):
                return (tree.Store(tree.Element(slab, column, span), value, each.span),)
            case tree.Accumulate(tree.Variable() as total, value):
                return (tree.Assign(total, apply("+", total, value), each.span),)
            case tree.Accumulate(tree.Element() as total, value):
                return (tree.Store(total, apply("+", total, value), each.span),)
            case other:
                return (other,)

    start = () if interface.adds_to else (tree.DeclareArray(slab, span),)
    row = counting_up(column, integer(0), integer(length), module.main, span)
    main = walk.rewritten((*module.prologue, *start, row, *module.epilogue), change)
    shorter = replace(interface, output_shape=tuple(leading))
    return replace(module, interface=shorter, prologue=(), main=main, epilogue=())
