"""Turns clang's positions, which count bytes, into spans."""

from collections.abc import Iterable
from itertools import accumulate

from playground.compiler.errors import Source, Span
from playground.compiler.frontend.cuda.syntax import Include, Position


class Spans:
    def __init__(self, source: Source, includes: Iterable[Include]) -> None:
        self._sources = {each.name: Source(each.text, each.name) for each in includes}
        self._sources[""] = source
        self._characters = {name: _characters(each.text) for name, each in self._sources.items()}

    def of(self, position: Position) -> Span:
        name, start, end = position or ("", 0, 0)
        characters = self._characters[name]
        last = len(characters) - 1
        return Span(self._sources[name], characters[min(start, last)], characters[min(end, last)])


def _characters(text: str) -> range | list[int]:
    """How many characters start before each byte."""
    if text.isascii():
        return range(len(text) + 1)
    return [0, *accumulate(byte & 0xC0 != 0x80 for byte in text.encode(errors="replace"))]
