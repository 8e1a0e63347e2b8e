"""What is refused, and in what words; and which errors do no harm."""

import os
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from cuda_c.lowered import lowered, run

SNAPSHOT = Path(__file__).with_name("refusals.txt")


def kernel(body, before=""):
    return f"{before}\n__global__ void k(float* x, int n) {{\n  {body}\n}}".lstrip()


REFUSED = {
    "a misspelt name": kernel("x[threadIdx.x] = blockdim.x;"),
    "a missing semicolon": kernel("int i = 0\n  x[i] = 1;"),
    "an open brace": kernel("if (n) { x[0] = 1;"),
    "an open comment": kernel("x[0] = 1;") + "\n/* and",
    "after other scripts' letters": kernel("/* 和 é */ x[0] = y;"),
    "in a macro": kernel("x[0] = AT(1);", "#define AT(i) y[i]"),
    "in a helper": kernel("x[0] = f();", "__device__ float f() { nothing = 1; return 1; }"),
    "in a template's instance": kernel(
        "f(n);", "template <class T> __device__ void f(T t) { t.x; }"
    ),
    "a type that failed": kernel(
        "real r = 0.5; x[0] = r;", '#include "lost.h"\ntypedef floatX real;'
    ),
    "an overload that failed": kernel(
        "x[0] = f(n);",
        "__device__ float f(float) { return 1; }\n__device__ float f(index_t) { return 2; }",
    ),
    "a function that failed": kernel("f(x);", "__device__ result_t f(float* p) { *p = 1; }"),
    "a macro that is missing": kernel("f(x);", "DEVICE_INLINE void f(float* p) { *p = 1; }"),
    "a host function that failed": kernel("f(x);", "lost_t f(float* p) { *p = 1; }"),
    "a variable that failed": kernel("x[0] = scale;", "__device__ lost_t scale;"),
    "a kernel that failed": "__global__ void k(floatX* x) {}",
    "an operator that failed": kernel(
        "float2 v; v + v;", "__device__ lost_t operator+(float2, float2);"
    ),
    "a field that failed": kernel("x[0] = sizeof(S);", "struct S { float a; lost_t b; };"),
    "a constant that failed": kernel("x[0] = M;", "enum { N = LOST, M };"),
    "a second definition": kernel("", kernel("")),
    "a host function": kernel("x[0] = f();", "float f() { return 1; }"),
    "a host variable": kernel("x[0] = scale;", "float scale = 2;"),
    "no definition": kernel("x[0] = f();", "__device__ float f();"),
    "inline PTX": kernel('asm volatile("bar.sync 0;");'),
    "tensor cores": kernel("nvcuda::wmma::fill_fragment(x, 0);"),
    "goto": kernel("if (n) goto end;\n  x[0] = 1;\n  end:;"),
    "recursion": kernel("x[0] = f(n);", "__device__ int f(int n) { return n ? f(n - 1) : 0; }"),
    "a launch": kernel("other<<<1, 1>>>();", "__global__ void other() {}"),
    "a library": kernel("typedef cub::BlockReduce<float, 32> Reduce;"),
    "a barrier for the grid": kernel("cooperative_groups::this_grid().sync();"),
    "new": kernel("float* p = new float[n];"),
    "a destructor": kernel("S s;", "struct S { int a; __device__ ~S() { a = 0; } };"),
    "a virtual function": kernel("S s;", "struct S { __device__ virtual void f() {} };"),
    "a bit-field": kernel("S s{1};", "struct S { int a : 3; };"),
    "an inherited constructor": kernel(
        "B b(n);",
        "struct A { int a; __device__ A(int a) : a(a) {} };\nstruct B : A { using A::A; };",
    ),
    "a hidden constructor": kernel(
        "S s[1] = {{n}};", "struct S { int a; template <class T> __device__ S(T t) : a(-t) {} };"
    ),
    "a mutable lambda": kernel("[n]() mutable { n++; }();"),
    "a lambda as a pointer": kernel("int (*f)() = [] { return 1; };"),
    "a switch that starts": kernel("switch (n++; n) {}"),
    "a case in a loop": kernel("switch (n) { case 0: while (n--) { case 1: x[n] = 0; } }"),
    "a pointer in memory": kernel("__shared__ float* p;\n  p = x;"),
    "pointers to pointers": "__global__ void k(float** rows) {}",
    "a pointer from a number": kernel("*(float*)4096 = 1;"),
    "an atomic on a local": kernel("atomicAdd(&n, 1);"),
    "a store to a constant": kernel("c[0] = 1;", "__constant__ float c[4];"),
    "a constant for the host to fill": kernel("x[0] = c[n];", "__constant__ float c[4];"),
    "a struct for the host to fill": kernel("x[0] = c.y;", "__constant__ float2 c;"),
    "operators of a missing include": kernel("float3 v; v = v * 2;", '#include "vectors.h"'),
    "an atomic of libcu++": kernel("cuda::atomic_ref<float> a(x[0]);"),
    "printf of the wrong type": kernel('printf("%d", x[0]);'),
    "a huge array": kernel("float a[1 << 20];"),
    "calls that double": kernel(
        "f<30>();",
        "template <int N> __device__ void f() { if constexpr (N) f<N - 1>(), f<N - 1>(); }",
    ),
    "a line that hides the kernel": kernel("", "%%writefile k.cu"),
    "a missing macro at file scope": kernel("", '#include "lost.h"\nBEGIN(name)'),
    "a method for the device that failed": kernel(
        "x[0] = S().f(n);",
        "struct S { __device__ int f(float) { return 1; } __device__ int f(lost_t); };",
    ),
    "a method for the host": kernel("x[0] = S().f(n);", "struct S { int f(lost_t); };"),
    "a method with a missing macro": kernel(
        "x[0] = S().f(n);", "struct S { HD int f(int); __device__ int f(float) { return 1; } };"
    ),
    "a method from a macro": kernel(
        "x[0] = sizeof(S);", "#define BOTH void f(lost_t); int a;\nstruct S { BOTH };"
    ),
    "no such kernel": "__global__ void k1() {}\n__device__ void k() {}",
    "a template with no arguments": "template <int N> __global__ void k() {}",
}


