"""Text to syntax nodes: the lexer, the preprocessor and the grammar, one after another."""

import functools
import itertools
from collections.abc import Sequence
from typing import cast

from playground.compiler import limits
from playground.compiler.errors import Span
from playground.compiler.frontend.glsl import directives, foreign, grammar, lexer, syntax
from playground.compiler.frontend.glsl.lexer import NAME, Token
from playground.compiler.frontend.glsl.macros import SPENT_NAME, Expander


@functools.lru_cache(maxsize=directives.SECTIONS_KEPT)
@foreign.explained()
def parse_unit(span: Span) -> syntax.Unit:
    """Cached, because editing a gradient leaves the kernel's text as it was."""
    tokens = directives.code(span)
    variables, functions = grammar.parse(tokens, "unit", span)
    called = _called(tokens, functions)
    return syntax.Unit(span, variables, functions, called, frozenset(directives.macros_after(span)))


def parse_signature(span: Span) -> syntax.Signature:
    return syntax.Signature(span, *grammar.parse(signature_tokens(span), "signature", span))


def parse_output_heading(span: Span) -> syntax.Operand:
    """Its axes, if any, are the domain that follows `over`."""
    return cast(syntax.Operand, grammar.parse(signature_tokens(span), "heading", span))


def parse_expression(span: Span) -> syntax.Expression:
    return cast(syntax.Expression, grammar.parse(lexer.tokens(span), "expression", span))


def signature_tokens(span: Span) -> list[Token]:
    """Macros are expanded in sizes, but not in the inputs' names."""
    expander = Expander(directives.macros_after(span.source.follows))
    tokens: list[Token] = []
    sizes: list[Token] = []
    with limits.deep_stack(span):
        for token in lexer.tokens(span):
            (sizes if sizes or token.text == "[" else tokens).append(token)
            if token.text == "]":
                tokens += expander.expand(sizes)
                sizes = []
    return tokens + sizes


def _called(tokens: Sequence[Token], functions: Sequence[syntax.Function]) -> frozenset[str]:
    declared = {(function.name.text, function.name.span.start) for function in functions}
    return frozenset(
        name.text
        for name, following in itertools.pairwise(tokens)
        if following.text == "("
        and name.type in (NAME, SPENT_NAME)
        and (name.text, name.span.start) not in declared
    )
