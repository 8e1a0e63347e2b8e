"""Sizes that a GPU's code takes at run time."""

from dataclasses import replace

import pytest

import playground as pg
from compiler.lengths import assert_one_code_serves, at_run_time, results
from compiler.splitting import EAGER, UNSPLIT
from support import noise

pytestmark = pytest.mark.usefixtures("cupy")

PRODUCT = """#pragma signature A[T, 3], B[T] -> [T, T]
void main() {
  ivec2 at = getOutputCoords();
  float s = 0.0;
  for (int t = 0; t < T; t++) s += getA(at.x, t % 3) * getB((at.y + t) % T);
  setOutput(s);
}"""


def test_an_adjoint_serves_its_class():
    kernel = pg.Kernel(PRODUCT)
    assert_one_code_serves(kernel, lambda n: [noise(n, 3), noise(n, seed=1)], UNSPLIT, "cuda")


def test_tiles_serve_their_class():
    kernel, chosen = pg.gallery.load("matmul"), replace(EAGER, verifies=False)
    assert_one_code_serves(kernel, lambda n: [noise(n, n), noise(n, n, seed=1)], chosen, "cuda")


def test_an_error_tells_of_the_call_s_own_sizes():
    kernel = pg.Kernel("void main() { setOutput(getX(getOutputCoords() + 1)); }")
    for length in (45, 39):
        words, _ = results(kernel, [noise(length)], at_run_time(UNSPLIT), "cuda")
        assert f"X[{length}] is outside X's shape ({length},)" in words
