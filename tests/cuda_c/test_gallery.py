"""The gallery's CUDA kernels, on sizes that fill no tile, block or vector."""

import numpy as np
import pytest

import playground as pg
from cuda_c.ops import random

SEGMENTS = np.int32([2, 0, 2, 3, 2, 0, 3])
CASES = {
    "atomic_segment_sum": (
        [random(7, 45), SEGMENTS],
        {"S": 4},
        lambda x, segment: (np.arange(4)[:, None] == segment) @ x,
    ),
    "tiled_matmul": ([random(19, 35), random(35, 21)], {}, np.matmul),
    "tiled_transpose": ([random(37, 70)], {}, np.transpose),
    "tree_sum": ([random(300)], {}, np.sum),
    "vector_swiglu": (
        [random(515), random(515, seed=1)],
        {},
        lambda gate, up: up * gate / (1 + np.exp(-gate)),
    ),
    "warp_softmax": ([random(6, 45)], {}, lambda x: np.exp(x) / np.exp(x).sum(1, keepdims=True)),
}


def test_the_names():
    assert pg.gallery.names("cuda") == list(CASES)
    assert set(CASES).isdisjoint(pg.gallery.names())
    with pytest.raises(ValueError, match="'glsl' or 'cuda'"):
        pg.gallery.names("c")


@pytest.mark.parametrize("name", CASES)
def test_the_output_is_numpys_and_the_derived_gradient_is_right(name):
    inputs, sizes, reference = CASES[name]
    kernel = pg.gallery.load(name)
    with pg.hazard_checks(True):
        output = kernel(*inputs, **sizes).numpy()
        pg.check_gradients(kernel, *inputs, kwargs=sizes).raise_for_failures()
    np.testing.assert_allclose(output, reference(*inputs), rtol=1e-4, atol=1e-5)
