"""Cuts a kernel's forward code into the sections of its named outputs."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from playground.compiler import limits
from playground.compiler.errors import CompileError, Span, suggestion
from playground.compiler.frontend.glsl import directives, syntax
from playground.compiler.frontend.glsl.checking import find_main
from playground.compiler.frontend.glsl.parser import parse_output_heading, parse_unit


class OutputText(NamedTuple):
    name: str
    code: Span
    domain: syntax.Axes | None = None  # what follows `over`


class Forward(NamedTuple):
    shared: Span  # the code above the first heading, or all of it
    sections: tuple[OutputText, ...] = ()  # in the order of the text, in which they run


def split(forward: Span, outputs: Sequence[syntax.Operand]) -> Forward:
    """`outputs` are the signature's. A single one needs no heading."""
    names = [each.name.text for each in outputs if each.name.text]
    headings = directives.output_headings(forward.source)
    if not names or (len(names) == 1 and not headings):
        _refuse_sections_without_names(forward, headings)
        find_main(parse_unit(forward))
        return Forward(forward)
    if len(names) > limits.OUTPUTS:
        message = f"this is past the limit of {limits.OUTPUTS} outputs"
        raise CompileError(message, outputs[limits.OUTPUTS].span)
    sections: dict[str, OutputText] = {}
    ends = [*(min(each.span.start, forward.end) for each in headings), forward.end]
    for heading, end in zip(headings, ends[1:], strict=True):
        if heading.span.start >= forward.end:
            raise CompileError("outputs come before gradients; move this up", heading.span)
        node = _parsed(heading, forward, names)
        if (name := node.name.text) in sections:
            raise CompileError(f"{name} already has a section", heading.span)
        sections[name] = OutputText(name, Span(forward.source, heading.span.end, end), node.axes)
    for each in outputs:
        if (name := each.name.text) not in sections:
            message = f"{name} has no section; start one with '#pragma output {name}'"
            raise CompileError(message, each.name.span)
    shared = Span(forward.source, forward.start, ends[0])
    for function in parse_unit(shared).functions:
        if function.name.text == "main":
            message = "this main belongs to no output; put it under a '#pragma output'"
            raise CompileError(message, function.name.span)
    return Forward(shared, tuple(sections.values()))


def _parsed(heading: directives.Pragma, forward: Span, names: Sequence[str]) -> syntax.Operand:
    if not heading.argument.text:
        raise CompileError(f"name one output, as in '#pragma output {names[0]}'", heading.span)
    source = replace(forward.source, follows=forward)  # for its macros
    node = parse_output_heading(replace(heading.argument, source=source))
    if (name := node.name.text) not in names:
        hint = suggestion(name, names) or f"; the outputs are {', '.join(names)}"
        raise CompileError(f"the signature has no output '{name}'{hint}", node.name.span)
    return node


def _refuse_sections_without_names(forward: Span, headings: Sequence[directives.Pragma]) -> None:
    """Only where the kernel could not compile anyway: format 1 takes the pragma for another's."""
    unit = parse_unit(forward)
    defined = [each.name.text for each in unit.functions if each.body]
    if headings and (defined.count("main") > 1 or "addOutput" in unit.called - set(defined)):
        raise CompileError(
            "name each output in the signature, as in '#pragma signature X[N] -> Y[N], int Best[]'",
            headings[0].span,
        )
