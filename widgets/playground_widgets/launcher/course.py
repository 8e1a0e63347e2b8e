"""A user's copy of the course. docs/notebooks.md describes the record that it holds."""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

RECORD = ".course.json"
FIRST_NOTEBOOK = "01_custom_op.ipynb"

_PACKAGED = Path(__file__).with_name("course_files")  # hatch_build.py puts it in a wheel
_ORIGINAL = _PACKAGED if _PACKAGED.is_dir() else Path(__file__).parents[3]  # else the clone
_VERSION = 1


@dataclass
class Outcome:
    """The names of the files, by what became of them."""

    added: list[str] = field(default_factory=list)
    updated: list[str] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)
    kept_though_outdated: list[str] = field(default_factory=list)


def files() -> dict[str, bytes]:
    """By their names in a copy, where the manual lies inside the notebooks' folder, not beside."""
    found = {}
    for folder, prefix, link, moved_link in [
        (_ORIGINAL / "notebooks", "", b"](../docs/", b"](docs/"),
        (_ORIGINAL / "docs", "docs/", b"](../notebooks/", b"](../"),
    ]:
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder)
            if path.is_file() and not any(part.startswith((".", "__")) for part in name.parts):
                found[prefix + name.as_posix()] = path.read_bytes().replace(link, moved_link)
    return found


def copy(course: dict[str, bytes], folder: Path) -> Outcome:
    """Replaces a file only if it is, byte for byte, what an earlier call wrote."""
    outcome, before = Outcome(), _recorded(folder)
    digests = dict(before)
    for name, content in course.items():
        path, new = folder / name, _digest(content)
        now = _digest(path.read_bytes()) if path.is_file() else None
        if now == new:
            digests[name] = new
        elif not os.path.lexists(path) or (now and now == before.get(name)):
            _write(path, content)
            digests[name] = new
            (outcome.updated if now else outcome.added).append(name)
        elif before.get(name, new) == new:
            outcome.kept.append(name)
        else:
            outcome.kept_though_outdated.append(name)
    if digests != before:
        record = {"version": _VERSION, "sha256": digests}
        _write(folder / RECORD, json.dumps(record, indent=1).encode())
    return outcome


def _recorded(folder: Path) -> dict[str, str]:
    """With a record that is damaged, or of a later version, every file that differs is kept."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / RECORD).read_bytes())
        if record["version"] == _VERSION:
            return dict(record["sha256"])
    return {}


def _write(path: Path, content: bytes) -> None:
    """At once, since half a file would count as the user's own from then on."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}")
    partial.write_bytes(content)
    partial.replace(path)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
