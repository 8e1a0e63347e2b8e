"""Matrices, structs and arrays. Every kernel runs on the interpreter and on the back end."""

import itertools

import numpy as np
import pytest

import playground as pg
from playground.compiler.ir import tree, walk
from playground.compiler.ir.printer import print_module
from support import module_of, noise, run_both

# `one` is 1, but only the run knows that. N is 4.
STRUCTS = """
struct Light { vec2 pos; int id; };
struct Scene { Light sun; float gains[3]; Light lamps[2]; bool on; };
"""
PROGRAMS = {
    "an array starts as zeros, on each trip": (
        "for (int i = 0; i < 3; i++) { float a[2]; a[one] += 1.0; y = a[0] + a[1]; }",
        1,
    ),
    "every way to write an array's type": (
        "float a[2] = float[2](1, 2); float[2] b = float[](3, 4), c = a; float[] d = b;"
        "float e[] = c; y = d[one] * 10.0 + e[one] + 100.0 * float(e.length());",
        242,
    ),
    "assignment copies": (
        "int a[2] = int[](1, 2); int b[2]; b = a; a[0] = 9; y = b[0] + 10 * a[0];",
        91,
    ),
    "an array is read whole before it is assigned": (
        "int a[3] = int[](1, 2, 3); a = int[](a[2], a[0], a[one]); y = 100*a[0] + 10*a[1] + a[2];",
        312,
    ),
    "equality": (
        "int a[2] = int[](1, one), b[2] = a; y = float(a == b) + 2.0 * float(a != int[](1, 2));"
        "b[1] = 5; y += 4.0 * float(a == b) + 8.0 * float(float[](NAN) == float[](NAN));",
        3,
    ),
    "an index is evaluated once, and before the value": (
        "int a[4]; int i = 0; a[i++] += 5; a[i] = i++ + 6; a[a[3]]++;"
        "y = 1000 * a[0] + 100 * a[1] + 10 * a[2] + i;",
        6702,
    ),
    "an assignment's value is that of the element that it set": (
        "int a[2]; y = a[a[0]] = one; y += 10 * a[0]++; y += 100 * ++a[0];",
        311,
    ),
    "an element is not changed by what follows it": (
        "float a[1] = float[](1.0); y = a[0] + 10.0 * (a[0] = 2.0);",
        21,
    ),
    "a length from the signature, through consts": (
        "const int H = N / 2, L = min(2 * H + 1, 99); float row[L]; float t[int(ceil(N / 3.0))];"
        "for (int i = 0; i < row.length(); i++) row[i] = i; y = row[L - one] + 10 * t.length();",
        24,
    ),
    "a length from a const array, vector or struct": (
        "const int n[2] = int[](2, 3); const ivec2 v = ivec2(mod(9.0, 5.0)); "
        "const Light l = Light(vec2(0), 5); float a[n[1]], b[v.y], c[l.id];"
        "y = 100 * a.length() + 10 * b.length() + c.length();",
        345,
    ),
    "arrays of vectors": (
        "vec3 p[2]; p[one] = vec3(1, 2, 3); p[one].zx *= 2.0; p[one][one] = 7.0; p[0] = p[1].zyx;"
        "y = dot(p[0], vec3(100, 10, 1));",
        672,
    ),
    "arrays of matrices": (
        "mat2 m[2] = mat2[](mat2(1), mat2(1, 2, 3, 4)); m[one][one][one - 1] = 5.0;"
        "y = determinant(m[one]) + 100.0 * mat2[](mat2(1), mat2(3))[one][0].x;",
        294,
    ),
    "arrays of arrays": (
        "int g[2][N]; for (int i = 0; i < 2; i++) for (int j = 0; j < N; j++) g[i][j] = 10*i + j;"
        "g[0] = g[one]; g[1][3] = 0; y = g[0][2 + one] + 100 * g[1].length()"
        "+ 1000 * int[][](int[](1, 2), int[](3, 4))[one][0];",
        3413,
    ),
    "?: chooses arrays and structs": (
        "int a[2] = int[](1, 2), b[2] = one > 0 ? a : int[](3, 4);"
        "y = b[1] + 10 * (one < 0 ? Light(vec2(1), 5) : Light(vec2(1), 6)).id;",
        62,
    ),
    "structs nest, and hold arrays": (
        "Scene s; s.sun.pos.y = 2.0; s.gains[one] = 3.0; s.lamps[one] = Light(vec2(4, 5), 6);"
        "Scene t = s; s.lamps[1].pos[one] = 0.0;"
        "y = t.sun.pos.y + 10.0 * t.gains[1] + 100.0 * t.lamps[one].pos.y + float(s == t);",
        532,
    ),
    "arrays of structs that hold arrays": (
        "Light l = Light(vec2(1), 2); Scene s = Scene(l, float[](1, 2, 3), Light[](l, l), true);"
        "Scene all[2] = Scene[](s, s); all[one].lamps[one].id = 7; all[0].gains = float[](4, 5, 6);"
        "y = all[1].lamps[1].id + 10 * all[0].lamps[1].id + 100.0 * all[one - 1].gains[2]"
        "+ 1000.0 * all[1].gains[2] + float(all[0] == s) + 1e4 * float(all[1].sun == l);",
        13627,
    ),
    "members swap": (
        "struct P { int a[1], b[1]; int c, d; } p = P(int[](1), int[](2), 3, 4);"
        "p = P(p.b, p.a, p.d, p.c); y = 1000 * p.a[0] + 100 * p.b[0] + 10 * p.c + p.d;",
        2143,
    ),
    "a struct may be local, unnamed or hidden": (
        "struct { float a; } s; s.a = 1.0; { struct Light { int n; }; y = Light(2).n; }"
        "{ float Light = 30.0; y += Light + s.a; }",
        33,
    ),
    "a matrix's columns": (
        "mat3x2 m = mat3x2(1, 2, 3, 4, 5, 6); m[one] = m[2].yx; m[one + 1][one] += 1.0; m[0].y--;"
        "y = dot(m[0] + m[one] + m[2], vec2(100, 1)) + 1e4 * m.length();",
        31213,
    ),
    "a matrix's constructors": (
        "mat3 m = mat3(mat2(vec3(1, 2, 3), 4)); y = float(m == mat3(1, 2, 0, 3, 4, 0, 0, 0, 1))"
        "+ 2.0 * float(mat2(mat4(one)) == mat2(true, 0, 0, 1)) + 10.0 * vec4(mat2(m)).z;",
        33,
    ),
    "a matrix with scalars": (
        "mat2 m = 8 / mat2(1, 2, 4, 8) - 1.0; m *= 2; m++; m = -m + m / m * mat2(2);"
        "y = dot(vec4(m), vec4(1000, 100, 10, 1));",
        -13509,
    ),
    "*= multiplies on the right": (
        "mat2 m = mat2(1, 2, 3, 4); vec2 v = vec2(one, 0); v *= m; m *= m;"
        "y = 1000.0 * v.y + m[1][0];",
        3015,
    ),
    "modf": (
        "vec2 whole; float a[2]; y = modf(vec2(-2.25, INFINITY) * one, whole).x + whole.x * 10.0;"
        "y += modf(INFINITY, a[one]) + float(isinf(a[1])); y = modf(y, y) + 100.0 * y;",
        -1900.25,
    ),
}
WITH_HELPERS = {
    "an array is passed by value": (
        "float f(float a[2]) { a[0] += 1.0; return a[0]; }",
        "float a[2]; y = f(a) + f(a) + 10.0 * a[0] + 100.0 * f(float[](f(a), 0.0));",
        202,
    ),
    "out arrays start as zeros, and inout ones do not": (
        "void f(out int a[N], inout int[N] b) { a[1] += 1; b[1] += 1; }",
        "int a[N], b[N]; a[0] = 5; f(a, b); f(a, b); y = 100 * a[0] + 10 * a[1] + b[1];",
        12,
    ),
    "two results do not share their storage": (
        "int[2] f(int n) { return int[](n, n); } int g(int a[2], int b[2]) { "
        "return 10 * a[0] + b[1]; }",
        "y = g(f(1), f(2)) + 100 * f(3)[one] + 1000 * int(f(1) == f(2));",
        312,
    ),
    "an argument is not changed by a later one": (
        "int a[1]; int bump() { return ++a[0]; } int f(int b[1], int n) { return 10 * b[0] + n; }",
        "y = f(a, bump());",
        1,
    ),
    "elements and members are out arguments": (
        "void swap(inout float a, inout float b) { float t = a; a = b; b = t; }",
        "float a[2] = float[](1, 2); int i = 0; swap(a[i++], a[i]); mat2 m = mat2(3);"
        "Light l; swap(l.pos.y, m[one][one]); y = 100.0 * a[0] + 10.0 * a[1] + l.pos.y + m[1].y;",
        213,
    ),
    "an out argument's index is that before the call": (
        "int i; void f(out int n) { n = 7; i = 1; }",
        "int a[2]; f(a[i]); y = 10 * a[0] + a[1];",
        70,
    ),
    "structs are parameters and results": (
        "Scene lit(Scene s, inout Light l) { s.lamps[1] = l; s.gains[2]++; l.id++; return s; }",
        "Scene s; s.lamps[0].id = 4; s = lit(lit(s, s.lamps[0]), s.lamps[one - 1]);"
        "y = 100 * s.lamps[1].id + 10 * s.lamps[0].id + s.gains[2];",
        542,
    ),
    "overloads tell arrays and structs apart": (
        "int f(int[2]); int f(int a[3]) { return 3; } int f(Light l) { return 4; }"
        "int f(mat2 m) { return 5; } int f(vec4 v) { return 6; } int f(int[2] a) { return 2; }",
        "Light l; y = f(int[](0, 0)) + 10*f(int[](0, 0, 0)) + 100*f(l) + 1e3*f(mat2(0))"
        "+ 1e4 * f(vec4(0));",
        65432,
    ),
    "global arrays and tables": (
        "const int K = 3; const float W[K] = float[](0.25, 1. / 2., 0.25); float seen[K];"
        "const vec2 D[] = vec2[](normalize(vec2(3, 4)), vec2(1)); vec2 G[2] = D;"
        "float at(int i) { const int T[] = int[](5, 6, 7); seen[i]++; return W[i] * T[i]; }",
        "for (int i = 0; i < K; i++) y += at(i); y += 10.0 * seen[one] + 1000.0 * G[one - 1].x;",
        616,
    ),
}
CASES = {**{name: ("", *case) for name, case in PROGRAMS.items()}, **WITH_HELPERS}


