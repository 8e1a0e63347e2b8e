"""Removes the work whose result nothing uses.

That takes away reads that would fail and loops that would never end. So it is for derived code
only, which repeats a forward run that did neither.
"""

from collections import defaultdict
from collections.abc import Callable, Collection
from typing import TypeAlias

from playground.compiler.analysis.effects import Effects, evaluated
from playground.compiler.ir import tree, walk

_Test: TypeAlias = Callable[[tree.Statement], bool]
_ACTING = (
    *(tree.SetOutput, tree.Write, tree.Push, tree.Accumulate),
    *(tree.StoreMemory, tree.Barrier, tree.Assert, tree.Print, tree.Jump),
)


def pruned(
    block: tree.Block, wanted: Collection[tree.Storage] = (), *, is_convergent: bool = False
) -> tree.Block:
    """`wanted` is what later code reads. In convergent code, all lanes reach each shuffle."""
    acts = _acts_in_convergent_code if is_convergent else _acts
    block = _only(block, _Needs(block, wanted, acts).statements)
    block = _Liveness(acts).block(block, set(wanted))
    return _only(block, _Needs(block, wanted, acts).statements)


def _acts_in_convergent_code(statement: tree.Statement) -> bool:
    if isinstance(statement, tree.Declare | tree.Assign):
        return isinstance(statement.value, tree.Pop | tree.Atomic)
    return _acts(statement)


def _acts(statement: tree.Statement) -> bool:
    """Whether it does more than change variables and arrays."""
    if isinstance(statement, tree.Declare | tree.Assign):
        # Other lanes wait for a shuffle or a vote, even if this one drops its result.
        return isinstance(statement.value, tree.Pop | tree.Atomic | tree.Shuffle | tree.Ballot)
    return isinstance(statement, _ACTING)


class _Needs:
    """Ignores order, and so sees that a sum which feeds only itself is of no use."""

    def __init__(self, block: tree.Block, wanted: Collection[tree.Storage], acts: _Test) -> None:
        self._stores: dict[tree.Storage, list[tree.Statement]] = defaultdict(list)
        self._around: dict[int, list[tree.Statement]] = defaultdict(list)
        pending: list[tree.Statement] = []
        for statement in walk.statements(block):
            if stored := walk.stored(statement):
                self._stores[stored].append(statement)
            for inner in walk.inner_statements(statement):
                self._around[id(inner)].append(statement)
            if acts(statement):
                pending.append(statement)
        for each in wanted:
            pending += self._stores.pop(each, ())
        self.statements: set[int] = set()
        while pending:
            statement = pending.pop()
            if id(statement) not in self.statements:
                self.statements.add(id(statement))
                pending += self._around.get(id(statement), ())
                for used in (*walk.used(*evaluated(statement)), walk.stored(statement)):
                    pending += self._stores.pop(used, ()) if used else ()


def _only(block: tree.Block, needed: set[int]) -> tree.Block:
    kept: list[tree.Statement] = []
    for each in block:
        if id(each) not in needed:
            continue
        if isinstance(each, tree.If):
            branches = _only(each.if_true, needed), _only(each.if_false, needed)
            each = tree.If(each.condition, *branches, each.span)
        elif isinstance(each, tree.Loop):
            counter = each.counter if id(each.counter) in needed else None
            step = tuple(step for step in each.step if id(step) in needed)
            each = tree.Loop(counter, each.condition, step, _only(each.body, needed), each.span)
        kept.append(each)
    return tuple(kept)


class _Liveness:
    """Goes backwards, and drops assignments that are overwritten or never read again."""

    def __init__(self, acts: _Test) -> None:
        self._acts = acts
        self._effects = Effects()

    def block(self, block: tree.Block, live: set[tree.Storage]) -> tree.Block:
        """Turns `live` from what is read after the block into what is read from its start on."""
        kept: list[tree.Statement] = []
        for each in reversed(block):
            if isinstance(each, tree.Declare | tree.Assign):
                if each.variable not in live and not self._acts(each):
                    if isinstance(each, tree.Assign):
                        continue
                    each = tree.Declare(each.variable, tree.zero(each.variable.type), each.span)
                live.discard(each.variable)
            elif isinstance(each, tree.If):
                other = set(live)
                branches = self.block(each.if_true, live), self.block(each.if_false, other)
                each = tree.If(each.condition, *branches, each.span)
                live |= other
            elif isinstance(each, tree.Loop):
                live.update(self._effects.of(each).reads)
                counter = [each.counter.variable] if each.counter else []
                body = self.block(each.body, live.union(counter))
                each = tree.Loop(each.counter, each.condition, each.step, body, each.span)
            live.update(walk.used(*evaluated(each)))
            kept.append(each)
        return tuple(reversed(kept))
