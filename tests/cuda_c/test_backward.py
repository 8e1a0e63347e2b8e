import numpy as np
import pytest

from cuda_c.gradients import Trial, compiled, interpreted
from cuda_c.kernels import CASES
from cuda_c.random_kernels import random_kernel
from playground.compiler.codegen.cuda.backward import backward_pragma, backward_source
from playground.compiler.derive.backward import derive_backward
from playground.compiler.errors import CompileError, HistoryLimitError, Source
from playground.compiler.frontend.cuda import parse_kernel
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid_interpreter import interpret_grid

START = """__global__ void k(float* y, float* x, const int* keys, int n) {
int t = threadIdx.x, i = blockIdx.x * blockDim.x + t; __shared__ float s[80];
"""
BODIES = {
    "in place": "x[i] = sinf(x[i]); y[i] = 2.0f * x[i] * y[i] + 0.5f * y[i];",
    "in place with a stride": "for (int j = i; j < n; j += gridDim.x * blockDim.x) x[j] *= x[j];",
    "stored again and again": "for (int j = 0; j < 3; j++) y[i] = x[i + j] * j;",
    "overwritten with a number": "y[i] = x[i]; if (t % 2) y[i] = 1.0f; x[i] = 0.0f;",
    "equal stores": "y[0] = x[3] * x[4]; s[0] = sinf(x[1]); y[i + 1] = s[0] * x[i];",
    "a neighbour's global": """y[i] = sinf(x[i]); __syncthreads();
        float v = y[i ^ 1]; __syncthreads(); y[i] *= v;""",
    "returns between barriers": """s[t] = x[i] * x[i]; if (t >= 35) return; __syncthreads();
        float v = s[t + 5]; if (t % 3 == 0) return; __syncthreads();
        s[t] = sinf(v); __syncthreads(); y[i] = s[t / 2] * v;""",
    "returns from a loop of barriers": """float v = x[i];
        for (int j = 0; j < 4; j++) {
          s[t] = v; __syncthreads(); v = sinf(v * s[(t + 1) % 40]); y[i] = v;
          if (keys[i] % 5 == j) return;
          __syncthreads();
        }""",
    "a tile that stays stale": """float sum = 0.0f; s[t] = 1.0f;
        for (int j = 0; j < 3; j++) {
          __syncthreads(); if (t % 3 == j) s[t] = x[i + j];
          __syncthreads(); sum += s[(t + 1) % 40] * s[t];
        }
        y[i] = sum;""",
    "a tile that moves": """float sum = 0.0f;
        for (int j = 0; j < 3; j++) {
          s[t + 40 * (j % 2)] = x[i + j]; __syncthreads();
          if (j > 0) sum += s[39 - t] * s[79 - t];
          __syncthreads();
        }
        y[i] = sum;""",
    "a tile filled either way": """float sum = 0.0f; const float* p = x + i;
        for (int j = 0; j < 3; j++) {
          if (i + j * 40 < 130) s[t] = *p; else s[t] = 0.5f;
          __syncthreads(); sum = sinf(sum + s[39 - t] * s[t]); __syncthreads(); p += 40;
        }
        y[i] = sum;""",
    "a tree of maxima": """s[t] = x[i]; __syncthreads();
        for (int h = 16; h; h >>= 1) { if (t < h) s[t] = fmaxf(s[t], s[t + h]); __syncthreads(); }
        y[i] = expf(x[i] - s[0]);""",
    "lanes that return between shuffles": """float v = __shfl_xor_sync(~0u, x[i] * x[i], 1);
        if (t % 32 >= 4) return;
        y[i] = v * __shfl_sync(~0u, sinf(v), 2);""",
    "a loop of shuffles for each warp": """float v = x[i];
        for (int j = t / 32; j < 3; j++) v = sinf(v + __shfl_xor_sync(~0u, v, j + 1));
        y[i] = v;""",
    "local arrays": """float a[3] = {}, b[3];
        for (unsigned j = 0; j < 4; j++) {
          for (unsigned m = 0; m < 3; m++) b[m] = x[i + j + m];
          for (unsigned m = 0; m < 3; m++) a[m] = fmaf(b[m], b[2 - m], a[m]);
        }
        for (int j = 0; j < 3; j++) a[keys[i + j] % 3] *= sinf(a[j]);
        y[i] = a[0] + a[1] * a[2];""",
    "doubles": """__shared__ double d[40]; double v = 0.3 * x[i];
        for (int j = 0; j < 2; j++) v = exp(v) / (1.5 + v * v);
        d[t] = v; __syncthreads(); y[i] = d[39 - t] * __shfl_xor_sync(~0u, v, 1) + fabsf(x[i]);""",
    "halves": """__shared__ __half h[40]; h[t] = __float2half(x[i]); __syncthreads();
        y[i] = __half2float(h[39 - t]) * x[i];""",
    "dynamic memory": """extern __shared__ float e[]; e[t] = x[i]; __syncthreads();
        y[i] = e[39 - t] * e[t];""",
    "more than fits": """__shared__ float big[8000]; big[t * 200] = x[i]; __syncthreads();
        y[i] = big[(39 - t) * 200] * x[i];""",
    "atomic sums that are read": """if (t < 4) s[t] = 0.0f; __syncthreads();
        atomicAdd(&s[keys[i] % 4], x[i]); __syncthreads();
        atomicAdd(y + t % 7, s[t % 4] * x[i]);""",
    "a loop that the data end": """float v = x[i];
        for (int j = 0; j < (i == 3 ? 40 * keys[9] : 2); j++) v = 0.99f * v + 0.01f * sinf(v);
        y[i] = v;""",
    "a skipped zero": "float w = x[i] - x[0], v = x[i + 1]; y[i] = w == 0.0f ? 0.0f : w * v;",
    "a discarded NaN": "float r = sqrtf(x[i]); y[i] = x[i] > 0.1f ? r : -INFINITY < r;",
    "a window that starts below zero": """float v = 1.0f;
        for (int j = max(-n / 8, -i); j <= min(1, n - i); j++) v = sinf(v + x[i + j]);
        y[i] = v;""",
    "vectors": """if (i < 50) { float4 v = ((float4*)x)[i];
        for (int j = 0; j < 2; j++)
          ((float4*)x)[i] = v = make_float4(v.y * v.x, v.x, 1, v.z); }""",
    "a row shared out": """float v = 1.0f;
        for (int c = t; c < n; c += blockDim.x) if (c % 7) v = tanhf(v * x[c] + 1.0f);
        y[i] = v;""",
    "a vote of the block": """float v = x[i];
        for (int j = 0; __syncthreads_or(fabsf(v) > 0.8f) && j < 4; j++) {
          s[t] = v; __syncthreads(); v = 0.4f * (v + sinf(s[(t + 1) % 40]));
        }
        y[i] = v;""",
    "nothing to derive": "",
    "rows that overlap": "for (int j = 0; j < 3; j++) y[i] += x[2 * i + j] * x[i];",
}
REFUSED = {
    "y[i] = atomicAdd(x, 1.0f);": "value that an atomic returns",
    "y[atomicAdd((int*)keys, 1)] = x[i];": "value that an atomic returns",
    "atomicExch(y, x[i]);": "atomicExch on y",
    "atomicMax((int*)y, __float_as_int(x[i]));": "atomicMax on y",
    "atomicCAS((int*)y, 0, __float_as_int(x[i]));": "atomicCAS on y",
    "y[i] = __int_as_float(__float_as_int(x[i]) & 0x7fffffff);": "bits of a float",
    "y[i] = x[i]; ((short*)y)[2 * i] = 0;": "accessed here as int16",
    "y[i] = x[i]; __threadfence(); x[i] = y[0];": "fence",
}


