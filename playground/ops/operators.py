"""Gives `Tensor` its operators, and the methods that are ops."""

from collections.abc import Callable
from typing import Any

import numpy as np

from playground.eager.tensor import Tensor
from playground.ops import (
    arithmetic,
    comparisons,
    conversion,
    indexing,
    inspection,
    matrices,
    reductions,
    shapes,
)

_Binary = Callable[[Any, Any], Tensor]

_REFLECTED: dict[str, _Binary] = {
    "add": arithmetic.add,
    "sub": arithmetic.subtract,
    "mul": arithmetic.multiply,
    "truediv": arithmetic.divide,
    "floordiv": arithmetic.floor_divide,
    "mod": arithmetic.remainder,
    "pow": arithmetic.pow,
    "matmul": matrices.matmul,
    "and": comparisons.bitwise_and,
    "or": comparisons.bitwise_or,
    "xor": comparisons.bitwise_xor,
    "lshift": comparisons.bitwise_left_shift,
    "rshift": comparisons.bitwise_right_shift,
}
_COMPARABLE = (Tensor, np.ndarray, np.generic, int, float, list, tuple)


def _reflected(op: _Binary) -> _Binary:
    return lambda self, other: op(other, self)


def _equality(op: _Binary) -> Callable[[Any, Any], Any]:
    return lambda self, other: op(self, other) if isinstance(other, _COMPARABLE) else NotImplemented


def install() -> None:
    members = {
        **{f"__{name}__": op for name, op in _REFLECTED.items()},
        **{f"__r{name}__": _reflected(op) for name, op in _REFLECTED.items()},
        # A tensor cannot change, so `x += y` gives x a new one.
        **{f"__i{name}__": op for name, op in _REFLECTED.items()},
        "__eq__": _equality(comparisons.equal),
        "__ne__": _equality(comparisons.not_equal),
        "__lt__": comparisons.less,
        "__le__": comparisons.less_equal,
        "__gt__": comparisons.greater,
        "__ge__": comparisons.greater_equal,
        "__neg__": arithmetic.negative,
        "__pos__": arithmetic.positive,
        "__abs__": arithmetic.abs,
        "__invert__": comparisons.bitwise_invert,
        "__contains__": lambda self, value: bool(reductions.any(self == value)),
        "__getitem__": indexing.index,
        "__array_namespace__": inspection.array_namespace,
        "to": conversion.to,
        "to_device": conversion.to_device,
        "T": property(shapes.transpose),
        "mT": property(shapes.matrix_transpose),
    }
    for name, member in members.items():
        setattr(Tensor, name, member)
