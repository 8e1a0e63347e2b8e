"""Takes a launch line apart. Its arithmetic stays text, which clang reads."""

import itertools
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from playground.compiler.errors import CompileError, Span, counted, suggestion
from playground.compiler.frontend.cuda import parse_kernel
from playground.compiler.frontend.cuda.syntax import Include
from playground.compiler.frontend.glsl import lexer
from playground.compiler.frontend.glsl.directives import Pragma
from playground.compiler.frontend.glsl.lexer import NAME, Token
from playground.compiler.ir.grid import GridKernel, Parameter
from playground.compiler.passes.instrumenting import changed_memories
from playground.kernel.cuda_c.file_names import plain_names
from playground.process import cached_property

GRAD, BEFORE = "grad", "before"
_NULLS = (["nullptr"], ["NULL"], ["0"])
_LIKELY_SIZES = (1, 32, 256, 1024)
_MOST_CASTS = 16
_CLOSERS = {"(": ")", "[": "]", "{": "}"}

Tokens: TypeAlias = Sequence[Token]


def buffer_of(tensor: str, role: str = "", launch: int = 0) -> str:
    """As a launch line spells it, which counts launches from 1."""
    return f"{role}({tensor}{f', {launch + 1}' * bool(launch)})" if role else tensor


class Pointer(NamedTuple):
    tensor: str
    role: str  # GRAD, BEFORE or nothing
    offset: Tokens  # in the tensor's elements; empty for 0
    span: Span
    launch: int = 0  # the position of the one that BEFORE refers to

    @property
    def buffer(self) -> str:
        return buffer_of(self.tensor, self.role, self.launch)


class Number(NamedTuple):
    tokens: Tokens


Argument: TypeAlias = Pointer | Number | None  # None is a null pointer


class Written(NamedTuple):
    """A line, before its kernel's parameters are known."""

    name: Tokens
    configuration: list[Tokens]  # the grid, the block, and perhaps the bytes of shared memory
    arguments: list[Tokens]
    span: Span


class KernelName(NamedTuple):
    tokens: Tokens
    template_arguments: Sequence[Tokens]
    computed: Sequence[Tokens]  # those of them that a call's sizes or keywords decide

    def instance(self, numbers: Sequence[int], includes: tuple[Include, ...]) -> GridKernel:
        name, span = text_of(self.tokens), span_of(self.tokens)
        if self.computed:
            left = map(str, numbers)
            own = (
                next(left) if x in self.computed else text_of(x) for x in self.template_arguments
            )
            name = f"{name.partition('<')[0]}<{', '.join(own)}>"
        try:
            return parse_kernel(span.source, name, (), includes)
        except CompileError as error:
            raise error if error._span.end else CompileError(error._message, span) from None

    def some_instance(self, includes: tuple[Include, ...]) -> GridKernel:
        """For its parameters' types. A `static_assert` may refuse some numbers."""
        for number in _LIKELY_SIZES if self.computed else ():
            with suppress(CompileError):
                return self.instance([number] * len(self.computed), includes)
        return self.instance([1] * len(self.computed), includes)


@dataclass(frozen=True, eq=False)
class Line:
    kernel: GridKernel  # until a call gives the sizes, any instance of its template
    name: KernelName
    configuration: Sequence[Tokens]
    arguments: Sequence[Argument]
    span: Span

    @cached_property
    def pointers(self) -> list[tuple[Parameter, Pointer]]:
        pairs = zip(self.kernel.parameters, self.arguments, strict=True)
        return [(parameter, each) for parameter, each in pairs if isinstance(each, Pointer)]

    @cached_property
    def numbers(self) -> list[tuple[Parameter, Tokens]]:
        pairs = zip(self.kernel.parameters, self.arguments, strict=True)
        return [(parameter, each.tokens) for parameter, each in pairs if isinstance(each, Number)]

    @cached_property
    def stored(self) -> set[str]:
        """The buffers that its kernel may change."""
        changed = changed_memories(self.kernel)
        return {each.buffer for parameter, each in self.pointers if parameter.memory in changed}


