"""Finds which outputs might add to an element of a gradient, by interval arithmetic on indices."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, TypeAlias

import numpy as np

from playground.compiler.analysis.affine import Forms, apply, integer
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import FLOAT, INT

# The lowest and the highest value, as numbers or as arrays along an output axis. A float that may
# be anything, NaN too, has NaN for both.
_Interval: TypeAlias = tuple[Any, Any]
_ANY_INT: _Interval = -(2.0**31), 2.0**31 - 1
_ROUNDING = 2.0**-20  # more than a GPU's error in one operation
_RISING = {"floor": np.floor, "ceil": np.ceil, "trunc": np.trunc, "roundEven": np.rint}
_SLOPE_DENOMINATOR = 64


@dataclass(frozen=True)
class Window:
    """Along one output axis: `width` outputs, from `start` + `slope` * our coordinate on `axis`."""

    width: int
    start: int = 0
    slope: Fraction = Fraction(0)
    axis: int = 0

    def bounds(self, size: int) -> tuple[tree.Expression, tree.Expression]:
        if not self.slope:
            return integer(self.start), integer(self.start + self.width)
        step: tree.Expression = tree.Coordinate(self.axis)
        for symbol, number in (("*", self.slope.numerator), ("/", self.slope.denominator)):
            step = step if number == 1 else apply(symbol, step, integer(number))
        low, high = (
            apply("+" if shift > 0 else "-", step, integer(abs(shift))) if shift else step
            for shift in (self.start, self.start + self.width)
        )
        return apply("max", low, integer(0)), apply("min", high, integer(size))


def first_chosen_by_data(block: tree.Block, targets: Sequence[tree.Read]) -> tree.Read | None:
    """A target whose index is computed from an input's values, not only selected by them."""
    stores = [
        (walk.stored(each), each.value)
        for each in walk.statements(block)
        if isinstance(each, tree.Declare | tree.Assign | tree.Store)
    ]
    from_data: set[object] = set()

    def is_data(value: tree.Expression) -> bool:
        match value:
            case tree.Select():
                return is_data(value.if_true) or is_data(value.if_false)
            case tree.Variable():
                return value in from_data
            case tree.Element() if value.array in from_data:
                return True
        return isinstance(value, tree.Read) or any(map(is_data, walk.operands(value)))

    known = -1
    while known < (known := len(from_data)):
        from_data.update(place for place, value in stores if is_data(value))
    return next((each for each in targets if any(map(is_data, each.indices or ()))), None)


def find(adjoint: tree.Module, targets: Sequence[tree.Read]) -> list[Window]:
    """A window for each output axis. The targets are elements of one input, with their indices."""
    interface, found = adjoint.interface, []
    for output_axis, size in enumerate(interface.output_shape):
        intervals, candidates = _Intervals(adjoint, output_axis), [Window(size)]
        for axis, length in enumerate(interface.input(targets[0].input).shape):
            with np.errstate(all="ignore"):
                low, high = _hull([intervals.of((each.indices or ())[axis]) for each in targets])
            low, high = np.broadcast_to(low, size), np.broadcast_to(high, size)
            lands = (high >= 0) & (low < length) | (interface.out_of_bounds == "clamp")
            (outputs,) = np.nonzero(lands)
            ends = np.clip([low[outputs], high[outputs]], 0, length - 1).astype(np.int64)
            candidates += _fitting(outputs, ends, axis, length) if outputs.size else [Window(0)]
        found.append(min(candidates, key=lambda each: each.width))
    return found


