"""Joins steps of one operation back into expressions."""

import functools
from collections import Counter
from dataclasses import replace

from playground.compiler.analysis import accesses
from playground.compiler.analysis.affine import assignments
from playground.compiler.analysis.effects import Effects
from playground.compiler.ir import tree, walk

_LONGEST_EXPRESSION = 24  # in nodes, for inlining


def inlined(whole: tree.Block) -> tree.Block:
    """Puts each temporary that is used once where it is used, if that is in the same block."""
    uses = Counter(each for each in walk.expressions(whole) if isinstance(each, tree.Variable))
    changing, effects = assignments(whole), Effects()
    has_loads = bool(accesses.loaded(whole))

    def inline(block: tree.Block) -> tree.Block:
        result: list[tree.Statement | None] = []
        waiting: dict[tree.Expression, tuple[int, tree.Expression]] = {}
        for each in block:
            if not isinstance(each, tree.Loop):
                ends = isinstance(each, tree.SetOutput | tree.Accumulate)
                parts = list(walk.subexpressions(*walk.own_expressions(each)))
                size, new = len(parts), {}
                for part in parts:
                    if isinstance(part, tree.Variable) and part in waiting:
                        position, value = waiting.pop(part)
                        added = len(walk.subexpressions(value))
                        is_whole = ends and walk.own_expressions(each)[0] == part
                        if (is_whole and part.label != "dy") or (
                            not part.label and size + added <= _LONGEST_EXPRESSION
                        ):
                            size, new[part], result[position] = size + added, value, None
                each = walk.map_own_expressions(each, functools.partial(walk.substituted, new=new))
            if not isinstance(each, tree.Declare) and (writes := effects.of(each).writes):
                waiting = {v: w for v, w in waiting.items() if walk.used(w[1]).isdisjoint(writes)}
            if has_loads:
                waiting = {v: w for v, w in waiting.items() if _outlasts(w[1], each)}
            if isinstance(each, tree.If):
                each = replace(each, if_true=inline(each.if_true), if_false=inline(each.if_false))
            elif isinstance(each, tree.Loop):
                each = replace(each, body=inline(each.body))
            elif (
                isinstance(each, tree.Declare)
                and not isinstance(each.value, tree.Pop | tree.Atomic | tree.Shuffle | tree.Ballot)
                and uses[each.variable] == 1
                and each.variable not in changing
            ):
                waiting[each.variable] = len(result), each.value
            result.append(each)
        return tuple(filter(None, result))

    return inline(whole)


def _outlasts(value: tree.Expression, statement: tree.Statement) -> bool:
    """Whether what it loads from memory is the same after the statement."""
    loads = {e.address.memory for e in walk.subexpressions(value) if isinstance(e, tree.Load)}
    return not loads or (
        loads.isdisjoint(accesses.written((statement,))) and not walk.has_barrier((statement,))
    )
