"""Each line's share of the work, and the warnings about loops that are redone."""

import math
import re

import numpy as np
import pytest

import playground as pg
from playground.compiler import options
from playground.compiler.options import Options
from playground.kernel.inspection import costs_by_section

SMALL, LARGE = (64, 64), (1024, 1024)


def kernel(body):
    """The body starts at line 4."""
    return pg.Kernel(
        "#pragma signature X[R, C]\nvoid main() {\n"
        "int r = getOutputCoords().x, i = getOutputCoords().y; float s = 0.0;\n"
        f"{body}\nsetOutput(s);\n}}"
    )


def costs(k, *shapes, **named):
    inputs = zip(k._definition.signature.inputs, shapes, strict=True)
    zeros = {name: np.zeros(shape, np.float32) for name, shape in inputs}
    return dict(costs_by_section(k, zeros | named, "cpu"))[()]


def warnings(k, *shapes):
    return [each.text for each in costs(k, *shapes).warnings]


REDONE = {
    "for (int j = i; j < C; j++) s += getX(r, j);": "since it starts at `i`.",
    "for (int j = i + 1; j < C; j++) s = max(s, getX(r, j));": "at a place that depends on `i`",
    "for (int j = 0; j < C; j++) {\nif (j == i) continue;\ns += getX(r, j); }": (
        "since line 5 has a test that depends on `i`."
    ),
    # It stops at `i` too, but that alone would make it a scan.
    "float n = float(i + 1); for (int j = 0; j <= i; j++)\ns += getX(r, j) / n;": (
        "since line 5 uses `n`, which depends on `i`."
    ),
    "for (int j = 0; j < C; j++) s += exp(getX(r, j) - getX(r, i));": (
        "since it uses an element of X, which depends on `i`."
    ),
    "s = getX(r, i); for (int j = 0; j < C; j++) if (getX(r, j) > s) s = getX(r, j);": (
        "since `s` starts from a value that depends on `i`."
    ),
    # The inner loop is shared.
    "float w = getX(r, i); for (int j = 0; j < C; j++) {\n"
    "float t = 0.0; for (int k = 0; k < R; k++) t += getX(k, j);\ns += tanh(t) * w; }": (
        "since line 6 uses `w`, which depends on `r` and `i`."
    ),
}


@pytest.mark.parametrize("shape", [SMALL, LARGE])
@pytest.mark.parametrize("body", REDONE)
def test_a_warning_names_the_dependence(body, shape):
    (text,) = warnings(kernel(body), shape)
    assert text.startswith(f"The loop at line 4 runs again for each of {shape[0]} x {shape[1]} ")
    assert REDONE[body] in text


def test_a_warning_names_the_inner_loop_that_is_to_blame():
    body = "for (int y = 0; y <= r; y++) {\nROW for (int x = 0; x <= i; x++) TERM }"
    whole = body.replace("ROW", "").replace("TERM", "s += getX(y, x);")
    (text,) = warnings(kernel(whole), SMALL)
    assert "since the loop at line 5 stops at `i`, and goes on from the outer loop's `s`" in text
    advised = body.replace("ROW", "float t = 0.0;").replace("TERM", "t += getX(y, x); s += t;")
    assert not warnings(kernel(advised), SMALL)


def test_a_warning_says_when_stages_would_gain_too_little():
    k = kernel("for (int j = 0; j < R; j++) s += getX(j, i);\ns *= getX(r, i);")
    with options.using(Options(least_gain=math.inf, least_terms_to_share_out=2**30)):
        (text,) = warnings(k, SMALL)
    assert "it does not depend on `r`: sharing it would save too little" in text


