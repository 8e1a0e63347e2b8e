"""Rewrites a row's running maximum or minimum so that its gradient usually needs no history.

Where one trip alone attains the extreme, the result is that trip's value, so only that trip is
reversed. Ties and NaNs take the loop as it was written.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import cast

from playground.language import tree, walk
from playground.language.names import Names
from playground.language.types import FLOAT, INT
from playground.transforms.affine import apply, assignments, compare, count_of, integer
from playground.transforms.effects import Effects


def with_single_peaks(module: tree.Module) -> tree.Module:
    names = Names.of(module)
    writes = assignments(module.prologue)
    prologue = (
        new for each in module.prologue for new in _rewritten(each, names, writes) or (each,)
    )
    return replace(module, prologue=tuple(prologue))


def _candidate(last: tree.Statement, best: tree.Storage) -> tree.Expression | None:
    match last:
        case tree.Assign(variable, tree.Apply("min" | "max", (a, b))) if variable == best in (a, b):
            return b if a == best else a
        case tree.If(
            tree.Apply("<" | "<=" | ">" | ">=", sides), (tree.Assign(variable, value),), ()
        ):
            return value if variable == best and sides in ((value, best), (best, value)) else None
    return None


def _rewritten(loop: tree.Statement, names: Names, changes: Mapping[tree.Variable, int]) -> tree.Block | None:
    if (
        not isinstance(loop, tree.Loop)
        or not loop.body
        or not (count := count_of(loop, changes))
        or len(writes := Effects().of(loop).writes) != 1
    ):
        return None
    (best,), (*lead, last), span = writes, loop.body, loop.span
    value = _candidate(last, best)
    if value is None or not isinstance(best, tree.Variable) or best.type != FLOAT:
        return None

    def copy(*ending: tree.Statement, tracked: tree.Storage = best) -> tree.Loop:
        own = {each: replace(each, name=names.fresh(each.name)) for each in walk.declared((loop,))}
        changed = replace(loop, body=(*lead, *ending))
        return cast(tree.Loop, walk.renamed((changed,), own | {best: tracked})[0])

    effect = Effects().of(copy(tree.Push(value, span)))
    if best in effect.reads or effect.writes:
        return None
    peak = tree.Variable(names.fresh("peak"), FLOAT)
    hits, where = (tree.Variable(names.fresh(name), INT) for name in ("hits", "where"))
    is_peak = compare("==", value, peak)
    tally = (
        tree.Assign(total, apply("+", total, tree.Select(is_peak, term, integer(0), INT)), span)
        for total, term in ((hits, integer(1)), (where, count.counter))
    )
    is_single = tree.both(compare("==", hits, integer(1)), compare("!=", best, peak))
    take = copy(tree.Assign(best, value, span))
    assert take.counter
    return (
        tree.Declare(peak, best, span),
        copy(last, tracked=peak),
        *(tree.Declare(total, integer(0), span) for total in (hits, where)),
        copy(*tally),
        tree.If(is_single, (replace(take.counter, value=where), *take.body), (loop,), span),
    )
