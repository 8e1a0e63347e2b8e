"""Where edits are written: the file that a Workbench is bound to, and the folder of drafts."""

import codecs
import errno
import hashlib
import json
import os
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from playground_widgets import _library
from playground_widgets.workbench.draft import Draft

_VERSION = 1  # of a draft's file, which docs/workbench.md describes


class ChangedOutsideError(Exception):
    """The file is no longer as it was last read or written."""


class BoundFile:
    def __init__(self, path: Path) -> None:
        self.path = path.expanduser().resolve()  # so that a link stays a link, after any chdir
        self._known = b""

    def read(self) -> Draft:
        with self.path.open("rb") as file:
            content = file.read(_library.LONGEST_FILE + 1)
        if len(content) > _library.LONGEST_FILE:
            raise ValueError(f"{self.path.name} is too long to be a kernel")
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            raise ValueError(f"{self.path.name} is not UTF-8 text; save it as that") from None
        self._known = content
        return Draft.of_text(text)

    def write(self, draft: Draft, *, overwrite: bool = False) -> None:
        """Keeps the file's permissions, line endings and byte order mark."""
        text = draft.text().replace("\n", "\r\n" if b"\r\n" in self._known else "\n")
        text = "\ufeff" * self._known.startswith(codecs.BOM_UTF8) + text
        exists = self.path.exists()
        if not overwrite and not (exists and self.path.read_bytes() == self._known):
            raise ChangedOutsideError
        if exists and not os.access(self.path, os.W_OK):
            raise PermissionError(errno.EACCES, "it is read-only")
        _library.write_atomically(self.path, text)
        self._known = text.encode()


@dataclass(frozen=True)
class Stored:
    name: str
    saved: datetime
    draft: Draft


class Drafts:
    """Those that began from the same op, or in the same cell. Each has a file of its own."""

    def __init__(self, origin: str, cell: str | None) -> None:
        default = platformdirs.user_data_path("kernel-playground", appauthor=False) / "drafts"
        self._folder = Path(os.environ.get("PLAYGROUND_DRAFTS") or default).absolute()
        self.origin, self._cell = _digest(origin), _digest(cell or origin)

    def new_name(self) -> str:
        return f"{self.origin}-{self._cell}-{uuid.uuid4().hex[:12]}.json"

    def write(self, name: str, draft: Draft) -> None:
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        data = {"version": _VERSION, "saved": datetime.now(UTC).isoformat(), **draft.json()}
        _library.write_atomically(self._folder / name, json.dumps(data, indent=1))

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            (self._folder / name).unlink()

    def all(self) -> list[Stored]:
        """The newest first. A file that is damaged, or of a later version, is left alone."""
        found = []
        patterns = f"{self.origin}-*.json", f"*-{self._cell}-*.json"
        for path in {each for pattern in patterns for each in self._folder.glob(pattern)}:
            with suppress(OSError, ValueError, KeyError, TypeError):
                data = json.loads(path.read_bytes())
                if data["version"] == _VERSION:
                    saved = datetime.fromisoformat(data["saved"]).astimezone(UTC)
                    found.append(Stored(path.name, saved, Draft.of_json(data)))
        return sorted(found, key=lambda each: each.saved, reverse=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
