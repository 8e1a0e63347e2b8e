"""Moves the work that a whole row shares into the prologue.

People write softmax with a loop over the row in every element. Once that loop has moved, the
kernel and its gradient are linear in the row's length. No result changes, and no error either.
"""

from dataclasses import dataclass, replace

from playground.compiler.analysis.effects import ACTS, Effects
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import BOOL

# Shorter rows are better off with their elements side by side in one vector.
_SHORTEST_ROW = 8
# What no element may turn out to need moves only if it is cheap: so many operations an element.
_MOST_WORK_ON_SPEC = 512


def hoist_rows(module: tree.Module, shortest_row: int = _SHORTEST_ROW) -> tree.Module:
    """Takes a flat module, and leaves it alone unless a loop or an array would move."""
    interface = module.interface
    if (
        interface.output_shape[-1:] < (shortest_row,)
        or any(0 in each.shape for each in interface.inputs)
        or not _is_heavy(module.main)
    ):
        return module
    staying: set[tree.Storage] = set()
    while True:
        hoister = _Hoister(module, staying)
        main = hoister.block(module.main, {}, _Context(tree.TRUE, True))
        if not hoister.torn:
            break
        staying |= hoister.torn
    prologue = tuple(hoister.prologue)
    return replace(module, prologue=prologue, main=main) if _is_heavy(prologue) else module


def _is_heavy(block: tree.Block) -> bool:
    return any(isinstance(each, tree.Loop | tree.DeclareArray) for each in walk.statements(block))


@dataclass(frozen=True)
class _Context:
    guard: tree.Expression  # the conditions around, as far as the whole row agrees on them
    is_certain: bool  # whether there are no others, so that every element would come here


