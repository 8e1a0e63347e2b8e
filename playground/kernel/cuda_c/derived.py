"""The launches of a derived gradient."""

from collections.abc import Sequence

from playground.compiler.errors import CompileError
from playground.kernel.cuda_c.definition import CudaText
from playground.kernel.cuda_c.planning import Planner
from playground.kernel.cuda_c.steps import Program


def not_derived(text: CudaText, wanted: Sequence[str]) -> CompileError:
    return CompileError(
        f"the gradient of {wanted[0]} cannot be derived from CUDA C; write a backward kernel, and "
        f"pass it grad({wanted[0]}) in a '#pragma backward' line",
        text.forward[0].span,
    )


def program(planner: Planner, wanted: Sequence[str], seeded: Sequence[str]) -> Program:
    raise not_derived(planner.text, wanted)
