"""A call's launches in words, and its derived gradient as source."""

from collections.abc import Iterator, Sequence

from playground.kernel.cuda_c import derived
from playground.kernel.cuda_c.definition import CudaText
from playground.kernel.cuda_c.planning import Planner
from playground.kernel.cuda_c.steps import Keyword, Place, Program, Run


def derived_source(text: CudaText, wanted: Sequence[str]) -> str:
    if wanted:
        raise derived.not_derived(text, wanted)
    return ""


def described(planner: Planner, wanted: Sequence[str]) -> str:
    """`wanted` are the inputs whose gradients are derived."""
    text = planner.text
    programs = {"The outputs": planner.forward()}
    if text.covered:
        programs[f"The gradient of {', '.join(text.covered)}"] = planner.written(text.covered)
    return "\n".join(f"{title}:\n{''.join(_steps(each))}" for title, each in programs.items())


def _steps(program: Program) -> Iterator[str]:
    for step in program.steps:
        if isinstance(step, Run):
            grid, block, shared_bytes = step.geometry
            sizes = f"dim3{grid}, dim3{block}" + f", {shared_bytes}" * bool(shared_bytes)
            arguments = ", ".join(map(_argument, step.arguments))
            yield f"  {step.kernel.kernel.name}<<<{sizes}>>>({arguments})\n"
        else:
            yield f"  {step.to} {'+' * step.adds}= {step.source or 0}\n"


def _argument(argument: Place | Keyword | tuple[float, ...] | None) -> str:
    if isinstance(argument, Place):
        return argument.buffer + f" + {argument.offset}" * bool(argument.offset)
    if isinstance(argument, Keyword):
        return argument.name
    if argument is None:
        return "nullptr"
    numbers = ", ".join(
        f"{each:.9g}" if isinstance(each, float) else str(each) for each in argument
    )
    return numbers if len(argument) == 1 else f"{{{numbers}}}"
