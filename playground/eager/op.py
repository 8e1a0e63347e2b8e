"""Declares an op: a function on arrays, and the rule for its gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.eager import recording
from playground.eager.tensor import Tensor, wrap


@dataclass(frozen=True, slots=True)
class Op:
    """A rule is written with ops, so it can be differentiated too. It may ignore broadcasting."""

    name: str
    forward: Callable[..., Any]
    rule: recording.Rule

    def __call__(self, *inputs: Tensor, **attributes: Any) -> Tensor:
        try:
            with np.errstate(all="ignore"):
                result = wrap(self.forward(*[each._array for each in inputs], **attributes))
        except ValueError as error:
            shapes = " and ".join(str(each.shape) for each in inputs)
            raise ValueError(f"{self.name} of shape {shapes}: {error}") from None
        if recording.current.recorders:
            recording.record(recording.Step(self.name, self.rule, result, inputs, attributes))
        return result