class _Hoister:
    """`shared` maps what has the same value along the row to where the prologue keeps that value.

    `main` keeps its own variables, which are set from those copies. Arrays are not copied: one
    that would be needed on both sides is `torn`, and stays in the next attempt.
    """

    def __init__(self, module: tree.Module, staying: set[tree.Storage]) -> None:
        self._interface = module.interface
        self._last_axis = len(module.interface.output_shape) - 1
        self._staying = staying
        self._names = Names.of(module)
        self._effects = Effects()
        self._ranges = Ranges(module, whole_output(module))
        self._is_own: dict[int, tuple[tree.Statement, bool]] = {}
        self._read_by_main: set[tree.Storage] = set()
        self._may_have_failed = False
        self.prologue: list[tree.Statement] = []
        self.torn: set[tree.Storage] = set()

    def block(
        self, block: tree.Block, shared: dict[tree.Storage, tree.Storage], context: _Context
    ) -> tree.Block:
        kept: list[tree.Statement] = []
        for statement in block:
            if self._can_move(statement, shared, context):
                kept += self._move(statement, shared, context.guard)
            else:
                kept.append(self._keep(statement, shared, context))
        return tuple(kept)

    def _can_move(
        self, statement: tree.Statement, shared: dict[tree.Storage, tree.Storage], context: _Context
    ) -> bool:
        effect = self._effects.of(statement)
        overwrites = isinstance(statement, tree.Declare | tree.Assign | tree.DeclareArray)
        if (
            not shared.keys() >= effect.reads.keys()
            or not (overwrites or shared.keys() >= effect.writes.keys())
            or not self._staying.isdisjoint(effect.writes)
            or self._belongs_to_element(statement)
        ):
            return False
        can_fail, may_be_long = self._risks(statement)
        return (context.is_certain and not self._may_have_failed) or not (can_fail or may_be_long)

    def _belongs_to_element(self, statement: tree.Statement) -> bool:
        if id(statement) not in self._is_own:
            inner = walk.inner_statements(statement)
            self._is_own[id(statement)] = (
                statement,  # kept, so that no other takes its id
                isinstance(statement, ACTS)
                or self._differs(*walk.own_expressions(statement))
                or any(map(self._belongs_to_element, inner)),
            )
        return self._is_own[id(statement)][1]

    def _differs(self, *expressions: tree.Expression) -> bool:
        return any(
            isinstance(part, tree.Pop)
            or (isinstance(part, tree.Coordinate) and part.axis == self._last_axis)
            or (
                isinstance(part, tree.Read)
                and part.indices is None
                and self._last_axis in self._interface.broadcast_axes(part.input)
            )
            for part in walk.subexpressions(*expressions)
        )

    def _risks(self, statement: tree.Statement) -> tuple[bool, bool]:
        """Whether it could fail, and whether it could run long, whatever guards it."""
        marked = self._ranges.block((statement,))
        raises = self._interface.out_of_bounds == "raise"
        return (
            any(
                walk.fails_itself(each) and (raises or isinstance(each, tree.Pop))
                for each in walk.expressions(marked)
            ),
            self._ranges.work(marked) > _MOST_WORK_ON_SPEC * self._interface.output_shape[-1],
        )

    def _move(
        self,
        statement: tree.Statement,
        shared: dict[tree.Storage, tree.Storage],
        guard: tree.Expression,
    ) -> tree.Block:
        span = statement.span
        if isinstance(statement, tree.DeclareArray):
            shared[statement.array] = statement.array
            self.prologue.append(statement)
            return ()
        if isinstance(statement, tree.Declare | tree.Assign):
            value = _guarded(walk.substituted(statement.value, shared), guard)
            shared[statement.variable] = copy = self._declare(statement.variable, value, statement)
            return (replace(statement, value=copy),)
        updates = []
        for each in self._effects.of(statement).writes:
            if isinstance(each, tree.Variable):
                shared[each] = copy = self._declare(each, walk.substituted(each, shared), statement)
                updates.append(tree.Assign(each, copy, span))
            elif each in self._read_by_main:
                self.torn.add(each)
        moved = walk.renamed((statement,), shared)
        self.prologue += moved if guard == tree.TRUE else [tree.If(guard, moved, (), span)]
        return tuple(updates)

    def _declare(
        self, like: tree.Variable, value: tree.Expression, origin: tree.Statement
    ) -> tree.Variable:
        variable = replace(like, name=self._names.fresh(like.name))
        self.prologue.append(tree.Declare(variable, value, origin.span))
        return variable

    def _keep(
        self, statement: tree.Statement, shared: dict[tree.Storage, tree.Storage], context: _Context
    ) -> tree.Statement:
        if isinstance(statement, tree.If):
            kept: tree.Statement = self._split(statement, shared, context)
        else:
            kept, effect = statement, self._effects.of(statement)
            self._may_have_failed |= self._risks(statement)[0]
            self._read_by_main.update(effect.reads)
            self.torn.update(w for w in effect.writes if isinstance(w, tree.Array) and w in shared)
        for each in self._effects.of(statement).writes:
            if isinstance(each, tree.Variable):
                shared.pop(each, None)
        return kept

    def _split(
        self, statement: tree.If, shared: dict[tree.Storage, tree.Storage], context: _Context
    ) -> tree.If:
        test = tree.Declare(tree.Variable("", BOOL), statement.condition, statement.span)
        contexts = [replace(context, is_certain=False)] * 2
        if self._can_move(test, shared, context):
            value = _guarded(walk.substituted(test.value, shared), context.guard)
            taken = self._declare(tree.Variable("taken", BOOL), value, statement)
            contexts = [
                replace(context, guard=self._declare(taken, both, statement))
                for both in (tree.both(context.guard, c) for c in (taken, tree.negation(taken)))
            ]
        else:
            self._may_have_failed |= self._risks(test)[0]
        self._read_by_main.update(walk.used(statement.condition))
        for each in self._effects.of(statement).writes:
            if isinstance(each, tree.Array) and each in shared:
                self.torn.add(each)
        if_true = self.block(statement.if_true, dict(shared), contexts[0])
        if_false = self.block(statement.if_false, dict(shared), contexts[1])
        return tree.If(statement.condition, if_true, if_false, statement.span)


def _guarded(value: tree.Expression, guard: tree.Expression) -> tree.Expression:
    if guard == tree.TRUE or not walk.can_fail(value):
        return value
    return tree.Select(guard, value, tree.zero(value.type), value.type)
