"""What every back end makes of a flat module and a dtype."""

from collections.abc import Sequence
from typing import Any, Protocol

from numpy.typing import NDArray

from playground.compiler.ir.interface import Shape
from playground.compiler.ir.interpreter import Uniforms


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
