"""Runs the latest job on a thread of its own. A newer job cancels an older one."""

import math
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, Generic, TypeVar

import playground as pg
from playground_widgets import _library

_Result = TypeVar("_Result")

_SECONDS_TO_END = 5.0  # a compile, or a call into C, cannot be cut short
_POLL_SECONDS = 0.005
# A thread that starts while the last is still ending gets a heap of its own, and memory would grow.
_SECONDS_TO_LINGER = 1.0


class Worker(Generic[_Result]):
    """Its thread lives only while there is work, and a moment longer."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: Callable[[], _Result] | None = None
        self._thread: threading.Thread | None = None
        self._busy = False
        self._closed = False
        self._outcome: _Result | Exception | None = None

    def submit(self, job: Callable[[], _Result]) -> None:
        with self._changed:
            if self._closed:
                return
            self._waiting, self._outcome, self._busy = job, None, True
            self._changed.notify_all()
            if self._thread is None:
                self._thread = threading.Thread(target=self._work, name="widget", daemon=True)
                self._thread.start()

    def wait(self, seconds: float = math.inf) -> _Result:
        """The latest job's result. Raises TimeoutError if that takes longer."""
        deadline = time.monotonic() + seconds
        with self._changed:
            while self._busy:
                if time.monotonic() > deadline:
                    raise TimeoutError
                self._changed.wait(0.1)  # Windows cannot interrupt a long wait
            if self._outcome is None:
                raise RuntimeError("the widget was closed before the latest edit had a result")
            if isinstance(self._outcome, Exception):
                raise self._outcome
            return self._outcome

    def close(self) -> None:
        """Cancels the work, and waits for the thread to end."""
        with self._changed:
            self._closed, self._waiting, thread = True, None, self._thread
            self._changed.notify_all()
        if thread and thread is not threading.current_thread():
            thread.join(_SECONDS_TO_END)

    def _is_superseded(self) -> bool:
        return self._waiting is not None or self._closed

    def _work(self) -> None:
        outcome: _Result | Exception | None = None
        while job := self._next_job(outcome):
            try:
                with (
                    _library.cancel_when(self._is_superseded),
                    _library.compiling_quickly(),
                    pg.hazard_checks(True),
                    _library.printing_to(len),  # or each of a check's runs would print in some cell
                ):
                    outcome = job()
            except _library.Cancelled:
                outcome = None
            except Exception as error:  # `wait` raises it, and later jobs still run
                outcome = error

    def _next_job(self, last: _Result | Exception | None) -> Callable[[], _Result] | None:
        with self._changed:
            if self._waiting is None:
                self._busy, self._outcome = False, last
                self._changed.notify_all()
                self._changed.wait_for(self._is_superseded, _SECONDS_TO_LINGER)
            job, self._waiting = self._waiting, None
            if job is None:
                self._busy, self._thread = False, None
                self._changed.notify_all()
            return job


class OutOfTimeError(Exception):
    """A part of a job took longer than `time_allowed`."""


@contextmanager
def time_allowed(seconds: float) -> Iterator[None]:
    """For the whole block, where `time_limit` is for each run of a kernel."""
    deadline = time.monotonic() + seconds
    try:
        with _library.cancel_when(lambda: time.monotonic() > deadline):
            yield
    except _library.Cancelled:
        _library.raise_if_cancelled()
        raise OutOfTimeError(f"it ran for over {seconds:g} s") from None


@contextmanager
def interruptible() -> Iterator[None]:
    """Lets the functions called in the block be cancelled at any line: for a user's Python."""

    def poll(frame: FrameType, *_: object) -> Any:
        try:
            _library.raise_if_cancelled()
        except _library.Cancelled:
            if not _is_delicate(frame):
                raise
        return poll

    before = sys.gettrace()
    sys.settrace(poll)
    try:
        yield
    finally:
        sys.settrace(before)


def _is_delicate(frame: FrameType) -> bool:
    """Stopping would leave a module half imported, or a `with` block not cleaned up."""
    callers = (each.f_code.co_filename for each, _ in traceback.walk_stack(frame))
    is_importing = any(name.startswith("<frozen importlib") for name in callers)
    return is_importing or frame.f_globals.get("__name__") in ("contextlib", __name__)


def pause(seconds: float) -> None:
    """In a job: gives a newer one the time to arrive, before work that cannot be cancelled."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        _library.raise_if_cancelled()
        time.sleep(_POLL_SECONDS)
