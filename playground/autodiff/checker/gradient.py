"""Checks a function's gradient by each of its inputs, through each of its outputs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from playground.autodiff.checker.caveats import caveat, meant_difference
from playground.autodiff.checker.foreign_checks import check_foreign
from playground.autodiff.checker.input_check import check_input
from playground.autodiff.checker.outputs import Outputs
from playground.autodiff.checker.point import Function, Point, Recording, random_weights
from playground.autodiff.checker.report import InputReport, Label, Subject
from playground.autodiff.checker.survey import Surveyor
from playground.autodiff.tape import Tape
from playground.eager.tensor import Tensor
from playground.ops.conversion import tensor

_BUDGET = 50  # evaluations of a large function whose gradient is right, for each output
_SMALL_INPUT = 128  # elements, for the whole Jacobian
_SMALL_FUNCTION = 2**14  # elements in each output and input: evaluations are then cheap

Findings: TypeAlias = dict[Label, list[InputReport]]  # for each input, one for each output


@dataclass(frozen=True)
class Settings:
    rtol: float
    random: np.random.Generator
    new_tape: Callable[..., Tape]


def check_gradient(
    f: Callable[..., Outputs],
    inputs: Sequence[Tensor],
    labels: Mapping[int, Label],
    settings: Settings,
) -> Findings:
    """By the inputs at the positions that `labels` names. Empty ones have no report."""
    labels = {at: label for at, label in labels.items() if inputs[at].size}
    plain = _Checks(Function(f, settings.new_tape), inputs, labels, settings)
    check = plain.check
    if notes := plain.wide.surrogate_notes():
        function = Function(f, settings.new_tape, is_linearised=True)
        check = _WithSurrogates(plain, _Checks(function, inputs, labels, settings), notes).check
    findings: Findings = {}
    with np.errstate(all="ignore"):
        for at, label in labels.items():
            found = findings[label] = [check(at, [each]) for each in plain.subjects]
            # A rule can be right for each dy alone, and still mix them up.
            if len(found) > 1 and all(each.status == "right" for each in found):
                together = check(at, plain.subjects)
                found += [together] * (together.status == "wrong")
    return findings


class _Checks:
    """Those of one function at one point. They share its recording and a budget."""

    def __init__(
        self,
        function: Function,
        inputs: Sequence[Tensor],
        labels: Mapping[int, Label],
        settings: Settings,
    ) -> None:
        self._function, self._inputs, self._labels, self._settings = (
            function,
            inputs,
            labels,
            settings,
        )
        self.wide = Recording(function, copies(inputs, widened=True), labels)
        self._narrow: Recording | None = None
        outputs = self.wide.outputs
        self.subjects = [subject for subject, each in outputs.items() if each.size] or [*outputs][
            :1
        ]
        self._is_cheap = max(each.size for each in [*outputs.values(), *inputs]) <= _SMALL_FUNCTION
        rounds = len(self.subjects) + (len(self.subjects) > 1)
        self._budget, self._checks_left = _BUDGET * rounds, len(labels) * rounds

    def check(self, at: int, subjects: Sequence[Subject]) -> InputReport:
        point, label = Point(self.wide, at, subjects), self._labels[at]
        if calls := self.wide.foreign_calls():
            found = check_foreign(calls, point, lambda: self._check(point, at, subjects))
            return replace(found, subject=point.subject.by_input(label))
        return self._check(point, at, subjects)

    def _check(self, point: Point, at: int, subjects: Sequence[Subject]) -> InputReport:
        label, random = self._labels[at], self._settings.random
        is_small = self._is_cheap and point.x.size <= _SMALL_INPUT
        surveyor = Surveyor(self._settings.rtol, random, is_small=is_small)
        share = (self._budget - self._function.evaluations - (not self._narrow)) / self._checks_left
        self._checks_left -= 1
        found = check_input(label, point, surveyor, random, 200 if self._is_cheap else share)
        found = replace(found, subject=point.subject.by_input(label))
        if found.status != "right":
            return found
        if self._narrow is None and any(each.dtype == np.float32 for each in self._inputs):
            self._narrow = Recording(
                self._function, copies(self._inputs, widened=False), self._labels
            )
        as_given = Point(self._narrow, at, subjects) if self._narrow else None
        if self.wide.foreign_calls() and point.is_single:  # there is no float64 to hold it against
            as_given = None
        worry = caveat(label, point, as_given, random_weights(random, point.y.size))
        return replace(found, caveat=worry or found.caveat)


@dataclass(frozen=True)
class _WithSurrogates:
    """The verdict rests on the meant derivative. The values say if that needs a caveat."""

    plain: _Checks
    linearised: _Checks
    notes: str

    def check(self, at: int, subjects: Sequence[Subject]) -> InputReport:
        meant = self.linearised.check(at, subjects)
        if meant.status == "wrong":
            followed = f"Because of {self.notes}, they follow the kernel's derived gradient."
            return replace(meant, remark=" ".join(filter(None, [followed, meant.remark])))
        of_values = self.plain.check(at, subjects)
        if of_values.status == "right":
            return of_values
        if meant.status == "unjudged":
            return meant
        return replace(meant, meant=meant_difference(self.notes, of_values))


def copies(inputs: Sequence[Tensor], *, widened: bool) -> list[Tensor]:
    """New float tensors, which a tape can tell apart even if one was given twice."""
    return [
        tensor(each.numpy(), "float64" if widened else None, each.device)
        if each.dtype.kind == "f"
        else each
        for each in inputs
    ]
