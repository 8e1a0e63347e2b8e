"""Grid kernels on the CPU, held to the interpreter."""

import functools
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from cuda_c.kernels import CASES
from playground.compiler import options
from playground.compiler.errors import HazardError, Source
from playground.compiler.frontend.cuda import parse_kernel
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid_interpreter import interpret_grid
from playground.compiler.runtime.cpu import pool
from playground.compiler.runtime.cpu.grid import GridExecutable
from playground.kernel.raw_arguments import geometry_of

THREADED = options.Options(least_work_for_threads=1)


def parsed(body, parameters="float* y, const float* x, int n"):
    text = f"__global__ void k({parameters}) {{\nint t = threadIdx.x;\n{body}\n}}"
    return parse_kernel(Source(text), "k")


def usual(size=256, n=70):
    x = np.random.default_rng(0).integers(-9, 10, size).astype(np.float32)
    return {"y": np.zeros(size, np.float32), "x": x, "n": (n,)}


def agree(kernel, grid, block, arguments, dtype=np.float32, shared=0, rtol=0):
    geometry = geometry_of(grid, block, shared)
    expected = {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in arguments.items()}
    interpret_grid(kernel, geometry, expected, dtype, finds_races=False)
    GridExecutable(kernel, dtype).run(geometry, arguments)
    for name, each in expected.items():
        if isinstance(each, np.ndarray) and rtol:
            np.testing.assert_allclose(arguments[name], each, rtol, err_msg=name)
        elif isinstance(each, np.ndarray):
            np.testing.assert_array_equal(arguments[name], each, err_msg=name)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CASES)
def test_the_shared_kernels_give_their_answers(name, dtype):
    case = CASES[name]
    given = case.arguments(dtype)
    arguments = {k: v if isinstance(v, np.ndarray) else (v,) for k, v in given.items()}
    code = GridExecutable(parse_kernel(Source(case.code), case.name), dtype)
    with options.using(THREADED if dtype == np.float32 else options.Options()):
        code.run(geometry_of(case.grid, case.block, case.shared_bytes), arguments)
    case.check(given)


CONTROL = {
    "returns before a barrier": """__shared__ float s[96]; if (t % 3 == 1) return;
        s[t] = x[t]; __syncthreads(); y[t] = s[t / 3 * 3];""",
    "a barrier in a branch that others pass by": """float v = x[t]; int u = n;
        if (t % 5) { __syncthreads(); v += u; } u += 7; y[t] = v + u;""",
    "one barrier in different trips": """float a[3] = {}; for (int i = 0; i < 3; i++) {
        float b[2] = {}; b[i % 2] = i + 1; if (i == t % 3) __syncthreads(); a[i] = b[t % 2] + i; }
        y[t] = a[0] + 10 * a[1] + 100 * a[n % 3 + 1];""",
    "threads leave a loop one by one": """__shared__ float s[96]; float v = 0;
        for (int i = t; i < n; i += 8) { s[t] = x[i]; __syncthreads(); v += s[t / 2];
        __syncthreads(); } y[t] = v;""",
    "jumps around barriers": """float v = 0; bool odd = t & 1; long long w = t; int i = 0;
        while (true) { if (++i % 2) continue; __syncthreads(); if (i > 6) { v += 1; break; }
        for (int j = 0; j < 9; j++) { if (j == i) break; if (t == i + j) return; v += odd; }
        w *= 100003; } __syncthreads(); y[t] = v + w % 1000;""",
    "shuffles in part of a warp": """float v = x[t]; if (t % 32 < 16)
        v += __shfl_xor_sync(0xffff, v, 3); unsigned m = 0xffu << (t % 32 / 8 * 8);
        v += __shfl_down_sync(m, v, 1, 8); __syncthreads();
        y[t] = v + __popc(__ballot_sync(m, v > 0)) + __shfl_sync(~0u, (double)v, 5);""",
    "a shuffle from lanes that end": "if (t % 4) y[t] = __shfl_down_sync(~0u, x[t], 1);",
}


