"""Messages to a widget's views, of which several can travel as one."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeAlias

Send: TypeAlias = Callable[[dict[str, Any], list[bytes]], None]


class Outbox:
    """Any thread may call it. Messages leave in the order in which they were given."""

    def __init__(self, send: Send) -> None:
        self._send = send
        self._lock = threading.Lock()
        self._held: list[tuple[dict[str, Any], list[bytes]]] | None = None

    def send(self, message: dict[str, Any], buffers: list[bytes]) -> None:
        with self._lock:
            if self._held is None:
                self._send(message, buffers)
            else:
                self._held.append((message, buffers))

    @contextmanager
    def together(self) -> Iterator[None]:
        """For one thread at a time. A browser would otherwise paint a frame for each message."""
        held = self._held = []
        try:
            yield
        finally:
            with self._lock:
                self._held = None
                if held:
                    parts = [(message, len(buffers)) for message, buffers in held]
                    every_buffer = [each for _, buffers in held for each in buffers]
                    self._send({"type": "several", "parts": parts}, every_buffer)
