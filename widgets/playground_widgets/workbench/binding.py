"""The name that a `%%kernel` cell defines, and whether it is still the op in the editors."""

from dataclasses import dataclass
from typing import Any

import playground as pg
from playground_widgets._library import Parts
from playground_widgets.workbench.draft import Draft


@dataclass
class Binding:
    namespace: dict[str, Any]
    name: str
    arguments: str  # the rest of the magic's line
    _kernel: pg.Kernel | None = None
    _text: str | None = None
    _cell_text: str | None = None

    def bind_cell(self, parts: Parts) -> None:
        self._cell_text = _text(parts)
        try:
            self.bind(parts)
        except pg.CompileError:  # the Workbench shows it
            if isinstance(self.namespace.get(self.name), pg.Kernel):
                del self.namespace[self.name]  # else later cells would quietly run the old op

    def bind(self, parts: Parts) -> None:
        self.namespace[self.name] = self._kernel = parts.kernel()
        self._text = _text(parts)

    def state(self, parts: Parts) -> dict[str, Any]:
        """A `Binding` of the front end's protocol."""
        if self.name not in self.namespace:
            holds = "nothing"
        elif self.namespace.get(self.name) is not self._kernel:
            holds = "other"
        else:
            holds = "cell" if self._text == self._cell_text else "edits"
        is_current = holds in ("cell", "edits") and self._text == _text(parts)
        return {"name": self.name, "holds": holds, "isCurrent": is_current}


def _text(parts: Parts) -> str:
    return Draft(parts.source, parts.gradients).text()
