"""The preprocessor: `#` lines, and which tokens they leave for the parser."""

import functools
import itertools
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from playground.compiler import limits
from playground.compiler.errors import CompileError, Source, Span, suggestion
from playground.compiler.frontend.glsl import conditions, foreign, lexer, macros
from playground.compiler.frontend.glsl.lexer import NAME, Token
from playground.compiler.frontend.glsl.macros import Expander, Macro
from playground.compiler.ir.interface import OUT_OF_BOUNDS

FORMATS = "1", "2"  # of kernel files. Each only adds to the one before, so all are read alike.
# All of one kernel's, which are read many times.
SECTIONS_KEPT = limits.GRADIENT_SECTIONS + limits.OUTPUTS + 8

_TRAILING_COMMENT = re.compile(rf"(?:[^\S\n]|[{lexer.INVISIBLE}])*(//|/\*)[^\n]*")
_BOUND = r"\s*([-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?)[fFuU]?\s*"
_RANGE = re.compile(rf"\brange ?\({_BOUND},{_BOUND}\)", re.ASCII)

_OUR_PRAGMAS = ("signature", "out_of_bounds", "gradient", "adjoint", "format")
_OTHER_WORDS = {"backward": "gradient", "derivative": "gradient", "vjp": "adjoint"}
_OPENERS = ("if", "ifdef", "ifndef")
_CONDITIONALS = (*_OPENERS, "elif", "else", "endif")
_HARMLESS = ("version", "extension")
_DIRECTIVES = ("pragma", "define", "undef", "error", "line", *_CONDITIONALS, *_HARMLESS)


@dataclass(frozen=True)
class Pragma:
    name: str
    argument: Span
    span: Span

    @property
    def words(self) -> str:
        """The argument without its comments."""
        return " ".join(token.text for token in lexer.tokens(self.argument))


def range_after(declaration: Span) -> tuple[float, float] | None:
    """The bounds in a `// range(low, high)` comment that follows on the same line."""
    comment = _TRAILING_COMMENT.match(declaration.source.text, declaration.end)
    found = comment and _RANGE.search(lexer.with_plain_spaces(comment[0]))
    if not found:
        return None
    low, high = float(found[1]), float(found[2])
    if not -math.inf < low < high < math.inf:
        raise CompileError(
            "a range goes from a lower number to a higher one, as in range(0, 4)",
            Span(declaration.source, *(declaration.end + at for at in found.span())),
        )
    return low, high


def whole(source: Source) -> Span:
    """All of a text, if it is not too long to be a kernel."""
    if len(source.text) > limits.SOURCE_CHARACTERS:
        raise CompileError(
            f"the source is too long; the limit is {limits.SOURCE_CHARACTERS:,} characters",
            Span(source, 0, 1),
        )
    return Span(source, 0, len(source.text))


def pragmas(source: Source) -> list[Pragma]:
    """Our pragmas, in order, but for those that an `#if` leaves out."""
    return _Preprocessor(_end_of(whole(source))).run().pragmas


def output_headings(source: Source) -> list[Pragma]:
    """Apart from the rest, as format 1 ignores them: only a signature's named outputs have any."""
    return _Preprocessor(_end_of(whole(source))).run().output_headings


def format_pragma(source: Source) -> Pragma | None:
    return _Preprocessor(_end_of(whole(source))).run().format


def code(span: Span) -> list[Token]:
    """The tokens of one section of a text, with macros expanded."""
    return _Preprocessor(span).run().code


@functools.lru_cache(maxsize=SECTIONS_KEPT)
def macros_after(span: Span | None) -> Mapping[str, Macro]:
    return _Preprocessor(_end_of(span)).run().macros if span else macros.PREDEFINED


def _end_of(span: Span) -> Span:
    return Span(span.source, span.end, span.end)


@functools.lru_cache(maxsize=4)
def lines(source: Source) -> Sequence[Sequence[Token]]:
    return lexer.lines(whole(source))


@dataclass
class _Conditional:
    opener: Span
    live: bool  # whether the present branch is read
    decided: bool  # whether no later branch can be
    has_else: bool = False


