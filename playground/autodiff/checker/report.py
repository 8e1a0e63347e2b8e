"""What a gradient check found."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple, TypeAlias

from playground.eager.dtypes import Array

Label: TypeAlias = int | str  # an input's position; in a Workbench, its name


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

    @property
    def worst(self) -> Failure | None:
        return self.failures[0] if self.failures else None


@dataclass(frozen=True, repr=False, eq=False)
class GradientReport:
    """Prints as a verdict in words."""

    _inputs: Mapping[Label, InputReport]

    @property
    def ok(self) -> bool:
        """Whether every input's gradient could be judged, and is right."""
        return bool(self._inputs) and all(each.status == "right" for each in self._inputs.values())

    @property
    def failures(self) -> tuple[Failure, ...]:
        """By input, each with its worst first. For a large input these are examples."""
        return tuple(failure for each in self._inputs.values() for failure in each.failures)

    def raise_for_failures(self) -> None:
        """Raises AssertionError, unless the check passed."""
        __tracebackhide__ = True  # pytest shows the caller's line
        if not self.ok:
            raise AssertionError(str(self))

    @property
    def _caveat(self) -> str | None:
        return next((each.caveat for each in self._inputs.values() if each.caveat), None)

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if not self._inputs:
            return "The gradient could not be judged: the inputs have no elements."
        if not self.ok:
            faulty = [(label, each) for label, each in self._inputs.items() if each.worst]
            unjudged = [pair for pair in self._inputs.items() if pair[1].status == "unjudged"]
            return "\n".join(_complaint(label, each) for label, each in faulty + unjudged)
        verdict = (
            f"Finite differences in float64 found nothing wrong, but {self._caveat}."
            if self._caveat
            else "The gradient is right: it agrees with finite differences."
        )
        skipped = [
            why.value for why in Skip if any(why in each.skipped for each in self._inputs.values())
        ]
        return f"{verdict} Skipped: {'; '.join(skipped)}." if skipped else verdict


def input_name(label: Label) -> str:
    return label if isinstance(label, str) else f"input {label}"


def _complaint(label: Label, found: InputReport) -> str:
    subject = f"The gradient of {input_name(label)}"
    if found.worst is None:
        return f"{subject} could not be judged. {found.cause}"
    _, index, got, expected = found.worst
    digits = next((n for n in range(4, 17) if f"{got:.{n}g}" != f"{expected:.{n}g}"), 4)
    place = f" at {list(index)}" if index else ""
    numbers = f"it is {got:.{digits}g}, but finite differences give {expected:.{digits}g}."
    sentences = [f"{subject} is wrong{place}: {numbers}", found.remark, found.cause]
    return " ".join(filter(None, sentences))
