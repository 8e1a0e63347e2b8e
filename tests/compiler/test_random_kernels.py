"""The back end, the transforms and the printer, each against the interpreter."""

import os
import random

import numpy as np
import pytest

import playground as pg
from compiler.random_kernels import SIGNATURE, Writer
from playground.language.printer import print_module
from playground.transforms import flatten
from support import module_of, noise


def outcome(run):
    try:
        return np.asarray(run())
    except pg.OutOfBoundsError as error:
        return np.array(str(error))


@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_KERNELS", "60"))))
def test_random_kernel(seed):
    chance = random.Random(seed)
    policy = chance.choice(["raise", "zero", "clamp"])
    dtype = chance.choice([np.float32, np.float64])
    shape = chance.choice([(2, 37), (3, 16), (9, 3), (2, 11), (1, 1)])
    inputs = noise(*shape, dtype=dtype), noise(shape[1], dtype=dtype, seed=1)
    kernel = pg.Kernel(Writer(chance).kernel(), SIGNATURE, out_of_bounds=policy)
    module, interpreted = module_of(kernel, *inputs)

    expected = outcome(lambda: interpreted(module))
    np.testing.assert_array_equal(outcome(lambda: interpreted(flatten(module))), expected)
    np.testing.assert_array_equal(outcome(lambda: kernel(*inputs)), expected)

    printed = pg.Kernel(print_module(module), SIGNATURE, out_of_bounds=policy)
    assert module_of(printed, *inputs, k=2, u=0.75)[0] == module
