"""Why a running kernel should stop: its time is up, or its result is no longer wanted."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import TypeVar

_Value = TypeVar("_Value")

_seconds: ContextVar[float] = ContextVar("time_limit", default=float("inf"))
_unwanted: ContextVar[Callable[[], bool]] = ContextVar("unwanted", default=lambda: False)


class Cancelled(Exception):  # noqa: N818
    """The work was stopped because its result is no longer wanted. Not an error in a kernel."""


@contextmanager
def setting(variable: ContextVar[_Value], value: _Value) -> Iterator[None]:
    outer = variable.get()
    try:
        variable.set(value)  # inside, as Ctrl-C may come right after it
        yield
    finally:
        variable.set(outer)


def time_limit(seconds: float) -> AbstractContextManager[None]:
    """Inside this block, a kernel that runs for longer raises `TimeLimitError`.

    The limit applies to each run in this thread, and leaves out compiling. Of nested limits, the
    shortest holds.
    """
    if not seconds > 0:
        raise ValueError(f"time_limit takes a positive number of seconds, but got {seconds!r}")
    return setting(_seconds, min(seconds, _seconds.get()))


def seconds_allowed() -> float:
    return _seconds.get()


def cancel_when(unwanted: Callable[[], bool]) -> AbstractContextManager[None]:
    """Inside this block, compiling and running raise `Cancelled` soon after `unwanted()` holds."""
    outer = _unwanted.get()
    return setting(_unwanted, lambda: unwanted() or outer())


def raise_if_cancelled() -> None:
    if _unwanted.get()():
        raise Cancelled
