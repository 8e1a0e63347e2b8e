"""What the language means. Every kernel here runs on the interpreter and on the back end."""

import math
import tomllib
from pathlib import Path

import numpy as np
import pytest

import playground as pg
from playground.compiler.ir.printer import print_module
from support import module_of, run_both

CASES = tomllib.loads(Path(__file__).with_name("cases.toml").read_text())["case"]
NAN, INF = math.nan, math.inf


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_case(case, dtype):
    inputs = {name: np.array(value, dtype) for name, value in case["inputs"].items()}
    output = run_both(pg.Kernel(case["source"], case["signature"]), **inputs)
    assert output.dtype == dtype
    np.testing.assert_allclose(output, case["output"], rtol=1e-6)


# `one` is 1 and `ONE` is 1.0: first as constants, and then as values that only the run knows.
EXPRESSIONS = {
    "-7 * one / 2": -3,
    "-7 * one % 2": -1,
    "7 / (one - 1) + 7 % (one - 1)": 0,
    "(-2147483647 - one) / -one == -2147483648": 1,
    "(-2147483647 - one) % -one": 0,
    "2147483647 + one": -(2**31),
    "one << 33": 2,
    "-8 * one >> 1": -4,
    "uint(-8 * one) >> 28": 15,
    "uint(-one) / 2u == 0x7fffffffu": 1,
    "uint(-one) > 1u": 1,
    "(0xF0 | 010) & ~one ^ 3": 251,
    "int(ONE * 1e20) == 2147483647 && int(ONE * -1e20) == -2147483648": 1,
    "int(ONE * NAN)": 0,
    "uint(-ONE) == 0u && uint(ONE * 1e20) == 4294967295u && uint(ONE * 3e9) == 3000000000u": 1,
    "int(-2.9 * ONE)": -2,
    "round(-2.5 * ONE) / 3 + round(2.5 * ONE)": 3,
    "roundEven(2.5 * ONE)": 2,
    "imod(-7 * one, 3)": -1,
    "idiv(-7 * one, 2, -1.0) * 10 + idiv(7, 2, ONE)": -37,
    "pow(-3.0 * ONE, 2.0)": 9,
    "pow(-2.0, 3.0 * ONE)": -8,
    "pow(-2.0 * ONE, 0.5)": NAN,
    "int(pow(2.0, 20.0 * ONE))": 2**20,
    "min(NAN, ONE)": NAN,
    "min(ONE, NAN)": NAN,
    "max(NAN, ONE)": NAN,
    "max(ONE, NAN)": NAN,
    "0. / (ONE - 1.)": NAN,
    "log(ONE - 1.0)": -INF,
    "sign(-3 * one) + sign(ONE - 1.0)": -1,
    "sign(ONE * NAN)": NAN,
    "isnan(ONE * NAN) && isinf(-ONE * INFINITY) && !isinf(ONE)": 1,
    "fract(-0.25 * ONE) + mod(-1.0, 3.0 * ONE)": 2.75,
    "clamp(5 * one, 0, 3) / 2": 1,
    "mix(2.0, 4.0, 0.25 * ONE)": 2.5,
    "mix(NAN, 4.0, one > 0)": 4,
    "step(1.0, ONE) + smoothstep(0.0, 4.0, ONE)": 1.15625,
    "degrees(atan(ONE, -1.0)) + radians(180.0 * ONE)": 135 + math.pi,
    "inversesqrt(4.0 * ONE)": 0.5,
    "1.0f + .5 + 2 * ONE + 1e1 + 5.": 18.5,
    "bool(0.5 * ONE) ^^ bool(one - 1)": 1,
    "dot(vec3(1, 2, 3), vec3(ONE)) + length(vec2(3, 4) * ONE)": 11,
    "distance(vec2(ONE), vec2(4, 5)) + normalize(vec2(0, -2) * ONE).y": 4,
    "cross(vec3(ONE, 0, 0), vec3(0, 2, 0)).z": 2,
    "reflect(vec2(ONE, -1), vec2(0, 1)).y": 1,
    "refract(vec2(0.6, -0.8), vec2(0, 1), 0.5 * ONE).x": 0.3,
    "refract(vec2(1, 0), vec2(0, 1), 2.0 * ONE).x": 0,
    "faceforward(vec2(0, ONE), vec2(0, 1), vec2(0, 1)).y": -1,
    "any(lessThan(vec2(ONE, 3), vec2(2))) && !all(equal(ivec2(one, 3), ivec2(1)))": 1,
    "not(bvec4(ONE, 0.0, 2.0, 0.0)).a": 1,
    "vec2(ONE, 2) == vec2(1, 2) && vec2(ONE, 2) != vec2(1, 3)": 1,
    "vec4(vec2(ONE, 2).yx, ivec3(7, 8, 9)).stpq[one + 2]": 8,
    "(one > 0 ? vec2(1, 2) : vec2(3)).y": 2,
    "ivec6(1, 2, 3, 4, 5, 6 * one).v": 6,
    "(one, 5)": 5,
    "(2.0 * ONE).r + length((3 * one).xxxx)": 8,
    "4294967295 * one + (2147483648 == -2147483648 ? 0 : 9)": -1,
    "uint(one) * 2654435761 == 2654435761u": 1,
    "idiv(16777217 * one, 1, 1.0) - 16777216": 1,
    "vec3(ONE).length()": 3,
}


