"""Finds our pragmas in CUDA C, and tells CUDA C from GLSL."""

import re

from playground.compiler.errors import CompileError, Source, Span, suggestion
from playground.compiler.frontend.glsl.directives import FORMATS, Pragma

_OURS = ("signature", "launch", "backward", "format")
_OF_GLSL = {
    **dict.fromkeys(("gradient", "adjoint"), "launch a backward kernel with '#pragma backward'"),
    "output": "name the outputs in the signature, and pass them in '#pragma launch'",
    "out_of_bounds": "an access out of bounds always raises",
}
_NOT_CODE = re.compile(
    r"""//(?:\\\n|.)* | /\*[\s\S]*?(?:\*/|\Z) | \\[ \t]*\n
    | "(?:\\[\s\S]|[^"\\\n])*+"? | (?<!\w)'(?:\\.|[^'\\\n])' """,
    re.VERBOSE,
)
_PRAGMA = re.compile(r"^[^\S\n]*(#[^\S\n]*pragma[^\S\n]+(\w+)[^\S\n]*(.*))", re.MULTILINE)
_KERNEL = re.compile(r"__global__[^;{]{0,300}?\b(?!__)(\w+)\s*\(([^()]*)\)\s*\{")
_ADVICE = """\
this is CUDA C, and {missing}. Add lines like these, with your own shapes and grid:

    #pragma signature {signature}
    #pragma launch {name}<<<(N + 255) / 256, 256>>>({arguments})

Or run it as it is, as in CuPy: pg.RawKernel(code, "{name}")(grid, block, args)
"""


def code_of(text: str) -> str:
    """With spaces for its comments, strings and continuations, so that positions stay."""
    return _NOT_CODE.sub(lambda found: " " * len(found[0]), text)


def looks_like_cuda(text: str) -> bool:
    """GLSL that compiles may look so too, since it ignores other tools' pragmas."""
    code = code_of(text)
    has_launch = any(each[2] == "launch" and "<<<" in each[3] for each in _PRAGMA.finditer(code))
    return has_launch or ("__global__" in code and "setOutput" not in code)


def candidates(source: Source) -> list[Pragma]:
    """Ours, and those that were meant to be, even where an `#if` leaves them out."""
    found = []
    for line in _PRAGMA.finditer(code_of(source.text)):
        name, end = line[2], line.start(1) + len(line[1].rstrip())
        if name in _OF_GLSL or suggestion(name, _OURS) or "<<<" in line[3]:
            argument = Span(source, min(line.start(3), end), end)
            found.append(Pragma(name, argument, Span(source, line.start(1), end)))
    return found


def with_format(text: str) -> str:
    for old in candidates(Source(text)):
        if old.name == "format":
            return f"{text[: old.span.start]}#pragma format 2{text[old.span.end :]}"
    return f"#pragma format 2\n{text}"


def refuse_wrong(pragmas: list[Pragma]) -> None:
    for each in pragmas:
        if each.name in _OF_GLSL:
            message = f"'#pragma {each.name}' is for GLSL; in CUDA C, {_OF_GLSL[each.name]}"
            raise CompileError(message, each.span)
        if each.name not in _OURS:
            hint = suggestion(each.name, _OURS) or "; a launch follows 'launch' or 'backward'"
            raise CompileError(f"unknown pragma '{each.name}'{hint}", each.span)
        if each.name == "format" and each.words not in FORMATS:
            raise CompileError(
                f"this release reads kernels of formats {' and '.join(FORMATS)}; a later one may "
                "read this",
                each.span,
            )
    for each in [each for each in pragmas if each.name == "signature"][1:]:
        raise CompileError("'#pragma signature' is given twice", each.span)


def incomplete(source: Source, missing: list[str]) -> CompileError:
    """Suggests the pragmas for its first kernel."""
    kernel = _KERNEL.search(code_of(source.text))
    name, parameters = kernel.groups() if kernel else ("my_kernel", "const float* x, float* y")
    inputs: list[str] = []
    outputs: list[str] = []
    arguments = []
    for each in parameters.split(","):
        if not (words := re.findall(r"\w+", each))[1:]:
            continue
        if "*" in each or "[" in each:
            (inputs if "const" in each.partition("*")[0] else outputs).append(f"{words[-1]}[N]")
        arguments.append("N" if words[-1] == "n" else words[-1])
    if not outputs:
        outputs = inputs[-1:]
    advice = _ADVICE.format(
        missing="it has no " + " or ".join(f"'#pragma {each}'" for each in missing),
        signature=f"{', '.join(inputs or outputs[:-1] or outputs)} -> "
        + ", ".join(outputs if inputs else outputs[-1:]),
        name=name,
        arguments=", ".join(arguments),
    )
    return CompileError(advice, Span(source, *(kernel.span(1) if kernel else (0, 0))))
