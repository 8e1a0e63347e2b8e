"""Holds random CUDA kernels to the interpreter, to g++ and to finite differences.

For a long run, from the tests folder: `python -m cuda_c.random_trials COUNT [FIRST_SEED]`.
"""

import sys
from collections import Counter

import numpy as np
import pytest

import playground as pg
from cuda_c import host
from cuda_c.interpreting import Interpreted
from cuda_c.random_kernels import OUTPUTS, random_kernel

_IN_A_BUILD = 25


def launched(run, kernel):
    arguments = kernel.arguments()
    run((kernel.blocks,), kernel.block, tuple(arguments.values()))
    return arguments


def check_values(kernel, on_host):
    expected, compiled = kernel.arguments(), pg.RawKernel(kernel.code, kernel.name)
    on_host(kernel, expected)
    found = {"the interpreter": launched(Interpreted(kernel.code, kernel.name), kernel)}
    for has_checks in (False, True):
        with pg.hazard_checks(has_checks):
            found[f"the CPU, with checks {has_checks}"] = launched(compiled, kernel)
    for way, arrays in found.items():
        np.testing.assert_array_equal(arrays["ints"], expected["ints"], way)
        for name in OUTPUTS:
            np.testing.assert_allclose(arrays[name], expected[name], 1e-4, 1e-4, err_msg=way)


def check_barriers(kernel):
    """The interpreter has each taken out in turn. The CPU, which must compile it, has one."""
    broken = kernel.each_without_a_barrier()
    one = [broken[kernel.seed % len(broken)]] if broken else []
    for way, codes in ((Interpreted, broken), (pg.RawKernel, one)):
        for code in codes:
            with pytest.raises(pg.HazardError, match="a race in"):
                launched(way(code, kernel.name), kernel)
    return len(broken)


def main(count, first=0):
    done = Counter()
    for start in range(first, first + count, _IN_A_BUILD):
        kernels = list(map(random_kernel, range(start, min(start + _IN_A_BUILD, first + count))))
        on_host = host.built(kernels)
        for kernel in kernels:
            try:
                check_values(kernel, on_host)
                done["barriers"] += (barriers := check_barriers(kernel))
                done["barriers on the CPU"] += barriers > 0
                done["passed"] += 1
            except (Exception, pytest.fail.Exception) as error:
                done["failed"] += 1
                print(f"seed {kernel.seed}: {error!r:.600}", flush=True)
        print(dict(done), flush=True)
    return done["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
