"""Lark's complaints, put in words that say what to do."""

import itertools
from collections.abc import Callable, Sequence

from playground.compiler.errors import CompileError, suggestion
from playground.compiler.frontend.glsl import spelling
from playground.compiler.frontend.glsl.lexer import NAME, Token
from playground.compiler.ir.types import TYPES

_CLOSERS = {"RPAR": ")", "RSQB": "]", "COLON": ":", "SEMICOLON": ";", "RBRACE": "}"}
_RESERVED = ("in", "out", "inout", "default", "case", "precision", "uniform")  # tried as names
_HINTS = {
    ("*", "*"): "there is no '**'; use pow(x, y)",
    ("=", "{"): "a list of values is written with its type, as in float[](1.0, 2.0) or S(1.0, 2)",
    ("=", "["): "a list of values is written with its type, as in float[](1.0, 2.0)",
}
_PYTHON = {"and": "&&", "or": "||"}
_ELSE_IFS = ("elif", "elsif", "elseif")
_MOST_REPAIRS = 4  # each parses the text again


def misspelling(
    tokens: Sequence[Token], is_start: Callable[[Sequence[Token]], bool]
) -> CompileError | None:
    """The last token cannot follow the others. Is a keyword in its statement misspelt?

    It is if, with the keyword in its place, `is_start` finds that a valid text can start so.
    """
    declared = {
        name.text
        for type_, name in itertools.pairwise(tokens[:-1])
        if type_.type == NAME and type_.text not in spelling.KEYWORDS
    }
    ends = [at for at, each in enumerate(tokens[:-1]) if each.text in (";", "{", "}")]
    repairs = (
        (at, keyword)
        for at in range(ends[-1] + 1 if ends else 0, len(tokens))
        if tokens[at].type == NAME and tokens[at].text not in declared
        for keyword in _keywords_like(tokens[at].text)
    )
    for at, keyword in itertools.islice(repairs, _MOST_REPAIRS):
        written = [tokens[at]._replace(text=word) for word in keyword.split()]
        if is_start([*tokens[:at], *written, *tokens[at + 1 :]]):
            message = f"unknown word '{tokens[at].text}'{spelling.did_you_mean([keyword])}"
            return CompileError(message, tokens[at].span)
    return None


def _keywords_like(name: str) -> list[str]:
    if name in _ELSE_IFS:
        return ["else if"]
    if name in TYPES or name in spelling.KEYWORDS:
        return []
    less_near = (each for each in spelling.KEYWORDS if suggestion(name, [each]))
    return list(dict.fromkeys([*spelling.meant(name, spelling.KEYWORDS), *less_near]))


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
