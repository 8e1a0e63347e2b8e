"""The gallery, the cases and generated kernels give the same on "cuda" as they do elsewhere."""

import os
import random
import tomllib
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from compiler.random_kernels import SIGNATURE, Writer, affine_kernel
from compiler.second_orders import assert_right_to_the_second_order
from cuda.both import assert_as_on_the_cpu, on_gpu, outcome
from gallery_inputs import gallery_inputs
from support import module_of, noise

pytestmark = pytest.mark.usefixtures("cupy")

CASES = tomllib.loads((Path(__file__).parents[1] / "compiler/cases.toml").read_text())["case"]
COUNT = int(os.environ.get("RANDOM_KERNELS", "12"))


@pytest.mark.parametrize("name", pg.gallery.names())
def test_gallery(name):
    inputs, sizes = gallery_inputs(name)
    assert_as_on_the_cpu(pg.gallery.load(name), *inputs, **sizes)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case):
    kernel = pg.Kernel(case["source"], case["signature"])
    inputs = [np.array(case["inputs"][name]) for name in kernel._definition.signature.inputs]
    np.testing.assert_allclose(kernel(*on_gpu(*inputs)), case["output"], rtol=1e-6)
    assert_as_on_the_cpu(kernel, *inputs)


@pytest.mark.parametrize("seed", range(COUNT))
@pytest.mark.sweep
def test_random_kernel(seed):
    chance = random.Random(seed)
    policy = chance.choice(["raise", "zero", "clamp"])
    dtype = chance.choice([np.float32, np.float64])
    shape = chance.choice([(2, 37), (3, 16), (9, 3), (2, 11), (1, 1)])
    inputs = noise(*shape, dtype=dtype), noise(shape[1], dtype=dtype, seed=1)
    kernel = pg.Kernel(Writer(chance).kernel(), SIGNATURE, out_of_bounds=policy)
    module, interpreted = module_of(kernel, *inputs)

    expected = outcome(lambda: interpreted(module))
    np.testing.assert_array_equal(outcome(lambda: kernel(*on_gpu(*inputs))), expected)
    if expected.dtype == np.float64 and seed % 2:
        assert_as_on_the_cpu(kernel, *inputs)


@pytest.mark.parametrize("seed", range(COUNT // 6))
def test_second_derivatives_of_a_random_kernel(seed):
    source = Writer(random.Random(seed), rounded=True, size=1).kernel()
    inputs = noise(2, 5, dtype=np.float64), noise(5, dtype=np.float64, seed=1)
    kernel = pg.Kernel(source, SIGNATURE, out_of_bounds=["zero", "clamp"][seed % 2])
    with pg.device("cuda"):
        assert_right_to_the_second_order(kernel, inputs, (0, 1))


@pytest.mark.parametrize("seed", range(COUNT // 2))
def test_random_sums_over_affine_reads(seed):
    signature, source, policy = affine_kernel(random.Random(seed))
    inputs = noise(3, 17, dtype=np.float64), noise(3, dtype=np.float64, seed=1)
    assert_as_on_the_cpu(pg.Kernel(source, signature, out_of_bounds=policy), *inputs)


def test_a_cupy_array_is_copied_on_its_device(cupy):
    array = cupy.asarray(np.float32([1, 2]))
    made = [pg.tensor(array), pg.asarray(array), pg.tensor(array, "float64"), pg.add(array, 0)]
    on_host = pg.tensor(array, device="cpu")
    pg.testing.assert_close(array, [1.0, 2.0])
    array += 1
    assert [each.device for each in (*made, on_host)] == ["cuda"] * 4 + ["cpu"]
    assert all(each.numpy().tolist() == [1, 2] for each in (*made, on_host))
    assert made[2].dtype == np.float64
    assert pg.tensor(cupy.asarray(np.uint8([1]))).dtype == np.int32
