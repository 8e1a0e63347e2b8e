"""A kernel that is split into stages gives the same results on the GPU."""

from dataclasses import replace

import pytest

import playground as pg
from compiler.splitting import (
    EAGER,
    KERNELS,
    assert_as_unsplit,
    assert_as_unsplit_to_the_second_order,
    inputs_of,
    planned,
)
from playground.compiler import options
from support import noise

PAIRS = """#pragma signature A[R, C], B[R, C]
void main() {
  ivec2 at = getOutputCoords();
  float s = 0.0;
  for (int j = 0; j < R; j++) {
    float t = 0.0;
    for (int c = 0; c < C; c++) t += getA(at.x, c) * getB(j, c);
    s += tanh(t) * getB(j, at.y);
  }
  setOutput(s);
}"""


@pytest.mark.parametrize(
    ("name", "kind"), [("softmax down columns", "block reduce"), ("recurrence", "scan")]
)
@pytest.mark.usefixtures("cupy")
def test_stages_keep_the_results(name, kind):
    source, sizes, _ = KERNELS[name]
    inputs = inputs_of(source, sizes)
    with options.using(EAGER):
        assert kind in planned(pg.Kernel(source), inputs, device="cuda").kinds
    assert_as_unsplit(source, inputs, EAGER, "cuda")


@pytest.mark.usefixtures("cupy")
def test_stages_keep_second_derivatives():
    source, sizes, _ = KERNELS["softmax down columns"]
    assert_as_unsplit_to_the_second_order(
        pg.Kernel(source), inputs_of(source, sizes), EAGER, "cuda"
    )


@pytest.mark.usefixtures("cupy")
def test_slices_keep_the_results():
    inputs, sliced = [noise(37, 6), noise(37, 6, seed=1)], replace(EAGER, most_held=64)
    with options.using(sliced):
        assert planned(pg.Kernel(PAIRS), inputs, device="cuda").slices
    assert_as_unsplit(PAIRS, inputs, sliced, "cuda")
