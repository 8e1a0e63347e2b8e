"""What a gradient check found."""

from dataclasses import dataclass
from typing import NamedTuple


class Failure(NamedTuple):
    """An element of a gradient that finite differences contradict."""

    input: int | str  # a position; in a Workbench, a name
    index: tuple[int, ...]  # type: ignore[assignment]  # hides tuple.index
    got: float
    expected: float


@dataclass(frozen=True, repr=False)
class GradientReport:
    """`failures` has the worst first. For a large input it holds examples, not every element."""

    failures: tuple[Failure, ...]
    _unjudged: tuple[int | str, ...]  # inputs of which no element could be judged
    _skipped: bool  # whether any point was a kink, a jump or not finite
    _caveat: str | None  # a reason for care that is no failure
    _remark: str  # on the worst failure

    @property
    def ok(self) -> bool:
        return not self.failures and not self._unjudged

    def raise_for_failures(self) -> None:
        """Raises AssertionError, unless the check passed."""
        if not self.ok:
            raise AssertionError(str(self))

    def __bool__(self) -> bool:
        return self.ok

    def __repr__(self) -> str:
        if self.failures:
            return self._worst_failure()
        if self._unjudged:
            return (
                f"The gradient of {input_name(self._unjudged[0])} could not be judged: it has no "
                "element at which the function is smooth, finite and clear of rounding."
            )
        if self._caveat:
            return f"Finite differences in float64 found nothing wrong, but {self._caveat}."
        skipped = " Kinks, jumps and non-finite points were skipped." if self._skipped else ""
        return f"The gradient is right: it agrees with finite differences.{skipped}"

    def _worst_failure(self) -> str:
        input_, index, got, expected = self.failures[0]
        digits = next((n for n in range(4, 17) if f"{got:.{n}g}" != f"{expected:.{n}g}"), 4)
        place = f" at {list(index)}" if index else ""
        return (
            f"The gradient of {input_name(input_)} is wrong{place}: it is {got:.{digits}g}, "
            f"but finite differences give {expected:.{digits}g}.{self._remark}"
        )


def input_name(input_: int | str) -> str:
    return input_ if isinstance(input_, str) else f"input {input_}"
