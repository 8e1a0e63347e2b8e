"""Holds the op in the editors against a pinned version: its results, and its run times."""

import statistics
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets.calls import by_name
from playground_widgets.titles import gradient_title, in_words, output_title
from playground_widgets.workbench import knobs
from playground_widgets.workbench.cuda_run import new_run
from playground_widgets.workbench.reference import excess_errors
from playground_widgets.workbench.request import Request
from playground_widgets.workbench.run import Run, largest_size

# A kernel's first code is quick to compile, and gives way to optimised code as runs add up.
_SECONDS_TO_WARM_UP = 0.8
_SECONDS_TO_MEASURE = 0.4
_FEWEST_REPEATS = 5
_MOSTLY_OVERHEAD = 1e-4  # seconds

_Work = Callable[[], object]


class Pin:
    def __init__(self, given: Mapping[str, Any]) -> None:
        self._given = given
        self._pinned: Run | None = None
        self._warm: set[str] = set()  # what the pinned run has warmed up
        self._done: tuple[Run, Run, dict[str, Any]] | None = None

    def compare(self, request: Request, run: Run) -> Iterator[dict[str, Any]]:
        """`Pinned` messages of the front end's protocol, each with more than the last."""
        found: dict[str, Any] = {"distances": [], "times": [], "note": "", "isDone": False}
        try:
            pinned = self._run_like(request, run)
            if self._done and self._done[:2] == (run, pinned):
                yield self._done[2]
                return
            yield (found := found | {"distances": _distances(run, pinned)})
            for (what, ours), theirs in zip(
                _work(run).items(), _work(pinned).values(), strict=False
            ):
                for each in [ours] if what in self._warm else [ours, theirs]:
                    _warm_up(each)
                self._warm.add(what)
                yield (found := found | {"times": [*found["times"], _timed(what, ours, theirs)]})
            if found["times"][0]["pinnedSeconds"] < _MOSTLY_OVERHEAD:
                found["note"] = "Runs this short are mostly overhead: give it larger inputs."
            elif run.outline.is_cuda and run.device == "cpu":
                found["note"] = "These are times on the CPU. For a GPU, go by the counts."
            self._done = run, pinned, found | {"isDone": True}
            yield self._done[2]
        except _library.Cancelled:
            raise
        except Exception as error:
            reason = str(error).split("\n")[0]
            yield found | {
                "note": f"The pinned version cannot be compared: {reason}",
                "isDone": True,
            }

    def _run_like(self, request: Request, run: Run) -> Run:
        """The pinned version on the same arguments. Inputs that were renamed go by position."""
        assert request.pinned
        kernel = request.pinned.kernel()
        outline = _library.outline(kernel)
        if len(outline.inputs) != len(run.inputs):
            raise ValueError(f"it takes {', '.join(outline.inputs) or 'no inputs'}.")
        names = run.inputs if run.inputs.keys() == outline.inputs.keys() else outline.inputs
        inputs = dict(zip(names, run.inputs.values(), strict=True))
        values, _ = knobs.resolve(outline, self._given, request.turned)
        old = self._pinned
        if old and old.device == run.device and old.is_of(request.pinned, inputs, values):
            return old
        self._pinned = new_run(request.pinned, kernel, inputs, values, run.device)
        self._warm = set()
        return self._pinned


def _distances(run: Run, pinned: Run) -> list[dict[str, Any]]:
    """The gradients are for a random dy, as ones can hide a difference."""
    ours, theirs, same = run.outputs(), pinned.outputs(), _same_outputs(run, pinned)
    for name, old in same.items():
        if ours[name].shape != theirs[old].shape:
            raise ValueError(f"its {in_words(old)} has shape {theirs[old].shape}.")
    pairs = {output_title(name): (ours[name], theirs[old]) for name, old in same.items()}
    dys = {n: dy for n, dy in run.random_dys().items() if same.get(n) in pinned.float_outputs}
    old_dys = {same[name]: dy for name, dy in dys.items()}
    for name, old in zip(run.floats, pinned.floats, strict=True) if dys else ():
        pairs[gradient_title(name)] = run.gradient_for(name, dys), pinned.gradient_for(old, old_dys)
    distances = [_distance(title, *pair) for title, pair in pairs.items()]
    lone = [(n, "not in the pinned version") for n in ours if n not in same]
    lone += [(n, "only in the pinned version") for n in theirs if n not in same.values()]
    return distances + [{"title": output_title(n), "text": x, "agrees": False} for n, x in lone]


def _same_outputs(run: Run, pinned: Run) -> dict[str, str]:
    """For each output that both have, its name in the pinned version. Renamed ones go in order."""
    ours, theirs = run.kernel.outputs, pinned.kernel.outputs
    new, gone = [n for n in ours if n not in theirs], [n for n in theirs if n not in ours]
    renamed = dict(zip(new, gone, strict=False))
    return {name: renamed.get(name, name) for name in ours if name in theirs or name in renamed}


def _distance(title: str, ours: pg.Tensor, theirs: pg.Tensor) -> dict[str, Any]:
    errors, excess = excess_errors(ours.numpy(), theirs.numpy().astype(np.float64))
    largest = errors.max(initial=0)
    if not largest:
        text = "identical"
    elif np.isinf(largest):
        text = f"NaN or infinite in only one, at {np.count_nonzero(np.isinf(errors)):,} elements"
    elif excess.any():
        text = f"differs by up to {largest:.2g}, on values up to {largest_size(theirs):.2g}"
    else:
        text = f"within rounding, {largest:.2g}"
    return {"title": title, "text": text, "agrees": not excess.any()}


def _work(run: Run) -> dict[str, _Work]:
    """What is timed, with the inputs already on their device."""
    inputs = {name: each.to(run.device) for name, each in run.inputs.items()}
    floats = [inputs[name] for name in run.floats]

    def forward() -> Any:
        with pg.device(run.device):
            return run.kernel(**run.values, **inputs)

    with pg.Tape(persistent=True) as tape:
        tape.watch(floats)
        outputs = by_name(run.kernel, forward())
    targets = [outputs[name] for name in run.float_outputs]
    dys = [*map(pg.ones_like, targets)]
    backward = {"Backward": lambda: tape.gradient(targets, floats, dys)} if floats else {}
    return {"Forward": forward, **backward}


def _seconds(work: _Work) -> float:
    _library.raise_if_cancelled()
    with pg.hazard_checks(False):
        start = time.perf_counter()
        work()
        return time.perf_counter() - start


def _warm_up(work: _Work) -> None:
    _seconds(work)  # which may compile
    spent = 0.0
    while spent < _SECONDS_TO_WARM_UP:
        spent += _seconds(work)


def _timed(what: str, ours: _Work, theirs: _Work) -> dict[str, Any]:
    """They take turns, and each goes first as often, so that the machine's load meets both."""
    pairs: list[tuple[float, float]] = []
    deadline = time.monotonic() + _SECONDS_TO_MEASURE
    while len(pairs) < _FEWEST_REPEATS or time.monotonic() < deadline:
        order = (theirs, ours) if len(pairs) % 2 else (ours, theirs)
        seconds = {each: _seconds(each) for each in order}
        pairs.append((seconds[ours], seconds[theirs]))
    # Other programs only ever add time, so the lower quartile is steadier than the median.
    now, before = (statistics.quantiles(each)[0] for each in zip(*pairs, strict=True))
    low, _, high = statistics.quantiles([a / b for a, b in pairs])
    return {
        "what": what,
        "seconds": now,
        "pinnedSeconds": before,
        "ratio": now / before,
        "quartiles": (low, high),
        "repeats": len(pairs),
    }