def trial_of(body, **options):
    random = np.random.default_rng(0)
    arguments = {"y": random.normal(size=200), "x": random.normal(size=200)}
    arguments |= {"keys": np.arange(200, dtype=np.int32), "n": 170}
    if "aliases" in options:
        del arguments["y"]
    return Trial(f"{START}{body}\n}}", "k", (2,), (40,), arguments, 160, **options)


def trial_of_case(name):
    case = CASES[name]
    arguments = case.arguments(np.float64)
    return Trial(case.code, case.name, case.grid, case.block, arguments, case.shared_bytes)


@pytest.mark.parametrize("name", [each for each in CASES if each != "hash"])
def test_the_usual_kernels(name):
    trial = trial_of_case(name)
    trial.check(interpreted, compiled, trial.pasted)


@pytest.mark.parametrize("name", BODIES)
def test_what_is_hard_to_reverse(name):
    trial = trial_of(BODIES[name])
    trial.check(interpreted, compiled, trial.pasted)


@pytest.mark.parametrize("seed", range(4))
def test_random_kernels(seed):
    made = random_kernel(seed)
    trial = Trial(made.code, made.name, (made.blocks,), made.block, made.arguments(np.float64))
    trial.check(interpreted, compiled, trial.pasted)


def test_one_array_for_two_parameters():
    trial_of("y[i] = sinf(x[i]); y[i] *= x[i];", aliases=(("y", "x"),)).check(interpreted)


