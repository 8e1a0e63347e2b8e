"""Element-wise arithmetic. Operands broadcast; outside a domain the result is NaN, quietly."""

from collections.abc import Callable
from typing import Any

import numpy as np

from playground.eager import dtypes
from playground.eager.dtypes import FLOAT32, INT32, DType
from playground.eager.op import Op
from playground.eager.recording import Gradient, Rule
from playground.eager.tensor import OPERATORS, Tensor, TensorLike, as_tensor, wrap
from playground.ops.creation import astype


def _promoted(operands: tuple[TensorLike, ...], at_least: DType) -> list[Tensor]:
    """Tensors of one dtype. A Python number takes the tensors' dtype, unless it needs a float."""
    given = [each if type(each) in (int, float) else as_tensor(each) for each in operands]
    found = [each.dtype for each in given if isinstance(each, Tensor)]
    if not found or any(isinstance(each, float) for each in given):
        found.append(FLOAT32)
    dtype = dtypes.promote([at_least, *found])
    with np.errstate(over="ignore"):
        return [
            astype(each, dtype) if isinstance(each, Tensor) else wrap(np.array(each, dtype))
            for each in given
        ]


def _elementwise(
    name: str, forward: np.ufunc, rule: Rule, summary: str, at_least: DType = INT32
) -> Callable[..., Tensor]:
    op = Op(name, forward, rule)

    def function(*operands: TensorLike) -> Tensor:
        if len(operands) != forward.nin:
            raise TypeError(f"{name} takes {forward.nin} operands, but got {len(operands)}")
        return op(*_promoted(operands, at_least))

    function.__name__ = function.__qualname__ = name
    function.__doc__ = f"{summary}, element by element."
    OPERATORS[name] = function
    return function


def _one_where(condition: Any, x: Tensor) -> Tensor:
    """x, with 1 in place of the zeros that `condition` marks."""
    return x + wrap(np.asarray(condition, x.dtype))


def _pow_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    # At a base of 0 the formulas give 0 * inf, where the limit is 0.
    at_zero = x._array == 0
    return [
        lambda: dy * y * x ** _one_where(at_zero & (y._array == 0), y - 1),
        lambda: dy * result * log(_one_where(at_zero, x)),
    ]


add = _elementwise("add", np.add, lambda dy, _, x, y: [dy, dy], "x + y")
subtract = _elementwise("subtract", np.subtract, lambda dy, _, x, y: [dy, lambda: -dy], "x - y")
multiply = _elementwise(
    "multiply", np.multiply, lambda dy, _, x, y: [lambda: dy * y, lambda: dy * x], "x * y"
)
divide = _elementwise(
    "divide",
    np.divide,
    lambda dy, result, x, y: [lambda: dy / y, lambda: -dy * result / y],
    "x / y",
    FLOAT32,
)
floor_divide = _elementwise("floor_divide", np.floor_divide, lambda *_: [None, None], "x // y")
pow = _elementwise("pow", np.power, _pow_rule, "x ** y")
negative = _elementwise("negative", np.negative, lambda dy, _, x: [-dy], "-x")
square = _elementwise("square", np.square, lambda dy, _, x: [dy * 2 * x], "x * x")
sqrt = _elementwise(
    "sqrt", np.sqrt, lambda dy, root, x: [dy / (2 * root)], "The square root", FLOAT32
)
exp = _elementwise("exp", np.exp, lambda dy, result, x: [dy * result], "e ** x", FLOAT32)
log = _elementwise("log", np.log, lambda dy, _, x: [dy / x], "The natural logarithm", FLOAT32)

# Only as operators so far. Their results are bool, which no tape follows.
for _compare in (np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal):
    _elementwise(_compare.__name__, _compare, lambda *_: [None, None], "A comparison")