def _fitting(outputs: Any, ends: Any, axis: int, length: int) -> Iterator[Window]:
    """Windows that hold each output, for every element from its one end to its other."""
    first, second = outputs.size // 4, 3 * outputs.size // 4
    rise = int((ends[:, second] - ends[:, first]).sum())
    measured = Fraction(2 * int(outputs[second] - outputs[first]), rise) if rise else Fraction(0)
    for slope in (Fraction(1), measured.limit_denominator(_SLOPE_DENOMINATOR)):
        if abs(slope.numerator) * length < 2**30:
            steps = np.sign(slope.numerator) * (ends * abs(slope.numerator) // slope.denominator)
            low, high = int((outputs - steps).min()), int((outputs - steps).max())
            yield Window(high - low + 1, low, slope, axis)


def _hull(intervals: Sequence[_Interval]) -> _Interval:
    lows, highs = zip(*intervals, strict=True)
    return functools.reduce(np.minimum, lows), functools.reduce(np.maximum, highs)


def _unknown(expression: tree.Expression) -> _Interval:
    return _ANY_INT if expression.type == INT else (np.nan, np.nan)


class _Intervals:
    """For each position along one output axis. It ignores the conditions around a value."""

    def __init__(self, module: tree.Module, axis: int) -> None:
        shape = module.interface.output_shape
        self._counts = Forms(module.body, {}).counts
        self._values: dict[tree.Variable, list[tree.Expression]] = defaultdict(list)
        for each in walk.statements(module.body):
            if isinstance(each, tree.Declare | tree.Assign):
                self._values[each.variable].append(each.value)
            elif isinstance(each, tree.Accumulate) and isinstance(each.target, tree.Variable):
                self._values[each.target].append(apply("+", each.target, each.value))
        self._known: dict[tree.Expression, _Interval] = {
            **{tree.Extent(name): (size, size) for name, size in module.interface.extents},
            **{tree.Coordinate(other): (0, size - 1) for other, size in enumerate(shape)},
            tree.Coordinate(axis): (np.arange(shape[axis], dtype=float),) * 2,
        }

    def of(self, expression: tree.Expression) -> _Interval:
        if expression.type not in (INT, FLOAT):
            return _unknown(expression)
        low, high = (np.asarray(end, float) for end in self._exactly(expression))
        if expression.type == FLOAT:
            if not isinstance(expression, tree.Variable):
                low, high = low - abs(low) * _ROUNDING, high + abs(high) * _ROUNDING
            fits, otherwise = (low > -1e30) & (high < 1e30), (np.nan, np.nan)
        else:
            fits, otherwise = (low >= _ANY_INT[0]) & (high <= _ANY_INT[1]), _ANY_INT
        return np.where(fits, low, otherwise[0]), np.where(fits, high, otherwise[1])

    def _exactly(self, expression: tree.Expression) -> _Interval:
        match expression:
            case tree.Constant(value):
                return value, value
            case tree.Extent() | tree.Coordinate():
                return self._known[expression]
            case tree.Variable():
                if expression not in self._known:
                    self._known[expression] = _unknown(expression)  # if it depends on itself
                    self._known[expression] = self._variable(expression)
                return self._known[expression]
            case tree.Select():
                return _hull([self.of(expression.if_true), self.of(expression.if_false)])
            case tree.Pick():
                return _hull([self.of(each) for each in expression.options])
            case tree.Apply():
                return _applied(expression, [self.of(each) for each in expression.operands])
        return _unknown(expression)

    def _variable(self, variable: tree.Variable) -> _Interval:
        count = self._counts.get(variable)
        if not (count and count.limits):
            return _hull([self.of(each) for each in self._values[variable]])
        (limit, is_reached), start = count.limits[0], self.of(count.start)
        rising = count.step > 0
        last = self.of(limit)[rising] - (0 if is_reached else 1 if rising else -1)
        last = np.where(abs(last + count.step) < _ANY_INT[1], last, np.nan)  # it may wrap around
        return _hull([start, (last, last)])


def _applied(node: tree.Apply, operands: Sequence[_Interval]) -> _Interval:
    (a, b), (c, d), name = operands[0], operands[-1], node.primitive
    match name:
        case "+":
            return a + c, b + d
        case "-":
            return a - d, b - c
        case "unary -":
            return -b, -a
        case "*":
            return _hull([(x * y, x * y) for x in (a, b) for y in (c, d)])
        case "/":
            c, d = (np.where(c * d > 0, end, np.nan) for end in (c, d))
            low, high = _hull([(x / y, x / y) for x in (a, b) for y in (c, d)])
            return (np.trunc(low), np.trunc(high)) if node.type == INT else (low, high)
        case "%":
            in_one_period = (c == d) & (c > 0) & (a >= 0) & (a // c == b // c)
            low, high = np.minimum(a, 0), np.maximum(b, 0)
            return np.where(in_one_period, a % c, low), np.where(in_one_period, b % c, high)
        case "min" | "max":
            extreme = np.minimum if name == "min" else np.maximum
            return extreme(a, c), extreme(b, d)
        case "clamp":
            least, most = operands[1]
            return np.minimum(np.maximum(a, least), c), np.minimum(np.maximum(b, most), d)
        case "abs":
            return np.maximum(np.maximum(a, -b), 0), np.maximum(-a, b)
        case "float":
            return a, b
        case "int":
            return np.trunc(a), np.trunc(b)
        case _ if name in _RISING:
            return _RISING[name](a), _RISING[name](b)
    return _unknown(node)
