"""Copies of PyTorch modules, and of functions that refer to them, with tensors of their own.

`torch.func.functional_call` would swap the tensors inside the caller's module, where other threads
see them, and swap them back before a checkpointed backward runs its forward again.
"""

import copy
import functools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any

import torch

_LIBRARIES = ("torch", "numpy", "playground")


class Replicator:
    """Gives what holds no tensor as it is. Floats that are narrower than `dtype` are widened."""

    def __init__(self, dtype: torch.dtype, stand_ins: Mapping[int, torch.Tensor]) -> None:
        self._dtype = dtype
        self._made: dict[int, Any] = dict(stand_ins)  # by the original's id
        self._originals: list[Any] = []  # kept, so that no other object gets such an id

    def __call__(self, value: Any) -> Any:
        if id(value) not in self._made:
            self._originals.append(value)
            self._made[id(value)] = value  # for a function that refers to itself
            self._made[id(value)] = self._replica(value)
        return self._made[id(value)]

    def _replica(self, value: Any) -> Any:
        if isinstance(value, torch.Tensor):
            dtype = self._dtype if self._is_narrower(value) else value.dtype
            return value.detach().to(dtype, copy=True)
        if isinstance(value, torch.jit.ScriptModule):  # its tensors are kept outside Python
            with torch.no_grad():
                copied = copy.deepcopy(value)
            return copied.double() if self._dtype == torch.float64 else copied
        if isinstance(value, torch.nn.Module):
            return self._module(value)
        if isinstance(value, MethodType) and isinstance(value.__self__, torch.nn.Module):
            return MethodType(value.__func__, self(value.__self__))
        if type(value) is functools.partial:
            named = {name: self(each) for name, each in value.keywords.items()}
            return functools.partial(self(value.func), *map(self, value.args), **named)
        return self._function(value) if isinstance(value, FunctionType) else value

    def _is_narrower(self, tensor: torch.Tensor) -> bool:
        return bool(tensor.is_floating_point() and tensor.dtype.itemsize < self._dtype.itemsize)

    def _module(self, module: torch.nn.Module) -> Any:
        if "_orig_mod" in module._modules:  # torch.compile's wrapper is bound to the original
            return self(module._orig_mod)
        replica = self._made[id(module)] = object.__new__(type(module))
        vars(replica).update({name: self._attribute(x) for name, x in vars(module).items()})
        return replica

    def _attribute(self, value: Any) -> Any:
        if isinstance(value, dict):
            copied = copy.copy(value)
            copied.update({key: self(each) for key, each in value.items()})
            return copied
        return type(value)(map(self, value)) if type(value) in (list, tuple) else self(value)

    def _function(self, f: FunctionType) -> FunctionType:
        if f.__globals__.get("__name__", "").partition(".")[0] in _LIBRARIES:
            return f
        named = {name: f.__globals__[name] for name in _names(f.__code__) if name in f.__globals__}
        changed = {name: self(each) for name, each in named.items() if self(each) is not each}
        cells = tuple(map(self._cell, f.__closure__ or ()))
        if not changed and [*map(id, cells)] == [*map(id, f.__closure__ or ())]:
            return f
        namespace = f.__globals__ | changed if changed else f.__globals__
        replica = FunctionType(f.__code__, namespace, f.__name__, f.__defaults__, cells)
        replica.__kwdefaults__ = f.__kwdefaults__
        vars(replica).update(vars(f))
        return replica

    def _cell(self, cell: CellType) -> CellType:
        with suppress(ValueError):  # it is empty
            if (replica := self(cell.cell_contents)) is not cell.cell_contents:
                return CellType(replica)
        return cell


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _names(each)