@pytest.mark.parametrize("name", CONTROL)
def test_threads_wait_as_in_the_interpreter(name):
    agree(parsed(CONTROL[name]), 1, 72, usual())


@pytest.mark.parametrize("block", [(16, 4), (5, 3, 3), (8, 3), (64, 2), (1, 33), (2, 16, 2)])
@pytest.mark.parametrize("waits", ["", "__syncwarp();"])
def test_patterns_of_indices(block, waits):
    body = f"""int i = t + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); {waits}
    __shared__ float s[400]; for (int j = i; j < 400; j += blockDim.x * blockDim.y * blockDim.z)
      s[j] = 0;
    __syncthreads(); s[3 * i] = x[i / 8] + x[i % 8 * 4] + x[140 - i] + x[threadIdx.y * 9 + t];
    __syncthreads(); if (i % 7) atomicAdd(&s[i / 4], x[i]); atomicAdd(&s[t + 9], 2.0f);
    atomicAdd(&s[threadIdx.y * 12], x[i]); atomicAdd(&s[i * i % 50], 1.0f); __syncthreads();
    y[2 * i + blockIdx.x] = s[i] + s[3 * i] + (i - n) / 4 + (i - n) % 8
      + (i < 32) + (i - 9u) / 32 % 5;"""
    agree(parsed(body), 2, block, usual(320))


def test_wide_and_narrow_types():
    body = """long long a = l[t], b = l[(t + 5) % 32]; unsigned long long u = a, v = b;
    double e = d[t]; float f = e; long long* o = out + 16 * t;
    o[0] = b && b != -1 ? a / b + a % b : 0; o[1] = v ? u / v ^ u % v : 0;
    o[2] = a >> t ^ u >> t + 20 ^ a << t;
    o[3] = __popcll(u) + 100 * __clzll(a); o[4] = __brevll(u);
    o[5] = __mul64hi(a, b) ^ __umul64hi(u, v);
    o[6] = __mulhi(a, b) ^ __umulhi(u, v); o[7] = (long long)e; o[8] = (unsigned long long)f;
    o[9] = min(a, b) ^ max(u, v); o[10] = __double_as_longlong(fmax(e, (double)u) + round(e));
    o[11] = __float_as_int(copysignf(fminf(f, a), -f)); o[12] = (int)e; o[13] = c[t] + s[t];
    o[14] = __float_as_int(__half2float(h[t])); c[t] = a; s[t] = a; h[t] = __float2half(f);
    o[15] = __float_as_int(__bfloat162float(g[t])); g[t] = __float2bfloat16(f);"""
    kernel = parsed(
        body,
        "long long* out, long long* l, double* d, signed char* c, unsigned short* s, half* h, "
        "__nv_bfloat16* g",
    )
    random = np.random.default_rng(0)
    whole = random.integers(-(2**63), 2**63, 32) >> random.integers(0, 64, 32)
    floats = random.normal(size=32) * 10.0 ** random.integers(-9, 6, 32)
    floats[:10] = np.nan, np.inf, -np.inf, 1e19, -1e19, 65519.9, 65520, 2.0**-25, 2049, -2.5
    halves = random.integers(0, 2**16, 32).astype(np.uint16)
    halves[:4] = 1, 0x7C00, 0x83FF, 0x7E00
    arguments = {
        "out": np.zeros(512, np.int64),
        "l": whole,
        "d": floats,
        "c": whole.astype(np.int8),
    }
    arguments |= {"s": halves.copy(), "h": halves.view(np.float16).copy(), "g": halves.copy()}
    agree(kernel, 1, 32, arguments)


