"""A stand-in for an array, on which NumPy's element-wise functions build the compiler's tree.

Only those functions work that a kernel computes as NumPy does, for NaN, infinities and zeros too.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from playground.compiler.ir import tree
from playground.compiler.ir.builtins import PRIMITIVES
from playground.compiler.ir.tree import Expression
from playground.compiler.ir.types import BOOL, FLOAT, Scalar

_Formula = Callable[..., Expression]


class NoFormulaError(Exception):
    """A kernel cannot do what was asked of a `Symbolic`."""


class Symbolic(np.ndarray[Any, Any]):
    """It is an ndarray so that an op takes its path for the CPU. Its own number means nothing."""

    expression: Expression

    def __new__(cls, expression: Expression, dtype: np.dtype[Any]) -> "Symbolic":
        self = super().__new__(cls, (), bool if expression.type == BOOL else dtype)
        self.expression = expression
        return self

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *operands: Any, **options: Any) -> Any:
        formulas = _OF_BOOLS if self.dtype == bool else _OF_FLOATS
        if method != "__call__" or options or ufunc not in formulas:
            raise NoFormulaError(ufunc)
        given = (_as_expression(each, self.expression.type) for each in operands)
        return Symbolic(formulas[ufunc](*given), self.dtype)

    def __array_function__(self, function: Any, _: Any, operands: Any, __: Any) -> Any:
        if function is not np.where:
            raise NoFormulaError(function)
        condition, *sides = operands
        dtype = np.result_type(*(each.dtype for each in sides))
        if_true, if_false = (_as_expression(each, scalar_of(dtype)) for each in sides)
        return Symbolic(_select(_as_expression(condition, BOOL), if_true, if_false), dtype)

    def __pow__(self, exponent: Any, _: None = None, /) -> Any:
        """An ndarray would call other ufuncs for some exponents."""
        return np.power(self, exponent)

    def __bool__(self) -> NoReturn:
        raise NoFormulaError("a choice by value")

    def astype(self, dtype: Any) -> "Symbolic":  # type: ignore[override]
        return Symbolic(converted(self.expression, scalar_of(dtype)), dtype)


def scalar_of(dtype: np.dtype[Any]) -> Scalar:
    if dtype.kind not in "fb":
        raise NoFormulaError(dtype)
    return FLOAT if dtype.kind == "f" else BOOL


def _as_expression(operand: Any, type_: Scalar) -> Expression:
    """Of a `Symbolic`, or of a number."""
    if isinstance(operand, Symbolic):
        return operand.expression
    if type_ == BOOL:
        return tree.Constant(bool(operand), BOOL)
    # Equal modules share their code, but -0.0 equals 0.0, and a NaN equals only the same object.
    number = math.nan if math.isnan(operand) else float(operand)
    if number == 0 and math.copysign(1, number) < 0:
        return _apply("unary -", _ZERO)
    return tree.Constant(number, FLOAT)


def converted(value: Expression, type_: Scalar) -> Expression:
    if value.type == type_:
        return value
    return _apply("!=", value, _ZERO) if type_ == BOOL else _select(value, _ONE, _ZERO)


def _apply(primitive: str, *operands: Expression) -> Expression:
    return tree.Apply(primitive, operands, PRIMITIVES[primitive].result or operands[0].type)


def _select(condition: Expression, if_true: Expression, if_false: Expression) -> Expression:
    return tree.Select(condition, if_true, if_false, if_true.type)


def _power(base: Expression, exponent: Expression) -> Expression:
    """A kernel multiplies these out. NumPy has shortcuts for some others, with their own edges."""
    match exponent:
        case tree.Constant(0):
            return _ONE
        case tree.Constant(1):
            return base
        case tree.Constant(2 | 3 | 4):
            return _apply("pow", base, exponent)
    raise NoFormulaError(exponent)


def _primitives(names: dict[np.ufunc, str]) -> dict[np.ufunc, _Formula]:
    return {ufunc: functools.partial(_apply, name) for ufunc, name in names.items()}


_ZERO, _ONE, _INFINITY = (tree.Constant(each, FLOAT) for each in (0.0, 1.0, math.inf))
_SAME_NAME = (
    *(np.sign, np.sqrt, np.ceil, np.floor, np.trunc, np.exp, np.expm1, np.log, np.log1p, np.log2),
    *(np.cos, np.tan, np.sinh, np.cosh, np.tanh),
)
_OF_FLOATS: dict[np.ufunc, _Formula] = {
    **_primitives({each: each.__name__ for each in _SAME_NAME}),
    **_primitives({np.add: "+", np.subtract: "-", np.multiply: "*", np.divide: "/"}),
    **_primitives({np.negative: "unary -", np.absolute: "abs", np.rint: "roundEven"}),
    **_primitives({np.maximum: "max", np.minimum: "min", np.equal: "==", np.not_equal: "!="}),
    **_primitives({np.less: "<", np.less_equal: "<=", np.greater: ">", np.greater_equal: ">="}),
    **_primitives({np.arcsin: "asin", np.arccos: "acos", np.arctan: "atan", np.arctan2: "atan2"}),
    **_primitives({np.arcsinh: "asinh", np.arccosh: "acosh", np.arctanh: "atanh"}),
    np.power: _power,
    np.positive: lambda x: x,
    np.square: lambda x: _apply("*", x, x),
    np.reciprocal: lambda x: _apply("/", _ONE, x),
    np.sin: lambda x: _select(_apply("==", x, _ZERO), x, _apply("sin", x)),  # -0.0 keeps its sign
    np.isnan: lambda x: _apply("!=", x, x),
    np.isinf: lambda x: _apply("==", _apply("abs", x), _INFINITY),
    np.isfinite: lambda x: _apply("<", _apply("abs", x), _INFINITY),
}
_OF_BOOLS: dict[np.ufunc, _Formula] = {
    **_primitives({np.equal: "==", np.not_equal: "!=", np.logical_xor: "!=", np.bitwise_xor: "!="}),
    **dict.fromkeys([np.logical_and, np.bitwise_and], tree.both),
    **dict.fromkeys([np.logical_or, np.bitwise_or], tree.either),
    **dict.fromkeys([np.logical_not, np.invert], tree.negation),
}
