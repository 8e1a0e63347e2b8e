"""Rewrites a running maximum or minimum so that its gradient usually needs no history.

Where one trip alone attains the extreme, the result is that trip's value, so only that trip is
reversed. Ties and NaNs take the loop as it was written.
"""

from dataclasses import replace
from typing import cast

from playground.compiler.analysis.affine import Count, Forms, apply, compare, integer
from playground.compiler.analysis.effects import ACTS, Effects
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOAT, INT

_FEWEST_TRIPS_IN_MAIN = 16


def with_single_peaks(module: tree.Module, *, in_main: bool) -> tree.Module:
    names = Names.of(module)
    forms = Forms(module.body, dict(module.interface.extents))

    def block(old: tree.Block, fewest_trips: int) -> tree.Block:
        new: list[tree.Statement] = []
        for each in old:
            count = forms.count(each) if isinstance(each, tree.Loop) else None
            values = forms.values(count) if count else None
            if count and (values is None or len(values) >= fewest_trips):
                new += _rewritten(cast(tree.Loop, each), count, names) or (each,)
            else:
                new.append(each)
        return tuple(new)

    main = block(module.main, _FEWEST_TRIPS_IN_MAIN) if in_main else module.main
    return replace(module, prologue=block(module.prologue, 0), main=main)


def _candidate(last: tree.Statement, best: tree.Storage) -> tree.Expression | None:
    match last:
        case tree.Assign(variable, tree.Apply("min" | "max", (a, b))) if variable == best in (a, b):
            return b if a == best else a
        case tree.Assign(variable, tree.Select(test, value, other)) if variable == other:
            return _candidate(tree.If(test, (replace(last, value=value),), (), last.span), best)
        case tree.If(
            tree.Apply("<" | "<=" | ">" | ">=", sides), (tree.Assign(variable, value),), ()
        ):
            return value if variable == best and sides in ((value, best), (best, value)) else None
    return None


def _rewritten(loop: tree.Loop, count: Count, names: Names) -> tree.Block | None:
    if not loop.body or len(writes := Effects().of(loop).writes) != 1:
        return None
    if any(isinstance(each, ACTS) for each in walk.statements(loop.body)):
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
    trip: tree.Expression = where
    if count.step == 1 and count.limits:  # changes nothing, but shows that reads are in range
        limit, is_reached = count.limits[0]
        trip = apply(
            "clamp", where, count.start, limit if is_reached else apply("-", limit, integer(1))
        )
    is_beaten = tree.either(compare("!=", hits, integer(0)), compare("!=", best, peak))
    otherwise = tree.If(is_beaten, (loop,), (), span)
    return (
        tree.Declare(peak, best, span),
        copy(last, tracked=peak),
        *(tree.Declare(total, integer(0), span) for total in (hits, where)),
        copy(*tally),
        tree.If(is_single, (replace(take.counter, value=trip), *take.body), (otherwise,), span),
    )
