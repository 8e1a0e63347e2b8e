"""Forward mode and higher orders: the table of rules, zeros, and code that is hard to follow."""

import itertools
import math
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.duals import SLOPES, derivatives_along
from compiler.splitting import EAGER, assert_as_unsplit_to_the_second_order, planned
from playground.compiler import options
from playground.compiler.derive.shifts import cancelling_shifts
from playground.compiler.derive.tangent import derive_tangent
from playground.compiler.ir import builtins, sums, tree, walk
from playground.compiler.ir.interpreter import Run, interpret
from playground.compiler.passes import flatten
from playground.kernel import cache
from support import elementwise, module_of, noise, with_gradient_text

NAN, INF = math.nan, math.inf
SMOOTH = {name for name, each in builtins.PRIMITIVES.items() if each.derivatives}
SMOOTH.remove(builtins.GUARDED_PRODUCT)
COMPOSITES = [
    *("inversesqrt(x)", "mix(x, y, x * y)", "smoothstep(x, y + 4.0, 1.5)", "mod(x * y, y + 0.7)"),
    *("length(vec2(x, y))", "distance(vec2(x, 1), vec2(y, x))", "normalize(vec2(x, y)).x"),
    *("reflect(vec2(x, y), vec2(y, 1)).x", "refract(vec2(x, y), vec2(0, 1), 0.5).y"),
    *("inverse(mat2(x, 1, y, 5))[0][1]", "length(1e-12 * vec2(x, y)) * 1e12"),
]


def call_of(primitive):
    operands = ["x", "y", "(x - y)"][: builtins.PRIMITIVES[primitive].arity]
    name = builtins.SPELLINGS.get(primitive, primitive).removeprefix("unary ")
    return name.join(operands) if primitive in "+-*/" else f"{name}({', '.join(operands)})"


def of_two(expression):
    start = "float x = getXAtOutCoords(), y = getYAtOutCoords();"
    return pg.Kernel(f"void main() {{ {start} setOutput({expression}); }}", "X, Y")


def differentiated(f, modes):
    """Of an elementwise function."""
    for mode in modes:
        f = pg.grad(f) if mode == "r" else lambda x, f=f: pg.jvp(f, (x,), (pg.ones_like(x),))[1]
    return f


def at(f, modes, *points, dtype=np.float64):
    return differentiated(f, modes)(pg.tensor(np.array(points, dtype))).numpy().tolist()


def test_the_oracle_has_every_rule():
    assert SLOPES.keys() == SMOOTH


@pytest.mark.parametrize("expression", [*map(call_of, sorted(SMOOTH)), *COMPOSITES])
def test_each_rule_to_the_third_order(expression):
    """The points have zeros and ties, where a rule is tempted to choose a constant."""
    points = list(np.array(list(itertools.product([0, 0.5, 2, -1], [0, 2, -0.25]))).T)
    directions = [
        {name: noise(12, dtype=np.float64, seed=2 * n + at) for at, name in enumerate("XY")}
        for n in range(3)
    ]
    module = module_of(of_two(expression), *points)[0]
    expected, _ = derivatives_along(module, points, {}, directions)
    module, arrays = flatten(module), points
    for order, direction in enumerate(directions):
        module, arrays = derive_tangent(module, ("X", "Y")), [*arrays, *direction.values()]
        known = np.isfinite(expected[order])
        assert known.sum() >= 3
        found = interpret(module, arrays, {}, np.float64)
        np.testing.assert_allclose(found[known], expected[order][known], rtol=1e-9, atol=1e-9)


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("x * sin(x)", [0, 2, 0, -4]),
        ("sin(x * x)", [0, 2, 0, 0]),
        ("pow(x, 2.0)", [0, 2, 0, 0]),
        ("pow(x, 3.0)", [0, 0, 6, 0]),
        ("pow(x, floor(x) + 4.0)", [0, 0, 0, 24]),
        ("pow(1.0 + x, x)", [0, 2, -3, 20]),
        ("x * x / (1.0 + x)", [0, 2, -6, 24]),
        ("x * atan(x, 1.0 + x)", [0, 2, -6, 16]),
        ("x == 0.0 ? 0.0 : x * exp(x)", [1, 2, 3, 4]),
    ],
)
def test_four_orders_at_zero(expression, expected):
    for modes in ("rrrr", "frfr"):
        found = [at(elementwise(expression), modes[:order], 0)[0] for order in (1, 2, 3, 4)]
        np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("expression", "x", "first", "second"),
    [
        ("x > 0.0 ? sqrt(x) : x * x", -1, -2, 2),
        ("max(sqrt(x), 1.0) + x * x", 0, 0, 2),
        ("step(1.0, x) * sqrt(x) + x * x", 0, 0, 2),
        ("1.0 / (1.0 + exp(-x))", -100, 0, 0),
        ("x * tanh(x)", 100, 1, 0),
        ("length(vec2(x, x))", 0, 0, 0),
        ("x == 0.0 ? 0.0 : x * log(x)", 0, 0, 0),
        ("sqrt(x * x) == 0.0 ? 0.0 : sqrt(x * x) * exp(x)", 0, 0, 0),
        ("x == 0.0 ? 0.0 : sqrt(x)", 0, 0, 0),
    ],
)
def test_a_nan_or_an_infinity_that_does_not_matter(expression, x, first, second):
    kernel = elementwise(expression)
    for modes in ("f", "r", "ff", "fr", "rr"):
        assert at(kernel, modes, x, dtype=np.float32) == [[first, second][len(modes) - 1]], modes


