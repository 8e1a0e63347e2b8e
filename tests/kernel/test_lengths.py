"""A new length costs no compile, and no bit of a result says which code ran."""

import itertools
import math
import pickle
from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.lengths import (
    assert_alike_both_ways,
    assert_one_code_serves,
    assert_same_bits,
    at_run_time,
    compiles_at,
    exact,
    results,
)
from compiler.splitting import EAGER, UNSPLIT, shapes_of
from playground.compiler import options
from playground.compiler.options import WHILE_TYPING, Options
from support import noise

_edits = itertools.count()
WAYS = {"unsplit": UNSPLIT, "in stages": replace(EAGER, verifies=False)}

# By name: the source, in which T changes, and its other sizes.
KERNELS = {
    "an array of scores": (
        """#pragma signature Q[T, D], V[T, D]
        void main() {
          ivec2 at = getOutputCoords();
          float scores[T], z = 0.0, y = 0.0;
          for (int j = 0; j < T; j++) scores[j] = exp(getQ(at.x, 0) * getQ(j, 1));
          for (int j = 0; j < T; j++) { z += scores[j]; y += scores[j] * getV(j, at.y); }
          setOutput(y / z);
        }""",
        {"D": 3},
    ),
    "a scan from the end": (
        """#pragma signature X[R, T]
        void main() {
          ivec2 at = getOutputCoords();
          float h = 0.0;
          for (int t = T - 1; t >= at.y; t--) h = tanh(0.5 * h + getX(at.x, t));
          setOutput(h / float(T));
        }""",
        {"R": 3},
    ),
    "a strided window": (
        """#pragma signature X[T], W[K] -> [(T - K) / 2 + 1]
        void main() {
          float s = 0.0;
          for (int k = 0; k < K; k++) s += getX(2 * getOutputCoords() + k) * getW(k);
          setOutput(s);
        }""",
        {"K": 5},
    ),
    "a flattened product": (
        """#pragma signature X[T], Y[S] -> [T * S]
        void main() { int i = getOutputCoords(); setOutput(getX(i / S) * getY(i % S)); }""",
        {"S": 19},
    ),
    "a hand-written adjoint": (
        """#pragma signature X[R, T], W[T] -> [R]
        void main() {
          float s = 0.0;
          for (int t = 0; t < T; t++) s += getX(getOutputCoords(), t) * getW(t);
          setOutput(s);
        }
        #pragma adjoint W
        void main() {
          for (int t = 0; t < T; t++) addGradW(t, getDyAtOutCoords() * getX(getOutputCoords(), t));
        }
        #pragma gradient X
        void main() { setOutput(getDy(getOutputCoords().x) * getW(getOutputCoords().y)); }""",
        {"R": 21},
    ),
    "sections that share work, an int and a scatter": (
        """#pragma signature X[R, T] -> int Best[R], Y[R, T], Z[R], Bins[4]
        float total(int r) {
          float z = 0.0;
          for (int t = 0; t < T; t++) z += exp(getX(r, t));
          return z;
        }
        #pragma output Best
        void main() {
          int r = getOutputCoords(), best = 0;
          for (int t = 1; t < T; t++) if (getX(r, t) > getX(r, best)) best = t;
          setOutput(best);
        }
        #pragma output Y
        void main() { setOutput(exp(getXAtOutCoords()) / total(getOutputCoords().x)); }
        #pragma output Z
        void main() { setOutput(log(total(getOutputCoords()))); }
        #pragma output Bins over [R, T]
        void main() { addOutput(getOutputCoords().y % 4, sin(getXAtOutCoords())); }""",
        {"R": 5},
    ),
}


def fresh(source):
    """A kernel that no cache has seen."""
    return pg.Kernel(f"{source}\n// {next(_edits)}")


def inputs_at(source, length, sizes):
    shapes = shapes_of(source, {**sizes, "T": length})
    return [noise(*shape, seed=seed) for seed, shape in enumerate(shapes)]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("name", KERNELS)
def test_one_code_serves_a_class_with_the_same_bits(name, way):
    source, sizes = KERNELS[name]
    assert_one_code_serves(fresh(source), lambda n: inputs_at(source, n, sizes), WAYS[way])


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("attention", lambda n: [(2, n, 8)] * 3),
        ("matmul", lambda n: [(n, 24), (24, n)]),
        ("layer_norm", lambda n: [(2, n, 20), (20,), (20,)]),  # the batch
        ("softmax", lambda n: [(3, n)]),
    ],
)
def test_the_gallery_in_stages(name, shapes):
    def inputs(length):
        return [noise(*shape, seed=seed) for seed, shape in enumerate(shapes(length))]

    assert_one_code_serves(fresh(pg.gallery.load(name).source), inputs, WAYS["in stages"])


def test_inputs_with_no_named_axes():
    kernel = fresh(
        "#pragma signature A, B\nvoid main() { setOutput(getAAtOutCoords() * getBAtOutCoords()); }"
    )
    assert_one_code_serves(kernel, lambda n: [noise(n, 1, 3), noise(n, 3, seed=1)], UNSPLIT)


