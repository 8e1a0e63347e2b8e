"""The op as text to take to another framework."""

from playground_widgets import _library
from playground_widgets.workbench.draft import Draft, as_cell
from playground_widgets.workbench.run import Run

_WRAPPERS = {"torch": "to_torch", "jax": "to_jax"}
_WRITERS = {"cupy": _library.export.to_cupy_source, "tfjs": _library.export.to_tfjs_source}
TARGETS = (*_WRAPPERS, *_WRITERS)


def exported(run: Run, target: str) -> str:
    """PyTorch and JAX wrap the kernel, so theirs is a cell. The others stand alone."""
    if target in _WRITERS:
        return _WRITERS[target](run.kernel, **run.arguments)
    cell = as_cell(Draft(run.parts.source, run.parts.gradients), run.parts.overrides)
    wrapper, (opening, rest) = _WRAPPERS[target], cell.split("\n", 1)
    return (
        f"{opening}\nfrom playground.export import {wrapper}\n{rest}{target}_op = {wrapper}(op)\n"
    )
