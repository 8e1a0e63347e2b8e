"""Checks a derivative of a higher order as the gradient of the one below it.

That is a function of the inputs and of a dy for each output, so it is checked by both.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from playground.autodiff.checker.gradient import Findings, Settings, check_gradient, copies
from playground.autodiff.checker.outputs import Outputs
from playground.autodiff.checker.point import random_weights
from playground.autodiff.checker.report import InputReport, Label, Subject
from playground.eager.op import identity
from playground.eager.tensor import Tensor, as_tensor
from playground.ops.conversion import tensor
from playground.ops.creation import ones_like, zeros_like

_AT_A_RANDOM_DY = "The gradient was taken for a random dy, since a dy of ones hides the fault."
_AT_ZEROS = "The gradient was taken for a dy of zeros: look for a test such as dy == 0."


@dataclass(frozen=True)
class Derivative:
    """A function, or some derivative of one, at a point."""

    f: Callable[..., Outputs]
    inputs: Sequence[Tensor]  # the function's own, and then the dys, which are random
    labels: Mapping[int, Label]
    dys: Mapping[int, Subject]  # by position: the output that each goes with
    settings: Settings

    def gradient(self) -> "Derivative":
        count, outputs = len(self.inputs), self.f(*copies(self.inputs, widened=True))
        order = next(iter(outputs)).order

        def gradients(*inputs: Tensor) -> Outputs:
            sources = {
                Subject(order=order).by_input(self.labels[at]): inputs[at] for at in self.labels
            }
            with self.settings.new_tape() as tape:
                tape.watch(sources)
                targets = [identity(as_tensor(each)) for each in self.f(*inputs[:count]).values()]
            found: Outputs = tape.gradient(targets, sources, inputs[count:])
            return found

        dys = dict(enumerate(outputs, count))
        labels = {
            at: "dy" if each == Subject() else f"the dy of {each}" for at, each in dys.items()
        }
        inputs = [*self.inputs, *map(self._random_like, outputs.values())]
        return Derivative(
            gradients, inputs, {**self.labels, **labels}, {**self.dys, **dys}, self.settings
        )

    def check(self) -> Findings:
        """Of its gradient."""
        if not self.dys:
            return check_gradient(self.f, self.inputs, self.labels, self.settings)
        return {self.labels[at]: self._check_by(at) for at in self.labels if self.inputs[at].size}

    def _check_by(self, at: int) -> list[InputReport]:
        # It is linear in a dy, so one point serves; at zeros, a rule that skips them is caught too.
        found = self._reports(at, {at: zeros_like(self.inputs[at])} if at in self.dys else {})
        if not any(each.worst for each in found):
            return found
        why = _AT_ZEROS if at in self.dys else _AT_A_RANDOM_DY
        return [*self._faults_for_ones(at)] or [
            replace(each, remark=" ".join(filter(None, [each.remark, why]))) if each.worst else each
            for each in found
        ]

    def _faults_for_ones(self, at: int) -> Iterator[InputReport]:
        """Those are the numbers that people can retrace. Each output has its turn, to be named."""
        ones = {position: ones_like(self.inputs[position]) for position in self.dys}
        own = {position: each for position, each in self.dys.items() if not each.order}
        for chosen in [at] if at in own else own:
            others = {position: zeros_like(ones[position]) for position in own.keys() - {chosen}}
            output = None if at in own else own[chosen].output
            for found in self._reports(at, ones | others):
                if found.worst and found.subject:
                    yield replace(found, subject=found.subject._replace(output=output))

    def _reports(self, at: int, changed: Mapping[int, Tensor]) -> list[InputReport]:
        inputs = [changed.get(position, each) for position, each in enumerate(self.inputs)]
        label = self.labels[at]
        return check_gradient(self.f, inputs, {at: label}, self.settings)[label]

    def _random_like(self, output: Tensor) -> Tensor:
        is_narrow = any(each.dtype == np.float32 for each in self.inputs)
        weights = random_weights(self.settings.random, output.size).reshape(output.shape)
        return tensor(weights, "float32" if is_narrow else "float64", output.device)
