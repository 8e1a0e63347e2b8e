"""Both tables of derivative rules, the ops' and the builtins', at extreme float32 arguments.

A gradient must be right wherever the function's value and the gradient itself are in range.
"""

import itertools
import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pytest

import playground as pg
from ops.stand_in import new_cupy
from playground.compiler.ir import builtins
from playground.ops import catalog, elementwise
from playground.tracing.fusion import regions
from support import elementwise as kernel_of_x
from support import with_gradient_text

INF, TINY, HUGE = math.inf, np.finfo(np.float32).tiny, np.finfo(np.float32).max
SIZES = [0, 1e-44, 1e-40, 1e-30, 3e-24, 1e-10, 0.1, 0.5, 1, 1.5, 2, 9, 40, 80]
SIZES += [1e10, 4e19, 1e30, 3e38, INF]
ARGUMENTS = [*SIZES, *(-each for each in SIZES[1:])]
DYS = [1, 1e-30, -1e-15, 1e15, -1e30]


class Row(NamedTuple):
    source: str | None  # in a kernel
    op: str | None
    value: Callable
    slopes: tuple[Callable, ...]  # in float64, which holds them all; NaN where there is no limit
    underflows: bool = False  # a slope that is too small for float32 counts as 0


def unary(name, value, slope, *, source=True, op=True, underflows=False):
    source = f"{name}(x)" if source is True else source
    return Row(source, name if op else None, value, (slope,), underflows)


def over_radius(top, x, y, power):
    """top / hypot(x, y) ** power; 0 at the origin, and its limit along an infinite axis."""
    radius = np.hypot(x, y)
    far = np.where(np.isinf(x) & np.isinf(y), np.nan, np.sign(top) * np.isinf(top))
    return np.select([radius == 0, radius == INF], [0, far * (power == 1)], top / radius**power)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def by_base(x, y):
    is_flat = (y == 0) | (np.isinf(y) & (x**y == 0))
    has_no_limit = (x < 0) & (np.isinf(y) | (np.isinf(x) & (y > 1e7)))
    slope = np.where(np.isfinite(x) & (x != 0), y * x**y / x, y * x ** (y - 1))
    return np.select([is_flat, has_no_limit], [0, np.nan], slope)


def by_exponent(x, y):
    return np.where(((x >= 0) & (x**y == 0)) | ((x == 0) & (y == 0)), 0, x**y * np.log(x))


