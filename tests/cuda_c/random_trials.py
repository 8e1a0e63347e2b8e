"""Holds random CUDA kernels to the interpreter, to g++ and to finite differences.

For a long run, from the tests folder: `python -m cuda_c.random_trials COUNT [FIRST_SEED [EVERY]]`.
Compiling the CPU's hazard checks takes a third of the time. EVERY does so for one seed in so many.
"""

import sys
from collections import Counter

import numpy as np
import pytest

import playground as pg
from cuda_c import host
from cuda_c.interpreting import Interpreted, geometry_of, named
from cuda_c.random_kernels import OUTPUTS, random_kernel
from playground.compiler.derive.backward import derive_backward
from playground.compiler.ir.grid_interpreter import interpret_grid
from playground.compiler.runtime.cpu.grid import GridExecutable

_IN_A_BUILD, _STEP = 25, 1e-7


def launched(run, kernel):
    arguments = kernel.arguments()
    run((kernel.blocks,), kernel.block, tuple(arguments.values()))
    return arguments


def check_values(kernel, on_host, with_cpu_checks=True):
    expected, compiled = kernel.arguments(), pg.RawKernel(kernel.code, kernel.name)
    on_host(kernel, expected)
    found = {"the interpreter": launched(Interpreted(kernel.code, kernel.name), kernel)}
    for has_checks in {False, with_cpu_checks}:
        with pg.hazard_checks(has_checks):
            found[f"the CPU, with checks {has_checks}"] = launched(compiled, kernel)
    for way, arrays in found.items():
        np.testing.assert_array_equal(arrays["ints"], expected["ints"], way)
        for name in OUTPUTS:
            np.testing.assert_allclose(arrays[name], expected[name], 1e-4, 1e-4, err_msg=way)


def check_barriers(kernel, with_cpu_checks=True):
    """The interpreter has each taken out in turn. The CPU, which must compile it, has one."""
    broken = kernel.each_without_a_barrier()
    one = [broken[kernel.seed % len(broken)]] if broken and with_cpu_checks else []
    for way, codes in ((Interpreted, broken), (pg.RawKernel, one)):
        for code in codes:
            with pytest.raises(pg.HazardError, match="a race in"):
                launched(way(code, kernel.name), kernel)
    return len(broken)


def check_gradient(kernel):
    """In float64, along random directions. The interpreter also checks the backward for races."""
    parsed = Interpreted(kernel.code, kernel.name).kernel
    geometry, draw = geometry_of((kernel.blocks,), kernel.block), np.random.default_rng(kernel.seed)
    forward, start = GridExecutable(parsed, np.float64), kernel.arguments(np.float64)
    weights = {name: draw.normal(size=start[name].shape) for name in ("y", "totals", "scratch")}

    def loss(x):
        arguments = kernel.arguments(np.float64) | {"x": x}
        forward.run(geometry, named(parsed, arguments.values()))
        return sum(arguments[name] @ weight for name, weight in weights.items())

    directions = draw.normal(size=(3, start["x"].size))
    steps = _STEP * directions
    slopes = [(loss(start["x"] + e) - loss(start["x"] - e)) / (2 * _STEP) for e in steps]
    backward = derive_backward(parsed, frozenset(["x"]))
    for execute in (
        lambda e: interpret_grid(e.kernel, e.geometry, e.arguments, np.float64),
        lambda e: GridExecutable(e.kernel, np.float64).run(e.geometry, e.arguments),
    ):
        cotangents = {name: each.copy() for name, each in weights.items()}
        cotangents["x"] = np.zeros_like(start["x"])
        arguments = named(parsed, kernel.arguments(np.float64).values())
        backward.run(execute, geometry, arguments, cotangents)
        np.testing.assert_allclose(directions @ cotangents["x"], slopes, 1e-5, 1e-5)


def main(count, first=0, every=1):
    done = Counter()
    for start in range(first, first + count, _IN_A_BUILD):
        kernels = list(map(random_kernel, range(start, min(start + _IN_A_BUILD, first + count))))
        on_host = host.built(kernels)
        for kernel in kernels:
            try:
                with_cpu_checks = kernel.seed % every == 0
                check_values(kernel, on_host, with_cpu_checks)
                done["barriers"] += (barriers := check_barriers(kernel, with_cpu_checks))
                done["barriers on the CPU"] += barriers > 0 and with_cpu_checks
                check_gradient(kernel)
                done["passed"] += 1
            except (Exception, pytest.fail.Exception) as error:
                done["failed"] += 1
                print(f"seed {kernel.seed}: {error!r:.600}", flush=True)
        print(dict(done), flush=True)
    return done["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
