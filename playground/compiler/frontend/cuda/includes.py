"""Finds the files that a kernel's text may include. Clang sees these, and no real file at all."""

import posixpath
import re
from collections.abc import Collection
from pathlib import Path

from playground.compiler import limits
from playground.compiler.frontend.cuda.syntax import Include

_DIRECTIVE = re.compile(r"^[ \t\ufeff]*#(?:\\\r?\n|.)*", re.MULTILINE)
_FILE_NAME = re.compile(r'"([^"\n]{1,200})"|<([^<>\n]{1,200})>')


def beside(folder: Path, text: str, more_names: Collection[str]) -> tuple[Include, ...]:
    """The regular files in the folder, or below it, that directives name, and that those name."""
    folder = Path(folder).resolve()
    found: list[Include] = []
    texts: dict[str, str] = {}
    tried: set[tuple[str, str]] = set()
    pending = [("", text)]
    room = limits.CUDA_CHARACTERS
    for own_directory, own_text in pending:
        for spelling in (*_names(own_text), *sorted(more_names)):
            for directory in dict.fromkeys((own_directory, "")):
                if (directory, spelling) in tried or len(tried) == limits.CUDA_INCLUDES:
                    continue
                tried.add((directory, spelling))
                name = posixpath.normpath(posixpath.join(directory, spelling))
                if name not in texts and (content := _read(folder, name, room)) is not None:
                    texts[name] = content
                    room -= len(content)
                    pending.append((posixpath.dirname(name), content))
                if name in texts:
                    found.append(Include(directory, spelling, name, texts[name]))
    return tuple(found)


def _names(text: str) -> list[str]:
    lines = _DIRECTIVE.findall(text)
    return [quoted or angled for line in lines for quoted, angled in _FILE_NAME.findall(line)]


def _read(folder: Path, name: str, most_bytes: int) -> str | None:
    if Path(name).anchor or ".." in Path(name).parts:
        return None
    try:
        path = (folder / name).resolve()
        if path.is_relative_to(folder) and path.is_file() and path.stat().st_size <= most_bytes:
            return path.read_text(encoding="utf-8-sig", errors="replace")
    except (OSError, ValueError, RuntimeError):  # unreadable, no valid name, or a loop of links
        pass
    return None