ROWS = [
    unary("abs", np.abs, np.sign),
    unary("negative", np.negative, lambda x: -1 + 0 * np.sign(x), source="-x"),
    unary("square", np.square, lambda x: 2 * x, source="x * x"),
    unary("reciprocal", np.reciprocal, lambda x: -1 / x**2, source="1.0 / x"),
    unary("sqrt", np.sqrt, lambda x: 0.5 / np.sqrt(x)),
    unary("rsqrt", lambda x: x**-0.5, lambda x: -0.5 / np.sqrt(x) ** 3, source="inversesqrt(x)"),
    unary("exp", np.exp, np.exp),
    unary("exp2", np.exp2, lambda x: np.log(2) * np.exp2(x), op=False),
    unary("expm1", np.expm1, np.exp, underflows=True),
    unary("log", np.log, lambda x: 1 / x),
    unary("log2", np.log2, lambda x: 1 / x / np.log(2)),
    unary("log10", np.log10, lambda x: 1 / x / np.log(10), source=None),
    unary("log1p", np.log1p, lambda x: 1 / (1 + x)),
    unary("sigmoid", sigmoid, lambda x: sigmoid(x) * sigmoid(-x), underflows=True),
    unary("sin", np.sin, np.cos),
    unary("cos", np.cos, lambda x: -np.sin(x)),
    unary("tan", np.tan, lambda x: np.cos(x) ** -2),
    unary("asin", np.arcsin, lambda x: 1 / np.sqrt(1 - x * x)),
    unary("acos", np.arccos, lambda x: -1 / np.sqrt(1 - x * x)),
    unary("atan", np.arctan, lambda x: 1 / (1 + x * x)),
    unary("sinh", np.sinh, np.cosh),
    unary("cosh", np.cosh, np.sinh),
    unary("tanh", np.tanh, lambda x: np.cosh(x) ** -2),
    unary("asinh", np.arcsinh, lambda x: 1 / np.sqrt(x * x + 1)),
    unary("acosh", np.arccosh, lambda x: 1 / np.sqrt(x * x - 1)),
    unary("atanh", np.arctanh, lambda x: 1 / (1 - x * x)),
    unary(
        "erf",
        np.vectorize(math.erf),
        lambda x: 2 / np.sqrt(np.pi) * np.exp(-x * x),
        op=False,
        underflows=True,
    ),
    unary(
        "erfc",
        np.vectorize(math.erfc),
        lambda x: -2 / np.sqrt(np.pi) * np.exp(-x * x),
        op=False,
        underflows=True,
    ),
    Row("fma(x, y, 1.0)", None, lambda x, y: x * y + 1, (lambda x, y: y, lambda x, y: x)),
    *(
        Row(f"pow(x, {y})", None, lambda x, y=y: x**y, (lambda x, y=y: by_base(x, y),))
        for y in (-2.0, -0.5, 0.125, 0.5, 3.0)
    ),
    Row("x * y", "multiply", np.multiply, (lambda x, y: y, lambda x, y: x)),
    Row("x / y", "divide", np.divide, (lambda x, y: 1 / y, lambda x, y: -x / y**2)),
    Row("pow(x, y)", "pow", np.power, (by_base, by_exponent)),
    Row(None, "remainder", np.remainder, (lambda x, y: 1 + 0 * x, lambda x, y: -(x // y))),
    Row(
        "atan(x, y)",
        "atan2",
        np.arctan2,
        (lambda x, y: over_radius(y, x, y, 2), lambda x, y: over_radius(-x, x, y, 2)),
    ),
    Row(
        None,
        "hypot",
        np.hypot,
        (lambda x, y: over_radius(x, x, y, 1), lambda x, y: over_radius(y, x, y, 1)),
    ),
    Row(
        None,
        "logaddexp",
        np.logaddexp,
        (lambda x, y: sigmoid(x - y), lambda x, y: sigmoid(y - x)),
        underflows=True,
    ),
]
# Their rules only choose, copy or negate.
EXACT = """+ - float min max clamp add subtract positive maximum minimum relu copysign nextafter
    floor_divide sign ceil floor round trunc"""


def in_range(x):
    return (np.abs(x) >= TINY) & (np.abs(x) <= HUGE)


def grid(row):
    points = itertools.product(DYS, *[ARGUMENTS] * len(row.slopes))
    dy, *inputs = np.float32(list(points)).T.copy()
    return dy, inputs


@np.errstate(all="ignore")
def assert_right(row, f, *, printed=False, forward=False):
    dy, inputs = grid(row)
    positions = tuple(range(len(inputs)))
    if forward:
        moves = [[dy if at == moving else None for at in positions] for moving in positions]
        found = [pg.jvp(f, inputs, each)[1] for each in moves]
    else:
        found = pg.grad(f, positions)(*inputs, dy=dy)
    wide = [np.float64(each) for each in inputs]
    value = row.value(*wide)
    is_limit = np.any([np.isinf(each) | (each == 0) for each in wide], axis=0)
    counts = in_range(value) | (is_limit & ((value == 0) | np.isinf(value)))
    for x, gradient, slope in zip(wide, found, row.slopes, strict=True):
        expected = dy * (slope := slope(*wide))
        checked = counts & ((np.abs(expected) <= HUGE) | (is_limit & np.isinf(slope)))
        if row.underflows:
            checked &= in_range(slope) | (slope == 0)
        if row.op == "atan2":
            checked &= is_limit | (in_range(wide[0] / wide[1]) & in_range(wide[1] / wide[0]))
        if printed:  # it multiplies and then divides by x, whatever the product
            checked &= is_limit | (dy == 1) | in_range(expected * x)
        assert checked.sum() > 15
        wrong = checked & ~np.isclose(gradient.numpy(), expected, rtol=2e-5, atol=TINY)
        table = np.stack([*inputs, dy, gradient.numpy(), expected], axis=1)
        assert not wrong.any(), (
            f"{wrong.sum()} wrong; arguments, dy, found, right:\n{table[wrong][:6]}"
        )


def kernel_for(row):
    names = "xy"[: len(row.slopes)]
    reads = "".join(f"float {each} = get{each.upper()}AtOutCoords();" for each in names)
    signature = ", ".join(names.upper())
    return pg.Kernel(f"void main() {{ {reads} setOutput({row.source}); }}", signature)


def test_the_table_has_every_rule():
    ops = {op.name for op in elementwise.ELEMENTWISE if op.rule}
    assert ops - {*EXACT.split(), *(row.op for row in ROWS)} == set()
    sources = " ".join(row.source or "" for row in ROWS)
    for name, each in builtins.PRIMITIVES.items():
        spelled = builtins.SPELLINGS.get(name, name).removeprefix("unary ")
        is_exact = name in (*EXACT.split(), builtins.GUARDED_PRODUCT)
        assert not each.derivatives or is_exact or spelled in sources


@pytest.mark.parametrize("row", [row for row in ROWS if row.op], ids=lambda row: row.op)
def test_an_op_eager_on_either_device_and_fused(row, monkeypatch):
    op = catalog.FUNCTIONS[row.op]
    assert_right(row, op)
    assert_right(row, op, forward=True)
    monkeypatch.setitem(sys.modules, "cupy", new_cupy())
    with pg.device("cuda"):
        assert_right(row, op)
    monkeypatch.setattr(regions, "LEAST_WORK", 1)
    fused = pg.function(lambda *xs: +op(*xs))
    fused(*grid(row)[1])
    for _ in range(2):
        assert_right(row, fused)


@pytest.mark.parametrize("row", [row for row in ROWS if row.source], ids=lambda row: row.source)
def test_a_builtin_derived_and_printed(row):
    kernel = kernel_for(row)
    assert_right(row, kernel)
    text = kernel.emit("gradient", *grid(row)[1])
    assert_right(row, with_gradient_text(kernel, text), printed=True)


@pytest.mark.parametrize(
    ("expression", "x", "expected"),
    [
        ("-log(1.0 / (1.0 + exp(-x)))", [-40, -51, -55, -80], [-1] * 4),
        ("log(1.0 / x)", [1e-30, 1e30], [-1e30, -1e-30]),
        ("log(pow(x, -2.0))", [1e-18, 1e18], [-2e18, -2e-18]),
        ("log(exp(x) / (1.0 + exp(x)))", [-80], [1]),
        ("atan(x, 4e-24)", [3e-24], [1.6e23]),
        ("atan(x, x * x)", [0], [0]),
        ("1e-20 * (1e30 * log(x))", [1e-20], [1e30]),
        ("1e-30 * log(x) * 1e30", [1e30], [1e-30]),
        ("log(1e-30 * (x * 1e30))", [1e-20], [1e20]),
        ("log(1e30 * (x * x))", [1e-18], [2e18]),
        ("length(vec2(3.0, 4.0) * x)", [1e-44, 1e-25, 1e25, 5e37], [5] * 4),
        ("distance(vec3(x, x, 0.0), vec3(-x, 0.0, 2.0 * x))", [-1e-30, 1e30], [-3, 3]),
        ("1.0 / length(vec2(x, 0.0))", [1e-18, 1e18], [-1e36, -1e-36]),
        ("normalize(vec2(x, 4e-24)).x", [3e-24], [1.28e23]),
        ("normalize(vec2(x, 4e24)).x", [3e24], [1.28e-25]),
        ("smoothstep(0.0, 2e-30, x)", [-INF, 1e-30, 1e30, INF], [0, 7.5e29, 0, 0]),
        ("smoothstep(0.0, x, 1e30)", [1e-30, 2e30], [0, -3.75e-31]),
        ("inverse(mat4(x))[1][1]", [1e-15, 1e-8, 1e8, 1e15], [-1e30, -1e16, -1e-16, -1e-30]),
        ("inverse(x * mat2(2.0, 1.0, 1.0, 1.0))[0][1]", [1e-19, 1e18], [1e38, 1e-36]),
        ("inverse(mat2(x, 0.0, 0.0, 1.0 / x))[0][0]", [1e-18, 1e18], [-1e36, -1e-36]),
    ],
)
def test_a_chain_of_builtins(expression, x, expected):
    kernel = kernel_of_x(expression)
    for each in (kernel, with_gradient_text(kernel, kernel.emit("gradient", x))):
        np.testing.assert_allclose(pg.grad(each)(x).numpy(), expected, rtol=2e-5)


@pytest.mark.parametrize("size", [1e-30, 1e30])
def test_a_divisor_that_a_large_run_s_rows_share(size):
    source = """void main() {
      float total = 0.0;
      for (int c = 0; c < C; c++) total += getX(c);
      setOutput(log(getXAtOutCoords() / total));
    }"""
    x, dy = np.full((4096, 64), size, np.float32), np.zeros((4096, 64), np.float32)
    dy[:, 0] = 1
    found = pg.grad(pg.Kernel(source, "X[..., C] -> [..., C]"))(x, dy=dy)
    np.testing.assert_allclose(found.numpy(), (dy - 1 / 64) / size, rtol=1e-5)


def test_std_of_equal_values():
    def standardised(x):
        return (x - pg.mean(x)) / (pg.std(x) + 1e-3)

    for value in (3, 0.1, 0):
        found = pg.grad(standardised)([value] * 3, dy=[1, 0, 0])
        np.testing.assert_allclose(found.numpy(), [2000 / 3, -1000 / 3, -1000 / 3], rtol=1e-4)


@pytest.mark.parametrize("size", [1e-36, 1e-25, 1, 1e25, 1e37])
@pytest.mark.parametrize("dy", DYS)
def test_std_of_any_size(size, dy):
    value, gradient = pg.value_and_grad(pg.std)([-size, size, 0, 0], dy=dy)
    np.testing.assert_allclose(value.item(), size / 2**0.5, rtol=1e-6)
    np.testing.assert_allclose(gradient.numpy() / dy, np.array([-1, 1, 0, 0]) / 8**0.5, atol=1e-6)


def test_a_product_whose_pairs_leave_the_range():
    value, gradient = pg.value_and_grad(pg.prod)([1e30, 1e30, 1e-30, 1e-30])
    np.testing.assert_allclose(
        [value.item(), *gradient.numpy()], [1, 1e-30, 1e-30, 1e30, 1e30], 1e-6
    )


def test_logsumexp_of_infinite_rows():
    x = [[-INF, -INF], [0, -INF], [INF, 1e38], [INF, INF], [-3e38, 3e38]]
    value, gradient = pg.value_and_grad(pg.logsumexp)(x, axis=1)
    assert value.numpy().tolist() == [-INF, 0, INF, INF, np.float32(3e38)]
    assert gradient.numpy().tolist() == [[0, 0], [1, 0], [1, 0], [0.5, 0.5], [0, 1]]
    assert np.isnan(pg.logsumexp([np.nan, 1]).item())


@pytest.mark.parametrize("name", ["tanh", "atan", "asinh", "sigmoid"])
def test_second_derivatives_far_out(name):
    found = pg.grad(pg.grad(catalog.FUNCTIONS[name]))([-INF, -1e30, 1e30, INF])
    assert found.numpy().tolist() == [0] * 4
