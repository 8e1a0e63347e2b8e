"""Keeps threads awake from one run to the next, as waking one can take longer than a brief run.

A thread that asks for the GIL while another has it goes to sleep too. So each signal is given from
machine code, once the GIL is free. These are only hints: a queue and a lock do the real handoff.
"""

import ctypes
import functools
from collections.abc import Callable

from playground.compiler.codegen.llvm import spinning
from playground.compiler.runtime.cpu import jit

BELL = ctypes.c_int64()  # `claims` adds 1 to it as a run starts


@functools.cache
def _code() -> jit.MachineCode:
    return jit.machine_code(spinning.generate(), optimise=False)


class Handoff:
    """For the threads of one run."""

    def __init__(self) -> None:
        self._spin, self._finished = _code().entry, ctypes.c_int64()

    def lingering(self) -> Callable[[], None]:
        """What a thread does once it is idle. It must ask before then, or it could miss a run."""
        return functools.partial(self._wait, self._finished, BELL, BELL.value + 1)

    def wait_for(self, threads: int) -> None:
        self._wait(ctypes.c_int64(), self._finished, threads)

    def _wait(self, signal: ctypes.c_int64, watched: ctypes.c_int64, least: int) -> None:
        self._spin(*map(ctypes.byref, (signal, watched, ctypes.c_int64(least))), None)
