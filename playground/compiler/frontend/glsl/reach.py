"""Which functions a section's `main` can come to call. It needs no shapes."""

import dataclasses
import functools
from collections.abc import Iterator

from playground.compiler.errors import Span
from playground.compiler.frontend.glsl import directives, syntax
from playground.compiler.frontend.glsl.parser import parse_unit


@functools.lru_cache(maxsize=directives.SECTIONS_KEPT)
def reached_calls(sections: tuple[Span, ...]) -> dict[str, Span]:
    """By name, with the first place. Globals' values count, and so does every overload."""
    units = [parse_unit(each) for each in sections]
    helpers: dict[str, list[syntax.Node]] = {}
    for function in (each for unit in units for each in unit.functions):
        helpers.setdefault(function.name.text, []).append(function)
    helpers.pop("main", None)
    pending: list[syntax.Node] = [each for unit in units for each in unit.variables]
    pending += (each for each in units[-1].functions if each.name.text == "main")
    found: dict[str, Span] = {}
    while pending:
        if isinstance(node := pending.pop(), syntax.Call):
            name = node.name
            found[name.text] = min(found.get(name.text, name.span), name.span, key=_start)
            pending += helpers.pop(name.text, ())
        pending += _children(node)
    return found


def _start(span: Span) -> int:
    return span.start


def _children(node: syntax.Node) -> Iterator[syntax.Node]:
    for field in dataclasses.fields(node):
        value = getattr(node, field.name)
        for each in value if isinstance(value, tuple) else (value,):
            if isinstance(each, syntax.Node):
                yield each
