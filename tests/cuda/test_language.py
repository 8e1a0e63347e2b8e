"""C++ and CUDA define less than the kernel language does, and have names of their own."""

import itertools
import math
import re

import numpy as np
import pytest

import playground as pg
from compiler.test_semantics import EXPRESSIONS
from cuda.both import assert_as_on_the_cpu, on_gpu
from playground.compiler.codegen.cuda import launching
from playground.compiler.ir.builtins import PRIMITIVES, SPELLINGS
from playground.compiler.ir.types import FLOAT
from support import elementwise, module_of, noise

FUNCTIONS = {
    SPELLINGS.get(name, name) + f"({', '.join('xyx'[: each.arity])})"
    for name, each in PRIMITIVES.items()
    if each.accepts == (FLOAT,) and name.isalnum()
}


def one_a_row(expressions, start, signature):
    rows = "\n".join(f"if (row == {n}) setOutput(float({e}));" for n, e in enumerate(expressions))
    source = f"void main() {{ int row = getOutputCoords().x; {start}\n{rows} }}"
    return pg.Kernel(source, f"{signature} -> [{len(expressions)}, N]")


@pytest.mark.parametrize("one", ["1", "int(getX(0))"], ids=["constant", "variable"])
def test_expressions(cupy, one):
    texts = [each.replace("one", one).replace("ONE", f"float({one})") for each in EXPRESSIONS]
    output = one_a_row(texts, "", "X[N]")(*on_gpu([1])).numpy()
    np.testing.assert_allclose(output[:, 0], list(EXPRESSIONS.values()), rtol=1e-6)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_float_functions(cupy, dtype):
    values = [0, -0.0, 0.3, -0.7, 1, -1, 2, -2.5, 3, 10, 100, 1e-40, 1e30, math.inf, -math.inf]
    pairs = np.array(list(itertools.product([*values, math.nan], repeat=2)), dtype).T
    expressions = sorted(each for each in FUNCTIONS if "Bits" not in each)
    expressions += ["min(x, y)", "max(x, y)", "sign(x)", "abs(x)", "pow(x, 3.0)", "pow(x, 4.0)"]
    expressions += ["intBitsToFloat(floatBitsToInt(x))", "uintBitsToFloat(floatBitsToUint(x))"]
    start = "float x = getX(getOutputCoords().y), y = getY(getOutputCoords().y);"
    kernel = one_a_row(expressions, start, "X[N], Y[N]")
    module, interpreted = module_of(kernel, *pairs)
    limits = np.finfo(dtype)
    np.testing.assert_allclose(
        kernel(*on_gpu(*pairs)), interpreted(module), 8 * limits.eps, 8 * limits.smallest_subnormal
    )


def test_whole_powers_and_tiny_numbers_are_exact(cupy):
    x = np.arange(-20, 15, dtype=np.float32)
    kernel = one_a_row(
        ["pow(2.0, x)", "pow(3.0, max(x, 0.0))", "x * 1e-42"],
        "float x = getX(getOutputCoords().y);",
        "X[N]",
    )
    expected = [2.0 ** x.astype(float), 3 ** np.maximum(x, 0).astype(int), x * np.float32(1e-42)]
    np.testing.assert_array_equal(kernel(*on_gpu(x)), expected)


def test_arithmetic_is_neither_fused_nor_flushed_nor_widened(nvrtc):
    source = elementwise("x * x + 0.1 - floor(x) * abs(x)").emit("cuda", noise(9))
    ptx = nvrtc.compiled_to_ptx(source, launching.OPTIONS)
    assert "mul.rn.f32" in ptx  # the form that the assembler may not fuse
    assert not re.search(r"fma\.|\.ftz|\.f64", ptx)


def test_counters_wrap(cupy):
    kernel = pg.Kernel(
        """void main() {
          int trips = 0;
          for (int i = 2147483640; i > 0; i += 3) trips++;
          for (int i = 2147483645; i <= 2147483647 && trips < 9; i++) trips += i * 2 < 0 ? 1 : 3;
          setOutput(trips + getOutputCoords() * 2147483647 / 1073741824);
        }""",
        "X[N] -> [N]",
    )
    assert_as_on_the_cpu(kernel, noise(4))


NAMES = """half class threadIdx blockIdx warpSize float4 new this template namespace pg real guard
position result count thread offset at0 index0 loop1 NULL STD CUDART_VERSION cudaStreamLegacy assert
unsigned char and not_eq fabs rint atomicAdd _x __LINE__ a__b a_b new_ grad_X all_X X_here run"""


def test_names_cannot_collide(cupy):
    names = [name for name in NAMES.split() if is_free(name)]
    assert {"half", "class", "threadIdx", "NULL"} <= set(names)
    steps = "".join(
        f"float {b} = {a} * 1.01 + abs(x);" for a, b in itertools.pairwise(["x", *names])
    )
    kernel = pg.Kernel(
        f"""uniform float output_ = 2.0, lane = 3.0;
        void main() {{
          float x = getXAtOutCoords() + getMemory(EOF - row) * output_ + lane;
          {steps} setOutput({names[-1]} + roundEven(x));
        }}""",
        "X[..., row], memory[EOF] -> [..., row]",
        out_of_bounds="zero",
    )
    assert_as_on_the_cpu(kernel, noise(2, 3), noise(2))
    assert "float float4 = " in kernel.emit("cuda", noise(2, 3), noise(2))


def is_free(name):
    try:
        pg.Kernel(f"void main() {{ float {name} = 1.0; }}", "X")
    except pg.CompileError:
        return False
    return True


def test_a_program_s_names_stay_names(cupy):
    program = pg.Program(["größe", "größe_"], [2], "void main() { setOutput(0.5); }")
    output = pg.compile_and_run(program, on_gpu([1, 2], [3, 4]), uniforms={"*/ }": ("int", 1)})
    assert output.numpy().tolist() == [0.5, 0.5]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("length", [2, 300], ids=["by value", "in memory"])
def test_uniforms_of_every_type(cupy, dtype, length):
    kernel = pg.Kernel(
        f"""uniform bool b; uniform int i; uniform uint u; uniform vec2 v;
        uniform float w[{length}];
        void main() {{
          float x = getXAtOutCoords();
          setOutput(b && i == -2147483647 && u == 4294967295u ? v.y * w[int(x)] : 0.0);
        }}"""
    )
    x, weights = np.array([0, length - 1], dtype), noise(length, dtype=np.float64)
    output = kernel(*on_gpu(x), b=True, i=1 - 2**31, u=2**32 - 1, v=(0, 0.1), w=weights)
    np.testing.assert_array_equal(output, dtype(0.1) * weights[[0, -1]].astype(dtype))


def test_deep_nesting(cupy):
    assert_as_on_the_cpu(elementwise("(x + " * 100 + "x" + ")" * 100), noise(3))
