"""Calls the user's reference: with NumPy's arrays, or as a function of PyTorch or JAX."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets.pictures.summary import Array
from playground_widgets.workbench import limits
from playground_widgets.workbench.run import Run, Tensors
from playground_widgets.worker import interruptible, time_allowed


class Expectation:
    """What the reference gives for a run's arguments."""

    def __init__(self, function: Callable[..., Any], run: Run) -> None:
        self.function = function
        self.has_gradients = isinstance(function, _library.ForeignFunction)
        self._inputs, self._tape = run.inputs, pg.Tape(persistent=True)
        self._gradients: dict[str, dict[str, Array]] = {}
        keywords = _taken(function, run.values)
        if self.has_gradients:
            with self._tape as tape:
                tape.watch([run.inputs[name] for name in run.floats])
                result = function(*run.inputs.values(), **keywords)
        else:
            result = function(*(each.numpy() for each in run.inputs.values()), **keywords)
        self.results = {n: x for n, x in _by_name(result, run.kernel.outputs) if x is not None}
        if not self.results:
            raise TypeError("it returned None")
        self.outputs = {n: np.asarray(x, np.float64).copy() for n, x in self.results.items()}

    @property
    def floats(self) -> Tensors:
        """The outputs that gradients come through, if it has any."""
        return {name: each for name, each in self.results.items() if each.dtype.kind == "f"}

    def gradients(self, names: Sequence[str], dys: Tensors, key: str) -> dict[str, Array]:
        """`key` stands for these dys."""
        if key not in self._gradients:
            targets, sources = [self.results[n] for n in dys], {n: self._inputs[n] for n in names}
            found = self._tape.gradient(targets, sources, [*dys.values()])
            self._gradients[key] = {n: np.array(each, np.float64) for n, each in found.items()}
        return self._gradients[key]


def expectation(function: Callable[..., Any], run: Run) -> Expectation:
    """Whatever takes NumPy's arrays, and shows no sign of a framework, is a NumPy function."""
    if isinstance(function, _library.ForeignFunction):
        return Expectation(function, run)
    frameworks = _library.imported_frameworks()
    if not frameworks:
        return Expectation(function, run)
    owners = [each for each in frameworks if each.owns(function)]
    plain, has_rule = _library.call_noticing_rules(
        lambda: None if owners else _attempt(function, run)
    )
    if isinstance(plain, Expectation) and not has_rule:
        packages = {*map(_library.framework_of, plain.results.values())}
        frameworks = [each for each in frameworks if each.PACKAGE in packages]
    if isinstance(plain, IndexError):  # JAX would hide it, by clamping the index
        raise plain
    errors = [plain] if isinstance(plain, Exception) else []
    for framework in owners or frameworks:
        found = _attempt(_library.ForeignFunction(function, framework.PACKAGE), run, plain)
        if isinstance(found, Expectation):
            return found
        if not errors or (_is_about_numpy(errors[0]) and not _is_about_numpy(found)):
            errors = [found, *errors]
    if isinstance(plain := _attempt(function, run) if owners else plain, Expectation):
        return plain
    raise errors[0]


def _attempt(
    function: Callable[..., Any], run: Run, plain: object = None
) -> Expectation | Exception:
    """If it has served as a NumPy function, which `plain` tells, it must now give gradients too."""
    try:
        found = Expectation(function, run)
        if isinstance(plain, Expectation):
            found.gradients(
                run.floats, {n: pg.ones_like(x) for n, x in found.floats.items()}, "trial"
            )
        return found
    except _library.Cancelled:
        raise
    except Exception as error:
        return error


def _is_about_numpy(error: Exception) -> bool:
    """As a PyTorch function's complaint about an array is, which would hide its real fault."""
    return "numpy.ndarray" in str(error)


@contextmanager
def running_the_reference() -> Iterator[None]:
    try:
        with (
            time_allowed(limits.SECONDS_TO_CHECK),
            _library.draws_undone(),
            interruptible(),
            np.errstate(all="ignore"),
        ):
            yield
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
