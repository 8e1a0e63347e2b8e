"""Going out of range, and being stopped."""

import os
import signal
import threading

import numpy as np
import pytest

import playground as pg
from cuda.both import assert_as_on_the_cpu, on_gpu, outcome, value_and_gradients
from playground.compiler import limits
from playground.compiler.stopping import Cancelled, cancel_when
from support import ENDLESS, SQUARE_AND_ADD, module_of, noise

pytestmark = pytest.mark.usefixtures("cupy")

FAILING = {
    "the left operand first": "setOutput(getX(0, c + 50) + getX(c - 1, 0));",
    "the index before its read": "setOutput(getX(9 + int(getX(r, -c)), 0));",
    "a later element at an earlier line": "float a = getX(r, c + 3); setOutput(getX(r, 200 * c));",
    "the end of a trip before the start of the next": (
        "for (int i = 0; i < 9; i++) { setOutput(getX(i, 0)); setOutput(getX(i + 1, c)); }"
    ),
    "a step before the next test": (
        "for (int i = 0; getX(i, c) < 99.0; i += 1 + int(0.0 * getX(i + 1, 0))) setOutput(1.0);"
    ),
    "the value before the place": "float a[3]; a[c + 3] = getX(r - 1, c); setOutput(a[0]);",
    "a vector": "setOutput(vec3(1, 2, 3)[c / 40]);",
    "in a loop that then never ends": "float y = 0.0; while (y == 0.0) y = getX(r, c + 1);",
    "in what a row shares": (
        "float s = 0.0; for (int i = 0; i < C; i++) s += getX(r + 1, i); setOutput(s * getX(r, c));"
    ),
    "after what a row shares": (
        "float s = 0.0; for (int i = 0; i < C; i++) s += getX(r, i); setOutput(s * getX(r, c + 9));"
    ),
}


@pytest.mark.parametrize("name", FAILING)
def test_the_error_is_the_interpreters(name):
    start = "int r = getOutputCoords().x, c = getOutputCoords().y;"
    kernel = pg.Kernel(f"void main() {{ {start}\n{FAILING[name]} }}", "X[R, C] -> [R, C]")
    x = noise(3, 150)
    module, interpreted = module_of(kernel, x)
    expected = outcome(lambda: interpreted(module))
    assert "is outside" in str(expected)
    assert outcome(lambda: kernel(*on_gpu(x))) == expected


def test_the_error_names_the_item_of_the_batch():
    kernel = pg.Kernel(
        "void main() { setOutput(getW(int(getXAtOutCoords()))); }", "X[..., N], W[K] -> [..., N]"
    )
    x = np.zeros((3, 4, 100), np.float32)
    x[2, 1, 7], x[2, 3, 0] = -5, 9
    with pytest.raises(pg.OutOfBoundsError, match=r"W\[-5\] .* element \[2, 1, 7\]"):
        kernel(*on_gpu(x, [1, 2]))


@pytest.mark.parametrize("policy", ["raise", "zero", "clamp"])
def test_an_adjoint_follows_the_policy(policy):
    kernel = pg.Kernel(
        "void main() { setOutput(getX(0)); }",
        "X[N], W[K] -> [N]",
        gradients={
            "X": "#pragma adjoint X, W\nvoid main() { int i = getOutputCoords();"
            "addGradX(i + 2, getDy(i)); addGradW(i, 1.0 + getW(i)); }"
        },
        out_of_bounds=policy,
    )
    for inputs in ([noise(5), noise(3)], [noise(5), noise(0)]):
        actual, expected = (
            outcome(lambda d=d, x=inputs: np.concatenate(value_and_gradients(kernel, x, d, {})))
            for d in ("cuda", "cpu")
        )
        if expected.ndim:
            np.testing.assert_allclose(actual, expected, atol=1e-6)
        else:
            assert actual == expected


