"""A hand-written gradient is split into stages as a kernel is."""

from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.splitting import EAGER
from playground.compiler import options
from support import noise

SOURCE = """#pragma signature X[R, C]
void main() { setOutput(getXAtOutCoords()); }
#pragma gradient X
void main() {
  ivec2 at = getOutputCoords();
  float s = 0.0;
  for (int j = 0; j < R; j++) {
    float t = 0.0;
    for (int c = 0; c < C; c++) t += getX(at.x, c) * getResult(j, c);
    s += tanh(t) * getDy(ROW, at.y);
  }
  setOutput(s);
}"""


@pytest.mark.parametrize("row", ["j", "at.x"])
def test_a_slice_may_read_any_row_of_dy_and_of_the_result(row):
    kernel, x, dy = pg.Kernel(SOURCE.replace("ROW", row)), noise(150, 8), noise(150, 8, seed=1)
    with options.using(replace(EAGER, slices=(16,))):
        assert "slices" in kernel.emit("plan", x)
        gradient = pg.grad(kernel)(x, dy=dy)
    weights = np.tanh(x @ x.T)
    expected = weights @ dy if row == "j" else weights.sum(1, keepdims=True) * dy
    np.testing.assert_allclose(gradient, expected, rtol=1e-4, atol=1e-4)