def test_a_zero_tangent_passes_on_zero():
    kernel, x = elementwise("sqrt(sin(x)) + x * x"), np.array([0, 0, -1, NAN, 1.0])
    v = np.array([1, 0, 0, 0, 0.0])
    assert pg.jvp(kernel, (x,), (v,))[1].numpy().tolist() == [INF, 0, 0, 0, 0]
    assert pg.jvp(pg.grad(kernel), (x,), (v,))[1].numpy().tolist()[1:] == [0, 0, 0, 0]


@pytest.mark.parametrize(
    "body",
    [
        "setOutput(x == 0.0 ? 0.0 : x * y);",
        "setOutput(0.0 != x ? -(y * x) / -1.0 : 0.0);",
        "setOutput(times(x, y));",
        "setOutput(x == 0.0 ? 0.0 : x * same(y));",
        "float p = x * y; setOutput(mix(p, 0.0, x == 0.0));",
        "if (x != 0.0) setOutput(x * y);",
        "if (x == 0.0) return; setOutput(x * y);",
        "float p = 0.0; if (!(x == 0.0)) p = x * y; setOutput(p);",
        "float s = 0.0; for (int i = 0; i < 2; i++) { if (x == 0.0) continue; s += x * y / 2.0; }"
        " setOutput(s);",
        "setOutput((vec2(x).x == 0.0 ? vec2(0.0) : x * vec2(y)).y);",
    ],
)
def test_a_written_zero_guard_is_a_product(body):
    kernel = pg.Kernel(f"""#pragma signature X, Y
    float times(float a, float b) {{ return a == 0.0 || b == 0.0 ? 0.0 : a * b; }}
    float same(float a) {{ float b = a; return b; }}
    void main() {{ float x = getXAtOutCoords(), y = getYAtOutCoords(); {body} }}""")
    x, y = np.array([0, 0, 2.0]), np.array([3, NAN, 3])
    for f in (kernel, with_gradient_text(kernel, kernel.emit("gradient", x, y))):
        assert pg.grad(f)(x, y).numpy().tolist() == [3, 0, 3]
    assert pg.jvp(kernel, (x, y), (np.ones(3), np.zeros(3)))[1].numpy().tolist() == [3, 0, 3]


@pytest.mark.parametrize(
    "body",
    [
        "setOutput(x == 0.0 ? 0.0 : y);",
        "setOutput(x == 0.0 ? 0.0 : x * y + y);",
        "float p = 1.0; if (x != 0.0) p = x * y; setOutput(p);",
        "float p = x * y; x = 0.0; setOutput(x == 0.0 ? 0.0 : p);",
        "float s = 0.0, n = 0.0; if (x != 0.0) { s += x * y; n += 1.0; } setOutput(s + n * y);",
    ],
)
def test_another_test_for_zero_keeps_its_path(body):
    start = "float x = getXAtOutCoords(), y = getYAtOutCoords();"
    kernel = pg.Kernel(f"void main() {{ {start} {body} }}", "X, Y")
    assert [each.item() for each in pg.grad(kernel, (0, 1))(0.0, 3.0)] == [0, 0]
    assert pg.jvp(kernel, (0.0, 3.0), (1.0, 1.0))[1].item() == 0


