"""Runs a fused module as a kernel is run. Importing this loads the compiler."""

import contextvars
import weakref
from collections.abc import Callable, Sequence
from typing import Any

from playground.compiler.ir import tree
from playground.eager import devices
from playground.eager.dtypes import Array, DType
from playground.kernel import cache
from playground.kernel.units import CompilationUnit


class FusedKernel:
    def __init__(self, module: tree.Module, dtype: DType) -> None:
        self._unit, self._dtype = CompilationUnit((), module.interface, module), dtype
        # Looking a module up hashes all of it. Weak, so that the cache decides what stays compiled.
        self._ready: Callable[[], Any] = lambda: None

    def __call__(self, inputs: Sequence[Array]) -> Array:
        # In an empty context, since a time limit is for the user's kernels and not for ops.
        return contextvars.Context().run(self._run, inputs)

    def _run(self, inputs: Sequence[Array]) -> Array:
        if not (code := self._ready()):
            code = cache.output(self._unit, (), self._dtype, devices.CPU)
            self._ready = weakref.ref(code)
        result: Array = code.run([each.astype(self._dtype, copy=False) for each in inputs], {}, ())
        return result
