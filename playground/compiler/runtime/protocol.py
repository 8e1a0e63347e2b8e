"""What a program needs of a device."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from playground.compiler.ir import tree
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.program import Launch
from playground.compiler.ir.types import FLOAT, Scalar
from playground.compiler.options import Target


class Executable(Protocol):
    """Takes and gives its own device's arrays. May be run by several threads at once.

    Batched inputs, and what comes of them, have the axes of `batch` before their own.
    """

    def prepare(self, batch: Shape) -> None:
        """Compiles what a run on such a batch needs, which the run would otherwise do."""

    def run(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> NDArray[Any]:
        """The output."""

    def run_adjoint(
        self, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, batch: Shape = ()
    ) -> dict[str, NDArray[Any]]:
        """The gradients, by input."""


class SliceRunner(Protocol):
    def run(
        self, buffers: Mapping[str, NDArray[Any]], uniforms: Uniforms, count: int
    ) -> dict[str, NDArray[Any]]:
        """On the first `count` slices. Fills the results that are cut, and gives the others."""


class SequenceRunner(Protocol):
    def run(
        self, buffers: Mapping[str, NDArray[Any]], uniforms: Uniforms
    ) -> dict[str, NDArray[Any]]:
        """Gives those of the buffers that it writes which are to be kept."""


class BackEnd(Protocol):
    """For one dtype of floats."""

    @property
    def target(self) -> Target: ...

    def executable(self, module: tree.Module, is_hot: bool) -> Executable:
        """If `is_hot`, it is part of a large run, and gets the code for those whatever its size."""

    def slice_runner(
        self,
        launches: Sequence[Launch],
        executables: Sequence[Any],
        cut: Collection[str],
        summed: Collection[str],
    ) -> SliceRunner | None:
        """For bounded launches. None if the device is better given one slice after another."""

    def sequence_runner(
        self, launches: Sequence[Launch], executables: Sequence[Any], kept: Collection[str]
    ) -> SequenceRunner | None:
        """For brief launches. None if the device is as well given one after another."""

    def empty(self, shape: Shape, type_: Scalar = FLOAT) -> NDArray[Any]: ...

    def unread(self, shape: Shape, type_: Scalar) -> NDArray[Any]:
        """For an input of which only the shape matters."""

    def positions(self, length: int) -> NDArray[Any]:
        """The ints 0, 1, 2 and so on."""
