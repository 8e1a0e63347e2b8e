"""What an edit came to, and the verdict on it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

import playground as pg
from playground_widgets import _library
from playground_widgets.pictures.summary import describe
from playground_widgets.workbench.devices import Difference
from playground_widgets.workbench.reference import Comparison

Verdict = Literal["working", "right", "wrong", "unchecked", "error"]


@dataclass(frozen=True, repr=False, eq=False)
class Result:
    """What an edit gave. Whatever an error prevented is None or missing."""

    output: pg.Tensor | None = None
    gradients: Mapping[str, pg.Tensor] = field(default_factory=dict)
    check: _library.GradientReport | None = None
    error: Exception | None = None
    _inputs: Mapping[str, pg.Tensor] = field(default_factory=dict)
    _comparison: Comparison | None = None
    _difference: Difference | None = None  # from the CPU, if it ran on the GPU
    _unchecked: str | None = None  # why there will be no check
    _doubt: str | None = None
    _cancelled: tuple[str, ...] = ()  # the inputs whose gradient is only rounding
    _seconds: Mapping[str, float] = field(default_factory=dict)

    def _verdict(self) -> Verdict:
        if self.error:
            return "error"
        if self.check is None and self._unchecked is None:
            return "working"
        if self._comparison and not self._comparison.agrees:
            return "wrong"
        if self._difference and not self._difference.agrees:
            return "wrong" if self.check is not None and self.check.failures else "unchecked"
        if self.check is None:
            has_gradients = any(each.dtype.kind == "f" for each in self._inputs.values())
            return "right" if self._comparison and not has_gradients else "unchecked"
        if self.check.failures:
            return "wrong"
        is_sure = self.check.ok and not (self._doubt or _library.has_caveat(self.check))
        return "right" if is_sure else "unchecked"

    def _figures(self) -> list[str]:
        gradients = {
            gradient_title(name): each * 0 if name in self._cancelled else each
            for name, each in self.gradients.items()
        }
        inputs = {input_title(name): each for name, each in self._inputs.items()}
        return [
            f"{title}: {describe(tensor.numpy())}"
            for title, tensor in {**inputs, OUTPUT: self.output, **gradients}.items()
            if tensor is not None
        ]

    def __repr__(self) -> str:
        if self.error:
            return str(self.error) or type(self.error).__name__
        if self._verdict() == "working":
            return "Checking the gradient…" if self.gradients else "Running…"
        compared = [each.text for each in (self._comparison, self._difference) if each]
        checked = " ".join(filter(None, [self._unchecked or str(self.check), self._doubt]))
        hints = [
            f"For a dy of ones the gradient of {name} cancels, but for rounding: try a random dy."
            for name in self._cancelled
        ]
        return "\n".join([*compared, checked, *hints])


OUTPUT, OUTPUT_ERROR = "Output", "Output error"


def input_title(name: str) -> str:
    return f"Input {name}"


def gradient_title(name: str) -> str:
    return f"Gradient of {name}"


def difference_title(title: str) -> str:
    return f"{title}, GPU against CPU"


def error_title(name: str) -> str:
    return f"Gradient error of {name}"
