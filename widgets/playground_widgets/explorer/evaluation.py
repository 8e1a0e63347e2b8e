"""Runs an op, and finds its gradients, its Jacobians and the verdict on them."""

import functools
import itertools
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets.calls import by_name
from playground_widgets.explorer import layouts, limits
from playground_widgets.explorer.form import Form
from playground_widgets.explorer.graph import Graph, graph_of
from playground_widgets.explorer.rules import GuardedRules
from playground_widgets.pictures.picture import Plane
from playground_widgets.pictures.summary import describe
from playground_widgets.titles import RESULT, in_words
from playground_widgets.worker import OutOfTimeError, interruptible, time_allowed

STOPPED = (
    "The gradient is 0 on purpose: stop_gradient makes a constant of its input. Finite differences"
    " still see the values pass through, so there is nothing to judge."
)
_STOPPED_INSIDE = (
    "It calls stop_gradient, which finite differences ignore, so this may be as meant."
)


@dataclass(repr=False, eq=False)
class Exploration:
    """What an OpExplorer found. After an error, it has what was found before that."""

    inputs: dict[str, pg.Tensor] = field(default_factory=dict)
    outputs: dict[str, pg.Tensor] = field(default_factory=dict)
    gradients: dict[str, pg.Tensor] = field(default_factory=dict)  # for a dy of ones
    # By autodiff and by finite differences; empty if the tensors are too large. The rows are those
    # of each float output in turn.
    jacobians: dict[str, tuple[pg.Tensor, pg.Tensor]] = field(default_factory=dict)
    check: _library.GradientReport | None = None
    error: Exception | None = None
    _graph: Graph | None = None
    _printed: str = ""
    _untaken: tuple[str, ...] = ()
    _unjudged: str | None = None  # why the check says nothing of the rules
    _excuse: str | None = None  # why a failure may be no fault
    _planes: dict[str | None, Plane | None] = field(default_factory=dict)  # None is the output

    @property
    def output(self) -> pg.Tensor | None:
        """The op's output; of a kernel's several, the first."""
        return next(iter(self.outputs.values()), None)

    def __repr__(self) -> str:
        if self.error is not None:
            is_ours = type(self.error).__module__.startswith("playground")
            return str(self.error) if is_ours else f"{type(self.error).__name__}: {self.error}"
        if self.check is not None:
            return self._unjudged or str(self.check)
        assert self.output is not None
        if self._float_outputs():
            return "There is no gradient, since no input is a float tensor."
        which = "every" if len(self.outputs) > 1 else "the"
        return f"There is no gradient, since {which} output is {self.output.dtype}."

    def _float_outputs(self) -> dict[str, pg.Tensor]:
        return {
            name: each
            for name, each in self.outputs.items()
            if _is_float(each) and name not in self._untaken
        }

    def _first_rows(self) -> dict[str, int]:
        """Of each float output, in a Jacobian."""
        floats = self._float_outputs()
        starts = itertools.accumulate((each.size for each in floats.values()), initial=0)
        return dict(zip(floats, starts, strict=False))

    def _element_of(self, row: int) -> tuple[str, int]:
        """The output that has that row, and the element's place in it."""
        return [(name, row - at) for name, at in self._first_rows().items() if at <= row][-1]

    def _failures(self) -> tuple[Any, ...]:
        return () if self.check is None or self._unjudged else self.check.failures

    def _tidy_gradients(self) -> dict[str, pg.Tensor]:
        """With 0 where terms cancel, as in softmax: what rounding leaves differs by machine."""
        tidy = dict(self.gradients)
        for name, (by_autodiff, _) in self.jacobians.items():
            values = tidy[name].numpy()
            terms = abs(by_autodiff.numpy()).sum(axis=0).reshape(values.shape)
            is_noise = abs(values) < 16 * np.finfo(values.dtype).eps * np.nan_to_num(
                terms, posinf=0
            )
            tidy[name] = pg.tensor(np.where(is_noise, 0, values), device="cpu")
        return tidy

    def _figures(self, *, fingerprint: bool) -> list[str]:
        tensors = {in_words(name): each for name, each in self.outputs.items()}
        named = {in_words(name) for name in self.outputs if name != RESULT}
        tensors |= {f"gradient of {name}": each for name, each in self._tidy_gradients().items()}
        lines = [
            f"{title}: {describe(x.numpy(), fingerprint=fingerprint, exact_ints=title in named)}"
            for title, x in tensors.items()
        ]
        return [*lines, f"recorded: {self._graph}"] if self._graph else lines


