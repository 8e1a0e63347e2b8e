"""What an edit came to, and the verdict on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import playground as pg
from playground_widgets import _library
from playground_widgets.pictures.summary import describe
from playground_widgets.titles import gradient_title, input_title, output_title
from playground_widgets.workbench.devices import Difference
from playground_widgets.workbench.reference import Comparison

Verdict = Literal["working", "right", "wrong", "unchecked", "error"]
_GRAVITY = {"right": 0, "unchecked": 1, "wrong": 2, "error": 2, "working": 3}


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """What an edit gave. Whatever an error prevented is None or missing."""

    outputs: Mapping[str, pg.Tensor] = field(default_factory=dict)
    gradients: Mapping[str, pg.Tensor] = field(default_factory=dict)
    check: _library.GradientReport | None = None
    error: Exception | None = None
    _inputs: Mapping[str, pg.Tensor] = field(default_factory=dict)
    _has_gradients: bool = False
    _comparison: Comparison | None = None
    _difference: Difference | None = None  # from the CPU, if it ran on the GPU
    _unchecked: str | None = None  # why there will be no check
    _doubt: str | None = None
    _printed: str = ""
    _cancelled: tuple[str, ...] = ()  # the inputs whose gradient is only rounding
    _seconds: Mapping[str, float] = field(default_factory=dict)
    _others: Mapping[int, "Result | None"] = field(default_factory=dict)  # by case; None: not yet
    _drawn: "Result | None" = None  # the same, with the check and error of the drawn case alone

    @property
    def output(self) -> pg.Tensor | None:
        """The kernel's output; of several, the first."""
        return next(iter(self.outputs.values()), None)

    def _verdict(self) -> Verdict:
        """On all the cases."""
        if self._drawn:
            return self._drawn._verdict()
        if fault := self._faulty_case():
            return fault[1]._verdict()
        own = self._own_verdict()
        return "working" if None in self._others.values() and not _is_fault(own) else own

    def _faulty_case(self) -> "tuple[int, Result] | None":
        """The first of the other cases that came off worst, unless this one did as badly."""
        judged = [(number, each) for number, each in self._others.items() if each]
        worst = max(judged, key=lambda pair: _GRAVITY[pair[1]._verdict()], default=None)
        is_worse = worst and _GRAVITY[worst[1]._verdict()] > _GRAVITY[self._own_verdict()]
        return worst if is_worse else None

    def _covering_all(self) -> "Result":
        """With any case's error or failed check, so that an assertion on those covers them all."""
        results = [self, *filter(None, self._others.values())]
        checks = [each.check for each in results if each.check is not None and not each.check.ok]
        failed = [each for each in checks if each.failures]
        return replace(
            self,
            check=[*failed, *checks, self.check][0],
            error=next((each.error for each in results if each.error), None),
            _drawn=self,
        )

    def _own_verdict(self) -> Verdict:
        if self.error:
            return "error"
        if self.check is None and self._unchecked is None:
            return "working"
        if self._comparison and not self._comparison.agrees:
            return "wrong"
        if self._difference and not self._difference.agrees:
            return "wrong" if self.check is not None and self.check.failures else "unchecked"
        if self.check is None:
            return "right" if self._comparison and not self._has_gradients else "unchecked"
        if self.check.failures:
            return "wrong"
        is_sure = self.check.ok and not (self._doubt or _library.has_caveat(self.check))
        return "right" if is_sure else "unchecked"

    def _figures(self, *, fingerprint: bool) -> list[str]:
        gradients = {
            gradient_title(name): each * 0 if name in self._cancelled else each
            for name, each in self.gradients.items()
        }
        inputs = {input_title(name): each for name, each in self._inputs.items()}
        outputs = {output_title(name): each for name, each in self.outputs.items()}
        return [
            f"{title}: {describe(x.numpy(), fingerprint=fingerprint, exact_ints=title in outputs)}"
            for title, x in (inputs | outputs | gradients).items()
        ]

    def __repr__(self) -> str:
        return self._words(is_live=False)

    def _words(self, *, is_live: bool) -> str:
        if self._drawn:
            return self._drawn._words(is_live=is_live)
        if fault := self._faulty_case():
            number, result = fault
            shapes = ", ".join(f"{name} {each.shape}" for name, each in result._inputs.items())
            return f"For {case_title(number)}{shapes and f', with {shapes}'}:\n{result}"
        if self.error:
            return str(self.error) or type(self.error).__name__
        if self._verdict() == "working":
            if self._own_verdict() != "working":
                return "Checking the other cases…"
            return "Checking the gradient…" if self.gradients else "Running…"
        compared = [each.text for each in (self._comparison, self._difference) if each]
        if is_live and self._comparison:
            compared[0] += self._comparison.remark
        checked = " ".join(filter(None, [self._unchecked or str(self.check), self._doubt]))
        hints = [
            f"For a dy of ones the gradient of {name} cancels, but for rounding: try a random dy."
            for name in self._cancelled
        ]
        if self._others and self._verdict() == "right":
            count = len(self._others)
            hints.append(f"The other {f'{count} cases pass' if count > 1 else 'case passes'} too.")
        return "\n".join([*compared, checked, *hints])


def _is_fault(verdict: Verdict) -> bool:
    return verdict in ("wrong", "error")


def case_title(number: int) -> str:
    return f"case {number}" if number else "the first inputs"
