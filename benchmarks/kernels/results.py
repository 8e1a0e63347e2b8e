"""A measure with its target, and how it is printed."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Target:
    bound: float
    is_minimum: bool

    def __str__(self) -> str:
        return f"{'>=' if self.is_minimum else '<='} {self.bound:.3g}"

    def is_met_by(self, ratio: float) -> bool:
        return ratio >= self.bound if self.is_minimum else ratio <= self.bound


def at_least(bound: float) -> Target:
    return Target(bound, is_minimum=True)


def at_most(bound: float) -> Target:
    return Target(bound, is_minimum=False)


@dataclass(frozen=True)
class Row:
    """`ratio` is None when the peers that it needs were left out.

    `failure` says why nothing could be measured. That is a miss, with or without a target.
    """

    label: str
    figures: Mapping[str, float] = field(default_factory=dict)
    ratio: float | None = None
    target: Target | None = None
    failure: str = ""

    @property
    def missed(self) -> bool:
        if self.target and self.ratio is not None:
            return not self.target.is_met_by(self.ratio)
        return bool(self.failure)

    def line(self, columns: list[str], per_unit: float) -> str:
        if self.failure:
            return line(self.label, [f" MISSED: {self.failure}"])
        cells = [
            f"{self.figures[name] * per_unit:.2f}"
            if name in self.figures
            else "-" * bool(self.figures)
            for name in columns
        ]
        if self.ratio is not None:
            cells.append(f"{self.ratio:.2f}")
            if self.target:
                cells += [str(self.target), "MISSED" if self.missed else "met"]
        return line(self.label, cells)


def line(label: str, cells: list[str]) -> str:
    return f"  {label:42}" + "".join(f"{cell:>11}" for cell in cells)