def test_a_size_that_is_passed_by_keyword():
    kernel = fresh("""#pragma signature X[N] -> [K]
    void main() { setOutput(getX(getOutputCoords() * N / K) / float(K)); }""")

    def resampled(x, like):
        return kernel(x, K=len(like))

    assert_one_code_serves(resampled, lambda n: [noise(7), np.zeros(n, np.int32)], UNSPLIT)


def test_second_derivatives():
    kernel = fresh(pg.gallery.load("softmax").source)
    slopes = pg.grad(lambda x: pg.sum(kernel(x) * x))
    assert_one_code_serves(slopes, lambda n: [noise(3, n)], WAYS["in stages"])


SUM = """#pragma signature X[T] -> []
void main() { float s = 0.0; for (int t = 0; t < T; t++) s += sin(getX(t)); setOutput(s); }"""


def test_140_lengths_compile_a_few_times_and_then_never():
    kernel = fresh(SUM)

    def call(length):
        x = noise(length)
        value, gradient = pg.value_and_grad(kernel)(x)
        np.testing.assert_allclose(value, np.sin(x).sum(), atol=1e-4)
        np.testing.assert_allclose(gradient, np.cos(x), atol=1e-6)

    with options.using(Options(seconds_before_exact_sizes=math.inf)):
        # The first three; a class; a round size, for its gradient; and the next class.
        assert compiles_at(range(100, 240), call) == [100, 101, 102, 103, 128, 129]
        assert compiles_at(range(100, 240), call) == []


def test_a_hot_shape_gets_exact_code_with_the_same_bits():
    kernel, chosen = fresh(SUM), Options(values_before_run_time_size=0)
    eager = replace(chosen, seconds_before_exact_sizes=1e-9)
    found = []

    def call(length):
        found.append(results(kernel, [noise(length)], eager))

    assert compiles_at([100, 101, 101, 101, 102], call) == [100, 101]
    for outputs, gradients in found[2:4]:
        assert_same_bits(outputs + gradients, found[1][0] + found[1][1])


def test_short_axes_and_axes_of_1_keep_code_of_their_own():
    kernel = fresh(SUM)
    with options.using(at_run_time(Options())):
        lengths = [0, 1, 2, 16, 17, 18]
        assert compiles_at(lengths, lambda n: kernel(noise(n))) == lengths[:-1]


def test_a_size_that_must_be_a_constant_is_one():
    kernel = fresh("""#pragma signature X[T], Y[S]-> [S]
    void main() {
      float table[1 << (T / 16)];
      setOutput(float(table.length()) * getX(0) * getYAtOutCoords());
    }""")

    def call(sizes):
        x, y = map(noise, sizes)
        np.testing.assert_allclose(kernel(x, y), 2 ** (len(x) // 16) * x[0] * y, rtol=1e-6)

    with options.using(at_run_time(Options())):
        assert compiles_at([(40, 70), (40, 71), (50, 71)], call) == [(40, 70), (50, 71)]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("s += getX(t + at / (T - 2));", r"X[{0}] is outside X's shape ({0},)"),
        ("s += getX(t) * getX(40);", "X[40] is outside X's shape (39,)"),
        ("{ float a[T]; a[t + at] = 1.0; s += a[0]; }", "outside an array of length {0}"),
        ("s += getX(t, t);", "X has shape ({0},), but got 2"),
    ],
)
def test_errors_tell_of_the_call_s_own_sizes(body, words, way):
    kernel = fresh(f"""#pragma signature X[T]
    void main() {{
      int at = getOutputCoords();
      float s = 0.0;
      for (int t = 0; t < T; t++) {body}
      setOutput(s);
    }}""")
    for length in (45, 39):
        assert_alike_both_ways(kernel, [noise(length)], WAYS[way])
    assert words.format(39) in results(kernel, [noise(39)], at_run_time(WAYS[way]))[0]


def test_a_run_past_its_time_limit_tells_of_its_own_size():
    kernel = fresh("""#pragma signature X[T]
    void main() {
      float x = getXAtOutCoords();
      for (int i = 0; i < 1000000 * T; i++) x = sin(x);
      setOutput(x);
    }""")
    with pg.time_limit(0.02):
        first, second = (
            results(kernel, [noise(600)], way(UNSPLIT))[0] for way in (at_run_time, exact)
        )
    assert first == second
    assert "for 600 elements" in first


def test_a_fused_function_s_kernel_serves_its_class():
    function = pg.function(lambda x: pg.tanh(x) * x + 0.3125)

    def call(length):
        x = noise(length, 2000)
        function(x)  # the first call runs eagerly
        np.testing.assert_allclose(function(x), np.tanh(x) * x + 0.3125, atol=1e-6)

    assert compiles_at(range(300, 310), call)[-1] < 305


def test_a_widget_s_code_is_planned_from_numbers():
    kernel = fresh(SUM)
    with options.using(WHILE_TYPING):
        assert compiles_at(range(100, 106), lambda n: kernel(noise(n))) == [*range(100, 106)]


def test_a_kernel_that_has_taken_sizes_at_run_time_can_be_pickled():
    kernel, x = fresh(KERNELS["a strided window"][0]), [noise(50), noise(5)]
    with options.using(at_run_time(Options())):
        expected = kernel(*x)
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(kernel))(*x), expected)
