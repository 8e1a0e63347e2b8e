"""Tries the checker on every function and kind of input, with right rules and wrong ones.

Usage, in tests/: python -m checker.sweep SIDE SEEDS [FUNCTION ...], for inputs of SIDE x SIDE.
"""

import collections
import itertools
import sys

import numpy as np

import playground as pg
from checker.functions import CASTING, FUNCTIONS, INPUTS, op, sample, spoiled


def outcomes(name, values, side, seed):
    """Yields a kind of rule, and what the checker made of it."""
    forward, backward = FUNCTIONS[name]
    x = sample(values, (side, side), seed)
    right = op(forward, backward)
    report = pg.check_gradients(right, x, seed=seed)
    yield "right", "FALSE ALARM" if report.failures else _passed(report)
    if side >= 256:
        yield "right, evaluations", "at most 50" if right.calls <= 50 else "OVER 50"

    # The one wrong element is any that is not negligible and, as far as x shows, not on a kink.
    with np.errstate(all="ignore"):
        y = forward(np.float64(x))
        random = np.random.default_rng(seed)
        dy = np.where(np.isfinite(y), random.choice([-1.0, 1.0], np.shape(y)), 0)
        sizes = np.broadcast_to(abs(backward(np.float64(x), dy)), x.shape)
    is_live = np.isfinite(sizes) & (sizes > 0) & (np.isfinite(y) if y.shape == x.shape else True)
    if not is_live.any():
        return
    candidates = np.argwhere(is_live & (sizes >= 1e-2 * np.quantile(sizes[is_live], 0.75)))
    index = tuple(map(int, random.choice(candidates)))
    for kind, rule in [
        ("all slightly off", spoiled(backward, 1.05 if name in CASTING else 1.001)),
        ("one element off", spoiled(backward, 1.05 if name in CASTING else 1.01, index)),
    ]:
        report = pg.check_gradients(op(forward, rule), x, seed=seed)
        if kind == "one element off" and report.failures:
            yield kind, "found" if report.failures[0].index == index else "ANOTHER NAMED"
        else:
            yield kind, "found" if report.failures else _passed(report).replace("passed", "MISSED")


def _passed(report):
    if not report.ok:
        return "unjudged"
    return "passed, with a caveat" if report._caveat else "passed"


def main(side, seeds, *names):
    counts = collections.Counter()
    for seed, values, name in itertools.product(range(int(seeds)), INPUTS, names or FUNCTIONS):
        for kind, outcome in outcomes(name, values, int(side), seed):
            counts[kind, outcome] += 1
            if not outcome.startswith(("passed", "found", "at most")):
                print(f"{name}/{values}/{seed}: {kind}: {outcome}", flush=True)
    for (kind, outcome), count in sorted(counts.items()):
        print(f"{kind:20}{outcome:24}{count:5}")


if __name__ == "__main__":
    main(*sys.argv[1:])
