"""The editors' texts, and the same op as one file."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from playground_widgets import _library

_HEADING = re.compile(r"^[^\S\n]*#[^\S\n]*pragma[^\S\n]+(gradient|adjoint)\b", re.MULTILINE)


@dataclass(frozen=True)
class Draft:
    source: str
    gradients: Mapping[str, str] = field(default_factory=dict)  # in order, by input
    shelved: tuple[tuple[str, str], ...] = ()  # gradients put aside, the oldest first

    @classmethod
    def of_text(cls, text: str) -> "Draft":
        return cls(*_library.split_source(text))

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> "Draft":
        shelved = tuple((name, text) for name, text in data["shelved"])
        texts = [data["source"], *(each for pair in shelved for each in pair)]
        if not all(isinstance(each, str) for each in texts):
            raise TypeError("a draft holds only text")
        return cls(data["source"], _library.checked_gradients(dict(data["gradients"])), shelved)

    def json(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "gradients": [list(pair) for pair in self.gradients.items()],
            "shelved": [list(pair) for pair in self.shelved],
        }

    @property
    def written(self) -> dict[str, str]:
        """A blank editor holds no gradient."""
        return {name: text for name, text in self.gradients.items() if text.strip()}

    def text(self) -> str:
        """As a kernel file."""
        sections = [
            text if _HEADING.search(text) else f"#pragma gradient {name}\n{text}"
            for name, text in self.written.items()
        ]
        return "\n\n".join(each.strip() for each in [self.source, *sections]) + "\n"

    def content(self) -> str:
        """Equal for drafts with the same texts."""
        return repr((self.text(), sorted(self.shelved)))

    def holds(self, other: "Draft") -> bool:
        """Whether the other has nothing that this one lacks."""
        return self.text() == other.text() and set(other.shelved) <= set(self.shelved)