def test_refusals(monkeypatch):
    monkeypatch.setattr("playground.compiler.limits.CUDA_STEPS", 5000)
    texts = []
    for title, code in REFUSED.items():
        try:
            lowered(code)
            texts.append(f"# {title}\nACCEPTED\n")
        except pg.CompileError as error:
            texts.append(f"# {title}\n{error}\n")
    text = "\n".join(texts)
    if os.environ.get("UPDATE_SNAPSHOTS"):
        SNAPSHOT.write_text(text, encoding="utf-8")
    assert "ACCEPTED" not in text
    assert text == SNAPSHOT.read_text(encoding="utf-8")


def test_errors_elsewhere_do_no_harm():
    code = """
    #include <torch/extension.h>
    #include "helpers.h"
    static cublasHandle_t x, one;
    struct Tools {
      static __device__ float one() { return 1; }
      static __device__ float broken() { return lost(); }
    };
    __device__ float twice(float v) { return 2 * v; }
    __device__ double twice(double v) { return lost(v); }
    template <int N> __global__ void k(float* x) {
      static_assert(N > 0);
      if (N == 7) asm("trap;");
      float one = Tools::one();
      x[0] = twice(one) * N;
    }
    __global__ void other(float* x) { wmma::load(x); goto nowhere; }
    void launch(float* x) { k<0><<<1, 1>>>(x); }
    torch::Tensor forward(torch::Tensor a) {
      AT_DISPATCH(a.type(), [&] { k<3><<<1, 1>>>(a.data<float>()); });
    }
    PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("forward", &forward); }
    """
    run(lowered(code, "k<3>"), x := np.zeros(1, np.float32))
    assert x[0] == 6
    with pytest.raises(pg.CompileError, match=r"line 12.*static assertion"):
        lowered(code, "k<0>")


def test_a_structs_methods_for_the_host_do_no_harm():
    before = """
    template <class T> struct Box {
      T value;
      __device__ Box(T value) : value(value) {}
      Box(const std::vector<T>& all) : value(all[0]) {}
      void load(const torch::Tensor& tensor);
      std::string name() const { return "box"; }
      friend std::ostream& operator<<(std::ostream& out, const Box& box) { return out; }
      friend __device__ Box operator-(Box box) { return Box(-box.value); }
    };"""
    run(lowered(kernel("x[0] = (-Box<float>(n)).value;", before)), x := np.zeros(1, np.float32), 3)
    assert x[0] == -3


def test_a_host_function_may_have_the_kernels_name():
    assert len(lowered(kernel("") + "void k(float* x) { k<<<1, 1>>>(x, 1); }").parameters) == 2
