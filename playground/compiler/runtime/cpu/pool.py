"""Threads that compile and run machine code, so that the caller stays free to notice Ctrl-C."""

from __future__ import annotations

import _thread
import queue
import threading
from collections.abc import Callable
from typing import NamedTuple

from playground import process
from playground.compiler.runtime.cpu import cores

_STACK_BYTES = 2**26  # unoptimised code for a huge kernel keeps every value on the stack
_Task = Callable[[], None]


class _Job(NamedTuple):
    task: _Task
    done: threading.Lock
    afterwards: Callable[[], _Task] | None


def thread_count() -> int:
    """How many threads one run uses."""
    return cores.usable()


class _Pool:
    """Grows instead of queueing: an endless kernel must not hold up another thread's kernel.

    The threads are daemons, unlike those of `concurrent.futures`, so Python can always exit.
    """

    def __init__(self) -> None:
        self.forget_threads()

    def forget_threads(self) -> None:
        self._starting = threading.Lock()
        self._idle: list[queue.SimpleQueue[_Job]] = []

    def start(self, task: _Task, afterwards: Callable[[], _Task] | None = None) -> threading.Lock:
        """Returns a lock that is released when the task ends.

        `afterwards` gives what the thread does first when it is idle again, which must be brief.
        """
        done = threading.Lock()
        done.acquire()
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = queue.SimpleQueue()
            with self._starting:
                usual = threading.stack_size()
                try:
                    threading.stack_size(_STACK_BYTES)
                    # `Thread.start` waits on a condition, whose lock an interrupt can leave held.
                    _thread.start_new_thread(self._serve, (inbox,))
                finally:
                    threading.stack_size(usual)
        inbox.put(_Job(task, done, afterwards))
        return done

    def _serve(self, inbox: queue.SimpleQueue[_Job]) -> None:
        while True:
            task, done, afterwards = inbox.get()
            task()
            del task  # or an idle thread would keep the task's arrays alive
            linger = afterwards and afterwards()
            self._idle.append(inbox)
            done.release()
            if linger:
                linger()


_pool = _Pool()
start = _pool.start
process.after_fork(_pool.forget_threads)
