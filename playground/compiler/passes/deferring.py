"""Moves some of a module's statements, and all that depend on them, after the others."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from playground.compiler.analysis.affine import counting_up, integer
from playground.compiler.analysis.effects import Effects
from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import BOOL, INT

_Storage = TypeVar("_Storage", bound=tree.Storage)


def deferred(
    module: tree.Module, must_wait: Callable[[tree.Statement], bool]
) -> tuple[tree.Block, tree.Block]:
    """The early statements and the late. `must_wait` need not look at inner statements."""
    deferrer = _Deferrer(module, must_wait)
    early, late = deferrer.block(module.main)
    return (*deferrer.declarations, *early), late


class _Deferrer:
    def __init__(self, module: tree.Module, must_wait: Callable[[tree.Statement], bool]) -> None:
        self._names, self._effects = Names.of(module), Effects()
        self._waiting = {id(each) for each in walk.statements(module.main) if must_wait(each)}
        self._late: set[tree.Storage] = set()
        known = -1
        while known < len(self._late):
            known = len(self._late)
            for each in self._units(module.main):
                self._late.update(self._effects.of(each).writes if self._is_late(each) else ())
        self._last_writer = {
            storage: each
            for each in self._units(module.main)
            for storage in self._effects.of(each).writes
        }
        self._outermost = {walk.stored(each) for each in module.main}
        self._final: set[tree.Storage] = set()  # what late code can read without a copy
        self.declarations: list[tree.Statement] = []

    def _can_be_parted(self, each: tree.Statement) -> bool:
        return (
            isinstance(each, tree.If)
            and id(each) not in self._waiting
            and self._late.isdisjoint(walk.used(each.condition))
        )

    def _units(self, block: tree.Block) -> Iterator[tree.Statement]:
        for each in block:
            yield from (
                self._units(walk.inner_statements(each)) if self._can_be_parted(each) else [each]
            )

    def _is_late(self, each: tree.Statement) -> bool:
        effect = self._effects.of(each)
        return not self._late.isdisjoint(effect.reads | effect.writes) or any(
            id(inner) in self._waiting for inner in walk.statements((each,))
        )

    def block(self, block: tree.Block) -> tuple[tree.Block, tree.Block]:
        early: list[tree.Statement] = []
        late: list[tree.Statement] = []
        for each in block:
            if isinstance(each, tree.If) and self._can_be_parted(each):
                (first, second), test = (
                    map(self.block, (each.if_true, each.if_false)),
                    each.condition,
                )
                if first[1] or second[1]:
                    test = self._declared(tree.Variable("taken", BOOL), each.span)
                    early.append(tree.Assign(test, each.condition, each.span))
                    late.append(tree.If(test, first[1], second[1], each.span))
                early.append(tree.If(test, first[0], second[0], each.span))
            elif self._is_late(each):
                reads = self._effects.of(each).reads
                needed = [s for s in reads if s not in self._late and s not in self._final]
                copies = {s: self._declared(s, each.span) for s in needed}
                early += [self._copying(old, new, each.span) for old, new in copies.items()]
                late += walk.renamed((each,), copies)
            else:
                early.append(each)
                written = self._outermost.intersection(self._effects.of(each).writes)
                self._final.update(s for s in written if s and self._last_writer[s] is each)
        return tuple(early), tuple(late)

    def _declared(self, like: _Storage, span: Span) -> _Storage:
        new = replace(like, name=self._names.fresh(like.name))
        if isinstance(new, tree.Variable):
            self.declarations.append(tree.Declare(new, tree.zero(new.type), span))
        elif isinstance(new, tree.Array):
            self.declarations.append(tree.DeclareArray(new, span))
        return new

    def _copying(self, old: tree.Storage, new: tree.Storage, span: Span) -> tree.Statement:
        if isinstance(old, tree.Variable) and isinstance(new, tree.Variable):
            return tree.Assign(new, old, span)
        assert isinstance(old, tree.Array)
        assert isinstance(new, tree.Array)
        index = tree.Variable(self._names.fresh("entry"), INT)
        target, source = (tree.Element(each, index, span, in_range=True) for each in (new, old))
        body = (tree.Store(target, source, span),)
        return counting_up(index, integer(0), integer(old.length), body, span)
