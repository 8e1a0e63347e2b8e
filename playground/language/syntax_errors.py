"""Lark's complaints, put in words that say what to do."""

from collections.abc import Sequence

from playground.language.errors import CompileError
from playground.language.lexer import NAME, Token
from playground.language.types import TYPES

_CLOSERS = {"RPAR": ")", "RSQB": "]", "COLON": ":", "SEMICOLON": ";", "RBRACE": "}"}
_RESERVED = ("in", "out", "inout", "default", "case", "precision", "uniform")  # tried as names
_HINTS = {
    ("*", "*"): "there is no '**'; use pow(x, y)",
    ("=", "{"): "a list of values is written with its type, as in float[](1.0, 2.0) or S(1.0, 2)",
    ("=", "["): "a list of values is written with its type, as in float[](1.0, 2.0)",
}
_PYTHON = {"and": "&&", "or": "||"}


def explain(token: Token, before: Sequence[Token], accepted: set[str]) -> CompileError:
    """`token` cannot follow those before it. At the end of the text, it is empty."""
    if hint := _hint(token, before, accepted):
        return CompileError(hint, token.span)
    expected = _expected(accepted, at_end=not token.text)
    # What is missing at the end of a line belongs on that line, not on the next.
    if expected and before and (not token.text or token.span.line > before[-1].span.line):
        return CompileError(f"expected {expected} after '{before[-1].text}'", before[-1].span)
    found = f"'{token.text}'" if token.text else "the end of the text"
    message = f"expected {expected}, but found {found}" if expected else f"unexpected {found}"
    return CompileError(message, token.span)


def _hint(token: Token, before: Sequence[Token], accepted: set[str]) -> str | None:
    last = [each.text for each in before[-3:]] or [""]
    if token.text in _RESERVED and accepted >= {"NAME"} and before and before[-1].type == NAME:
        return f"'{token.text}' is a reserved word, and cannot be a name"
    if token.text in ("in", "out") and "$END" in accepted:
        return "a kernel has no 'in' or 'out' variables; it calls getX(...) and setOutput(...)"
    if token.text == "#":
        return "a directive stands at the start of a line; a comment starts with '//'"
    if token.text in _PYTHON:
        return f"there is no '{token.text}'; use '{_PYTHON[token.text]}'"
    if len(last) == 3 and last[::2] == ["(", ")"] and last[1] in TYPES and "LBRACE" not in accepted:
        return f"a conversion is written {last[1]}(x), not ({last[1]})x"
    return _HINTS.get((last[-1], token.text))


def _expected(accepted: set[str], at_end: bool) -> str:
    if "RBRACE" in accepted:
        return "'}'" if at_end else ""
    if "NUMBER" in accepted:
        return "a statement" if "LBRACE" in accepted else "an expression"
    if "LBRACE" in accepted:
        return "'{'"
    if "$END" in accepted:
        return ""
    for terminal, closer in _CLOSERS.items():
        if terminal in accepted:
            return f"'{closer}'"
    if "NAME" in accepted:
        return "a name"
    return {"LPAR": "'('", "LSQB": "'['", "WHILE": "'while'"}.get(" ".join(accepted), "")
