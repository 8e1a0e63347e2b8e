"""Loop interchange for a map: one axis of its domain becomes a loop inside `main`.

Lanes can then run along other axes, as they must to transpose, or where rows are very short.
"""

from collections.abc import Callable
from dataclasses import replace

from playground.compiler.analysis.affine import assignments, counting_up, indices_of, integer
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import INT


def sunk(module: tree.Module, axis: int) -> tree.Module:
    """Takes a flat module that cannot fail, and that sets its output with `SetOutput`."""
    interface, names, span = module.interface, Names.of(module), module.span
    shape = interface.output_shape
    counter = tree.Variable(names.fresh("position"), INT)
    result = tree.Variable(names.fresh("result"), interface.output_type)
    position: list[tree.Expression] = [tree.Coordinate(at) for at in range(len(shape) - 1)]
    position.insert(axis, counter)

    def moved(value: tree.Expression) -> tree.Expression:
        if isinstance(value, tree.Read) and value.indices is None:
            value = replace(value, indices=indices_of(value, interface), in_range=True)
        if isinstance(value, tree.Coordinate):
            return position[value.axis]
        return walk.map_operands(value, moved)

    def change(each: tree.Statement) -> tree.Block:
        each = walk.map_own_expressions(each, moved)
        if isinstance(each, tree.SetOutput):
            return (tree.Assign(result, each.value, each.span),)
        return (each,)

    before, rest = split_invariants(walk.rewritten(module.main, change), lambda _: True)
    start = tree.Declare(result, tree.zero(result.type), span)
    body = start, *rest, tree.Write(tuple(position), result, span)
    loop = counting_up(counter, integer(0), integer(shape[axis]), body, span)
    domain = replace(interface, output_shape=shape[:axis] + shape[axis + 1 :], written_shape=shape)
    return replace(module, interface=domain, main=(*before, loop))


def split_invariants(
    block: tree.Block, may_move: Callable[[tree.Expression], bool]
) -> tuple[tree.Block, tree.Block]:
    """Loop-invariant code motion: the constants that need no variable but each other; the rest."""
    changed = assignments(block)
    moved: dict[tree.Storage, tree.Statement] = {}
    rest = []
    for each in block:
        if (
            isinstance(each, tree.Declare)
            and each.variable not in changed
            and walk.used(each.value) <= moved.keys()
            and may_move(each.value)
        ):
            moved[each.variable] = each
        else:
            rest.append(each)
    return tuple(moved.values()), tuple(rest)