def test_a_zero_guard_still_keeps_a_read_in_range():
    source = """void main() {
      float w = getWAtOutCoords();
      setOutput(w == 0.0 ? 0.0 : w * getX(getOutputCoords() + 1));
    }"""
    kernel, inputs = pg.Kernel(source, "W[N], X[N]"), ([0.0, 2, 0], [5.0, 6, 7])
    tangents, shorter = ([1.0] * 3, [0.0] * 3), [each[:2] for each in inputs]
    for f in (kernel, with_gradient_text(kernel, kernel.emit("gradient", *shorter))):
        assert pg.grad(f)(*inputs).numpy().tolist() == [6, 7, 0]
    assert pg.jvp(kernel, inputs, tangents)[1].numpy().tolist() == [6, 7, 0]
    assert pg.Kernel(kernel.emit("tangent", *shorter))(*inputs, *tangents).numpy().tolist() == [
        6,
        7,
        0,
    ]
    with pytest.raises(pg.CompileError, match="a size that has no name"):
        pg.Kernel(source, "W, X").emit("gradient", *inputs)


@pytest.mark.parametrize(
    "expression",
    [
        "x * sin(x)",
        "exp(x * x) * x",
        "x / (2.0 + x * x) * x",
        "x * atan(x, 2.0)",
        "x * pow(2.0 + x, x)",
        "x * x * stopGradient(exp(x)) + sin(x - stopGradient(x))",
        "x + stopGradient(floor(x) - x)",
    ],
)
def test_printed_code_keeps_its_meaning_at_higher_orders(expression):
    kernel, points = elementwise(expression), (0, 0.5)
    tangent = pg.Kernel(kernel.emit("tangent", [0.0]))
    pasted = with_gradient_text(kernel, kernel.emit("gradient", [0.0]))
    for modes in ("r", "f", "rr"):
        expected = at(kernel, "r" + modes, *points)
        np.testing.assert_allclose(at(pasted, "r" + modes, *points), expected, atol=1e-12)
        found = at(lambda x: tangent(x, pg.ones_like(x)), modes, *points)
        np.testing.assert_allclose(found, expected, atol=1e-12)


def test_a_sum_stays_a_sum():
    kernel = pg.Kernel(
        """void main() {
          float s = 0.0, a[2];
          for (int i = 0; i < N; i++) { s = s + getX(i) * getX(i) + 1.0; a[i % 2] -= getX(i); }
          setOutput(s - a[0] - a[1]);
        }""",
        "X[N] -> []",
    )
    x, v = np.zeros(2**21, np.float32) + 0.5, np.zeros(2**21, np.float32) + 0.1
    tangent = derive_tangent(flatten(module_of(kernel, x)[0]), ("X",))
    (loop,) = (each for each in walk.statements(tangent.main) if isinstance(each, tree.Loop))
    assert len(sums.sums_of(loop)) == 2
    assert pg.jvp(kernel, (x,), (v,))[1].item() == pytest.approx(0.2 * 2**21, rel=1e-5)


def test_the_tangent_of_an_adjoint_with_a_history():
    kernel = pg.Kernel("""#pragma signature X[N] -> []
    void main() { setOutput(0.0); }
    #pragma adjoint X
    void main() {
      push(getX(0)); push(2); push(getX(0) * getX(1)); push(5.0);
      float five = popFloat(), product = popFloat(), unused = popFloat();
      addGradX(popInt(), five * product * getDy());
    }""")
    x, v = np.array([2, 3, 4.0]), np.array([1, 10, 100.0])
    unit = kernel._definition.gradient("X", kernel._bind([x], {}).bound)
    tangent = derive_tangent(cache.prepared(unit), ("X",))
    run = Run(tangent, [x, np.array(1.0), np.array(0.0), v], {}, np.float64, ())
    run.finish()
    assert run.added == [("X", (2,), 5 * (1 * 3 + 2 * 10))]
    with pytest.raises(pg.CompileError, match="push and pop") as raised:
        pg.grad(lambda x: pg.grad(kernel)(x))(x)
    assert raised.value.line == 5


PLAIN = "float m = getX(0), z = 0.0; EACH m = max(m, X); EACH z += exp({}); setOutput({});"
ONLINE = """float m = -INFINITY, z = 0.0, y = 0.0;
EACH {{ float next = max(m, X), k = exp(m - next), p = exp(X - next); z = z * k + p; {} m = next; }}
setOutput({});"""


