"""Turns pushes and pops into an array and a depth, so that back ends need know only arrays."""

from dataclasses import replace

from playground.compiler.analysis.affine import apply, integer
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import INT, Scalar


def lower_history(module: tree.Module, capacity: int) -> tree.Module:
    if not has_history(module.main):
        return module
    stacks = _Stacks(Names.of(module), capacity)
    main = stacks.lowered(module.main)
    return replace(module, main=(*stacks.start, *main))


def has_history(block: tree.Block) -> bool:
    return any(map(uses_history, walk.statements(block)))


def uses_history(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.Push) or (
        isinstance(statement, tree.Declare | tree.Assign) and isinstance(statement.value, tree.Pop)
    )


class _Stacks:
    def __init__(self, names: Names, capacity: int) -> None:
        self._names = names
        self._capacity = capacity
        self._stacks: dict[Scalar, tuple[tree.Stack, tree.Variable]] = {}
        self.start: list[tree.Statement] = []

    def lowered(self, block: tree.Block) -> tree.Block:
        return walk.rewritten(_without_pops_in_headers(block), self._statement)

    def _statement(self, statement: tree.Statement) -> tree.Block:
        if not uses_history(statement):
            return (statement,)
        (value,), span = walk.own_expressions(statement), statement.span
        if value.type not in self._stacks:
            name, size = self._names.fresh(f"{value.type}_history"), integer(self._capacity)
            stack = tree.Stack(name, value.type, self._capacity, size)
            depth = tree.Variable(self._names.fresh(f"{value.type}_depth"), INT)
            self._stacks[value.type] = stack, depth
            self.start += tree.DeclareArray(stack, span), tree.Declare(depth, integer(0), span)
        stack, depth = self._stacks[value.type]
        if isinstance(value, tree.Pop):
            top = tree.Element(stack, depth, value.span)
            down = tree.Assign(depth, apply("-", depth, integer(1)), span)
            return down, walk.map_own_expressions(statement, lambda _: top)
        up = tree.Assign(depth, apply("+", depth, integer(1)), span)
        return tree.Store(tree.Element(stack, depth, span), value, span), up


def _without_pops_in_headers(block: tree.Block) -> tree.Block:
    def change(each: tree.Statement) -> tree.Block:
        if isinstance(each, tree.Loop) and each.counter and uses_history(each.counter):
            return each.counter, replace(each, counter=None)
        return (each,)

    return walk.rewritten(block, change)