def explore(form: Form, rules: Mapping[str, str]) -> Exploration:
    found = Exploration()
    try:
        with time_allowed(limits.SECONDS_IN_ALL), _library.draws_undone():
            _fill(found, form, GuardedRules(rules))
    except _library.Cancelled:
        raise
    except OutOfTimeError as error:
        found.error = OutOfTimeError(f"{form.subject.name} was stopped: {error}")
    except Exception as error:
        found.error = error
    except BaseException as error:
        found.error = RuntimeError(f"{form.subject.name} raised {type(error).__name__}")
    return found


def _fill(found: Exploration, form: Form, rules: GuardedRules) -> None:
    found.inputs, arguments = form.call()
    subject, names, inputs = form.subject, list(found.inputs), list(found.inputs.values())
    is_windowed = subject.is_built_in and subject.name in layouts.WINDOWED
    if is_windowed:
        planes = layouts.planes(subject.name, arguments, inputs[0].ndim)
        found._planes = dict(zip([*names, None], planes, strict=True))
    kernel = subject.function if isinstance(subject.function, pg.Kernel) else None
    is_foreign = isinstance(subject.function, _library.ForeignFunction)
    is_users_python = not (subject.is_built_in or kernel)

    # A backward kernel may leave out some outputs, which are then drawn but not differentiated.
    taken = _library.without_untaken(kernel)[0] if kernel else subject.function
    found._untaken = _library.outline(kernel).untaken if kernel else ()

    def f(*tensors: pg.Tensor, function: Callable[..., Any] = taken) -> Any:
        _library.raise_if_cancelled()
        with interruptible() if is_users_python else nullcontext():
            output = function(*tensors, **arguments)
        if not (kernel or is_foreign or isinstance(output, pg.Tensor)):
            raise TypeError(f"{subject.name} must return a Tensor, not {type(output).__name__}")
        return output

    new_tape: Callable[..., pg.Tape] = functools.partial(pg.Tape, registry=rules.registry)
    floats = {name: each for name, each in found.inputs.items() if _is_float(each)}
    with new_tape() as tape:
        tape.watch(floats)
        output = f(*inputs, function=subject.function)
    outputs = by_name(kernel, output) if kernel else _by_place(output)
    for name, each in outputs.items():
        limits.refuse_large(f"the {in_words(name)} has shape", each.shape)
    found.outputs, found._graph = outputs, graph_of(tape, found.inputs, outputs.values())
    if not (floats and (targets := list(found._float_outputs().values()))):
        return
    try:
        found.gradients = tape.gradient(targets, floats)
    finally:
        found._printed = rules.printed  # later passes would print it all again

    rows = sum(each.size for each in targets)
    labels = {at: name for at, name in enumerate(names) if name in floats}
    with pg.hazard_checks(False):  # the runs above had them, and these are thousands
        if max(rows, *(each.size for each in floats.values())) <= limits.LARGEST_JACOBIAN_SIDE:
            pairs = zip(names, *_library.jacobians_on(new_tape, f, inputs), strict=True)
            found.jacobians = {n: (a, b) for n, a, b in pairs if a is not None and b is not None}
        found.check = _library.check_inputs(
            f, inputs, labels, new_tape=new_tape, outputs=list(outputs)
        )
    if subject.function is pg.stop_gradient:
        found._unjudged = STOPPED
    elif subject.mentions_stop_gradient and found.check.failures:
        found._excuse = _STOPPED_INSIDE
    elif not rows and any(each.size for each in floats.values()):
        _disown_check(found, targets[0], is_windowed=is_windowed)


def _by_place(output: Any) -> dict[str, pg.Tensor]:
    """Several outputs go by their keys or positions."""
    if isinstance(output, pg.Tensor):
        return {RESULT: output}
    pairs = output.items() if isinstance(output, dict) else enumerate(output or ())
    found = {str(key): each for key, each in pairs if each is not None}
    if not (found and all(isinstance(each, pg.Tensor) for each in found.values())):
        raise TypeError("the explorer takes one output, or a flat tuple or dict of them")
    return found


def _disown_check(found: Exploration, output: pg.Tensor, *, is_windowed: bool) -> None:
    """With no output every gradient is 0, and any rule would pass."""
    cause = f"Nothing was compared, since the output is empty: its shape is {output.shape}."
    if empty := [name for name, each in found.inputs.items() if not each.size]:
        cause += f" The input {empty[0]} has no elements."
    elif is_windowed:
        cause += ' The window is larger than the input: try a smaller one, or padding "same".'
    reports: dict[int | str, _library.InputReport] = {
        name: _library.InputReport("unjudged", np.full(each.shape, np.nan), cause=cause)
        for name, each in found.gradients.items()
    }
    found.check, found._unjudged = _library.GradientReport(reports), cause


def _is_float(tensor: pg.Tensor) -> bool:
    return bool(np.issubdtype(tensor.dtype, np.floating))
