"""`pg.RawKernel`, as its users call it."""

import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest

import playground as pg
from cuda_c.kernels import CASES
from ops import stand_in
from playground.compiler.runtime.printing import formatted

SCALE = """
__global__ void scale(float* y, const float* x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x ? a * x[i] : a;
}
"""
TYPED = """
struct Step { char sign; double size; int2 range; };
__global__ void typed(float4* y, const half* x, Step step, half a, unsigned long long big) {
  y[1] = make_float4(step.sign * step.size, step.range.y, __half2float(x[1]) * (float)a, big % 10);
}
"""
scale = pg.RawKernel(SCALE, "scale")


def floats(*shape):
    return np.ones(shape, np.float32)


def test_arrays_are_written_in_place_and_it_pickles():
    case = CASES["tree_sum"]
    arguments, kernel = (
        case.arguments(),
        pickle.loads(pickle.dumps(pg.RawKernel(case.code, case.name))),
    )
    kernel(case.grid, case.block, tuple(arguments.values()), shared_mem=case.shared_bytes)
    case.check(arguments)
    assert pickle.loads(pickle.dumps(kernel)).code == case.code


def test_none_is_a_null_pointer_and_inputs_may_be_read_only():
    y, x = floats(3), floats(3)
    x.flags.writeable = False
    scale((1,), (8,), (y, x, np.float64(2), np.int64(3)))
    scale((1,), (8,), (y, None, 5, 1))
    assert y.tolist() == [5, 2, 2]
    with pytest.raises(pg.OutOfBoundsError, match="null pointer"):
        scale((1,), (8,), (None, x, 5, 1))


STEP = np.dtype([("sign", "i1"), ("size", "f8"), ("range", "i4", 2)], align=True)


@pytest.mark.parametrize("step", [(-1, 0.5, (3, 4)), np.array([(-1, 0.5, (3, 4))], STEP)])
def test_structs_vectors_halves_and_wide_ints(step):
    y = np.zeros(8, np.float32)
    pg.RawKernel(TYPED, "typed")((1,), (1,), (y, np.float16([1, 3]), step, 1.0001, 2**64 - 1))
    assert y.tolist() == [0, 0, 0, 0, -0.5, 4, 3, 5]


@pytest.mark.parametrize(
    ("args", "error", "words"),
    [
        (
            (floats(4), floats(4), 1.0),
            TypeError,
            "takes 4 arguments, but got 3; there is none for n",
        ),
        ((floats(4), np.ones(4), 1.0, 4), TypeError, r"\*x' takes an array of float32, .* float64"),
        ((floats(4), np.ones(4, ">f4"), 1.0, 4), TypeError, r"\*x' takes an array of float32"),
        ((floats(4, 2).T, floats(4), 1.0, 4), ValueError, r"\*y' takes a C-contiguous .* \(4, 8\)"),
        ((np.frombuffer(bytes(16), "f4"), None, 1.0, 4), ValueError, "writes to y, .* read-only"),
        ((floats(4), pg.ones(4), 1.0, 4), TypeError, r"\*x' got a Tensor"),
        ((floats(4), [1.0], 1.0, 4), TypeError, r"\*x' takes a NumPy or CuPy array, .* list"),
        ((floats(4), None, floats(4), 4), TypeError, "'float a' takes a number, but got an array"),
        ((floats(4), None, None, 4), TypeError, "'float a' takes a number"),
        ((floats(4), None, 1.0, 4.0), TypeError, "'int n' takes a whole number"),
        ((floats(4), None, 1.0, 2**31), OverflowError, "'int n' takes -2,147,483,648 to"),
    ],
)
def test_a_bad_argument_is_named(args, error, words):
    with pytest.raises(error, match=words):
        scale((1,), (4,), args)


@pytest.mark.parametrize(
    ("grid", "block", "shared", "words"),
    [
        ((1,), (33, 32), 0, "1,056 threads is past a GPU's limit of 1,024"),
        ((1,), (1, 1, 65), 0, "blockDim.z is 65, but a GPU takes from 1 to 64"),
        ((1, 65536), (1,), 0, "gridDim.y is 65,536"),
        ((0,), (1,), 0, "gridDim.x is 0"),
        ((1,), (512,), 0, "__launch_bounds__ of 256"),
        ((1,), (1,), 48 * 1024, r"49,156 bytes of shared memory \(4 static .* limit of 49,152"),
        ((1,), (1,), -1, "cannot have -1 bytes"),
    ],
)
def test_what_a_gpu_refuses_is_refused(grid, block, shared, words):
    code = "__global__ void __launch_bounds__(256) k() { __shared__ int s; s = 1; }"
    with pytest.raises(ValueError, match=words):
        pg.RawKernel(code, "k")(grid, block, (), shared_mem=shared)


