"""The dy of each float output, for which the gradients are drawn."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets._library import inspection
from playground_widgets.pictures.summary import Index
from playground_widgets.workbench.inputs import own_copy
from playground_widgets.workbench.request import Dy, Request
from playground_widgets.workbench.run import Run, Tensors, noise

_Given = pg.Tensor | list[pg.Tensor | None] | dict[str, pg.Tensor | None]


class Upstream:
    """Keeps each tensor for as long as it fits, so that a click does not redo the gradients."""

    def __init__(self, given: Any) -> None:
        self._given = None if given is None else _own_copies(given)
        self._last: dict[str, tuple[object, pg.Tensor | None]] = {}

    def dys(self, request: Request, run: Run) -> Tensors:
        """Those of zeros are left out."""
        found = {}
        for name in run.float_outputs:
            kind, shape = request.dy_of(name), run.outputs()[name].shape
            element = request.dy_element(name, shape)
            key = kind, shape, element, run.kernel.outputs, run.float_outputs
            old = self._last.get(name)
            is_same = old is not None and old[0] == key
            found[name] = old if old and is_same else (key, self._made(run, name, kind, element))
        self._last = found
        return {name: dy for name, (_, dy) in found.items() if dy is not None}

    def _made(self, run: Run, name: str, kind: Dy, element: Index | None) -> pg.Tensor | None:
        shape = run.outputs()[name].shape
        if kind == "given" and self._given is not None:
            dy = _by_name(self._given, run.kernel.outputs, run.float_outputs).get(name)
            if dy is not None and name != inspection.RESULT and dy.shape != shape:
                raise ValueError(f"the dy of {name} has shape {dy.shape}, but {name} has {shape}")
            return dy
        if kind == "zeros":
            return None
        if kind == "random":
            return noise(name, shape)
        array = np.full(shape, kind == "ones", np.float32)
        if element is not None:
            array[element] = 1
        return pg.tensor(array)


def _own_copies(dy: Any) -> _Given:
    """A short list may hold one output's values or a dy for each output. Only an edit can tell."""
    if isinstance(dy, Mapping):
        return {name: None if x is None else own_copy(x) for name, x in dy.items()}
    if isinstance(dy, tuple | list) and 0 < len(dy) <= inspection.OUTPUTS:
        return [None if x is None else own_copy(x) for x in dy]
    return own_copy(dy)


def _by_name(
    given: _Given, outputs: Sequence[str], floats: Sequence[str]
) -> Mapping[str, pg.Tensor | None]:
    if isinstance(given, dict):
        for name in (n for n, x in given.items() if n not in floats and x is not None):
            hint = _library.suggestion(str(name), floats) or f"; those are {', '.join(floats)}"
            raise ValueError(f"dy has an entry for {name!r}, which is no float output{hint}")
        return given
    tensors = [x for x in given if x is not None] if isinstance(given, list) else []
    if len(floats) == 1 and not (isinstance(given, list) and len(tensors) < len(given)):
        return {floats[0]: pg.stack(tensors) if isinstance(given, list) else given}
    for names in (outputs, floats):
        if isinstance(given, list) and len(given) == len(names):
            return _by_name(dict(zip(names, given, strict=True)), outputs, floats)
    raise ValueError(
        f"dy needs an entry for each of {', '.join(floats)}: give a tuple, or a dict by name"
    )
