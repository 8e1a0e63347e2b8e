"""Grids, scratch memory and batches, at the sizes where each takes another path."""

import numpy as np
import pytest

import playground as pg
from cuda.both import assert_as_on_the_cpu, assert_close, on_gpu
from playground.compiler import limits
from playground.compiler.codegen.cuda import launching
from support import SQUARE_AND_ADD, noise

pytestmark = pytest.mark.usefixtures("cupy")

SORT = """void main() {
  float sorted[N];
  bool is_set[N];
  for (int i = 0; i < N; i++) {
    int j = i;
    for (; j > 0 && is_set[j - 1] && sorted[j - 1] > getX(i); j--) sorted[j] = sorted[j - 1];
    sorted[j] = getX(i);
    is_set[i] = true;
  }
  setOutput(sorted[getOutputCoords()]);
}"""


@pytest.mark.parametrize("rows", [0, 1, 170, 171, 700])
def test_every_element_is_covered(rows):
    kernel = pg.Kernel(
        "void main() { setOutput(getX(getOutputCoords()) * getWAtOutCoords() + getS()); }",
        "X[..., C], W[C], S[] -> [..., C]",
    )
    assert_as_on_the_cpu(kernel, noise(rows, 3), noise(3), noise())


def test_broadcast_inputs():
    kernel = pg.Kernel("void main() { setOutput(getXAtOutCoords() * getYAtOutCoords()); }", "X, Y")
    assert_as_on_the_cpu(kernel, noise(4, 1, 70), noise(5, 1))


def test_a_small_grid_strides_over_the_output(monkeypatch):
    monkeypatch.setattr(launching, "_MOST_GUARDED_THREADS", 200)
    assert_as_on_the_cpu(pg.gallery.load("softmax"), noise(20, 300))


@pytest.mark.parametrize("name", ["softmax", "rms_norm"])
@pytest.mark.parametrize("length", [9, 300])
def test_work_that_a_row_shares(name, length):
    inputs = [noise(2, 3, length), noise(length, seed=1)][: 1 + (name == "rms_norm")]
    assert_as_on_the_cpu(pg.gallery.load(name), *inputs)


def test_extremes_and_sums_of_ints():
    kernel = pg.Kernel(
        """void main() {
          float sum = 5.0, least = getX(0), most = -1.0;
          int hash = 7;
          for (int c = 1; c < C; c++) sum -= getX(c) * getX(c);  // floats are added in order
          for (int c = 1; c < C; c++) {
            least = min(least, getX(c));
            hash += c * 123456789;
          }
          for (int c = 0; c < C; c++) if (getX(c) > most) most = getX(c);
          setOutput(getXAtOutCoords() * sum + least * most + float(hash % 9));
        }""",
        "X[..., C] -> [..., C]",
    )
    x = noise(3, 70)
    x[1, [4, 69]] = 9  # a tie, which takes the gradient along another path
    assert_as_on_the_cpu(kernel, x)


def test_arrays_too_large_for_local_memory():
    kernel, x = pg.Kernel(SORT, "X[..., N] -> [..., N]"), noise(1, 260)
    assert "scratch.take<float>(260)" in kernel.emit("cuda", x)
    np.testing.assert_array_equal(kernel(*on_gpu(x)), np.sort(x))
    assert_as_on_the_cpu(kernel, x)


def test_fewer_threads_run_when_memory_is_short(shim):
    kernel, x = pg.gallery.load("running_product"), 1 + noise(3, 200) / 50
    shim.free_bytes = 20_000
    assert_as_on_the_cpu(kernel, x)
    assert shim.launches[-1].threads < 8
    shim.free_bytes = 3000
    with pytest.raises(MemoryError):
        pg.grad(kernel)(*on_gpu(x))


def test_views_and_other_dtypes():
    kernel = pg.Kernel("void main() { setOutput(getXAtOutCoords() - getYAtOutCoords()); }", "X, Y")
    x, y = noise(6, 4), np.arange(2, dtype=np.int32)
    (on_device,) = on_gpu(x)
    np.testing.assert_array_equal(
        kernel(on_device.T[::-1, 1::3], y), x.T[::-1, 1::3] - y.astype("f")
    )
    with pytest.raises(ValueError, match="holds 16777217"):
        kernel(on_device, np.array(2**24 + 1))


def test_a_hand_written_gradient_is_summed_over_the_batch():
    kernel = pg.Kernel(
        "void main() { setOutput(getXAtOutCoords() * getS()); }",
        "X[...], S[] -> [...]",
        gradients={"S": "void main() { setOutput(getDy() * getX()); }"},
    )
    assert_as_on_the_cpu(kernel, noise(3, 5), noise(seed=1))


@pytest.mark.parametrize("dtype", ["float32", "int32", "bool"])
def test_a_program(dtype):
    program, x = pg.Program(["X"], [5], SQUARE_AND_ADD), [0, 0.5, -3.5, np.nan, 1e10]
    output = pg.compile_and_run(program, on_gpu(x), output_dtype=dtype)
    assert (output.device, output.dtype) == ("cuda", dtype)
    np.testing.assert_array_equal(output, pg.compile_and_run(program, [x], output_dtype=dtype))


def test_ops_and_kernels_leave_data_on_the_device(shim):
    kernel, x, w = pg.gallery.load("rms_norm"), noise(4, 9), noise(9, 9)

    def loss(x, w):
        return pg.sum(pg.tanh(kernel(x @ w, w[0]))[:, pg.argmax(x, axis=1)])

    expected = pg.grad(loss, (0, 1))(pg.tensor(x), pg.tensor(w))
    for each in (loss, pg.function(loss)):
        gradients = pg.grad(each, (0, 1))(*on_gpu(x, w))
        assert shim.downloads == 0
        assert_close(gradients[1], expected[1])
        shim.downloads = 0


def test_the_checker_and_the_tracer():
    (x,) = on_gpu(noise(7))
    assert pg.check_gradients(pg.Kernel(SQUARE_AND_ADD), x).ok
    wrong = pg.Kernel(SQUARE_AND_ADD, gradients={"X": "void main() { setOutput(1.0); }"})
    assert not pg.check_gradients(wrong, x).ok
    assert wrong.trace(3, x).output == wrong(x).numpy()[3]


def test_positions_fit_in_32_bits():
    """Also a whole grid past the end."""
    assert 2 * limits.TENSOR_ELEMENTS + launching._MOST_GUARDED_THREADS < 2**32


def test_the_largest_tensor(real_gpu, cupy):
    if cupy.cuda.Device().mem_info[0] < 16 * limits.TENSOR_ELEMENTS:
        pytest.skip("needs more of the GPU's memory")
    source = "void main() { setOutput(getOutputCoords() % 1021); }"
    with pg.device("cuda"):
        x = pg.Kernel(source, "-> [N]")(N=limits.TENSOR_ELEMENTS)
    tail = np.arange(limits.TENSOR_ELEMENTS - 2000, limits.TENSOR_ELEMENTS) % 1021
    np.testing.assert_array_equal(pg.Kernel(SQUARE_AND_ADD)(x)[-2000:], tail * tail + tail)
    cupy.get_default_memory_pool().free_all_blocks()
