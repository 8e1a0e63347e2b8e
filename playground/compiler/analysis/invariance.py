"""Finds stages that cancel out of a kernel's output, such as the shift that keeps `exp` in range.

Their cotangents are zero but for rounding. Say that δ is added to an element of the stage. Then
other values gain a multiple of δ, or are multiplied by the exponential of one, or stay as they are.
"""

import functools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from math import isfinite

from playground.compiler.ir import values
from playground.compiler.ir.builtins import plain_name
from playground.compiler.ir.stages import Stage, buffers_read
from playground.compiler.ir.values import SELECT, ZERO, Load, Loop, Value


@dataclass(frozen=True)
class _Change:
    """By δ times `number` and some powers of values that are the same everywhere."""

    is_factor: bool
    element: tuple[Value, ...]  # of the stage, whose δ it is
    number: Fraction = Fraction(1)
    powers: frozenset[tuple[Value, int]] = frozenset()

    def scaled(self, by: Value, power: int) -> "_Change":
        if by.free or buffers_read(by):
            raise _DependsError
        if by.number and isfinite(by.number):
            return replace(self, number=self.number * Fraction(by.number) ** power)
        powers = Counter(dict(self.powers))
        powers[by] += power
        return replace(self, powers=frozenset(each for each in powers.items() if each[1]))


class _DependsError(Exception):
    """A value changes in some other way."""


def cancels_out(stages: Sequence[Stage]) -> bool:
    """Whether the last of these is the same whatever the first is."""
    first, *rest = stages
    changed = {first.name: (first, _Change(False, first.axes))}
    try:
        for stage in rest:
            if change := _Changes(changed).of(stage.value):
                changed[stage.name] = stage, change
    except _DependsError:
        return False
    return stages[-1].name not in changed


class _Changes:
    """Of one stage's values. None stands for no change."""

    def __init__(self, changed: Mapping[str, tuple[Stage, _Change]]) -> None:
        self._changed = changed
        self._totals: set[Value] = set()  # the states of sums
        self.of = functools.cache(self._of)
        self._reads_changed = functools.cache(self._reads_any_changed)

    def _of(self, value: Value) -> _Change | None:
        if not self._reads_changed(value):
            return None
        if (loop := Loop.of(value)) and loop.fold.is_sum and len(loop.fold.states) == 2:
            return self._of_sum(loop)
        if isinstance(value.op, Load) and not any(map(self.of, value.operands)):
            return self._of_load(value, value.op.buffer)
        if not isinstance(value.op, str):
            raise _DependsError
        own = [self.of(each) for each in value.operands]
        if not any(own):
            return None
        op, left, right = plain_name(value.op), own[0], own[-1]
        kinds = {each.is_factor for each in own if each}
        if op == SELECT and not left:
            return self._in_common(value.operands[1:])
        if op in ("+", "-") and True in kinds:
            return self._in_common(value.operands)
        if op in ("+", "-") or (op in ("*", "/") and False not in kinds):
            return _total(left, right, -1 if op in ("-", "/") else 1)
        if op in ("*", "/") and left and not right:
            return left.scaled(value.operands[1], -1 if op == "/" else 1)
        if op == "*" and right and not left:
            return right.scaled(value.operands[0], 1)
        if op == "unary -" and left:
            return left if left.is_factor else _total(None, left, -1)
        if op in ("exp", "log") and left and left.is_factor == (op == "log"):
            return replace(left, is_factor=not left.is_factor)
        raise _DependsError

    def _reads_any_changed(self, value: Value) -> bool:
        is_changed = isinstance(value.op, Load) and value.op.buffer in self._changed
        return is_changed or any(map(self._reads_changed, value.operands))

    def _of_load(self, load: Value, buffer: str) -> _Change | None:
        if buffer not in self._changed:
            return None
        stage, change = self._changed[buffer]
        new: dict[Value, Value] = dict(zip(stage.axes, load.operands, strict=True))
        return replace(change, element=tuple(values.substituted(i, new) for i in change.element))

    def _of_sum(self, loop: Loop) -> _Change | None:
        if any(map(self.of, (loop.end, loop.goes_on, loop.starts[loop.counter]))):
            raise _DependsError
        self._totals.add(loop.state)
        change = self._in_common([loop.starts[loop.state], loop.updates[loop.state]])
        if change and not (
            change.is_factor and all(loop.counter not in i.free for i in change.element)
        ):
            raise _DependsError
        return change

    def _in_common(self, alternatives: Sequence[Value]) -> _Change | None:
        """Any factor suits a zero, and so a sum that has no terms yet."""
        found = {
            self.of(each) for each in alternatives if each is not ZERO and each not in self._totals
        }
        change = found.pop() if found else None
        is_exempt = any(each is ZERO or each in self._totals for each in alternatives)
        if found or (change and is_exempt and not change.is_factor):
            raise _DependsError
        return change


def _total(left: _Change | None, right: _Change | None, sign: int) -> _Change | None:
    if right is None:
        return left
    if left and left != replace(right, number=left.number):
        raise _DependsError
    number = (left.number if left else 0) + sign * right.number
    return replace(right, number=number) if number else None
