"""Equal sums give equal bits, wherever they stand, and long sums do not drift."""

import numpy as np
import pytest

import playground as pg
from compiler.sums import LONG_SUMS, SPELLINGS, in_blocks, largest_score, nearest_centroid
from support import noise, with_gradient_text

LENGTHS = [63, 64, 127, 128, 129, 256, 1023, 1024, 1025, 2500]


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_is_added_as_written_in_blocks(length, dtype):
    x = noise(9, length, dtype=dtype)
    expected = np.array([in_blocks(row) for row in x])
    for output, row in (("R", "getOutputCoords()"), ("R, 16", "getOutputCoords().x")):
        kernel = pg.Kernel(
            f"void main() {{ float s = 0.0; for (int i = 0; i < N; i++) s += getX({row}, i);"
            "setOutput(s); }",
            f"X[R, N] -> [{output}]",
        )
        assert kernel(x).numpy().reshape(9, -1)[:, -1].tobytes() == expected.tobytes()


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_of_a_sum_gives_the_same_bits_and_gradient(spelling):
    x = noise(1300)
    kernel = pg.Kernel(SPELLINGS[spelling], "X[N] -> []")
    assert kernel(x).numpy().tobytes() == in_blocks(x).tobytes()
    np.testing.assert_array_equal(pg.grad(kernel)(x), np.ones(1300))
    x = x[:600] if spelling == "a long array" else x  # or it is past the limit of a trace
    assert kernel.trace((), x).output == in_blocks(x)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_gradient_reruns_a_sum_to_the_bit(spelling):
    x = noise(1300)
    source = SPELLINGS[spelling].replace("setOutput(s)", "setOutput(s == want ? 2.0 * s : 0.0)")
    kernel = pg.Kernel(f"uniform float want;\n{source}", "X[N] -> []")
    np.testing.assert_array_equal(pg.grad(kernel)(x, want=float(in_blocks(x))), np.full(1300, 2))


def test_only_the_terms_that_are_added_fill_a_block():
    x = noise(5000)
    kernel = pg.Kernel(
        "void main() { float s = 0.0; for (int i = 0; i < N; i++) if (getX(i) > 0.0) s += getX(i);"
        "setOutput(s); }",
        "X[N] -> []",
    )
    assert kernel(x).numpy().tobytes() == in_blocks(x[x > 0]).tobytes()


def test_a_loop_that_reads_its_sum_is_as_written_even_where_the_gradient_has_no_use_for_the_read():
    x = noise(1300)
    kernel = pg.Kernel(
        """uniform float want;
        void main() {
          float s = 0.0, peak = 0.0;
          for (int i = 0; i < N; i++) { s += getX(i); peak = max(peak, s); }
          setOutput(floor(peak) + (s == want ? getX(0) : 0.0));
        }""",
        "X[N] -> []",
    )
    running = np.cumsum(x)
    assert running[-1] != in_blocks(x)
    assert float(kernel(x, want=float(running[-1]))) == np.floor(running.max()) + x[0]
    assert pg.grad(kernel)(x, want=float(running[-1])).numpy()[0] == 1


@pytest.mark.parametrize("depth", [63, 64, 200, 1100])
def test_the_largest_score_keeps_its_gradient(depth):
    kernel, x, m = largest_score(), noise(50, depth), noise(depth, 64, seed=1)
    expected = m.T[(x.astype(float) @ m).argmax(axis=1)]
    printed = with_gradient_text(kernel, kernel.emit("gradient", x, m))
    for each in (kernel, printed):
        np.testing.assert_array_equal(pg.grad(each)(x, m), expected)


@pytest.mark.parametrize("depth", [63, 64, 200, 1100])
def test_each_point_has_a_nearest_centroid(depth):
    kernel, x, m = nearest_centroid(), noise(100, depth), noise(10, depth, seed=1)
    nearest = ((x[:, None].astype(float) - m) ** 2).sum(axis=2).argmin(axis=1)
    np.testing.assert_array_equal(kernel(x, m), np.eye(10)[nearest])
    assert kernel.trace((7, nearest[7]), x, m).output == 1


@pytest.mark.parametrize("name", LONG_SUMS)
def test_a_long_sum_does_not_drift(name):
    LONG_SUMS[name](2**22)


def test_the_mean_of_2_to_the_26_terms_and_a_gradient_of_ten_million():
    LONG_SUMS["a mean"](2**26)
    LONG_SUMS["a weight's gradient in one element"](10**7)


def test_infinities_and_nans_come_through_the_total():
    kernel = pg.Kernel(SPELLINGS["+="], "X[N] -> []")
    for first, last, expected in [
        (np.inf, 1, np.inf),
        (np.inf, -np.inf, np.nan),
        (1, np.nan, np.nan),
    ]:
        np.testing.assert_equal(float(kernel(np.float32([first, *[1] * 3000, last]))), expected)