def span_of(tokens: Tokens) -> Span:
    return tokens[0].span.to(tokens[-1].span)


def text_of(tokens: Tokens) -> str:
    """On one line, and without comments."""
    text = tokens[0].text if tokens else ""
    for before, token in itertools.pairwise(tokens):
        text += " " * (before.span.end < token.span.start) + token.text
    return text


def split(pragma: Pragma) -> Written:
    tokens = lexer.tokens(pragma.argument)
    for token in tokens:
        lexer.refuse_stray(token)
    tokens = tokens[:-1] if _texts(tokens[-1:]) == [";"] else tokens
    texts = _texts(tokens)
    opens = next((at for at in range(len(texts)) if texts[at : at + 2] == ["<<", "<"]), 0)
    ends = (at for at in range(opens, len(texts)) if texts[at : at + 3] == [">>", ">", "("])
    closes = next(ends, 0)
    if not (opens and closes and _closer(tokens, closes + 2) == len(tokens) - 1):
        raise CompileError(
            f"write one launch, as in '#pragma {pragma.name} name<<<grid, block>>>(y, x, N)'",
            pragma.span,
        )
    configuration = _listed(tokens[opens + 2 : closes], pragma.span)
    if len(configuration) == 4 and _texts(configuration[3]) in _NULLS:  # the default stream
        configuration.pop()
    if len(configuration) not in (2, 3):
        raise CompileError(
            "between <<< and >>> stand the grid, the block and perhaps the bytes of shared memory",
            span_of(tokens[opens : closes + 2]),
        )
    arguments = _listed(tokens[closes + 3 : -1], pragma.span)
    return Written(tokens[:opens], configuration, arguments, pragma.span)


def kernel_name(tokens: Tokens, variables: Collection[str]) -> KernelName:
    """`variables` are the sizes and the keywords."""
    texts = _texts(tokens)
    if "<" not in texts or texts[-1] != ">":
        return KernelName(tokens, [], [])
    pieces = _pieces(tokens[texts.index("<") + 1 : -1], ",")
    computed = [
        each
        for each in pieces
        if any(x.text in variables for x in plain_names(each))
        or _texts(each[:2]) in (["min", "("], ["max", "("])  # which are not constexpr
    ]
    return KernelName(tokens, pieces, computed)


def resolved(
    written: Written, name: KernelName, tensors: Collection[str], includes: tuple[Include, ...]
) -> Line:
    kernel = name.some_instance(includes)
    if len(written.arguments) != len(kernel.parameters):
        listed = ", ".join(map(declaration, kernel.parameters))
        takes = counted(len(kernel.parameters), "argument")
        message = f"{kernel.name}({listed}) takes {takes}, but got {len(written.arguments)}"
        raise CompileError(message, written.span)
    arguments = [
        _pointer(tokens, parameter, tensors) if parameter.memory else Number(tokens)
        for parameter, tokens in zip(kernel.parameters, written.arguments, strict=True)
    ]
    return Line(kernel, name, written.configuration, arguments, written.span)


def declaration(parameter: Parameter) -> str:
    return f"{parameter.spelling}{' ' * (not parameter.spelling.endswith('*'))}{parameter.name}"


