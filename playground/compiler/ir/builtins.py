"""The table of builtins: each one's types, meaning and derivatives.

A primitive is what the tree holds and a back end implements. A composite is an expression in the
kernel language that the checker expands in place, so adding one touches only this file.
"""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np

from playground.compiler.ir import threefry
from playground.compiler.ir.symbolic import Size, as_int
from playground.compiler.ir.types import BOOL, FLOAT, INT, INTEGERS, NUMBERS, UINT, Scalar, wrap

_ANY = (BOOL, *NUMBERS)
_FLOAT = (FLOAT,)
_COSTLY = (
    *("/", "sqrt", "pow", "exp", "exp2", "expm1", "log", "log2", "log1p", "erf"),
    *("erfc", "sigmoid", "randomUniform"),
    *("sin", "cos", "tan", "asin", "acos", "atan", "atan2"),
    *("sinh", "cosh", "tanh", "asinh", "acosh", "atanh"),
)


@dataclass(frozen=True)
class Primitive:
    """`meaning` takes Python bools and ints and NumPy floats; the caller wraps or rounds.

    `derivatives` give each float operand's cotangent from the result's, `d`. They are written with
    primitives over that, the operands `x`, `y` and `z`, and the `result`, in an order that stays in
    range wherever the result and the cotangents do. With none, the result is flat. Each is
    linear in `d`, so it also gives the result's tangent from the operand's. It is differentiated in
    turn, so it may choose a constant only where that holds nearby too, or where no slope exists.
    """

    arity: int
    accepts: tuple[Scalar, ...]
    meaning: Callable[..., Any]
    result: Scalar | None = None  # None: the operands' type
    derivatives: tuple[str, ...] = ()
    takes_more: bool = False  # whether `arity` is only the least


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


# What only schedules write. As in LLVM, the product of an "fmuladd" may or may not be rounded.
_OF_SCHEDULES: dict[str, Callable[..., Any]] = {
    "double": float,
    "fmuladd": lambda a, b, c: a * b + c,
}


def meaning_of(primitive: str) -> Callable[..., Any]:
    return _OF_SCHEDULES.get(primitive) or PRIMITIVES[primitive].meaning


def plain_name(primitive: object) -> object:
    """For algebra, in which a guarded product is a product."""
    return "*" if primitive == GUARDED_PRODUCT else primitive


def is_costly(primitive: str) -> bool:
    """Whether it takes a processor many times as long as a product."""
    return primitive in _COSTLY


def _divide(a: Any, b: Any) -> Any:
    if not isinstance(a, int | Size):
        return a / b
    if b == 0:
        return 0
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _remainder(a: int, b: int) -> int:
    return a - b * as_int(_divide(a, b)) if b else 0


def _cast_to(scalar: Scalar) -> Callable[[Any], int]:
    lowest = wrap(2**31, INT) if scalar == INT else 0

    def cast(x: Any) -> int:
        if isinstance(x, int | Size):
            return as_int(x)
        return 0 if math.isnan(x) else int(min(max(float(x), lowest), lowest + 2**32 - 1))

    return cast


def _guarded_product(a: Any, b: Any) -> Any:
    return 0.0 if a == 0 or b == 0 else a * b


def _min(a: Any, b: Any) -> Any:
    return a if a < b or math.isnan(a) else b


def _max(a: Any, b: Any) -> Any:
    return a if a > b or math.isnan(a) else b


def _fma(a: Any, b: Any, c: Any) -> Any:
    """A float64 that rounds to the operands' type as the exact result would."""
    if not (math.isfinite(a) and math.isfinite(b)):
        return a * b + c
    if not math.isfinite(c):
        return c
    exact = Fraction(float(a)) * Fraction(float(b)) + Fraction(float(c))
    if exact == 0:
        return a * b + c  # for the zero's sign
    try:
        nearest = float(exact)
    except OverflowError:
        return math.inf if exact > 0 else -math.inf
    if isinstance(a, np.float32) and nearest != exact and nearest / math.ulp(nearest) % 2 == 0:
        # Rounding to odd, so that a second rounding meets no false tie.
        return math.nextafter(nearest, math.inf if exact > nearest else -math.inf)
    return nearest


def _sigmoid(x: Any) -> Any:
    small = np.exp(-abs(x))
    return (small if x < 0 else 1.0) / (1.0 + small)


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


