"""The widget in which a kernel and its gradients are edited."""

import copy
import functools
import uuid
from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

import traitlets
from numpy.typing import ArrayLike

import playground as pg
from playground_widgets import _library
from playground_widgets.display import Display
from playground_widgets.evaluation import Arguments, Result, evaluate
from playground_widgets.widget import STATIC, PanelWidget
from playground_widgets.worker import Worker


class Workbench(PanelWidget):
    """Editors for a kernel and its gradients, beside pictures that follow the typing.

    `k` is a Kernel or source text, and `values` is what it takes by name. The pictures of the
    gradients are for `dy`, which defaults to ones; the verdict does not depend on it.
    """

    _esm = STATIC / "workbench.js"
    _css = STATIC / "workbench.css"

    _draft = traitlets.Dict().tag(sync=True)  # a `Draft` of protocol.ts
    _overrides = traitlets.Unicode().tag(sync=True)

    def __init__(
        self,
        k: pg.Kernel | str,
        *inputs: pg.Tensor | ArrayLike,
        values: Mapping[str, Any] | None = None,
        dy: pg.Tensor | ArrayLike | None = None,
    ) -> None:
        if not isinstance(k, pg.Kernel | str):
            raise TypeError(f"Workbench takes a Kernel or source text, but got {type(k).__name__}")
        parts = (
            _library.Parts(*_library.split_source(k))
            if isinstance(k, str)
            else _library.parts_of(k)
        )
        self._settings = parts.signature, parts.out_of_bounds
        self._arguments = Arguments(
            [pg.tensor(each) for each in inputs],
            copy.deepcopy(dict(values or {})),
            None if dy is None else pg.tensor(dy),
        )
        self._worker: Worker[Result] = Worker()
        super().__init__(_overrides=" · ".join(filter(None, self._settings)))
        self._display = Display(self.send, self._panels)
        self._edit(parts.source, parts.gradients)

    @property
    def source(self) -> str:
        """The text of the kernel's editor. Gradient sections assigned here go to their own."""
        return self._parts().source

    @source.setter
    def source(self, text: str) -> None:
        source, sections = _library.split_source(text)
        self._edit(source, {**self.gradients, **sections})

    @property
    def gradients(self) -> Mapping[str, str]:
        """The texts of the gradients' editors, by input name. To change one, assign a new dict."""
        return MappingProxyType(self._parts().gradients)

    @gradients.setter
    def gradients(self, texts: Mapping[str, str]) -> None:
        self._edit(self.source, _library.checked_gradients(texts))

    @property
    def kernel(self) -> pg.Kernel:
        """The op that is in the editors now. Raises CompileError if that is not a valid one."""
        return self._parts().kernel()

    def wait(self) -> Result:
        """Waits for the latest edit's result: `.output`, `.gradients`, `.check` and `.error`."""
        return self._worker.wait()

    def close(self) -> None:
        """Stops any work, and removes the widget."""
        if self.comm is not None:  # else closed already, or refused by __init__
            self._worker.close()
        super().close()

    def __repr__(self) -> str:
        return "Workbench (run this cell to open it)"

    def _receive(self, message: dict[str, Any], buffers: list[memoryview]) -> None:
        super()._receive(message, buffers)
        if message["type"] == "resend":
            self._display.resend()

    def _parts(self) -> _library.Parts:
        draft = self._draft
        gradients = {name: text for name, text in draft["gradients"] if text.strip()}
        return _library.Parts(draft["source"], gradients, *self._settings)

    def _edit(self, source: str, gradients: Mapping[str, str]) -> None:
        pairs = [list(pair) for pair in gradients.items()]
        self._draft = {"id": uuid.uuid4().hex, "source": source, "gradients": pairs}

    @traitlets.observe("_draft")
    def _start_work(self, change: Any) -> None:
        parts = self._parts()
        show = functools.partial(self._display.show, change.new["id"], parts)
        self._worker.submit(functools.partial(evaluate, parts, self._arguments, show))
