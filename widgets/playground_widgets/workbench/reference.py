"""Holds the output against the user's NumPy function."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets.pictures.summary import Array, Index, first_index
from playground_widgets.workbench import limits
from playground_widgets.workbench.run import Run, call_key
from playground_widgets.worker import interruptible, time_allowed

# Relative to each element, and to a typical one: the second allows for sums that cancel.
_TOLERANCES = {"float32": (1e-4, 1e-4), "float64": (1e-8, 1e-8)}


@dataclass(frozen=True)
class Comparison:
    agrees: bool
    text: str
    errors: pg.Tensor | None = None  # infinite where only one side is NaN
    worst: Index | None = None


class Reference:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._key: Hashable = None
        self._expected = np.zeros(())

    def compare(self, run: Run) -> Comparison:
        """The function runs again only when the arguments change."""
        if (key := call_key(run.inputs, run.values)) != self._key:
            self._expected, self._key = self._call(run), key
        return _compare(np.asarray(run.output()), self._expected)

    def _call(self, run: Run) -> Array:
        arrays = [each.numpy() for each in run.inputs.values()]
        keywords = _taken(self._function, run.values)
        try:
            with time_allowed(limits.SECONDS_TO_CHECK), interruptible(), np.errstate(all="ignore"):
                result = self._function(*arrays, **keywords)
            if result is None:
                raise TypeError("it returned None")
            return np.array(result, np.float64)
        except _library.Cancelled:
            raise
        except (Exception, SystemExit) as error:
            raise RuntimeError(f"the reference failed: {type(error).__name__}: {error}") from None


def _taken(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """The uniforms and sizes that the function has parameters for."""
    try:
        parameters = inspect.signature(function).parameters
    except ValueError:
        return {}
    takes_all = not isinstance(function, np.ufunc) and any(
        each.kind == each.VAR_KEYWORD for each in parameters.values()
    )
    return {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in values.items()
        if takes_all or name in parameters
    }


def excess_errors(got: Array, expected: Array) -> tuple[Array, Array]:
    """The errors, and the same with zeros for those that rounding explains."""
    with np.errstate(all="ignore"):
        same = (got == expected.astype(got.dtype)) | (np.isnan(got) & np.isnan(expected))
        errors = np.where(same, 0, np.nan_to_num(abs(got - expected), nan=np.inf, posinf=np.inf))
        sizes = np.where(np.isfinite(expected), abs(expected), 0)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 0
        relative, absolute = _TOLERANCES[got.dtype.name]
        return errors, np.where(errors > relative * sizes + absolute * typical, errors, 0)


def _compare(got: Array, expected: Array) -> Comparison:
    if got.shape != expected.shape:
        return Comparison(
            False, f"The output has shape {got.shape}, but the reference gives {expected.shape}."
        )
    _, excess = excess_errors(got, expected)
    if not excess.any():
        return Comparison(True, "The output agrees with the reference.", pg.tensor(excess))
    worst = first_index(excess)
    ours, theirs = got[worst], expected[worst]
    digits = next((n for n in range(4, 17) if f"{ours:.{n}g}" != f"{theirs:.{n}g}"), 4)
    text = (
        f"The output is wrong at {np.count_nonzero(excess):,} of {got.size:,} elements. "
        f"At {list(worst)} it is {ours:.{digits}g}, but the reference gives {theirs:.{digits}g}."
    )
    return Comparison(False, text, pg.tensor(excess), worst)