def kernel_of(helpers, body, **options):
    start = "float y; int one = int(getXAtOutCoords());"
    return pg.Kernel(
        f"{STRUCTS} {helpers} void main() {{ {start} {body} setOutput(y); }}", "X[N]", **options
    )


@pytest.mark.parametrize(("helpers", "body", "expected"), CASES.values(), ids=CASES)
def test_program(helpers, body, expected):
    kernel, x = kernel_of(helpers, body), np.ones(4)
    np.testing.assert_allclose(run_both(kernel, x), [expected] * 4, rtol=1e-12)
    module, interpreted = module_of(kernel, x)
    assert module_of(pg.Kernel(print_module(module), "X[N]"), x)[0] == module
    clamped = module_of(kernel_of(helpers, body, out_of_bounds="clamp"), x)[0]
    np.testing.assert_allclose(interpreted(clamped), [expected] * 4, rtol=1e-12)


def test_gradients_pass_through_all_of_them():
    helpers = """
    struct Body { mat2 turn; vec2 trail[N]; };
    float[2] pull(inout Body b, int i) {
      b.trail[i] *= inverse(b.turn);
      b.turn[i % 2] += sin(b.trail[i]);
      return float[](determinant(b.turn), length(b.trail[0]));
    }"""
    body = """
    Body all[2];
    for (int i = 0; i < N; i++) all[1].trail[i] = vec2(getX(i), modf(getX(0), y));
    all[1].turn = mat2(3) + outerProduct(all[1].trail[1], all[1].trail[2]);
    for (int i = 0; i < N; i++) y += pull(all[1], i)[(i + getOutputCoords()) % 2];"""
    kernel = kernel_of(helpers, body)
    pg.check_gradients(kernel, np.array([0.3, -0.6, 0.8])).raise_for_failures()


