"""The table of builtins: each one's types, meaning and derivatives.

A primitive is what the tree holds and a back end implements. A composite is an expression in the
kernel language that the checker expands in place, so adding one touches only this file.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.language.types import BOOL, FLOAT, INT, INTEGERS, NUMBERS, UINT, Scalar, wrap

_ANY = (BOOL, *NUMBERS)
_FLOAT = (FLOAT,)


@dataclass(frozen=True)
class Primitive:
    """`meaning` takes Python bools and ints and NumPy floats; the caller wraps or rounds.

    `derivatives` are by each float operand, written with primitives over the operands `x`, `y` and
    `z` and the `result`. With none, the result is flat.
    """

    arity: int
    accepts: tuple[Scalar, ...]
    meaning: Callable[..., Any]
    result: Scalar | None = None  # None: the operands' type
    derivatives: tuple[str, ...] = ()


@dataclass(frozen=True)
class Composite:
    parameters: tuple[str, ...]
    definition: str
    accepts: tuple[Scalar, ...] = _FLOAT
    componentwise: bool = True  # else the definition sees whole vectors
    scalars: tuple[str, ...] = ()  # the parameters of such a definition that are no vectors
    size: int | None = None  # the only vector size that it takes
    types: tuple[Scalar, ...] = ()  # each parameter's, where they differ
    stores: str = ""  # the definition of one more argument, an `out` one


def _divide(a: Any, b: Any) -> Any:
    if not isinstance(a, int):
        return a / b
    if b == 0:
        return 0
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: int, b: int) -> int:
    return a - b * int(_divide(a, b)) if b else 0


def _cast_to(scalar: Scalar) -> Callable[[Any], int]:
    lowest = wrap(2**31, INT) if scalar == INT else 0

    def cast(x: Any) -> int:
        if isinstance(x, int):
            return int(x)
        return 0 if math.isnan(x) else int(min(max(float(x), lowest), lowest + 2**32 - 1))

    return cast


def _min(a: Any, b: Any) -> Any:
    return a if a < b or math.isnan(a) else b


def _max(a: Any, b: Any) -> Any:
    return a if a > b or math.isnan(a) else b


def _from_bits(bits: int) -> Any:
    return np.uint32(bits % 2**32).view(np.float32)


def _to_bits(x: Any) -> int:
    return 0x7FC00000 if math.isnan(x) else int(np.float32(x).view(np.uint32))


def _arithmetic(meaning: Callable[..., Any], *derivatives: str) -> Primitive:
    return Primitive(len(derivatives), NUMBERS, meaning, None, derivatives)


def _float_function(function: Callable[..., Any], *derivatives: str) -> Primitive:
    """Computed in double precision and rounded once: what back ends' results are measured by."""
    arity = len(derivatives) or 1
    return Primitive(arity, _FLOAT, lambda *xs: function(*map(np.float64, xs)), None, derivatives)


