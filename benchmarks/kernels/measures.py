"""The ways to measure a workload. Each takes the settings first, and gives a `Reading`."""

import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

import playground as pg
from benchmarks.kernels import footprint, libraries, timing, workloads
from benchmarks.kernels.libraries import OURS, Run
from benchmarks.kernels.workloads import RECIPES, Sizes, Workload

# Memory is measured in a single call, so that call may take as long as all the rounds of a timing.
_TIME_LIMITS_FOR_MEMORY = 10


class Reading(NamedTuple):
    figures: Mapping[str, float]
    ratio: float | None  # None when what it needs was left out


@dataclass(frozen=True)
class Settings:
    peers: Sequence[str]
    rounds: int
    shrink: int
    time_limit: float

    def sizes(self, name: str, changes: Sizes | None = None) -> Sizes:
        return workloads.shrunk({**RECIPES[name].sizes, **(changes or {})}, self.shrink)

    def workload(self, name: str, changes: Sizes | None = None) -> Workload:
        return workloads.make(name, self.sizes(name, changes))

    def runs(self, how: str, workload: Workload, peers: Sequence[str]) -> dict[str, Run]:
        chosen = [name for name in peers if name in self.peers]
        theirs = {name: getattr(libraries.load(name), how)(workload) for name in chosen}
        return {OURS: self.ours(how, workload), **theirs}

    def ours(self, how: str, *arguments: object) -> Run:
        """A run that has compiled, and has ended within the time limit.

        Only that first call is limited, so that no timing includes watching the clock.
        """
        run = getattr(libraries.load(OURS), how)(*arguments)
        with pg.time_limit(self.time_limit):
            run()
        return run

    def race(self, runs: Mapping[str, Run], workload: Workload) -> dict[str, float]:
        timing.require_agreement(runs, workload.outliers)
        return timing.medians(runs, self.rounds)


def _faster_by(times: Mapping[str, float]) -> Reading:
    fastest = min((each for name, each in times.items() if name != OURS), default=None)
    return Reading(times, fastest and fastest / times[OURS])


def _inverse(reading: Reading) -> Reading:
    return Reading(reading.figures, reading.ratio and 1 / reading.ratio)


def speed_up(
    settings: Settings, name: str, how: str, peers: Sequence[str], sizes: Sizes | None = None
) -> Reading:
    workload = settings.workload(name, sizes)
    return _faster_by(settings.race(settings.runs(how, workload, peers), workload))


def slowdown(settings: Settings, name: str, how: str, peers: Sequence[str]) -> Reading:
    return _inverse(speed_up(settings, name, how, peers))


def first_call(settings: Settings, name: str) -> Reading:
    """Each round has a last size and a text that no run had before, so no cache can answer."""
    sizes, samples = settings.sizes(name), dict[str, list[float]]()
    last = list(sizes)[-1]
    for more in range(1, math.ceil(settings.rounds / 2) + 1):
        workload = workloads.make(name, {**sizes, last: sizes[last] + more})
        kernel = pg.Kernel(libraries.load(OURS).source(name) + " " * more)
        for each in (OURS, *{"jax"}.intersection(settings.peers)):
            run = libraries.load(each).with_gradients(workload, *[kernel] * (each == OURS))
            samples.setdefault(each, []).append(timing.seconds(run, 1))
    return _faster_by({each: statistics.median(times) for each, times in samples.items()})


def growth(settings: Settings, name: str, how: str, size: str, base: Sizes) -> Reading:
    """With one size ten times as large: how the time grows, over how the operations do."""
    small = settings.sizes(name, base)
    both = {"base": small, "tenfold": {**small, size: 10 * small[size]}}
    runs = {key: settings.ours(how, workloads.make(name, sizes)) for key, sizes in both.items()}
    times = timing.medians(runs, math.ceil(settings.rounds / 2))  # there are many of these
    before, after = map(RECIPES[name].operations, both.values())
    predicted = times["base"] * after / before
    return Reading({**times, "predicted": predicted}, times["tenfold"] / predicted)


def spelling(settings: Settings, name: str, how: str, other: str) -> Reading:
    this, that = (workloads.make(each, settings.sizes(name)) for each in (name, other))
    runs = {"this": settings.ours(how, this), "other": settings.ours(how, that)}
    if this.op == that.op:  # otherwise their tensors are laid out differently
        timing.require_agreement(runs, this.outliers)
    times = timing.medians(runs, settings.rounds)
    return Reading(times, max(times.values()) / min(times.values()))


def memory(
    settings: Settings, name: str, allowance: Callable[[int], float], sizes: Sizes | None = None
) -> Reading:
    """`allowance` gives the bytes allowed, from the bytes of the inputs."""
    if not footprint.STATUS.exists():
        return Reading({}, None)
    allowed = allowance(sum(each.nbytes for each in settings.workload(name, sizes).inputs))
    time_limit = _TIME_LIMITS_FOR_MEMORY * settings.time_limit
    extra = footprint.extra_bytes(name, settings.sizes(name, sizes), time_limit)
    return Reading({"extra": extra, "allowed": allowed}, extra / allowed)


def call(settings: Settings, name: str) -> Reading:
    four = np.float32([1, 2, 3, 4])
    workload = replace(workloads.make(name, {"R": 1, "C": 4}), inputs=[four], dy=four)
    runs = settings.runs("forward", workload, ["torch"])
    timing.require_agreement(runs)
    if "torch" in runs:
        runs["torch"] = libraries.load("torch").add(workload)
    return _inverse(_faster_by(timing.medians(runs, settings.rounds)))


def fusion(settings: Settings, name: str, how: str) -> Reading:
    workload = settings.workload(name)
    runs = settings.runs(how, workload, ["jax"])
    # Its first call traces, so that it is the fused results that are checked.
    runs[OURS] = settings.ours(how, workload, libraries.load(OURS).gelu_from_ops)
    return _faster_by(settings.race(runs, workload))


def fused_passes(settings: Settings, name: str, direction: str) -> Reading:
    return Reading({}, libraries.load(OURS).passes_of_gelu(settings.workload(name))[direction])


def importing(settings: Settings, _: str) -> Reading:
    modules = (OURS, "numpy")
    rounds = [list(map(footprint.import_seconds, modules)) for _ in range(2 * settings.rounds + 1)]
    medians = map(statistics.median, zip(*rounds, strict=True))
    return _inverse(_faster_by(dict(zip(modules, medians, strict=True))))
