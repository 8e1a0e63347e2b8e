"""The editors' texts, and the same op as one file or one notebook cell."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from playground_widgets import _library

_HEADING = re.compile(r"^[ \t]*#[ \t]*pragma[ \t]+(gradient|adjoint)\b", re.MULTILINE)


@dataclass(frozen=True)
class Draft:
    source: str
    gradients: Mapping[str, str] = field(default_factory=dict)  # in order, by input
    shelved: Mapping[str, str] = field(default_factory=dict)  # put aside for the derived gradient

    @classmethod
    def of_text(cls, text: str) -> "Draft":
        return cls(*_library.split_source(text))

    @classmethod
    def of_json(cls, data: Mapping[str, Any]) -> "Draft":
        if not isinstance(data["source"], str):
            raise TypeError("a draft's source must be text")
        texts = (_library.checked_gradients(dict(data[key])) for key in ("gradients", "shelved"))
        return cls(data["source"], *texts)

    def json(self) -> dict[str, Any]:
        return {
            "source": self.source,
            "gradients": [list(pair) for pair in self.gradients.items()],
            "shelved": [list(pair) for pair in self.shelved.items()],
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

    def holds(self, other: "Draft") -> bool:
        """Whether the other has nothing that this one lacks."""
        return self.text() == other.text() and other.shelved.items() <= self.shelved.items()


def as_cell(draft: Draft, overrides: Mapping[str, str]) -> str:
    """Python that defines the op, whatever characters its text holds."""
    escaped = draft.text().replace("\\", "\\\\").replace('"""', '\\"\\"\\"').replace("\0", "\\x00")
    arguments = "".join(f", {name}={value!r}" for name, value in overrides.items())
    return f'import playground as pg\n\nop = pg.Kernel("""\\\n{escaped}"""{arguments})\n'
