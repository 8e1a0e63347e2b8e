"""Finds an op's parts in its source and arguments: signature, forward code and gradients."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

from playground.compiler import limits
from playground.compiler.errors import CompileError, Source, Span, suggestion
from playground.compiler.frontend.glsl import directives
from playground.compiler.frontend.glsl.directives import Pragma
from playground.compiler.ir.interface import OUT_OF_BOUNDS, OutOfBounds

_HEADINGS = {
    "gradient": "name one input, as in '#pragma gradient X'",
    "adjoint": "name the inputs, as in '#pragma adjoint X, W'",
}


@dataclass(frozen=True)
class GradientText:
    inputs: tuple[str, ...]  # whose gradients it gives
    is_adjoint: bool  # runs once per output element, rather than once per element of its input
    heading: Span  # its pragma, or else its start
    code: Span


@dataclass(frozen=True)
class Texts:
    forward: Span
    signature: Span | None
    out_of_bounds: OutOfBounds
    # By input, in order: each sees the declarations of those before. Inputs may share an adjoint.
    gradients: Mapping[str, GradientText]
    is_policy_given: bool = (
        False  # whether `out_of_bounds` is an argument's, whatever the text says
    )

    @property
    def sections(self) -> list[GradientText]:
        return list(dict.fromkeys(self.gradients.values()))


def gradient_label(name: str) -> str:
    return f"gradient of {name}"


def checked_out_of_bounds(value: str) -> OutOfBounds:
    if value not in OUT_OF_BOUNDS:
        raise ValueError(f"out_of_bounds is 'raise', 'zero' or 'clamp', but got {value!r}")
    return value


def checked_gradients(gradients: Mapping[str, str]) -> Mapping[str, str]:
    if not isinstance(gradients, Mapping) or not all(
        isinstance(each, str) for pair in gradients.items() for each in pair
    ):
        raise TypeError("gradients maps each input's name to source text, as in {'X': source}")
    return gradients


def as_source(text: object, label: str = "", follows: Span | None = None) -> Source:
    if not isinstance(text, str):
        what = f"the {label}" if label else "a kernel's source"
        raise TypeError(f"{what} must be a str, but got {type(text).__name__}")
    return Source(re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")), label, follows)


def read(
    source: str, signature: str | None, gradients: Mapping[str, str], out_of_bounds: str | None
) -> Texts:
    """Each argument overrides its pragma."""
    whole = directives.whole(as_source(source))
    pragmas = directives.pragmas(whole.source)
    forward, sections = split(whole, pragmas)
    given: list[GradientText] = []
    for name, text in checked_gradients(gradients).items():
        given.append(given_gradient(name, text, given[-1].code if given else whole))
        _refuse_too_many([*dict.fromkeys(sections.values()), *given])
    sections |= _by_input(given)
    for name, section in sections.items():
        if replaced := [other for other in section.inputs if sections[other] is not section]:
            raise CompileError(
                f"this adjoint covers {name} and {replaced[0]} together, so a gradient cannot "
                f"be given for {replaced[0]} alone",
                section.heading,
            )

    signature_span = None
    if signature is not None:
        signature_span = directives.whole(as_source(signature, "signature", forward))
    if (pragma := _setting(pragmas, "signature")) and signature is None:
        signature_span = replace(pragma.argument, source=replace(whole.source, follows=forward))
    policy = _out_of_bounds(_setting(pragmas, "out_of_bounds"))
    if out_of_bounds is not None:
        policy = checked_out_of_bounds(out_of_bounds)
    return Texts(forward, signature_span, policy, sections, out_of_bounds is not None)


def split(whole: Span, pragmas: list[Pragma]) -> tuple[Span, dict[str, GradientText]]:
    """The code before the first gradient, and each input's gradient."""
    headings = [pragma for pragma in pragmas if pragma.name in _HEADINGS]
    ends = [*(heading.span.start for heading in headings), whole.end]
    sections = [
        _section(heading, Span(whole.source, heading.span.end, end))
        for heading, end in zip(headings, ends[1:], strict=True)
    ]
    _refuse_too_many(sections)
    return Span(whole.source, whole.start, ends[0]), _by_input(sections)


def _refuse_too_many(sections: list[GradientText]) -> None:
    if len(sections) > limits.GRADIENT_SECTIONS:
        raise CompileError(
            f"this is past the limit of {limits.GRADIENT_SECTIONS} gradients; "
            "one '#pragma adjoint' can cover several inputs",
            sections[limits.GRADIENT_SECTIONS].heading,
        )


def _section(heading: Pragma, code: Span) -> GradientText:
    names = tuple(name.strip() for name in heading.words.split(","))
    is_adjoint = heading.name == "adjoint"
    if not all(name.isidentifier() for name in names) or (len(names) > 1 and not is_adjoint):
        raise CompileError(_HEADINGS[heading.name], heading.span)
    return GradientText(names, is_adjoint, heading.span, code)


def _by_input(sections: list[GradientText]) -> dict[str, GradientText]:
    found: dict[str, GradientText] = {}
    for section in sections:
        for name in section.inputs:
            if name in found:
                raise CompileError(f"{name} already has a gradient", section.heading)
            found[name] = section
    return found


def given_gradient(name: str, text: str, follows: Span) -> GradientText:
    whole = directives.whole(as_source(text, gradient_label(name), follows))
    section = GradientText((name,), False, Span(whole.source, 0, 1), whole)
    for at, pragma in enumerate(directives.pragmas(whole.source)):
        fits = not at and pragma.name in _HEADINGS
        if not fits or name not in (section := _section(pragma, whole)).inputs:
            raise CompileError(
                f"only '#pragma gradient {name}' or '#pragma adjoint {name}' fits here, once",
                pragma.span,
            )
    return section


def _setting(pragmas: list[Pragma], name: str) -> Pragma | None:
    found = [pragma for pragma in pragmas if pragma.name == name]
    if len(found) > 1:
        raise CompileError(f"'#pragma {name}' is given twice", found[1].span)
    return found[0] if found else None


def _out_of_bounds(pragma: Pragma | None) -> OutOfBounds:
    policy = pragma.words if pragma else "raise"
    if policy not in OUT_OF_BOUNDS:
        assert pragma
        hint = suggestion(policy, OUT_OF_BOUNDS)
        raise CompileError(f"out_of_bounds is raise, zero or clamp{hint}", pragma.argument)
    return policy
