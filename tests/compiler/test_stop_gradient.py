"""`stopGradient` keeps a value and has no derivative, whatever the passes make of its code."""

import numpy as np
import pytest

import playground as pg
from compiler.oracle import recorded_gradients
from compiler.splitting import EAGER, KERNELS, inputs_of, planned
from cuda.both import value_and_gradients
from playground.compiler import options
from support import elementwise, module_of, with_gradient_text

# A kernel, some of its text, and the part of that to stop.
STOPPED = [
    ("softmax down columns", "getX(r, c) - m", "m"),  # so that the shift no longer cancels
    ("softmax down columns", "/ z", "z"),
    ("softmax down columns", "max(m, getX(r, c))", "getX(r, c)"),
    ("softmax, picked in the loop", "mine = e", "e"),
    ("attention", "getQ(i, e) * getK(j, e)", "getK(j, e)"),
    ("online attention", "next = max(m, s)", "max(m, s)"),
    ("online attention", "total * shrink", "total"),
    ("cumulative sum", "setOutput(s)", "(s)"),
    ("recurrence", "h = h * cos(getA(at.y, s))", "cos(getA(at.y, s))"),
    ("recurrence", "= h *", "h"),
    ("histogram", "int(getKey(n) * 3.0)", "getKey(n)"),
]


def stopped(name, text, part):
    before, _, after = text.rpartition(part)
    assert text in KERNELS[name][0]
    return KERNELS[name][0].replace(text, f"{before}(stopGradient({part})){after}")


@pytest.mark.parametrize(
    ("expression", "slope"),
    [
        ("x * stopGradient(x)", 3),
        ("x - stopGradient(x)", 1),
        ("stopGradient(sqrt(x - 3.0)) + x", 1),
        ("dot(stopGradient(vec3(x, 2.0 * x, 1)), vec3(x))", 10),
        ("determinant(stopGradient(mat2(x)) * mat2(x, 0, 0, 1))", 9),
        ("stopGradient(2) * x", 2),
    ],
)
def test_values_and_slopes(expression, slope):
    kernel, plain = (
        elementwise(expression),
        elementwise(expression.replace("stopGradient", "1.0 * ")),
    )
    assert kernel([3]).item() == plain([3]).item()
    for each in (kernel, with_gradient_text(kernel, kernel.emit("gradient", [3.0]))):
        assert pg.grad(each)([3]).item() == slope


@pytest.mark.parametrize(("name", "text", "part"), STOPPED)
def test_stages_give_the_oracles_gradients(name, text, part):
    source, sizes = stopped(name, text, part), dict.fromkeys(KERNELS[name][1], 5)
    kernel, inputs = pg.Kernel(source), list(map(np.float64, inputs_of(source, sizes)))
    module, interpreted = module_of(kernel, *inputs)
    with options.using(EAGER):
        output, *gradients = value_and_gradients(kernel, inputs, "cpu", {})
    np.testing.assert_allclose(output, interpreted(module), 1e-12)
    dy = np.random.default_rng(5).standard_normal(output.shape)
    for found, right in zip(gradients, recorded_gradients(module, inputs, {}, dy), strict=True):
        np.testing.assert_allclose(found, right[0], 1e-9, 1e-12)


@pytest.mark.parametrize(("name", "text", "part"), STOPPED)
def test_a_kernel_splits_as_well_with_it(name, text, part):
    source, sizes, _ = KERNELS[name]
    inputs = inputs_of(source, sizes)
    with options.using(EAGER):
        with_it, without = (
            planned(pg.Kernel(each), inputs).work for each in (stopped(name, text, part), source)
        )
    assert with_it < 1.5 * without


def derivatives(kernel, x, count):
    found, f = [], kernel
    for _ in range(count):
        found.append((f := pg.grad(f))(x).numpy())
    return found


def test_a_helpers_own_slope_gives_its_second_derivative_too():
    x = np.float64([-0.7, 0, 2])
    x0, step = "stopGradient(x)", "(x - stopGradient(x))"
    kernel = elementwise(f"stopGradient(floor(x)) + sin({x0} + 0.5 * {step}) * {step}")
    np.testing.assert_array_equal(kernel(x), np.floor(x))
    expected = [np.sin(x), np.cos(x), -0.75 * np.sin(x)]
    np.testing.assert_allclose(derivatives(kernel, x, 3), expected, 1e-12)


def test_sigmoid_and_erfc_to_the_third_order():
    x = np.float64([-200, -30, -1, 0, 0.5, 9, 30, 200])
    s, t, gaussian = 1 / (1 + np.exp(-x)), 1 / (1 + np.exp(x)), 2 / np.pi**0.5 * np.exp(-x * x)
    expected = {
        "sigmoid(x)": [s * t, s * t * (t - s), s * t * (1 - 6 * s * t)],
        "erfc(x)": [-gaussian, 2 * x * gaussian, (2 - 4 * x * x) * gaussian],
        "fma(x, x * x, x)": [3 * x * x + 1, 6 * x, 6 + 0 * x],
    }
    for text, right in expected.items():
        np.testing.assert_allclose(derivatives(elementwise(text), x, 3), right, 1e-12)
