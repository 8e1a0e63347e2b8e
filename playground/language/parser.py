"""Text to syntax nodes, through the Lark grammar."""

import dataclasses
import functools
from pathlib import Path
from typing import Any, TypeVar, cast

import lark

from playground.language import directives, syntax
from playground.language.errors import Span
from playground.language.syntax_errors import explain

_Kind = TypeVar("_Kind")


@functools.lru_cache(maxsize=64)
def parse_unit(span: Span) -> syntax.Unit:
    """Cached, because editing a gradient leaves the kernel's text as it was."""
    return cast(syntax.Unit, _parse(span, directives.code(span), "unit"))


def parse_signature(span: Span) -> syntax.Signature:
    return cast(syntax.Signature, _parse(span, directives.without_comments(span), "signature"))


def parse_expression(span: Span) -> syntax.Expression:
    return cast(syntax.Expression, _parse(span, span.text, "expression"))


@functools.cache
def _lark() -> lark.Lark:
    return lark.Lark(
        Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8"),
        parser="lalr",
        lexer="basic",
        start=["unit", "signature", "expression"],
        keep_all_tokens=True,
    )


def _parse(span: Span, text: str, start: str) -> Any:
    try:
        parsed = _lark().parse(text, start=start)
    except lark.UnexpectedInput as error:
        raise explain(error, text, span) from None
    return _Nodes(span).transform(parsed)


def _only(kind: type[_Kind], parts: list[Any]) -> tuple[_Kind, ...]:
    return tuple(part for part in parts if isinstance(part, kind))


def _nodes(parts: list[Any]) -> tuple[Any, ...]:
    return _only(syntax.Node, parts)


