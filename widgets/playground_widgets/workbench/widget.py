"""The widget in which a kernel and its gradients are edited."""

import copy
import functools
import math
import os
import threading
import uuid
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, TypeAlias

import traitlets
from numpy.typing import ArrayLike

import playground as pg
from playground_widgets import _library
from playground_widgets.pictures.panels import Panel
from playground_widgets.widget import STATIC, PanelWidget
from playground_widgets.workbench import cells, knobs, limits, shapes
from playground_widgets.workbench.binding import Binding
from playground_widgets.workbench.bound_file import BoundFile
from playground_widgets.workbench.cases import Case, own_cases
from playground_widgets.workbench.display import Display
from playground_widgets.workbench.draft import Draft
from playground_widgets.workbench.evaluation import Evaluator
from playground_widgets.workbench.inputs import UPLOADED, Choice, Given, own_copy
from playground_widgets.workbench.keeper import Keeper, Version
from playground_widgets.workbench.request import Request
from playground_widgets.workbench.result import Result
from playground_widgets.workbench.selection import Selection
from playground_widgets.workbench.uploads import Receiver
from playground_widgets.workbench.upstream import Upstream
from playground_widgets.worker import Worker

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_Dy: TypeAlias = pg.Tensor | ArrayLike | None

_NAMED: dict[str, "Workbench"] = {}


