"""Rewrites a row's running maximum or minimum so that its gradient usually needs no history.

Where one trip alone attains the extreme, the result is that trip's value: a sum with one term,
whose reverse can run in any order. Ties and NaNs take the loop as it was written.
"""

from dataclasses import replace

from playground.language import tree, walk
from playground.language.names import Names
from playground.language.types import FLOAT, INT
from playground.transforms.affine import apply, compare, integer
from playground.transforms.effects import Effects


def with_single_peaks(module: tree.Module) -> tree.Module:
    names = Names.of(module)
    prologue = (new for each in module.prologue for new in _rewritten(each, names) or (each,))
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


def _rewritten(loop: tree.Statement, names: Names) -> tree.Block | None:
    if (
        not isinstance(loop, tree.Loop)
        or not loop.body
        or len(writes := Effects().of(loop).writes) != 1
    ):
        return None
    (best,), (*lead, last), span = writes, loop.body, loop.span
    value = _candidate(last, best)
    if value is None or not isinstance(best, tree.Variable) or best.type != FLOAT:
        return None

    def copy(ending: tree.Statement, tracked: tree.Storage = best) -> tree.Statement:
        own = {each: replace(each, name=names.fresh(each.name)) for each in walk.declared((loop,))}
        changed = replace(loop, body=(*lead, ending))
        return walk.renamed((changed,), own | {best: tracked})[0]

    effect = Effects().of(copy(tree.Push(value, span)))
    if best in effect.reads or effect.writes:
        return None
    peak, hits = tree.Variable(names.fresh("peak"), FLOAT), tree.Variable(names.fresh("hits"), INT)
    is_peak = compare("==", value, peak)
    one_more = tree.Assign(hits, apply("+", hits, tree.Apply("int", (is_peak,), INT)), span)
    take = tree.If(is_peak, (tree.Assign(best, apply("+", best, value), span),), (), span)
    is_single = tree.both(compare("==", hits, integer(1)), compare("!=", best, peak))
    from_nothing = tree.Assign(best, tree.Constant(-0.0, FLOAT), span)
    return (
        tree.Declare(peak, best, span),
        copy(last, peak),
        tree.Declare(hits, integer(0), span),
        copy(one_more),
        tree.If(is_single, (from_nothing, copy(take)), (loop,), span),
    )
