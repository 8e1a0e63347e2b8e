"""What a `Kernel` and the exports ask of an op, whichever language it is in.

`glsl.py` and `cuda_c/op.py` give the answers. Inputs and outputs go by their positions.
"""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Protocol

from playground.compiler.frontend.glsl.checking import UniformDeclaration
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.tracing import Trace
from playground.eager.dtypes import Array
from playground.eager.tensor import Tensor
from playground.kernel.run_ops import Sparse
from playground.kernel.saving import FilePath
from playground.kernel.signature import Bound, Signature


class AnyDefinition(Protocol):
    """An op, before any shapes are known."""

    @property
    def signature(self) -> Signature: ...

    @property
    def uniforms(self) -> Mapping[str, UniformDeclaration]: ...

    @property
    def arguments(self) -> tuple[str, ...]:
        """All the names that a call takes."""

    @property
    def title(self) -> str: ...

    @property
    def has_order(self) -> bool:
        """Whether several inputs can go by position."""

    @property
    def source(self) -> str: ...

    @property
    def made_from(self) -> Mapping[str, Any]:
        """The arguments of an equal `Kernel`, fit for JSON."""

    @property
    def worth_keeping(self) -> tuple[int, ...]:
        """The outputs that a derivative will read.

        To keep others would hold memory, and would forbid changing them in place.
        """

    @property
    def covered(self) -> Collection[str]:
        """The inputs whose gradient is hand-written."""

    @property
    def untaken_outputs(self) -> tuple[str, ...]:
        """The float outputs that no gradient may reach."""

    def output_dtypes(self, dtypes: Sequence[str]) -> Sequence[str | None]:
        """By name, from the inputs', in a framework that has all. None is the widest input's."""

    def as_file(self, path: FilePath) -> str:
        """The text to save there."""

    def launch(self, bound: Bound, uniforms: Uniforms) -> "AnyLaunch": ...


class AnyLaunch(Protocol):
    """All of a call but its tensors."""

    @property
    def definition(self) -> Any: ...

    @property
    def bound(self) -> Bound: ...

    @property
    def uniforms(self) -> Uniforms: ...

    def forward(self, *inputs: Array) -> list[Array]: ...

    def as_op(self) -> Callable[..., Any]:
        """It takes the inputs, and gives a tensor; or for several outputs, a tuple."""

    def rules(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor | None]) -> "AnyRules":
        """An output that was not kept is None."""

    def mapped(self, bound: Bound) -> "AnyLaunch":
        """One that stands for many of this call, with their axes before its own batch."""

    def emit(self, what: str, inputs: Sequence[Array]) -> str: ...

    def trace(self, element: int | Sequence[Any], inputs: Sequence[Array]) -> Trace: ...


class AnyRules(Protocol):
    """The derivatives of one call."""

    def vjp(self, dys: Sparse, wanted: Collection[int]) -> Sparse: ...

    def jvp(self, tangents: Sparse) -> Sparse: ...
