"""What is particular to CUDA, and the form of the IR that the other parts rely on."""

import math

import numpy as np
import pytest

import playground as pg
from cuda_c.lowered import lowered, run
from playground.compiler.errors import HazardError, Source
from playground.compiler.frontend.cuda import kernel_names
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.memory import Format
from playground.compiler.ir.types import INT


def kernel(parameters, body, before=""):
    return lowered(f"{before}\n__global__ void k({parameters}) {{\n{body}\n}}")


def parts(lowered_kernel, kind):
    main = lowered_kernel.module.main
    return [e for e in (*walk.statements(main), *walk.expressions(main)) if isinstance(e, kind)]


def each_thread(expressions, x, before="", dtype=np.float64):
    """A row for each expression, of `v`, a thread's element of x, and `t`, its number."""
    body = "".join(f"y[{n * len(x)} + t] = {each};\n" for n, each in enumerate(expressions))
    own = {"float32": "float", "float64": "double", "int32": "int"}[x.dtype.name]
    k = kernel(f"double* y, {own}* x", f"int t = threadIdx.x; auto v = x[t];\n{body}", before)
    y = np.zeros((len(expressions), len(x)), dtype)
    run(k, y, x, threads=len(x))
    return y


def test_names_spans_and_loops_are_the_users():
    k = kernel(
        "float* y, const float* x, int n",
        """int i = blockIdx.x * blockDim.x + threadIdx.x;
        __shared__ float tile[8][4];
        float out = x[i];
        #pragma unroll
        for (int j = 0; j < 4; j++) out += tile[threadIdx.y][j];  // é
        y[i] = out;""",
    )
    index, loaded, loop, store = k.module.main
    product = tree.Apply("*", (grid.BLOCK_INDEX[0], grid.BLOCK_SIZE[0]), INT)
    assert index.value == tree.Apply("+", (product, grid.THREAD_INDEX[0]), INT)
    assert (loaded.variable.label, loaded.value.address.span.text) == ("out", "x[i]")
    assert (loop.counter.variable.name, len(loop.step), loop.span.line) == ("j", 1, 7)
    assert store.span.text == "y[i] = out"
    assert not parts(k, tree.Assert)
    assert [(each.name, each.shape) for each in k.memories] == [
        ("y", ()),
        ("x", ()),
        ("tile", (8, 4)),
    ]


def test_the_headers_code_has_the_span_of_the_call():
    k = kernel("float* y", "*y = __shfl_down_sync(~0u, __ldg(y), 1); __threadfence();")
    assert parts(k, tree.Shuffle)[0].span.text == "__shfl_down_sync(~0u, __ldg(y), 1)"
    assert parts(k, tree.Load)[0].address.span.text == "__ldg(y)"
    assert k.has_fences


def test_parameters_and_launch_bounds():
    k = lowered(
        """struct Pair { float a; short b; };
        template <int N> __global__ void __launch_bounds__(2 * N, 1)
        k(const float4* __restrict__ v, Pair p, size_t n, void* raw, bool) {}""",
        "k<64>",
    )
    v, p, n, raw, _ = k.parameters
    assert (v.memory.format, v.size, len(v.fields), k.most_threads) == (Format.FLOAT32, 16, 4, 128)
    assert p.fields == ((0, Format.FLOAT32), (4, Format.INT16))
    assert (n.fields, raw.fields) == (((0, Format.UINT64),), ())


@pytest.mark.parametrize(
    "access",
    [
        "x[threadIdx.x - 1]",
        "(x + 4)[threadIdx.x - 1]",
        "x[(1ll << 32) + zero]",
        "x[size_t(1) << 32]",
        "((float4*)x)[(1 << 30) + zero].x",
        "((float(*)[4])x)[1][zero - 1u]",
        "({ float* p = x + 4; p += zero - 1u; *p; })",
        "({ float own[2][4] = {}; own[1][zero - 1u]; })",
    ],
)
def test_an_index_does_not_wrap_back_into_range(access):
    k = kernel("float* x, int zero", f"x[0] = {access};")
    with pytest.raises(pg.OutOfBoundsError):
        run(k, np.zeros(8, np.float32), 0)


def test_a_far_pointer_does_no_harm_until_it_is_used():
    k = kernel("float* x", "float* left = x + 1 + (threadIdx.x - 1); if (threadIdx.x) *left = 1;")
    run(k, x := np.zeros(3, np.float32), threads=2)
    assert x.tolist() == [0, 1, 0]


def test_a_null_parameter_can_be_tested():
    k = kernel("float* y, const float* b", "const float* p = b ? b : y; y[b != nullptr] = p[2];")
    run(k, y := np.float32([0, 0, 5]), None)
    run(k, y, np.float32([0, 0, 7]))
    assert y.tolist() == [5, 7, 5]


PACKED = """
template <class T> struct alignas(16) Packed {
  T items[16 / sizeof(T)];
  Packed() = default;
  __device__ explicit Packed(int4 bits) { memcpy(&items, &bits, sizeof bits); }
  __device__ int4 bits() const { int4 b; memcpy(&b, &items, sizeof b); return b; }
};"""


