"""Writes a text file so that no failure loses what it held."""

import errno
import os
import secrets
import stat
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import TypeAlias

FilePath: TypeAlias = str | os.PathLike[str]

# Between tries at renaming. Virus scanners and indexers open each new file for a moment.
_PAUSES = (0.002, 0.01, 0.04, 0.15)


def write(path: FilePath, text: str) -> None:
    """Whatever goes wrong, the old text is kept unless the new is whole. A link is followed."""
    try:
        _replace(Path(os.path.realpath(path)), text, _replaceable(path))
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None


def _replaceable(path: FilePath) -> os.stat_result | None:
    """The status of the file that is there, if any. Renaming over it would check nothing."""
    if os.path.isdir(path) or not os.path.basename(path):
        raise OSError(errno.EISDIR, "a kernel is saved to a file, but this names a directory")
    try:
        status = os.stat(path)
    except FileNotFoundError:
        return None
    if not stat.S_ISREG(status.st_mode):
        raise OSError(errno.EINVAL, "this is a pipe, a socket or a device, not a regular file")
    if not (status.st_mode & stat.S_IWUSR and os.access(path, os.W_OK)):  # root has all access
        raise OSError(errno.EACCES, "this file is read-only; make it writable, or save to another")
    return status


def _replace(target: Path, text: str, old: os.stat_result | None) -> None:
    draft = target.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("x", encoding="utf-8", newline="\n") as file:
            if old:
                with suppress(AttributeError, OSError):  # not on Windows, and not for every user
                    os.chown(draft, old.st_uid, old.st_gid)
                draft.chmod(stat.S_IMODE(old.st_mode))
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        try:
            _rename(draft, target)
        except PermissionError:  # Windows renames nothing over a file that any program has open
            if not old:
                raise
            _overwrite(target, draft.read_bytes())
    finally:
        draft.unlink(missing_ok=True)


def _rename(draft: Path, target: Path) -> None:
    for pause in _PAUSES:
        try:
            return os.replace(draft, target)
        except PermissionError:
            time.sleep(pause)
    return os.replace(draft, target)


def _overwrite(target: Path, content: bytes) -> None:
    """That takes several steps, so a copy of the old file lies beside it until it is whole."""
    try:
        file = FileIO(target, "r+")
    except PermissionError:
        raise OSError(errno.EACCES, "another program has it locked; close it there") from None
    with file:
        old, copy = file.read(), target.with_name(f"{target.name}.{secrets.token_hex(4)}.old")
        try:
            with FileIO(copy, "x") as kept:
                copy.chmod(stat.S_IMODE(target.stat().st_mode))
                _fill(kept, old)
        except BaseException:
            copy.unlink(missing_ok=True)
            raise
        try:
            _fill(file, content)
        except BaseException:
            try:
                _fill(file, old)
            except OSError as error:
                reason = f"{error.strerror}; its old text is in {copy.name}"
                raise OSError(error.errno, reason) from None
            copy.unlink()
            raise
    with suppress(PermissionError):  # a scanner has it open, but the save is done
        copy.unlink()


def _fill(file: FileIO, content: bytes) -> None:
    file.seek(0)
    while file.tell() < len(content):
        file.write(content[file.tell() :])
    file.truncate()
    os.fsync(file.fileno())
