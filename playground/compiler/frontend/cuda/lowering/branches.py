"""Makes one value of those that several paths give."""

from collections.abc import Callable, Sequence
from typing import cast

from playground.compiler.frontend.cuda.lowering.bits import regrouped
from playground.compiler.frontend.cuda.lowering.builder import Builder
from playground.compiler.frontend.cuda.lowering.numbers import integer, select
from playground.compiler.frontend.cuda.lowering.pointers import PointerCell, Shape
from playground.compiler.frontend.cuda.lowering.values import Leaf, Piece, Pointer, Value
from playground.compiler.frontend.cuda.syntax import Type
from playground.compiler.ir import tree
from playground.compiler.ir.tree import Expression

Path = tuple[list[tree.Statement], Value]  # its statements, and the value at their end


def _aligned(builder: Builder, paths: Sequence[Path], type_: Type) -> list[Value]:
    """The values, in pieces of the same formats."""
    layouts = {
        tuple(Leaf(each.offset, each.format) for each in value)
        for _, value in paths
        if not all(isinstance(each.content, tree.Constant) for each in value)
    }
    leaves = builder.leaves(type_)
    if len(layouts) == 1 and {each.format for each in next(iter(layouts))}.isdisjoint(
        each.format for each in leaves
    ):
        leaves = layouts.pop()
    values = []
    for block, value in paths:
        with builder.capture() as more:
            values.append(regrouped(builder, value, leaves))
        block += more
    return values


def joined(builder: Builder, paths: Sequence[Path], type_: Type) -> Value:
    """Declares variables here, and has each path end by setting them."""
    result = []
    for pieces in zip(*_aligned(builder, paths, type_), strict=True):
        content: Expression | Pointer
        if pieces[0].format:
            content = builder.declare("t", tree.zero(pieces[0].format.scalar))
            pairs = [[(content, cast(Expression, each.content))] for each in pieces]
        else:
            shape = Shape()
            for each in pieces:
                shape = shape.including(cast(Pointer, each.content))
            cell = PointerCell(builder, shape, Pointer((), integer(0)), "t", "")
            pairs = [cell.assignments(cast(Pointer, each.content)) for each in pieces]
            content = cell.pointer()
        for (block, _), own in zip(paths, pairs, strict=True):
            block += [tree.Assign(variable, value, builder.span) for variable, value in own]
        guess = next((each.guess for each in pieces if each.guess), None)
        result.append(Piece(pieces[0].offset, pieces[0].format, content, guess))
    return tuple(result)


def chosen(
    builder: Builder, cases: Sequence[tuple[Expression, Callable[[], Value]]], type_: Type
) -> Value:
    """Runs the first case whose condition holds, or else the last."""
    cases = [*(each for each in cases[:-1] if each[0] != tree.FALSE), cases[-1]]
    if len(cases) == 1 or cases[0][0] == tree.TRUE:
        return cases[0][1]()
    paths: list[Path] = []
    for _, run in cases:
        with builder.capture() as block:
            paths.append((block, run()))
    if type_.kind == "number" and len(paths) == 2:
        first, second = _aligned(builder, paths, type_)
        if len(first) == 1 and not (paths[0][0] or paths[1][0]):
            options = (cast(Expression, each[0].content) for each in (first, second))
            guess = first[0].guess or second[0].guess
            return (Piece(0, first[0].format, select(cases[0][0], *options), guess),)
        paths = [(paths[0][0], first), (paths[1][0], second)]
    value = joined(builder, paths, type_)
    rest = tuple(paths[-1][0])
    for (condition, _), (block, _) in zip(cases[-2::-1], paths[-2::-1], strict=True):
        rest = (tree.If(condition, tuple(block), rest, builder.span),)
    builder.emit(*rest)
    return value