def test_more_shared_memory_can_be_asked_for():
    code = "__global__ void k(int* y) { extern __shared__ int s[]; s[19999] = 7; *y = s[19999]; }"
    kernel, y = pg.RawKernel(code, "k"), np.zeros(1, np.int32)
    kernel.max_dynamic_shared_size_bytes = 80000
    kernel((1,), (1,), (y,), shared_mem=80000)
    assert y[0] == 7


def test_printf_keeps_its_order_and_its_limit_and_outlives_a_failure(capsys):
    code = """__global__ void k(int n) { int t = threadIdx.x;
      if (t % 31 == 0) printf("%s %d:%02u %.1f\\n", "at", blockIdx.x, t, t / -2.0f);
      assert(blockIdx.x < n); }"""
    kernel = pg.RawKernel(code, "k")
    with pytest.raises(pg.KernelError, match="block 1"):
        kernel((9,), (32,), (1,))
    assert capsys.readouterr().out == "at 0:00 -0.0\nat 0:31 -15.5\nat 1:00 -0.0\nat 1:31 -15.5\n"
    kernel((5000,), (1,), (5000,))
    *lines, last = capsys.readouterr().out.splitlines()
    assert lines == [f"at {block}:00 -0.0" for block in range(4096)]
    assert last.startswith("[printf: the last 904 of 5,000 calls are left out")


@pytest.mark.parametrize(
    ("template", "values", "text"),
    [
        ("%u %x %hhd %llu", (-1, -2, 200, -1), "4294967295 fffffffe -56 18446744073709551615"),
        ("%-4d|%+.3d|%*d|%c%%", (1, 2, 3, 4, 65), "1   |+002|  4|A%"),
        ("%#o %#x %#x", (8, 255, 0), "010 0xff 0"),
        ("%e %g %05f %a", (1.5, 1e-5, float("inf"), 3.0), "1.500000e+00 1e-05   inf 0x1.8p+1"),
        ("%d %d %y", (1,), "1 %d %y"),
    ],
)
def test_printf_formats_as_c_does(template, values, text):
    assert formatted(template, values) == text


@pytest.fixture
def launches(monkeypatch):
    """What CuPy is asked to build and to launch."""
    cupy, made = stand_in.new_cupy(), []

    def raw_module(*, code, options, name_expressions):
        def get_function(name):
            assert name in name_expressions
            return lambda *given, shared_mem, stream: made.append(
                (code, options, *given, shared_mem)
            )

        return SimpleNamespace(get_function=get_function)

    cupy.RawModule = raw_module
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    return made


def test_on_cupy_arrays_the_users_text_goes_to_cupy(launches):
    y, x = stand_in.DeviceArray(floats(8)), stand_in.DeviceArray(np.float16([1, 3]))
    kernel = pg.RawKernel(TYPED, "typed", ("-DA=1",))
    kernel((2,), (3, 4), (y, None, (-1, 0.5, (3, 4)), 2, 7), shared_mem=8)
    ((*launch, (first, null, step, half, big), shared),) = launches
    assert (*launch, shared) == (TYPED, ("-DA=1",), (2, 1, 1), (3, 4, 1), 8)
    assert (first is y, null, type(half), half, type(big), big) == (
        True,
        None,
        np.float16,
        2,
        np.uint64,
        7,
    )
    assert step.view(STEP) == np.array([(-1, 0.5, (3, 4))], STEP)
    with pytest.raises(ValueError, match=r"\*y' got a NumPy array"):
        kernel((1,), (1,), (floats(8), x, (1, 1, 1, 1), 2, 7))


def test_what_only_a_gpu_runs_goes_to_cupy_too(launches):
    code = '__global__ void k(float* y, int n) { asm volatile("trap;"); }'
    kernel, y = pg.RawKernel(code, "k"), stand_in.DeviceArray(floats(8))
    kernel((1,), (1,), (y, np.int32(1)))
    assert launches[0][0] == code
    with pytest.raises(TypeError, match="NumPy scalars"):
        kernel((1,), (1,), (y, 1))
