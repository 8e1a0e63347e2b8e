"""Holds the outputs against the user's NumPy function."""

import inspect
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets.pictures.summary import Array, Index, first_index
from playground_widgets.titles import in_words
from playground_widgets.workbench import limits
from playground_widgets.workbench.run import Run, call_key
from playground_widgets.worker import interruptible, time_allowed

# Relative to each element, and to a typical one: the second allows for sums that cancel.
_TOLERANCES = {"float32": (1e-4, 1e-4), "float64": (1e-8, 1e-8)}
_DIGITS_OF_AN_INT = 10


@dataclass(frozen=True)
class Comparison:
    agrees: bool
    text: str
    outputs: Sequence[str]  # those that the function gives
    # By output. An error is infinite where only one side is NaN.
    errors: Mapping[str, pg.Tensor] = field(default_factory=dict)
    worst: Mapping[str, Index] = field(default_factory=dict)


class Reference:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._key: Hashable = None
        self._expected: Mapping[str, Array] = {}

    def compare(self, run: Run) -> Comparison:
        """The function runs again only when the arguments change."""
        if (key := (call_key(run.inputs, run.values), run.kernel.outputs)) != self._key:
            self._expected, self._key = self._call(run), key
        outputs = run.outputs()
        found = [_compare(n, np.asarray(outputs[n]), x) for n, x in self._expected.items()]
        return _joined(found, list(self._expected), len(outputs))

    def _call(self, run: Run) -> dict[str, Array]:
        arrays = [each.numpy() for each in run.inputs.values()]
        keywords = _taken(self._function, run.values)
        try:
            with time_allowed(limits.SECONDS_TO_CHECK), interruptible(), np.errstate(all="ignore"):
                result = self._function(*arrays, **keywords)
            found = _by_name(result, run.kernel.outputs)
            if not (expected := {n: np.array(x, np.float64) for n, x in found if x is not None}):
                raise TypeError("it returned None")
            return expected
        except _library.Cancelled:
            raise
        except (Exception, SystemExit) as error:
            raise RuntimeError(f"the reference failed: {type(error).__name__}: {error}") from None


def _by_name(result: Any, outputs: Sequence[str]) -> list[tuple[str, Any]]:
    if isinstance(result, Mapping):
        for name in (each for each in result if each not in outputs):
            raise ValueError(f"it gives {name!r}, but the outputs are {', '.join(outputs)}")
        return [(name, result.get(name)) for name in outputs]
    if len(outputs) == 1:
        return [(outputs[0], result)]
    if not isinstance(result, tuple | list) or len(result) != len(outputs):
        raise TypeError(f"it must give a tuple of {', '.join(outputs)}, or a dict of some of them")
    return list(zip(outputs, result, strict=True))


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
        if got.dtype.kind != "f":
            errors = np.nan_to_num(abs(got - expected), nan=np.inf, posinf=np.inf)
            return errors, errors
        same = (got == expected.astype(got.dtype)) | (np.isnan(got) & np.isnan(expected))
        errors = np.where(same, 0, np.nan_to_num(abs(got - expected), nan=np.inf, posinf=np.inf))
        sizes = np.where(np.isfinite(expected), abs(expected), 0)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 0
        relative, absolute = _TOLERANCES[got.dtype.name]
        return errors, np.where(errors > relative * sizes + absolute * typical, errors, 0)


def _compare(name: str, got: Array, expected: Array) -> Comparison:
    output = f"The {in_words(name)}"
    if got.shape != expected.shape:
        text = f"{output} has shape {got.shape}, but the reference gives {expected.shape}."
        return Comparison(False, text, [name])
    _, excess = excess_errors(got, expected)
    errors = {name: pg.tensor(excess)}
    if not excess.any():
        return Comparison(True, f"{output} agrees with the reference.", [name], errors)
    worst = first_index(excess)
    ours, theirs = got[worst], expected[worst]
    fewest = 4 if got.dtype.kind == "f" else _DIGITS_OF_AN_INT
    digits = next((n for n in range(fewest, 17) if f"{ours:.{n}g}" != f"{theirs:.{n}g}"), fewest)
    text = (
        f"{output} is wrong at {np.count_nonzero(excess):,} of {got.size:,} elements. "
        f"At {list(worst)} it is {ours:.{digits}g}, but the reference gives {theirs:.{digits}g}."
    )
    return Comparison(False, text, [name], errors, {name: worst})


def _joined(found: Sequence[Comparison], compared: Sequence[str], count: int) -> Comparison:
    """`count` is how many outputs the kernel has."""
    if len(found) == 1:
        return found[0]
    faults = [each.text for each in found if not each.agrees]
    outputs = "The outputs" if len(compared) == count else f"The outputs {', '.join(compared)}"
    return Comparison(
        not faults,
        "\n".join(faults) or f"{outputs} agree with the reference.",
        compared,
        {name: x for each in found for name, x in each.errors.items()},
        {name: x for each in found for name, x in each.worst.items()},
    )
