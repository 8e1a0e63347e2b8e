"""The file that a Workbench is bound to, which other programs may change too."""

import codecs
import errno
import os
import re
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal

from playground_widgets import _library
from playground_widgets.workbench.draft import Draft

_SECONDS_BETWEEN_LOOKS = 0.5
_FORMAT = re.compile(r"#\s*pragma\s+format\s+\d+")


class BoundFile:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()  # so that a link stays a link, after any chdir
        self._known = b""  # as it was last read or written
        self._closed = threading.Event()

    def read(self, then: Callable[[Draft], None] = lambda _: None) -> Draft:
        """What it holds may be written over from now on, unless `then` raises."""
        content = self._content()
        then(draft := self._parsed(content))
        self._known = content
        return draft

    def holds(self, draft: Draft) -> bool:
        """Whether it has that text now, whoever wrote it."""
        with suppress(OSError, ValueError):
            content = self._content()
            if content == self._encoded(draft) or self._parsed(content).text() == draft.text():
                self._known = content
                return True
        return False

    def outside_change(self) -> Literal["changed", "deleted"] | None:
        try:
            return None if self._content() == self._known else "changed"
        except (FileNotFoundError, NotADirectoryError):
            return "deleted"
        except OSError:
            return "changed"

    def write(self, draft: Draft) -> None:
        """Keeps the file's permissions, line endings and byte order mark."""
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        content = self._encoded(draft)
        self.path.parent.mkdir(parents=True, exist_ok=True)
        _library.write_atomically(self.path, content.decode())
        self._known = content

    def watch(self, on_change: Callable[[], None]) -> None:
        """Until `close`, calls that on a thread of its own after the file changes."""

        def watch(last: object) -> None:
            while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
                if (stamp := self._stamp()) != last:
                    last = stamp
                    on_change()

        threading.Thread(target=watch, args=[self._stamp()], name="file watch", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _stamp(self) -> object:
        with suppress(OSError):
            status = self.path.stat()
            return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino
        return None

    def _content(self) -> bytes:
        with self.path.open("rb") as file:
            return file.read(_library.LONGEST_FILE + 1)

    def _parsed(self, content: bytes) -> Draft:
        if len(content) > _library.LONGEST_FILE:
            raise ValueError(f"{self.path.name} is too long to be a kernel")
        try:
            return Draft.of_text(content.decode("utf-8-sig"))
        except UnicodeDecodeError:
            raise ValueError(f"{self.path.name} is not UTF-8 text; save it as that") from None

    def _encoded(self, draft: Draft) -> bytes:
        text = _with_format(draft.text(), self._known)
        text = text.replace("\n", "\r\n" if b"\r\n" in self._known else "\n")
        return codecs.BOM_UTF8 * self._known.startswith(codecs.BOM_UTF8) + text.encode()


def _with_format(text: str, old: bytes) -> str:
    """A text that is half typed has no format to go by, so it keeps the file's."""
    if (complete := _library.inspection.as_file(text)) is not None:
        return complete
    line = _FORMAT.match(old.decode("utf-8-sig"))
    return f"{line[0]}\n{text}" if line and not _FORMAT.search(text) else text
