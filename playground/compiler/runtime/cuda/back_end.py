"""The GPU, as programs see it."""

import importlib
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.compiler.ir import tree
from playground.compiler.ir.interface import Shape, dtype_of
from playground.compiler.ir.types import FLOAT, Scalar
from playground.compiler.options import Target
from playground.compiler.runtime.cuda.executable import Executable


@dataclass(frozen=True)
class BackEnd:
    """A `runtime.protocol.BackEnd`."""

    dtype: np.dtype[Any]
    target: Target

    def executable(self, module: tree.Module, is_hot: bool) -> Executable:
        return Executable(module, self.dtype)

    def slice_runner(self, *_: object, **__: object) -> None:
        """A slice needs all of a GPU's threads."""

    def sequence_runner(self, *_: object, **__: object) -> None:
        """Launches are queued anyway."""

    def empty(self, shape: Shape, type_: Scalar = FLOAT) -> Any:
        return importlib.import_module("cupy").empty(shape, dtype_of(type_, self.dtype))

    def unread(self, shape: Shape, type_: Scalar) -> Any:
        return self.empty(shape, type_)

    def positions(self, length: int) -> Any:
        return importlib.import_module("cupy").arange(length, dtype=np.int32)
