"""What the names in a file's pragmas mean in that file, as clang sees it at the file's end."""

import itertools
from collections.abc import Iterable, Sequence

from playground.compiler.errors import Source, Span
from playground.compiler.frontend.cuda import constant_values
from playground.compiler.frontend.cuda.syntax import Include
from playground.compiler.frontend.glsl import lexer
from playground.compiler.frontend.glsl.directives import Pragma
from playground.compiler.frontend.glsl.lexer import FOREIGN_NAME, NAME, NUMBER, Token

_KEYWORDS = "const volatile struct enum typename sizeof static_cast reinterpret_cast const_cast"
_OPERATORS = "and or not xor"
_QUOTING = "\n\n#define __QUOTED(...) #__VA_ARGS__\n#define __EXPANDED(...) __QUOTED(__VA_ARGS__)"


def plain_names(tokens: Sequence[Token]) -> list[Token]:
    """Those that may stand for a value: no functions, members or namespaces."""
    texts = ["", "", *(each.text for each in tokens), "", ""]
    return [
        token
        for at, token in enumerate(tokens, 2)
        if token.type == NAME
        and token.text not in f"{_KEYWORDS} {_OPERATORS}".split()
        and texts[at - 1] != "."
        and texts[at + 1] != "("
        and [":", ":"] not in (texts[at - 2 : at], texts[at + 1 : at + 3])
    ]


class FileNames:
    def __init__(
        self,
        source: Source,
        includes: tuple[Include, ...],
        pragmas: Sequence[Pragma],
        more: Sequence[Span],
    ) -> None:
        """It is asked about the names in the pragmas, and in `more`."""
        cuts = [0, *(each.span.start for each in pragmas), len(source.text)]
        first, *rest = (source.text[start:end] for start, end in itertools.pairwise(cuts))
        marked = (f"#define __PRAGMA_{at} 1\n{text}" for at, text in enumerate(rest))
        self._source, self._includes = Source("".join([first, *marked, _QUOTING])), includes
        self._answers: dict[str, int | float | str | None] = {}
        markers = [f"__PRAGMA_{at}" for at in range(len(pragmas))]
        spans = [*(each.argument for each in pragmas), *more]
        names = [name for span in spans for name in plain_names(lexer.tokens(span))]
        self._ask(["1", *markers, *_questions(names)])
        is_broken = not self._answers["1"]  # as by an open brace, which its kernels will report
        pairs = zip(pragmas, markers, strict=True)
        self.live_pragmas = [each for each, own in pairs if is_broken or self._answers[own]]

    def defines(self, name: str) -> bool:
        """As a value or a type."""
        return self._answers.get(f"sizeof({name})") is not None

    def signature_tokens(self, span: Span) -> list[Token]:
        """With macros and constants written out in the sizes, but not in the tensors' names."""
        tokens: list[Token] = []
        sizes: list[Token] = []
        for token in lexer.tokens(span):
            (sizes if sizes or token.text == "[" else tokens).append(token)
            if token.text == "]" and sizes:
                tokens += self._with_constants(self._expanded(self._with_constants(sizes)))
                sizes = []
        return [e._replace(type=FOREIGN_NAME) if e.type == NAME else e for e in tokens + sizes]

    def _with_constants(self, tokens: Sequence[Token]) -> list[Token]:
        self._ask(_questions(plain_names(tokens)))
        values = (self._answers.get(f"({each.text})") for each in tokens)
        return [
            Token(NUMBER, str(value), token.span) if isinstance(value, int) else token
            for token, value in zip(tokens, values, strict=True)
        ]

    def _expanded(self, tokens: list[Token]) -> list[Token]:
        names = {each.text for each in tokens if each.type == NAME} - {"min", "max"}
        if all(self._answers.get(f"__EXPANDED({name})") == name for name in names):
            return tokens
        question = f"__EXPANDED({' '.join(each.text for each in tokens)})"
        self._ask([question])
        if not isinstance(text := self._answers[question], str):
            return tokens
        span = tokens[0].span.to(tokens[-1].span)
        return [each._replace(span=span) for each in lexer.tokens(Span(Source(text), 0, len(text)))]

    def _ask(self, questions: Iterable[str]) -> None:
        if new := [each for each in dict.fromkeys(questions) if each not in self._answers]:
            answers = constant_values(self._source, new, self._includes)
            self._answers |= zip(new, answers, strict=True)


def _questions(names: Iterable[Token]) -> list[str]:
    forms = ("sizeof({})", "({})", "__EXPANDED({})")
    return [form.format(name.text) for name in names for form in forms]
