"""How ops tell this thread's open tapes, and a `function` that is being traced, what they did."""

import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeAlias

if TYPE_CHECKING:
    from playground.eager.op import Op
    from playground.eager.tensor import Tensor

# A gradient; None for zero; or a function that computes it, called only if it is needed.
Gradient: TypeAlias = "Tensor | Callable[[], Tensor | None] | None"
Rule: TypeAlias = Callable[..., Sequence[Gradient]]
ForwardRule: TypeAlias = Callable[..., Any]  # see `Op`


class NoDerivativeError(ValueError):
    """A derivative was needed that does not exist.

    Users get a plain ValueError in its place, since their stored notebooks hold that name.
    """


class Step(NamedTuple):
    """One use of an op."""

    op: "Op"
    results: tuple["Tensor", ...]  # one, unless the op `has_several`
    inputs: tuple["Tensor", ...]
    attributes: Mapping[str, Any]

    def differentiable(self) -> list["Tensor"]:
        """The results through which a derivative passes."""
        if self.op.rule is None:
            return []
        return [each for each in self.results if each._array.dtype.kind == "f"]


class Recorder(Protocol):
    def _record(self, step: Step) -> None: ...

    def _release(self, tensor: "Tensor", excused: bool) -> bool:
        """Raises if the tensor's values may not leave for Python. Gives `excused` for the next."""


class _Open(threading.local):
    def __init__(self) -> None:
        self.recorders: list[Recorder] = []
        self.is_tracing = False


current = _Open()


@contextmanager
def opened(recorder: Recorder) -> Iterator[None]:
    current.recorders.append(recorder)
    try:
        yield
    finally:
        current.recorders.remove(recorder)


def paused() -> AbstractContextManager[None]:
    return _only([])


def outside(recorder: Recorder) -> AbstractContextManager[None]:
    """Pauses this recorder, and those that were opened inside it."""
    return _only(current.recorders[: current.recorders.index(recorder)])


@contextmanager
def _only(recorders: list[Recorder]) -> Iterator[None]:
    outer, current.recorders = current.recorders, recorders
    try:
        yield
    finally:
        current.recorders = outer


def release(tensor: "Tensor", *, on_purpose: bool) -> None:
    """Asks the recorders, from the inside out, whether Python may have the tensor's values."""
    excused = on_purpose
    for recorder in reversed(current.recorders):
        excused = recorder._release(tensor, excused)


def refusal(reason: str) -> Callable[[], "Tensor"]:
    """A gradient that does not exist: an error if it is needed, and never a silent zero."""

    def refuse() -> "Tensor":
        raise NoDerivativeError(reason)

    return refuse