def on_matrices(expression, shape, **matrices):
    """Takes and gives NumPy's rows and columns. A vector has one axis."""

    def type_(shape):
        return f"mat{shape[1]}x{shape[0]}" if shape[1:] else f"vec{shape[0]}" if shape else "float"

    uniforms = "".join(f"uniform {type_(m.shape)} {name};" for name, m in matrices.items())
    index = ["", "[getOutputCoords()]", "[getOutputCoords().y][getOutputCoords().x]"][len(shape)]
    source = f"{uniforms} void main() {{ {type_(shape)} r = {expression}; setOutput(r{index}); }}"
    module, interpreted = module_of(
        pg.Kernel(source, "X" + str(list(shape))),
        np.zeros(shape),
        **{name: matrix.T for name, matrix in matrices.items()},
    )
    return interpreted(module)


@pytest.mark.parametrize(("rows", "columns"), list(itertools.product((2, 3, 4), repeat=2)))
def test_linear_algebra_matches_numpy(rows, columns):
    a, b = noise(rows, columns, dtype=float), noise(columns, 3, dtype=float, seed=1)
    u, v = noise(rows, dtype=float, seed=2), noise(columns, dtype=float, seed=3)
    expected = {
        "a * b": a @ b,
        "a * v": a @ v,
        "u * a": u @ a,
        "transpose(a)": a.T,
        "outerProduct(u, v)": np.outer(u, v),
        "matrixCompMult(a, a + 1)": a * (a + 1),
    }
    if rows == columns:
        expected |= {"determinant(a)": np.linalg.det(a), "inverse(a)": np.linalg.inv(a)}
    for expression, value in expected.items():
        got = on_matrices(expression, value.shape, a=a, b=b, u=u, v=v)
        np.testing.assert_allclose(got, value, rtol=1e-10, err_msg=expression)


