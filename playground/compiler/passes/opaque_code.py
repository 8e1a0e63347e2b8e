"""Prepares the statements that a value graph takes whole."""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.analysis.affine import compare, indices_of, integer
from playground.compiler.analysis.effects import Effects
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.types import BOOL, FLOAT, INT


class Closed(NamedTuple):
    """Statements as `values.Code` has them."""

    block: tree.Block
    coordinates: dict[tree.Variable, int]  # the axis that each stands for
    # Each read's input, and those of its indices that the block does not change.
    reads: list[tuple[tree.Read, list[tree.Expression | None]]]


def closed(block: tree.Block, interface: Interface) -> Closed:
    changing = {*Effects().of_block(block).writes, *walk.declared(block)}
    coordinates: dict[tree.Variable, int] = {}
    reads: list[tuple[tree.Read, list[tree.Expression | None]]] = []

    def is_fixed(index: tree.Expression) -> bool:
        parts = walk.subexpressions(index)
        return not any(isinstance(each, tree.Access) or each in changing for each in parts)

    def change(part: tree.Expression) -> tree.Expression:
        match part:
            case tree.Extent(name):
                return integer(dict(interface.extents)[name])
            case tree.Coordinate(axis):
                coordinates[variable := tree.Variable(f"coordinate {axis}", INT)] = axis
                return variable
            case tree.Read():
                indices = indices_of(part, interface)
                own = tuple(integer(0) if is_fixed(each) else change(each) for each in indices)
                reads.append((part, [each if is_fixed(each) else None for each in indices]))
                return tree.Read(str(len(reads) - 1), own, part.span, type=part.type)
            case tree.Element():  # what was proved held only in place
                part = replace(part, in_range=False)
        return walk.map_operands(part, change)

    return Closed(walk.mapped(block, change), coordinates, reads)


def can_fail(block: tree.Block) -> bool:
    """By an index out of range."""
    return any(walk.fails_itself(e) and isinstance(e, tree.Access) for e in walk.expressions(block))


def watched(
    block: tree.Block,
    failed: tree.Variable,
    interface: Interface,
    may_not_end: Callable[[tree.Loop], bool],
) -> tree.Block:
    """Sets `failed` to 1 where the block would fail, and adds to no gradient."""

    def checks(*expressions: tree.Expression) -> tuple[tree.Assign, ...]:
        test = _any_of(*(_fails(each, interface) for each in expressions))
        marked = tree.Select(test, tree.Constant(1.0, FLOAT), failed, FLOAT)
        return () if test == tree.FALSE else (tree.Assign(failed, marked, block[0].span),)

    def loop(each: tree.Loop) -> tree.Block:
        starts = {each.counter.variable: each.counter.value} if each.counter else {}
        before = checks(*starts.values(), walk.substituted(each.condition, starts))
        step = tuple(new for old in each.step for new in (*checks(old.value), old))
        each = replace(each, body=statements(each.body), step=step + checks(each.condition))
        if may_not_end(each):  # on what a failed read gave
            is_well = compare("==", failed, tree.zero(FLOAT))
            each = replace(each, condition=tree.both(is_well, each.condition))
        return *before, each

    def statements(own: tree.Block) -> tree.Block:
        new: list[tree.Statement] = []
        for each in own:
            if isinstance(each, tree.Loop):
                new += loop(each)
                continue
            new += checks(*walk.own_expressions(each))
            if isinstance(each, tree.If):
                sides = statements(each.if_true), statements(each.if_false)
                new.append(tree.If(each.condition, *sides, each.span))
            elif not isinstance(each, tree.Accumulate):
                new.append(each)
        return tuple(new)

    return statements(block)


def _any_of(*tests: tree.Expression) -> tree.Expression:
    return functools.reduce(tree.either, [t for t in tests if t != tree.FALSE] or [tree.FALSE])


def _fails(part: tree.Expression, interface: Interface) -> tree.Expression:
    inner = [_fails(each, interface) for each in walk.operands(part)]
    match part:
        case tree.Select() if inner[1:] != [tree.FALSE] * 2:
            return _any_of(inner[0], tree.Select(part.condition, inner[1], inner[2], BOOL))
        case tree.Read(indices=tuple(indices), in_range=False):
            inner += map(_is_outside, indices, interface.input(part.input).shape)
        case tree.Element(in_range=False):
            inner.append(_is_outside(part.index, part.array.length))
        case tree.Pick():
            inner.append(_is_outside(part.index, len(part.options)))
    return _any_of(*inner)


def _is_outside(index: tree.Expression, size: int) -> tree.Expression:
    low, high = (tree.Constant(each, index.type) for each in (0, size))
    return tree.either(compare("<", index, low), compare(">=", index, high))
