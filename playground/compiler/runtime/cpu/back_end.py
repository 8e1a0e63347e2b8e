"""The CPU, as programs see it."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir import tree
from playground.compiler.ir.interface import Shape, dtype_of
from playground.compiler.ir.program import Launch
from playground.compiler.ir.types import FLOAT, Scalar
from playground.compiler.options import Target
from playground.compiler.runtime.cpu import allocation, jit
from playground.compiler.runtime.cpu.executable import Executable
from playground.compiler.runtime.cpu.sequences import SequenceRunner
from playground.compiler.runtime.cpu.slices import SliceRunner


@dataclass(frozen=True)
class BackEnd:
    """A `runtime.protocol.BackEnd`."""

    dtype: np.dtype[Any]

    @property
    def target(self) -> Target:
        """A tile's sums take half of AVX-512's 32 registers, or 12 of the 16 that others have."""
        lanes = 64 // self.dtype.itemsize
        if jit.has_avx512():
            return Target((8, 2 * lanes), has_few_threads=True, wide_tile=(4, 4 * lanes))
        return Target((6, lanes), has_few_threads=True)

    def executable(self, module: tree.Module, is_hot: bool) -> Executable:
        return Executable(module, self.dtype, is_hot)

    def slice_runner(
        self,
        launches: Sequence[Launch],
        executables: Sequence[Executable],
        cut: Collection[str],
        summed: Collection[str],
    ) -> SliceRunner:
        return SliceRunner(launches, executables, cut, summed)

    def sequence_runner(
        self, launches: Sequence[Launch], executables: Sequence[Executable], kept: Collection[str]
    ) -> SequenceRunner:
        return SequenceRunner(launches, executables, kept)

    def empty(self, shape: Shape, type_: Scalar = FLOAT) -> NDArray[Any]:
        return allocation.empty(shape, dtype_of(type_, self.dtype))

    def unread(self, shape: Shape, type_: Scalar) -> NDArray[Any]:
        """It must not take the place of a result in the memory that is kept for those."""
        return np.empty(shape, dtype_of(type_, self.dtype))

    def positions(self, length: int) -> NDArray[Any]:
        return np.arange(length, dtype=np.int32)
