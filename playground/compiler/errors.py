"""Places in a kernel's text, and the errors that point at them."""

import difflib
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

_EXCERPT_WIDTH = 100


@dataclass(frozen=True)
class Source:
    """A text that a user wrote. The label tells an op's texts apart; the kernel's own has none."""

    text: str = field(repr=False)
    label: str = ""
    follows: "Span | None" = field(default=None, repr=False)  # the code whose macros it starts with


@dataclass(frozen=True, slots=True)
class Span:
    """The characters from `start` up to `end`."""

    source: Source
    start: int
    end: int

    @property
    def text(self) -> str:
        return self.source.text[self.start : self.end]

    @property
    def line(self) -> int:
        return self.source.text.count("\n", 0, self.start) + 1

    @property
    def column(self) -> int:
        return self.start - self.source.text.rfind("\n", 0, self.start)

    def to(self, last: "Span") -> "Span":
        # A macro can put its arguments in any order.
        return Span(self.source, min(self.start, last.start), max(self.end, last.end))

    def place(self) -> str:
        prefix = f"{self.source.label}, " if self.source.label else ""
        return f"{prefix}line {self.line}, column {self.column}"

    def excerpt(self) -> str:
        """The span's first line, with carets under the span."""
        first = self.start - min(self.column - 1, _EXCERPT_WIDTH)
        before = self.source.text[first : self.start]
        rest = self.source.text[self.start : self.start + _EXCERPT_WIDTH].split("\n")[0].rstrip()
        indent = "".join(character if character == "\t" else " " for character in before)
        carets = "^" * max(1, min(self.end - self.start, len(rest)))
        return f"{before}{rest}\n{indent}{carets}"


@dataclass(frozen=True, slots=True)
class Derived(Span):
    """Marks the code that differentiates the statement at this place."""

    @classmethod
    def of(cls, span: Span) -> "Derived":
        return cls(span.source, span.start, span.end)


_NOWHERE = Span(Source("", "nowhere"), 0, 0)
_PLACE_IN_A_TRACEBACK = re.compile(r"^[\w.]+Error: .*?line (\d+), column (\d+): ", re.MULTILINE)


class KernelError(Exception):
    """Something is wrong in a kernel, at `line` and `column` (both from 1)."""

    # In CUDA C, of the one or two threads at fault: where each is, and its block and its number.
    _spans: tuple[Span, ...] = ()
    _threads: tuple[tuple[int, int], ...] = ()

    def __init__(self, message: str, span: Span | None = None) -> None:
        super().__init__(message, span)
        self._message = message
        self._span = span or _NOWHERE
        self.line = self._span.line
        self.column = self._span.column
        # A DataLoader raises its worker's error anew, from the type and the traceback's text.
        if span is None and (places := _PLACE_IN_A_TRACEBACK.findall(message)):
            self.line, self.column = map(int, places[-1])

    def __str__(self) -> str:
        if self._span == _NOWHERE:
            return self._message
        return f"{self._span.place()}: {self._message}\n{self._span.excerpt()}"


class CompileError(KernelError):
    """The kernel's text is not a valid kernel, or not for these shapes."""


class ShapeError(CompileError, ValueError):
    """The inputs do not fit the kernel's signature."""


class ElementError(KernelError):
    """The run of some output element failed."""

    _element: tuple[int, ...] = ()  # the first that did


class OutOfBoundsError(ElementError, IndexError):
    """The kernel went outside an input, an array, a vector or its history."""


class HistoryLimitError(ElementError):
    """A gradient needs more values of its loops than may be kept."""


class HazardError(KernelError):
    """A CUDA kernel's threads race, wait at different barriers, or use memory wrongly."""

    _scalar: tuple[str, int] | None = None  # the memory's name, and the flat index in it

    def __str__(self) -> str:
        others = [each for each in self._spans if each != self._span]
        return super().__str__() + "".join(f"\n{e.place()}:\n{e.excerpt()}" for e in others)


class TimeLimitError(KernelError):
    """The kernel ran for longer than `time_limit` allows."""


def suggestion(name: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest known one, if any is near."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(name.lower(), by_lower_case, n=5, cutoff=0.74)
    swapped = [each for each in near if sorted(each) == sorted(name.lower())]
    return f"; did you mean '{by_lower_case[(swapped or near)[0]]}'?" if near else ""


def counted(count: int, singular: str, plural: str = "") -> str:
    return f"{count:,} {singular if count == 1 else plural or singular + 's'}"