def test_a_history_grows_as_far_as_the_limit(monkeypatch):
    monkeypatch.setattr(limits, "HISTORY", 3000)
    kernel = pg.Kernel(
        """uniform int trips;
        void main() {
          float x = getXAtOutCoords();
          for (int i = 0; i < trips; i++) x = x * x * 1e-4 + x * 0.9999;
          setOutput(x);
        }"""
    )
    x = noise(5, dtype=np.float64)
    assert_as_on_the_cpu(kernel, x, trips=3000)
    with pytest.raises(pg.KernelError, match="history is past the limit") as caught:
        pg.grad(kernel)(*on_gpu(x), trips=3001)
    assert not isinstance(caught.value, pg.OutOfBoundsError)


def test_popping_an_empty_history():
    adjoint = "#pragma adjoint X\nvoid main() { addGradXAtOutCoords(popFloat()); }"
    with pytest.raises(pg.OutOfBoundsError, match="no float left to pop"):
        pg.grad(pg.Kernel(SQUARE_AND_ADD, gradients={"X": adjoint}))(*on_gpu([1]))


def assert_the_next_run_works():
    assert np.isnan(pg.Kernel(ENDLESS)(*on_gpu([np.nan])).item())


@pytest.mark.parametrize("size", [1, 3000])
@pytest.mark.parametrize("loop", ["while (true) {}", "do {} while (getXAtOutCoords() < 9.0);"])
def test_time_limit(loop, size):
    kernel = pg.Kernel(f"void main() {{\n{loop}\n}}", "X")
    with pg.time_limit(0.03), pytest.raises(pg.TimeLimitError, match=r"line 2.*0\.03 s"):
        kernel(*on_gpu(noise(size)))
    assert_the_next_run_works()


@pytest.mark.parametrize(("outer", "inner", "line"), [(0, 1, 2), (1, 0, 3)])
def test_the_error_points_at_the_loop_that_does_not_end(outer, inner, line):
    source = """uniform int outer, inner; void main() {
      for (int i = 0; i < 9; i += outer)
        for (int j = 0; j < 9; j += inner) {}
    }"""
    with pg.device("cuda"), pg.time_limit(0.05), pytest.raises(pg.TimeLimitError) as caught:
        pg.Kernel(source, "-> []")(outer=outer, inner=inner)
    assert caught.value.line == line


def test_time_limit_stops_a_gradient_of_which_only_some_threads_loop():
    kernel = pg.Kernel(
        """uniform int stride = 1;
        void main() {
          float sum = 0.0;
          for (int i = 0; i < C; i++) sum += getX(i);
          int n = 0;
          while (n < getOutputCoords() - 5) n += stride;
          setOutput(sum * float(n));
        }""",
        "X[..., C] -> [..., C]",
    )
    x = noise(3, 70)
    launch = kernel._bind([x], {"stride": 0}).launch
    arrays = [each._operand()._array for each in on_gpu(x, x, x)]
    with pg.time_limit(0.03), pytest.raises(pg.TimeLimitError, match="line 6"):
        launch.sections["Result"].run.gradients([0], *arrays)
    assert_as_on_the_cpu(kernel, x)


def test_an_error_of_the_gpu_is_raised_and_not_waited_on(shim, monkeypatch):
    def fail(*_):
        raise RuntimeError("the launch timed out")

    assert_the_next_run_works()
    monkeypatch.setattr("cuda.shim.grid_runner", fail)
    with pytest.raises(RuntimeError, match="timed out"):
        assert_the_next_run_works()


def test_ctrl_c():
    assert_the_next_run_works()
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        pg.Kernel(ENDLESS)(*on_gpu([1]))
    signal.signal(signal.SIGINT, previous)
    assert_the_next_run_works()


def test_cancelling():
    assert_the_next_run_works()
    enough = threading.Event()
    threading.Timer(0.1, enough.set).start()
    with cancel_when(enough.is_set), pytest.raises(Cancelled):
        pg.Kernel(ENDLESS)(*on_gpu([1]))
    assert_the_next_run_works()
