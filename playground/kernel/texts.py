"""Finds an op's parts in its source and arguments: signature, forward code and gradients."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from playground.language import directives
from playground.language.directives import Pragma
from playground.language.errors import CompileError, Source, Span, suggestion
from playground.language.interface import OUT_OF_BOUNDS, OutOfBounds


@dataclass(frozen=True)
class GradientText:
    heading: Span  # its pragma, or else its start
    code: Span


@dataclass(frozen=True)
class Texts:
    forward: Span
    signature: Span | None
    out_of_bounds: OutOfBounds
    gradients: Mapping[str, GradientText]  # in order: each sees the declarations of those before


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


def as_source(text: object, label: str = "") -> Source:
    if not isinstance(text, str):
        what = f"the {label}" if label else "a kernel's source"
        raise TypeError(f"{what} must be a str, but got {type(text).__name__}")
    return Source(re.sub(r"\r\n?", "\n", text), label)


def read(
    source: str, signature: str | None, gradients: Mapping[str, str], out_of_bounds: str | None
) -> Texts:
    """Each argument overrides its pragma."""
    whole = directives.whole(as_source(source))
    pragmas = directives.pragmas(whole.source)
    forward, sections = split(whole, pragmas)
    for name, text in checked_gradients(gradients).items():
        sections[name] = _given_gradient(name, text)

    signature_span = _setting(pragmas, "signature")
    if signature is not None:
        signature_span = directives.whole(as_source(signature, "signature"))
    policy = _out_of_bounds(_setting(pragmas, "out_of_bounds"))
    if out_of_bounds is not None:
        policy = checked_out_of_bounds(out_of_bounds)
    return Texts(forward, signature_span, policy, sections)


def split(whole: Span, pragmas: list[Pragma]) -> tuple[Span, dict[str, GradientText]]:
    """The code before the first `#pragma gradient`, and what follows each."""
    headings = [pragma for pragma in pragmas if pragma.name == "gradient"]
    ends = [*(heading.span.start for heading in headings), whole.end]
    sections: dict[str, GradientText] = {}
    for heading, end in zip(headings, ends[1:], strict=True):
        name = heading.argument.text
        if not name.isidentifier():
            raise CompileError("name one input, as in '#pragma gradient X'", heading.span)
        if name in sections:
            raise CompileError(f"{name} already has a gradient", heading.span)
        sections[name] = GradientText(heading.span, Span(whole.source, heading.span.end, end))
    return Span(whole.source, whole.start, ends[0]), sections


def _given_gradient(name: str, text: str) -> GradientText:
    whole = directives.whole(as_source(text, gradient_label(name)))
    for at, pragma in enumerate(directives.pragmas(whole.source)):
        if at or (pragma.name, pragma.argument.text) != ("gradient", name):
            raise CompileError(
                f"the only pragma that fits here is '#pragma gradient {name}'", pragma.span
            )
    return GradientText(Span(whole.source, 0, 1), whole)


def _setting(pragmas: list[Pragma], name: str) -> Span | None:
    found = [pragma for pragma in pragmas if pragma.name == name]
    if len(found) > 1:
        raise CompileError(f"'#pragma {name}' is given twice", found[1].span)
    return found[0].argument if found else None


def _out_of_bounds(argument: Span | None) -> OutOfBounds:
    if argument is None:
        return "raise"
    if argument.text not in OUT_OF_BOUNDS:
        hint = suggestion(argument.text, OUT_OF_BOUNDS)
        raise CompileError(f"out_of_bounds is raise, zero or clamp{hint}", argument)
    return argument.text
