"""Tokens to syntax nodes, through the Lark grammar."""

import dataclasses
import functools
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

import lark

from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl import lexer, syntax
from playground.compiler.frontend.glsl.lexer import NAME, NUMBER, SYMBOL, Token
from playground.compiler.frontend.glsl.syntax_errors import explain, misspelling

_Kind = TypeVar("_Kind")
_PRECISIONS = ("highp", "mediump", "lowp")
_COMPOUND_ASSIGNS = ("+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=", "<<=", ">>=")


def parse(tokens: Sequence[Token], start: str, whole: Span) -> Any:
    """What the rule `start` makes of the tokens of `whole`."""
    parser = _lark().parse_interactive("", start)
    kept = [token for token in tokens if token.text not in _PRECISIONS]
    end = kept[-1].span.end if kept else whole.start
    kept.append(Token("$END", "", Span(whole.source, end, end)))
    for at, token in enumerate(kept):
        lexer.refuse_stray(token)
        try:
            parsed = parser.feed_token(_for_lark(token))
        except lark.UnexpectedToken:
            slip = misspelling(kept[: at + 1], functools.partial(_is_start, start))
            raise slip or explain(token, kept[:at], parser.accepts()) from None  # type: ignore[no-untyped-call]
    return parsed


def _is_start(rule: str, tokens: Sequence[Token]) -> bool:
    """Whether a text that the rule takes can start with these tokens."""
    parser = _lark().parse_interactive("", rule)
    try:
        for token in tokens:
            if token.text not in _PRECISIONS:
                parser.feed_token(_for_lark(token))
    except (lark.UnexpectedToken, CompileError):
        return False
    return True


def _for_lark(token: Token) -> lark.Token:
    if token.type == lexer.FOREIGN_NAME:
        return cast(lark.Token, token._replace(type=NAME))
    terminal = _terminals().get(token.text, token.type if token.type in (NUMBER, SYMBOL) else NAME)
    return cast(lark.Token, Token(terminal, token.text, token.span))


@functools.cache
def _lark() -> lark.Lark:
    return lark.Lark(
        Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        start=["unit", "signature", "heading", "expression"],
        keep_all_tokens=True,
        transformer=_Nodes(),
    )


@functools.cache
def _terminals() -> dict[str, str]:
    """Lark's name for each keyword and symbol."""
    return {
        "": "$END",
        **{terminal.pattern.value: terminal.name for terminal in _lark().terminals},
        **dict.fromkeys(_COMPOUND_ASSIGNS, "COMPOUND_ASSIGN"),
    }


class _Bracket(NamedTuple):
    span: Span
    inside: syntax.Expression | None


class _Brackets(NamedTuple):
    span: Span
    pairs: list[_Bracket]


def _only(kind: type[_Kind], parts: list[Any]) -> tuple[_Kind, ...]:
    return tuple(part for part in parts if isinstance(part, kind))


def _nodes(parts: list[Any]) -> tuple[Any, ...]:
    return _only(syntax.Node, parts)


def _span(parts: list[Any]) -> Span:
    return cast(Span, parts[0].span.to(parts[-1].span))


def _is(part: object, text: str) -> bool:
    return isinstance(part, Token | syntax.Name) and part.text == text


def _name(token: Token) -> syntax.Name:
    return syntax.Name(token.span, token.text)


def _name_among(parts: list[Any]) -> syntax.Name | None:
    return next((_name(token) for token in _only(Token, parts) if token.type == NAME), None)


def _sizes(parts: list[Any]) -> syntax.Sizes:
    return tuple(pair.inside for brackets in _only(_Brackets, parts) for pair in brackets.pairs)


def _indexed(whole: syntax.Expression, bracket: _Bracket) -> syntax.Index:
    if bracket.inside is None:
        raise CompileError("expected an index between the brackets", bracket.span)
    return syntax.Index(whole.span.to(bracket.span), whole, bracket.inside)


