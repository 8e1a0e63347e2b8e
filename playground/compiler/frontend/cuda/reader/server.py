"""The reader's main loop, and the watchdog that ends the process when it goes past a limit."""

import ctypes
import os
import pickle
import sys
import threading
import time
from collections.abc import Callable

from playground.compiler.frontend.cuda import syntax
from playground.compiler.frontend.cuda.reader import libclang
from playground.compiler.frontend.cuda.reader.answers import answer

_STACK_BYTES = 64 << 20
_TURN_SECONDS = 0.02
_MOST_IDLE_TURNS = 500


def serve(library: str, most_seconds: float, most_bytes: int) -> None:
    """Answers requests, and ends with an EOFError when its input closes."""
    try:
        libclang.load(library)
    except (OSError, AttributeError):
        os._exit(syntax.WRONG_LIBRARY)
    sys.setrecursionlimit(50_000)
    threading.stack_size(_STACK_BYTES)
    _crash_quietly()
    peak_bytes = _memory_gauge()
    with os.fdopen(os.dup(1), "wb") as replies:
        os.dup2(2, 1)  # some pragmas make clang print
        while True:
            reply: list[bytes] = []
            request = pickle.load(sys.stdin.buffer)
            worker = threading.Thread(target=_work, args=(request, reply), daemon=True)
            worker.start()
            _watch(worker, most_seconds, lambda: peak_bytes() > most_bytes)
            if not reply:
                os._exit(1)
            replies.write(len(reply[0]).to_bytes(8) + reply[0])
            replies.flush()


def _watch(worker: threading.Thread, most_seconds: float, is_too_large: Callable[[], bool]) -> None:
    def worked() -> float:
        return time.process_time() - time.thread_time()

    start = last_progress = worked()
    idle_turns = 0
    while worker.is_alive():
        worker.join(_TURN_SECONDS)
        idle_turns += 1
        if worked() > last_progress + _TURN_SECONDS:
            last_progress, idle_turns = worked(), 0
        if worked() - start > most_seconds:
            os._exit(syntax.OUT_OF_TIME)
        if is_too_large():
            os._exit(syntax.OUT_OF_MEMORY)
        if idle_turns > _MOST_IDLE_TURNS:  # a stack overflow can end the thread and not the process
            os._exit(1)


def _work(request: syntax.Request, reply: list[bytes]) -> None:
    reply.append(pickle.dumps(answer(request), pickle.HIGHEST_PROTOCOL))


def _crash_quietly() -> None:
    """With no dialog that waits for a click, and no core file."""
    if sys.platform == "win32":
        ctypes.windll.kernel32.SetErrorMode(0x3)
    else:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def _memory_gauge() -> Callable[[], int]:
    if sys.platform == "win32":
        counters = (ctypes.c_size_t * 9)()  # PROCESS_MEMORY_COUNTERS; the last is the peak

        def peak() -> int:
            own = ctypes.c_void_p(-1)
            ctypes.windll.kernel32.K32GetProcessMemoryInfo(own, counters, ctypes.sizeof(counters))
            return int(counters[8])

        return peak
    import resource

    if sys.platform == "darwin":
        return lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss

    def resident() -> int:  # Linux's ru_maxrss starts at the parent's
        with open("/proc/self/statm") as pages:
            return int(pages.read().split()[1]) * resource.getpagesize()

    return resident
