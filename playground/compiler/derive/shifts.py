"""Finds the variables that need no tangent, as they cancel out: a softmax's running maximum.

Say that each value which such a variable is given has its own δ added to it. Along any one path,
other values then gain a sum of multiples of these, or are multiplied by the exponential of such a
sum. If the output does neither, its derivative by the variable is zero.

This holds for all shapes, and follows an online softmax from trip to trip. `analysis.invariance`
asks the same of stages, where it also knows two runs of one loop to be one.
"""

import enum
import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from playground.compiler.analysis.affine import assignments
from playground.compiler.derive.activity import smooth_operands
from playground.compiler.derive.algebra import ZERO
from playground.compiler.ir import builtins, tree, walk
from playground.compiler.ir.types import FLOAT

_MOST_CANDIDATES, _MOST_STEPS = 8, 20_000  # as each level of loops multiplies the steps

# A δ's number, and the powers of what it is scaled by.
_Unit: TypeAlias = tuple[int, frozenset[tuple[tree.Expression, int]]]


class _Change(NamedTuple):
    is_factor: bool
    multiples: frozenset[tuple[_Unit, Fraction]]


class _Other(enum.Enum):
    NONE = enum.auto()
    ZERO = enum.auto()  # the value is 0, so any factor suits it
    UNKNOWN = enum.auto()


_Effect: TypeAlias = _Change | _Other
_State: TypeAlias = dict[tree.Storage, _Effect]


class _MattersError(Exception):
    pass


def cancelling_shifts(block: tree.Block) -> list[tree.Variable]:
    if not _has_exp(block):
        return []
    changing = assignments(block)
    steady = {e.variable for e in block if isinstance(e, tree.Declare)}.difference(changing)
    found = []
    for variable in list(dict.fromkeys(_extremes(block)))[:_MOST_CANDIDATES]:
        try:
            _Run(variable, steady).block(block, {})
        except _MattersError:
            continue
        found.append(variable)
    return found


def with_running_shifts_stopped(module: tree.Module) -> tree.Module:
    """With `stopGradient` on those that change as they are used, as in an online softmax."""
    shifts = cancelling_shifts(module.main)

    def stopped(each: tree.Statement) -> tree.Block:
        if isinstance(each, tree.Declare | tree.Assign) and each.variable in shifts:
            return (replace(each, value=tree.Apply("stopGradient", (each.value,), FLOAT)),)
        return (each,)

    def change(each: tree.Statement) -> tree.Block:
        if not (isinstance(each, tree.Loop) and _has_exp(each.body)):
            return (each,)
        return (replace(each, body=tuple(new for own in each.body for new in stopped(own))),)

    return replace(module, main=walk.rewritten(module.main, change)) if shifts else module


def _has_exp(block: tree.Block) -> bool:
    return any(isinstance(e, tree.Apply) and e.primitive == "exp" for e in walk.expressions(block))


def _extremes(block: tree.Block) -> Iterator[tree.Variable]:
    """The floats that are chosen from among others."""
    for each in walk.statements(block):
        match each:
            case tree.Declare(variable, value) | tree.Assign(variable, value):
                is_choice = isinstance(value, tree.Select) and variable in walk.used(
                    value.condition
                )
                is_extreme = isinstance(value, tree.Apply) and value.primitive in ("max", "min")
                yield from [variable] * (variable.type == FLOAT and (is_choice or is_extreme))
            case tree.If(condition, (tree.Assign(variable), *_)) if variable.type == FLOAT:
                yield from [variable] * (variable in walk.used(condition))


