"""Times small eager ops beside PyTorch: one add, and a chain recorded and differentiated."""

import platform
import statistics
import sys
import time
import timeit
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

import playground as pg

VALUES = [0.1, 0.2, 0.3, 0.4]
CHAIN = 1000
ROUNDS = 41

Run = Callable[[], Any]


def adding() -> tuple[Run, Run]:
    a, b, c, d = pg.tensor(VALUES), pg.tensor(VALUES), torch.tensor(VALUES), torch.tensor(VALUES)
    return lambda: a + b, lambda: c + d


def chain(library: Any, x: Any, w: Any) -> Any:
    """Unary ops, and binary ones with a tensor that needs a gradient or with a Python number."""
    for _ in range(CHAIN // 5):
        x = library.tanh(library.sin(x * w + x) * 0.9)
    return x


def differentiating() -> tuple[Run, Run]:
    ours = [pg.tensor(VALUES), pg.tensor(VALUES)]
    theirs = [torch.tensor(VALUES, requires_grad=True) for _ in range(2)]

    def with_tape() -> Any:
        with pg.Tape() as tape:
            tape.watch(ours)
            y = chain(pg, *ours)
        return tape.gradient(y, ours)

    def with_autograd() -> Any:
        y = chain(torch, *theirs)
        return torch.autograd.grad(y, theirs, torch.ones_like(y))

    return with_tape, with_autograd


def medians(runs: tuple[Run, Run], calls_a_round: int) -> list[float]:
    """In microseconds of CPU time, with the garbage collector on. The two take turns."""
    ours, theirs = ([each.numpy() for each in run()] for run in runs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-30)
    timers = [timeit.Timer(run, "import gc; gc.enable()", time.process_time) for run in runs]
    rounds = [[timer.timeit(calls_a_round) for timer in timers] for _ in range(ROUNDS)]
    return [1e6 * statistics.median(each) / calls_a_round for each in zip(*rounds, strict=True)]


def main() -> int:
    torch.set_num_threads(1)
    print(f"{platform.machine()}, torch {torch.__version__}; medians in microseconds\n")
    print(f"{'':40}{'playground':>11}{'PyTorch':>10}{'ratio':>7}{'target':>9}")
    missed = False
    for name, runs, calls, target in [
        ("Add, four elements", adding(), 10_000, 2.0),
        (f"{CHAIN} ops, recorded and differentiated", differentiating(), 5, 1.5),
    ]:
        ours, theirs = medians(runs, calls)
        verdict = "met" if ours / theirs <= target else "MISSED"
        missed |= verdict != "met"
        print(f"{name:40}{ours:11.2f}{theirs:10.2f}{ours / theirs:7.2f}   <= {target}  {verdict}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
