"""Makes finite differences follow the derivative that an op is meant to have, not its values.

At a moved input x, an op with a surrogate gives `y0 + tangent(x - x0)`, where x0 and y0 are its
input and result at the unmoved point. The tangent is taken at x, and not at x0, so that a kink in
it still shows as one.
"""

import numpy as np

from playground.autodiff.tangents import by_forward_rule
from playground.eager import devices, recording
from playground.eager.recording import Step
from playground.eager.tensor import Tensor, wrap


class Anchors:
    """Records the steps with a surrogate, at the unmoved point."""

    def __init__(self) -> None:
        self.steps: list[Step] = []

    def _record(self, step: Step) -> None:
        if step.op.surrogate:
            self.steps.append(step)

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        return excused


class Linearising:
    """Replaces the values of those steps' results, before the function can see them."""

    def __init__(self, anchors: Anchors) -> None:
        self._anchors = iter(anchors.steps)

    def _record(self, step: Step) -> None:
        if not (surrogate := step.op.surrogate):
            return
        anchor = next(self._anchors, None)
        if anchor is None or _outline(anchor) != _outline(step):
            raise ValueError("the function takes another path here")
        moves = [_move(*pair) for pair in zip(anchor.inputs, step.inputs, strict=True)]
        if all(each is None for each in moves):
            return
        with recording.paused():
            changes = by_forward_rule(surrogate.tangent, step, moves)
        for result, start, change in zip(step.results, anchor.results, changes, strict=True):
            if result.dtype.kind == "f":
                moved = start._array + (0 if change is None else change._array)
                result._array = wrap(moved)._array

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        return excused


def _outline(step: Step) -> list[object]:
    return [
        step.op.name,
        step.op.surrogate and step.op.surrogate.note,
        *(each.shape for each in step.inputs + step.results),
    ]


def _move(start: Tensor, end: Tensor) -> Tensor | None:
    """None if it stood still, as an infinity or a NaN does that stays one."""
    if end.dtype.kind != "f":
        return None
    before, after = (devices.moved(each._array, devices.CPU) for each in (start, end))
    is_still = (after == before) | (np.isnan(after) & np.isnan(before))
    move = np.where(is_still, 0, after - before)
    return None if is_still.all() else wrap(devices.moved(move, end.device))
