"""Spells sums so that no later pass can change what counts as one.

Passes split expressions, and drop the code that they find dead or settled. Each term of a sum
therefore gets a statement of its own. And where a loop adds to something that it also reads, an
`s = s` stands in for the read, so that the loop is as written even if the read goes.
"""

from collections.abc import Collection, Mapping
from dataclasses import replace

from playground.compiler.analysis.affine import integer
from playground.compiler.errors import Span
from playground.compiler.ir import sums, tree, walk
from playground.compiler.ir.types import FLOAT

_Mentioned = Mapping[str, Collection[tree.Storage]]


def with_plain_sums(module: tree.Module) -> tree.Module:
    """Takes a checked module."""
    mentioned = sums.globals_mentioned(module)

    def plain(block: tree.Block) -> tree.Block:
        return _block(block, frozenset(), mentioned)

    functions = tuple(replace(each, body=plain(each.body)) for each in module.functions)
    return replace(module, functions=functions, main=plain(module.main))


def _block(
    block: tree.Block, open_sums: frozenset[tree.Storage], mentioned: _Mentioned
) -> tree.Block:
    new: list[tree.Statement] = []
    for each in block:
        if isinstance(each, tree.If):
            sides = (_block(side, open_sums, mentioned) for side in (each.if_true, each.if_false))
            new.append(tree.If(each.condition, next(sides), next(sides), each.span))
        elif isinstance(each, tree.Loop):
            new.append(_loop(each, open_sums, mentioned))
        elif walk.stored(each) in open_sums and (place := sums.place_of(each)):
            new += _term_by_term(walk.own_expressions(each)[0], place, each.span)
        else:
            new.append(each)
    return tuple(new)


def _loop(loop: tree.Loop, open_sums: frozenset[tree.Storage], mentioned: _Mentioned) -> tree.Loop:
    open_sums |= sums.sums_of(loop, mentioned).keys()
    inside = tuple(walk.statements((loop,)))
    suspects = [walk.stored(each) for each in inside if sums.added_by(each)]
    calls = (each for each in inside if isinstance(each, tree.Call))
    suspects += [each for call in calls for each in mentioned[call.function] if each.type == FLOAT]
    own = open_sums.union(walk.declared((loop,)))
    reads = (_rewrite(each, loop) for each in dict.fromkeys(suspects) if each and each not in own)
    return replace(loop, body=(*reads, *_block(loop.body, open_sums, mentioned)))


def _rewrite(storage: tree.Storage, loop: tree.Loop) -> tree.Statement:
    if isinstance(storage, tree.Variable):
        return tree.Assign(storage, storage, loop.span)
    first = tree.Element(storage, integer(0), loop.span)
    return tree.Store(first, first, loop.span)


def _term_by_term(value: tree.Expression, place: sums.Place, span: Span) -> tree.Block:
    if isinstance(value, tree.Select):
        sides = (_term_by_term(each, place, span) for each in (value.if_true, value.if_false))
        return (tree.If(value.condition, next(sides), next(sides), span),)
    if (side := sums.side_of(value, place)) is None:
        return ()
    assert isinstance(value, tree.Apply)
    earlier = value.operands[side]
    if earlier != place:
        value = walk.map_operands(value, lambda each: place if each is earlier else each)
    step = (
        tree.Assign(place, value, span)
        if isinstance(place, tree.Variable)
        else tree.Store(place, value, span)
    )
    return *_term_by_term(earlier, place, span), step
