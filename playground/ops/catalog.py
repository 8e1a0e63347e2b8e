"""Declares the built-in ops, and lists them.

A primitive is an `Op` with a rule that a registry can replace. A public op is a function that
checks its arguments and then calls one primitive, or several.
"""

import functools
import inspect
from collections.abc import Callable, Iterable
from typing import Any, ParamSpec, TypeVar

import numpy as np

from playground.eager.op import Op
from playground.eager.recording import Rule
from playground.eager.tensor import Tensor

_Arguments = ParamSpec("_Arguments")
_Result = TypeVar("_Result")

PRIMITIVES: dict[str, Op] = {}
FUNCTIONS: dict[str, Callable[..., Any]] = {}
_PARTS: dict[str, tuple[str, ...]] = {}

BAD_INPUT = (ValueError, TypeError, IndexError, OverflowError)


def primitive(name: str, forward: Callable[..., Any], rule: Rule | None, **traits: Any) -> Op:
    op = PRIMITIVES[name] = Op(name, forward, rule, **traits)
    return op


def public(
    *parts: str,
) -> Callable[[Callable[_Arguments, _Result]], Callable[_Arguments, _Result]]:
    """Lists an op, and puts its name and shapes in its errors. `parts` are the ops it calls."""

    def declare(function: Callable[_Arguments, _Result]) -> Callable[_Arguments, _Result]:
        name = function.__name__

        @functools.wraps(function)
        def op(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Result:
            try:
                return function(*args, **kwargs)
            except BAD_INPUT as error:
                raise blamed(error, name, _operands(function, args, kwargs)) from None

        FUNCTIONS[name], _PARTS[name] = op, parts
        return op

    return declare


def primitives_of(name: str) -> list[str]:
    """The primitives through which a gradient can flow back from this op, conversions aside."""
    own = {name} if name in PRIMITIVES and PRIMITIVES[name].rule else set()
    return sorted(own.union(*map(primitives_of, _PARTS.get(name, ()))))


def _operands(function: Callable[..., Any], args: Any, kwargs: Any) -> list[Any]:
    """The arguments that the function declares to be tensors."""
    declared = inspect.signature(function).parameters
    given = dict(zip(declared, args, strict=False)) | kwargs
    return [given[x] for x in declared if x in given and "Tensor" in str(declared[x].annotation)]


def blamed(error: Exception, name: str, args: Iterable[Any]) -> Exception:
    """The error under the op's name. That of an op inside another ends up with the outer name."""
    shapes = [str(shape) for each in args for shape in _shapes(each)]
    subject = f"{name} of shape {' and '.join(shapes)}" if shapes else name
    reason = getattr(error, "_reason", str(error).strip())
    # NumPy's error for an axis is both a ValueError and an IndexError.
    kinds = (np.exceptions.AxisError, *BAD_INPUT)
    renamed = next(kind for kind in kinds if isinstance(error, kind))(f"{subject}: {reason}")
    vars(renamed)["_reason"] = reason
    return renamed


def _shapes(argument: Any) -> list[tuple[int, ...]]:
    if isinstance(argument, Tensor | np.ndarray):
        return [argument.shape]
    if not isinstance(argument, list | tuple):
        return []
    if any(isinstance(each, Tensor | np.ndarray) for each in argument):
        return [shape for each in argument for shape in _shapes(each)]
    try:
        return [np.shape(argument)] if isinstance(argument, list) else []
    except BAD_INPUT:
        return []
