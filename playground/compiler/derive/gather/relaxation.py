"""The linear relaxation of an index that has no exact form: a line, and how far it may stray.

A resize, a clamped edge, and the counter of a loop that must run whole all stay near a line.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple, TypeAlias

from playground.compiler.analysis.affine import Affine
from playground.compiler.analysis.ranges import ANY, Interval
from playground.compiler.derive.gather.indices import Indices
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import FLOAT, INT

_Number: TypeAlias = Fraction | int
_ROUNDING = Fraction(1, 2**20)  # more than a GPU's relative error in one operation
_LARGEST = 2**29  # of a scaled index, which leaves the solver room in an int
_HALF = Fraction(1, 2)
_ROUNDED_BY: dict[str, tuple[_Number, _Number]] = {
    "floor": (-1, 0),
    "ceil": (0, 1),
    "roundEven": (-_HALF, _HALF),
}


class Relaxed(NamedTuple):
    """`scale` times the index is the form plus something in `slack`."""

    scale: int
    form: Affine
    slack: Interval


@dataclass(frozen=True)
class _Line:
    """A value is the sum of its atoms times their slopes, plus something from `low` to `high`."""

    slopes: Mapping[tree.Expression, _Number]
    low: _Number = 0
    high: _Number = 0

    def __add__(self, other: "_Line") -> "_Line":
        atoms = {**self.slopes, **other.slopes}
        sums = {each: self.slopes.get(each, 0) + other.slopes.get(each, 0) for each in atoms}
        slopes = {atom: slope for atom, slope in sums.items() if slope}
        return _Line(slopes, self.low + other.low, self.high + other.high)

    def __mul__(self, scale: _Number) -> "_Line":
        slopes = {atom: slope * scale for atom, slope in self.slopes.items() if scale}
        return _Line(slopes, *sorted((self.low * scale, self.high * scale)))

    @property
    def width(self) -> _Number:
        return self.high - self.low

    @property
    def size(self) -> _Number:
        return max(-self.low, self.high)


class Relaxation:
    """In terms of coordinates and the `opened` counters. It ignores the conditions on a value."""

    def __init__(
        self, block: tree.Block, indices: Indices, opened: Collection[tree.Variable]
    ) -> None:
        self._indices, self._opened = indices, opened
        self._values: dict[tree.Variable, list[tree.Expression]] = defaultdict(list)
        for each in walk.statements(block):
            if isinstance(each, tree.Declare | tree.Assign):
                self._values[each.variable].append(each.value)
        self._known: dict[tree.Variable, _Line | None] = {}

    def of(self, indices: Sequence[tree.Expression]) -> Relaxed | None:
        """One for all of them. None if they could be anything."""
        line = self._among("any", [self._line(each) for each in indices])
        if not line or (size := self._size(line)) > _LARGEST:
            return None
        uneven = sum(Fraction(each).denominator > 1 for each in line.slopes.values())
        finest = max(int((_LARGEST / (size + 1)) ** (1 / max(uneven, 1))), 1)
        slopes = {a: Fraction(each).limit_denominator(finest) for a, each in line.slopes.items()}
        scale = math.lcm(*(each.denominator for each in slopes.values()))
        line = self._along(slopes, line) * scale
        if self._size(line) > 2 * _LARGEST:
            return None
        form = Affine({atom: int(slope) for atom, slope in line.slopes.items() if slope})
        return Relaxed(scale, form, (math.ceil(line.low), math.floor(line.high)))

    def _size(self, line: _Line) -> _Number:
        """The most that any part of its sum can be."""
        parts = (self._flat(_Line({atom: slope})) for atom, slope in line.slopes.items())
        return line.size + sum(each.size for each in parts)

    def _flat(self, line: _Line) -> _Line:
        """With no slopes. Quotients are tried as fractions too, so that like ones cancel."""
        plain = expanded = _Line({}, line.low, line.high)
        for atom, slope in line.slopes.items():
            plain += _Line({}, *self._indices.atom_bounds(atom)) * slope
            division = self._indices.divisions.get(atom)
            if division and atom == division.quotient:
                dividend = _exactly(division.dividend) + _Line({}, 1 - division.divisor, 0)
                expanded += dividend * Fraction(slope, division.divisor)
            else:
                expanded += _Line({atom: slope})
        if expanded.slopes == line.slopes:
            return plain
        return min(plain, self._flat(expanded), key=lambda each: each.width)

    def _along(self, slopes: Mapping[tree.Expression, _Number], line: _Line) -> _Line:
        return _Line(slopes) + self._flat(line + _Line(slopes) * -1)

    def _among(self, choice: str, options: Sequence[_Line | None]) -> _Line | None:
        """The "min", the "max" or "any" of them, along whichever of their slopes fits best."""
        if len(lines := [each for each in options if each]) < len(options):
            return None
        lowest, highest = {"min": (min, min), "max": (max, max), "any": (min, max)}[choice]
        candidates = []
        for slopes in (lines[0].slopes, lines[-1].slopes, {}):
            moved = [self._along(slopes, each) for each in lines]
            ends = lowest(each.low for each in moved), highest(each.high for each in moved)
            candidates.append(_Line(slopes, *ends))
        return min(candidates, key=lambda each: each.width)

    def _line(self, value: tree.Expression) -> _Line | None:
        """None for a float that may be anything, NaN too."""
        line = self._by_kind(value) if value.type in (INT, FLOAT) else None
        size = self._flat(line).size if line else math.inf
        if not line or size >= ANY[1]:
            return _Line({}, *self._indices.ranges.bounds(value)) if value.type == INT else None
        if value.type == INT or isinstance(value, tree.Variable):
            return line
        return line + _Line({}, -1, 1) * (Fraction(math.ceil(size * 2**30), 2**30) * _ROUNDING)

    def _by_kind(self, value: tree.Expression) -> _Line | None:
        form = self._indices.of(value)
        if form and all(map(self._is_solvable, self._indices.atoms_under(form))):
            return _exactly(form)
        match value:
            case tree.Constant(number) if math.isfinite(number):
                return _Line({}, Fraction(number), Fraction(number))
            case tree.Variable():
                if value not in self._known:
                    self._known[value] = None  # for a variable that depends on itself
                    self._known[value] = self._variable(value)
                return self._known[value]
            case tree.Select():
                return self._among("any", [self._line(value.if_true), self._line(value.if_false)])
            case tree.Pick():
                return self._among("any", [self._line(each) for each in value.options])
            case tree.Apply():
                return self._applied(value, [self._line(each) for each in value.operands])
        return None

    def _is_solvable(self, atom: tree.Expression) -> bool:
        return (
            isinstance(atom, tree.Coordinate)
            or atom in self._opened
            or atom in self._indices.divisions
        )

    def _variable(self, variable: tree.Variable) -> _Line | None:
        if not (count := self._indices.forms.counts.get(variable)):
            return self._among("any", [self._line(each) for each in self._values[variable]])
        if self._indices.ranges.bounds(variable) == ANY:
            return None  # it may wrap around
        back = -1 if count.step > 0 else 1
        lasts = [
            line + _Line({}, back, back) * (not is_reached)
            for limit, is_reached in count.limits
            if (line := self._line(limit))
        ]
        last = self._among("min" if count.step > 0 else "max", lasts) if lasts else None
        return self._among("any", [self._line(count.start), last])

    def _applied(self, node: tree.Apply, operands: Sequence[_Line | None]) -> _Line | None:
        match node.primitive, operands:
            case "+" | "-" as sign, [_Line() as a, _Line() as b]:
                return a + b * (1 if sign == "+" else -1)
            case "unary -", [_Line() as a]:
                return a * -1
            case "*", [_Line() as a, _Line() as b]:
                return min(self._times(a, b), self._times(b, a), key=lambda each: each.width)
            case "/", [_Line() as a, _Line() as b] if (by := self._flat(b)).low * by.high > 0:
                quotient = self._times(a, _Line({}, 1 / Fraction(by.high), 1 / Fraction(by.low)))
                return self._truncated(quotient) if node.type == INT else quotient
            case "%", [_Line() as a, _Line() as b] if self._flat(a).size < self._flat(b).low:
                return a
            case "min" | "max" as choice, _:
                return self._among(choice, operands)
            case "clamp", [value, low, high]:
                return self._among("min", [self._among("max", [value, low]), high])
            case "abs", [_Line() as a]:
                return self._among("max", [a, a * -1])
            case "float", [a]:
                return a
            case "int" | "trunc", [_Line() as a]:
                return self._truncated(a)
            case name, [_Line() as a] if name in _ROUNDED_BY:
                return a + _Line({}, *_ROUNDED_BY[name])
        return None

    def _times(self, line: _Line, factor: _Line) -> _Line:
        factor = self._flat(factor)
        error = _Line({}, -_HALF, _HALF) * (factor.width * self._flat(line).size)
        return line * ((factor.low + factor.high) * _HALF) + error

    def _truncated(self, line: _Line) -> _Line:
        flat = self._flat(line)
        return line + _Line({}, -(flat.high > 0), int(flat.low < 0))


def _exactly(form: Affine) -> _Line:
    return _Line(form.terms, form.constant, form.constant)
