"""`randomUniform` and `batchIndex`: one number for a position, wherever it is asked for."""

from dataclasses import replace

import numpy as np
import pytest

import playground as pg
from compiler.draws import MASKED, threefry, uniform
from compiler.splitting import EAGER, UNSPLIT
from compiler.tuning import TUNED
from playground.compiler import options
from playground.compiler.ir import threefry as ours
from support import noise, run_both, with_gradient_text

NOISE = "uniform int seed, draw; void main() { setOutput(randomUniform(seed, draw)); }"
SCHEDULES = [UNSPLIT, EAGER, replace(EAGER, slices=(2,)), replace(EAGER, slices=(1, 3)), TUNED]


def gradients(kernel, inputs, dy):
    return [each.numpy() for each in pg.grad(kernel, tuple(range(len(inputs))))(*inputs, dy=dy)]


@pytest.mark.parametrize("generator", [threefry, ours.threefry])
@pytest.mark.parametrize(
    ("counter", "key", "expected"),
    [
        ((0, 0), (0, 0), (0x6B200159, 0x99BA4EFE)),
        ((-1, -1), (-1, -1), (0x1CB996FC, 0xBB002BE7)),
        ((0x243F6A88, 0x85A308D3), (0x13198A2E, 0x03707344), (0xC4923A9C, 0x483DF7A0)),
    ],
)
def test_the_known_answers_of_random123(generator, counter, key, expected):
    assert generator(key, counter) == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(), (37,), (5, 19), (2, 3, 4), (2, 1, 2, 1, 2, 1, 3)], ids=str)
def test_the_numbers_are_as_documented(shape, dtype):
    kernel, x = pg.Kernel(NOISE, "X"), np.zeros(shape, dtype)
    for seed, draw in [(0, 0), (-5, 2**31 - 1)]:
        found = run_both(kernel, x, seed=seed, draw=draw)
        assert found.dtype == dtype
        np.testing.assert_array_equal(found, uniform(seed, draw, shape))


@pytest.mark.parametrize(("batch", "shape"), [((), (9,)), ((2, 35), ()), ((3, 2), (4, 21))])
def test_each_item_has_its_own_numbers_and_index(batch, shape):
    signature, x = f"X[{', '.join(['...', *map(str, shape)])}]", np.zeros(batch + shape, np.float32)
    found = pg.Kernel(NOISE, signature)(x, seed=3, draw=4)
    np.testing.assert_array_equal(found, uniform(3, 4, shape, batch))
    indices = pg.Kernel("void main() { setOutput(float(batchIndex())); }", signature)(x).numpy()
    np.testing.assert_array_equal(indices.ravel(), np.arange(x.size) // np.prod(shape))


def test_without_a_batch_the_index_is_zero():
    assert pg.Kernel("void main() { setOutput(batchIndex() + 1); }", "X")([5]).item() == 1


def test_the_numbers_are_uniform_and_unrelated():
    kernel, x = pg.Kernel(NOISE, "X[..., R, C]"), np.zeros((32, 64, 128), np.float32)
    u, *others = (kernel(x, seed=s, draw=d).numpy() for s, d in [(1, 0), (2, 0), (1, 1), (0, 1)])
    assert 0 <= u.min() < u.max() < 1
    for other in [*others, *(np.roll(u, 1, axis) for axis in range(3))]:
        counts = np.histogram2d(u.ravel(), other.ravel(), 16, [(0, 1), (0, 1)])[0]
        chi_squared = np.sum((counts - counts.mean()) ** 2) / counts.mean()
        assert abs(chi_squared - 255) < 4 * np.sqrt(2 * 255)


def test_a_position_can_be_given():
    source = """void main() {
      ivec3 at = getOutputCoords();
      setOutput(at.z == 0 ? randomUniform(3u, 4, at.xy) : randomUniform(3, 4, at.x, uint(at.y)));
    }"""
    found = run_both(pg.Kernel(source, "-> [5, 6, 2]"))
    np.testing.assert_array_equal(found, np.dstack([uniform(3, 4, (5, 6))] * 2))


@pytest.mark.parametrize("name", MASKED)
def test_every_gradient_has_the_outputs_mask(name):
    source, unmasked, shapes = MASKED[name]
    kernel, plain = pg.Kernel(source), pg.Kernel(unmasked)
    inputs = [noise(*shape, seed=seed) for seed, shape in enumerate(shapes)]
    y, batch = plain(*inputs).numpy(), kernel._bind(inputs, {}).bound.batch
    mask, dy = uniform(7, 1, y.shape[len(batch) :], batch) < 0.5, noise(*y.shape, seed=9)
    expected = gradients(plain, inputs, dy * mask)
    printed = with_gradient_text(kernel, kernel.emit("gradient", *inputs))
    for each, chosen in [*((kernel, chosen) for chosen in SCHEDULES), (printed, UNSPLIT)]:
        with options.using(chosen):
            np.testing.assert_array_equal(each(*inputs), y * mask)
            for found, right in zip(gradients(each, inputs, dy), expected, strict=True):
                np.testing.assert_allclose(found, right, rtol=1e-5, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("elementwise", "randomUniform(seed, 1)"),
        ("transpose", "randomUniform(seed, 1, at.y, at.x)"),
    ],
)
def test_a_printed_gather_gives_a_position_only_where_it_must(name, call):
    source, _, shapes = MASKED[name]
    text = pg.Kernel(source).emit("gradient", *map(np.ones, shapes))
    assert text.startswith("\n#pragma gradient X")
    assert call in text


