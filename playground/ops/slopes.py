"""Steps of gradient rules that would overflow or underflow on the way if written as plain ops.

They are not public, and bring their own rules whatever the registry.
"""

from typing import Any

import numpy as np

from playground.eager import devices
from playground.eager.dtypes import Array
from playground.eager.op import Op
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor
from playground.ops.comparisons import equal
from playground.ops.exponentials import log
from playground.ops.selection import where


@np.errstate(over="raise", under="raise")
def _product_in_range(a: Array, b: Array) -> Any:
    return a * b


def _multiply_divide(a: Array, b: Array, divisor: Array) -> Any:
    if devices.of(a) == devices.CPU:
        try:
            return _product_in_range(a, b) / divisor
        except FloatingPointError:
            pass
    return multiply_divide_by_element(a, b, divisor)


def multiply_divide_by_element(a: Array, b: Array, divisor: Array) -> Any:
    """Where a * b leaves the range, b is divided first."""
    product = a * b
    is_out = np.isinf(product) | (abs(product) < np.finfo(a.dtype).tiny)
    return devices.namespace(a).where(is_out & (a != 0), a * (b / divisor), product / divisor)


def _multiply_divide_rule(
    dy: Tensor, result: Tensor, a: Tensor, b: Tensor, divisor: Tensor
) -> list[Gradient]:
    return [
        lambda: multiply_divide(dy, b, divisor),
        lambda: multiply_divide(dy, a, divisor),
        lambda: -multiply_divide(dy, result, divisor),
    ]


# a * b / divisor, for three floats of one dtype.
multiply_divide = Op(
    "multiply_divide", _multiply_divide, _multiply_divide_rule, broadcasts=True, is_elementwise=True
)


def _pow_gradient(scale: Array, x: Array, y: Array) -> Any:
    if not y.ndim and devices.of(y) == devices.CPU and 1 <= y <= 1e7:
        return scale * x ** (y - 1) * y
    where = devices.namespace(x).where
    # x ** (y - 1) leaves the range too soon for a low y, and a huge y absorbs the 1.
    divides = ((y < 0.25) | (y > 1e7)) & (x != 0) & np.isfinite(x)
    power = np.power(x, where(divides, y, y - 1))
    gradient = where(divides, _multiply_divide(scale, y * power, x), scale * power * y)
    return where((y == 0) | (power == 0), 0, gradient)


def _pow_gradient_rule(
    dy: Tensor, result: Tensor, scale: Tensor, x: Tensor, y: Tensor
) -> list[Gradient]:
    # At a base of 0 the formulas give 0 * inf, where the limit is 0.
    lower = where(equal(x, 0) & equal(y, 0), 0, y - 1)
    return [
        lambda: pow_gradient(dy, x, y),
        lambda: pow_gradient(dy * scale * y, x, lower),
        lambda: dy * scale * x**lower * (1 + y * log(where(equal(x, 0), 1, x))),
    ]


# scale * y * x ** (y - 1), for three floats of one dtype.
pow_gradient = Op(
    "pow_gradient", _pow_gradient, _pow_gradient_rule, broadcasts=True, is_elementwise=True
)