class _Nodes(lark.visitors.Transformer_NonRecursive[lark.Token, Any]):
    """One method per rule. Each gets the rule's parts, punctuation included."""

    def __init__(self, whole: Span) -> None:
        super().__init__(visit_tokens=False)
        self._whole = whole
        self._called: set[str] = set()

    def _span(self, first: Any, last: Any = None) -> Span:
        if last is not None:
            return self._span(first).to(self._span(last))
        if isinstance(first, syntax.Node):
            return first.span
        offset = self._whole.start
        return Span(self._whole.source, offset + first.start_pos, offset + first.end_pos)

    def _all(self, parts: list[Any]) -> Span:
        return self._span(parts[0], parts[-1])

    def _name(self, token: lark.Token) -> syntax.Name:
        return syntax.Name(self._span(token), str(token))

    def _names(self, parts: list[Any]) -> list[syntax.Name]:
        return [self._name(token) for token in _only(lark.Token, parts) if token.type == "NAME"]

    def unit(self, parts: list[Any]) -> syntax.Unit:
        variables, functions = _only(syntax.Variables, parts), _only(syntax.Function, parts)
        return syntax.Unit(self._whole, variables, functions, frozenset(self._called))

    def function(self, parts: list[Any]) -> syntax.Function:
        result, name = self._names(parts)
        body = parts[-1] if isinstance(parts[-1], syntax.Block) else None
        return syntax.Function(self._all(parts), result, name, parts[3], body)

    def parameters(self, parts: list[Any]) -> tuple[syntax.Parameter, ...]:
        found = _only(syntax.Parameter, parts)
        return () if [parameter.span.text for parameter in found] == ["void"] else found

    def parameter(self, parts: list[Any]) -> syntax.Parameter:
        type_, *name = self._names(parts)
        qualifiers = tuple(str(token) for token in parts if token.type != "NAME")
        return syntax.Parameter(self._all(parts), qualifiers, type_, name[0] if name else None)

    def variables(self, parts: list[Any]) -> syntax.Variables:
        qualifier = "" if parts[0].type == "NAME" else str(parts[0])
        declarators = _only(syntax.Declarator, parts)
        return syntax.Variables(self._all(parts), qualifier, self._names(parts)[0], declarators)

    def declarator(self, parts: list[Any]) -> syntax.Declarator:
        value = parts[2] if len(parts) > 1 else None
        return syntax.Declarator(self._all(parts), self._name(parts[0]), value)

    def block(self, parts: list[Any]) -> syntax.Block:
        return syntax.Block(self._all(parts), _nodes(parts))

    def evaluate(self, parts: list[Any]) -> syntax.Evaluate:
        return syntax.Evaluate(self._all(parts), parts[0])

    def empty(self, parts: list[Any]) -> syntax.Evaluate:
        return syntax.Evaluate(self._all(parts), None)

    precision = empty

    def if_(self, parts: list[Any]) -> syntax.If:
        if_false = parts[6] if len(parts) > 5 else None
        return syntax.If(self._all(parts[:4]), parts[2], parts[4], if_false)

    def for_(self, parts: list[Any]) -> syntax.Loop:
        return syntax.Loop(self._all(parts[:7]), parts[2], parts[3], parts[5], parts[7])

    def while_(self, parts: list[Any]) -> syntax.Loop:
        return syntax.Loop(self._all(parts[:4]), None, parts[2], None, parts[4])

    def do(self, parts: list[Any]) -> syntax.Loop:
        return syntax.Loop(self._all(parts[2:6]), None, parts[4], None, parts[1], tests_first=False)

    def switch(self, parts: list[Any]) -> syntax.Switch:
        return syntax.Switch(self._all(parts[:4]), parts[2], _only(syntax.Case, parts))

    def case(self, parts: list[Any]) -> syntax.Case:
        if parts[0] == "default":
            return syntax.Case(self._all(parts[:2]), None, _nodes(parts))
        return syntax.Case(self._all(parts[:3]), parts[1], _nodes(parts[2:]))

    def jump(self, parts: list[Any]) -> syntax.Jump:
        return syntax.Jump(self._all(parts), parts[0].value)

    def return_(self, parts: list[Any]) -> syntax.Return:
        return syntax.Return(self._all(parts), parts[1])

    def optional(self, parts: list[Any]) -> Any:
        return parts[0] if parts else None

    def assign(self, parts: list[Any]) -> syntax.Assignment:
        return syntax.Assignment(self._all(parts), parts[0], parts[1][:-1], parts[2])

    def increment_before(self, parts: list[Any]) -> syntax.Assignment:
        one = syntax.Literal(self._span(parts[0]), "1")
        return syntax.Assignment(self._all(parts), parts[1], parts[0][0], one)

    def increment_after(self, parts: list[Any]) -> syntax.Assignment:
        one = syntax.Literal(self._span(parts[1]), "1")
        return syntax.Assignment(self._all(parts), parts[0], parts[1][0], one, gives_old_value=True)

    def ternary(self, parts: list[Any]) -> syntax.Ternary:
        return syntax.Ternary(self._all(parts), parts[0], parts[2], parts[4])

    def binary(self, parts: list[Any]) -> syntax.Binary:
        return syntax.Binary(self._all(parts), str(parts[1]), parts[0], parts[2])

    def prefix(self, parts: list[Any]) -> syntax.Unary:
        return syntax.Unary(self._all(parts), str(parts[0]), parts[1])

    def index(self, parts: list[Any]) -> syntax.Index:
        return syntax.Index(self._all(parts), parts[0], parts[2])

    def swizzle(self, parts: list[Any]) -> syntax.Swizzle:
        return syntax.Swizzle(self._all(parts), parts[0], self._name(parts[2]))

    def name(self, parts: list[Any]) -> syntax.Name:
        return self._name(parts[0])

    def literal(self, parts: list[Any]) -> syntax.Literal:
        return syntax.Literal(self._all(parts), str(parts[0]))

    def call(self, parts: list[Any]) -> syntax.Call:
        self._called.add(str(parts[0]))
        return syntax.Call(self._all(parts), self._name(parts[0]), _nodes(parts))

    def parenthesised(self, parts: list[Any]) -> Any:
        return dataclasses.replace(parts[1], span=self._all(parts))

    def signature(self, parts: list[Any]) -> syntax.Signature:
        output = parts[-1] if _only(syntax.Axes, parts) else None
        return syntax.Signature(self._whole, _only(syntax.Operand, parts), output)

    def operand(self, parts: list[Any]) -> syntax.Operand:
        axes = parts[1] if len(parts) > 1 else None
        return syntax.Operand(self._all(parts), self._name(parts[0]), axes)

    def axes(self, parts: list[Any]) -> syntax.Axes:
        return syntax.Axes(self._all(parts), parts[1] == "...", _nodes(parts))