def test_exchanges_in_shared_memory():
    body = """__shared__ float s[64]; s[t] = x[t]; __syncthreads();
    float v = atomicExch(s + t, 1.0f * t); __syncthreads();
    v += 10 * atomicExch(s + (t + n) % 64, v); __syncthreads();
    if (t < 40) v += 100 * atomicExch(s + t / 2, 0.0f); __syncthreads();
    y[t] = v + s[t];"""
    agree(parsed(body), 1, 64, usual())


def test_a_stack_has_its_declared_length_and_leaves_shared_memory_alone():
    kernel = parsed("""extern __shared__ float s[]; s[t] = x[t]; float a[40], b[9];
    for (int i = 0; i < 9; i++) b[i] = t * i;
    for (int i = 0; i < 40; i++) a[i] = b[i % 9];
    __syncthreads(); y[t] = a[t % 40] + s[63 - t];""")
    arrays = [each for each in walk.declared(kernel.module.main) if isinstance(each, tree.Array)]
    stacks = {each: tree.Stack(each.name, each.type, each.length, each.size) for each in arrays}
    assert len(stacks) == 2
    module = replace(kernel.module, main=walk.renamed(kernel.module.main, stacks))
    agree(replace(kernel, module=module), 1, 64, usual(), shared=256)


def test_warps_keep_in_step_from_trip_to_trip_where_a_barrier_is_missing():
    body = """__shared__ float s[64];
    for (int i = 0; i < 3; i++) { s[t] = x[64 * i + t]; __syncthreads(); y[t] += s[63 - t]; }"""
    GridExecutable(parsed(body)).run(geometry_of(1, 64, 0), given := usual())
    np.testing.assert_array_equal(given["y"][:64], given["x"][:192].reshape(3, 64).sum(0)[::-1])


def test_every_atomic():
    body = """__shared__ int s[2]; if (t < 2) s[t] = 0; __syncthreads(); int v = x[t];
    atomicMin(i, v); atomicMax(i + 1, v); atomicOr(i + 2, 1 << t % 20); atomicXor(i + 3, v * t);
    atomicAnd(i + 4, ~t); atomicInc(u, 11); atomicDec(u + 1, 11); atomicMax(u + 2, (unsigned)v);
    atomicExch(i + 8 + t, v); atomicAdd(i + 5, atomicAdd(s, 1)); atomicAdd(y + t % 3, x[t]);
    int old = i[6], seen;
    do { seen = old; old = atomicCAS(i + 6, seen, seen + v); } while (old != seen);"""
    kernel = parsed(body, "float* y, const float* x, int n, int* i, unsigned* u")
    with options.using(THREADED):
        agree(
            kernel, 5, 40, usual() | {"i": np.full(48, 77, np.int32), "u": np.zeros(3, np.uint32)}
        )


@pytest.mark.parametrize("checks", [False, True])
def test_the_lanes_of_a_warp_take_a_lock_in_turn(checks):
    code = """__global__ void k(float* y, int* lock) {
    while (atomicCAS(lock, 0, 1)) {}
    float mine = y[0]; y[0] = mine + 1; __threadfence(); atomicExch(lock, 0);
    __syncthreads(); y[1 + (int)mine] = 1; }"""
    y = np.zeros(200, np.float32)
    with pg.time_limit(20), pg.hazard_checks(checks):
        pg.RawKernel(code, "k")((3,), (40,), (y, np.zeros(1, np.int32)))
    assert y.tolist() == [120] + [1] * 120 + [0] * 79


def test_a_block_that_fails_with_a_lock_frees_those_that_wait_for_it():
    body = """if (blockIdx.x == 0) while (!atomicAdd(lock, 0)) {}
    while (atomicCAS(lock, 0, 1)) {}
    y[-1] = 0;"""
    arguments = {"y": np.zeros(1, np.float32), "lock": np.zeros(1, np.int32)}
    if pool.thread_count() < 2:
        pytest.skip("needs two threads")
    with pg.time_limit(20), pytest.raises(pg.OutOfBoundsError, match="block 1"):
        GridExecutable(parsed(body, "float* y, int* lock")).run(geometry_of(2, 1, 0), arguments)