def test_a_gradient_printed_for_equal_sizes_holds_for_others():
    source = """#pragma signature X[N], Y[M] -> [M]
    void main() { setOutput(randomUniform(1, 2) * getX(getOutputCoords())); }"""
    text = pg.Kernel(source).emit("gradient", noise(4), noise(4))
    found = pg.grad(pg.Kernel(source + text))(noise(6), noise(4))
    np.testing.assert_array_equal(found, [*uniform(1, 2, (4,)), 0, 0])


def with_gather(name, code):
    return pg.Kernel(f"{MASKED[name].source}\n#pragma gradient X\nvoid main() {{ {code} }}")


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("elementwise", "setOutput(keep() * getDyAtOutCoords() * cos(getXAtOutCoords()));"),
        (
            "broadcast",
            "ivec2 at = getOutputCoords(); int r = at.x;"
            "setOutput(keep() * getDy(r, at.y) * getW(at.y));",
        ),
        (
            "transpose",
            "ivec2 at = getOutputCoords();"
            "setOutput(float(randomUniform(seed, 1, at.yx) < 0.5) * getDy(at.y, at.x));",
        ),
        (
            "one for each item",
            "setOutput(float(randomUniform(seed, 1, 0) < 0.5) * getDy() * getWAtOutCoords());",
        ),
    ],
)
def test_a_hand_written_gather_repeats_the_mask(name, code):
    inputs = [noise(*shape) for shape in MASKED[name].shapes]
    pg.check_gradients(with_gather(name, code), *inputs).raise_for_failures()


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("transpose", "ivec2 at = getOutputCoords(); setOutput(keep() * getDy(at.y, at.x));"),
        (
            "cumulative sum",
            "float s = 0.0; for (int n = getOutputCoords(); n < N; n++) s += keep() * getDy(n);"
            "setOutput(s);",
        ),
    ],
)
def test_a_gather_that_would_draw_another_mask_is_refused(name, code):
    with pytest.raises(pg.CompileError, match=r"line 3.*randomUniform\(seed, draw, i, j\)"):
        pg.grad(with_gather(name, code))(*map(np.ones, MASKED[name].shapes))


def test_so_is_the_gather_of_a_broadcast_input():
    gather = "void main() { setOutput(keep()); }"
    kernel = pg.Kernel(MASKED["broadcast"].source, gradients={"W": gather})
    with pytest.raises(pg.CompileError, match="would not repeat"):
        pg.grad(kernel, 1)(np.ones((3, 3)), np.ones(3))


def test_an_adjoint_runs_at_the_outputs_position():
    adjoint = """
    #pragma adjoint X
    void main() {
      for (int n = 0; n <= getOutputCoords(); n++) addGradX(n, keep() * getDyAtOutCoords());
    }"""
    kernel = pg.Kernel(MASKED["cumulative sum"].source + adjoint)
    pg.check_gradients(kernel, noise(4, 19)).raise_for_failures()


SCATTER = """#pragma signature X[N] -> Sums[N]
#pragma output Sums over [N, 3]
void main() { int n = getOutputCoords().x; addOutput(n, randomUniform(1, 2) * getX(n)); }
"""


def test_a_scatter_draws_at_the_points_of_its_domain():
    kernel, x, weights = pg.Kernel(SCATTER), noise(5), uniform(1, 2, (5, 3)).sum(1)
    np.testing.assert_allclose(kernel(x), weights * x, 1e-6)
    np.testing.assert_allclose(pg.grad(kernel)(x), weights, 1e-6)
    gather = "void main() { setOutput(3.0 * randomUniform(1, 2) * getDySumsAtOutCoords()); }"
    with pytest.raises(pg.CompileError, match="would not repeat"):
        pg.grad(pg.Kernel(SCATTER, gradients={"X": gather}))(x)


def test_higher_derivatives_and_traces_have_the_same_numbers():
    source = "void main() { float x = getXAtOutCoords(); setOutput(randomUniform(1, 2) * x * x); }"
    kernel, x, u = pg.Kernel(source, "X[..., C]"), np.ones((3, 4)), uniform(1, 2, (4,), (3,))
    np.testing.assert_array_equal(pg.jvp(kernel, (x,), (x,))[1], 2 * u)
    np.testing.assert_array_equal(pg.grad(pg.grad(kernel))(x), 2 * u)
    np.testing.assert_array_equal(pg.function(lambda x: kernel(x + 0) * 2)(x), 2 * u)
    trace = kernel.trace((2, 1), x)
    assert (trace.output, [each.input for each in trace.reads]) == (u[2, 1], ["X"])


def test_a_global_that_draws_is_printed_as_an_adjoint():
    source = """#pragma signature X[N] -> []
    float u = randomUniform(1, 2);
    void main() { setOutput(u * getX(1)); }"""
    printed = pg.Kernel(source + pg.Kernel(source).emit("gradient", noise(2)))
    np.testing.assert_array_equal(pg.grad(printed)(noise(2)), [0, uniform(1, 2, ())])
