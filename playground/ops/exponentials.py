"""Exponentials and logarithms, element by element."""

import math

import numpy as np

from playground.eager.dtypes import Array
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor
from playground.ops.comparisons import equal, isinf
from playground.ops.elementwise import binary, unary
from playground.ops.selection import where


def _exp_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * result]


def _expm1_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy * exp(x)]


def _log_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / x]


def _log1p_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / (1 + x)]


def _log2_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / x / math.log(2)]


def _log10_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [dy / math.log(10) / x]


def _sigmoid_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    # 1 - result would round to 0 long before the slope does.
    return [dy * result * sigmoid(-x)]


def _logaddexp_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    lead = where(isinf(x) & equal(x, y), 0, x - y)
    return [lambda: dy * sigmoid(lead), lambda: dy * sigmoid(-lead)]


def _sigmoid(x: Array) -> Array:
    """Neither exponential can overflow."""
    result: Array = np.exp(np.minimum(x, 0)) / (1 + np.exp(-np.absolute(x)))
    return result


exp = unary("exp", np.exp, _exp_rule, "e ** x")
expm1 = unary("expm1", np.expm1, _expm1_rule, "exp(x) - 1, accurate near 0")
log = unary("log", np.log, _log_rule, "The natural logarithm")
log1p = unary("log1p", np.log1p, _log1p_rule, "log(1 + x), accurate near 0")
log2 = unary("log2", np.log2, _log2_rule, "The logarithm to base 2")
log10 = unary("log10", np.log10, _log10_rule, "The logarithm to base 10")
sigmoid = unary("sigmoid", _sigmoid, _sigmoid_rule, "1 / (1 + exp(-x))")
logaddexp = binary("logaddexp", np.logaddexp, _logaddexp_rule, "log(exp(x) + exp(y))")