@pytest.mark.parametrize("one", ["1", "int(getXAtOutCoords())"], ids=["constant", "variable"])
@pytest.mark.parametrize(("expression", "expected"), EXPRESSIONS.items())
def test_expression(expression, expected, one):
    text = expression.replace("one", one).replace("ONE", f"float({one})")
    kernel = pg.Kernel(f"void main() {{ setOutput(float({text})); }}", "X")
    np.testing.assert_allclose(run_both(kernel, [1, 1]), [expected] * 2, rtol=1e-6)


PROGRAMS = {
    "unset variables and outputs are 0": ("void main() { float y; if (y > 0.) setOutput(9.); }", 0),
    "a variable starts again on each trip": (
        "void main() { for (int i = 0; i < 3; i++) { float y; y += 1.0; setOutput(y); } }",
        1,
    ),
    "operands go left to right": (
        "void main() { int i = 1; setOutput(i + 10 * i++ + 100 * i + 1000 * ++i); }",
        3211,
    ),
    "a call does not change an operand already read": (
        "float g = 1.0; float bump() { g += 1.0; return g; }"
        "void main() { setOutput(g + 10.0 * bump() + 100.0 * g); }",
        221,
    ),
    "the side not taken has no effect": (
        "void main() { int n = 0; bool b = false && n++ > 0; b = true || n++ > 0;"
        "b ? n += 10 : n += 100; setOutput(n); }",
        10,
    ),
    "out and inout copy back": (
        "void f(inout vec2 v, out float s, float w) { s += v.x + v.y; v *= 2.0; w = 0.0; }"
        "void main() { vec3 v = vec3(1, 2, 3); float w = 5.0; int i = 1;"
        "f(v.zx, v[i], w); setOutput(dot(v, vec3(100, 10, 1)) + 1000.0 * w); }",
        5246,
    ),
    "overloads and prototypes": (
        "float f(int); float f(float x) { return 1.0; } float f(vec2 v) { return 2.0; }"
        "void main(void) { setOutput(f(1.0) + 10.0 * f(vec2(0)) + 100.0 * f(1)); }"
        "float f(int n) { return 3.0; }",
        321,
    ),
    "names may hide builtins and inputs": (
        "float getValue(float X) { float sign = sign(X); return sign; } float min(float a) "
        "{ return a; } void main() { setOutput(getValue(-3.0) + min(5.0) + clamp(9., 0., 2.)); }",
        6,
    ),
    "inner scopes hide outer ones": (
        "void main() { float y = 1.0; { float y = y + 1.0; y *= 5.0; } ;; setOutput(y); }",
        1,
    ),
    "return from nested loops": (
        "int find() { for (int i = 0; i < 9; i++) for (int j = 0; j < 9; j++) "
        "if (i * j == 12) return 10 * i + j; return -1; } void main() { setOutput(find()); }",
        26,
    ),
    "continue in do runs the test": (
        "void main() { int i = 0, n = 0; do { if (i == 1) continue; n += 10; } while (++i < 3);"
        "setOutput(n + i); }",
        23,
    ),
    "break skips the step": (
        "void main() { int i; for (i = 0; i < 9; i++) if (i == 4) break; setOutput(i); }",
        4,
    ),
    "switch falls through, and continues its loop": (
        "void main() { int n = 0; for (int i = 0; i < 4; i++) { switch (i) { case 0: n += 1;"
        "default: n += 10; break; case 2: continue; } n += 100; } setOutput(n); }",
        331,
    ),
    "a case sees the variables of those before it": (
        "void main() { int n = 0; for (int i = 0; i < 2; i++) switch (i) {"
        "case 0: int a = 5; float b[2]; b[1] = 1.0; case 1: a++; n += a + int(b[1]) * 100; }"
        "setOutput(n); }",
        107,
    ),
    "a loop's condition may declare": (
        "int n; int next(void) { return ++n; } void main() { "
        "while (bool more = next(void) < 3) n += int(more); setOutput(n); }",
        3,
    ),
    "a shader's preamble": (
        "#version 300 es\nprecision highp float;\n#pragma optimize(on)\n"
        "const mediump float HALF = 1.0 / 2.0; /* #pragma nonsense\n#define A */\n"
        "void main() { highp float y = HALF; setOutput(y); } // é",
        0.5,
    ),
}


@pytest.mark.parametrize(("source", "expected"), PROGRAMS.values(), ids=PROGRAMS)
def test_program(source, expected):
    kernel = pg.Kernel(source, "X")
    assert run_both(kernel, [0] * 20).tolist() == [expected] * 20
    module = module_of(kernel, [0])[0]
    assert module_of(pg.Kernel(print_module(module), "X"), [0])[0] == module


def test_globals_are_fresh_for_each_element():
    source = "float g; void add() { g += getXAtOutCoords(); } void main() { add(); setOutput(g); }"
    assert run_both(pg.Kernel(source), list(range(40))).tolist() == list(range(40))


def test_printed_code_reads_like_the_source():
    source = """\
uniform vec2 scale;

void main() {
  float total = 0.0;
  for (int c = 0; c < C; c++) {
    if (c > 0 && !(total < 0.0)) {
      total = (total - (1.0 - getX(getOutputCoords(), c))) * -scale.y;
    }
  }
  setOutput(total);
}
"""
    kernel = pg.Kernel(source, "X[R, C] -> [R]")
    assert print_module(module_of(kernel, np.ones((2, 2)), scale=[1, 2])[0]) == source
