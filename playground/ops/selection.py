"""Element-wise ops that choose among their operands.

Their rules choose too, and never multiply by a mask: zero times an infinite dy would be NaN.
"""

import numpy as np

from playground.eager import devices, dtypes
from playground.eager.dtypes import BOOL, INT32
from playground.eager.recording import Gradient
from playground.eager.tensor import Tensor, TensorLike, as_tensor
from playground.ops.catalog import primitive, public
from playground.ops.conversion import promoted, tensor
from playground.ops.elementwise import as_given, binary, numbers, unary


def _where_rule(
    dy: Tensor, result: Tensor, condition: Tensor, x: Tensor, y: Tensor
) -> list[Gradient]:
    return [None, lambda: where(condition, dy, 0), lambda: where(condition, 0, dy)]


_where = primitive(
    "where",
    lambda c, x, y: devices.namespace(c).where(c, x, y),
    _where_rule,
    broadcasts=True,
    is_elementwise=True,
)


@public()
def where(condition: TensorLike, x: TensorLike, y: TensorLike, /) -> Tensor:
    """x where the condition holds, and y elsewhere."""
    operands = (condition, x, y)
    device = next((each.device for each in operands if isinstance(each, Tensor)), None)
    with devices.device(devices.chosen(device)):
        return _where(as_tensor(tensor(condition, BOOL)), *promoted([x, y]))


def _share(dy: Tensor, wins: Tensor, loses: Tensor) -> Tensor:
    """A tie gives each side half."""
    return where(wins, dy, where(loses, 0, dy / 2))


def _maximum_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    return [lambda: _share(dy, x > y, x < y), lambda: _share(dy, y > x, y < x)]


def _minimum_rule(dy: Tensor, result: Tensor, x: Tensor, y: Tensor) -> list[Gradient]:
    return [lambda: _share(dy, x < y, x > y), lambda: _share(dy, y < x, y > x)]


def _relu_rule(dy: Tensor, result: Tensor, x: Tensor) -> list[Gradient]:
    return [where(x <= 0, 0, dy)]


maximum = binary("maximum", np.maximum, _maximum_rule, "The larger of x and y", as_given)
minimum = binary("minimum", np.minimum, _minimum_rule, "The smaller of x and y", as_given)
relu = unary("relu", lambda x: np.maximum(x, 0), _relu_rule, "The larger of x and 0", numbers)


def _clip_rule(dy: Tensor, result: Tensor, x: Tensor, low: Tensor, high: Tensor) -> list[Gradient]:
    below, capped = x < low, (x > high) | (low > high)
    return [
        lambda: where(below | capped, 0, dy),
        lambda: where(below & ~capped, dy, 0),
        lambda: where(capped, dy, 0),
    ]


_clip = primitive(
    "clip",
    lambda x, low, high: np.minimum(np.maximum(x, low), high),
    _clip_rule,
    broadcasts=True,
    is_elementwise=True,
)


@public()
def clip(
    x: TensorLike, /, min: "TensorLike | None" = None, max: "TensorLike | None" = None
) -> Tensor:
    """x, held between the bounds that are given. At a bound, the gradient goes to x."""
    x, *bounds = promoted([x, *(each for each in (min, max) if each is not None)], INT32)
    lowest, highest = dtypes.extremes(x.dtype)
    low = lowest if min is None else bounds[0]
    high = highest if max is None else bounds[-1]
    return _clip(*promoted([x, low, high]))
