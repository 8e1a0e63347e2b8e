"""All that the widgets use of the library's internals."""

import re
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import playground as pg
from playground import export
from playground.autodiff.checker.adapters import as_foreign
from playground.autodiff.checker.check import check_inputs
from playground.autodiff.checker.foreign import call_noticing_rules
from playground.autodiff.checker.jacobians import jacobians_on
from playground.autodiff.checker.kernels import without_untaken
from playground.autodiff.checker.point import central_differences
from playground.autodiff.checker.report import GradientReport, InputReport
from playground.autodiff.foreign.calls import imported as imported_frameworks
from playground.autodiff.foreign.derivatives import draws_undone
from playground.autodiff.foreign.function import ForeignFunction
from playground.compiler import limits, options
from playground.compiler.errors import ElementError, Span, suggestion
from playground.compiler.frontend.glsl import directives
from playground.compiler.ir import builtins
from playground.compiler.ir.interface import accessor, adder
from playground.compiler.ir.types import TYPES
from playground.compiler.runtime.printing import printing_to
from playground.compiler.stopping import Cancelled, cancel_when, raise_if_cancelled
from playground.eager.foreign_arrays import detached, framework_of, is_cupy
from playground.eager.recording import NoDerivativeError, Rule, Step
from playground.eager.tensor import holds_python_numbers
from playground.kernel import inspection, reading, texts
from playground.kernel.cuda_c import inspection as cuda
from playground.kernel.inspection import Axes, Outline, Uniform, outline
from playground.kernel.saving import write as write_atomically
from playground.kernel.texts import checked_gradients
from playground.ops.catalog import FUNCTIONS, PRIMITIVES, primitives_of

__all__ = [
    "Axes",
    "Cancelled",
    "ForeignFunction",
    "GradientReport",
    "InputReport",
    "NoDerivativeError",
    "Outline",
    "Span",
    "Uniform",
    "accessor",
    "adder",
    "as_foreign",
    "call_noticing_rules",
    "cancel_when",
    "central_differences",
    "check_inputs",
    "checked_gradients",
    "cuda",
    "detached",
    "draws_undone",
    "export",
    "framework_of",
    "holds_python_numbers",
    "imported_frameworks",
    "inspection",
    "is_cupy",
    "jacobians_on",
    "outline",
    "primitives_of",
    "printing_to",
    "raise_if_cancelled",
    "suggestion",
    "without_untaken",
    "write_atomically",
]

OPS = {name: op for name, op in FUNCTIONS.items() if name in pg.__all__}
LONGEST_FILE = 4 * max(limits.SOURCE_CHARACTERS, limits.CUDA_CHARACTERS)  # in bytes
KERNEL_EDITOR = ""  # the other editors go by their input's name


@dataclass(frozen=True)
class Parts:
    """A kernel taken apart, with a text for each editor."""

    source: str
    gradients: Mapping[str, str]
    overrides: Mapping[str, str]  # the Kernel's other arguments
    folder: Path | None = None  # where its includes are

    def kernel(self, *, with_gradients: bool = True) -> pg.Kernel:
        gradients = self.gradients if with_gradients else {}
        for heading in _headings(self.source):
            for name in set(_names(heading)) & set(gradients):
                message = f"the gradient of {name} is in two editors; delete one of them"
                raise pg.CompileError(message, heading.span)
        source = reading.in_folder(self.source, self.folder) if self.folder else self.source
        try:
            return pg.Kernel(source, gradients=gradients, **self.overrides)
        except TypeError:
            if not (gradients and cuda.looks_like_cuda(self.source)):
                raise
        raise pg.CompileError(
            f"the kernel is CUDA C, but the gradient of {', '.join(gradients)} has a tab for GLSL; "
            "press 'Use derived' there, and launch your own with '#pragma backward'"
        )

    def standing_alone(self) -> "Parts":
        """With its includes written out."""
        source = cuda.with_includes(self.source, self.folder) if self.folder else self.source
        return replace(self, source=source, folder=None)

    def editors(self) -> dict[str, str]:
        """For each input whose gradient is hand-written, the editor that holds it."""
        found: dict[str, str] = {}
        for editor, text in {KERNEL_EDITOR: self.source, **self.gradients}.items():
            found |= {name: editor for each in _headings(text) for name in _names(each)}
        return found | {name: name for name in self.gradients}


def _pragmas(text: str) -> list[directives.Pragma] | None:
    with suppress(pg.CompileError):
        return directives.pragmas(texts.as_source(text))
    return None


def _headings(text: str) -> list[directives.Pragma]:
    return [each for each in _pragmas(text) or () if each.name in ("gradient", "adjoint")]


def _names(heading: directives.Pragma) -> list[str]:
    return re.findall(r"\w+", heading.words)


