"""Calls whose lengths change: beside calls that repeat one, and beside code for just one."""

import functools
import math
import random
import statistics
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

import playground as pg
from benchmarks.kernels import timing, workloads
from benchmarks.kernels.libraries import Run, in_playground
from benchmarks.kernels.measures import Reading, Settings
from playground.compiler import options

STEP = "training_step"
# By workload, the size that changes.
CHANGING = {
    STEP: "T",
    "attention": "T",
    "attention_online": "T",
    "softmax": "C",
    "softmax_columns": "R",
    "layer_norm": "R",
    "cumulative_sum": "T",
    "selective_scan": "T",
    "matmul": "M",
    "mean_loss": "N",
    "scatter_add": "N",
    "gelu": "R",
    "blur": "C",
    "conv_channels_first": "W",
}
_STEP_LENGTH, _CYCLE = 256, range(100, 240)
_SEQUENCES, _HEADS, _DEPTH, _WORDS = 2, 4, 32, 500
_LENGTHS_TO_SETTLE = 8  # for sizes to be taken at run time, and for that code to be tuned
_AT_RUN_TIME = options.Options(values_before_run_time_size=0, seconds_before_exact_sizes=math.inf)
_EXACT = options.Options(values_before_run_time_size=math.inf)
_WAYS = {
    "run time": _AT_RUN_TIME,
    "exact": _EXACT,
    "no class": replace(_EXACT, shortest_run_time_size=math.inf),
}


def training_step(length: int) -> Run:
    """A transformer's block and its loss, from the gallery's kernels, with the gradients."""
    generator, width = np.random.default_rng(length), _HEADS * _DEPTH
    norm, matmul, attention, gelu, cross_entropy = map(
        _kernel, ("layer_norm", "matmul", "attention", "gelu", "cross_entropy")
    )
    shapes = (_SEQUENCES * length, width), (width,), (width,), (width, width), (width, _WORDS)
    inputs = [pg.tensor(generator.standard_normal(each, np.float32) / 8) for each in shapes]
    labels = pg.tensor(generator.integers(_WORDS, size=_SEQUENCES * length, dtype=np.int32))

    def loss(x: pg.Tensor, scale: pg.Tensor, shift: pg.Tensor, *weights: pg.Tensor) -> pg.Tensor:
        mixed = matmul(norm(x, scale, shift), weights[0])
        heads = pg.transpose(pg.reshape(mixed, (_SEQUENCES, length, _HEADS, _DEPTH)), (0, 2, 1, 3))
        merged = pg.reshape(pg.transpose(attention(heads, heads, heads), (0, 2, 1, 3)), x.shape)
        return pg.mean(cross_entropy(matmul(gelu(x + merged), weights[1]), labels))

    return lambda: list(pg.grad(loss, tuple(range(len(inputs))))(*inputs))


def unseen(settings: Settings, name: str) -> Reading:
    """Each length's first call and its third, once others of its class have been seen.

    Each call has new data, as a training step does, so that both find the caches as cold.
    """
    usual, samples = _usual_length(settings, name), list[tuple[float, float]]()
    longest = 1 << (usual - 1).bit_length()
    lengths, count = range(longest // 2 + 1, longest), _LENGTHS_TO_SETTLE + 3 * settings.rounds
    for length in random.Random(0).sample(lengths, min(count, len(lengths))):
        runs = (_with_gradients(settings, name, length) for _ in range(3))
        first, _, third = (timing.seconds(run, 1) for run in runs)
        samples.append((first, third))
    kept = samples[min(_LENGTHS_TO_SETTLE, len(samples) // 2) :]
    new, again = map(statistics.median, zip(*kept, strict=True))
    return Reading({"unseen": new, "repeated": again}, statistics.median(a / b for a, b in kept))


def cycling(settings: Settings, name: str) -> Reading:
    """The mean of a second pass through 140 lengths, and of each length called again at once."""
    runs = [_with_gradients(settings, name, each) for each in _CYCLE[:: settings.shrink]]
    random.Random(0).shuffle(runs)
    for run in runs:
        run()
    pairs = [(timing.seconds(run, 1), timing.seconds(run, 1)) for run in runs]
    new, again = map(statistics.fmean, zip(*pairs, strict=True))
    return Reading({"unseen": new, "repeated": again}, new / again)


def at_run_time(settings: Settings, name: str) -> Reading:
    """At a length that is not round, beside a hot shape's code, and that planned from numbers."""
    length = _usual_length(settings, name) * 3 // 4 + 5

    def under(chosen: options.Options) -> Run:
        run = _with_gradients(settings, name, length)

        def run_so() -> Sequence[Any]:
            with options.using(chosen):
                return run()

        for _ in range(_LENGTHS_TO_SETTLE):
            run_so()
        return run_so

    runs = {way: under(chosen) for way, chosen in _WAYS.items()}
    timing.require_agreement(runs)
    times = timing.medians(runs, settings.rounds)
    return Reading(times, times["run time"] / times["exact"])


@functools.cache
def _kernel(name: str) -> pg.Kernel:
    """With a text of its own, so that the other sections' sizes do not count as changing."""
    return pg.Kernel(f"{in_playground.source(name)}// of any length\n")


def _usual_length(settings: Settings, name: str) -> int:
    if name == STEP:
        return max(_STEP_LENGTH // settings.shrink, 8)
    return settings.sizes(name)[CHANGING[name]]


def _with_gradients(settings: Settings, name: str, length: int) -> Run:
    if name == STEP:
        return training_step(length)
    sizes = {**settings.sizes(name), CHANGING[name]: length}
    return in_playground.with_gradients(workloads.make(name, sizes), _kernel(name))
