"""Buffers of ints, beside floats of either width."""

from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.splitting import EAGER, UNSPLIT
from compiler.stored_ints import CASES, kinds_giving_ints, program_of
from cuda.both import on_gpu
from playground.compiler import options
from support import noise


@pytest.mark.parametrize(
    ("name", "dtype", "slices"),
    [
        ("an argmax past what a float32 holds", np.float32, None),
        ("an argmax past what a float32 holds", np.float64, (4,)),
        ("a uint", np.float32, None),
        ("a scan of an int", np.float64, None),
        ("a scan of a bool", np.float32, None),
    ],
)
@pytest.mark.usefixtures("cupy")
def test_a_shared_int_is_stored_as_one(name, dtype, slices):
    kernel, x = pg.Kernel(CASES[name].source), noise(19, 70, dtype=dtype)
    with options.using(UNSPLIT):
        expected = kernel(x).numpy()
    with options.using(replace(EAGER, slices=slices)):
        assert kinds_giving_ints(program_of(kernel, x, "cuda")) == CASES[name].kinds
        np.testing.assert_array_equal(kernel(*on_gpu(x)).numpy(), expected, strict=True)


@pytest.mark.usefixtures("cupy")
def test_a_sort_keeps_ints_and_so_takes_more_terms_than_a_float_can_number():
    kernel = pg.Kernel("""#pragma signature X[N] -> [50]
    void main() {
      float s = 0.0;
      for (int n = 0; n < N; n++) if (int(getX(n)) == getOutputCoords()) s += getX(n);
      setOutput(s);
    }""")
    program = program_of(kernel, np.zeros(2**24 + 5, np.float32), "cuda")
    assert kinds_giving_ints(program) == ["sort", "block scan", "sort"]
