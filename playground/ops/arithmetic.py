"""Element-wise arithmetic and rounding."""

from collections.abc import Callable

import numpy as np

from playground.eager.dtypes import Array
from playground.eager.op import detach
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor
from playground.ops import as_numpy
from playground.ops.comparisons import equal, isinf, signbit
from playground.ops.elementwise import Unary, binary, numbers, unary
from playground.ops.exponentials import log
from playground.ops.selection import where
from playground.ops.slopes import multiply_divide, pow_gradient


def _add_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    return [dy, dy]


def _subtract_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    return [dy, lambda: -dy]


def _multiply_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    return [lambda: dy * y, lambda: dy * x]


def _divide_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    return [lambda: dy / y, lambda: -multiply_divide(dy, result, y)]


def _remainder_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    def by_y() -> Tensor:
        quotient = x // y
        overflows = isinf(quotient)
        top, bottom = where(overflows, x, quotient), where(overflows, y, 1)
        return -multiply_divide(dy, detach(top), detach(bottom))

    return [dy, by_y]


def _pow_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    def by_y() -> Tensor:
        # The formula gives 0 * inf at a base of 0 or infinity, where the limit is 0.
        is_flat = equal(result, 0) | (equal(x, 0) & equal(y, 0))
        return dy * log(where(is_flat, 1, x)) * result

    return [lambda: pow_gradient(dy, x, y), by_y]


def _copysign_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    return [lambda: where(signbit(y), -dy, dy) * sign(x), None]


def _nextafter_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    return [dy, None]


def _flat_rule(dy: Tensor, result: Tensor, *inputs: Tensor) -> list[Gradient]:
    return [None] * len(inputs)


add = binary("add", np.add, _add_rule, "x + y", numbers)
subtract = binary("subtract", np.subtract, _subtract_rule, "x - y", numbers)
multiply = binary("multiply", np.multiply, _multiply_rule, "x * y", numbers)
divide = binary("divide", np.divide, _divide_rule, "x / y")
floor_divide = binary("floor_divide", as_numpy.floor_divide, _flat_rule, "x // y", numbers)
remainder = binary(
    "remainder", as_numpy.remainder, _remainder_rule, "x % y, with y's sign", numbers
)
pow = binary("pow", as_numpy.power, _pow_rule, "x ** y", numbers)
copysign = binary("copysign", np.copysign, _copysign_rule, "x with y's sign")
nextafter = binary("nextafter", np.nextafter, _nextafter_rule, "The float next to x, towards y")


def _positive_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy]


def _negative_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [-dy]


def _abs_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * sign(x)]


def _square_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * (x + x)]


def _reciprocal_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [-dy * result * result]


def _sqrt_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / (result + result)]


def _rsqrt_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * (-0.5 * result) / x]


positive = unary("positive", np.positive, _positive_rule, "+x", numbers)
negative = unary("negative", np.negative, _negative_rule, "-x", numbers)
abs = unary("abs", np.absolute, _abs_rule, "The absolute value", numbers)
sign = unary("sign", as_numpy.sign, _flat_rule, "-1, 0 or 1", numbers)
square = unary("square", np.square, _square_rule, "x * x", numbers)
reciprocal = unary("reciprocal", np.reciprocal, _reciprocal_rule, "1 / x")
sqrt = unary("sqrt", np.sqrt, _sqrt_rule, "The square root")
rsqrt = unary("rsqrt", lambda x: np.reciprocal(np.sqrt(x)), _rsqrt_rule, "1 / sqrt(x)")


def _rounding(name: str, of_floats: Callable[[Array], Array], doc: str) -> Unary:
    return unary(
        name, lambda x: of_floats(x) if x.dtype.kind == "f" else x, _flat_rule, doc, numbers
    )


ceil = _rounding("ceil", np.ceil, "x rounded up")
floor = _rounding("floor", np.floor, "x rounded down")
round = _rounding("round", np.rint, "x rounded to the nearest integer, with ties to even")
trunc = _rounding("trunc", np.trunc, "x rounded towards 0")
