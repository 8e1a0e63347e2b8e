"""The launch code and an exported module, through real CuPy. Our own kernels give values here."""

from contextlib import nullcontext
from types import SimpleNamespace
from unittest import mock

import cupy
import numpy as np
import pytest

import playground as pg
from cuda.both import assert_close, on_gpu, value_and_gradients
from cuda.real_cupy.mocked import gpu, with_capability
from cuda.test_export import imported
from export.optional import framework
from gallery_inputs import gallery_inputs
from playground.compiler.codegen.cuda import launching
from playground.export import to_cupy_source
from support import ENDLESS, SQUARE_AND_ADD, noise

LOOK_UP = pg.Kernel(
    """#pragma signature X[N] -> [N]
    uniform int shift = 0; uniform float gain = 1.0; uniform bool negates = false;
    void main() { setOutput((negates ? -gain : gain) * getX(getOutputCoords() + shift)); }"""
)
BINS = pg.Kernel(
    """#pragma signature X[N], int Key[N] -> Doubled[N], Totals[7]
    #pragma output Doubled
    void main() { setOutput(2.0 * getXAtOutCoords()); }
    #pragma output Totals over [N]
    void main() { addOutput(getKeyAtOutCoords(), getXAtOutCoords()); }"""
)
SHARES_A_WEIGHT = pg.Kernel(
    """#pragma signature X[..., N], W[] -> [..., N]
    void main() { setOutput(getXAtOutCoords() * getW()); }
    #pragma adjoint W
    void main() { addGradW(getDyAtOutCoords() * getXAtOutCoords()); }"""
)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_uniforms_arrive_at_their_widths(dtype):
    x = noise(300, dtype=dtype)
    output = LOOK_UP(*on_gpu(x), gain=0.1, negates=True)
    np.testing.assert_array_equal(output, -(dtype(0.1) * x), strict=True)


def test_many_uniforms_arrive_in_an_array():
    count = launching.MOST_UNIFORMS_BY_VALUE + 1
    source = f"uniform float u[{count}]; void main() {{ setOutput(u[getOutputCoords()]); }}"
    with pg.device("cuda"):
        output = pg.Kernel(source, f"-> [{count}]")(u=list(range(count)))
    assert output.numpy().tolist() == list(range(count))


def test_a_failed_access_is_reported():
    x, said = noise(300), []
    for given in (x, *on_gpu(x)):
        with pytest.raises(pg.OutOfBoundsError) as caught:
            LOOK_UP(given, shift=7)
        said.append(str(caught.value))
    assert said[0] == said[1]


def test_an_endless_kernel_is_stopped():
    with pg.time_limit(0.05), pytest.raises(pg.TimeLimitError):
        pg.Kernel(ENDLESS)(*on_gpu([1]))


@pytest.mark.parametrize("handle", [0, 0x57], ids=["default", "other"])
def test_launches_go_to_pytorchs_stream(handle):
    torch = framework("torch")
    from playground.export import torch_arrays

    stream = SimpleNamespace(cuda_stream=handle)
    with (
        mock.patch.multiple(torch.cuda, current_stream=lambda _: stream, device=nullcontext),
        torch_arrays.sharing(torch.device("cuda", 0)),
    ):
        LOOK_UP(*on_gpu(noise(300)))
    LOOK_UP(*on_gpu(noise(300)))
    assert gpu.streams[-2:] == [handle, 0]


def test_a_kernel_and_its_gradient():
    (x,) = on_gpu([1, 2, 3])
    results = pg.value_and_grad(pg.Kernel(SQUARE_AND_ADD))(x, dy=x)
    assert [each.numpy().tolist() for each in results] == [[2, 6, 12], [3, 10, 21]]


@pytest.mark.parametrize("name", ["softmax", "running_product", "matmul"])
def test_stages_and_scratch_memory(name):
    """CuPy's own kernels may sum and copy the gradients, so those have only their shapes."""
    kernel, (inputs, sizes) = pg.gallery.load(name), gallery_inputs(name)
    actual, expected = (
        value_and_gradients(kernel, inputs, each, sizes) for each in ("cuda", "cpu")
    )
    assert_close(actual[0], expected[0])
    assert [(x.shape, x.dtype) for x in actual] == [(x.shape, x.dtype) for x in expected]


def test_an_exported_module():
    x = noise(300)
    module = imported(to_cupy_source(LOOK_UP, x))
    np.testing.assert_array_equal(module.forward(cupy.asarray(x), gain=2).get(), 2 * x)
    (gradient,) = module.backward(x, x, gain=3)
    np.testing.assert_array_equal(gradient.get(), 3 * x)
    with pytest.raises(IndexError, match=r"out of range at \[300\]"):
        module.forward(x, shift=1)


@pytest.mark.parametrize("rows", [0, 3, 70])
def test_an_exported_module_on_other_batches_and_views(rows):
    module = imported(to_cupy_source(pg.gallery.load("rms_norm"), noise(64, 300), noise(300)))
    x, weight = cupy.asarray(noise(300, rows)).T, cupy.asarray(noise(300))
    results = module.forward(x, weight), *module.backward(x, weight, x)
    assert [(type(each), each.shape, each.dtype) for each in results] == [
        (cupy.ndarray, each.shape, np.float32) for each in (x, x, weight)
    ]


def test_an_exported_module_with_named_outputs_and_a_scatter():
    x, keys = noise(300), np.arange(300, dtype=np.int32) % 7
    module = imported(to_cupy_source(BINS, x, keys))
    doubled, totals = module.forward(x, keys)
    np.testing.assert_array_equal(doubled.get(), 2 * x)
    gradient, none = module.backward(x, keys, (doubled, totals))
    assert (totals.shape, totals.dtype, gradient.shape, none) == ((7,), np.float32, x.shape, None)


def test_cupy_takes_a_raw_kernels_arguments():
    """It refuses what it cannot pack, as it does the last call's tuple. The mock runs nothing."""
    code = "template <int N> __global__ void k(float* y, int* none, half a, float3 b, bool c) {}"
    y = cupy.asarray(noise(8))
    pg.RawKernel(code, "k<2>", ("-DA",))((2,), (3, 4), (y, None, 1, (1, 2, 3), True), shared_mem=8)
    only_for_gpus = '__global__ void k(float* y, float3 b) { asm("trap;"); }'
    with pytest.raises(TypeError, match="Unsupported type"):
        pg.RawKernel(only_for_gpus, "k")((1,), (1,), (y, (1, 2, 3)))


def test_a_card_before_turing_is_told_to_use_cuda_12():
    with with_capability(7, 0):
        if cupy.cuda.nvrtc.getVersion() < (13, 0):
            pg.device("cuda")
        else:
            with pytest.raises(RuntimeError, match=r"sm_70.*kernel-playground\[cuda12\]"):
                pg.device("cuda")
    with with_capability(7, 5):
        pg.device("cuda")


def test_a_card_before_pascal_is_told_what_it_cannot_add():
    x, w = noise(9, 90), noise()
    module = imported(to_cupy_source(SHARES_A_WEIGHT, x, w))
    inputs = [each._operand() for each in on_gpu(x, w)]
    cuda_12 = mock.patch("cupy.cuda.nvrtc.getVersion", return_value=(12, 9))
    with with_capability(5, 2), cuda_12:
        with pytest.raises(RuntimeError, match=r"atomicAdd\(double\).*sm_60.*is sm_52"):
            pg.grad(SHARES_A_WEIGHT, 1)(*inputs)
        with pytest.raises(RuntimeError, match=r"sm_60.*is sm_52"):
            module.backward(x, w, x)
