"""Sees that no text is lost, by one rule: a version is archived as a draft before it is replaced.

Only typing changes a version in place. Only what the notebook's code gives again needs no draft.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal, NamedTuple

from IPython.core.getipython import get_ipython

from playground_widgets.workbench.bound_file import BoundFile
from playground_widgets.workbench.draft import Draft
from playground_widgets.workbench.drafts import Drafts, Stored

Author = Literal["typing", "code", "keeper"]

_NO_DRAFT = "No draft of your edits could be kept, so copy them out"


class Version(NamedTuple):
    name: str  # of its draft. Typing keeps it, so an edit that crossed a Restore is told apart
    by: Author  # of the latest change
    draft: Draft

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> "Version":
        """From a `Draft` of the front end's protocol."""
        return cls(data["name"], data["by"], Draft.of_json(data))


class Keeper:
    def __init__(self, first: Draft, file: BoundFile | None) -> None:
        self._first, self._file = first, file
        self._drafts = Drafts(str(file.path) if file else first.text(), _running_cell())
        self.current = Version(self._drafts.new_name(), "keeper" if file else "code", first)
        self._trouble: str | None = None
        self._rescued: list[str] = []
        self._stored = self._drafts.all()

    def assigned(self, draft: Draft) -> Version:
        """Code that assigns again and again is editing one version, as typing does."""
        name = self.current.name if self.current.by == "code" else self._drafts.new_name()
        return Version(name, "code", draft)

    def keep(self, new: Version) -> None:
        """Follows each change to the editors."""
        old = self.current
        if new == old:
            return
        self.current, self._trouble = new, None
        if (new.name, new.by) != (old.name, old.by) and not self._is_in_code(old):
            with self._noting(_NO_DRAFT):
                self.archive(old.draft, is_quiet=new.name == old.name)
                self._drafts.delete(old.name)
        self._store()

    def archive(self, draft: Draft, *, is_quiet: bool = False) -> None:
        self._drafts.archive(draft, beside=self.current.name, is_quiet=is_quiet)
        self._stored = self._drafts.all()

    def replacement(self, draft: Draft) -> Version:
        """A version for the editors. Raises, so that they stay, if theirs cannot be archived."""
        if not self._is_in_code(self.current):
            with _explaining("Nothing was replaced, as no draft could be kept"):
                self.archive(self.current.draft)
        return Version(self._drafts.new_name(), "keeper", draft)

    def restore(self, name: str) -> Version:
        return self.replacement(self._offered(name))

    def reload(self) -> Version:
        """Settles a conflict for the file."""
        assert self._file
        found: list[Version] = []
        with _explaining(f"{self._file.path.name} could not be loaded"):
            self._file.read(then=lambda draft: found.append(self.replacement(draft)))
        return found[0]

    def overwrite(self) -> None:
        """Settles a conflict for the editors."""
        assert self._file
        with _explaining(f"{self._file.path.name} was left as it is"):
            if self._file.path.exists():
                self._file.read(then=self.archive)
            self._file.write(self.current.draft)
        self._trouble = None
        self._store()

    def discard(self, name: str) -> None:
        content = self._offered(name).content()
        for each in self._drafts.all():
            if each.draft.content() == content and each.name != self.current.name:
                self._drafts.delete(each.name)
        self._stored = self._drafts.all()

    def rescue(self, held: Mapping[str, Any]) -> None:
        """Offers an edit that the browser held while the notebook's kernel was not listening."""
        with _explaining("An edit that the browser holds could not be kept as a draft"):
            self._drafts.archive(Draft.of_json(held), beside=held.get("name", self.current.name))
        self._rescued.append(held["id"])
        self._stored = self._drafts.all()

    def offers(self) -> list[Stored]:
        """The drafts that have something which the editors lack, the newest first."""
        newest: dict[str, Stored] = {}
        for each in self._stored:
            if each.name != self.current.name and not self.current.draft.holds(each.draft):
                newest.setdefault(each.draft.content(), each)
        return list(newest.values())

    def state(self) -> dict[str, Any]:
        """Most of a `Keeping` of the front end's protocol."""
        file, draft = self._file, self.current.draft
        is_saved = file.holds(draft) if file else draft.text() == self._first.text()
        return {
            "file": file and file.path.name,
            "isSaved": is_saved,
            "conflict": None if is_saved or not file else self._conflict(file),
            "trouble": self._trouble,
            "rescued": list(self._rescued),
            "offers": [
                {
                    "name": each.name,
                    "saved": each.saved.isoformat(),
                    "line": _new_line(each.draft, draft),
                    "isQuiet": each.is_quiet,
                }
                for each in self.offers()
            ],
        }

    def _conflict(self, file: BoundFile) -> str | None:
        """Why the file lacks the editors' text. It may have been changed, and changed back."""
        return file.outside_change() or (None if self._trouble else "changed")

    def _store(self) -> None:
        """In a draft as well as the file, which another program may write over at any time."""
        (name, by, draft), file = self.current, self._file
        if file and not file.holds(draft) and not file.outside_change():
            with self._noting(f"{file.path.name} could not be saved"):
                file.write(draft)
        with self._noting(_NO_DRAFT):
            if by == "code" or (not file and self._first.holds(draft)):
                self._drafts.delete(name)
            else:
                is_saved = bool(file and file.holds(draft) and not draft.shelved)
                self._drafts.write(name, draft, is_quiet=is_saved)

    def _is_in_code(self, version: Version) -> bool:
        return not self._file and (version.by == "code" or self._first.holds(version.draft))

    def _offered(self, name: str) -> Draft:
        for each in self._stored:
            if each.name == name:
                return each.draft
        raise ValueError("That draft has been discarded.")

    @contextmanager
    def _noting(self, what: str) -> Iterator[None]:
        try:
            with _explaining(what):
                yield
        except KeepingError as error:
            self._trouble = str(error)


class KeepingError(Exception):
    """A file or a draft could not be read or written. The message is for the user."""


@contextmanager
def _explaining(what: str) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        raise KeepingError(f"{what}: {getattr(error, 'strerror', None) or error}") from None


def _new_line(draft: Draft, shown: Draft) -> str:
    """To know a draft by: its first line that the editors lack."""
    known = {"", *(line.strip() for line in shown.text().splitlines())}
    lines = "\n".join([draft.text(), *(text for _, text in draft.shelved)]).splitlines()
    return next((line.strip()[:120] for line in lines if line.strip() not in known), "")


def _running_cell() -> str | None:
    """Stays the same when the cell's code is changed, and when the kernel is restarted."""
    request = getattr(get_ipython(), "parent_header", None) or {}
    cell = request.get("metadata", {}).get("cellId")
    return cell and f"{os.environ.get('JPY_SESSION_NAME', '')}#{cell}"
