"""Declares an element-wise op. Operands broadcast; outside a domain the result is NaN, quietly.

On a small tensor, an op's time is nearly all Python's. So the usual case, floats of one dtype on
the CPU, has a path of its own here. It does what `promoted` and `Op.__call__` do, in fewer calls.
"""

import contextvars
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy import ndarray

from playground.eager.dtypes import BOOL, FLOAT32, FLOAT64, INT32, DType
from playground.eager.history import REMEMBERED, ring, serial_numbers
from playground.eager.op import Op
from playground.eager.recording import Rule, Step, current
from playground.eager.tensor import Tensor, TensorLike, wrap
from playground.eager.variable import Variable
from playground.ops import catalog
from playground.ops.conversion import astype, promoted

_Function = TypeVar("_Function", bound=Callable[..., Tensor])


class Unary(Protocol):
    def __call__(self, x: TensorLike, /) -> Tensor: ...


class Binary(Protocol):
    def __call__(self, x: TensorLike, y: TensorLike, /) -> Tensor: ...


# How an op converts its operands.
Operands = Callable[..., list[Tensor]]


def as_given(*operands: TensorLike) -> list[Tensor]:
    return promoted(operands)


def numbers(*operands: TensorLike) -> list[Tensor]:
    return promoted(operands, INT32)


def floats(*operands: TensorLike) -> list[Tensor]:
    return promoted(operands, FLOAT32)


def truths(*operands: TensorLike) -> list[Tensor]:
    return [astype(each, BOOL) for each in promoted(operands)]


def bits(*operands: TensorLike, at_least: DType = BOOL) -> list[Tensor]:
    tensors = promoted(operands, at_least, default=INT32)
    if tensors[0].dtype.kind == "f":
        raise TypeError(f"needs integers or bools, but got {tensors[0].dtype}")
    return tensors


def integers(*operands: TensorLike) -> list[Tensor]:
    return bits(*operands, at_least=INT32)


# Each element-wise primitive, with the function that calls it most quickly.
ELEMENTWISE: dict[Op, Callable[..., Tensor]] = {}

_KEEP_FLOATS = (as_given, numbers, floats)

# NumPy keeps its error state in a context variable. Running in a copy of this context costs a tenth
# of entering `np.errstate`, and leaves the caller's state alone.
_quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
_quietly = _quiet.copy

_new_tensor, _new_step = object.__new__, tuple.__new__
_NO_ATTRIBUTES: dict[str, Any] = {}


def unary(
    name: str, forward: Callable[..., Any], rule: Rule | None, doc: str, operands: Operands = floats
) -> Unary:
    op = catalog.primitive(name, forward, rule, is_elementwise=True)
    is_quick = operands in _KEEP_FLOATS

    def function(x: Any, /) -> Tensor:
        if type(x) is Tensor and is_quick:
            a = x._array
            if type(a) is ndarray and (a.dtype is FLOAT32 or a.dtype is FLOAT64):
                return _finished(op, _quietly().run(forward, a), (x,), x._serial, x._serial)
        return _in_general(op, operands, x)

    return _listed(function, op, doc)


def binary(
    name: str, forward: Callable[..., Any], rule: Rule | None, doc: str, operands: Operands = floats
) -> Binary:
    op = catalog.primitive(name, forward, rule, broadcasts=True, is_elementwise=True)
    is_quick = operands in _KEEP_FLOATS

    def function(x: Any, y: Any, /) -> Tensor:
        left, right = x, y
        if type(x) is not Tensor or type(y) is not Tensor:
            x = x._snapshot() if type(x) is Variable else x
            y = y._snapshot() if type(y) is Variable else y
            left = x if type(x) is Tensor else _beside(y, x)
            right = y if type(y) is Tensor else _beside(x, y)
        if left is not None and right is not None and is_quick:
            a, b = left._array, right._array
            dtype = a.dtype
            if (
                dtype is b.dtype
                and (dtype is FLOAT32 or dtype is FLOAT64)
                and type(a) is type(b) is ndarray
            ):
                try:
                    array = _quietly().run(forward, a, b)
                except ValueError as error:
                    raise catalog.blamed(error, name, (x, y)) from None
                return _finished(op, array, (left, right), left._serial, right._serial)
        return _in_general(op, operands, x, y)

    return _listed(function, op, doc)


def _beside(other: Any, number: Any) -> Tensor | None:
    """A Python number of ordinary size in the dtype of a float tensor. Otherwise None."""
    is_number = type(number) is float or type(number) is int
    if is_number and type(other) is Tensor and -1e38 < number < 1e38:
        dtype = other._array.dtype
        if dtype is FLOAT32 or dtype is FLOAT64:
            return wrap(np.array(number, dtype))
    return None


def _finished(op: Op, array: Any, inputs: tuple[Tensor, ...], first: int, last: int) -> Tensor:
    result = _new_tensor(Tensor)
    result._array = array if type(array) is ndarray else np.asarray(array)
    result._is_computed = True
    result._serial = serial = next(serial_numbers)
    if op.rule is not None:
        ring[serial % REMEMBERED] = (serial, first, last)
    if recorders := current.recorders:
        step = _new_step(Step, (op, (result,), inputs, _NO_ATTRIBUTES))
        for recorder in recorders:
            recorder._record(step)
    return result


def _in_general(op: Op, operands: Operands, *given: TensorLike) -> Tensor:
    try:
        return op(*operands(*given))
    except catalog.BAD_INPUT as error:
        raise catalog.blamed(error, op.name, given) from None


def _listed(function: _Function, op: Op, doc: str) -> _Function:
    function.__name__ = function.__qualname__ = op.name
    function.__module__ = "playground"
    function.__doc__ = f"{doc}, element by element."
    catalog.FUNCTIONS[op.name] = ELEMENTWISE[op] = function
    return function