@pytest.mark.parametrize(
    ("body", "cancels"),
    [
        (PLAIN.format("X - m", "exp(getX(1) - m) / z"), True),
        (PLAIN.format("X - m", "log(z) + m"), True),
        (PLAIN.format("(X - m) / u", "m + u * log(z)"), True),
        (PLAIN.format("X - m", "log(z) + m").replace("m = max(m, X)", "if (X > m) m = X"), True),
        (ONLINE.format("y = y * k + p * X;", "y / z"), True),
        (ONLINE.format("", "log(z) + m"), True),
        (PLAIN.format("X - m", "log(z) - m"), False),
        (PLAIN.format("X - m", "exp(getX(1) - m) / (z + 0.5)"), False),
        (PLAIN.format("(X - m) / u", "m + log(z)"), False),
        (PLAIN.format("(X - m) * float(c)", "exp(getX(1) - m) / z"), False),
        (PLAIN.format("X - m", "exp(getX(1) - m) / stopGradient(z)"), False),
        (PLAIN.format("X - m", "log(z) + m").replace("z = 0.0", "z = 0.5"), False),
        (ONLINE.format("y += p * X;", "y / z"), False),
        (ONLINE.format("y = y * k + X;", "y / z"), False),
        (ONLINE.format("if (c != 2) y = y * k + p;", "y / z"), False),
        (ONLINE.format("if (c == 1) y = p;", "y / z"), False),
        (ONLINE.format("if (c == 2) continue;", "log(z) + m"), False),
    ],
)
def test_a_shift_has_no_tangent_only_if_it_cancels(body, cancels):
    body = body.replace("EACH", "for (int c = 0; c < N; c++)").replace("X)", "getX(c))")
    body = body.replace("X -", "getX(c) -").replace("X;", "getX(c);").replace("X >", "getX(c) >")
    kernel = pg.Kernel(f"uniform float u = 0.5; void main() {{ {body} }}", "X[N] -> []")
    x, v = np.array([0.1, 0.5, 0.9, 1.4, -1]), noise(5, dtype=np.float64)
    flat = flatten(module_of(kernel, x)[0])
    assert bool(cancelling_shifts(flat.main)) == cancels
    found = interpret(derive_tangent(flat, ("X",)), [x, v], {"u": [0.5]}, np.float64)
    assert found == pytest.approx(pg.grad(kernel)(x).numpy() @ v, rel=1e-12)


@pytest.mark.parametrize(
    ("name", "shapes", "kinds"),
    [
        ("attention", [(2, 40, 16)] * 3, {"tiled reduce"}),
        ("selective_scan", [(40, 6), (40, 6), (6, 4), (40, 4), (40, 4)], {"scan"}),
        ("softmax", [(3, 300)], {"reduce"}),
    ],
)
def test_a_tangent_gets_the_rules_that_its_kernel_does(name, shapes, kinds):
    kernel, inputs = pg.gallery.load(name), list(map(pg.zeros, shapes))
    with options.using(EAGER):
        own, tangents = (
            planned(kernel, inputs, kernel.inputs, of_tangent=each).kinds for each in (False, True)
        )
    assert kinds <= set(tangents) <= {*own, "map"}
    assert tangents.count("scan") == 2 * own.count("scan")


@pytest.mark.parametrize("step", ["s += P;", "s = s * 0.5 + P;"])
@pytest.mark.parametrize("least_tile", [(2, 2), (99, 99)], ids=["tiles", "no tiles"])
def test_stages_that_drop_the_guards_keep_their_meaning(step, least_tile):
    step = step.replace("P", "getA(at.x, k) * getB(k, at.y)")
    kernel = pg.Kernel(f"""#pragma signature A[M, K], B[K, N] -> [M, N]
    void main() {{
      ivec2 at = getOutputCoords();
      float s = 0.0, norm = 0.0;
      for (int k = 0; k < K; k++) norm += sin(getB(k, at.y));
      for (int k = 0; k < K; k++) {step}
      setOutput(s + norm);
    }}""")
    a, b, moves = noise(9, 70), noise(70, 9, seed=1), noise(9, 70, seed=2)
    b[3, 4], moves[:5, 3], moves[7] = INF, 0, 0
    chosen = replace(EAGER, least_tile=least_tile)
    found = assert_as_unsplit_to_the_second_order(
        kernel, [a, b], chosen, direction=[moves, 0 * a.T]
    )
    assert np.isfinite(found[:, 4]).tolist() == [True] * 5 + [False, False, True, False]


def test_a_tangent_has_a_limit_of_its_own():
    kernel = pg.Kernel("""void main() {
      float a[200000];
      int i = getOutputCoords();
      a[i] = sin(getXAtOutCoords());
      setOutput(a[i] * a[i]);
    }""")
    assert at(kernel, "ff", 0) == [2]
    with pytest.raises(pg.CompileError, match="derived tangent is past the limit of 1,048,576"):
        at(kernel, "fff", 0)
