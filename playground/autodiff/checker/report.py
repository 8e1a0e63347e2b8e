"""What a gradient check found."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from typing import Literal, NamedTuple, TypeAlias

from playground.eager.dtypes import Array

Label: TypeAlias = int | str  # an input's position; in a Workbench, its name

_ORDINALS = {2: "second", 3: "third", 4: "fourth"}
_SINGLE = "The function computes in float32, so it was checked with longer steps, to about 1%."


class Subject(NamedTuple):
    """An output, or a derivative of it. It prints as a report names it."""

    output: str | None = None  # if the function has several
    order: int = 0
    by: tuple[str, ...] = ()  # the last two inputs that it was differentiated by

    def by_input(self, label: Label) -> "Subject":
        return Subject(self.output, self.order + 1, (*self.by[-1:], input_name(label)))

    def __str__(self) -> str:
        if not self.order:
            return self.output or "the output"
        through = f" through {self.output}" if self.output else ""
        if self.order == 1:
            return f"the gradient of {' and '.join(self.by)}{through}"
        return f"the {_ORDINALS[self.order]} derivative by {' and then '.join(self.by)}{through}"


class Failure(NamedTuple):
    """An element of a gradient that finite differences contradict."""

    input: Label
    index: tuple[int, ...]  # type: ignore[assignment]  # hides tuple.index
    got: float
    expected: float


class Skip(Enum):
    """Why finite differences say nothing at a point."""

    KINK = "kinks or jumps"
    STAIRS = "very fine staircases"
    NOT_FINITE = "non-finite points"
    ROUNDING = "slopes lost in rounding"


@dataclass(frozen=True, eq=False)
class InputReport:
    """The verdict on the gradient by one input."""

    status: Literal["right", "wrong", "unjudged"]
    # |got - expected| in the input's shape: 0 where nothing is wrong, NaN where that is not known.
    errors: Array
    failures: tuple[Failure, ...] = ()  # the worst first
    cause: str | None = None  # a sentence: the likely fault, or why nothing could be judged
    remark: str | None = None  # a sentence that the worst failure's numbers need
    caveat: str | None = None  # a clause: a reason for care that is no failure
    skipped: frozenset[Skip] = frozenset()
    subject: Subject | None = None  # by default, the input's gradient
    meant: str | None = None  # a clause: how the gradient differs, on purpose, from the slope
    notes: tuple[str, ...] = ()  # sentences on how it was checked
    is_single: bool = False  # whether another framework's function was found to use float32
    others: tuple["InputReport", ...] = ()  # further faults by this input, through other outputs

    @property
    def worst(self) -> Failure | None:
        return self.failures[0] if self.failures else None


def merged(reports: Sequence[InputReport]) -> InputReport:
    """One verdict on an input, from those for each output and order."""
    faulty = [each for status in ("wrong", "unjudged") for each in reports if each.status == status]
    if faulty:
        return replace(faulty[0], others=tuple(faulty[1:]))
    return replace(
        reports[0],
        is_single=any(each.is_single for each in reports),
        errors=sum((each.errors for each in reports[1:]), reports[0].errors),
        caveat=next((each.caveat for each in reports if each.caveat), None),
        meant=next((each.meant for each in reports if each.meant), None),
        skipped=frozenset().union(*(each.skipped for each in reports)),
    )


@dataclass(frozen=True, repr=False, eq=False)
class GradientReport:
    """Prints as a verdict in words."""

    _inputs: Mapping[Label, InputReport]
    _order: int = 1  # the highest that was checked
    _left_out: Sequence[str] = ()  # sentences

    @property
    def ok(self) -> bool:
        """Whether every input's gradient could be judged, and is right."""
        return bool(self._inputs) and all(each.status == "right" for each in self._inputs.values())

    @property
    def failures(self) -> tuple[Failure, ...]:
        """By input, each with its worst first. For a large input these are examples."""
        return tuple(failure for _, each in self._verdicts for failure in each.failures)

    def raise_for_failures(self) -> None:
        """Raises AssertionError, unless the check passed."""
        __tracebackhide__ = True  # pytest shows the caller's line
        if not self.ok:
            raise AssertionError(str(self))

    @property
    def _caveat(self) -> str | None:
        meant = next((each.meant for each in self._inputs.values() if each.meant), None)
        worry = next((each.caveat for each in self._inputs.values() if each.caveat), None)
        return "; and ".join(filter(None, [meant, worry])) or None

    @property
    def _verdicts(self) -> list[tuple[Label, InputReport]]:
        return [(label, x) for label, each in self._inputs.items() for x in (each, *each.others)]

    def __bool__(self) -> bool:
        return self.ok

    @property
    def _is_single(self) -> bool:
        return any(each.is_single for each in self._inputs.values())

    def __repr__(self) -> str:
        notes = dict.fromkeys(note for each in self._inputs.values() for note in each.notes)
        return "\n".join([self._verdict(), *[_SINGLE] * self._is_single, *notes, *self._left_out])

    def _verdict(self) -> str:
        if not self._inputs:
            return "The gradient could not be judged: the inputs have no elements."
        if not self.ok:
            faulty = [(label, each) for label, each in self._verdicts if each.worst]
            unjudged = [pair for pair in self._verdicts if pair[1].status == "unjudged"]
            return "\n".join(_complaint(label, each) for label, each in faulty + unjudged)
        right = (
            f"The derivatives up to the {_ORDINALS[self._order]} are right: they agree"
            if self._order > 1
            else "The gradient is right: it agrees"
        )
        differences = "Finite differences" if self._is_single else "Finite differences in float64"
        verdict = (
            f"{differences} found nothing wrong, but {self._caveat}."
            if self._caveat
            else f"{right} with finite differences."
        )
        skipped = [
            why.value for why in Skip if any(why in each.skipped for each in self._inputs.values())
        ]
        return f"{verdict} Skipped: {'; '.join(skipped)}." if skipped else verdict


def input_name(label: Label) -> str:
    return label if isinstance(label, str) else f"input {label}"


def _complaint(label: Label, found: InputReport) -> str:
    subject = "T" + str(found.subject or Subject().by_input(label)).removeprefix("t")
    if found.worst is None:
        return f"{subject} could not be judged. {found.cause}"
    _, index, got, expected = found.worst
    digits = next((n for n in range(4, 17) if f"{got:.{n}g}" != f"{expected:.{n}g}"), 4)
    place = f" at {list(index)}" if index else ""
    numbers = f"it is {got:.{digits}g}, but finite differences give {expected:.{digits}g}."
    sentences = [f"{subject} is wrong{place}: {numbers}", found.remark, found.cause]
    return " ".join(filter(None, sentences))
