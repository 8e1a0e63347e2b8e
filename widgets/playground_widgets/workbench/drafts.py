"""The folder of drafts. docs/workbench.md describes their files."""

import hashlib
import json
import os
import re
import uuid
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

import platformdirs

from playground_widgets import _library
from playground_widgets.workbench.draft import Draft

_VERSION = 1
_NAME = re.compile(r"[0-9a-f]{16}-[0-9a-f]{16}-[0-9a-f]{12}")


@dataclass(frozen=True)
class Stored:
    name: str
    saved: datetime
    draft: Draft
    is_quiet: bool  # it is in the bound file, or was edited further, so it is offered on request


class Drafts:
    """Those that began from the same op, or in the same cell. Each has a file of its own."""

    def __init__(self, origin: str, cell: str | None) -> None:
        default = platformdirs.user_data_path("kernel-playground", appauthor=False) / "drafts"
        self._folder = Path(os.environ.get("PLAYGROUND_DRAFTS") or default).absolute()
        self._origin, self._cell = _digest(origin), _digest(cell or origin)

    def new_name(self) -> str:
        return f"{self._origin}-{self._cell}-{uuid.uuid4().hex[:12]}"

    def write(self, name: str, draft: Draft, *, is_quiet: bool) -> None:
        if not _NAME.fullmatch(name):  # it may have come from a browser
            raise ValueError(f"{name!r} is not the name of a draft")
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        data = {"version": _VERSION, "saved": datetime.now(UTC).isoformat(), **draft.json()}
        text = json.dumps(data | {"quiet": is_quiet}, indent=1)
        _library.write_atomically(self._folder / f"{name}.json", text)

    def archive(self, draft: Draft, *, beside: str, is_quiet: bool = False) -> None:
        """For the op and cell of the draft `beside`, and named by content: nothing replaces it."""
        name = f"{beside.rpartition('-')[0]}-{_digest(draft.content())[:12]}"
        self.write(name, draft, is_quiet=is_quiet)

    def delete(self, name: str) -> None:
        with suppress(FileNotFoundError, NotADirectoryError):
            (self._folder / Path(f"{name}.json").name).unlink()

    def all(self) -> list[Stored]:
        """The newest first. A file that is damaged, or of a later version, is left alone."""
        found = []
        patterns = f"{self._origin}-*.json", f"*-{self._cell}-*.json"
        for path in {each for pattern in patterns for each in self._folder.glob(pattern)}:
            with suppress(OSError, ValueError, KeyError, TypeError):
                data = json.loads(path.read_bytes())
                if data["version"] == _VERSION:
                    saved = datetime.fromisoformat(data["saved"]).astimezone(UTC)
                    is_quiet = bool(data.get("quiet"))
                    found.append(Stored(path.stem, saved, Draft.of_json(data), is_quiet))
        return sorted(found, key=lambda each: each.saved, reverse=True)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]