def _pointer(whole: Tokens, parameter: Parameter, tensors: Collection[str]) -> Pointer | None:
    tokens, span = _without_casts(whole), span_of(whole)
    if (texts := _texts(tokens)) in _NULLS:
        return None
    is_address = texts[0] == "&"
    tokens, texts, role, launch = tokens[is_address:], texts[is_address:], "", 0
    if texts[:2] + texts[3:4] + texts[5:6] == [BEFORE, "(", ",", ")"] and texts[4].isdecimal():
        launch, tokens, texts = int(texts[4]) - 1, [*tokens[:3], *tokens[5:]], texts[:3] + texts[5:]
    if texts[:2] in ([GRAD, "("], [BEFORE, "("]) and texts[3:4] == [")"]:
        role, tokens, texts = texts[0], [tokens[2], *tokens[4:]], [texts[2], *texts[4:]]
    if is_address:
        is_plain = texts[1:2] == ["["] and _closer(tokens, 1) == len(tokens) - 1 > 2
    else:
        is_plain = len(texts) == 1 or (texts[1] == "+" and len(texts) > 2)
    if not (is_plain and tokens[0].type == NAME):
        raise CompileError(
            f"'{declaration(parameter)}' takes a tensor of the signature, as in 'x' or 'x + N', "
            "or nullptr",
            span,
        )
    if texts[0] not in tensors:
        hint = suggestion(texts[0], tensors) or f"; it has {', '.join(tensors)}"
        raise CompileError(
            f"'{declaration(parameter)}' is a pointer, but the signature has no tensor "
            f"'{texts[0]}'{hint}",
            tokens[0].span,
        )
    return Pointer(texts[0], role, tokens[2:-1] if is_address else tokens[2:], span, launch)


def _without_casts(tokens: Tokens) -> Tokens:
    """Only those of the whole argument: after a cast, `+ 1` would count other elements."""
    for _ in range(_MOST_CASTS):
        texts, last = _texts(tokens), len(tokens) - 1
        start = texts.index("(") if "(" in texts else 0
        end = _closer(tokens, start) if "(" in texts else 0
        is_named_cast = texts[0].endswith("_cast") and texts[start - 1] == ">"
        if end == last > start + 1 and (is_named_cast or not start):
            tokens = tokens[start + 1 : -1]
        elif not start and 0 < end < last and texts[end - 1] == "*" and _is_one(tokens[end + 1 :]):
            tokens = tokens[end + 1 :]
        else:
            break
    return tokens


def axes_of(tokens: Tokens) -> list[str] | None:
    """The sizes in `dim3(x, y)` or `{x, y}`."""
    start = int(tokens[0].text == "dim3" and len(tokens) > 1)
    is_list = tokens[start].text in ("{", "(")[: start + 1]
    if not (is_list and _closer(tokens, start) == len(tokens) - 1):
        return None
    return [text_of(each) or "1" for each in _pieces(tokens[start + 1 : -1], ",")]


def _is_one(tokens: Tokens) -> bool:
    """Whether it has no `+` outside brackets."""
    return len(_pieces(tokens, "+")) == 1


def _listed(tokens: Tokens, span: Span) -> list[Tokens]:
    pieces = _pieces(tokens, ",") if tokens else []
    if not all(pieces):
        raise CompileError("something is missing beside a comma", span)
    return pieces


def _pieces(tokens: Tokens, separator: str) -> list[Tokens]:
    found, start, at = [], 0, 0
    while at < len(tokens):
        if tokens[at].text in _CLOSERS:
            at = _closer(tokens, at)
        elif tokens[at].text in (*_CLOSERS.values(), ";", "#"):
            raise CompileError(f"unexpected '{tokens[at].text}'", tokens[at].span)
        elif tokens[at].text == separator:
            found.append(tokens[start:at])
            start = at + 1
        at += 1
    return [*found, tokens[start:]]


def _closer(tokens: Tokens, start: int) -> int:
    """The position of the bracket that closes the one at `start`."""
    waiting = []
    for at in range(start, len(tokens)):
        if (text := tokens[at].text) in _CLOSERS:
            waiting.append(_CLOSERS[text])
        elif text in _CLOSERS.values() and text != waiting.pop():
            break
        if not waiting:
            return at
    raise CompileError(f"this '{tokens[start].text}' is never closed", tokens[start].span)


def _texts(tokens: Tokens) -> list[str]:
    return [each.text for each in tokens]