def split_source(source: str) -> tuple[str, dict[str, str]]:
    """The kernel's code, and each section under its first input. A broken text is kept whole."""
    text, headings = texts.as_source(source).text, _headings(source)
    names = [name for each in headings for name in _names(each)[:1]]
    is_inside_if = any(_pragmas(text[: each.span.start]) is None for each in headings)
    if not names or len(set(names)) < len(headings) or is_inside_if:
        return text, {}
    ends = [*(each.span.start for each in headings), len(text)]
    sections = {}
    for name, heading, end in zip(names, headings, ends[1:], strict=True):
        is_plain = (heading.name, heading.argument.text) == ("gradient", name)
        has_code = bool(text[heading.span.end : end].strip())
        start = heading.span.end if is_plain and has_code else heading.span.start
        sections[name] = text[start:end].strip()
    return text[: ends[0]].strip(), sections


def parts_of(kernel: pg.Kernel) -> Parts:
    if outline(kernel).is_cuda:
        return Parts(kernel.source, {}, {})
    found = inspection.texts_of(kernel)
    source, sections = split_source(found.forward.source.text)
    given = [each for each in found.sections if each.code.source != found.forward.source]
    kept = {name: text for name, text in sections.items() if found.gradients[name] not in given}
    texts_ = kept | {each.inputs[0]: each.code.text for each in given}
    gradients = {name: texts_[name] for name in found.gradients if name in texts_}
    return Parts(source, gradients, inspection.overrides(kernel))


def compiling_quickly() -> AbstractContextManager[None]:
    return options.using(options.WHILE_TYPING)


def has_gpu() -> bool:
    with suppress(RuntimeError):
        pg.device("cuda")
        return True
    return False


def has_caveat(report: GradientReport) -> bool:
    return report._caveat is not None


def by_input(report: GradientReport) -> dict[str, InputReport]:
    return {str(label): each for label, each in report._inputs.items()}


def failed_element(error: Exception | None) -> tuple[int, ...] | None:
    return error._element if isinstance(error, ElementError) else None


@dataclass(frozen=True)
class Place:
    """Where in the editors an error or a caveat is."""

    editor: str
    line: int
    column: int
    length: int
    message: str


def editor_of(span: Span) -> str:
    return span.source.label.removeprefix(texts.gradient_label(""))


def locate(error: Exception | None, parts: Parts) -> Place | None:
    """None unless the error is in a text that an editor shows."""
    labels = {"", *map(texts.gradient_label, parts.gradients)}
    if not isinstance(error, pg.KernelError) or error._span.source.label not in labels:
        return None
    return place_of(error._span, error._message)


def excerpts(error: Exception | None) -> str:
    """The end of an error's text, which quotes its lines. An included file's is not part of it."""
    if not isinstance(error, pg.KernelError) or any(each.source.label for each in error._spans):
        return ""
    return str(error).removeprefix(f"{error._span.place()}: {error._message}")


def other_places(error: Exception | None) -> list[Place]:
    """Of a hazard, the second thread's."""
    if not isinstance(error, pg.KernelError):
        return []
    spans = (each for each in error._spans if each != error._span and not each.source.label)
    return [place_of(each, error._message) for each in spans]


def places_of_threads(error: pg.KernelError) -> tuple[Span, ...]:
    """Where each is, of those that the error names."""
    return error._spans


def disputed_scalar(error: pg.KernelError) -> tuple[str, int] | None:
    return error._scalar if isinstance(error, pg.HazardError) else None


def place_of(span: Span, message: str) -> Place:
    return Place(editor_of(span), span.line, span.column, span.end - span.start, message)


def vocabulary() -> dict[str, str]:
    """The language's own names, each function's with its parameters."""
    words = dict.fromkeys([*TYPES, *builtins.CONSTANTS], "")
    for name in sorted(builtins.FUNCTIONS):
        if name in builtins.POSITION_FUNCTIONS:
            words[name] = f"({', '.join(builtins.POSITION_FUNCTIONS[name])})"
        elif composite := builtins.COMPOSITES.get(name):
            words[name] = f"({', '.join(composite.parameters)})"
        elif primitive := builtins.PRIMITIVES.get(name):
            words[name] = f"({', '.join('xyz'[: primitive.arity])})"
        else:
            words[name] = "(…)"
    return words


def rule_of(op: str) -> Rule:
    rule = PRIMITIVES[op].rule
    assert rule is not None
    return rule


def steps_of(tape: pg.Tape) -> list[Step]:
    return tape._steps


def is_primitive(step: Step) -> bool:
    """Whether the step's rule comes from the tape's registry."""
    return PRIMITIVES.get(step.op.name) is step.op


def serial(tensor: pg.Tensor) -> int:
    """What a tape tells tensors apart by."""
    return tensor._serial