def _multiply_divide(a: str, b: str, divisor: str) -> str:
    """The text of a * b / divisor. Where the product leaves the range, b is divided first."""
    size = f"abs({a} * ({b}))"
    is_out = f"{size} < 1e-37 || {size} == INFINITY"
    return f"({is_out} ? {a} * (({b}) / {divisor}) : {a} * ({b}) / {divisor})"


def _by_atan2_operand(d: str, own: str, other: str) -> str:
    """The text of d * other / (x * x + y * y), without those squares; 0 at the origin."""
    steep = _multiply_divide(f"{d} / (1.0 + pow({other} / {own}, 2.0))", f"{other} / {own}", own)
    return (
        f"{other} == 0.0 && !(abs({own}) > 0.0) || abs({other}) == INFINITY ? 0.0"
        f" : abs({own}) <= abs({other})"
        f" ? {d} / (1.0 + pow({own} / {other}, 2.0)) / {other} : {steep}"
    )


# A product that is zero where either factor is, even if the other is NaN or infinite. Only derived
# code has it. Written as a select, it would have no derivative where a factor is zero.
GUARDED_PRODUCT = "guarded *"

PRIMITIVES: dict[str, Primitive] = {
    "+": _arithmetic(operator.add, "d", "d"),
    "-": _arithmetic(operator.sub, "d", "-d"),
    "*": _arithmetic(operator.mul, "d * y", "d * x"),
    "/": _arithmetic(_divide, "d / y", _multiply_divide("-d", "result", "y")),
    GUARDED_PRODUCT: Primitive(2, _FLOAT, _guarded_product, None, ("d * y", "d * x")),
    "%": Primitive(2, INTEGERS, _remainder),
    "unary -": _arithmetic(operator.neg, "-d"),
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
    "float": Primitive(1, _ANY, float, FLOAT, ("d",)),
    "floatBitsToInt": Primitive(1, _FLOAT, _to_bits, INT),
    "floatBitsToUint": Primitive(1, _FLOAT, _to_bits, UINT),
    "intBitsToFloat": Primitive(1, (INT,), _from_bits, FLOAT),
    "uintBitsToFloat": Primitive(1, (UINT,), _from_bits, FLOAT),
    # Flat, though its value is its operand's: only code that nothing differentiates may drop it.
    "stopGradient": Primitive(1, _FLOAT, lambda x: x),
    "abs": Primitive(1, (INT, FLOAT), abs, None, ("d * sign(x)",)),
    "sign": Primitive(1, (INT, FLOAT), lambda x: 1 if x > 0 else -1 if x < 0 else abs(x)),
    "min": _arithmetic(
        _min, "d * (x > y ? 0.0 : x == y ? 0.5 : 1.0)", "d * (y > x ? 0.0 : x == y ? 0.5 : 1.0)"
    ),
    "max": _arithmetic(
        _max, "d * (x < y ? 0.0 : x == y ? 0.5 : 1.0)", "d * (y < x ? 0.0 : x == y ? 0.5 : 1.0)"
    ),
    "clamp": _arithmetic(
        lambda x, low, high: _min(_max(x, low), high),
        "d * (x < y || x > z ? 0.0 : 1.0)",
        "d * (x < y && y <= z ? 1.0 : 0.0)",
        "d * (max(x, y) > z ? 1.0 : 0.0)",
    ),
    "floor": _float_function(np.floor),
    "ceil": _float_function(np.ceil),
    "trunc": _float_function(np.trunc),
    "roundEven": _float_function(np.rint),
    "sqrt": _float_function(np.sqrt, "d / (2.0 * result)"),
    "pow": _float_function(
        lambda x, y: np.power([x], [y])[0],  # on scalars, NumPy takes a square root for 0.5
        # pow(x, y - 1.0) leaves the range too soon for a low y, and a huge y absorbs the 1.
        "y == 0.0 && !(abs(x) > 0.0) || abs(y) == INFINITY && result == 0.0 ? 0.0"
        " : y < 0.0 || (y < 0.25 || y > 1e7) && x != 0.0 && abs(x) < 2.0"
        f" ? {_multiply_divide('d', 'y * result', 'x')} : d * pow(x, y - 1.0) * y",
        "result == 0.0 || x == 0.0 && y == 0.0 ? 0.0 : d * log(x) * result",
    ),
    "exp": _float_function(np.exp, "d * result"),
    "exp2": _float_function(np.exp2, f"d * ({math.log(2)!r} * result)"),
    "expm1": _float_function(np.expm1, "d * exp(x)"),
    "log": _float_function(np.log, "d / x"),
    "log2": _float_function(np.log2, f"d / x * {1 / math.log(2)!r}"),
    "log1p": _float_function(np.log1p, "d / (1.0 + x)"),
    "sin": _float_function(np.sin, "d * cos(x)"),
    "cos": _float_function(np.cos, "d * -sin(x)"),
    "tan": _float_function(np.tan, "d * (1.0 + result * result)"),
    "asin": _float_function(np.arcsin, "d / sqrt((1.0 - x) * (1.0 + x))"),
    "acos": _float_function(np.arccos, "-d / sqrt((1.0 - x) * (1.0 + x))"),
    "atan": _float_function(np.arctan, "abs(x) < 1e18 ? d / (1.0 + x * x) : d / x / x"),
    "atan2": _float_function(
        np.arctan2, _by_atan2_operand("d", "x", "y"), _by_atan2_operand("-d", "y", "x")
    ),
    "sinh": _float_function(np.sinh, "d * cosh(x)"),
    "cosh": _float_function(np.cosh, "d * sinh(x)"),
    # 1.0 - result * result would round to 0 long before the slope does.
    "tanh": _float_function(np.tanh, "d / cosh(x) / cosh(x)"),
    "asinh": _float_function(np.arcsinh, "d / (abs(x) < 1e18 ? sqrt(1.0 + x * x) : abs(x))"),
    "acosh": _float_function(np.arccosh, "d / sqrt(x + 1.0) / sqrt(x - 1.0)"),
    "atanh": _float_function(np.arctanh, "d / ((1.0 - x) * (1.0 + x))"),
    "erf": _float_function(math.erf, f"d * ({2 / math.sqrt(math.pi)!r} * exp(-x * x))"),
    "erfc": _float_function(math.erfc, f"d * ({-2 / math.sqrt(math.pi)!r} * exp(-x * x))"),
    # 1.0 - result would round to 0 long before the slope does.
    "sigmoid": _float_function(_sigmoid, "d * (result * sigmoid(-x))"),
    "fma": Primitive(3, _FLOAT, _fma, None, ("d * y", "d * x", "d")),
    # Of a seed, a draw, the batch's item and a position. A kernel's text never gives the item.
    "randomUniform": Primitive(4, (INT,), threefry.random_uniform, FLOAT, takes_more=True),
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
    # A huge or tiny vector is scaled exactly, by a power of two, so its squares stay in range.
    "length": _geometric("x", "_scaled_length(x, _scale(_fold_add(abs(x))))"),
    "_scaled_length": _geometric("x k", "_plain_length(k * x) / k", scalars=("k",)),
    "_plain_length": _geometric("x", "_root(dot(x, x))"),
    "_scale": _composite("size", "size > 1e9 || size < 1e-9 ? _to_one(size) : 1.0"),
    # The power of two that takes a size to between 1 and 2. Bits carry no gradient.
    "_to_one": _composite(
        "size",
        "intBitsToFloat((254 - (floatBitsToInt(clamp(size, 1e-37, 1e37)) >> 23)) << 23)",
    ),
    "_root": _composite("x", "x == 0.0 ? 0.0 : sqrt(x)"),  # so that the derivative at zero is 0
    "distance": _geometric("x y", "length(x - y)"),
    "normalize": _geometric("x", "_plain_normalize(_scale(_fold_add(abs(x))) * x)"),
    "_plain_normalize": _geometric("x", "x / _plain_length(x)"),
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

# They depend on where the element is, so `checking/positions.py` writes them out.
POSITION_FUNCTIONS = {"batchIndex": (), "randomUniform": ("seed", "draw")}  # with their parameters

CONSTANTS = {"NAN": math.nan, "INFINITY": math.inf}

# The names that a kernel may call.
FUNCTIONS = frozenset(
    name
    for name in (*PRIMITIVES, *COMPOSITES, *MATRIX_FUNCTIONS, *POSITION_FUNCTIONS)
    if name.isalnum() and name not in SPELLINGS and name not in tuple(Scalar)
)
