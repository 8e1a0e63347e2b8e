"""Holds the outputs against the user's function; and the gradients, if it has its own."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

import playground as pg
from playground_widgets.pictures.summary import Array, Index, first_index
from playground_widgets.titles import in_words
from playground_widgets.workbench.expectations import (
    Expectation,
    expectation,
    running_the_reference,
)
from playground_widgets.workbench.run import Run, Tensors, call_key

# Relative to each element, and to a typical one: the second allows for sums that cancel.
_TOLERANCES = {"float32": (1e-4, 1e-4), "float64": (1e-8, 1e-8)}
_DIGITS_OF_AN_INT = 10
_NUDGE = 2**-9  # of an element
_CANCELLED = 1e-5  # of the largest element of any gradient


@dataclass(frozen=True)
class Comparison:
    agrees: bool
    text: str
    outputs: Sequence[str]  # those that the function gives
    # By output. An error is infinite where only one side is NaN.
    errors: Mapping[str, pg.Tensor] = field(default_factory=dict)
    worst: Mapping[str, Index] = field(default_factory=dict)
    # By input, for those whose gradient differs.
    gradient_errors: Mapping[str, pg.Tensor] = field(default_factory=dict)
    worst_of_gradients: Mapping[str, Index] = field(default_factory=dict)
    remark: str = ""  # only for the live status line, as stored notebooks compare the text form


class Reference:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._last: tuple[Hashable, Expectation] | None = None

    def compare(self, run: Run) -> Comparison:
        """The function runs again only when the arguments change."""
        key = call_key(run.inputs, run.values), run.kernel.outputs, tuple(run.floats)
        if self._last is None or self._last[0] != key:
            with running_the_reference():
                self._last = key, expectation(self._function, run)
        expected, outputs = self._last[1], run.outputs()
        found = [
            _compare(name, np.asarray(outputs[name]), each, run.coarseness)
            for name, each in expected.outputs.items()
        ]
        joined = _joined(found, list(expected.outputs), len(outputs))
        if joined.agrees and expected.has_gradients and run.floats:
            return _with_gradients(joined, run, expected)
        return joined


def excess_errors(got: Array, expected: Array, coarseness: float = 0) -> tuple[Array, Array]:
    """The errors, and the same with zeros for those that rounding explains."""
    with np.errstate(all="ignore"):
        if got.dtype.kind != "f":
            errors = np.nan_to_num(abs(got - expected), nan=np.inf, posinf=np.inf)
            return errors, errors
        same = (got == expected.astype(got.dtype)) | (np.isnan(got) & np.isnan(expected))
        errors = np.where(same, 0, np.nan_to_num(abs(got - expected), nan=np.inf, posinf=np.inf))
        sizes = np.where(np.isfinite(expected), abs(expected), 0)
        typical = np.median(sizes[sizes > 0]) if sizes.any() else 0
        relative, absolute = (max(each, coarseness) for each in _TOLERANCES[got.dtype.name])
        return errors, np.where(errors > relative * sizes + absolute * typical, errors, 0)


def _compare(name: str, got: Array, expected: Array, coarseness: float) -> Comparison:
    output = f"The {in_words(name)}"
    if got.shape != expected.shape:
        text = f"{output} has shape {got.shape}, but the reference gives {expected.shape}."
        return Comparison(False, text, [name])
    _, excess = excess_errors(got, expected, coarseness)
    errors = {name: pg.tensor(excess)}
    if not excess.any():
        return Comparison(True, f"{output} agrees with the reference.", [name], errors)
    text = _complaint(output, got, expected, excess)
    return Comparison(False, text, [name], errors, {name: first_index(excess)})


def _complaint(subject: str, got: Array, expected: Array, excess: Array) -> str:
    worst = first_index(excess)
    ours, theirs = got[worst], expected[worst]
    fewest = 4 if got.dtype.kind == "f" else _DIGITS_OF_AN_INT
    digits = next((n for n in range(fewest, 17) if f"{ours:.{n}g}" != f"{theirs:.{n}g}"), fewest)
    return (
        f"{subject} is wrong at {np.count_nonzero(excess):,} of {got.size:,} elements. "
        f"At {list(worst)} it is {ours:.{digits}g}, but the reference gives {theirs:.{digits}g}."
    )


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


def _with_gradients(outputs: Comparison, run: Run, expected: Expectation) -> Comparison:
    """The verdict rests on a random dy, and the numbers are for ones wherever ones show a fault."""
    random = {name: dy for name, dy in run.random_dys().items() if name in expected.floats}
    if not random:
        return outputs
    ones = {name: pg.ones_like(dy) for name, dy in random.items()}
    for_random = _gradients(run, expected, random, "random")
    is_wrong = {name: each.excess > 0 for name, each in for_random.items()}
    agreement = "The gradients agree" if len(run.floats) > 1 else "The gradient agrees"
    agreement += " with the reference's"
    if any(each.any() for each in is_wrong.values()):
        # The value exactly on a kink is anyone's choice, so a fault must show beside it too.
        nudged = [_nudged(run, side) for side in (1, -1)]
        with running_the_reference():
            beside = [(each, Expectation(expected.function, each)) for each in nudged]
        left, right = (_gradients(*pair, random, "random") for pair in beside)
        is_wrong = {n: x & (left[n].excess + right[n].excess > 0) for n, x in is_wrong.items()}
        agreement += ", except exactly on kinks or ties"
    if not (faulty := [name for name, each in is_wrong.items() if each.any()]):
        return replace(outputs, remark=f" {agreement}.")

    texts, errors, worst = [outputs.text], {}, {}
    for_ones = _gradients(run, expected, ones, "ones")
    for name in faulty:
        # With ones the terms may cancel, and then only rounding is left to differ.
        least = _TOLERANCES["float32"][1] * np.median(abs(for_random[name].expected))
        shows = (for_ones[name].excess[is_wrong[name]] > np.nan_to_num(least)).any()
        got, wanted, excess = (for_ones if shows else for_random)[name]
        excess = np.where(is_wrong[name], excess, 0)
        errors[name], worst[name] = pg.tensor(excess), first_index(excess)
        complaint = _complaint(f"The gradient of {name}", got, wanted, excess)
        texts.append(complaint if shows else f"{complaint} That is for a random dy.")
    return replace(
        outputs,
        agrees=False,
        text="\n".join(texts),
        gradient_errors=errors,
        worst_of_gradients=worst,
    )


class _Gradient(NamedTuple):
    got: Array
    expected: Array
    excess: Array


def _gradients(run: Run, expected: Expectation, dys: Tensors, key: str) -> dict[str, _Gradient]:
    with running_the_reference():
        theirs = expected.gradients(run.floats, dys, key)
    ours = {name: np.asarray(run.gradient_for(name, dys)) for name in run.floats}
    largest = max(_largest(each) for each in theirs.values())
    found = {}
    for name, got in ours.items():
        excess = excess_errors(got, theirs[name], run.coarseness)[1]
        # A gradient may cancel altogether, as that of a bias before a normalisation does.
        has_cancelled = _largest(theirs[name]) < (rounding := _CANCELLED * largest)
        is_rounding = has_cancelled & (excess < rounding)
        found[name] = _Gradient(got, theirs[name], np.where(is_rounding, 0, excess))
    return found


def _largest(values: Array) -> float:
    return float(np.abs(values).max(initial=0, where=np.isfinite(values)))


def _nudged(run: Run, side: int) -> Run:
    inputs = dict(run.inputs)
    for at, name in enumerate(run.floats):
        x = inputs[name].numpy()
        sizes = np.maximum(abs(x), _NUDGE * (_largest(x) or 1))
        offset = _NUDGE * sizes * np.random.default_rng(at).uniform(0.5, 1.5, x.shape)
        inputs[name] = pg.tensor(np.where(np.isfinite(x), x + side * offset, x), x.dtype)
    return run.on(inputs, run.device)