def test_sums_have_the_same_bits_on_any_number_of_threads():
    kernel = parsed(
        "for (int j = 0; j < n; j++) atomicAdd(y + (t + j) % 5, x[blockIdx.x * 64 + t]);"
    )
    x, code, sums = np.random.default_rng(0).random(64 * 99, np.float32), GridExecutable(kernel), []
    for in_order in (True, False, False):
        sums.append(np.ones(5, np.float32))
        code.run(geometry_of(99, 64, 0), {"y": sums[-1], "x": x, "n": (5,)}, in_order=in_order)
    np.testing.assert_allclose(sums[0], 1 + x.sum(dtype=np.float64), 1e-5)
    assert len({each.tobytes() for each in sums}) == 1


FAULTS = [
    "y[blockIdx.x * 64 + t] = 1;",
    "y[t] = x[blockIdx.x * 64 - t + 70];",
    "y[0] = x[n * blockIdx.x];",
    "y[t] = x[t * t * blockIdx.x];",
    "atomicAdd(y + 5 * t * (blockIdx.x > 2), 1.0f);",
    "atomicExch(y + 5 * t, 1.0f);",
    "__shared__ float s[8][5]; s[t / 5][t % 5] = 1;",
    "extern __shared__ float s[]; s[t] = 1;",
    "float a[40]; a[t] = 1; y[t] = a[n % 7];",
    "float a[4]; for (int i = 0; i <= 4; i++) a[i] = 1; y[t] = a[n % 4];",
    "y[t] = reinterpret_cast<const float4*>(x + 4 * t + blockIdx.x)->x;",
    "assert(t + blockIdx.x < 66);",
    "if (t < 40) __syncthreads(); else __syncthreads();",
    "if (t < 32) __syncthreads(); else __syncthreads();",
    "if (t % 32 < 9) y[t] = __shfl_xor_sync(~0u, x[t], 1); __syncthreads();",
    "if (t % 2) __syncwarp(); else __syncwarp();",
    "y[t] = __shfl_sync(0xffff, x[t], 1);",
    "while (x[t * t * t] == 0 || t > 6) {}",
]


@pytest.mark.parametrize("body", FAULTS)
def test_a_failure_is_told_as_the_interpreter_tells_it(body):
    kernel, geometry, errors = parsed(body), geometry_of(40, 64, 100), []
    interpreted = functools.partial(interpret_grid, kernel, finds_races=False)
    for run in (interpreted, GridExecutable(kernel).run):
        with options.using(THREADED), pytest.raises(pg.KernelError) as caught:
            run(geometry, usual() | {"x": np.ones(256, np.float32)})
        errors.append(caught.value)
    assert type(errors[0]) is type(errors[1])
    if isinstance(errors[0], HazardError) and len(errors[0]._spans) == 2:
        assert set(errors[0]._spans) == set(errors[1]._spans)
    else:
        assert str(errors[0]) == str(errors[1])


@pytest.mark.parametrize(
    ("body", "grid", "ending"),
    [
        ("while (n) y[t] += 1;", 3, "does this loop end"),
        ("while (n) __syncthreads();", 3, "does this loop end"),
        ("while (n) if (t > n) __syncthreads();", 3, "does this loop end"),
        ("y[t] = 1;", (2**31 - 1, 65535, 65535), "it would end"),
    ],
)
def test_time_limits(body, grid, ending):
    with pg.time_limit(0.05), pytest.raises(pg.TimeLimitError, match=ending):
        GridExecutable(parsed(body)).run(geometry_of(grid, 64, 0), usual())


def test_a_blocks_arrays_have_a_limit():
    kernel = parsed("double a[150000]; a[t] = 1; __syncthreads(); y[t] = a[t];")
    with pytest.raises(pg.CompileError, match="past the limit of 1,073,741,824"):
        GridExecutable(kernel).run(geometry_of(1, 1024, 0), usual())
