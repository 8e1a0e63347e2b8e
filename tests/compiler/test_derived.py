"""Derived gradients: as they run, and as they print."""

import math
import os
import re
import tomllib
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from playground.compiler import limits
from playground.compiler.ir import builtins
from playground.kernel import cache
from support import SQUARE_AND_ADD, elementwise, noise, with_gradient_text

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())["case"]
NAN, INF = math.nan, math.inf


def both_ways(kernel, *inputs):
    return kernel, with_gradient_text(kernel, kernel.emit("gradient", *inputs))


def gradients(kernel, *inputs, dy=None):
    return [each.numpy() for each in pg.grad(kernel, tuple(range(len(inputs))))(*inputs, dy=dy)]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, dtype):
    inputs = [np.array(value, dtype) for value in case["inputs"].values()]
    for kernel in both_ways(pg.Kernel(case["source"], case["signature"]), *inputs):
        found = gradients(kernel, *inputs, dy=case.get("dy"))
        for gradient, expected in zip(found, case["gradients"].values(), strict=True):
            assert gradient.dtype == dtype
            np.testing.assert_allclose(gradient, expected, rtol=1e-5)


SMOOTH = [name for name, each in builtins.PRIMITIVES.items() if each.derivatives]


@pytest.mark.parametrize("name", [name for name in SMOOTH if name != builtins.GUARDED_PRODUCT])
def test_each_primitive_against_finite_differences(name):
    primitive, step = builtins.PRIMITIVES[name], 1e-6
    reads = ["getAAtOutCoords()", "getBAtOutCoords()", "getCAtOutCoords()"][: primitive.arity]
    call = f"{builtins.SPELLINGS.get(name, name).removeprefix('unary ')}({', '.join(reads)})"
    text = name.join(reads) if name in "+-*/" else call
    kernel = pg.Kernel(f"void main() {{ setOutput({text}); }}", ", ".join("ABC"[: len(reads)]))
    inputs = [2 * noise(60, dtype=np.float64, seed=seed) for seed in range(len(reads))]
    for position, gradient in enumerate(gradients(kernel, *inputs)):
        above, below = (
            kernel(*(x + shift * (at == position) for at, x in enumerate(inputs))).numpy()
            for shift in (step, -step)
        )
        slope = (above - below) / (2 * step)
        defined = np.isfinite(slope)
        assert defined.sum() > 10
        np.testing.assert_allclose(gradient[defined], slope[defined], rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize(
    ("expression", "x", "expected"),
    [
        ("abs(x)", [-2, 0, 2], [-1, 0, 1]),
        ("max(x, 1.0) + 10.0 * min(2.0, x)", [0, 1, 2, 3], [10, 10.5, 6, 1]),
        ("clamp(x, 0.0, 1.0)", [-1, 0, 1, 2], [0, 1, 1, 0]),
        ("clamp(0.0, x, 1.0) + 10.0 * clamp(0.0, -1.0, x)", [-0.5, 0, 0.5], [10, 0, 1]),
        ("length(vec2(x, x)) + distance(x, 0.0)", [0], [0]),
        ("pow(x, 0.0) + pow(x, 1.0) + pow(x, 2.5)", [0], [1]),
        ("pow(0.0, x)", [0, 0.5, 2], [0, 0, 0]),
        ("0.0 * sqrt(x) + x", [0], [1]),
        ("x * sqrt(x)", [0, 4], [0, 3]),
        ("step(1.0, x) * log(abs(x) + step(1.0, x) - 1.0 + 1.0)", [0], [0]),
        ("max(sqrt(x), 1.0)", [0, 4], [0, 0.25]),
        ("isnan(x) || isinf(x) ? 0.0 : x * x", [NAN, INF, 3], [0, 0, 6]),
        ("1.0 / (1.0 + exp(-x))", [-200, 0, 200], [0, 0.25, 0]),
        ("vec3(x, sqrt(-x), 3.0 * x)[int(x)]", [0.5, 2], [1, 3]),
        ("floor(x) + sign(x) + float(int(x)) + fract(x)", [1.5], [1]),
    ],
)
def test_kinks_and_discarded_nans(expression, x, expected):
    for kernel in both_ways(elementwise(expression), x):
        assert gradients(kernel, x)[0].tolist() == expected


def test_a_zero_in_dy_silences_its_element():
    (gradient,) = gradients(elementwise("x * x + log(x)"), [NAN, INF, 0, 1], dy=[0, 0, 0, 1])
    assert gradient.tolist() == [0, 0, 0, 3]


PROGRAMS = {
    "a sort in a local array": """
        void main() {
          float a[C];
          for (int c = 0; c < C; c++) a[c] = getX(getOutputCoords().x, c) * getW(c);
          for (int i = 1; i < C; i++)
            for (int j = i; j > 0 && a[j] < a[j - 1]; j--) {
              float t = a[j]; a[j] = a[j - 1]; a[j - 1] = t;
            }
          setOutput(sin(a[getOutputCoords().y]) * a[0]);
        }""",
    "dynamic programming over a row": """
        void main() {
          float best[3];
          for (int c = 0; c <= getOutputCoords().y; c += 2)
            for (int k = 2; k >= 0; k--)
              best[k] = tanh(best[k] + (k > 0 ? best[k - 1] : getW(c)) * getX(0, c));
          setOutput(best[2]);
        }""",
    "structs, matrices, inout and a global": """
        struct State { mat2 turn; vec2 at; };
        float spent;
        bool advance(inout State s, float by) {
          s.at = s.turn * s.at + by; spent += dot(s.at, s.at);
          if (spent > 9.0) return false;
          s.turn = inverse(s.turn + mat2(3.0));
          return true;
        }
        void main() {
          float x = getXAtOutCoords();
          State s = State(mat2(x, 0.1, -0.2, getWAtOutCoords()) * 0.3, vec2(x, 1.0));
          int n = 0;
          do { if (!advance(s, x)) break; } while (++n < 4);
          switch (n) { case 0: s.at.yx *= s.at; case 1: spent *= x; break; default: spent -= x; }
          setOutput(s.at.x * s.at.y + spent);
        }""",
    "a float counter": """
        void main() {
          float total = 0.0;
          for (float t = getXAtOutCoords(); t < 3.0; t += 1.0 + abs(getWAtOutCoords()))
            total += t * t;
          setOutput(total);
        }""",
    "a causal softmax": """
        void main() {
          ivec2 at = getOutputCoords();
          if (at.y > at.x + 3) return;
          float top = -INFINITY, total = 0.0;
          for (int c = 0; c < C; c++) if (getX(at.x, c) > top) top = getX(at.x, c);
          for (int c = 0; c <= at.x + 3 && c < C; c++) total += exp(getX(at.x, c) - top) * getW(c);
          setOutput(exp(getXAtOutCoords() - top) * total);
        }""",
    "a row kept in an array": """
        void main() {
          float e[C], total = 0.0, low = 9.0;
          for (int c = 0; c < C; c++) { e[c] = exp(getX(getOutputCoords().x, c)); total += e[c]; }
          for (int c = 0; c < C; c++) low = min(e[c] * getW(c), low);
          setOutput(e[C - 1 - getOutputCoords().y] / total + low);
        }""",
    "a table of weights": """
        const float TAPS[3] = float[](0.25, 0.5, 0.125);
        void main() {
          ivec2 at = getOutputCoords();
          float total = 0.0, count = 0.0;
          for (int c = max(at.y - 1, 0); c <= min(at.y + 1, C - 1); c++) {
            total += TAPS[c - at.y + 1] * getX(at.x, c) * getW(c); count += 1.0;
          }
          setOutput(total / count);
        }""",
}


@pytest.mark.parametrize("source", PROGRAMS.values(), ids=PROGRAMS)
def test_program_and_its_printed_gradient_on_another_shape(source):
    x, w, dy = (
        noise(*shape, dtype=np.float64, seed=len(shape)) for shape in [(2, 70), (70,), (2, 70, 1)]
    )
    kernel, printed = both_ways(pg.Kernel(source, "X[R, C], W[C] -> [R, C]"), x[:1, :5], w[:5])
    pg.check_gradients(kernel, x, w).raise_for_failures()
    derived, written = (gradients(each, x, w, dy=dy[..., 0]) for each in (kernel, printed))
    for a, b in zip(derived, written, strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-9, atol=1e-12)


def test_ties_for_a_long_row_s_maximum_split_as_the_loop_splits_them():
    source = """void main() {
      float top = getX(0);
      for (int c = 1; c < C; c++) top = max(top, getX(c));
      setOutput(getOutputCoords() == 0 ? top : 0.0);
    }"""
    x = np.zeros((3, 100), np.float32)
    x[0, 70] = x[1, [5, 70, 90]] = x[2, 0] = 1
    expected = x * [[1], [0.25], [1]]
    expected[1, 90] = 0.5
    (gradient,) = gradients(pg.Kernel(source, "X[..., C] -> [..., C]"), x)
    np.testing.assert_array_equal(gradient, expected)


@pytest.mark.parametrize("output", ["...", "..., C"])
@pytest.mark.parametrize("rows", [1, 4000])
def test_a_row_s_first_element_ties_for_its_maximum(output, rows):
    source = """void main() {
      float top = getX(0);
      for (int c = 1; c < C; c++) top = max(top, getX(c));
      setOutput(top);
    }"""
    x, expected = np.zeros((2, rows, 4, 20), np.float32)
    x[:, 0, [0, 7]] = x[:, 1, 0] = x[:, 2, 19] = x[:, 3, [0, 1, 2]] = 1
    expected[:] = x * [[0.5], [1], [1], [0.25]]
    expected[:, 3, 2] = 0.5
    gradient = pg.grad(pg.Kernel(source, f"X[..., C] -> [{output}]"))(x)
    np.testing.assert_array_equal(gradient, expected * (20 if "C" in output else 1))


def test_a_loop_that_finds_a_maximum_may_set_the_output_too():
    source = """void main() {
      float best = -INFINITY;
      for (int c = 0; c < C; c++) {
        if (getX(c) > 1.0) setOutput(getX(c));
        best = max(best, getX(c));
      }
      if (best <= 1.0) setOutput(best);
    }"""
    x, expected = np.zeros((2, 2, 20), np.float32)
    x[0, [2, 7]], x[1, 4] = (5, 3), 0.5
    expected[0, 7] = expected[1, 4] = 1
    np.testing.assert_array_equal(pg.grad(pg.Kernel(source, "X[..., C] -> [...]"))(x), expected)


@pytest.mark.parametrize("output", ["...", "..., C"])
@pytest.mark.parametrize("step", ["s = max(s, getX(c))", "s += getX(c) * s"])
def test_a_loop_s_limit_may_depend_on_its_counter(output, step):
    def gradient(limit):
        source = f"float s = 0.1; for (int c = 0; c < {limit}; c++) {step}; setOutput(s);"
        return pg.grad(pg.Kernel(f"void main() {{ {source} }}", f"X[..., C] -> [{output}]"))(x)

    x = noise(3, 40)
    np.testing.assert_allclose(gradient("C - c"), gradient("C / 2"), rtol=1e-5)


def test_the_simplest_gradient_reads_as_a_person_would_write_it():
    assert pg.Kernel(SQUARE_AND_ADD).emit("gradient", [1]) == (
        "\n#pragma gradient X\nvoid main() {\n  float x = getXAtOutCoords();\n"
        "  float dy = getDyAtOutCoords();\n  setOutput(dy * (2.0 * x + 1.0));\n}\n"
    )


def test_printed_gradients_match_their_snapshot(request):
    texts = [
        f"// {name}{pg.gallery.load(name).emit('gradient', *inputs)}"
        for name, inputs in {
            "gelu": [noise(3)],
            "blur": [noise(3, 3)],
            "matmul": [noise(2, 3), noise(3, 4)],
            "softmax": [noise(3)],
            "alpha_compositing": [noise(2, 3)] * 2,
        }.items()
    ]
    snapshot = request.path.with_name("gradients.txt")
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshot.write_text("\n".join(texts))
    assert "\n".join(texts) == snapshot.read_text()


@pytest.mark.parametrize(
    ("signature", "value", "inputs", "headings"),
    [
        ("A, B", "getAAtOutCoords() * getBAtOutCoords()", [[1], [2]], ["adjoint A, B"]),
        ("A[N], B[N]", "getAAtOutCoords() * getB(0)", [[1], [2]], ["gradient A", "gradient B"]),
        ("A[N], B[M] -> [M]", "getA(int(getB(0)))", [[1], np.array([0])], ["adjoint A"]),
        ("A[N] -> [N / 2]", "getA(2 * getOutputCoords() + 1)", [[1, 2]], ["gradient A"]),
    ],
)
def test_a_gather_is_printed_where_it_holds_for_every_shape(signature, value, inputs, headings):
    text = pg.Kernel(f"void main() {{ setOutput({value}); }}", signature).emit("gradient", *inputs)
    assert re.findall("#pragma (.*)", text) == headings


def test_the_source_s_names_do_not_change_what_a_printed_gradient_means():
    source = """
        #define cos(a) 7.0
        #define at 3
        uniform float dy_1 = 2.0; struct total { int a; }; float d_x;
        void main() { float x = getX(getOutputCoords()); setOutput(sin(x) * dy_1); }"""
    for kernel in both_ways(pg.Kernel(source, "X[N]"), [0]):
        assert gradients(kernel, [0, 0])[0].tolist() == [2, 2]


def test_a_function_that_hides_what_a_printed_gradient_calls_is_refused():
    kernel = pg.Kernel(f"void push(float x) {{}}\n{CASES[0]['source']}", "X[N] -> []")
    assert gradients(kernel, [2, 3])[0].tolist() == [3, 2]
    with pytest.raises(pg.CompileError, match=r"line 1.*builtin push"):
        kernel.emit("gradient", [2, 3])


def test_a_gradient_too_long_to_append_is_not_printed(monkeypatch):
    kernel = pg.Kernel(SQUARE_AND_ADD)
    monkeypatch.setattr(limits, "SOURCE_CHARACTERS", len(SQUARE_AND_ADD) + 50)
    with pytest.raises(pg.CompileError, match="with its gradient printed"):
        kernel.emit("gradient", [1])


def planned(kernel, *inputs):
    stage = kernel._definition.forward(kernel._bind(inputs, {}).bound)
    wanted = kernel._definition.signature.inputs
    return cache.planned(stage, wanted, (), inputs[0].dtype, "cpu").launches


def test_stencils_and_matmul_run_as_gathers():
    table = pg.Kernel(PROGRAMS["a table of weights"], "X[R, C], W[C] -> [R, C]")
    for kernel, inputs in [
        (pg.gallery.load("blur"), [noise(40, 40)]),
        (pg.gallery.load("matmul"), [noise(20, 30), noise(30, 40)]),
        (table, [noise(512, 512), noise(512)]),
    ]:
        assert not any(each.module.interface.adds_to for each in planned(kernel, *inputs))


def test_history_past_the_limit_is_refused_and_the_next_run_works():
    kernel = pg.Kernel(
        "uniform int n; void main() { float y = 1.0;\n"
        "for (int i = 0; i < n; i++) y *= getX(); setOutput(y); }",
        "X[] -> []",
    )
    with pytest.raises(pg.KernelError, match=f"line 2.*limit of {limits.HISTORY:,}") as caught:
        pg.grad(kernel)(1.0, n=limits.HISTORY + 1)
    assert not isinstance(caught.value, pg.OutOfBoundsError | IndexError)
    assert pg.grad(kernel)(1.0, n=limits.HISTORY).item() == limits.HISTORY
