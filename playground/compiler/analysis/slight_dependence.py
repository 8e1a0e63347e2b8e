"""Finds the one thing that ties a loop to an axis, where its work is else the same all along it.

A sum from an element's position to the end depends on that position slightly: all elements read
the same terms. A matmul's sum depends on its row in earnest, since each row has terms of its own.
"""

import enum
from collections.abc import Callable
from dataclasses import dataclass

from playground.compiler.analysis.sizes import extent
from playground.compiler.errors import Span
from playground.compiler.ir import values
from playground.compiler.ir.values import SELECT, Axis, Load, Loop, State, Value

_ORDERINGS, _EQUALITIES = ("<", "<=", ">", ">="), ("==", "!=")
_ADDITIONS = ("+", "-", "unary -", "float")
_LEAST_OVERLAP = 8  # how many elements' loops must pass through the same trips


class Through(enum.IntEnum):
    """The first is the most worth telling."""

    START = enum.auto()  # of the counter
    INITIAL = enum.auto()  # value of a sum, a product or an extreme
    OPERAND = enum.auto()  # that no trip changes, and that algebra could take out of a sum
    TEST = enum.auto()  # that chooses among terms which all elements have in common
    END = enum.auto()


@dataclass(frozen=True)
class Dependence:
    through: Through
    axis: Axis
    value: Value  # the start, the operand and so on; for an initial value, the state
    loop: Loop
    span: Span | None


def slight_dependences(loop: Value, axis: Axis) -> list[Dependence]:
    """All the ways in which it depends on the axis; none if any of them is more than slight."""
    search = _Search(axis)
    return search.found if search.loop(loop) else []


