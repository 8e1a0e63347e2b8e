"""Lark's complaints, put in words that say what to do."""

import re
import unicodedata

import lark

from playground.language.errors import CompileError, Span

_CLOSERS = {"RPAR": ")", "RSQB": "]", "COLON": ":", "SEMICOLON": ";", "RBRACE": "}"}
_LAST_WORD = re.compile(r"([\w.]+|\S)\s*\Z")
_STRUCT = re.compile(r"\bstruct\s+\w*\s*\Z")
_ARRAY = re.compile(r"\b(float|u?int|bool|[biu]?vec[234])\s*(\w+\s*\[|\[\s*\w*\s*\]\s*\S)\Z")
_RESERVED = ("in", "out", "inout")  # the ones that people try as names
_LOOK_BACK = 200


def explain(error: lark.UnexpectedInput, text: str, whole: Span) -> CompileError:
    """`text` is what was parsed: the text of `whole`, with comments blanked."""

    def at(start: int, end: int) -> Span:
        return Span(whole.source, whole.start + start, whole.start + end)

    if isinstance(error, lark.UnexpectedCharacters):
        start = error.pos_in_stream or 0
        return CompileError(_stray_character(text[start]), at(start, start + 1))

    assert isinstance(error, lark.UnexpectedToken)
    token, at_end = error.token, error.token.type == "$END"
    start = len(text.rstrip()) if at_end else token.start_pos or 0
    here = at(start, start + len(token))
    before = text[:start].rstrip()
    look_from = max(0, len(before) - _LOOK_BACK)
    if _STRUCT.search(before, look_from):
        return CompileError("structs are not supported yet", here)
    if _ARRAY.search(before + token[:1], look_from):
        return CompileError("arrays are not supported yet; a vector can be indexed", here)
    if token == "*" and before.endswith("*"):
        return CompileError("there is no '**'; use pow(x, y)", here)
    if token in _RESERVED:
        return CompileError(f"'{token}' is a reserved word, and cannot be a name", here)

    expected = _expected(error.accepts or error.expected, at_end)
    previous = _LAST_WORD.search(before, look_from)
    # What is missing at the end of a line belongs on that line, not on the next.
    if expected and previous and (at_end or "\n" in text[len(before) : start]):
        return CompileError(f"expected {expected} after '{previous[1]}'", at(*previous.span(1)))
    found = "the end of the text" if at_end else f"'{token}'"
    message = f"expected {expected}, but found {found}" if expected else f"unexpected {found}"
    return CompileError(message, here)


def _expected(accepted: set[str], at_end: bool) -> str:
    if "RBRACE" in accepted:
        return "'}'" if at_end else ""
    if "NUMBER" in accepted:
        return "a statement" if "LBRACE" in accepted else "an expression"
    if "LBRACE" in accepted:
        return "'{'"
    for terminal, closer in _CLOSERS.items():
        if terminal in accepted and "$END" not in accepted:
            return f"'{closer}'"
    return {"NAME": "a name", "LPAR": "'('", "LSQB": "'['"}.get(" ".join(accepted), "")


def _stray_character(character: str) -> str:
    if character.isascii() and character.isprintable():
        return f"unexpected character '{character}'"
    name = unicodedata.name(character, "a control character")
    return f"unexpected character U+{ord(character):04X} ({name}); only comments may be non-ASCII"
