"""Finds the long loops that a program runs far more often than their terms call for.

The value graph says how many trips a loop needs, and a `Profile` how many the program makes. So
whatever the passes manage to share is never reported, and this file need not know how they do it.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from playground.compiler import stopping
from playground.compiler.analysis.profile import Profile
from playground.compiler.analysis.sizes import most_trips, volume
from playground.compiler.analysis.slight_dependence import Dependence, slight_dependences
from playground.compiler.errors import Span
from playground.compiler.ir import values
from playground.compiler.ir.values import SELECT, Axis, Loop, Value

_LONG_LOOP = 32  # trips, with those of the loops in it
_LEAST_REPEATS = 8
_LEAST_SHARE = 0.1  # of the program's work


@dataclass(frozen=True)
class RedoneLoop:
    span: Span
    value: Value
    starts: float  # how often the program runs it
    starts_needed: int
    unused: tuple[Axis, ...]  # the axes that it does not depend on
    dependences: tuple[Dependence, ...]  # the slight ones, the most telling first


def redone_loops(axes: Sequence[Axis], output: Value, profile: Profile) -> list[RedoneLoop]:
    """In the source's order, without those that stand inside others."""
    graph, found = _Graph(axes, output), {}
    for span, loop in profile.loops.items():
        is_long = loop.trips >= _LONG_LOOP * loop.most_starts
        if is_long and loop.work >= _LEAST_SHARE * profile.work and span in graph.loops:
            uses = [graph.use(each, span, loop.most_starts) for each in graph.loops[span]]
            # Both, as a sum that is cut into blocks starts more often, and trips may be a guess.
            starts = max(each.starts_needed for each in uses)
            trips = sum(each.starts_needed * _trips(each.value) for each in uses)
            if min(loop.most_starts / starts, loop.trips / trips) >= _LEAST_REPEATS:
                found[span] = max(uses, key=_waste)
    outermost = (found[span] for span in found if profile.loops[span].around.isdisjoint(found))
    return sorted(filter(_waste, outermost), key=lambda each: each.span.start)


def _waste(loop: RedoneLoop) -> int:
    """In trips; 0 if no axis is to blame. A loop that is itself tied to an axis counts double."""
    tied = {each.axis for each in loop.dependences}
    repeats = volume([*loop.unused, *tied])
    return repeats * _trips(loop.value) * (1 + bool(tied)) if repeats >= _LEAST_REPEATS else 0


class _Graph:
    def __init__(self, axes: Sequence[Axis], output: Value) -> None:
        self._axes = axes
        self.loops: defaultdict[Span | None, list[Value]] = defaultdict(list)
        # Beyond `free`: what a state depends on in turn, and what decides whether a loop runs.
        self._behind: defaultdict[Value, set[Value]] = defaultdict(set)
        for each in values.nodes(output):
            if loop := Loop.of(each):
                self.loops[each.span].append(each)
                for state in loop.fold.states[1:]:
                    self._behind[state] |= {loop.counter, *each.free}
            elif each.op == SELECT:
                for guarded, test in _rarely_run(each):
                    self._behind[guarded] |= test.free

    def use(self, value: Value, span: Span, starts: float) -> RedoneLoop:
        stopping.raise_if_cancelled()
        behind = self._all_behind(value)
        candidates = (each for each in self._axes if each in value.free - behind and each.size > 1)
        dependences = [each for axis in candidates for each in slight_dependences(value, axis)]
        dependences.sort(key=lambda each: (each.through, -each.axis.size))
        arguments = (value.free | behind).difference(each.axis for each in dependences)
        needed = volume(each for each in arguments if not values.is_carried(each))
        unused = tuple(each for each in self._axes if each not in value.free | behind)
        return RedoneLoop(span, value, starts, needed, unused, tuple(dependences))

    def _all_behind(self, value: Value) -> set[Value]:
        found: set[Value] = set()
        pending = [value, *value.free]
        for each in pending:
            new = self._behind[each] - found
            found |= new
            pending += new
        return found


def _rarely_run(choice: Value) -> Iterator[tuple[Value, Value]]:
    """The loops that run only where an equality holds, as for `i == 0`, with that test."""
    condition, if_true, if_false = choice.operands
    for side, other, holds in ((if_true, if_false, True), (if_false, if_true, False)):
        for test in values.conjuncts(condition, holds):
            if test.op == "==":
                own = set(values.nodes(side)).difference(values.nodes(other, condition))
                yield from ((each, test) for each in own if Loop.of(each))


def _trips(value: Value) -> int:
    """Of the innermost loops, for one run of this one."""
    if not (loop := Loop.of(value)):
        return 1
    states = loop.fold.states
    inner = values.nodes(
        *loop.updates.values(),
        stop_at=lambda each: Loop.of(each) or each.free.isdisjoint(states),
    )
    nested = (each for each in inner if Loop.of(each) and not each.free.isdisjoint(states))
    return most_trips(loop) * max(sum(map(_trips, nested)), 1)
