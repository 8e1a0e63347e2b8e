"""The hook through which ops tell this thread's open tapes what they did."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

if TYPE_CHECKING:
    from playground.eager.tensor import Tensor

# A gradient; None for zero; or a function that computes it, called only if it is needed.
Gradient: TypeAlias = "Tensor | Callable[[], Tensor | None] | None"
Rule: TypeAlias = Callable[..., Sequence[Gradient]]


@dataclass(frozen=True, slots=True)
class Step:
    """One use of an op. `rule(dy, result, *inputs, **attributes)` gives a gradient per input."""

    name: str
    rule: Rule
    result: "Tensor"
    inputs: tuple["Tensor", ...]
    attributes: Mapping[str, Any] = field(default_factory=dict)


class Recorder(Protocol):
    def _record(self, step: Step) -> None: ...

    def _tracks(self, tensor: "Tensor") -> bool: ...


class _Open(threading.local):
    def __init__(self) -> None:
        self.recorders: list[Recorder] = []


current = _Open()


def record(step: Step) -> "Tensor":
    for recorder in current.recorders:
        recorder._record(step)
    return step.result


def is_recorded(tensor: "Tensor") -> bool:
    return any(recorder._tracks(tensor) for recorder in current.recorders)


def refusal(reason: str) -> Callable[[], "Tensor"]:
    """A gradient that does not exist: an error if it is needed, and never a silent zero."""

    def refuse() -> "Tensor":
        raise ValueError(reason)

    return refuse


def record_opaque(name: str, result: "Tensor", inputs: Sequence["Tensor"], reason: str) -> "Tensor":
    """Records that `result` depends on `inputs` in a way that cannot be differentiated."""
    return record(Step(name, lambda *_: [refusal(reason)] * len(inputs), result, tuple(inputs)))
