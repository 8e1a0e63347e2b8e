"""C's arithmetic as IR, folded and kept in plain ints wherever that gives the same value."""

import operator
from collections.abc import Callable

from playground.compiler.ir import c_builtins, tree
from playground.compiler.ir.grid import BLOCK_INDEX, BLOCK_SIZE, GRID_SIZE, THREAD_INDEX
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Apply, Constant, Expression
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, INT, LONG, UINT, ULONG, Scalar, wrap

Range = tuple[int, int]  # the least value and the greatest
LIMITS: dict[Scalar, Range] = {
    BOOL: (0, 1),
    INT: (-(2**31), 2**31 - 1),
    UINT: (0, 2**32 - 1),
    LONG: (-(2**63), 2**63 - 1),
    ULONG: (0, 2**64 - 1),
}
_WHOLE = (INT, UINT, LONG, ULONG)
_WRAPPING = ("+", "-", "*", "&", "|", "^", "~", "unary -")  # low bits depend on low bits alone
_ORDERS: dict[str, Callable[[int, int], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_NEUTRAL = {"+": 0, "-": 0, "*": 1, "/": 1, "|": 0, "^": 0, "<<": 0, ">>": 0}
_ROUNDINGS = {Format.FLOAT16: "roundToHalf", Format.BFLOAT16: "roundToBfloat16"}


def integer(value: int, scalar: Scalar = INT) -> Constant:
    return Constant(wrap(value, scalar), scalar)


def constant(value: int | float, scalar: Scalar) -> Constant:
    if scalar in _WHOLE:
        return integer(int(value), scalar)
    return Constant(bool(value) if scalar == BOOL else float(value), scalar)


def select(condition: Expression, if_true: Expression, if_false: Expression) -> Expression:
    if isinstance(condition, Constant):
        return if_true if condition.value else if_false
    if (if_true, if_false) == (tree.TRUE, tree.FALSE):
        return condition
    return tree.Select(condition, if_true, if_false, if_true.type)


def both(first: Expression, second: Expression) -> Expression:
    return select(first, second, tree.FALSE)


def either(first: Expression, second: Expression) -> Expression:
    return select(first, tree.TRUE, second)


def _within(inner: Range, outer: Range) -> bool:
    return outer[0] <= inner[0] and inner[1] <= outer[1]


class Numbers:
    def __init__(self) -> None:
        # Of values that never change. A launch that is past these is refused.
        self.known: dict[Expression, Range] = {
            **dict(zip(THREAD_INDEX, ((0, 1023), (0, 1023), (0, 63)), strict=True)),
            **dict(zip(BLOCK_SIZE, ((1, 1024), (1, 1024), (1, 64)), strict=True)),
            **dict(zip(BLOCK_INDEX, ((0, 2**31 - 2), (0, 65534), (0, 65534)), strict=True)),
            **dict(zip(GRID_SIZE, ((1, 2**31 - 1), (1, 65535), (1, 65535)), strict=True)),
        }
        self._ranges: dict[int, tuple[Range, Expression]] = {}  # by identity

    def apply(self, name: str, *operands: Expression) -> Expression:
        scalar = operands[0].type
        result = c_builtins.PRIMITIVES[name].result or scalar
        if scalar in (FLOAT, DOUBLE):  # never folded: the precision is the run's
            if name == "unary -" and isinstance(operands[0], Constant):
                return Constant(-operands[0].value, scalar)
            return Apply(name, operands, result)
        values = [each.value for each in operands if isinstance(each, Constant)]
        if len(values) == len(operands) and result not in (FLOAT, DOUBLE):
            return constant(c_builtins.meaning_of(name, scalar)(*values), result)
        if len(operands) == 2 and scalar != BOOL:
            left, right = operands
            if isinstance(right, Constant) and right.value == _NEUTRAL.get(name):
                return left
            if isinstance(left, Constant) and name in ("+", "*") and left.value == _NEUTRAL[name]:
                return right
            if result == BOOL:
                return self._comparison(name, left, right)
        return Apply(name, operands, result)

    def _comparison(self, name: str, left: Expression, right: Expression) -> Expression:
        first, second = self.range_of(left), self.range_of(right)
        if name in _ORDERS:
            outcomes = {_ORDERS[name](a, b) for a in first for b in second}
            if len(outcomes) == 1:
                return Constant(outcomes.pop(), BOOL)
        if _within(first, LIMITS[INT]) and _within(second, LIMITS[INT]):
            left, right = self.cast(left, INT), self.cast(right, INT)
        return Apply(name, (left, right), BOOL)

    def cast(self, value: Expression, scalar: Scalar) -> Expression:
        if value.type == scalar:
            return value
        if isinstance(value, Constant):
            is_exact = value.type in LIMITS and (scalar in LIMITS or abs(value.value) < 2**53)
            if is_exact or (value.type == DOUBLE and scalar == FLOAT) or value.value == 0:
                return constant(value.value, scalar)
        if scalar == BOOL:
            return self.apply("!=", value, tree.zero(value.type))
        if scalar == INT and value.type in _WHOLE:
            return self._low_bits(value)
        return Apply(scalar.value, (value,), scalar)

    def _low_bits(self, value: Expression) -> Expression:
        """As an int, worked out in ints, so that a back end sees which lanes are consecutive."""
        if isinstance(value, Apply) and value.operands[0].type in _WHOLE:
            name, operands = value.primitive, value.operands
            if name in _WHOLE:
                return self.cast(operands[0], INT)
            ranges = [self.range_of(each) for each in operands]
            are_small = all(_within(each, (0, 2**31 - 1)) for each in ranges)
            if (
                name in _WRAPPING
                or (name == "<<" and _within(ranges[1], (0, 31)))
                or (name == ">>" and are_small and ranges[1][1] < 32)
                or (name in ("/", "%", "min", "max") and are_small)
            ):
                return self.apply(name, *(self.cast(each, INT) for each in operands))
        return Apply("int", (value,), INT)

    def convert(self, value: Expression, source: Format, target: Format) -> Expression:
        """As C converts one arithmetic type to another."""
        if source == target:
            return value
        value = self.cast(value, target.scalar)
        if target in _ROUNDINGS and value != tree.zero(FLOAT):
            return Apply(_ROUNDINGS[target], (value,), FLOAT)
        if target.scalar != INT or target.size == 4:
            return value
        count = 1 << 8 * target.size
        lowest = 0 if target.startswith("u") else -count // 2
        if _within(self.range_of(value), (lowest, lowest + count - 1)):
            return value
        raised = self.apply("+", value, integer(-lowest))
        return self.apply("-", self.apply("&", raised, integer(count - 1)), integer(-lowest))

    def bounded(self, value: Expression, range_: Range) -> Expression:
        self._ranges[id(value)] = range_, value
        return value

    def range_of(self, value: Expression) -> Range:
        """Of a whole number."""
        if isinstance(value, Constant):
            return int(value.value), int(value.value)
        limits = LIMITS[value.type]
        if isinstance(value, tree.Variable | tree.Coordinate | tree.Uniform):
            return self.known.get(value, limits)
        if id(value) not in self._ranges:
            found = self._unwrapped_range(value)
            self._ranges[id(value)] = found if found and _within(found, limits) else limits, value
        return self._ranges[id(value)][0]

    def _unwrapped_range(self, value: Expression) -> Range | None:
        if isinstance(value, tree.Select):
            ends = *self.range_of(value.if_true), *self.range_of(value.if_false)
            return min(ends), max(ends)
        if not isinstance(value, Apply) or value.operands[0].type not in LIMITS:
            return None
        (a, b), (c, d) = self.range_of(value.operands[0]), self.range_of(value.operands[-1])
        match value.primitive:
            case "int" | "uint" | "long" | "ulong":
                return a, b
            case "+":
                return a + c, b + d
            case "-":
                return a - d, b - c
            case "*":
                return min(a * c, a * d, b * c, b * d), max(a * c, a * d, b * c, b * d)
            case "/" if a >= 0 and c > 0:
                return a // d, b // c
            case "%" if c > 0:
                return (0 if a >= 0 else 1 - d), d - 1
            case "&" if a >= 0 or c >= 0:
                return 0, min(high for low, high in ((a, b), (c, d)) if low >= 0)
            case "|" | "^" if a >= 0 and c >= 0:
                return 0, (1 << max(b, d).bit_length()) - 1
            case ">>" if a >= 0 and c >= 0 and d < 32:
                return a >> d, b >> c
            case "<<" if a >= 0 and c >= 0 and d < 32:
                return a << c, b << d
            case "min":
                return min(a, c), min(b, d)
            case "max":
                return max(a, c), max(b, d)
        return None
