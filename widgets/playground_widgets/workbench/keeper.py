"""Sees that no edit is lost: each is in the bound file, or else in a draft that is offered back."""

import os
from typing import Any

from IPython.core.getipython import get_ipython

from playground_widgets.workbench.draft import Draft
from playground_widgets.workbench.storage import BoundFile, ChangedOutsideError, Drafts, Stored


class Keeper:
    def __init__(self, first: Draft, file: BoundFile | None) -> None:
        self._file = file
        self._drafts = Drafts(str(file.path) if file else first.text(), _running_cell())
        self._own = self._drafts.new_name()
        self._current = self._safe = first  # `_safe` is in the cell or the file, and needs no draft
        self._conflict = False
        self._trouble: str | None = None
        self._offers: dict[str, Stored] = {}
        self._find_offers()

    def keep(self, draft: Draft, *, is_typed: bool) -> None:
        """What code assigned needs no draft, since running that code gives it again."""
        texts = {*draft.gradients.values(), *draft.shelved.values()}
        drops_shelved = not texts.issuperset(self._current.shelved.values())
        self._current, self._trouble = draft, None
        if drops_shelved or not is_typed:
            self._set_aside()
        if self._file and draft.text() != self._safe.text():
            self._save(self._file)
        if is_typed or self._file:
            self._write_draft()

    def restore(self, name: str) -> Draft:
        """The editors' own edits become an offer in its place."""
        draft = self._current = self._offers[name].draft
        self._set_aside()
        self.keep(draft, is_typed=True)
        if not self._trouble:
            self.discard(name)
        return draft

    def discard(self, name: str) -> None:
        if name in {each.name for each in self._drafts.all()}:
            self._drafts.delete(name)
        self._find_offers()

    def rescue(self, draft: Draft) -> None:
        """Offers an edit that the browser held while the notebook's kernel was not listening."""
        self._drafts.write(self._drafts.new_name(), draft)
        self._find_offers()

    def reload(self) -> Draft:
        """Settles a conflict for the file. The editors' edits become an offer."""
        assert self._file
        self._current = self._safe = self._file.read()
        self._conflict = False
        self._set_aside()
        return self._current

    def overwrite(self) -> None:
        """Settles a conflict for the editors. What the file held becomes an offer."""
        assert self._file
        if self._file.path.exists():
            self.rescue(self._file.read())
        self._save(self._file, overwrite=True)
        self._write_draft()

    def state(self) -> dict[str, Any]:
        """Most of a `Keeping` of the front end's protocol."""
        is_saved = self._safe.text() == self._current.text()
        return {
            "origin": self._drafts.origin,
            "file": self._file and self._file.path.name,
            "isSaved": is_saved,
            "conflict": self._conflict,
            "trouble": self._trouble,
            "offers": [
                {"name": name, "saved": each.saved.isoformat(), "line": self._new_line(each.draft)}
                for name, each in self._offers.items()
                if not self._current.holds(each.draft)
            ],
        }

    def _save(self, file: BoundFile, *, overwrite: bool = False) -> None:
        try:
            file.write(self._current, overwrite=overwrite)
            self._safe, self._conflict = Draft(self._current.source, self._current.gradients), False
        except ChangedOutsideError:
            self._conflict = True
        except (OSError, ValueError) as error:
            self._trouble = (
                f"{file.path.name} could not be saved: {getattr(error, 'strerror', error)}"
            )

    def _write_draft(self) -> None:
        try:
            if self._safe.holds(self._current):
                self._drafts.delete(self._own)
            else:
                self._drafts.write(self._own, self._current)
        except OSError as error:
            self._trouble = f"No draft of your edits could be kept, so copy them out: {error}"

    def _set_aside(self) -> None:
        self._own = self._drafts.new_name()
        self._find_offers()

    def _find_offers(self) -> None:
        self._offers = {each.name: each for each in self._drafts.all() if each.name != self._own}

    def _new_line(self, draft: Draft) -> str:
        """To know the draft by: its first line that the editors lack."""
        shown = {"", *(line.strip() for line in self._current.text().splitlines())}
        lines = "\n".join([draft.text(), *draft.shelved.values()]).splitlines()
        return next((line.strip()[:120] for line in lines if line.strip() not in shown), "")


def _running_cell() -> str | None:
    """Stays the same when the cell's code is changed, and when the kernel is restarted."""
    request = getattr(get_ipython(), "parent_header", None) or {}
    cell = request.get("metadata", {}).get("cellId")
    return cell and f"{os.environ.get('JPY_SESSION_NAME', '')}#{cell}"
