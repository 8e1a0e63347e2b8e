"""Runs the latest job on a thread of its own. A newer job cancels an older one."""

import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from playground_widgets import _library

_Result = TypeVar("_Result")


class Worker(Generic[_Result]):
    """Its thread lives only while there is work."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._waiting: Callable[[], _Result] | None = None
        self._busy = False
        self._closed = False
        self._outcome: _Result | Exception | None = None

    def submit(self, job: Callable[[], _Result]) -> None:
        with self._changed:
            if self._closed:
                return
            self._waiting, self._outcome = job, None
            if not self._busy:
                self._busy = True
                threading.Thread(target=self._work, name="playground-widget", daemon=True).start()

    def wait(self) -> _Result:
        """The latest job's result."""
        with self._changed:
            # In short waits, as Windows cannot interrupt a long one.
            while self._busy:
                self._changed.wait(0.1)
            if self._outcome is None:
                raise RuntimeError("the widget was closed before the latest edit had a result")
            if isinstance(self._outcome, Exception):
                raise self._outcome
            return self._outcome

    def close(self) -> None:
        with self._changed:
            self._closed, self._waiting = True, None

    def _is_superseded(self) -> bool:
        return self._waiting is not None or self._closed

    def _work(self) -> None:
        outcome: _Result | Exception | None = None
        while job := self._next_job(outcome):
            try:
                with _library.cancel_when(self._is_superseded):
                    outcome = job()
            except _library.Cancelled:
                outcome = None
            except Exception as error:  # `wait` raises it, and later jobs still run
                outcome = error

    def _next_job(self, last: _Result | Exception | None) -> Callable[[], _Result] | None:
        with self._changed:
            job, self._waiting = self._waiting, None
            if job is None:
                self._busy, self._outcome = False, last
                self._changed.notify_all()
            return job