@pytest.mark.parametrize(("name", "format_"), [("float", "float32"), ("half", "float16")])
@pytest.mark.parametrize(
    "body",
    [
        "*(int4*)y = *(const int4*)x;",
        "*(float4*)y = __ldg((const float4*)x);",
        "for (int i = 0; i < 4; i++) ((unsigned*)y)[i] = ((unsigned*)x)[i];",
        "int4 v = make_int4(0, 0, 0, 0); if (n) v = *(int4*)x; __stcs((int4*)y, v);",
        "uint4 v = n ? *(uint4*)x : uint4{}; for (int i = 0; i < n; i++) y[i] = ((T*)&v)[i];",
        "float4 v; for (int i = 0; i < n; i++) ((T*)&v)[i] = x[i]; *(float4*)y = v;",
        "Packed<T> p(__ldcs((const int4*)x)); p.items[n - 1] *= T(1); *(int4*)y = p.bits();",
        "union { uint4 raw; T v[16 / sizeof(T)]; } u; u.raw = *(uint4*)x;"
        "for (int i = 0; i < n; i++) y[i] = u.v[i];",
        "__shared__ int4 s[2]; s[1] = *(int4*)x; *(int4*)y = s[1];",
        "extern __shared__ char s[]; *(int4*)s = *(int4*)x;"
        "for (int i = 0; i < n; i++) y[i] = ((T*)s)[i];",
    ],
)
def test_floats_that_are_copied_as_bits_stay_floats(body, name, format_):
    k = kernel("T* y, T* x, int n", body, f"using T = {name};{PACKED}")
    assert {each.format for each in parts(k, tree.Address)} == {format_}
    assert not [each for each in parts(k, tree.Apply) if "Bits" in each.primitive]
    x = np.arange(1, 1 + 16 // np.dtype(format_).itemsize, dtype=format_)
    run(k, y := np.zeros_like(x), x, len(x), shared_bytes=16)
    assert y.tolist() == x.tolist()


def test_a_vector_is_one_aligned_access():
    k = kernel("float* x, int at", "*(float4*)x = *(float4*)(x + at);")
    assert {(each.part, each.width) for each in parts(k, tree.Address)} == {
        (n, 4) for n in range(4)
    }
    with pytest.raises(HazardError, match="align"):
        run(k, np.zeros(8, np.float32), 1)


def test_dynamic_shared_memory_is_carved_into_parts():
    k = kernel(
        "float* y, int n",
        """extern __shared__ char all[];
        float* values = (float*)all;
        int* marks = reinterpret_cast<int*>(values + n);
        half* small = (half*)&all[8 * n];
        int t = threadIdx.x;
        values[t] = t, marks[t] = -1 - t, small[t] = 0.5f * t;
        __syncthreads();
        t = n - 1 - t;
        y[threadIdx.x] = values[t] + 10 * marks[t] + __half2float(small[t]);""",
    )
    run(k, y := np.zeros(4, np.float32), 4, threads=4, shared_bytes=40)
    assert y.tolist() == [1.5 * t - 10 * (1 + t) for t in (3, 2, 1, 0)]


def test_a_maximum_by_compare_and_swap():
    k = kernel(
        "float* top, const float* x",
        """int *address = (int*)top, old = atomicOr(address, 0), assumed;
        do {
          assumed = old;
          float larger = fmaxf(x[threadIdx.x], __int_as_float(assumed));
          old = atomicCAS(address, assumed, __float_as_int(larger));
        } while (assumed != old);""",
    )
    run(k, top := np.float32([-9]), np.float32([-3, 2.5, -1, 2]), threads=4)
    assert top[0] == 2.5


def test_warp_functions():
    x, t = np.arange(64, dtype=np.int32) ** 2 % 23, np.arange(64)
    warps, eights = x.reshape(2, 32), x.reshape(8, 8)
    expected = {
        "__shfl_sync(~0u, v, 35)": x[t & 32 | 3],
        "__shfl_sync(~0u, v, t + 1, 8)": x[t & ~7 | (t + 1) & 7],
        "__shfl_up_sync(~0u, v, 3, 16)": x[np.where(t % 16 >= 3, t - 3, t)],
        "__shfl_down_sync(~0u, v, 5)": x[np.where(t % 32 < 27, t + 5, t)],
        "__shfl_xor_sync(~0u, v, 8, 8)": x[t & ~8],  # only an earlier part can be read
        "__popc(__ballot_sync(~0u, v > 5))": (warps > 5).sum(1).repeat(32),
        "__any_sync(~0u, t == 3) + 2 * __all_sync(~0u, t > 3)": np.where(t < 32, 1, 2),
        "__reduce_add_sync(~0u, v)": warps.sum(1).repeat(32),
        "__popc(__match_any_sync(~0u, v))": (warps[:, :, None] == warps[:, None]).sum(2).ravel(),
        "__syncthreads_count(v > 5)": np.full(64, (x > 5).sum()),
        "__syncthreads_or(t == 40) + 2 * __syncthreads_and(t)": np.ones(64),
        "cg::reduce(TILE, v, cg::greater<int>())": eights.max(1).repeat(8),
        "cg::reduce(TILE, make_int2(v, 1), [](int2 a, int2 b) { return int2{a.x + b.x}; }).x": (
            eights.sum(1).repeat(8)
        ),
        "cg::exclusive_scan(TILE, v)": eights.cumsum(1).ravel() - x,
        "TILE.meta_group_rank() * 100 + TILE.meta_group_size() + TILE.ballot(t % 8 == 4)": (
            t // 8 * 100 + 8 + 16
        ),
        "cg::this_grid().thread_rank()": t,
    }
    before = "namespace cg = cooperative_groups;\n"
    before += "#define TILE cg::tiled_partition<8>(cg::this_thread_block())"
    for found, (text, right) in zip(
        each_thread(expected, x, before), expected.items(), strict=True
    ):
        assert found.tolist() == right.tolist(), text


def test_halves_round_and_keep_their_bits():
    x = np.float32([0.1, -3.14159, 70000, 1e-6, -0.0, 2049, np.inf])
    with np.errstate(over="ignore"):
        h = x.astype(np.float16)
        expected = {
            "half(v)": h,
            "__half2float(__float2half(v) * __float2half(3))": h * np.float16(3),
            "__half22float2(__hadd2(__floats2half2_rn(1, v), make_half2(2, 1))).y": h
            + np.float16(1),
            "({ volatile half a; a = half(v); half b = a; b = a; b++; b; })": h + np.float16(1),
            "__half_as_ushort(v)": h.view(np.uint16),
            "__ushort_as_half(__half_as_ushort(v) ^ 0x8000)": -h,
            "__bfloat16_as_ushort(__float2bfloat16(v))": (x.view(np.uint32) + 0x7FFF) >> 16,
            "({ half a[3] = {1.f, v}; half2 b[1] = {{a[1], 0}}; b[0].x; })": h,
        }
    for found, (text, right) in zip(each_thread(expected, x), expected.items(), strict=True):
        assert found.tolist() == right.tolist(), text


def test_composed_math():
    x = np.array([-2.5, -0.3, 1e-9, 0.25, 0.999, 7.5, 40.2])
    expected = {
        "lgamma(v)": math.lgamma,
        "tgamma(v)": math.gamma,
        "erf(erfinv(v / 41))": lambda v: v / 41,
        "erfc(erfcinv(exp(-v * v / 4)))": lambda v: math.exp(-v * v / 4),
        "normcdfinv(normcdf(v / 9 - 4))": lambda v: v / 9 - 4,
        "remainder(v, 5.0)": lambda v: math.remainder(v, 5),
        "({ int e; double m = frexp(v, &e); m + e; })": lambda v: sum(math.frexp(v)),
        "hypot(v, 1e200)": lambda v: math.hypot(v, 1e200),
        "sinpi(v) + cospi(v)": lambda v: math.sin(math.pi * v) + math.cos(math.pi * v),
        "__double2int_rd(v) + __ffs(12) + (1u << 32 + t)": lambda v: (math.floor(v) + 3) % 2**32,
    }
    for found, (text, right) in zip(each_thread(expected, x), expected.items(), strict=True):
        np.testing.assert_allclose(found, [right(v) for v in x], 1e-11, err_msg=text)


def test_printf_and_assert():
    code = """__global__ void k(int n) {
      printf("%s: %5.2f%% %lu %c\\n", "100%", 0.5f, sizeof(int), 'a' + n);
      assert(n < 2 && "too many");
    }"""
    ((statement, values),) = run(lowered(code), 1)
    assert (statement.template, list(values)) == ("100%%: %5.2f%% %lu %c\n", [0.5, 4, 98])
    with pytest.raises(pg.KernelError, match=r'line 3.*assert\(n < 2 && "too many"\) failed'):
        run(lowered(code), 2)
    run(lowered(code, "k", ["-DNDEBUG"]), 2)


def test_options_set_macros_and_leave_the_header_alone():
    code = "typedef unsigned long long uint64_t;\n__global__ void k(T* y) { *y = uint64_t(F(x)); }"
    options = (
        "-DT=float",
        "-D",
        "x=3",
        "--define-macro=F(a)=a*2",
        "-std=c++14",
        "-O3",
        "-arch sm_90",
    )
    run(lowered(code, "k", options), y := np.zeros(1, np.float32))
    assert y[0] == 6
    for option in ("-I/usr/include", "-include", "-Xclang", "-DA=1\n#include <x>", "@file"):
        with pytest.raises(ValueError, match="is not supported"):
            lowered(code, "k", [option])


def test_kernel_names():
    code = """namespace a { template <int N> __global__ void first() { oops } }
    extern "C" { __global__ void second(); __global__ void second() {} }
    __device__ void helper() {}
    int main() { std::vector<int> v; }"""
    assert kernel_names(Source(code)) == ("a::first", "second")
