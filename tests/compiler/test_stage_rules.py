"""Each of the stages' derivative rules fires, and gives what the unsplit gradient does."""

import numpy as np
import pytest

import playground as pg
from compiler.splitting import EAGER, KERNELS, UNSPLIT, assert_as_unsplit, inputs_of, program_of
from playground.compiler import options
from support import noise

ROWS = """#pragma signature X[R, C]
uniform float t = 0.5;
void main() {{
  int r = getOutputCoords().x;
  float x = getXAtOutCoords(), m = {start}, z = 0.0;
  for (int c = 0; c < C; c++) {{ float v = getX(r, c); {extreme} }}
  for (int c = 0; c < C; c++) {{ float v = getX(r, c); z += {term}; }}
  setOutput({result});
}}"""


def rows(result, term="exp(v - m)", extreme="m = max(m, v);", start="-INFINITY"):
    return ROWS.format(result=result, term=term, extreme=extreme, start=start)


def gradient_launches(source, inputs):
    kernel = pg.Kernel(source)
    with options.using(EAGER):
        return program_of(kernel, inputs, kernel._definition.signature.inputs).launches


def differentiates_its_extreme(source):
    return any("ties" in each.writes[0] for each in gradient_launches(source, [noise(5, 40)]))


@pytest.mark.parametrize(
    "source",
    [
        rows("exp(x - m) / z"),
        rows("x - m - log(z)"),
        rows("x * (m + log(z))"),
        rows("x * (t * log(z) + m)", "exp((v - m) / t)"),
        rows("exp(2.0 * (m - x)) / z", "exp((m - v) * 2.0)", "m = min(m, v);", "INFINITY"),
        rows("x * exp(m) * z", "v > 0.0 ? exp(v - m) : 0.0"),
    ],
)
def test_a_shift_that_cancels_out_is_not_differentiated(source):
    assert not differentiates_its_extreme(source)
    assert_as_unsplit(source, [noise(5, 40)], EAGER)


@pytest.mark.parametrize(
    "source",
    [
        rows("exp(x - m) / (z + 0.1)"),
        rows("exp(x - m) / z", "exp(v - m) + 0.01"),
        rows("exp(x - m) / z", "exp(2.0 * (v - m))"),
        rows("exp(x - m) / z", "v > 0.0 ? exp(v - m) : 1.0"),
        rows("x * (m + log(z))", "exp((v - m) / t)"),
        rows("x - log(z)"),
        rows("exp(x - m) / z + m"),
        rows("x * (z + m)", "v - m"),
        rows("exp(x * (x - m)) / z", "exp(v * (v - m))"),
    ],
)
def test_a_shift_that_nearly_cancels_out_is_differentiated(source):
    assert differentiates_its_extreme(source)
    assert_as_unsplit(source, [noise(5, 40)], EAGER)


def test_one_row_s_shift_does_not_cancel_another_s():
    source = """#pragma signature X[R, C]
    float top(int r) {
      float m = -INFINITY;
      for (int c = 0; c < C; c++) m = max(m, getX(r, c));
      return m;
    }
    void main() {
      int r = getOutputCoords().x;
      setOutput(getXAtOutCoords() + top(r) - top(R - 1 - r));
    }"""
    assert differentiates_its_extreme(source)
    assert_as_unsplit(source, [noise(5, 40)], EAGER)


@pytest.mark.parametrize("start", ["-INFINITY", "getX(r, 0)", "getX(r, C - 1)", "1.0"])
@pytest.mark.parametrize(
    "extreme",
    ["m = max(m, v);", "if (v > m) m = v;", "m = v >= m ? v : m;", "if (c != 3) m = max(v, m);"],
)
def test_an_extreme_s_ties_and_nans_get_their_shares(extreme, start):
    source, x = rows("m", "0.0", extreme, start), noise(20, 40)
    x[:8], x[8] = np.round(x[:8]), 0
    x[[0, 9, 10], [17, 0, 39]] = np.nan
    assert differentiates_its_extreme(source)
    gradients = []
    for each in (UNSPLIT, EAGER):
        with options.using(each):
            gradients.append(pg.grad(pg.Kernel(source))(x).numpy())
    np.testing.assert_allclose(gradients[1], gradients[0], rtol=1e-5, atol=1e-30)


@pytest.mark.parametrize("name", ["online attention", "recurrence"])
def test_a_recurrence_needs_no_history(name):
    source, sizes, _ = KERNELS[name]
    kinds = [each.kind for each in gradient_launches(source, inputs_of(source, sizes))]
    assert "scan" in kinds
    assert "adjoint" not in kinds


@pytest.mark.parametrize(
    ("update", "is_projected"),
    [
        ("h = h * getA(at.x, t) + getA(at.x, t) * getV(t, at.y);", True),
        ("h = getV(t, at.y) - h / (2.0 + abs(getA(at.x, t)));", True),
        ("if (getA(at.x, t) > 0.0) h = (h + getV(t, at.y)) * getA(0, t); else h = -h;", True),
        ("h = h * tanh(getV(t, at.y)) + getA(at.x, t);", True),
        ("h = h * tanh(getV(t, at.y) + getA(at.x, t)) + 1.0;", False),
        ("h = tanh(h * getA(at.x, t)) + getV(t, at.y);", False),
    ],
)
def test_a_linear_recurrence_with_a_shared_decay_is_projected(update, is_projected):
    source = f"""#pragma signature A[R, T], V[T, E] -> [R, E]
    void main() {{
      ivec2 at = getOutputCoords();
      float h = getV(1, at.y), s = 0.0;
      for (int t = 0; t < T; t++) {{ {update} }}
      for (int t = 0; t < T; t++) s += getA(at.x, t);
      setOutput(h * s);
    }}"""
    inputs = [0.7 * noise(9, 30), noise(30, 12, seed=1)]
    names = [each.writes[0] for each in gradient_launches(source, inputs)]
    assert any(each.startswith("dot") for each in names) == is_projected
    assert_as_unsplit(source, inputs, EAGER)


@pytest.mark.parametrize("scale", [1e-36, 1e-20, 1e20, 1e35])
def test_a_shared_divisor_of_any_size_keeps_its_gradient_in_range(scale):
    x, dy = np.abs(noise(5, 40)) + 1, noise(5, 40, seed=1)
    with options.using(EAGER):
        kernel = pg.Kernel(rows("x / z", "v"))
        scaled, plain = (pg.grad(kernel)(x * np.float32(s), dy=dy).numpy() for s in (scale, 1))
    np.testing.assert_allclose(scaled.astype(np.float64) * scale, plain, rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("policy", ["zero", "clamp"])
@pytest.mark.parametrize("read", ["getX(r, label)", "getX(label, r) * getX(r, label + 1)"])
def test_a_read_at_a_label_needs_no_adjoint(read, policy):
    source = f"""#pragma signature X[N, N], int Label[N] -> [N]
    #pragma out_of_bounds {policy}
    void main() {{
      int r = getOutputCoords(), label = getLabel(r);
      float z = 0.0;
      for (int c = 0; c < N; c++) z += exp(getX(r, c));
      setOutput(log(z) * {read});
    }}"""
    inputs = [noise(6, 6), np.int32([-1, 0, 5, 6, 2, 2])]
    with options.using(EAGER):
        program = program_of(pg.Kernel(source), inputs, ("X",))
    assert program.is_split
    assert "adjoint" not in [each.kind for each in program.launches]
    assert_as_unsplit(source, inputs, EAGER)
