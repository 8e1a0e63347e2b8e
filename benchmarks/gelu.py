"""Times the tanh form of GELU beside jax.jit: running it, and going from new source to output."""

import itertools
import os
import platform
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

import playground as pg

SOURCE = """
void main() {
  float x = getXAtOutCoords();
  setOutput(0.5 * x * (1.0 + tanh(0.7978845608 * (x + CUBIC * x * x * x))));
}"""
CUBIC = 0.044715
ROUNDS = 9

Run = Callable[[], Any]


def our_gelu(cubic: float) -> Callable[[Any], Any]:
    return pg.Kernel(SOURCE.replace("CUBIC", repr(cubic)))


def jax_gelu(cubic: float) -> Callable[[Any], Any]:
    gelu = jax.jit(lambda x: 0.5 * x * (1.0 + jnp.tanh(0.7978845608 * (x + cubic * x * x * x))))
    return lambda x: gelu(x).block_until_ready()


def noise(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((size, size), dtype=np.float32)


def running() -> tuple[Run, Run]:
    ours, theirs = our_gelu(CUBIC), jax_gelu(CUBIC)
    x, y = pg.tensor(noise(2048)), jnp.asarray(noise(2048))
    return lambda: ours(x), lambda: theirs(y)


def editing() -> tuple[Run, Run]:
    """Every call has a constant that no call had before, so no cache can answer."""
    cubics = (CUBIC + 1e-8 * edit for edit in itertools.count(1))
    x, y = pg.tensor(noise(256)), jnp.asarray(noise(256))
    return lambda: our_gelu(next(cubics))(x), lambda: jax_gelu(next(cubics))(y)


def medians(runs: tuple[Run, Run], calls_a_round: int) -> list[float]:
    """In milliseconds. The two take turns, so that a busy spell of the machine slows both."""
    np.testing.assert_allclose(*(np.asarray(run()) for run in runs), rtol=1e-5, atol=1e-6)
    times: list[list[float]] = [[], []]
    for _ in range(ROUNDS):
        for run, own in zip(runs, times, strict=True):
            time.sleep(0.05)  # lets the other's threads stop spinning
            for _ in range(calls_a_round):
                start = time.perf_counter()
                run()
                own.append(1000 * (time.perf_counter() - start))
    return [statistics.median(each) for each in times]


def main() -> int:
    jax.config.update("jax_platforms", "cpu")
    print(f"{platform.machine()}, {os.cpu_count()} cores, jax {jax.__version__}; medians in ms\n")
    print(f"{'':32}{'playground':>11}{'jax.jit':>9}{'ratio':>7}{'target':>9}")
    missed = False
    for name, runs, calls, target in [
        ("GELU, 2048x2048", running(), 30, 1.0),
        ("New source to output, 256x256", editing(), 8, 0.5),
    ]:
        ours, theirs = medians(runs, calls)
        verdict = "met" if ours / theirs <= target else "MISSED"
        missed |= verdict != "met"
        print(
            f"{name:32}{ours:11.2f}{theirs:9.2f}{ours / theirs:7.2f}   <= {target:.1f}  {verdict}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