PRIMITIVES: dict[str, Primitive] = {
    "+": _arithmetic(operator.add, "1.0", "1.0"),
    "-": _arithmetic(operator.sub, "1.0", "-1.0"),
    "*": _arithmetic(operator.mul, "y", "x"),
    "/": _arithmetic(_divide, "1.0 / y", "-result / y"),
    "%": Primitive(2, INTEGERS, _remainder),
    "unary -": _arithmetic(operator.neg, "-1.0"),
    "!": Primitive(1, (BOOL,), operator.not_),
    "~": Primitive(1, INTEGERS, operator.invert),
    "&": Primitive(2, INTEGERS, operator.and_),
    "|": Primitive(2, INTEGERS, operator.or_),
    "^": Primitive(2, INTEGERS, operator.xor),
    "<<": Primitive(2, INTEGERS, lambda a, b: a << b % 32),
    ">>": Primitive(2, INTEGERS, lambda a, b: a >> b % 32),
    "<": Primitive(2, NUMBERS, operator.lt, BOOL),
    "<=": Primitive(2, NUMBERS, operator.le, BOOL),
    ">": Primitive(2, NUMBERS, operator.gt, BOOL),
    ">=": Primitive(2, NUMBERS, operator.ge, BOOL),
    "==": Primitive(2, _ANY, operator.eq, BOOL),
    "!=": Primitive(2, _ANY, operator.ne, BOOL),
    "bool": Primitive(1, _ANY, lambda x: x != 0, BOOL),
    "int": Primitive(1, _ANY, _cast_to(INT), INT),
    "uint": Primitive(1, _ANY, _cast_to(UINT), UINT),
    "float": Primitive(1, _ANY, float, FLOAT, ("1.0",)),
    "floatBitsToInt": Primitive(1, _FLOAT, _to_bits, INT),
    "floatBitsToUint": Primitive(1, _FLOAT, _to_bits, UINT),
    "intBitsToFloat": Primitive(1, (INT,), _from_bits, FLOAT),
    "uintBitsToFloat": Primitive(1, (UINT,), _from_bits, FLOAT),
    "abs": Primitive(1, (INT, FLOAT), abs, None, ("sign(x)",)),
    "sign": Primitive(1, (INT, FLOAT), lambda x: 1 if x > 0 else -1 if x < 0 else abs(x)),
    "min": _arithmetic(
        _min, "x > y ? 0.0 : x == y ? 0.5 : 1.0", "y > x ? 0.0 : x == y ? 0.5 : 1.0"
    ),
    "max": _arithmetic(
        _max, "x < y ? 0.0 : x == y ? 0.5 : 1.0", "y < x ? 0.0 : x == y ? 0.5 : 1.0"
    ),
    "clamp": _arithmetic(
        lambda x, low, high: _min(_max(x, low), high),
        "x < y || x > z ? 0.0 : 1.0",
        "x < y && y <= z ? 1.0 : 0.0",
        "max(x, y) > z ? 1.0 : 0.0",
    ),
    "floor": _float_function(np.floor),
    "ceil": _float_function(np.ceil),
    "trunc": _float_function(np.trunc),
    "roundEven": _float_function(np.rint),
    "sqrt": _float_function(np.sqrt, "0.5 / result"),
    "pow": _float_function(
        lambda x, y: np.power([x], [y])[0],  # on scalars, NumPy takes a square root for 0.5
        "y == 0.0 ? 0.0 : y * pow(x, y - 1.0)",
        "x == 0.0 && y >= 0.0 ? 0.0 : result * log(x)",
    ),
    "exp": _float_function(np.exp, "result"),
    "exp2": _float_function(np.exp2, f"{math.log(2)!r} * result"),
    "expm1": _float_function(np.expm1, "exp(x)"),
    "log": _float_function(np.log, "1.0 / x"),
    "log2": _float_function(np.log2, f"{1 / math.log(2)!r} / x"),
    "log1p": _float_function(np.log1p, "1.0 / (1.0 + x)"),
    "sin": _float_function(np.sin, "cos(x)"),
    "cos": _float_function(np.cos, "-sin(x)"),
    "tan": _float_function(np.tan, "1.0 + result * result"),
    "asin": _float_function(np.arcsin, "1.0 / sqrt((1.0 - x) * (1.0 + x))"),
    "acos": _float_function(np.arccos, "-1.0 / sqrt((1.0 - x) * (1.0 + x))"),
    "atan": _float_function(np.arctan, "1.0 / (1.0 + x * x)"),
    "atan2": _float_function(np.arctan2, "y / (x * x + y * y)", "-x / (x * x + y * y)"),
    "sinh": _float_function(np.sinh, "cosh(x)"),
    "cosh": _float_function(np.cosh, "sinh(x)"),
    "tanh": _float_function(np.tanh, "1.0 - result * result"),
    "asinh": _float_function(np.arcsinh, "1.0 / cosh(result)"),
    "acosh": _float_function(np.arccosh, "1.0 / (sqrt(x - 1.0) * sqrt(x + 1.0))"),
    "atanh": _float_function(np.arctanh, "1.0 / ((1.0 - x) * (1.0 + x))"),
    "erf": _float_function(math.erf, f"{2 / math.sqrt(math.pi)!r} * exp(-x * x)"),
}

# GLSL spells these primitives with another name.
SPELLINGS = {"atan2": "atan"}


def _composite(parameters: str, definition: str, **options: Any) -> Composite:
    return Composite(tuple(parameters.split()), definition, **options)


