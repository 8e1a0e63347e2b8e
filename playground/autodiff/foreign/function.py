"""`from_torch` and `from_jax`."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from playground.autodiff.foreign import calls
from playground.autodiff.foreign.calls import Call, Framework
from playground.autodiff.foreign.derivatives import Derivative
from playground.autodiff.wrapper import Wrapper
from playground.eager import foreign_arrays
from playground.eager.tensor import Tensor, holds_python_numbers, host_array
from playground.ops.conversion import side_by_side


def from_torch(f: Callable[..., Any]) -> Callable[..., Any]:
    """A PyTorch function as a function of Tensors, whose gradient is PyTorch's backward.

    f may be an `autograd.Function`, a module, a `torch.library` op or any function of torch
    tensors. It gets copies. A module is left as it is, and its parameters are constants.
    """
    return ForeignFunction(f, foreign_arrays.TORCH)


def from_jax(f: Callable[..., Any]) -> Callable[..., Any]:
    """A JAX function as a function of Tensors, whose gradient is JAX's, `custom_vjp`s included.

    Float64 Tensors reach it as float64, whatever `jax_enable_x64` is set to.
    """
    return ForeignFunction(f, foreign_arrays.JAX)


class ForeignFunction(Wrapper):
    def __init__(self, f: Callable[..., Any], package: str) -> None:
        if not callable(f):
            raise TypeError(f"from_{package} takes a function, but got {type(f).__name__}")
        try:
            calls.framework(package)
        except ModuleNotFoundError as error:
            need = f"from_{package} needs {package}, which 'pip install {package}' installs"
            raise ModuleNotFoundError(need, name=package) from error
        super().__init__(f)
        vars(self).pop("__annotations__", None)  # a module's cannot be pickled
        self._package, self.__name__ = package, _name(f)

    @property
    def __signature__(self) -> inspect.Signature:
        with suppress(ValueError):  # a function written in C++ has none
            return self.framework.signature(self.__wrapped__)
        return inspect.signature(lambda *inputs: None)

    @property
    def framework(self) -> Framework:
        return calls.framework(self._package)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        call, operands = self.bind(args, kwargs)
        return applied(call, side_by_side(operands))

    def bind(
        self, args: Sequence[Any], kwargs: Mapping[str, Any], *, with_parameters: bool = False
    ) -> tuple[Call, list[Any]]:
        """The call, and its operands as they were given: Tensors, and other arrays of floats."""
        framework, f = self.framework, self.__wrapped__
        has_arrays = any(_is_array(each) for _, each in framework.flatten((args, dict(kwargs)))[0])
        args = [_Data(each) if _is_data(each, has_arrays) else each for each in args]
        found, rebuild = framework.flatten((args, dict(kwargs)))
        given = {at: leaf for at, (_, leaf) in enumerate(found) if self._is_operand(leaf)}
        own = framework.parameters(f) if with_parameters else {}
        placed = [x for x in given.values() if foreign_arrays.framework_of(x) == self._package]
        placed += [x for x in given.values() if isinstance(x, Tensor)]
        call = Call(
            framework,
            f"from_{self._package}({self.__name__})",
            f,
            [None if at in given else leaf for at, (_, leaf) in enumerate(found)],
            rebuild,
            len(framework.flatten(args)[0]),
            list(given),
            list(own),
            [*(_label(found[at][0]) for at in given), *(f"parameter {name}" for name in own)],
            getattr(placed[0], "device", None) if placed else None,
        )
        return call, [
            *(x.numbers if type(x) is _Data else x for x in given.values()),
            *own.values(),
        ]

    def _is_operand(self, leaf: Any) -> bool:
        if package := foreign_arrays.framework_of(leaf):
            return package != self._package or self.framework.is_float(leaf)
        if isinstance(leaf, np.ndarray):
            return host_array(leaf).dtype.kind == "f"
        return isinstance(leaf, Tensor | _Data) or foreign_arrays.is_cupy(leaf)

    def __repr__(self) -> str:
        return f"from_{self._package}({self.__name__})"


def applied(call: Call, operands: Sequence[Tensor]) -> Any:
    results = Derivative(call)(*operands)
    return call.returned(results)


class _Data:
    """Python numbers that are one tensor, kept from being taken for a nest."""

    def __init__(self, numbers: Any) -> None:
        self.numbers = numbers


def _is_data(argument: Any, beside_arrays: bool) -> bool:
    """Beside arrays, a number is an option, and so is a list of ints, such as a shape."""
    if isinstance(argument, bool) or not holds_python_numbers(argument):
        return False
    if not beside_arrays:
        return True
    return type(argument) is list and bool(argument) and host_array(argument).dtype.kind == "f"


def _is_array(value: Any) -> bool:
    return isinstance(value, Tensor | np.ndarray) or bool(foreign_arrays.framework_of(value))


def _label(path: str) -> str:
    """`[0][1]['w']` is "input 1['w']", and `[1]['mask']` is "mask"."""
    return re.sub(r"^\[1\]\['(\w+)'\]", r"\1", re.sub(r"^\[0\]\[(\d+)\]", r"input \1", path))


def _name(f: Any) -> str:
    name = getattr(f, "__name__", type(f).__name__)
    return _name(f.__self__) if name in ("apply", "forward") and inspect.ismethod(f) else str(name)