class Workbench(PanelWidget):
    """Editors for a kernel and its gradients, beside pictures that follow the typing.

    `k` is a Kernel, source in GLSL or CUDA C, or the Path of a file that each edit is saved to.
    `values` is what the kernel takes by name, and inputs that are not given are made. The gradients
    are drawn for `dy`, on which the verdict does not depend. `reference` is a NumPy function for
    the output, or one of PyTorch or JAX for the output and the gradients.
    For several outputs, `dy` and what `reference` gives are tuples, or dicts by name. `cases` are
    further tuples of inputs that the verdict covers. With `fingerprint`, the text form also depends
    on where each value lies.
    """

    _esm = STATIC / "workbench.js"
    _css = STATIC / "workbench.css"

    _draft = traitlets.Dict().tag(sync=True)  # a `Draft` of the front end's protocol

    def __init__(
        self,
        k: pg.Kernel | str | os.PathLike[str],
        *inputs: pg.Tensor | ArrayLike,
        values: Mapping[str, Any] | None = None,
        dy: _Dy | Sequence[_Dy] | Mapping[str, _Dy] = None,
        reference: Callable[..., Any] | None = None,
        cases: Sequence[Sequence[pg.Tensor | ArrayLike]] = (),
        fingerprint: bool = False,
    ) -> None:
        if reference is not None and not callable(reference):
            raise TypeError(f"reference must be a function, but got {type(reference).__name__}")
        draft, overrides, self._file = _opened(k)
        self._values = _own_values(values or {})
        every_case = [
            Case(number, each, self._values, reference)
            for number, each in enumerate(
                [[*map(Given.of, inputs)], *own_cases(cases, len(inputs))]
            )
        ]
        upstream = Upstream(dy)
        self._fingerprint = fingerprint
        self._changing = threading.RLock()  # messages may come on another thread than assignments
        self._keeper = Keeper(draft, self._file)
        self._uploads = Receiver()
        self._binding: Binding | None = None
        self._worker: Worker[Result] = Worker()
        parts = _library.Parts("", {}, overrides, self._file.path.parent if self._file else None)
        tensors = [x for x in (*inputs, *(values or {}).values()) if isinstance(x, pg.Tensor)]
        device = tensors[0].device if tensors else "cpu"
        self._request = Request("", parts, "ones" if dy is None else "given", device)
        super().__init__()
        self._display = Display(
            self._outbox,
            self._panels,
            has_dy=dy is not None,
            has_reference=reference is not None,
        )
        self._evaluator = Evaluator(
            self._display, every_case, self._values, upstream, self._report_keeping
        )
        self._assign(self._keeper.current)
        if self._file:
            self._file.watch(self._report_keeping)

    @staticmethod
    def named(name: str) -> "Workbench":
        """The one that the cell `%%kernel NAME` opened last."""
        if not isinstance(name, str):
            raise TypeError(f"Workbench.named takes a name in quotes, but got {name!r}")
        if name not in _NAMED:
            hint = _library.suggestion(name, _NAMED)
            raise LookupError(f"no cell '%%kernel {name}' has been run{hint}")
        return _NAMED[name]

    @property
    def source(self) -> str:
        """The text of the kernel's editor. Gradient sections assigned here go to their own."""
        return self._request.parts.source

    @source.setter
    def source(self, text: str) -> None:
        new = Draft.of_text(text)
        with self._changing:
            gradients = {**self._keeper.current.draft.gradients, **new.gradients}
            self._edit(source=new.source, gradients=gradients)

    @property
    def gradients(self) -> Mapping[str, str]:
        """The hand-written gradients, by input name. To change one, assign a new dict."""
        return MappingProxyType(self._request.parts.gradients)

    @gradients.setter
    def gradients(self, texts: Mapping[str, str]) -> None:
        self._edit(gradients=_library.checked_gradients(texts))

    @property
    def drafts(self) -> tuple[str, ...]:
        """The ops that it offers to restore, each as a kernel file's text; the newest first."""
        with self._changing:
            return tuple(each.draft.text() for each in self._keeper.offers())

    @property
    def kernel(self) -> pg.Kernel:
        """The op that is in the editors now. Raises CompileError if that is not a valid one."""
        return self._request.parts.kernel()

    def wait(self) -> Result:
        """Waits for the latest edit's `.output`, `.outputs`, `.gradients`, `.check`, `.error`."""
        return self._worker.wait()

    def figure(self) -> "Figure":
        """The latest edit's pictures, in a new matplotlib figure."""
        self.wait()
        return super().figure()

    def close(self) -> None:
        """Stops any work, and removes the widget."""
        if self.comm is not None:  # else closed already, or refused by __init__
            self._worker.close()
            if self._file:
                self._file.close()
        super().close()

    def __repr__(self) -> str:
        with suppress(TimeoutError, RuntimeError):
            result = self._worker.wait(limits.SECONDS_TO_SHOW)
            figures = result._figures(fingerprint=self._fingerprint)
            return "\n  ".join([f"Workbench: {result}", *figures])
        return f"Workbench: {'still working' if self.comm else 'closed'}"

    def _pictured(self) -> list[Panel]:
        left_out = [*self._display.stale, *self._display.shared_memory.titles]
        return [each for each in self._panels.all() if each.title not in left_out]

    def _define(self, binding: Binding) -> None:
        """For the magic."""
        binding.bind_cell(self._request.parts)
        self._binding, _NAMED[binding.name] = binding, self
        self._report_keeping()

    def _edit(self, **changes: Any) -> None:
        with self._changing:
            self._assign(self._keeper.assigned(replace(self._keeper.current.draft, **changes)))

    def _assign(self, version: Version) -> None:
        name, by, draft = version
        self._draft = {"id": uuid.uuid4().hex, "name": name, "by": by, **draft.json()}

    @traitlets.observe("_draft")
    def _follow_draft(self, change: Any) -> None:
        _, by, draft = version = Version.of_json(change.new)
        with self._changing:
            self._change(
                draft=change.new["id"],
                parts=replace(self._request.parts, source=draft.source, gradients=draft.written),
                blank=tuple(name for name in draft.gradients if name not in draft.written),
                is_hurried=by == "typing",
            )
            self._keeper.keep(version)
            self._report_keeping()

    def _change(self, is_hurried: bool = False, **changes: Any) -> None:
        revision = self._request.revision + 1
        self._request = replace(self._request, revision=revision, is_hurried=is_hurried, **changes)
        self._worker.submit(functools.partial(self._evaluator.evaluate, self._request))

    def _report_keeping(self) -> None:
        with self._changing:
            self._display.post(
                "keeping",
                draft=self._request.draft,
                cell=self._cell(),
                binding=self._binding and self._binding.state(self._request.parts),
                **self._keeper.state(),
            )

    def _cell(self) -> str:
        """What "Copy as cell" gives."""
        parts, settings = self._request.parts.standing_alone(), self._evaluator.settings
        if not self._binding:
            return cells.python_cell(parts, settings)
        now = {name: knobs.plain(each) for name, each in self._evaluator.values.items()}
        given = {name: knobs.plain(self._values[name]) for name in now if name in self._values}
        unsaid = {n: x for n, x in now.items() if (x != given[n] if n in given else n in settings)}
        return cells.magic_cell(self._binding.name, self._binding.arguments, parts, unsaid)

    def _receive(self, message: dict[str, Any], buffers: list[memoryview]) -> None:
        """Answers a `Request` of the front end's protocol."""
        try:
            super()._receive(message, buffers)
            with self._changing:
                self._obey(message, buffers)
        except Exception as error:  # Jupyter would only log it, out of sight
            self._display.notice(str(error) or type(error).__name__, is_error=True)
        heard = {"type": "heard", "id": message.get("id"), "revision": self._request.revision}
        self._outbox.send(heard, [])

    def _obey(self, message: dict[str, Any], buffers: list[memoryview]) -> None:
        match message:
            case {"type": "resend"}:
                self._report_keeping()
                self._display.resend()
            case {"type": "turn", "key": key, "value": value} if math.isfinite(value):
                self._change(turned={**self._request.turned, key: value}, is_hurried=True)
            case {"type": "dy", "output": output, "dy": dy}:
                self._change(dys={**self._request.dys, output: dy})
            case {"type": "device", "device": device}:
                self._change(device=device)
            case {"type": "case", "case": case} if case in range(len(self._evaluator.cases)):
                self._change(case=case, selected=None, elements={})
            case {"type": "pin", "action": action}:
                self._pin(action)
            case {"type": "bind"} if self._binding:
                self._binding.bind(self._request.parts)
                self._report_keeping()
            case {"type": "code", "code": code}:
                self._change(code=code)
            case {"type": "barrier", "passed": int(passed)}:
                self._display.shared_memory.show(passed)
            case {"type": "select", "index": None}:
                self._change(selected=None)
            case {"type": "select"}:
                kind, name, element, *_ = selected = Selection.of_json(message)
                elements = {
                    **self._request.elements,
                    **({name: element} if kind == "output" else {}),
                }
                self._change(selected=selected, elements=elements)
            case {"type": "input", "input": name, "source": source, "shape": text}:
                self._choose(
                    name, source=source, shape=None if text is None else shapes.parse(text)
                )
            case {"type": "upload", "input": name}:
                if upload := self._uploads.add(message, buffers[0]):
                    self._choose(name, source=UPLOADED, shape=None, upload=upload)
                    self._display.notice(upload.remark or "")
            case {"type": "keep", "action": action}:
                self._settle(action, message)

    def _choose(self, name: str, **changes: Any) -> None:
        others = dict(self._request.choices)
        choice = replace(others.pop(name, Choice(changes["source"])), **changes)
        self._change(choices={**others, name: choice})

    def _pin(self, action: str) -> None:
        if action == "pin":
            self._request.parts.kernel()  # raises unless there is an op to pin
            self._keeper.archive(self._keeper.current.draft, is_quiet=True)
            self._change(pinned=self._request.parts)
        elif action == "unpin":
            self._change(pinned=None)
        elif action == "revert" and (pinned := self._request.pinned):
            self._assign(self._keeper.replacement(Draft(pinned.source, pinned.gradients)))

    def _settle(self, action: str, message: Mapping[str, Any]) -> None:
        if action == "restore":
            self._assign(self._keeper.restore(message["name"]))
        elif action == "reload":
            self._assign(self._keeper.reload())
        elif action == "discard":
            self._keeper.discard(message["name"])
        elif action == "overwrite":
            self._keeper.overwrite()
        elif action == "rescue":
            self._keeper.rescue(message["draft"])
        self._report_keeping()