def _geometric(parameters: str, definition: str, **options: Any) -> Composite:
    return _composite(parameters, definition, componentwise=False, **options)


COMPOSITES: dict[str, Composite] = {
    "radians": _composite("x", f"x * {math.pi / 180!r}"),
    "degrees": _composite("x", f"x * {180 / math.pi!r}"),
    "inversesqrt": _composite("x", "1.0 / sqrt(x)"),
    "round": _composite("x", "int(floor(x + 0.5))"),
    "fract": _composite("x", "x - floor(x)"),
    "mod": _composite("x y", "x - y * floor(x / y)"),
    "modf": _composite("x", "isinf(x) ? 0.0 : x - trunc(x)", stores="trunc(x)"),
    "imod": _composite("a b", "a % b", accepts=(INT,)),
    "idiv": _composite("a b s", "a / b - int(s < 0.0 && a % b != 0)", types=(INT, INT, FLOAT)),
    "mix": _composite("x y a", "x * (1.0 - a) + y * a"),
    "step": _composite("edge x", "x < edge ? 0.0 : 1.0"),
    "smoothstep": _composite("low high x", "_ease(clamp((x - low) / (high - low), 0.0, 1.0))"),
    "_ease": _composite("t", "t * t * (3.0 - 2.0 * t)"),
    "isnan": _composite("x", "x != x"),
    "isinf": _composite("x", "abs(x) == INFINITY"),
    "lessThan": _composite("x y", "x < y", accepts=NUMBERS),
    "lessThanEqual": _composite("x y", "x <= y", accepts=NUMBERS),
    "greaterThan": _composite("x y", "x > y", accepts=NUMBERS),
    "greaterThanEqual": _composite("x y", "x >= y", accepts=NUMBERS),
    "equal": _composite("x y", "x == y", accepts=_ANY),
    "notEqual": _composite("x y", "x != y", accepts=_ANY),
    "not": _composite("x", "!x", accepts=(BOOL,)),
    "any": _geometric("x", "_fold_or(x)", accepts=(BOOL,)),
    "all": _geometric("x", "_fold_and(x)", accepts=(BOOL,)),
    "dot": _geometric("x y", "_fold_add(x * y)"),
    "length": _geometric("x", "_root(dot(x, x))"),
    "_root": _composite("x", "x == 0.0 ? 0.0 : sqrt(x)"),  # so that the derivative at zero is 0
    "distance": _geometric("x y", "length(x - y)"),
    "normalize": _geometric("x", "x / length(x)"),
    "cross": _geometric("x y", "x.yzx * y.zxy - x.zxy * y.yzx", size=3),
    "faceforward": _geometric("n i reference", "dot(reference, i) < 0.0 ? n : -n"),
    "reflect": _geometric("i n", "i - 2.0 * dot(n, i) * n"),
    "refract": _geometric(
        "i n eta",
        "_refract(i, n, eta, 1.0 - eta * eta * (1.0 - dot(n, i) * dot(n, i)))",
        scalars=("eta",),
    ),
    "_refract": _geometric(
        "i n eta k",
        "k < 0.0 ? 0.0 * abs(n) : eta * i - (eta * dot(n, i) + sqrt(k)) * n",
        scalars=("eta", "k"),
    ),
}

DEFINITION = "a builtin's definition"  # the label of such a text

# For definitions only: a vector's components, joined by an operator.
FOLDS = {"_fold_add": "+", "_fold_and": "&&", "_fold_or": "||"}

# Their types and meanings follow the matrices' sizes, so `checking/matrices.py` writes them out.
MATRIX_FUNCTIONS = {
    "matrixCompMult": 2,
    "outerProduct": 2,
    "transpose": 1,
    "determinant": 1,
    "inverse": 1,
}  # with the number of arguments

CONSTANTS = {"NAN": math.nan, "INFINITY": math.inf}

# The names that a kernel may call.
FUNCTIONS = frozenset(
    name
    for name in (*PRIMITIVES, *COMPOSITES, *MATRIX_FUNCTIONS)
    if name.isalnum() and name not in SPELLINGS and name not in tuple(Scalar)
)
