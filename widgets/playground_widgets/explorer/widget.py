"""The widget in which an op is taken apart."""

import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

import playground as pg
from playground_widgets import _library
from playground_widgets.explorer import kernels, limits, subjects
from playground_widgets.explorer.display import Display
from playground_widgets.explorer.evaluation import Exploration, explore
from playground_widgets.explorer.form import Form
from playground_widgets.explorer.rules import built_in_text, checked_texts, plain_registry
from playground_widgets.pictures.panels import Panel
from playground_widgets.pictures.summary import Index
from playground_widgets.widget import STATIC, PanelWidget
from playground_widgets.worker import Worker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Op = str | Callable[..., pg.Tensor]


class OpExplorer(PanelWidget):
    """An op's value, gradients, Jacobians and recorded graph, beside its gradient rules.

    `op` is a built-in op, its name, or any function of tensors. Inputs that are not given are made,
    in `shapes` if those are. `arguments` is what the op takes by name. `fingerprint` adds to the
    text form a figure for each tensor that depends on where its values lie.
    """

    _esm = STATIC / "explorer.js"
    _css = STATIC / "explorer.css"

    def __init__(
        self,
        op: _Op = "multiply",
        *inputs: pg.Tensor | ArrayLike,
        shapes: Sequence[Sequence[int]] | None = None,
        arguments: Mapping[str, Any] | None = None,
        fingerprint: bool = False,
    ) -> None:
        if inputs and shapes is not None:
            raise TypeError("give an OpExplorer either inputs or shapes, not both")
        if callable(op):
            op = _library.as_foreign(op, inputs, arguments or {}) or op
        tensors = kernels.own_inputs(op, inputs)
        subject = subjects.subject_of(op, tensors, len(shapes or ()), list(arguments or ()))
        form = Form(subject).with_arguments(arguments or {})
        self._form = self._home = form if shapes is None else form.with_shapes(shapes)
        self._rules: dict[str, str] = {}
        self._edit = ""
        self._fingerprint = fingerprint
        self._changing = threading.RLock()  # messages may come on another thread than assignments
        self._worker: Worker[Exploration] = Worker()
        super().__init__()
        self._display = Display(lambda content: self.send(content), self._panels)
        self._change()

    @property
    def op(self) -> _Op:
        """A built-in op's name, or the function. Assigning one resets the shapes and arguments."""
        subject = self._form.subject
        return subject.name if subject.is_built_in else subject.function

    @op.setter
    def op(self, op: _Op) -> None:
        self._change(Form(subjects.subject_of(op)))

    @property
    def shapes(self) -> tuple[Index, ...]:
        """Of the inputs, in order."""
        return tuple(self._form.shapes())

    @shapes.setter
    def shapes(self, shapes: Sequence[Sequence[int]]) -> None:
        self._change(self._form.with_shapes(shapes))

    @property
    def arguments(self) -> Mapping[str, Any]:
        """What the op takes by name. Assigning a dict changes those that it names."""
        return MappingProxyType(self._form.arguments())

    @arguments.setter
    def arguments(self, arguments: Mapping[str, Any]) -> None:
        self._change(self._form.with_arguments(arguments))

    @property
    def rules(self) -> Mapping[str, str]:
        """The Python source of each edited rule, by op. To change one, assign a new dict."""
        return MappingProxyType(self._rules)

    @rules.setter
    def rules(self, texts: Mapping[str, str]) -> None:
        self._change(rules=checked_texts(texts))

    @property
    def registry(self) -> pg.GradientRegistry:
        """A new registry with the edited rules, and the built-in ones for all other ops."""
        return plain_registry(self._rules)

    def wait(self) -> Exploration:
        """Waits for `.inputs`, `.outputs`, `.gradients`, `.jacobians`, `.check` and `.error`."""
        return self._worker.wait()

    def figure(self) -> "Figure":
        """The output, a gradient and its two Jacobians, in a new matplotlib figure."""
        self.wait()
        return super().figure()

    def close(self) -> None:
        """Stops any work, and removes the widget."""
        if self.comm is not None:  # else closed already, or refused by __init__
            self._worker.close()
        super().close()

    def __repr__(self) -> str:
        with suppress(TimeoutError, RuntimeError):
            found = self._worker.wait(limits.SECONDS_IN_ALL + 1)
            edited = [f"edited rules: {', '.join(self._rules)}"] if self._rules else []
            lines = [
                f"OpExplorer of {self._form.subject.name}: {found}",
                *found._figures(fingerprint=self._fingerprint),
                *edited,
            ]
            return "\n  ".join(lines)
        return f"OpExplorer: {'still working' if self.comm else 'closed'}"

    def _pictured(self) -> list[Panel]:
        return self._display.pictured()

    def _change(
        self, form: Form | None = None, rules: dict[str, str] | None = None, edit: str = ""
    ) -> None:
        with self._changing:
            self._form = form = form or self._form
            self._rules = rules = self._rules if rules is None else rules
            self._edit = edit = edit or uuid.uuid4().hex
            if not form.subject.is_built_in:
                self._home = form
            self._send_form()

            def job() -> Exploration:
                found = explore(form, rules)
                self._display.show(edit, form.subject.function, found)
                return found

            self._worker.submit(job)

    def _send_form(self) -> None:
        subject, home = self._form.subject, self._home.subject
        self.send(
            {
                "type": "form",
                "edit": self._edit,
                "op": subject.name,
                "isBuiltIn": subject.is_built_in,
                "summary": subject.summary,
                "own": None if home.is_built_in else home.name,
                "rules": list(self._rules.items()),
                **self._form.json(),
            }
        )

    def _receive(self, message: dict[str, Any], buffers: list[memoryview]) -> None:
        """Answers a `Request` of the front end's protocol."""
        super()._receive(message, buffers)
        with self._changing:
            match message:
                case {"type": "resend"}:
                    self.send({"type": "menu", "groups": list(subjects.groups().items())})
                    self._send_form()
                    self._display.refresh()
                case {"type": "op", "op": op, "edit": edit}:
                    form = self._home if op is None else Form(subjects.subject_of(op))
                    self._change(form, edit=edit)
                case {"type": "field", "key": key, "text": text, "edit": edit}:
                    self._change(self._form.with_text(key, text), edit=edit)
                case {"type": "rule", "op": op, "text": text, "edit": edit}:
                    rules = {**self._rules, op: text}
                    if text == built_in_text(op):
                        del rules[op]
                    self._change(rules=rules, edit=edit)
                case {"type": "by", "input": name}:
                    self._display.choose(name)
                case {"type": "pick", "panel": title, "index": index}:
                    self._display.pick(title, index)
        self.send({"type": "heard", "id": message.get("id")})