class _Nodes:
    """One method per rule. Each gets the rule's parts, punctuation included."""

    def unit(self, parts: list[Any]) -> tuple[tuple[syntax.Node, ...], ...]:
        return _only(syntax.Variables, parts), _only(syntax.Function, parts)

    def function(self, parts: list[Any]) -> syntax.Function:
        body = parts[-1] if isinstance(parts[-1], syntax.Block) else None
        return syntax.Function(_span(parts), parts[0], _name(parts[1]), parts[3], body)

    def parameters(self, parts: list[Any]) -> tuple[syntax.Parameter, ...]:
        found = _only(syntax.Parameter, parts)
        is_void = len(found) == 1 and _is(found[0].type.base, "void") and not found[0].name
        return () if is_void else found

    def parameter(self, parts: list[Any]) -> syntax.Parameter:
        qualifiers = tuple(token.text for token in _only(Token, parts) if token.type != NAME)
        (type_,) = _nodes(parts)
        return syntax.Parameter(_span(parts), qualifiers, type_, _name_among(parts), _sizes(parts))

    def variables(self, parts: list[Any]) -> syntax.Variables:
        qualifier = parts[0].text if isinstance(parts[0], Token) else ""
        type_, *declarators = _nodes(parts)
        return syntax.Variables(_span(parts), qualifier, type_, tuple(declarators))

    def struct_alone(self, parts: list[Any]) -> syntax.Variables:
        return syntax.Variables(_span(parts), "", self.type(parts[:1]), ())

    def tested(self, parts: list[Any]) -> syntax.Variables:
        return syntax.Variables(_span(parts), "", parts[0], (self.declarator(parts[1:]),))

    def declarator(self, parts: list[Any]) -> syntax.Declarator:
        (value,) = _nodes(parts) or (None,)
        return syntax.Declarator(_span(parts), _name(parts[0]), _sizes(parts), value)

    def type(self, parts: list[Any]) -> syntax.TypeName:
        return syntax.TypeName(_span(parts), _name_among(parts) or parts[0], _sizes(parts))

    def brackets(self, parts: list[Any]) -> _Brackets:
        return _Brackets(_span(parts), parts)

    def bracket(self, parts: list[Any]) -> _Bracket:
        return _Bracket(_span(parts), parts[1])

    def struct(self, parts: list[Any]) -> syntax.Struct:
        return syntax.Struct(_span(parts), _name_among(parts), _nodes(parts))

    def block(self, parts: list[Any]) -> syntax.Block:
        return syntax.Block(_span(parts), _nodes(parts))

    def evaluate(self, parts: list[Any]) -> syntax.Evaluate:
        return syntax.Evaluate(_span(parts), parts[0])

    def empty(self, parts: list[Any]) -> syntax.Evaluate:
        return syntax.Evaluate(_span(parts), None)

    precision = empty

    def if_(self, parts: list[Any]) -> syntax.If:
        if_false = parts[6] if len(parts) > 5 else None
        return syntax.If(_span(parts[:4]), parts[2], parts[4], if_false)

    def for_(self, parts: list[Any]) -> syntax.Loop:
        return syntax.Loop(_span(parts[:7]), parts[2], parts[3], parts[5], parts[7])

    def while_(self, parts: list[Any]) -> syntax.Loop:
        return syntax.Loop(_span(parts[:4]), None, parts[2], None, parts[4])

    def do(self, parts: list[Any]) -> syntax.Loop:
        return syntax.Loop(_span(parts[2:6]), None, parts[4], None, parts[1], tests_first=False)

    def switch(self, parts: list[Any]) -> syntax.Switch:
        return syntax.Switch(_span(parts[:4]), parts[2], _only(syntax.Case, parts))

    def case(self, parts: list[Any]) -> syntax.Case:
        if parts[0].text == "default":
            return syntax.Case(_span(parts[:2]), None, _nodes(parts))
        return syntax.Case(_span(parts[:3]), parts[1], _nodes(parts[2:]))

    def jump(self, parts: list[Any]) -> syntax.Jump:
        return syntax.Jump(_span(parts), parts[0].text)

    def return_(self, parts: list[Any]) -> syntax.Return:
        return syntax.Return(_span(parts), parts[1])

    def optional(self, parts: list[Any]) -> Any:
        return parts[0] if parts else None

    def assign(self, parts: list[Any]) -> syntax.Assignment:
        return syntax.Assignment(_span(parts), parts[0], parts[1].text[:-1], parts[2])

    def increment_before(self, parts: list[Any]) -> syntax.Assignment:
        one = syntax.Literal(parts[0].span, "1")
        return syntax.Assignment(_span(parts), parts[1], parts[0].text[0], one)

    def increment_after(self, parts: list[Any]) -> syntax.Assignment:
        one = syntax.Literal(parts[1].span, "1")
        return syntax.Assignment(
            _span(parts), parts[0], parts[1].text[0], one, gives_old_value=True
        )

    def ternary(self, parts: list[Any]) -> syntax.Ternary:
        return syntax.Ternary(_span(parts), parts[0], parts[2], parts[4])

    def binary(self, parts: list[Any]) -> syntax.Binary:
        return syntax.Binary(_span(parts), parts[1].text, parts[0], parts[2])

    def prefix(self, parts: list[Any]) -> syntax.Unary:
        return syntax.Unary(_span(parts), parts[0].text, parts[1])

    def index(self, parts: list[Any]) -> syntax.Index:
        return _indexed(parts[0], parts[1])

    def member(self, parts: list[Any]) -> syntax.Member:
        return syntax.Member(_span(parts), parts[0], _name(parts[2]))

    def method(self, parts: list[Any]) -> syntax.Length:
        if parts[2].text != "length":
            raise CompileError("the only method is '.length()'", parts[2].span)
        return syntax.Length(_span(parts), parts[0])

    def name(self, parts: list[Any]) -> syntax.Expression:
        node: syntax.Expression = _name(parts[0])
        for bracket in parts[1].pairs if parts[1:] else ():
            node = _indexed(node, bracket)
        return node

    def literal(self, parts: list[Any]) -> syntax.Literal:
        return syntax.Literal(parts[0].span, parts[0].text)

    def call(self, parts: list[Any]) -> syntax.Call:
        arguments = _nodes(parts)
        if len(arguments) == 1 and _is(arguments[0], "void"):
            arguments = ()
        return syntax.Call(_span(parts), _name(parts[0]), arguments, _sizes(parts))

    def parenthesised(self, parts: list[Any]) -> Any:
        return dataclasses.replace(parts[1], span=_span(parts))

    def signature(self, parts: list[Any]) -> tuple[tuple[syntax.Operand, ...], ...]:
        inputs = parts[0] if parts and isinstance(parts[0], list) else []
        outputs = parts[-1] if len(parts) > 1 else []
        if isinstance(axes := outputs, syntax.Axes):
            outputs = [syntax.Operand(axes.span, syntax.Name(axes.span, ""), axes)]
        return tuple(inputs), tuple(outputs)

    def operands(self, parts: list[Any]) -> list[syntax.Operand]:
        return [*_only(syntax.Operand, parts)]

    def operand(self, parts: list[Any]) -> syntax.Operand:
        axes = parts[-1] if isinstance(parts[-1], syntax.Axes) else None
        *type_, name = map(_name, parts[:-1] if axes else parts)
        return syntax.Operand(_span(parts), name, axes, *type_)

    def heading(self, parts: list[Any]) -> syntax.Operand:
        if parts[1:] and parts[1].text != "over":
            raise CompileError(f"expected 'over', but found '{parts[1].text}'", parts[1].span)
        return syntax.Operand(_span(parts), _name(parts[0]), parts[2] if parts[1:] else None)

    def axes(self, parts: list[Any]) -> syntax.Axes:
        return syntax.Axes(_span(parts), _is(parts[1], "..."), _nodes(parts))
