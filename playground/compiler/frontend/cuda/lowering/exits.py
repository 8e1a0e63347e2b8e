"""Jumps that the IR lacks: out of an inlined function, a switch, or the body of a loop."""

from dataclasses import dataclass, field, replace

from playground.compiler.errors import Span
from playground.compiler.frontend.cuda.lowering.builder import Builder
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import BOOL


@dataclass(frozen=True, slots=True, eq=False)
class Exit(tree.Jump):
    region: "Region | None" = None
    before: list[tree.Statement] = field(default_factory=list)  # which may be filled in later


class Region:
    """Statements that can be left early. They become branches, with a flag where one is needed."""

    def __init__(self, builder: Builder, flag_name: str) -> None:
        self._builder, self._flag_name = builder, flag_name
        self._flag: tree.Variable | None = None
        self.is_left = False

    def leave(self) -> list[tree.Statement]:
        """Emits an exit, and gives a list for what is to run just before it."""
        self.is_left = True
        self._builder.emit(exit_ := Exit("return", self._builder.span, self))
        return exit_.before

    def emit(self, block: list[tree.Statement]) -> None:
        statements = self._without_exits(tuple(block), False, True) if self.is_left else block
        if self._flag:
            self._builder.emit(tree.Declare(self._flag, tree.FALSE, self._builder.span))
        self._builder.emit(*statements)

    def _left(self) -> tree.Variable:
        self._flag = self._flag or tree.Variable(self._builder.name(self._flag_name), BOOL)
        return self._flag

    def _is_mine(self, statement: tree.Statement) -> bool:
        return isinstance(statement, Exit) and statement.region is self

    def _without_exits(self, block: tree.Block, in_loop: bool, is_last: bool) -> tree.Block:
        """If it is last, nothing of the region follows the block, or the one loop that it is in."""
        done: list[tree.Statement] = []
        for position, each in enumerate(block, start=1):
            rest, span = block[position:], each.span
            if isinstance(each, Exit) and each.region is self:
                done += each.before
                done += [] if is_last else [tree.Assign(self._left(), tree.TRUE, span)]
                return (*done, *_break(span)) if in_loop else tuple(done)
            self._builder.spend(1)
            if not any(map(self._is_mine, walk.statements((each,)))):
                done.append(each)
            elif isinstance(each, tree.Loop):
                body = self._without_exits(each.body, True, is_last and not (rest or in_loop))
                done.append(replace(each, body=body))
                if not in_loop:
                    return (*done, *self._unless_left(rest, is_last))
                done.append(tree.If(self._left(), _break(span), (), span))
            elif isinstance(each, tree.If):
                if_true, if_false = each.if_true, each.if_false
                if not in_loop and ends_in_jump(if_true):
                    if_false, rest = if_false + rest, ()
                elif not in_loop and ends_in_jump(if_false):
                    if_true, rest = if_true + rest, ()
                ends = is_last and (in_loop or not rest)
                branches = [self._without_exits(own, in_loop, ends) for own in (if_true, if_false)]
                done.append(tree.If(each.condition, branches[0], branches[1], span))
                if not in_loop:
                    return (*done, *self._unless_left(rest, is_last))
        return tuple(done)

    def _unless_left(self, rest: tree.Block, is_last: bool) -> tree.Block:
        if not rest:
            return ()
        stays = tree.negation(self._left())
        return (tree.If(stays, self._without_exits(rest, False, is_last), (), rest[0].span),)


def _break(span: Span) -> tree.Block:
    return (tree.Jump("break", span),)


def ends_in_jump(block: tree.Block | list[tree.Statement]) -> bool:
    """On every path."""
    last = block[-1] if block else None
    if isinstance(last, tree.If):
        return ends_in_jump(last.if_true) and ends_in_jump(last.if_false)
    return isinstance(last, tree.Jump)
