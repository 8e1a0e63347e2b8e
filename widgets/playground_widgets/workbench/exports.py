"""The op as text to take to another framework."""

import keyword
from collections.abc import Mapping
from typing import Any

from playground_widgets import _library
from playground_widgets.workbench import cells
from playground_widgets.workbench.run import Run

_WRAPPERS = {"torch": "to_torch", "jax": "to_jax"}
_WRITERS = {"cupy": _library.export.to_cupy_source, "tfjs": _library.export.to_tfjs_source}
TARGETS = (*_WRAPPERS, *_WRITERS)


def exported(run: Run, target: str, settings: Mapping[str, Any]) -> str:
    """PyTorch and JAX wrap the kernel, so theirs is a cell. The others stand alone."""
    if target in _WRITERS:
        return _WRITERS[target](run.kernel, **run.arguments)
    if target == "torch":
        settings = {name + "_" * _is_reserved(name): each for name, each in settings.items()}
    return cells.export_cell(run.parts.standing_alone(), settings, target, _WRAPPERS[target])


def _is_reserved(name: str) -> bool:
    return keyword.iskeyword(name) or name == "self"
