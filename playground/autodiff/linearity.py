"""Whether a user's gradient rule is linear in dy, as it must be if it is to be transposed."""

from collections.abc import Callable, Sequence

import numpy as np

from playground.eager import devices
from playground.eager.recording import NoDerivativeError, Step
from playground.eager.tensor import Tensor, as_tensor, from_data

# A power of two, so that a linear rule rounds alike; and large, so that it meets any clipping.
FACTOR = -(2.0**20)


def probe_like(result: Tensor) -> Tensor:
    """A dy with no pattern: ones would pass for linear through `round`, or through a softmax."""
    values = np.random.default_rng(0).uniform(1, 2, result.shape)
    return as_tensor(from_data(values, result.dtype, result.device))


@np.errstate(all="ignore")
def _is_scaled(gradient: Tensor | None, by_scaled_dy: Tensor | None) -> bool:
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
        self._fault: str | None = None

    def refuse_unless_linear(
        self, gradients: Sequence[Tensor | None], scaled: Sequence[Tensor | None]
    ) -> None:
        """Takes what the rule gave while it was followed, and what it gave for `FACTOR * dy`."""
        if self._fault:
            raise NoDerivativeError(self._fault)
        if not all(map(_is_scaled, gradients, scaled)):
            raise NoDerivativeError("it is not linear in dy")
        unseen = [x for x in gradients if x is not None and x._serial not in self._dependent]
        if any(devices.moved(each._array, devices.CPU).any() for each in unseen):
            raise NoDerivativeError("it uses dy out of a tape's sight, as in another thread")

    def _record(self, step: Step) -> None:
        if any(each._serial in self._dependent for each in step.inputs):
            if not (step.differentiable() or self._is_answered_for(self)):
                self._fault = self._fault or f"it passes dy through {step.op.name}"
            self._dependent.update(each._serial for each in step.results)

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        if tensor._serial in self._dependent and not self._is_answered_for(self):
            self._fault = self._fault or "it takes dy's values out to NumPy or Python"
        return excused
