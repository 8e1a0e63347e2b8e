"""Keeps shared state whole when the process is forked, or is interrupted by Ctrl-C.

A forked child has only the thread that forked. Whatever another thread had locked stays locked
there, and whatever it had half done stays half done.
"""

from __future__ import annotations

import importlib
import logging  # noqa: F401  # first, so that a fork takes its lock after ours: imports need it
import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, Generic, TypeVar

_Value = TypeVar("_Value")


def after_fork(renew: Callable[[], object]) -> None:
    """Has every forked child call this first."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=renew)


def fork_safe_lock() -> threading.Lock:
    """A lock that is free in a forked child. It is never collected, so keep it in a module."""
    lock = threading.Lock()
    after_fork(lambda: lock._at_fork_reinit())  # type: ignore[attr-defined]
    return lock


def _fork_barrier() -> threading.RLock:
    lock = threading.RLock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=lock.acquire, after_in_parent=lock.release)
    after_fork(lambda: lock._at_fork_reinit())  # type: ignore[attr-defined]
    return lock


# A fork waits while one of these is held. They are made here, before any fork can be waiting.
in_llvm = _fork_barrier()
_importing = _fork_barrier()


def import_whole(name: str) -> ModuleType:
    """Imports a module while forks and Ctrl-C wait: half an import cannot be taken up again."""
    with _importing, _interrupts_deferred():
        return importlib.import_module(name)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    handler, arrived = signal.getsignal(signal.SIGINT), []
    if threading.current_thread() is not threading.main_thread() or not callable(handler):
        yield
        return
    try:
        signal.signal(signal.SIGINT, lambda *arguments: arrived.append(arguments))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if arrived:
            handler(*arrived[0])


class cached_property(Generic[_Value]):  # noqa: N801
    """As in functools from Python 3.12 on: with no lock, which a fork could leave held."""

    def __init__(self, compute: Callable[[Any], _Value]) -> None:
        self._compute = compute

    def __get__(self, instance: object, _owner: object = None) -> _Value:
        if instance is None:
            return self  # type: ignore[return-value]
        value = vars(instance)[self._compute.__name__] = self._compute(instance)
        return value
