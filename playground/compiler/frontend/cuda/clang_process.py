"""Keeps the process in which libclang runs, and starts another when a source has ended it."""

import atexit
import importlib.util
import io
import pickle
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import IO, cast

from playground import process
from playground.compiler import limits
from playground.compiler.frontend.cuda import syntax
from playground.compiler.stopping import raise_if_cancelled

# A bare stand-in for this package keeps NumPy and the rest of the library from loading there.
_START = f"""
import sys, types
package = types.ModuleType({__package__!r})
sys.modules["playground"] = sys.modules[{__package__!r}] = package
package.__path__ = [sys.argv[1]]
from {__package__}.reader.server import serve
serve(sys.argv[2], float(sys.argv[3]), int(sys.argv[4]))
"""
_INSTALL = "reading CUDA C needs libclang 22: pip install --upgrade 'kernel-playground[cuda-c]'"
_WALL_SECONDS = 120  # for a reader that gets no processor time, and so never reaches its own limit
_PATIENT_SECONDS = 1  # a short parse is worth waiting for, to spare starting another reader
_TURN_SECONDS = 0.05  # Windows delivers Ctrl-C only between waits


class ClangStoppedError(Exception):
    """Clang crashed on the source, or went past a limit."""


class _Reader:
    def __init__(self) -> None:
        arguments = Path(__file__).parent, _library(), limits.CUDA_SECONDS, limits.CLANG_BYTES
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _START, *map(str, arguments)],
            bufsize=0,  # a buffer has a lock, which a fork could leave held
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,  # so that Ctrl-C is ours alone
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
        self._requests = cast(IO[bytes], self.process.stdin)
        self._replies = cast(io.RawIOBase, self.process.stdout)

    def exchange(self, request: syntax.Request) -> syntax.Reply:
        replies: list[syntax.Reply] = []
        thread = threading.Thread(target=self._exchange, args=(request, replies), daemon=True)
        thread.start()
        start = time.monotonic()
        while thread.is_alive():
            if time.monotonic() - start > _WALL_SECONDS:
                raise _stopped(syntax.OUT_OF_TIME)
            if time.monotonic() - start > _PATIENT_SECONDS:
                raise_if_cancelled()
            thread.join(_TURN_SECONDS)
        if not replies:
            self.process.kill()
            raise _stopped(self.process.wait())
        return replies[0]

    def _exchange(self, request: syntax.Request, replies: list[syntax.Reply]) -> None:
        try:
            unsent = memoryview(pickle.dumps(request))
            while unsent:
                unsent = unsent[self._requests.write(unsent) :]
            replies.append(pickle.loads(self._read(int.from_bytes(self._read(8)))))
        except (OSError, EOFError, ValueError):
            pass  # it has ended, and its exit code says why

    def _read(self, count: int) -> bytearray:
        data = bytearray()
        while len(data) < count:
            if not (more := self._replies.read(count - len(data))):
                raise EOFError
            data += more
        return data

    def close_pipes(self) -> None:
        self._requests.close()
        self._replies.close()


_lock = process.fork_safe_lock()
_readers: list[_Reader] = []  # one at most


def ask(request: syntax.Request) -> syntax.Reply:
    with _lock:
        if _readers and _readers[0].process.poll() is not None:
            _stop()
        try:
            if not _readers:
                _readers.append(_Reader())
            return _readers[0].exchange(request)
        except BaseException:  # after Ctrl-C too, or its reply would answer the next request
            _stop()
            raise


def _library() -> Path:
    package = importlib.util.find_spec("clang")
    for folder in (package and package.submodule_search_locations) or ():
        for path in Path(folder, "native").glob("libclang.*"):
            return path
    raise ImportError(_INSTALL)


def _stopped(code: int) -> Exception:
    if code == syntax.WRONG_LIBRARY:
        return ImportError(f"{_INSTALL}. The `libclang` package puts an older one in its place")
    what = {
        syntax.OUT_OF_TIME: f"went past the limit of {limits.CUDA_SECONDS:g} seconds",
        syntax.OUT_OF_MEMORY: f"went past the limit of {limits.CLANG_BYTES >> 20:,} MB",
    }.get(code, "crashed")
    return ClangStoppedError(
        f"clang {what} on this source; look for macros, templates or brackets that nest very deeply"
    )


@atexit.register
def _stop() -> None:
    while _readers:
        reader = _readers.pop()
        reader.process.kill()
        reader.process.wait()
        reader.close_pipes()


def _leave_to_the_parent() -> None:
    while _readers:
        reader = _readers.pop()
        reader.process.returncode = 0  # not ours to wait for
        reader.close_pipes()


process.after_fork(_leave_to_the_parent)
