"""Forward mode and nested gradients through whole kernels, against the same in ops."""

import itertools

import numpy as np
import pytest

import playground as pg
from kernel.test_outputs import MOMENTS, SPLAT, moments
from support import elementwise, noise

SECTIONS, SCATTER, AT = pg.Kernel(MOMENTS), pg.Kernel(SPLAT), [2, 0, 2, 1, 2]
WEIGHTED = """#pragma signature X[..., C], W[C] -> [...]
void main() {
  float s = 0.0;
  for (int c = 0; c < C; c++) s += getX(c) * getW(c);
  setOutput(exp(s));
}
"""
GATHER_X = (
    "#pragma gradient X\nvoid main() { setOutput(getDy() * getResult() * getWAtOutCoords()); }\n"
)
GATHER_W = (
    "#pragma gradient W\nvoid main() { setOutput(getDy() * getResult() * getXAtOutCoords()); }\n"
)
ADJOINT = """#pragma adjoint X, W
void main() {
  float d = getDy() * getResult();
  for (int c = 0; c < C; c++) { addGradX(c, d * getW(c)); addGradW(c, d * getX(c)); }
}"""


def weighted(x, w):
    return pg.exp(pg.sum(x * w, axis=-1))


def joined(outputs):
    return pg.concat([pg.reshape(each, (-1,)) for each in outputs])


def splat(x, w):
    return pg.matmul(pg.tensor(np.eye(3)[AT].T), (x[0] * w) ** 2)


CASES = {
    "derived": (pg.Kernel(WEIGHTED), weighted),
    "gathers": (pg.Kernel(WEIGHTED + GATHER_X + GATHER_W), weighted),
    "one gather": (pg.Kernel(WEIGHTED + GATHER_W), weighted),
    "an adjoint": (pg.Kernel(WEIGHTED + ADJOINT), weighted),
    "sections": (
        lambda x, w: joined(SECTIONS(x, w)),
        lambda x, w: joined(moments(x, w)),
    ),
    "a scatter": (lambda x, w: SCATTER(AT, x[0] * w, Bins=3), splat),
}


def random_inputs(seed):
    return tuple(0.5 * noise(*shape, dtype=np.float64, seed=seed) for shape in ((2, 5), (5,)))


def differentiated(f, modes):
    for seed, mode in enumerate(modes, start=1):
        f = forwards(f, seed) if mode == "f" else backwards(f)
    return f


def forwards(f, seed):
    return lambda *inputs: pg.jvp(f, inputs, random_inputs(seed))[1]


def backwards(f):
    """The sine makes dy depend on the inputs."""
    return lambda *inputs: joined(pg.grad(lambda *own: pg.sin(f(*own)), (0, 1))(*inputs))


SECOND = ["f", *map("".join, itertools.product("fr", repeat=2))]


@pytest.mark.parametrize(
    ("case", "modes"),
    [
        *itertools.product(CASES, SECOND),
        ("derived", "rrr"),
        ("gathers", "rfr"),
        ("a scatter", "frf"),
    ],
)
def test_every_mix_of_modes(case, modes):
    found, expected = (differentiated(f, modes)(*random_inputs(0)) for f in CASES[case])
    pg.testing.assert_close(found, expected, rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize(
    ("expression", "second"), [("x * sin(x)", 2), ("sin(x * x)", 2), ("cos(x)", -1), ("2.0 * x", 0)]
)
def test_the_rule_for_zeros_leaves_second_derivatives_right(expression, second):
    assert pg.grad(pg.grad(elementwise(expression)))(0.0).item() == second


def test_forward_mode_follows_a_hand_written_gradient():
    straight_through = elementwise("floor(x)", "3.0 * dy")
    assert pg.jvp(straight_through, ([1.5],), ([2.0],))[1].numpy().tolist() == [6]


@pytest.mark.parametrize(
    "gradient",
    ["clamp(dy, -1.0, 1.0)", "2.0 * x", "dy + 1.0", "dy * dy", "dy > 0.0 ? dy : 0.0", "x / dy"],
)
def test_a_gradient_that_is_not_linear_in_dy_has_no_forward_mode(gradient):
    with pytest.raises(ValueError, match="may not be linear in dy"):
        pg.jvp(elementwise("x * x", gradient), ([1.5],), ([2.0],))


@pytest.mark.parametrize(
    ("body", "is_linear"),
    [
        ("float g = 3.0; g *= dy; setOutput(g);", True),
        ("float g[2]; for (int i = 0; i < 3; i++) g[i % 2] += dy; setOutput(g[0] + g[1]);", True),
        ("vec2 g = vec2(dy, 2.0 * dy); if (x > 0.0) setOutput(dot(g, vec2(1.0)));", True),
        ("float g = 1.0; for (int i = 0; i < 2; i++) g *= dy; setOutput(g);", False),
        ("float g = 0.0; while (g < dy) g += 1.0; setOutput(dy);", False),
        ("if (x > 0.0) setOutput(dy); else setOutput(1.0);", False),
    ],
)
def test_linearity_is_followed_through_statements(body, is_linear):
    start = "void main() { float x = getXAtOutCoords(), dy = getDyAtOutCoords(); "
    k = pg.Kernel(elementwise("3.0 * x").source, gradients={"X": start + body + " }"})
    if is_linear:
        assert pg.jvp(k, ([1.5],), ([2.0],))[1].numpy().tolist() == [6]
    else:
        with pytest.raises(ValueError, match="may not be linear in dy"):
            pg.jvp(k, ([1.5],), ([2.0],))


def test_a_gradient_with_a_history_refuses_what_it_cannot_give():
    written = (
        "void main() { push(2.0 * getXAtOutCoords()); setOutput(popFloat() * getDyAtOutCoords()); }"
    )
    k = pg.Kernel(elementwise("x * x").source, gradients={"X": written})
    assert pg.grad(k)(3.0).item() == 6
    with pytest.raises((pg.KernelError, ValueError), match=r"push|history"):
        pg.grad(pg.grad(k))(3.0)
    with pytest.raises((pg.KernelError, ValueError), match=r"push|history"):
        pg.jvp(k, (3.0,), (1.0,))


@pytest.mark.parametrize(
    ("skipping", "is_narrowed"),
    [
        ("if (dy != 0.0) g = 2.0 * dy * x;", True),
        ("if (dy == 0.0) return; g = 2.0 * dy * x;", True),
        ("if (dy != 0.0) for (int i = 0; i < 2; i++) g += dy * x;", False),
        ("if (dy == 0.0) return; for (int i = 0; i < 2; i++) g += dy * x;", False),
        ("bool on = dy != 0.0; for (int i = 0; on && i < 2; i++) g += dy * x;", False),
    ],
)
def test_a_gradient_that_skips_zeros_is_right_or_refused(skipping, is_narrowed):
    start = "void main() { float x = getXAtOutCoords(), dy = getDyAtOutCoords(), g = 0.0; "
    k = pg.Kernel(
        elementwise("x * x").source, gradients={"X": start + skipping + "setOutput(g); }"}
    )
    slope = pg.grad(lambda x: (k(x) - 1) ** 2)  # at 1 its dy is 0, and its derivative is 8
    assert slope(2.0).item() == 24
    if is_narrowed:
        assert pg.grad(slope)(1.0).item() == 8
    else:
        with pytest.raises(ValueError, match="skips work where dy is 0"):
            pg.grad(slope)(1.0)
