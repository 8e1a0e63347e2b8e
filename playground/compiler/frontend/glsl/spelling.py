"""Misspelt words of the language, which the parser takes for names."""

from collections.abc import Iterable

from playground.compiler.errors import suggestion

_JUMPS = ("return", "break", "continue")
_QUALIFIERS = ("const", "uniform", "inout", "out", "in", "highp", "mediump", "lowp")
_BRANCHES = ("if", "else", "for", "while", "do", "switch", "case", "default")
KEYWORDS = (*_JUMPS, *_BRANCHES, *_QUALIFIERS, "struct", "precision")
# Misspelt, these still parse: `braek;` as a name, `retrun x;` as a type, `retrun (x);` as a call.
LIKE_NAMES = (*_JUMPS, "else")
LIKE_TYPES = ("return", "else", "do", "const", "uniform", "struct", "precision")
LIKE_CALLS = ("return", "else", "while", "if")


def meant(name: str, words: Iterable[str]) -> list[str]:
    """The words that a name may be a slip for, the likeliest first."""
    near = [each for each in words if len(name) > 1 and _is_slip(name.lower(), each.lower())]
    return sorted(near, key=lambda each: sorted(each.lower()) != sorted(name.lower()))


def hint(name: str, known: Iterable[str], words: Iterable[str]) -> str:
    """As `suggestion`. Failing that, one of the language's words."""
    return suggestion(name, known) or did_you_mean(meant(name, words))


def did_you_mean(words: list[str]) -> str:
    return f"; did you mean '{words[0]}'?" if words else ""


def _is_slip(typed: str, word: str) -> bool:
    """Whether at most one letter is wrong, extra or missing, or two neighbours are swapped."""
    while typed and typed[0] == word[:1]:
        typed, word = typed[1:], word[1:]
    is_swapped = typed[:2] == word[:2][::-1] and typed[2:] == word[2:]
    return is_swapped or typed[1:] in (word[1:], word) or typed == word[1:]