OUT_OF_RANGE = {
    "float a[3] = float[](1, 2, 3); y = a[2 + one];": ("an array of length 3", 3),
    "float a[3]; a[2 + one] = 5.0; y = a[2];": ("an array of length 3", 5),
    "y = float[](1, 2, 3)[3];": ("an array of length 3", 3),
    "y = mat3(2)[2 + one].z;": ("a matrix of 3 columns", 2),
    "mat3 m; m[2 + one] = vec3(4); y = m[2].x;": ("a matrix of 3 columns", 4),
    "Scene s[2]; s[0].gains[2 + one] = 6.0; y = s[0].gains[2] - s[1].gains[0];": ("an .* 3", 6),
    "Scene s[2]; s[1].gains[0] = 7.0; y = s[2 + one].gains[0];": ("an array of length 2", 7),
}


@pytest.mark.parametrize(("body", "expected"), OUT_OF_RANGE.items())
def test_an_index_out_of_range_fails_or_is_clamped(body, expected):
    with pytest.raises(pg.OutOfBoundsError, match=f"index 3 is outside {expected[0]}"):
        kernel_of("", body)([1])
    assert run_both(kernel_of("", body, out_of_bounds="zero"), [1]).item() == expected[1]


def test_a_length_from_the_signature_follows_each_call():
    kernel = kernel_of("float[N] f(float a[N]) { return a; }", "float a[N]; y = f(a).length();")
    printed = pg.Kernel(print_module(module_of(kernel, np.ones(2))[0]), "X[N]")
    for length in (0, 1, 300):
        x = np.ones(length)
        assert kernel(x).numpy().tolist() == printed(x).numpy().tolist() == [length] * length


def test_a_length_is_matched_once_the_shapes_are_known():
    kernel = kernel_of("", "float a[N] = float[](1, 2); float b[N - 1]; y = a[1];")
    assert kernel([1, 1]).numpy().tolist() == [2, 2]
    with pytest.raises(pg.CompileError, match=r"must be float\[3\], but got float\[2\]"):
        kernel([1, 1, 1])
    with pytest.raises(pg.CompileError, match="must be positive, but is -1"):
        kernel_of("", "float a[N - 2];")([1])


def test_a_table_is_filled_once_and_a_long_array_is_copied_by_a_loop():
    helper = "float f(int i, float a[5000]) { const float W[] = float[](1, 2, 3); return W[i]; }"
    module = module_of(kernel_of(helper, "float a[5000]; y = f(one, a);"), [1])[0]
    assert [each.element.array.label for each in module.main[:3]] == ["W[{}]"] * 3
    assert not any(isinstance(each, tree.Store) for each in module.functions[0].body)
    assert len(list(walk.statements(module.main))) < 20


def test_storage_is_named_and_labelled_after_the_source():
    body = "mat2 m; Light l; Light all_[2]; float input, a__b; vec2 gl; int grid[2][2]; f(-y);"
    module = module_of(kernel_of("void f(float p) {}", body), [1])[0]
    labels = {each.name: each.label for each in walk.declared(module.main)}
    expected = {
        "m_1_0": "m[1][0]",
        "l_pos_y": "l.pos.y",
        "all_pos_x": "all_[{}].pos.x",
        "input_1": "input",
        "a_b": "a__b",
        "glx": "gl.x",
        "grid": "grid.flat[{}]",
    }
    assert expected.items() <= labels.items()
    assert module.functions[0].parameters[0].variable.label == "p"
