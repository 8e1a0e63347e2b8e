"""Interrupts and forks at awkward moments. Each runs in a process of its own, as it may crash.

Usage: python upsets.py NAME. Any hang ends the process, with every thread's stack.
"""

import faulthandler
import gc
import itertools
import os
import signal
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np

import playground as pg

_numbers = itertools.count(1)
_DELICATE = (
    "llvmlite",
    "/jit.py",
    "/pool.py",
    "/stopping.py",
    "/launch.py",
    "/allocation.py",
    "/handoff.py",
)


def compile_and_run(size=1):
    n = next(_numbers)
    kernel = pg.Kernel(f"void main() {{ setOutput({n}.0 * getXAtOutCoords()); }}")
    assert (kernel(np.ones(size, np.float32)).numpy() == n).all()
    return kernel


def interrupt_everywhere():
    """Python takes a signal as a function starts, and as one that is written in C returns."""

    def interrupt(frame, event, _):
        nonlocal countdown
        is_delicate = any(part in frame.f_code.co_filename for part in _DELICATE)
        if is_delicate and event in ("call", "c_return") and (countdown := countdown - 1) < 0:
            raise KeyboardInterrupt

    x = np.ones(2**19, np.float32)
    compile_and_run(x.size)
    with ThreadPoolExecutor(1) as other:
        for moment in itertools.count():
            countdown, n = moment, next(_numbers)
            kernel = pg.Kernel(f"void main() {{ setOutput({n}.0 * getXAtOutCoords()); }}")
            try:
                sys.setprofile(interrupt)
                kernel(x)
            except KeyboardInterrupt:
                pass
            finally:
                sys.setprofile(None)
            gc.collect(0)
            assert (other.submit(kernel, x).result().numpy() == n).all()
            if countdown >= 0:
                break
    assert moment > 20


def exit_during_a_compile():
    from playground.compiler.runtime.cpu import jit

    def interrupt_first(module, optimise):
        os.kill(os.getpid(), signal.SIGINT)
        time.sleep(0.2)
        run_passes(module, optimise)
        print("done", flush=True)

    signal.signal(signal.SIGINT, signal.default_int_handler)
    run_passes, jit._run_passes = jit._run_passes, interrupt_first
    try:
        compile_and_run()
    except KeyboardInterrupt:
        print("interrupted", flush=True)


def _fork():
    if not os.fork():
        signal.alarm(30)
        assert pg.check_gradients(compile_and_run(), [1.0]).ok
        compile_and_run(2**19)
        os._exit(0)
    assert os.wait()[1] == 0


def fork_during_compiles_and_runs():
    def busy():
        while True:
            pg.check_gradients(compile_and_run(2**19), [1.0])

    compile_and_run()
    threading.Thread(target=busy, daemon=True).start()
    for pause in range(6):
        time.sleep(pause / 100)
        _fork()
    os._exit(0)


def fork_while_llvmlite_is_locked():
    from llvmlite.binding import ffi

    compile_and_run()
    with ThreadPoolExecutor(1) as other:
        other.submit(ffi.lib._lock.__enter__).result()
        _fork()
        other.submit(ffi.lib._lock.__exit__)


class _OnImport:
    """Calls something half way through the import of the compiler."""

    def __init__(self, call):
        self._call = call
        sys.meta_path.insert(0, self)

    def find_spec(self, name, *_):
        if name == "llvmlite.binding.targets":
            self._call()


def fork_during_the_first_import():
    is_importing = threading.Event()
    _OnImport(lambda: is_importing.set() or time.sleep(0.2))
    threading.Thread(target=compile_and_run).start()
    is_importing.wait()
    _fork()


def interrupt_the_first_import():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    hook = _OnImport(lambda: signal.raise_signal(signal.SIGINT))
    try:
        compile_and_run()
    except KeyboardInterrupt:
        print("interrupted")
    sys.meta_path.remove(hook)
    compile_and_run()


if __name__ == "__main__":
    faulthandler.dump_traceback_later(100, exit=True)
    globals()[sys.argv[1]]()
