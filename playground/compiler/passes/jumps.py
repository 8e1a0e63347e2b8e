"""Replaces break, continue and return with flags, leaving control flow that is purely nested.

A SIMD lane cannot jump alone. With flags, which lanes run a statement follows from the conditions
around it, and nothing else.
"""

import functools
from collections.abc import Mapping
from dataclasses import replace

from playground.compiler.errors import Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import BOOL

_Flags = Mapping[str, tree.Variable]  # by the kind of jump that sets each
_Kinds = frozenset[str]


def remove_jumps(module: tree.Module) -> tree.Module:
    remover = _Remover(Names.of(module), module.span)
    functions = tuple(replace(each, body=remover.function(each.body)) for each in module.functions)
    return replace(module, functions=functions, main=remover.function(module.main))


def without_jumps(block: tree.Block, names: Names, span: Span) -> tree.Block:
    """A `return` leaves just this block."""
    return _Remover(names, span).function(block)


def _any_set(flags: _Flags, kinds: _Kinds) -> tree.Expression:
    raised: list[tree.Expression] = [flags[kind] for kind in sorted(kinds)]
    return functools.reduce(tree.either, raised)


def _ends_in_jump(block: tree.Block) -> bool:
    return bool(block) and isinstance(block[-1], tree.Jump)


class _Remover:
    def __init__(self, names: Names, span: Span) -> None:
        self._names = names
        self._span = span

    def _flag(self, name: str) -> tree.Variable:
        return tree.Variable(self._names.fresh(name), BOOL)

    def _cleared(self, flags: _Flags, kind: str, kinds: _Kinds) -> tree.Block:
        return (tree.Declare(flags[kind], tree.FALSE, self._span),) if kind in kinds else ()

    def function(self, body: tree.Block) -> tree.Block:
        flags = {"return": self._flag("returned")}
        block, kinds = self._block(body[:-1] if _ends_in_jump(body) else body, flags)
        return self._cleared(flags, "return", kinds) + block

    def _block(self, block: tree.Block, flags: _Flags) -> tuple[tree.Block, _Kinds]:
        """The block without jumps, and the kinds of jump that could leave it."""
        done: list[tree.Statement] = []
        for position, statement in enumerate(block, start=1):
            if isinstance(statement, tree.Jump):
                done.append(tree.Assign(flags[statement.kind], tree.TRUE, statement.span))
                return tuple(done), frozenset([statement.kind])
            if isinstance(statement, tree.If) and _ends_in_jump(statement.if_true):
                # What follows `if (...) return;` is its else branch, and needs no flag.
                whole = replace(statement, if_false=statement.if_false + block[position:])
                lowered, kinds = self._statement(whole, flags)
                return (*done, *lowered), kinds
            lowered, kinds = self._statement(statement, flags)
            done += lowered
            if kinds:
                rest, later = self._block(block[position:], flags)
                if rest:
                    guard = tree.negation(_any_set(flags, kinds))
                    done.append(tree.If(guard, rest, (), statement.span))
                return tuple(done), kinds | later
        return tuple(done), frozenset()

    def _statement(self, statement: tree.Statement, flags: _Flags) -> tuple[tree.Block, _Kinds]:
        if isinstance(statement, tree.Loop):
            return self._loop(statement, flags)
        if isinstance(statement, tree.If):
            if_true, first = self._block(statement.if_true, flags)
            if_false, second = self._block(statement.if_false, flags)
            return (replace(statement, if_true=if_true, if_false=if_false),), first | second
        return (statement,), frozenset()

    def _loop(self, loop: tree.Loop, outer: _Flags) -> tuple[tree.Block, _Kinds]:
        flags = {**outer, "break": self._flag("broke"), "continue": self._flag("continued")}
        body, kinds = self._block(loop.body, flags)
        if _ends_in_jump(loop.body) and "continue" not in kinds:  # as a switch does: it runs once
            counter = (loop.counter,) if loop.counter else ()
            if loop.condition != tree.TRUE:
                body = (tree.If(loop.condition, body, (), loop.span),)
            return (*self._cleared(flags, "break", kinds), *counter, *body), kinds & {"return"}
        loop = replace(loop, body=self._cleared(flags, "continue", kinds) + body)
        if exits := kinds - {"continue"}:
            left = _any_set(flags, exits)
            loop = replace(
                loop,
                condition=tree.both(tree.negation(left), loop.condition),
                step=tuple(_unless(left, step, loop) for step in loop.step),
            )
        return (*self._cleared(flags, "break", kinds), loop), kinds & {"return"}


def _unless(left: tree.Expression, step: tree.Assign, loop: tree.Loop) -> tree.Assign:
    # Nothing sees the counter after the loop. Left unguarded, it stays the same in every lane.
    if loop.counter and step.variable == loop.counter.variable and not walk.can_fail(step.value):
        return step
    return replace(step, value=tree.Select(left, step.variable, step.value, step.variable.type))
