"""Takes the test for NaN off the chain from each trip of a loop to the next.

`max` keeps a NaN from either side, which takes a processor three times as long as the bare choice.
So a loop that only takes a running extreme notes any NaN in a variable of its own.
"""

from dataclasses import replace

from playground.compiler.analysis.affine import compare
from playground.compiler.ir import tree, walk
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOAT


def with_nans_apart(module: tree.Module) -> tree.Module:
    """Takes a flat module."""
    names = Names.of(module)

    def change(loop: tree.Statement) -> tree.Block:
        if not isinstance(loop, tree.Loop) or not (found := _running_extremes(loop)):
            return (loop,)
        nans = {each: tree.Variable(names.fresh("nan"), FLOAT) for each in found}

        def split(each: tree.Statement) -> tree.Block:
            if not (isinstance(each, tree.Assign) and each.variable in nans):
                return (each,)
            return _split(each, nans[each.variable], tree.Variable(names.fresh("term"), FLOAT))

        return (
            *(tree.Declare(nan, each, loop.span) for each, nan in nans.items()),
            replace(loop, body=walk.rewritten(loop.body, split)),
            *(tree.Assign(each, _unless_nan(each, nan), loop.span) for each, nan in nans.items()),
        )

    return replace(module, main=walk.rewritten(module.main, change))


def _running_extremes(loop: tree.Loop) -> list[tree.Variable]:
    """Those that the loop does nothing else with."""
    found: dict[tree.Variable, None] = {}
    touched: set[tree.Storage | None] = set()
    for each in walk.statements((loop,)):
        if isinstance(each, tree.Assign) and (parts := _parts(each)):
            found[each.variable] = None
            touched.update(walk.used(parts[0], parts[2]))
        else:
            touched.update(walk.used(*walk.own_expressions(each)), [walk.stored(each)])
        if isinstance(each, tree.Loop):
            touched.update(map(walk.stored, each.step))
    return [each for each in found if each not in touched]


def _parts(assign: tree.Assign) -> tuple[tree.Expression, tree.Apply, tree.Expression] | None:
    """Of `best = guard ? max(best, term) : best`, with or without the guard: those three."""
    guard: tree.Expression = tree.TRUE
    best, value = assign.variable, assign.value
    if isinstance(value, tree.Select) and value.if_false == best:
        guard, value = value.condition, value.if_true
    match value:
        case tree.Apply("min" | "max", (a, b)) if best.type == FLOAT and best in (a, b):
            return guard, value, b if a == best else a
    return None


def _split(assign: tree.Assign, nan: tree.Variable, term: tree.Variable) -> tree.Block:
    parts, best, span = _parts(assign), assign.variable, assign.span
    assert parts
    guard, extreme, value = parts
    a, b = (each if each == best else term for each in extreme.operands)
    chosen = tree.Select(compare(">" if extreme.primitive == "max" else "<", a, b), a, b, FLOAT)
    steps = (
        tree.Declare(term, value, span),
        tree.Assign(nan, _unless_nan(nan, term), span),
        tree.Assign(best, chosen, span),
    )
    return steps if guard is tree.TRUE else (tree.If(guard, steps, (), span),)


def _unless_nan(value: tree.Expression, other: tree.Variable) -> tree.Select:
    """`value`, unless the other is NaN."""
    return tree.Select(compare("!=", other, other), other, value, FLOAT)
