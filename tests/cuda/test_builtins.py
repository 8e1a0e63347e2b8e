"""The builtins whose bits are the same on every device, and kernels that use their names."""

import numpy as np
import pytest

import playground as pg
from compiler.draws import MASKED, uniform
from compiler.fused import FMA, assert_same_bits, hard_arguments
from compiler.own_names import OWN_NAMES, SIZES
from compiler.splitting import EAGER
from cuda.both import assert_as_on_the_cpu, on_gpu
from playground.compiler import options
from support import noise


@pytest.mark.parametrize(("dtype", "shape"), [(np.float32, (5,)), (np.float64, (2, 3, 1, 4))])
def test_random_numbers(cupy, dtype, shape):
    source = "uniform int seed; void main() { setOutput(randomUniform(seed, -2)); }"
    kernel = pg.Kernel(source, f"X[..., {', '.join(map(str, shape))}]")
    found = kernel(*on_gpu(np.zeros((3, 2, *shape), dtype)), seed=-9)
    np.testing.assert_array_equal(found, uniform(-9, -2, shape, (3, 2)))


@pytest.mark.parametrize("name", ["transpose", "matmul"])
def test_masks_in_stages_and_gradients(cupy, name):
    source, _, shapes = MASKED[name]
    with options.using(EAGER):
        assert_as_on_the_cpu(pg.Kernel(source), *(noise(*shape) for shape in shapes))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_fma(cupy, dtype):
    kernel, arguments = pg.Kernel(FMA, "A, B, C"), hard_arguments(dtype)
    assert_same_bits(kernel(*on_gpu(*arguments)), kernel(*arguments))


@pytest.mark.parametrize("use", ["uniform", "variable", "size"])
def test_a_kernels_own_use_of_their_names(cupy, use):
    assert_as_on_the_cpu(pg.Kernel(OWN_NAMES[use]), noise(2, 3), noise(*SIZES))
