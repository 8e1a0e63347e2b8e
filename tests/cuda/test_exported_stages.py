"""A module that is exported for CuPy shares work as the library does."""

from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.splitting import EAGER, UNSPLIT
from cuda.both import assert_close, value_and_gradients
from cuda.test_export import imported
from cuda.test_stages import PAIRS
from playground.compiler import options
from playground.export import to_cupy_source
from support import noise

# Its gradient needs the sum, which is a stage of the forward.
TANH_OF_A_SUM = """#pragma signature X[..., R, C], W[R] -> [..., R, C]
void main() {
  float s = 0.0;
  for (int r = 0; r < R; r++) s += getX(r, getOutputCoords().y) * getW(r);
  setOutput(tanh(s) * getXAtOutCoords());
}"""
WRITTEN_GRADIENT = """
#pragma gradient X
void main() {
  float s = 0.0;
  for (int r = 0; r < R; r++) s += getDy(r, getOutputCoords().y);
  setOutput(s * getXAtOutCoords());
}
#pragma gradient W
void main() {
  float s = 0.0;
  for (int r = 0; r < R; r++) for (int c = 0; c < C; c++) s += getDy(r, c) * getResult(r, c);
  setOutput(s * getWAtOutCoords());
}"""
LOOK_UP = """#pragma signature X[..., R, C], Row[..., R] -> [..., R, C]
void main() {
  float s = 0.0;
  for (int r = 0; r < R; r++) s += getX(int(getRow(r)), getOutputCoords().y);
  setOutput(s * getXAtOutCoords());
}"""


def exported(source, inputs, most_held):
    with options.using(replace(EAGER, most_held=most_held)):
        return imported(to_cupy_source(pg.Kernel(source), *inputs))


def assert_as_on_the_cpu(cupy, module, source, inputs):
    with options.using(UNSPLIT):
        output, *gradients = value_and_gradients(pg.Kernel(source), inputs, "cpu", {})
    assert_close(cupy.asnumpy(module.forward(*inputs)), output)
    dy = np.random.default_rng(5).standard_normal(output.shape).astype(output.dtype)
    for actual, expected in zip(module.backward(*inputs, dy), gradients, strict=True):
        assert_close(cupy.asnumpy(actual), expected)


@pytest.mark.parametrize("source", [TANH_OF_A_SUM, TANH_OF_A_SUM + WRITTEN_GRADIENT])
def test_any_batch_goes_through_the_stages(cupy, source):
    module = exported(source, [noise(24, 5), noise(24)], most_held=32 * 24 * 5)
    parts = [*module._op._forward, *module._op._backward]
    sizes = {each.stages.slices[0].size for each in parts}
    assert all(each.fewest_items < each.stages.slices[0].size for each in parts)
    # Padded, in whole slices, and in slices that overlap.
    for batch in (), (0,), *(b for n in sizes for b in [(n - 1,), (2, n), (2 * n + 1,)]):
        assert_as_on_the_cpu(cupy, module, source, [noise(*batch, 24, 5), noise(24, seed=1)])


@pytest.mark.parametrize(("name", "index"), [("X", "at.x, at.y"), ("W", "at.x")])
def test_a_hand_written_adjoint_adds_once_for_each_item(cupy, name, index):
    source = f"""{TANH_OF_A_SUM}
    #pragma adjoint {name}
    void main() {{
      ivec2 at = getOutputCoords();
      float s = 1.0;
      for (int r = 0; r < R; r++) s += getDy(r, at.y);
      addGrad{name}({index}, s);
    }}"""
    module = exported(source, [noise(3, 24, 5), noise(24)], most_held=4 * 24 * 5)
    assert all(each.stages for each in module._op._backward)
    for items in 1, 3, 5, 6:
        assert_as_on_the_cpu(cupy, module, source, [noise(items, 24, 5), noise(24, seed=1)])


def test_a_batch_that_is_mostly_padding_runs_unsplit(shim):
    x, w = noise(256, 24, 5), noise(24)
    module = exported(TANH_OF_A_SUM, [x, w], most_held=8 * x.size)
    outputs = [shim.asnumpy(module.forward(x[:1], w))]
    assert len(shim.launches) == 1
    outputs.append(shim.asnumpy(module.forward(x, w))[:1])
    assert len(shim.launches) > 2
    np.testing.assert_array_equal(*outputs)


def test_large_stages_are_taken_in_slices(cupy):
    inputs = [noise(37, 6), noise(37, 6, seed=1)]
    module = exported(PAIRS, inputs, most_held=64)
    assert module._op._forward[0].stages.slices
    assert_as_on_the_cpu(cupy, module, PAIRS, inputs)


def test_stages_give_the_error_of_the_first_element_at_fault(cupy):
    x, rows = noise(6, 24, 5), np.tile(np.arange(24), (6, 1))
    module = exported(LOOK_UP, [x, rows], most_held=32 * 24 * 5)
    assert module._op._forward[0].stages.failures
    assert_close(cupy.asnumpy(output := module.forward(x, rows)), x * x.sum(1, keepdims=True))
    rows[5, 3], rows[4, 7] = -1, 24
    error = r"line 4, .* X is out of range at \[24, 0\] \(first at output element \[4, 0, 0\]\)"
    with pytest.raises(IndexError, match=error):
        module.forward(x, rows)
    with pytest.raises(IndexError, match=error):
        module.backward(x, rows, x, output)
