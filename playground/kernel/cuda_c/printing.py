"""A call's launches in words, and its derived gradient as source."""

import re
from collections.abc import Iterator, Sequence

from playground.compiler.codegen.cuda.backward import backward_pragma, backward_source
from playground.compiler.errors import CompileError
from playground.kernel.cuda_c import derived
from playground.kernel.cuda_c.definition import CudaText
from playground.kernel.cuda_c.derived import Reversed
from playground.kernel.cuda_c.lines import (
    BEFORE,
    GRAD,
    Pointer,
    Tokens,
    axes_of,
    buffer_of,
    text_of,
)
from playground.kernel.cuda_c.planning import Planner
from playground.kernel.cuda_c.steps import Keyword, Place, Program, Run

_ONE_INSTANCE = """\
#pragma backward {name}<{test}><<<1, 1>>>()
template <int FITS>
__global__ void {name}() {{
  static_assert(FITS, "the next kernel was derived for {test}; emit it again");
}}
"""
_UNREACHED = """\
// {output} does not depend on the inputs, so its gradient goes nowhere.
#pragma backward {name}<<<1, 1>>>(grad({output}))
__global__ void {name}(const float*) {{}}
"""


def derived_source(planner: Planner) -> str:
    """To append: the backward kernels for the inputs that none covers yet, each with its line."""
    text, parts = planner.text, list[str]()
    wanted = [n for n in text.signature.inputs if text.is_float(n) and n not in text.covered]
    # To take another output's gradient would silence the error that the written backward is due.
    seeded = [n for n in _float_outputs(text) if n not in text.untaken_outputs]
    lines = {at: x for at, line in enumerate(text.forward) for x in planner.lines([line])}
    if len(lines) < len(text.forward):
        raise ValueError("a gradient cannot be printed for empty tensors")
    taken = {*re.findall(r"\w+", text.source)}
    unreached = [name for name in seeded if buffer_of(name, GRAD) not in text.taken]

    def free(name: str) -> str:
        own = next(
            x for n in range(len(taken) + 2) if (x := name + f"_{n + 1}" * bool(n)) not in taken
        )
        taken.add(own)
        return own

    for each in derived.reversed_launches(text, lines, wanted, seeded):
        numbers = planner.numbers(each.line).template_arguments
        pairs = zip(each.line.name.computed, numbers, strict=True)
        if test := " && ".join(f"{_grouped(tokens)} == {number}" for tokens, number in pairs):
            name = free(f"{each.backward.name}_fits")
            parts.append(_ONE_INSTANCE.format(name=name, test=test))
        tensors = {x.tensor for x in each.pointers(each.backward.cotangents).values()}
        for name in sorted({buffer_of(x, GRAD) for x in tensors} & text.stored_by_backward):
            raise CompileError(
                f"no derived kernel can be appended after this one, which changes {name}",
                text.backward[0].span,
            )
        name = free(each.backward.name)
        parts.append(f"{_pragma(planner, each, name)}\n{backward_source(each.backward, name)}")
        unreached = [name for name in unreached if name not in tensors]
    for output in unreached if parts else ():
        parts.append(_UNREACHED.format(output=output, name=free(f"{output}_backward")))
    return "".join(f"\n{each}" for each in parts)


def _float_outputs(text: CudaText) -> list[str]:
    return [*filter(text.is_float, text.signature.outputs)]


def _pragma(planner: Planner, launch: Reversed, name: str) -> str:
    _, line, backward = launch
    arguments = {own.name: "nullptr" for own in line.kernel.parameters}
    arguments |= {own.name: text_of(tokens) for own, tokens in line.numbers}
    gradients = {"grad(nullptr)": "nullptr"}
    for own, each in line.pointers:
        offset = f" + {_grouped(each.offset)}" * bool(each.offset)
        arguments[own.name] = _before(planner.text, launch, each) + offset
        gradients[f"grad({arguments[own.name]})"] = buffer_of(each.tensor, GRAD) + offset
    geometry = planner.numbers(line).geometry
    grid, block = map(_axes, line.configuration, (geometry.grid, geometry.block))
    shared_bytes = "".join(map(text_of, line.configuration[2:]))
    pragma = backward_pragma(backward, grid, block, shared_bytes, arguments, name)
    for spelled, right in gradients.items():
        pragma = pragma.replace(spelled, right)
    return pragma


def _grouped(tokens: Tokens) -> str:
    return f"({text_of(tokens)})" if tokens[1:] else text_of(tokens)


def _axes(tokens: Tokens, sizes: Sequence[int]) -> list[str]:
    is_number = sizes[1:] == (1, 1)  # and no constant of the file's that is a dim3
    parts = [f"dim3({text_of(tokens)}).{axis}" for axis in "xyz"]
    return axes_of(tokens) or ([text_of(tokens)] if is_number else parts)


def _before(text: CudaText, launch: Reversed, pointer: Pointer) -> str:
    """The plainest spelling of what the tensor holds before that launch."""
    tensor = pointer.tensor
    stores = [at for at, line in enumerate(text.forward) if tensor in line.stored]
    earlier = [at for at in stores if at < launch.at]
    is_plain = earlier == stores if tensor in text.signature.outputs else not earlier
    spoiled = {each.tensor for each in launch.pointers(launch.backward.overwrites).values()}
    if is_plain and tensor not in spoiled | text.stored_by_backward:
        return tensor
    return buffer_of(tensor, BEFORE, launch.at if earlier else 0)


def described(planner: Planner, wanted: Sequence[str]) -> str:
    """`wanted` are the inputs whose gradients are derived."""
    text = planner.text
    programs = {"The outputs": planner.forward()}
    if text.covered:
        programs[f"The gradient of {', '.join(text.covered)}"] = planner.written(text.covered)
    if wanted:
        own = derived.program(planner, wanted, _float_outputs(text))
        programs[f"The derived gradient of {', '.join(wanted)}"] = own
    return "\n".join(f"{title}:\n{''.join(_steps(each))}" for title, each in programs.items())


def _steps(program: Program) -> Iterator[str]:
    for step in program.steps:
        if not isinstance(step, Run):
            yield f"  {step.to} = {step.source}\n"
            continue
        (kernel, backward), (grid, block, shared_bytes) = step.kernel, step.geometry
        sizes = f"dim3{grid}, dim3{block}" + f", {shared_bytes}" * bool(shared_bytes)
        if backward:
            yield f"  {kernel.name}<<<{sizes}>>>, reversed\n"
        else:
            yield f"  {kernel.name}<<<{sizes}>>>({', '.join(map(_argument, step.arguments))})\n"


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