ALGORITHMS = {
    "a scan": "for (int j = C - 1; j >= i; j--) s += getX(r, j);",
    "a column's sum": "for (int j = 0; j < R; j++) s += getX(j, i);",
    "a matmul": "for (int j = 0; j < C; j++) s += getX(r, j) * getX(j, i);",
    "a convolution": "for (int j = 0; j <= i; j++) s += getX(r, i - j) * getX(0, j);",
    "a window": "for (int j = max(i - 40, 0); j <= min(i + 40, C - 1); j++) s += getX(r, j);",
    "a rank": "for (int j = 0; j < C; j++) if (getX(r, j) < getX(r, i)) s += 1.0;",
    "a density": "for (int j = 0; j < C; j++) s += exp(-pow(getX(r, j) - getX(r, i), 2.0));",
    "a transform": "for (int j = 0; j < C; j++) s += (i & j) == 0 ? getX(r, j) : -getX(r, j);",
    "a polynomial": "for (int j = 0; j < C; j++) s = s * getX(r, i) + getX(0, j);",
    "an iteration": "s = getX(r, i); for (int j = 0; j < C; j++) s = max(s * getX(0, j), 0.1);",
    "a search": "for (int j = i; j < C; j++) { s += 1.0; if (getX(r, j) > 0.0) break; }",
    "own strides": "for (int j = i; j < 64 * C; j += C) s += getX(r, j / 64);",
    "a short loop": "for (int j = min(i, 8); j < 9; j++) s += getX(r, j);",
    "one element's": "if (i == 0) { s = getX(r, i); for (int j = 0; j < C; j++) s += getX(r, j); }",
}


@pytest.mark.parametrize("name", ALGORITHMS)
def test_a_loop_that_is_shared_or_is_the_algorithm_gets_no_warning(name):
    assert not warnings(kernel(ALGORITHMS[name]), SMALL)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("attention", [(2, 48, 40)] * 3),
        ("batch_norm", [(4, 9, 16, 16), (9,), (9,)]),
        ("selective_scan", [(64, 16), (64, 16), (16, 8), (64, 8), (64, 8)]),
        ("softmax", [SMALL]),
    ],
)
def test_the_gallery_gets_no_warning(name, shapes):
    assert not warnings(pg.gallery.load(name), *shapes)


def test_a_small_run_has_the_shares_of_a_large_one_and_says_so():
    k = kernel(
        "for (int j = 0; j < R; j++) s += getX(j, i);\n"
        "for (int j = 0; j < 4; j++) s = sin(s * getX(r, i)) + cos(s);"
    )
    small, large = costs(k, SMALL), costs(k, LARGE)
    assert (small.is_as_if_large, large.is_as_if_large) == (True, False)
    # Unsplit, the column's sum would be most of the work.
    assert 0 < small.shares[4] < 0.25 < 0.75 < small.shares[5]
    assert small.shares == pytest.approx(large.shares, abs=0.02)
    assert sum(small.shares.values()) == pytest.approx(1)
    assert "Too small to split" in k.emit("plan", pg.zeros(SMALL))
    assert "Too small" not in k.emit("plan", pg.zeros(LARGE))


def test_a_helper_s_work_is_at_its_own_lines():
    shares = costs(pg.gallery.load("attention"), *[(256, 64)] * 3).shares
    assert 11 not in shares  # `void main() {`
    assert sorted(sorted(shares, key=shares.get)[-2:]) == [7, 21]  # the two matrix products


def test_the_plan_has_the_warnings_of_the_output_and_of_a_written_gradient():
    source = """#pragma signature X[..., T] -> [..., T]
void main() { float s = 0.0; for (int t = 0; t <= getOutputCoords(); t++) s += getX(t); setOutput(s); }
#pragma gradient X
void main() {
  int at = getOutputCoords(); float s = 0.0;
  for (int t = at; t < T; t++) s += getDy(t);
  setOutput(s);
}"""  # noqa: E501
    output, gradient = pg.Kernel(source).emit("plan", pg.zeros((3, 5, 70))).split("hand-written")
    assert "Warning" not in output
    assert "Warning: The loop at line 6 runs again for each of 3 x 5 x 70 elements" in gradient


def test_a_stage_has_the_lines_that_it_computes():
    k = kernel("for (int j = 0; j < R; j++)\ns += getX(j, i);\n\ns = getX(r, i) / s;")
    output = k.emit("plan", pg.zeros(LARGE)).split("\n\n")[0]
    rows = [re.split(r"  +", each.strip()) for each in output.splitlines()[2:]]
    assert [each[2] for each in rows] == ["4-5", "7"]
