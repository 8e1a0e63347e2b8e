"""Whether a user's gradient rule is linear in dy, as it must be if it is to be transposed."""

from collections.abc import Callable

import numpy as np

from playground.eager import devices
from playground.eager.recording import Step
from playground.eager.tensor import Tensor, as_tensor, from_data

# A power of two, so that a linear rule rounds alike; and large, so that it meets any clipping.
FACTOR = -(2.0**20)


def probe_like(result: Tensor) -> Tensor:
    """A dy with no pattern: ones would pass for linear through `round`, or through a softmax."""
    values = np.random.default_rng(0).uniform(1, 2, result.shape)
    return as_tensor(from_data(values, result.dtype, result.device))


@np.errstate(all="ignore")
def is_scaled(gradient: Tensor | None, by_scaled_dy: Tensor | None) -> bool:
    """Whether the gradient for `FACTOR * dy` is that many times the one for dy."""
    if gradient is None or by_scaled_dy is None:
        return gradient is by_scaled_dy
    plain, scaled = (devices.moved(x._array, devices.CPU) for x in (gradient, by_scaled_dy))
    errors = abs(scaled / FACTOR - plain)
    known = np.isfinite(errors)
    # Sums on a GPU may come in any order.
    slack = 1e-5 * abs(plain).max(initial=0, where=known) + np.finfo(np.float32).tiny
    return bool(errors.max(initial=0, where=known) <= slack)


class DyFollower:
    """A recorder that notices any use of dy which a tape could not follow back."""

    def __init__(self, dy: Tensor, is_answered_for: Callable[["DyFollower"], bool]) -> None:
        self._dependent = {dy._serial}
        self._is_answered_for = is_answered_for
        self.fault: str | None = None

    def _record(self, step: Step) -> None:
        if any(each._serial in self._dependent for each in step.inputs):
            if not (step.differentiable() or self._is_answered_for(self)):
                self.fault = self.fault or f"it passes dy through {step.op.name}"
            self._dependent.update(each._serial for each in step.results)

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        if tensor._serial in self._dependent and not self._is_answered_for(self):
            self.fault = self.fault or "it takes dy's values out to NumPy or Python"
        return excused
