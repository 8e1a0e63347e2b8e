"""The texts that nobody wrote: derived gradients, generated code, and exports."""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from playground_widgets import _library
from playground_widgets.workbench import exports
from playground_widgets.workbench.cuda_run import CudaRun
from playground_widgets.workbench.run import Run


def texts(
    code: str | None, run: Run | None, settings: Mapping[str, Any], error: Exception | None
) -> dict[str, Any]:
    """The `texts` of the front end's protocol. Without a run, there is an error."""
    if run is None:
        return {"derived": None, "code": code and (code, _not_available(error))}
    listing = functools.partial(_listing, run, settings)
    names = [name for name in run.floats if name not in run.editors]
    if isinstance(run, CudaRun):  # one backward kernel serves them all
        derived = [(name, _or_why(run.emitted, "gradient")) for name in names[:1]]
    else:
        derived = [(name, _or_why(run.derived, name)) for name in names]
    return {"derived": derived, "code": code and (code, _or_why(listing, code))}


def _listing(run: Run, settings: Mapping[str, Any], what: str) -> str:
    if what in ("gradient", *exports.TARGETS):
        run.parts.kernel()  # raises for a broken gradient, which the run has left out
    if what == "counts" and isinstance(run, CudaRun):
        return "\n\n".join(map(repr, run.profiles()))
    return exports.exported(run, what, settings) if what in exports.TARGETS else run.emitted(what)


def _or_why(produce: Callable[[str], str], what: str) -> str:
    try:
        return produce(what).strip() or "// There is none."
    except _library.Cancelled:
        raise
    except Exception as error:
        return _not_available(error)


def _not_available(error: Exception | None) -> str:
    return "\n".join(f"// {line}" for line in f"Not available: {error}".splitlines())
