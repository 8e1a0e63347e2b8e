"""Comments and `#` lines: what is read before parsing, and how it cuts a text into sections."""

import math
import re
from dataclasses import dataclass

from playground.language import limits
from playground.language.errors import CompileError, Source, Span, suggestion

_COMMENT = re.compile(r"//[^\n]*|/\*.*?(?:(?P<closed>\*/)|\Z)|\A\ufeff", re.DOTALL)
_DIRECTIVE = re.compile(r"^[ \t]*(?P<whole>#[ \t]*(?P<word>\w*)[^\n]*)", re.MULTILINE)
_PRAGMA = re.compile(r"#[ \t]*pragma[ \t]*(?P<name>\w*)[ \t]*(?P<argument>.*?)\s*$")
_TRAILING_COMMENT = re.compile(r"[ \t]*(//|/\*)[^\n]*")
_BOUND = r"\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)[fFuU]?\s*"
_RANGE = re.compile(rf"\brange ?\({_BOUND},{_BOUND}\)", re.ASCII)

_OUR_PRAGMAS = ("signature", "out_of_bounds", "gradient", "adjoint")
_GLSL_PRAGMAS = ("optimize", "debug", "STDGL")
_HARMLESS = ("version", "extension", "")
_PREPROCESSOR = ("define", "undef", "if", "ifdef", "ifndef", "elif", "else", "endif", "error")


@dataclass(frozen=True)
class Pragma:
    name: str
    argument: Span
    span: Span


def without_comments(span: Span) -> str:
    """The span's text with its comments blanked, so that every character keeps its place."""

    def blank(match: re.Match[str]) -> str:
        if match[0].startswith("/*") and not match["closed"]:
            start = span.start + match.start()
            raise CompileError("this comment is never closed", Span(span.source, start, start + 2))
        return re.sub(r"[^\n]", " ", match[0])

    return _COMMENT.sub(blank, span.text)


def code(span: Span) -> str:
    """The span's text with comments and `#` lines blanked."""
    return _DIRECTIVE.sub(lambda match: " " * len(match[0]), without_comments(span))


def range_after(declaration: Span) -> tuple[float, float] | None:
    """The bounds in a `// range(low, high)` comment that follows on the same line."""
    text = declaration.source.text
    comment = _TRAILING_COMMENT.match(text, declaration.end)
    found = comment and _RANGE.search(text, *comment.span())
    if not found:
        return None
    low, high = float(found[1]), float(found[2])
    if not -math.inf < low < high < math.inf:
        raise CompileError(
            "a range goes from a lower number to a higher one, as in range(0, 4)",
            Span(declaration.source, *found.span()),
        )
    return low, high


def whole(source: Source) -> Span:
    """All of a text, if it is not too long to be a kernel."""
    if len(source.text) > limits.SOURCE_CHARACTERS:
        raise CompileError(
            f"the source has {len(source.text):,} characters; "
            f"the limit is {limits.SOURCE_CHARACTERS:,}",
            Span(source, 0, 1),
        )
    return Span(source, 0, len(source.text))


def pragmas(source: Source) -> list[Pragma]:
    """Our pragmas, in order. Refuses any other directive that would change the meaning."""
    found = []
    for match in _DIRECTIVE.finditer(without_comments(whole(source))):
        line, start, word = match["whole"].rstrip(), match.start("whole"), match["word"]
        span = Span(source, start, start + len(line))
        if word == "pragma" and (pragma := _PRAGMA.match(line)):
            argument = Span(source, start + pragma.start("argument"), span.end)
            if pragma["name"] in _OUR_PRAGMAS:
                found.append(Pragma(pragma["name"], argument, span))
            elif pragma["name"] not in _GLSL_PRAGMAS:
                raise CompileError(_unknown_pragma(pragma["name"]), span)
        elif word in _PREPROCESSOR:
            raise CompileError(f"#{word} is not supported yet; use a const or a function", span)
        elif word not in _HARMLESS:
            raise CompileError(f"unknown directive '#{word}'{suggestion(word, ['pragma'])}", span)
    return found


def _unknown_pragma(name: str) -> str:
    hint = suggestion(name, _OUR_PRAGMAS) or f"; the pragmas are {', '.join(_OUR_PRAGMAS)}"
    return f"unknown pragma '{name}'{hint}"