def _own_values(values: Mapping[str, Any]) -> dict[str, Any]:
    def own(value: Any) -> Any:
        if isinstance(value, pg.Tensor) or _library.is_cupy(value):
            return own_copy(value)
        # It may be an input or a uniform, and NumPy's arrays serve as both.
        return own_copy(value).numpy() if _library.framework_of(value) else copy.deepcopy(value)

    return {name: own(each) for name, each in values.items()}


def _opened(k: object) -> tuple[Draft, Mapping[str, str], BoundFile | None]:
    if isinstance(k, pg.Kernel):
        parts = _library.parts_of(k)
        return Draft(parts.source, parts.gradients), parts.overrides, None
    if isinstance(k, os.PathLike):
        file = BoundFile(Path(k))
        return file.read(), {}, file
    if isinstance(k, pg.RawKernel):
        raise TypeError(
            "a RawKernel does not know its shapes or its grid; Workbench(k.code) shows the two "
            "pragmas that say them"
        )
    if not isinstance(k, str):
        raise TypeError(
            f"Workbench takes a Kernel, source text or a Path, but got {type(k).__name__}"
        )
    if k.endswith((".glsl", ".cu")) and "\n" not in k:
        raise ValueError(f"a str is source text; to open that file, pass pathlib.Path({k!r})")
    return Draft.of_text(k), {}, None
