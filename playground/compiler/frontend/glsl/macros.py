"""`#define`, and the expansion of what it defines, by C's rules."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from playground.compiler import limits
from playground.compiler.errors import CompileError, Source, Span, counted
from playground.compiler.frontend.glsl import lexer
from playground.compiler.frontend.glsl.lexer import NAME, NUMBER, STRAY, Token

# The type of a macro's name that was met inside its own expansion, and is never expanded.
SPENT_NAME = "SPENT_NAME"
_PASTE = "##"
# The type of the token that `__LINE__` stands for. Its text is what `#line` adds to the true line.
_LINE = "LINE"


@dataclass(frozen=True)
class Macro:
    parameters: tuple[str, ...] | None  # None: it is used without parentheses
    body: tuple[tuple[str, str], ...]  # each token's type and text


def _number(value: int) -> Macro:
    return Macro(None, ((NUMBER, str(value)),))


def place(lines_added: int = 0, file: int = 0) -> dict[str, Macro]:
    """The macros that tell where they stand."""
    return {"__LINE__": Macro(None, ((_LINE, str(lines_added)),)), "__FILE__": _number(file)}


PREDEFINED = {
    "GL_ES": _number(1),
    "GL_FRAGMENT_PRECISION_HIGH": _number(1),
    "__VERSION__": _number(300),
    **place(),
}


def definition(name: Token, rest: Sequence[Token]) -> Macro:
    """From the tokens that follow the name in a `#define`."""
    parameters = None
    if rest and rest[0].text == "(" and _touch(name.span, rest[0].span):
        end = next((at for at, token in enumerate(rest) if token.text == ")"), 0)
        names, commas = rest[1:end:2], rest[2:end:2]
        parameters = tuple(token.text for token in names)
        if (
            not end
            or any(token.type != NAME for token in names)
            or [token.text for token in commas] != [","] * (len(names) - 1)
            or len(set(parameters)) < len(names)
        ):
            raise CompileError(
                f"a macro's parameters are different names, as in '#define {name.text}(a, b)'",
                name.span.to(rest[end].span),
            )
        rest = rest[end + 1 :]
    for token in (*rest[:1], *rest[-1:]):
        if token.text == _PASTE:
            raise CompileError("'##' needs something on each side", token.span)
    return Macro(parameters, tuple((token.type, token.text) for token in rest))


def _touch(left: Span, right: Span) -> bool:
    return not left.source.text[left.end : right.start].strip(lexer.INVISIBLE)


class Expander:
    """What a macro writes takes the place of its use in the text; arguments keep their own."""

    def __init__(self, macros: Mapping[str, Macro]) -> None:
        self._macros = macros
        self._open: set[str] = set()
        self._depth = 0
        self._handled = 0

    def expand(self, tokens: Sequence[Token]) -> list[Token]:
        done = []
        pending: list[Token | str] = [*reversed(tokens)]  # a macro's bare name ends its expansion
        while token := self._next(pending):
            macro = self._macros.get(token.text) if token.type == NAME else None
            if macro is None:
                done.append(token)
            elif macro.parameters is None:
                self._push(token.text, self._body(macro, {}, token.span), token.span, pending)
            elif self._opens_parenthesis(pending):
                arguments, use = self._arguments(token, macro.parameters, pending)
                self._push(token.text, self._body(macro, arguments, use), use, pending)
            else:
                done.append(token)
        return done

    def _close_finished(self, pending: list[Token | str]) -> Token | None:
        """Gives the next token, and leaves it pending."""
        while pending:
            if isinstance(top := pending[-1], Token):
                return top
            self._open.remove(top)
            pending.pop()
        return None

    def _next(self, pending: list[Token | str]) -> Token | None:
        token = self._close_finished(pending)
        if token is None:
            return None
        pending.pop()
        return token._replace(type=SPENT_NAME) if token.text in self._open else token

    def _opens_parenthesis(self, pending: list[Token | str]) -> bool:
        token = self._close_finished(pending)
        return token is not None and token.text == "("

    def _push(self, name: str, body: list[Token], use: Span, pending: list[Token | str]) -> None:
        self._spend(1, use)
        self._open.add(name)
        pending += [name, *reversed(body)]

    def _arguments(
        self, name: Token, parameters: tuple[str, ...], pending: list[Token | str]
    ) -> tuple[dict[str, list[Token]], Span]:
        """Each parameter's tokens, and the span of the whole use."""
        pending.pop()
        arguments: list[list[Token]] = [[]]
        depth = 0
        while (token := self._next(pending)) and (depth or token.text != ")"):
            depth += (token.text == "(") - (token.text == ")")
            if token.text == "," and not depth:
                arguments.append([])
            else:
                arguments[-1].append(token)
        if token is None:
            raise CompileError(f"expected ')' to end the arguments of {name.text}", name.span)
        use = name.span.to(token.span)
        self._spend(len(arguments) + sum(map(len, arguments)), use)
        if not parameters and arguments == [[]]:
            return {}, use
        if len(arguments) != len(parameters):
            takes = counted(len(parameters), "argument")
            raise CompileError(
                f"the macro {name.text} takes {takes}, but got {len(arguments)}", use
            )
        return dict(zip(parameters, arguments, strict=True)), use

    def _body(self, macro: Macro, arguments: Mapping[str, list[Token]], use: Span) -> list[Token]:
        result: list[Token] = []
        expanded: dict[str, list[Token]] = {}
        texts = ["", *(text for _, text in macro.body), ""]
        has_left_side = False  # an empty argument gives `##` nothing to join
        for at, (type_, text) in enumerate(macro.body):
            if text == _PASTE:
                continue
            before, after = texts[at], texts[at + 2]
            own = (NUMBER, str(use.line + int(text))) if type_ == _LINE else (type_, text)
            new = arguments.get(text, [Token(*own, use)])
            if text in arguments and _PASTE not in (before, after):
                if text not in expanded:
                    expanded[text] = self._expand_argument(new, use)
                new = expanded[text]
            self._spend(len(new) or 1, use)
            joins = before == _PASTE and has_left_side
            result += [_pasted(result.pop(), new[0], use), *new[1:]] if joins and new else new
            has_left_side = joins or bool(new)
        return result

    def _expand_argument(self, tokens: list[Token], use: Span) -> list[Token]:
        self._depth += 1
        if self._depth > limits.NESTING:
            raise CompileError(f"macros nest here past the limit of {limits.NESTING} levels", use)
        expanded = self.expand(tokens)
        self._depth -= 1
        return expanded

    def _spend(self, tokens: int, use: Span) -> None:
        self._handled += tokens
        if self._handled > limits.MACRO_TOKENS:
            raise CompileError(
                f"macros expand here past the limit of {limits.MACRO_TOKENS:,} tokens; "
                "use a function or a loop",
                use,
            )


def _pasted(left: Token, right: Token, use: Span) -> Token:
    text = left.text + right.text
    lexer.refuse_if_too_long(Token(NAME, text, use))
    found = [] if "/*" in text else lexer.tokens(Span(Source(text), 0, len(text)))
    if len(found) != 1 or found[0].type == STRAY:
        raise CompileError(f"'##' makes '{text}', which is not one name, number or operator", use)
    return Token(found[0].type, text, use)