class _Run:
    def __init__(self, shifted: tree.Variable, steady: set[tree.Variable]) -> None:
        """`steady` has the variables that keep one value throughout."""
        self._shifted, self._steady = shifted, steady
        self._steps = itertools.count()

    def block(self, block: tree.Block, before: _State) -> _State:
        state = dict(before)
        for each in block:
            if (step := next(self._steps)) > _MOST_STEPS:
                raise _MattersError
            match each:
                case tree.Declare(self._shifted) | tree.Assign(self._shifted):
                    own: _Unit = step, frozenset()
                    state[self._shifted] = _Change(False, frozenset([(own, Fraction(1))]))
                case tree.Declare(variable, value) | tree.Assign(variable, value):
                    state[variable] = self._of(value, state)
                case tree.DeclareArray(array):
                    state[array] = _Other.ZERO
                case tree.Store(tree.Element(array), value):
                    state[array] = _common([state[array], self._of(value, state)])
                case tree.If(_, if_true, if_false):
                    state = _joined(self.block(if_true, state), self.block(if_false, state))
                case tree.Loop(counter):
                    state = self._loop(each, self.block((counter,) if counter else (), state))
                case _ if self._of(walk.own_expressions(each)[0], state) not in _UNCHANGED:
                    raise _MattersError
        return state

    def _loop(self, loop: tree.Loop, entry: _State) -> _State:
        """What holds after any number of trips."""
        trip = loop.body + loop.step
        general = _joined(entry, self.block(trip, entry))
        while (wider := _covering(general, self.block(trip, general))) != general:
            general = wider
        return general

    def _of(self, value: tree.Expression, state: _State) -> _Effect:
        match value:
            case tree.Variable():
                return state[value]
            case tree.Element():
                return state[value.array]
            case tree.Constant() if value == ZERO:
                return _Other.ZERO
        own = [self._of(each, state) for each in smooth_operands(value)]
        if not isinstance(value, tree.Apply):
            return _common(own) if own else _Other.NONE
        name = "*" if value.primitive == builtins.GUARDED_PRODUCT else value.primitive
        if name == "*" and _Other.ZERO in own:
            return _Other.ZERO
        if _UNCHANGED.issuperset(own):
            return _Other.NONE
        if _Other.UNKNOWN in own:
            return _Other.UNKNOWN
        return self._of_operation(name, value.operands, own)

    def _of_operation(
        self, name: str, operands: tuple[tree.Expression, ...], own: list[_Effect]
    ) -> _Effect:
        changes = [each for each in own if isinstance(each, _Change)]
        kinds, sign = {each.is_factor for each in changes}, -1 if name in ("-", "/") else 1
        if name in ("+", "-") and True in kinds:
            return _common(own)
        if name in ("+", "-") or (name in ("*", "/") and False not in kinds):
            return _total(True in kinds, [(own[0], 1), (own[1], sign)])
        if name == "unary -":
            return own[0] if True in kinds else _total(False, [(own[0], -1)])
        if name in ("exp", "log") and kinds == {name == "log"}:
            return changes[0]._replace(is_factor=name == "exp")
        if name in ("*", "/") and len(changes) == 1 and (name == "*" or own[0] in changes):
            by = operands[own[0] in changes]
            if self._steady.issuperset(walk.used(by)):
                return _scaled(changes[0], by, sign)
        return _Other.UNKNOWN


_UNCHANGED = frozenset([_Other.NONE, _Other.ZERO])


def _change(is_factor: bool, terms: Iterable[tuple[_Unit, Fraction]]) -> _Effect:
    totals: dict[_Unit, Fraction] = {}
    for unit, number in terms:
        totals[unit] = totals.get(unit, 0) + number
    multiples = frozenset(each for each in totals.items() if each[1])
    return _Change(is_factor, multiples) if multiples else _Other.NONE


def _total(is_factor: bool, parts: Iterable[tuple[_Effect, int]]) -> _Effect:
    changes = ((each, sign) for each, sign in parts if isinstance(each, _Change))
    return _change(is_factor, ((u, sign * n) for each, sign in changes for u, n in each.multiples))


def _scaled(shift: _Change, by: tree.Expression, power: int) -> _Effect:
    if isinstance(by, tree.Constant) and by.value and math.isfinite(by.value):
        return _change(False, ((u, n * Fraction(by.value) ** power) for u, n in shift.multiples))

    def scaled(unit: _Unit) -> _Unit:
        powers = Counter(dict(unit[1]))
        powers[by] += power
        return unit[0], frozenset(each for each in powers.items() if each[1])

    return _change(False, ((scaled(unit), number) for unit, number in shift.multiples))


def _common(alternatives: Iterable[_Effect]) -> _Effect:
    found = set(alternatives)
    if len(found) > 1 and not any(isinstance(e, _Change) and not e.is_factor for e in found):
        found.discard(_Other.ZERO)
    return found.pop() if len(found) == 1 else _Other.UNKNOWN


def _deltas(state: _State) -> list[int]:
    changes = (each for each in state.values() if isinstance(each, _Change))
    return sorted({unit[0] for each in changes for unit, _ in each.multiples})


def _renamed(effect: _Effect, new: Mapping[int, int | None]) -> _Effect:
    """With some δs as others, or as zero."""
    if not isinstance(effect, _Change):
        return effect
    terms = ((new.get(delta, delta), scale, n) for (delta, scale), n in effect.multiples)
    return _change(effect.is_factor, (((d, scale), n) for d, scale, n in terms if d is not None))


def _covering(general: _State, other: _State) -> _State:
    """With no more unknown than it must, for some choice of its δs to give the other state too."""

    def covering(new: Mapping[int, int | None]) -> _State:
        def cover(own: _Effect, theirs: _Effect) -> _Effect:
            if own == _Other.ZERO:
                return theirs if theirs in _UNCHANGED else _Other.UNKNOWN
            return own if _common([mine := _renamed(own, new), theirs]) == mine else _Other.UNKNOWN

        return {each: cover(own, other[each]) for each, own in general.items()}

    latest = _deltas(general)[-1:]
    choices = ({own: new} for own in latest for new in (None, *_deltas(other)[-2:]))
    return min(map(covering, [{}, *choices]), key=_unknowns)


def _joined(first: _State, second: _State) -> _State:
    """For the variables that both have."""
    first, second = ({k: own[k] for k in first if k in second} for own in (first, second))
    return min(_covering(first, second), _covering(second, first), key=_unknowns)


def _unknowns(state: _State) -> int:
    return sum(each == _Other.UNKNOWN for each in state.values())