@pytest.mark.parametrize("body", REFUSED)
def test_what_has_no_derivative_is_refused_at_its_line(body):
    with pytest.raises(CompileError, match=REFUSED[body]) as caught:
        trial_of(body)
    assert caught.value.line == 3


def test_the_forward_arrays_stay_as_they_were():
    trial = trial_of(BODIES["in place"])
    before = trial.arguments["x"].copy()
    trial.gradients(interpreted)
    assert trial.backward.overwrites == ("x",)
    np.testing.assert_array_equal(trial.arguments["x"], before)


def test_a_history_past_the_limit_is_an_error():
    trial = trial_of("float v = x[i]; for (int j = 0; j < n * 400; j++) v *= v; y[i] = v;")
    with pytest.raises(HistoryLimitError, match="65,536"):
        trial.gradients(compiled)


@pytest.mark.parametrize("name", ["gelu", "tiled_matmul", "tree_sum", "transpose", "axpy4"])
def test_tiles_and_sums_need_no_history(name):
    assert not trial_of_case(name).backward.derivation.history


def updated_atomically(trial):
    trial.gradients((launches := []).append)
    parts = walk.expressions(launches[0].kernel.module.main)
    return {each.address.memory.name for each in parts if isinstance(each, tree.Atomic)}


@pytest.mark.parametrize("name", ["gelu", "axpy4", "transpose", "warp_softmax"])
def test_a_thread_that_owns_its_elements_needs_no_atomics(name):
    assert updated_atomically(trial_of_case(name)) <= {"d_lanes"}


@pytest.mark.parametrize(
    ("read", "is_shared"),
    [
        ("x[i / 8 + 10 * (i % 8)]", False),
        ("x[i / 8 + 9 * (i % 8)]", True),
        ("t < 30 ? x[blockIdx.x * 30 + t] : 0.0f", False),
        ("t <= 30 ? x[blockIdx.x * 30 + t] : 0.0f", True),
        ("x[2 * i] * x[2 * i + 1]", False),
        ("x[2 * i] * x[2 * i + 2]", True),
        ("x[i] * x[79 - i]", True),
        ("x[t]", True),
        ("x[i * 0x10000000u >> 28]", True),
        ("x[keys[i]]", True),
    ],
)
def test_an_element_that_two_threads_may_read_keeps_its_atomics(read, is_shared):
    assert ("d_x" in updated_atomically(trial_of(f"y[i] = {read};"))) == is_shared


def test_the_text_has_the_users_names_and_lines():
    text = backward_source(trial_of_case("gelu").backward)
    assert "// line 5: float v = x[i];" in text
    assert "atomicAdd(&d_x[i], d_v);" in text


def test_the_pragma_sizes_the_history():
    backward = trial_of(BODIES["in place with a stride"]).backward
    texts = {"y": "out", "x": "a", "keys": "keys", "n": "N * C"}
    assert backward_pragma(backward, ["N + 1"], ["64"], "", texts) == (
        "#pragma backward k_backward<max(1, (N * C) / max((N + 1) * 64, 1) + 1)>"
        "<<<N + 1, 64>>>(grad(a), a, N * C)"
    )


def test_halves_get_floats_for_gradients_and_a_null_pointer_gets_none():
    code = """__global__ void k(__half* y, const __half* x, const float* bias, float2 scale) {
      y[threadIdx.x] = (float)x[0] * (float)x[threadIdx.x] * scale.y + (bias ? bias[0] : 0.0f);
    }"""
    x = np.array([3, 1, 2], np.float16)
    arguments = {"y": np.zeros_like(x), "x": x, "bias": None, "scale": (7.0, 0.5)}
    trial = Trial(code, "k", (1,), (3,), {})
    backward = derive_backward(trial.kernel, frozenset({"x", "bias"}))
    printed = parse_kernel(Source(backward_source(backward)), backward.name)
    assert backward.cotangents == dict.fromkeys(["y", "x", "bias"], "float32")
    for is_printed in (False, True):
        d = {"y": np.array([1, 2, 4096], np.float32), "x": np.zeros(3, np.float32), "bias": None}
        launch = backward.launch(trial.geometry, arguments, d)
        interpret_grid(printed if is_printed else launch.kernel, launch.geometry, launch.arguments)
        assert (d["x"].tolist(), d["y"].tolist()) == ([4100, 3, 6144], [0, 0, 0])
