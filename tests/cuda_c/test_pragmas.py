"""CUDA C with pragmas, as a `Kernel`: its launches, its tensors and its files."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from cuda_c.ops import CHAIN, NORM, W, X, assert_close, chain, norm, random
from playground import export

REPORT = """
#include <cstdio>
#define TILE (1 << 2)
#define CEIL_DIV(a, b) (((a) + (b) - 1) / (b))
constexpr int kWarp = 32;
inline int twice(int n) { return 2 * n; }
typedef double wide;
template <int K, typename T> __global__ void report(double* y, const float* x, T value) {
  if (threadIdx.x + threadIdx.y + blockIdx.x + blockIdx.y) return;
  y[0] = gridDim.x, y[1] = gridDim.y, y[2] = blockDim.x, y[3] = blockDim.y;
  y[4] = x ? x[0] : -1, y[5] = value, y[6] = K;
}
int main() { report<1><<<1, 1>>>(cudaMissing(), 0, 0); }
"""
COPY = "__global__ void copy({0}* y, const {0}* x) {{ y[threadIdx.x] = x[threadIdx.x]; }}"
FLOATS = COPY.format("float")


def op(signature, *launches, code=FLOATS):
    lines = [f"#pragma signature {signature}", *(f"#pragma launch {each}" for each in launches)]
    return pg.Kernel("\n".join([*lines, code]))


def copying(type_):
    return op("x[N] -> y[N]", "copy<<<1, N>>>(y, x)", code=COPY.format(type_))


def test_it_runs_and_says_what_it_is():
    k = pg.Kernel(NORM)
    assert (k.source, k.inputs, k.outputs) == (NORM, ("x", "w"), ("y", "rstd"))
    assert (k.uniforms, repr(k)) == (("epsilon",), "Kernel(x[N, C], w[C] -> y[N, C], rstd[N])")
    assert_close(k(X, w=W, epsilon=0.1), norm(pg.tensor(X), W, 0.1))
    assert_close(pg.function(k)(X, W, epsilon=0.5), norm(pg.tensor(X), W, 0.5))
    assert_close(pickle.loads(pickle.dumps(k))(X, W, epsilon=0.1), norm(pg.tensor(X), W, 0.1))
    assert k.emit("cuda", X, W, epsilon=0.1) == NORM
    with pytest.raises(TypeError, match="needs a value for epsilon"):
        k(X, W)


def test_with_float64_inputs_float_is_double():
    x = random(5, 6, dtype=np.float64)
    y, _ = pg.Kernel(NORM)(x, W, epsilon=0.1)
    np.testing.assert_allclose(y.numpy(), norm(pg.tensor(x), W, 0.1)[0].numpy(), rtol=1e-13)


@pytest.mark.parametrize(
    ("launch", "named", "expected"),
    [
        (
            "report<TILE, int><<<dim3(CEIL_DIV(N, TILE), 2), twice(kWarp)>>>(y, x, -N / 4);",
            {},
            [3, 2, 64, 1, 0, -2, 4],
        ),
        (
            "report<1, float> <<<N >> 2, {4, 2}, 0, 0>>> (y, /**/ nullptr, \\\n 1.0f / 4) // .",
            {},
            [2, 1, 4, 2, -1, 0.25, 1],
        ),
        (
            "report<1, size_t><<<min(N, blocks), 1>>>(y, &x[N - 1], 0u - 1 + sizeof(wide) * max)",
            {"blocks": 3, "max": 2**33},
            [3, 1, 1, 1, 9, 2**32 - 1 + 2**36, 1],
        ),
        (
            "report<max(N / 4, 1), double><<<1, 1>>>(y, (float*)(x + TILE + 1), gamma)",
            {"gamma": 0.1},
            [1, 1, 1, 1, 5, 0.1, 2],
        ),
    ],
)
def test_a_launch_is_read_as_host_code(launch, named, expected):
    k = op("x[N] -> y[7]", launch, code=REPORT)
    assert k.uniforms == tuple(named)
    assert k(np.arange(10, dtype=np.float32), **named).numpy().tolist() == expected


def test_a_signature_may_use_the_files_macros_and_constants():
    signature = "in[N, TILE] -> out[CEIL_DIV(N, kWarp) + M, TILE]"
    k = op(signature, "copy<<<1, 4>>>(out, in)", code=REPORT + FLOATS)
    assert k(random(33, 4), M=1).shape == (3, 4)
    with pytest.raises(pg.CompileError, match="it must be 4"):
        k(random(33, 5), M=1)


def test_a_keyword_has_its_parameters_type():
    code = """__global__ void k(float* y, char small, int2 pair, float2 made) {
      y[0] = small, y[1] = pair.y, y[2] = made.y;
    }"""
    k = op("-> y[3]", "k<<<1, 1>>>(y, small, pair, make_float2(1, 2 * s))", code=code)
    assert k(small=-3, pair=(1, 2), s=0.25).numpy().tolist() == [-3, 2, 0.5]
    with pytest.raises(TypeError, match="small is int"):
        k(small=0.5, pair=(1, 2), s=1)
    with pytest.raises(OverflowError, match="-128 to 127"):
        k(small=300, pair=(1, 2), s=1)


def test_launches_run_in_order_on_copies():
    x, out = pg.tensor(random(4)), pg.tensor(random(4, seed=1))
    assert_close(pg.Kernel(CHAIN)(x, out, by=3), chain(x, out, 3))
    k = op("x[N] -> y[N]", "copy<<<1, 2>>>(x, x + 2)", "copy<<<1, 3>>>(y, x)")
    assert_close([k(x), x, out], [[*random(4)[[2, 3, 2]], 0], random(4), random(4, seed=1)])


def test_leading_axes_are_launched_one_by_one_and_empty_tensors_not_at_all():
    k, x = pg.Kernel(NORM, "x[..., N, C], w[C] -> y[..., N, C], rstd[..., N]"), random(2, 3, 5, 6)
    assert_close(pg.Kernel(k.source)(x, W, epsilon=0.1), norm(pg.tensor(x), W, 0.1))
    assert k(x[:, :, :0], W, epsilon=0.1)[0].shape == (2, 3, 0, 6)
    assert k(x[:0], W, epsilon=0.1)[1].shape == (0, 3, 5)


@pytest.mark.parametrize(
    ("type_", "given", "dtype", "expected"),
    [
        ("double", [0.1, 2], "float64", [0.1, 2]),
        ("half", [0.1, 1e6], "float32", [0.0999755859375, np.inf]),
        ("__nv_bfloat16", [1 + 2**-8, 1 + 3 * 2**-8], "float32", [1, 1 + 2**-6]),
        ("unsigned char", [0, 255], "int32", [0, 255]),
        ("unsigned", [1, 2**32 - 1], "int64", [1, 2**32 - 1]),
        ("long long", [-1, 2**60 + 1], "int64", [-1, 2**60 + 1]),
        ("bool", [True, False], "bool", [True, False]),
    ],
)
def test_a_pointers_type_gives_the_dtype(type_, given, dtype, expected):
    y = copying(type_)(given)
    assert (y.dtype, y.numpy().tolist()) == (dtype, expected)


def test_a_vector_views_floats():
    launch = "copy<<<1, N / 4 - 1>>>(reinterpret_cast<float4*>(y), x + skip)"
    k, x = op("x[N] -> y[N]", launch, code=COPY.format("float4")), random(8)
    assert_close([k(x, skip=4)], [[*x[4:], 0, 0, 0, 0]])
    with pytest.raises(pg.CompileError, match="multiple of 4"):
        k(x, skip=2)
    with pytest.raises(pg.CompileError, match="element -4 of x"):
        k(x, skip=-4)


def test_values_that_a_pointer_cannot_hold_are_refused():
    with pytest.raises(ValueError, match="x holds -1, which uint8 cannot"):
        copying("unsigned char")([1, -1])
    with pytest.raises(TypeError, match="x is declared uint8, but got float"):
        copying("unsigned char")([1.5])
    with pytest.raises(ValueError, match="x holds 16777217"):
        copying("float")(np.array([2**24 + 1]))


def test_faults_of_a_run_name_their_line():
    with pytest.raises(pg.CompileError, match=r"line 2.*2,000 threads"):
        copying("float")(random(2000))
    with pytest.raises(pg.CompileError, match=r"gridDim\.x is 0"):
        op("x[N] -> y[N]", "copy<<<N / 256, 256>>>(y, x)")(W)
    with pytest.raises(pg.OutOfBoundsError, match="line 3"):
        op("x[N] -> y[N]", "copy<<<1, N + 1>>>(y, x)")(W)
    with pytest.raises(pg.HazardError, match="line 3"):
        op("x[N] -> y[N]", "copy<<<1, N>>>(y, x)", code=FLOATS.replace("y[threadIdx.x]", "y[0]"))(W)


@pytest.mark.parametrize(
    ("signature", "launch", "message"),
    [
        ("x[N] -> y[N]", "copy(y, x)", "line 2.*write one launch"),
        ("x[N] -> y[N]", "copy<<<1>>>(y, x)", "the grid, the block"),
        ("x[N] -> y[N]", "copy<<<(1, N>>>(y, x)", "never closed"),
        ("x[N] -> y[N]", "cpy<<<1, N>>>(y, x)", "line 2, column 16.*no __global__ function 'cpy'"),
        ("x[N] -> y[N]", "copy<<<1, N>>>(y)", "takes 2 arguments, but got 1"),
        ("xs[N] -> y[N]", "copy<<<1, N>>>(y, Xs)", "did you mean 'xs'"),
        ("x[N] -> y[N]", "copy<<<1, N>>>(y, (float4*)x + 1)", "takes a tensor of the signature"),
        ("x[N] -> y[N]", "copy<<<1, N +>>>(y, x)", "line 2, column 26: expected expression"),
        ("x[N] -> y[N]", "copy<<<1, x>>>(y, x)", "x is a tensor"),
        ("x[N] -> y[N]", "copy<<<1, N>>>(y, grad(x))", "only '#pragma backward'"),
        ("x[N] -> y[N], z[N]", "copy<<<1, N>>>(y, x)", "takes the output z"),
        pytest.param("x[N] -> y[N]", "(" * 30_000, "past the limit", id="long"),
        ("x[N] -> [N]", "copy<<<1, N>>>(y, x)", "name each output"),
        ("x[N], x[N] -> y[N]", "copy<<<1, N>>>(y, x)", "named twice"),
        ("int x[N] -> y[N]", "copy<<<1, N>>>(y, x)", "x is float32"),
        ("x[N] -> y[N]", "copy<<<1, N>>>(y, x)\n#pragma backwards k<<<1, 1>>>()", "'backward'"),
        ("x[N] -> y[N]", "copy<<<1, N>>>(y, x)\n#pragma gradient x", "is for GLSL"),
        ("x[N] -> y[N]", "copy<<<1, N>>>(y, x)\n#pragma format 3", "a later one"),
    ],
)
def test_a_wrong_pragma_is_refused_at_once(signature, launch, message):
    with pytest.raises(pg.CompileError, match=message):
        op(signature, launch)


def test_what_launches_cannot_share_is_refused():
    ints = COPY.format("int").replace("copy", "ints")
    with pytest.raises(pg.CompileError, match="x has one dtype"):
        op("x[N] -> y[N]", "copy<<<1, N>>>(y, x)", "ints<<<1, N>>>(x, x)", code=FLOATS + ints)
    code = "__device__ float kept; __global__ void k(float* y) { *y = kept; kept = 1; }"
    with pytest.raises(pg.CompileError, match="'kept' cannot carry a value"):
        op("-> y[]", "k<<<1, 1>>>(y)", "k<<<1, 1>>>(y)", code=code)
    with pytest.raises(pg.CompileError, match="starts as a copy"):
        op("x[N] -> x[N + 1]", "copy<<<1, N>>>(x, x)")(W)


def test_pragmas_that_are_left_out_do_not_count():
    others = "#if 0\n#pragma launch gone<<<1, 1>>>()\n#endif\n/*\n#pragma launch a<<<1, 1>>>()\n*/"
    k = op("x[N] -> y[N]", "copy<<<1, N>>>(y, x)", code=f"#pragma once\n{others}\n{FLOATS}")
    assert_close([k(W)], [W])


def test_valid_glsl_is_never_taken_for_cuda():
    text = "#define __global__\n#pragma launch k<<<1, 1>>>(x)\n__global__ void main() { %s }"
    assert pg.Kernel(text % "setOutput(2.0 * getXAtOutCoords());")([1.0]).item() == 2


def test_cuda_without_pragmas_is_told_what_to_add():
    code = (
        "__global__ void twice(float* y, const float* x, int n) { if (threadIdx.x < n) *y = *x; }"
    )
    with pytest.raises(pg.CompileError, match=r'pg\.RawKernel\(code, "twice"\)') as caught:
        pg.Kernel(code)
    advice = [line for line in str(caught.value).splitlines() if line.startswith("    #pragma")]
    assert pg.Kernel("\n".join([*advice, code]))([3.0]).item() == 3


def test_a_file_includes_those_beside_it_and_keeps_them_when_it_moves(tmp_path):
    (tmp_path / "copy.cuh").write_text(f"#pragma once\n#define THREADS 2\n{FLOATS}")
    text = "#pragma signature x[N] -> y[N]\n#pragma launch copy<<<1, THREADS>>>(y, x)\n"
    text += '#include "copy.cuh"\n' * 2
    (tmp_path / "op.cu").write_bytes(b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode())
    k = pg.Kernel.load(tmp_path / "op.cu")
    for _ in range(2):
        k.save(tmp_path / "op.cu")
        k = pg.Kernel.load(tmp_path / "op.cu")
    assert (tmp_path / "op.cu").read_text() == f"#pragma format 2\n{text}"
    (tmp_path / "copy.cuh").unlink()
    k.save(tmp_path / "moved.cu")
    copies = pg.Kernel.load(tmp_path / "moved.cu"), pickle.loads(pickle.dumps(k))
    for each in (k, pg.Kernel(k.source), *copies):
        assert each([1.0, 2.0, 3.0]).numpy().tolist() == [1, 2, 0]


def test_a_stored_file_opens():
    k = pg.Kernel.load(Path(__file__).with_name("format_2.cu"))
    assert k([1.0, 2.0], [10.0, 20.0], a=3).numpy().tolist() == [13, 26]
    gradient = pg.grad(lambda x: pg.sum(k(x, [10.0, 20.0], a=3)))([1.0, 2.0])
    assert gradient.numpy().tolist() == [3, 3]


def test_what_only_glsl_has_is_refused():
    k = copying("float")
    with pytest.raises(TypeError, match="GLSL"):
        export.to_tfjs_source(k, W)
    with pytest.raises(TypeError, match="GLSL"):
        k.trace(0, W)
    with pytest.raises(ValueError, match="not 'tangent'"):
        k.emit("tangent", W)
    with pytest.raises(TypeError, match="#pragma backward"):
        pg.Kernel(k.source, gradients={"x": "void main() {}"})
