"""The circular and hyperbolic functions and their inverses, element by element."""

import numpy as np

from playground.eager.dtypes import Array
from playground.eager.op import Op, detach
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor
from playground.ops.arithmetic import abs, sign, sqrt
from playground.ops.comparisons import equal, isinf
from playground.ops.elementwise import binary, unary
from playground.ops.selection import maximum, where
from playground.ops.slopes import multiply_divide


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
    radius = hypot(x, 1)  # x * x may overflow
    return [dy / radius / radius]


def _sinh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * cosh(x)]


def _cosh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * sinh(x)]


def _tanh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    # 1 - result * result would round to 0 long before the slope does.
    root = sech(x)
    return [dy * root * root]


def _sech_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [-dy * result * tanh(x)]


def _sech(x: Array) -> Array:
    """NumPy's cosh is several times slower than its exp."""
    growth = np.exp(x)
    result: Array = 2 / (1 / growth + growth)
    return result


sech = Op("sech", _sech, _sech_rule, is_elementwise=True)


def _asinh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / hypot(x, 1)]


def _acosh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / (sqrt(x - 1) * sqrt(x + 1))]


def _atanh_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / ((1 - x) * (1 + x))]


def _scaled_point(x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """The point, scaled so that its radius neither overflows nor is subnormal; that; and the scale.

    The origin's radius counts as infinite, so that derivatives there are 0, like that of abs.
    """
    size = detach(maximum(abs(x), abs(y)))
    scale = where(size < 1e-30, 2.0**32, where(size > 1e38, 0.5, sign(size)))
    scale = where(isinf(size), 0, scale)
    x, y = (where(isinf(each), sign(each), each * scale) for each in (x, y))
    return x, y, where(equal(size, 0), np.inf, hypot(x, y)), scale


def _atan2_rule(dy: Tensor, result: Tensor, y: Tensor, x: Tensor) -> list[Gradient]:
    x, y, radius, scale = _scaled_point(x, y)
    return [
        lambda: multiply_divide(dy, x * scale / radius, radius),
        lambda: -multiply_divide(dy, y * scale / radius, radius),
    ]


def _hypot_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    x, y, radius, _ = _scaled_point(x, y)
    return [lambda: multiply_divide(dy, x, radius), lambda: multiply_divide(dy, y, radius)]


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