class _Search:
    """Each method says whether a value in some role depends on the axis at most slightly."""

    def __init__(self, axis: Axis) -> None:
        self._axis = axis
        self._loops: list[tuple[Loop, Span | None]] = []  # the nest so far, the innermost last
        self._states: set[Value] = set()
        self._answers: dict[tuple[object, Value], bool] = {}
        self.found: list[Dependence] = []

    def loop(self, value: Value) -> bool:
        loop = Loop.of(value)
        assert loop
        self._loops.append((loop, value.span))
        self._states.update(loop.fold.states)
        is_slight = (
            self._bounds(loop)
            and self._all(self._shared, loop.goes_on)
            and all(self._state(loop, each) for each in loop.fold.states[1:])
        )
        self._loops.pop()
        return is_slight

    def _all(self, role: Callable[[Value], bool], *parts: Value) -> bool:
        for each in parts:
            if (role, each) not in self._answers:
                self._answers[role, each] = self._axis not in each.free or role(each)
        return all(self._answers[role, each] for each in parts)

    def _note(self, through: Through, value: Value, span: Span | None = None) -> bool:
        loop, header = self._loops[-1]
        self.found.append(Dependence(through, self._axis, value, loop, span or header))
        return True

    def _bounds(self, loop: Loop) -> bool:
        """A window that slides, and a segment that data delimits, are each element's own."""
        start, end = loop.starts[loop.counter], loop.end
        moving = [each for each in (start, end) if self._axis in each.free]
        if len(moving) != 1 or _reads(moving[0]):
            return not moving
        if moving[0] is end:
            return self._note(Through.END, end)
        overlaps = extent(start) >= _LEAST_OVERLAP * abs(loop.fold.step)
        return overlaps and loop.goes_on is values.TRUE and self._note(Through.START, start)

    def _state(self, loop: Loop, state: State) -> bool:
        start, update = loop.starts[state], loop.updates[state]
        role = self._sum if loop.fold.is_sum and state is loop.state else self._shared
        if self._axis in start.free and not self._varies(start):
            is_slight = _only_accumulates(loop, state) and self._note(Through.INITIAL, state)
            return is_slight and self._all(role, update)
        return self._all(role, start, update)

    def _varies(self, value: Value) -> bool:
        """From trip to trip."""
        return not self._states.isdisjoint(value.free)

    def _shared(self, value: Value) -> bool:
        """The same for all elements, but for what masks choose."""
        if self._is_mask(value):
            return self._note(Through.TEST, value, value.span)
        if Loop.of(value):
            return self._varies(value) and values.is_carried(value) and self.loop(value)
        is_plain = isinstance(value.op, str | Load)
        return is_plain and self._all(self._shared, *value.operands)

    def _is_mask(self, test: Value) -> bool:
        """Positions compared, or keys matched. To order data pair by pair is an algorithm."""
        if test.op not in _EQUALITIES and (test.op not in _ORDERINGS or _reads(test)):
            return False
        return all(
            each.op in (*_ADDITIONS, "abs")
            for each in values.nodes(*test.operands)
            if self._axis in each.free and self._varies(each)
        )

    def _sum(self, value: Value) -> bool:
        """A few products, each of what the element decides and what the trip does."""
        if value.op == SELECT:
            condition, *sides = value.operands
            return self._all(self._shared, condition) and self._factors(self._sum, value, *sides)
        first, last = value.operands[0], value.operands[-1]
        if value.op in (*_ADDITIONS, "*") or (value.op == "/" and not self._is_mixed(last)):
            return self._factors(self._sum, value, *value.operands)
        if value.op in ("exp", "exp2") or (value.op == "pow" and self._is_fixed(first)):
            return self._factors(self._exponent, value, last)
        return self._shared(value)

    def _exponent(self, value: Value) -> bool:
        """What the element decides plus what the trip does."""
        scales = {"*": value.operands, "/": value.operands[1:]}.get(str(value.op), ())
        is_linear = value.op in _ADDITIONS or any(map(self._is_fixed, scales))
        return is_linear and self._factors(self._exponent, value, *value.operands)

    def _factors(self, role: Callable[[Value], bool], user: Value, *operands: Value) -> bool:
        for each in operands:
            if self._axis in each.free and not self._varies(each):
                self._note(Through.OPERAND, each, user.span)
        return self._all(role, *filter(self._varies, operands))

    def _is_mixed(self, value: Value) -> bool:
        return self._axis in value.free and self._varies(value)

    def _is_fixed(self, value: Value) -> bool:
        return self._axis not in value.free and not self._varies(value)


def _reads(value: Value) -> bool:
    return any(isinstance(each.op, Load) for each in values.nodes(value))


def _only_accumulates(loop: Loop, state: State) -> bool:
    """Whether its initial value could as well be taken in after the last trip."""
    ways = _ways(loop.updates[state], state)
    others = (loop.goes_on, *(loop.updates[each] for each in loop.fold.states if each is not state))
    is_private = not any(state in each.free for each in others)
    return ways == {"extreme"} or (is_private and ways in ({"+"}, {"*"}))


def _ways(update: Value, state: State) -> set[str]:
    """The kinds of operation that lead from the state to its update."""
    ways = set()
    for each in values.nodes(update):
        own = [operand for operand in each.operands if state in operand.free]
        if inner := own and Loop.of(each):
            is_chained = own == [inner.starts[inner.state]]
            ways |= _ways(inner.updates[inner.state], inner.state) if is_chained else {"other"}
        elif own and each.op != SELECT:
            ways.add(_way(each, update) if len(own) == 1 else "other")
    return ways


def _way(step: Value, update: Value) -> str:
    if step.op in _ORDERINGS:  # as in `x > m ? x : m`
        choices = (each for each in values.nodes(update) if each.op == SELECT)
        sides = [set(each.operands[1:]) for each in choices if each.operands[0] is step]
        return "extreme" if set(step.operands) in sides else "other"
    kinds = {"max": "extreme", "min": "extreme", "+": "+", "-": "+", "*": "*"}
    return kinds.get(str(step.op), "other")
