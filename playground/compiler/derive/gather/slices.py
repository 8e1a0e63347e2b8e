"""Questions about the part of an adjoint that feeds one place."""

from collections.abc import Iterator
from typing import NamedTuple

from playground.compiler.analysis.effects import Effects
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import DY
from playground.compiler.passes.history import has_history


class Site(NamedTuple):
    """A statement that adds to the gradient, and what stands around it."""

    statement: tree.Accumulate
    target: tree.Read
    loops: tuple[tree.Loop, ...]
    conditions: tuple[tree.Expression, ...]


def find_sites(
    block: tree.Block,
    loops: tuple[tree.Loop, ...] = (),
    conditions: tuple[tree.Expression, ...] = (),
) -> Iterator[Site]:
    for each in block:
        match each:
            case tree.Accumulate(target):
                yield Site(each, target, loops, conditions)
            case tree.Loop():
                yield from find_sites(each.body, (*loops, each), conditions)
            case tree.If(condition):
                yield from find_sites(each.if_true, loops, (*conditions, condition))
                yield from find_sites(each.if_false, loops, (*conditions, tree.negation(condition)))


def split_off_fixed(block: tree.Block, total: tree.Variable) -> tuple[tree.Block, tree.Block]:
    """What is the same for every output element, such as a table of weights; and the rest."""
    effects, varying, count = Effects(), set[tree.Storage]([total]), 0

    def varies(statement: tree.Statement) -> bool:
        effect = effects.of(statement)
        return (
            not varying.isdisjoint(effect.reads | effect.writes)
            or has_history((statement,))
            or any(
                isinstance(each, tree.Coordinate)
                or (isinstance(each, tree.Read) and (each.indices is None or each.input == DY))
                for each in walk.expressions((statement,))
            )
        )

    while count < (count := len(varying)):
        for each in filter(varies, block):
            varying.update(effects.of(each).writes)
    # What the rest reads must not change after that read.
    fixed, seen = [], set[tree.Storage]()
    for each in block:
        if varies(each):
            seen.update(effects.of(each).reads)
        elif seen.isdisjoint(effects.of(each).writes):
            fixed.append(each)
        else:
            return (), block
    return tuple(fixed), tuple(filter(varies, block))


def has_loops(block: tree.Block) -> bool:
    return any(isinstance(each, tree.Loop) for each in walk.statements(block))


def is_open_loop(statement: tree.Statement) -> bool:
    """Whether it is a loop whose end is not written as a number."""
    if not isinstance(statement, tree.Loop):
        return False
    test = statement.condition
    return not (isinstance(test, tree.Apply) and isinstance(test.operands[-1], tree.Constant))
