"""The circular and hyperbolic functions and their inverses, element by element."""

import numpy as np

from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor
from playground.ops.arithmetic import sqrt
from playground.ops.comparisons import equal
from playground.ops.elementwise import binary, unary
from playground.ops.selection import where


def _sin_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * cos(x)]


def _cos_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [-dy * sin(x)]


def _tan_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * (1 + result * result)]


def _asin_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / sqrt((1 - x) * (1 + x))]


def _acos_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [-dy / sqrt((1 - x) * (1 + x))]


def _atan_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / (1 + x * x)]


def _sinh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * cosh(x)]


def _cosh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * sinh(x)]


def _tanh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * (1 - result * result)]


def _asinh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / hypot(x, 1)]


def _acosh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / (sqrt(x - 1) * sqrt(x + 1))]


def _atanh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / ((1 - x) * (1 + x))]


def _atan2_rule(dy: Tensor, result: Tensor, y: Tensor, x: Tensor) -> list[Gradient]:
    # Dividing twice, since the radius squared may overflow or vanish.
    radius = hypot(x, y)
    return [lambda: dy * (x / radius) / radius, lambda: -dy * (y / radius) / radius]


def _hypot_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    # 0 at the origin, like the derivative of abs.
    radius = where(equal(result, 0), np.inf, result)
    return [lambda: dy * (x / radius), lambda: dy * (y / radius)]


sin = unary("sin", np.sin, _sin_rule, "The sine")
cos = unary("cos", np.cos, _cos_rule, "The cosine")
tan = unary("tan", np.tan, _tan_rule, "The tangent")
asin = unary("asin", np.arcsin, _asin_rule, "The inverse sine")
acos = unary("acos", np.arccos, _acos_rule, "The inverse cosine")
atan = unary("atan", np.arctan, _atan_rule, "The inverse tangent")
sinh = unary("sinh", np.sinh, _sinh_rule, "The hyperbolic sine")
cosh = unary("cosh", np.cosh, _cosh_rule, "The hyperbolic cosine")
tanh = unary("tanh", np.tanh, _tanh_rule, "The hyperbolic tangent")
asinh = unary("asinh", np.arcsinh, _asinh_rule, "The inverse hyperbolic sine")
acosh = unary("acosh", np.arccosh, _acosh_rule, "The inverse hyperbolic cosine")
atanh = unary("atanh", np.arctanh, _atanh_rule, "The inverse hyperbolic tangent")
atan2 = binary("atan2", np.arctan2, _atan2_rule, "The angle of a point, given y and then x")
hypot = binary("hypot", np.hypot, _hypot_rule, "sqrt(x * x + y * y), without overflow")