class _Preprocessor:
    """Obeys a text's directives from its start to a span's end, and keeps the span's code."""

    def __init__(self, span: Span) -> None:
        self._span = span
        self.macros = {**macros_after(span.source.follows), **macros.place()}
        self._file = 0
        self._expander = Expander(self.macros)
        self._conditionals: list[_Conditional] = []
        self.pragmas: list[Pragma] = []
        self.output_headings: list[Pragma] = []
        self.format: Pragma | None = None
        self.code: list[Token] = []

    @property
    def _live(self) -> bool:
        return not self._conditionals or self._conditionals[-1].live

    @foreign.explained()
    def run(self) -> "_Preprocessor":
        span, waiting = self._span, list[Token]()
        with limits.deep_stack(span):
            for line in lines(span.source):
                if line[0].span.start >= span.end:
                    break
                if line[0].text == "#":
                    self.code += self._expander.expand(waiting)
                    waiting = []
                    self._directive(line)
                elif self._live and line[0].span.start >= span.start:
                    waiting += line
            self.code += self._expander.expand(waiting)
        if self._conditionals and span.end == len(span.source.text):
            raise CompileError("this is never closed with #endif", self._conditionals[-1].opener)
        return self

    def _directive(self, line: Sequence[Token]) -> None:
        if len(line) == 1:
            return
        word, rest, span = line[1].text, line[2:], line[0].span.to(line[-1].span)
        if word in _CONDITIONALS:
            self._conditional(word, rest, span)
        elif not self._live or word in _HARMLESS:
            return
        elif word == "error":
            raise CompileError(span.text, span)
        elif word == "pragma":
            self._pragma(rest, span)
        elif word == "line":
            self._renumber(rest, span)
        elif word == "define":
            self._define(_macro_name(word, rest, span), rest[1:])
        elif word == "undef":
            self.macros.pop(_only_name(word, rest, span), None)
        else:
            lexer.refuse_stray(line[1])
            hint = suggestion(word, _DIRECTIVES) or "; a comment starts with '//'"
            hint = "; a kernel is one text, so paste it in" if word == "include" else hint
            raise CompileError(f"unknown directive '#{word}'{hint}", span)

    def _conditional(self, word: str, rest: Sequence[Token], span: Span) -> None:
        if word in _OPENERS:
            self._conditionals.append(_Conditional(span, live=False, decided=not self._live))
        elif not self._conditionals:
            raise CompileError(f"#{word} has no #if before it", span)
        current = self._conditionals[-1]
        if word == "endif":
            self._conditionals.pop()
            return
        if current.has_else:
            raise CompileError(f"#{word} cannot follow #else", span)
        if word == "else" and rest:
            raise CompileError("#else stands alone; for another condition, use #elif", span)
        current.has_else = word == "else"
        current.live = not current.decided and self._holds(word, rest, span)
        current.decided |= current.live

    def _holds(self, word: str, rest: Sequence[Token], span: Span) -> bool:
        if word in ("ifdef", "ifndef"):
            return (_only_name(word, rest, span) in self.macros) == (word == "ifdef")
        return word == "else" or conditions.holds(rest, self.macros, self._expander, span)

    def _define(self, name: Token, rest: Sequence[Token]) -> None:
        macro = macros.definition(name, rest)
        if name.text in macros.place():  # format 1 lets a kernel define these for itself
            self.macros[name.text] = macro
        elif self.macros.setdefault(name.text, macro) != macro:
            raise CompileError(
                f"the macro {name.text} is already defined as something else; #undef it first",
                name.span,
            )

    def _renumber(self, rest: Sequence[Token], span: Span) -> None:
        """`#line` changes `__LINE__` and `__FILE__`. Errors keep to the lines that people see."""
        words = (token.text for token in self._expander.expand(rest))
        if numbers := [*map(int, itertools.takewhile(_is_number, words))]:
            self._file = numbers[1] if numbers[1:] else self._file
            self.macros |= macros.place(numbers[0] - _end_of(span).line - 1, self._file)

    def _pragma(self, rest: Sequence[Token], span: Span) -> None:
        name = rest[0].text if rest else ""
        argument = rest[1].span.to(rest[-1].span) if rest[1:] else _end_of(span)
        pragma = Pragma(name, argument, span)
        if name not in _OUR_PRAGMAS:
            if name == "output":
                self.output_headings.append(pragma)
            elif rest and (hint := _near_miss(rest)):
                for token in rest:
                    lexer.refuse_stray(token)
                raise CompileError(f"unknown pragma '{name}'{hint}", span)
            return  # as in GLSL, since it is for another tool
        for token in rest:
            lexer.refuse_stray(token)
        if name != "format":
            self.pragmas.append(pragma)
        elif pragma.words in FORMATS:
            self.format = pragma
        else:
            raise CompileError(
                f"this release reads kernels of formats {' and '.join(FORMATS)}; a later one may "
                "read this",
                span,
            )


def _is_number(word: str) -> bool:
    return word.isascii() and word.isdecimal()


def _near_miss(pragma: Sequence[Token]) -> str:
    """The suggestion for a pragma that was meant as one of ours; empty if it was not."""
    name, *arguments = (token.text.lower() for token in pragma)
    meant = [name, pragma[0].span.to(pragma[-1].span).text.split()[0]]
    meant += [ours for ours in _OUR_PRAGMAS if ours.startswith(name) or name.startswith(ours)]
    meant += [_OTHER_WORDS[name]] if name in _OTHER_WORDS else []
    meant += ["signature"] if "->" in arguments else []
    meant += ["out_of_bounds"] if "".join(arguments) in OUT_OF_BOUNDS else []
    return next(filter(None, (suggestion(each, _OUR_PRAGMAS) for each in meant)), "")


def _macro_name(word: str, rest: Sequence[Token], span: Span) -> Token:
    for token in rest:
        lexer.refuse_stray(token)
    if not rest or rest[0].type != NAME:
        raise CompileError(f"#{word} needs a macro's name", span)
    return rest[0]


def _only_name(word: str, rest: Sequence[Token], span: Span) -> str:
    name = _macro_name(word, rest, span)
    if rest[1:]:
        raise CompileError(f"#{word} takes one name", rest[1].span.to(rest[-1].span))
    return name.text
