"""Text to lines of tokens, without comments and with continued lines joined.

Text from a web page is read as it looks: any space is a space, and what has no width is not there.
"""

import bisect
import re
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

from playground.compiler import limits
from playground.compiler.errors import CompileError, Span

NAME, NUMBER, SYMBOL, STRAY = "NAME", "NUMBER", "SYMBOL", "STRAY"
FOREIGN_NAME = "FOREIGN_NAME"  # from another language, where `in` and `out` are no keywords

_OTHER_SPACES = re.compile(r"[\u00a0\u1680\u2000-\u200a\u202f\u205f\u3000]")
# Soft hyphens, zero-width spaces and joiners, marks of direction, and byte order marks.
INVISIBLE = "\u00ad\u180e\u200b\u200c\u200d\u200e\u200f\u2060\u2061\u2062\u2063\u2064\ufeff"
# People put an invisible character between `*` and `/` to keep a comment open.
_LEFT_OUT = re.compile(
    rf"\\[ \t]*\n | (?<![*{INVISIBLE}]) [{INVISIBLE}]+ | (?<=\*) [{INVISIBLE}]++ (?!/)", re.VERBOSE
)
# A number takes in any letters that follow, so that `2x` is refused as one malformed number.
_TOKEN = re.compile(
    r"""[ \t\r\f\v]*+ (?:
      (?P<NAME> [A-Za-z_]\w* )
    | (?P<NUMBER> 0[xX]\w* | (?:\d+\.?\d*|\.\d+) (?:[eE][+-]?\d+)? \w* )
    | (?P<skipped> //[^\n]* | /\*.*?\*/ | \\[ \t]*\n | \Z )
    | (?P<unclosed> /\* )
    | (?P<SYMBOL> \.\.\. | -> | \+\+ | -- | && | \|\| | \^\^ | \#\# | (?:<<|>>|[-+*/%&|^<>=!])=?
                | [][(){}.,;:?~\#] )
    | (?P<newline> [\n\x85\u2028\u2029] )
    | (?P<STRAY> . ) )""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# What word processors, PDFs and web pages put in the place of each ASCII spelling.
_LOOK_ALIKES = {
    "-": "\u2212\u2010\u2011\u2012\u2013\u2014",
    "*": "\u00d7\u00b7\u2217\u22c5",
    "/": "\u00f7\u2215\u2044",
    "->": "\u2192",
    "<=": "\u2264",
    ">=": "\u2265",
    "!=": "\u2260",
    "...": "\u2026",
}


class Token(NamedTuple):
    type: str
    text: str
    span: Span  # for what a macro wrote, that of the macro's use


def lines(span: Span) -> list[list[Token]]:
    """Those that have tokens. A stray character is a token, as the line may be left out."""
    text, located = _joined(span)
    found: list[list[Token]] = [[]]
    for match in _TOKEN.finditer(with_plain_spaces(text)):
        kind = str(match.lastgroup)
        if kind == "newline":
            found.append([])
        elif kind != "skipped":
            token = Token(kind, match[kind], located(*match.span(kind)))
            if kind == "unclosed":
                raise CompileError("this comment is never closed", token.span)
            refuse_if_too_long(token)
            found[-1].append(token)
    return [line for line in found if line]


def tokens(span: Span) -> list[Token]:
    return [token for line in lines(span) for token in line]


def with_plain_spaces(text: str) -> str:
    """Every character keeps its place."""
    return _OTHER_SPACES.sub(" ", text)


def _joined(span: Span) -> tuple[str, Callable[[int, int], Span]]:
    """The text without continuations and invisible characters, and a way back to the source."""
    cuts, shifts = [], [span.start]
    for match in _LEFT_OUT.finditer(span.text):
        cuts.append(span.start + match.start() - shifts[-1])
        shifts.append(shifts[-1] + len(match[0]))

    def located(start: int, end: int) -> Span:
        first, last = bisect.bisect_right(cuts, start), bisect.bisect_left(cuts, end)
        return Span(span.source, start + shifts[first], end + shifts[last])

    return _LEFT_OUT.sub("", span.text), located


def refuse_if_too_long(token: Token) -> None:
    if len(token.text) > limits.TOKEN_CHARACTERS:
        raise CompileError(
            f"this is past the limit of {limits.TOKEN_CHARACTERS:,} characters in a name or number",
            token.span,
        )


def refuse_stray(token: Token) -> None:
    if token.type == STRAY:
        raise CompileError(_about_stray(token.text), token.span)


def _about_stray(character: str) -> str:
    if character in "'\"":
        return f"unexpected character {character}; the language has no strings"
    if character.isascii() and character.isprintable():
        return f"unexpected character '{character}'"
    name = unicodedata.name(character, "a control character")
    hint = "only comments may be non-ASCII"
    if not character.isprintable():
        hint = "it is invisible, so type this part again"
    elif name.startswith("FULLWIDTH") and unicodedata.normalize("NFKC", character).isascii():
        hint = f"type '{unicodedata.normalize('NFKC', character)}'"
    for plain, others in _LOOK_ALIKES.items():
        if character in others:
            hint = f"type '{plain}'"
    shown = f"'{character}', " * character.isprintable()
    return f"unexpected character {shown}U+{ord(character):04X} ({name}); {hint}"
