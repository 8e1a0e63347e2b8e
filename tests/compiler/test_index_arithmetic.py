"""What the compiler works out about ints holds at their extremes, and costs no more than asked."""

import mmap
from unittest import mock

import numpy as np
import pytest

import playground as pg
from playground.compiler.analysis.ranges import Ranges
from playground.compiler.runtime.cpu import allocation
from support import noise, with_gradient_text

LARGEST = 2**31 - 1
EXTREMES = [0, 3, -2, 999, 10**9, LARGEST, -LARGEST, -LARGEST + 400, -(2**31)]


def derived_and_printed(kernel, *inputs, **named):
    return kernel, with_gradient_text(kernel, kernel.emit("gradient", *inputs, **named))


def wrapped(values):
    return np.asarray(values, np.int64).astype(np.int32)


@pytest.mark.parametrize(
    ("header", "ends"),
    [
        ("i = max(c - w, 0); i <= c", lambda c, w: (np.maximum(wrapped(c - w), 0), c)),
        ("i = c; i <= min(c + w, N - 1)", lambda c, w: (c, np.minimum(wrapped(c + w), 999))),
        (
            "i = max(c - w, 0); i < N && i <= c + w",
            lambda c, w: (np.maximum(wrapped(c - w), 0), np.minimum(wrapped(c + w), 999)),
        ),
        ("i = 0; i <= w && i <= c", lambda c, w: (0 * c, np.minimum(w, c))),
    ],
)
def test_a_window_of_any_width(header, ends):
    kernel = pg.Kernel(
        "uniform int w; void main() { int c = getOutputCoords(); float s = 0.0;"
        f"for (int {header}; i++) s += getX(i); setOutput(s); }}",
        "X[N]",
    )
    x, c = noise(1000), np.arange(1000)
    for each in derived_and_printed(kernel, x, w=1):
        for w in EXTREMES:
            first, last = ends(c, w)
            expected = ((first[:, None] <= c) & (c <= last[:, None])).sum(axis=0)
            with pg.time_limit(20):
                np.testing.assert_array_equal(pg.grad(each)(x, w=w), expected, f"w = {w}")


@pytest.mark.parametrize("radius", ["w", "1000000000"])
def test_a_wide_loop_that_no_element_enters_is_not_run_for_the_gradient(radius):
    kernel = pg.Kernel(
        "uniform int w = 1000000000; void main() { int c = getOutputCoords(); float s = getX(c);"
        f"if (s > 99.0) for (int i = -{radius}; i <= {radius}; i++) s += getX(c + i);"
        "setOutput(s); }",
        "X[N]",
        out_of_bounds="zero",
    )
    for each in derived_and_printed(kernel, noise(1000)):
        with pg.time_limit(20):
            np.testing.assert_array_equal(pg.grad(each)(noise(1000)), np.ones(1000))


@pytest.mark.parametrize("stride", [65536, -65536, 3 * 2**14, LARGEST])
def test_an_index_that_wraps_around(stride):
    kernel = pg.Kernel(
        f"void main() {{ setOutput(getX(getOutputCoords() * {stride})); }}",
        "X[N]",
        out_of_bounds="zero",
    )
    x, read = noise(300_000), wrapped(np.arange(300_000) * stride)
    expected = np.bincount(read[(read >= 0) & (read < len(x))], minlength=len(x))
    for each in derived_and_printed(kernel, noise(10)):
        np.testing.assert_array_equal(pg.grad(each)(x), expected)


def test_counting_down_from_the_lowest_int():
    kernel = pg.Kernel(
        "void main() { float p = getXAtOutCoords();"
        "for (int i = -2147483647 - 1; i < -2147483645; i++) p *= p; setOutput(p); }"
    )
    with pg.time_limit(20):
        assert pg.grad(kernel)([1.0]).numpy().tolist() == [8]


@pytest.mark.parametrize("trips", [(10**5, 10**5), (4000, 4000), (30,) * 7])
def test_loops_that_no_element_enters_are_not_run(trips):
    loops = "".join(f"for (int i{n} = 0; i{n} < {t}; i{n}++) " for n, t in enumerate(trips))
    kernel = pg.Kernel(
        "void main() { float x = getXAtOutCoords();"
        f"if (x > 99.0) {{ float s = 1.0; {loops} s = sin(s) + 0.5; x *= s; }} setOutput(x); }}"
    )
    x = noise(20_000, 16)
    with pg.time_limit(20):
        np.testing.assert_array_equal(kernel(x), x)
        np.testing.assert_array_equal(pg.grad(kernel)(x), np.ones_like(x))


def flags():
    lines = [f"bool f0_{n} = c > {n} && c < N - {n};" for n in range(8)]
    for level in range(1, 9):
        lines += [
            f"bool f{level}_{n} = {' && '.join(f'f{level - 1}_{m}' for m in range(8))};"
            for n in range(8)
        ]
    return " ".join(lines), "f8_0"


def nested_choices():
    value = "c"
    for n in range(14):
        value = f"({value} < {20 - n} ? c + {n} : c)"
    return "", f"{value} > 7"


@pytest.mark.parametrize(("lines", "condition"), [flags(), nested_choices()], ids=["flags", "?:"])
def test_deep_conditions_take_the_range_analysis_few_steps(lines, condition):
    kernel = pg.Kernel(
        f"void main() {{ int c = getOutputCoords(); {lines}if ({condition}) setOutput(getX(c)); }}",
        "X[N]",
    )
    with mock.patch.object(Ranges, "_visit", autospec=True, side_effect=Ranges._visit) as visit:
        assert kernel(np.arange(30.0)).numpy()[15] == 15
    assert visit.call_count < 10_000


def test_a_history_starts_small_and_grows():
    with mock.patch.object(allocation, "scratch", wraps=allocation.scratch) as scratch:
        pg.grad(pg.gallery.load("softmax"))(noise(2, 3, 5))
        assert 0 < max(call.args[0] for call in scratch.call_args_list) < 16 * mmap.PAGESIZE
    x = 1 + noise(3, 5000) / 1000
    product = pg.Kernel(
        "void main() { float p = 1.0; for (int i = 0; i < N; i++) p *= getX(i); setOutput(p); }",
        "X[..., N] -> [...]",
    )
    expected = x.astype(float).prod(axis=1, keepdims=True) / x
    np.testing.assert_allclose(pg.grad(product)(x), expected, rtol=1e-4)
