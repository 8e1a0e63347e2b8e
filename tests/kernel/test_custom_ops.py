"""The op x*x + x, as a Program and as a Kernel."""

import numpy as np
import pytest

import playground as pg
from support import ITS_GRADIENT, SQUARE_AND_ADD, elementwise, noise

FORWARD = pg.Program(["X"], [4], SQUARE_AND_ADD)
SLOPE = pg.Program(["X"], [4], "void main() { setOutput(2.0 * getXAtOutCoords() + 1.0); }")


@pg.custom_grad
def joined(x):
    return pg.compile_and_run(FORWARD, [x]), lambda dy: dy * pg.compile_and_run(SLOPE, [x])


OPS = {
    "programs": joined,
    "argument": pg.Kernel(SQUARE_AND_ADD, gradients={"X": ITS_GRADIENT}),
    "pragma": pg.Kernel(f"{SQUARE_AND_ADD}\n#pragma gradient X\n{ITS_GRADIENT}"),
}


def test_program():
    assert pg.compile_and_run(FORWARD, [pg.tensor([1, 2, 3, 4])]).numpy().tolist() == [2, 6, 12, 20]


@pytest.mark.parametrize("op", OPS.values(), ids=OPS)
def test_value_and_gradient(op):
    x = pg.tensor([1, 2, 3, 4])
    value, gradient = pg.value_and_grad(op)(x)
    assert value.numpy().tolist() == [2, 6, 12, 20]
    assert gradient.numpy().tolist() == [3, 5, 7, 9]
    assert pg.grad(op)(x, dy=pg.zeros_like(x)).numpy().tolist() == [0, 0, 0, 0]
    assert pg.check_gradients(lambda x: op(x * 2) / 3, x).ok


@pytest.mark.parametrize("form", ["argument", "pragma"])
def test_a_hand_written_gradient_is_differentiated_again(form):
    assert pg.grad(pg.grad(OPS[form]))([1, 2, 3, 4]).numpy().tolist() == [2, 2, 2, 2]


def test_a_second_derivative_through_programs_raises():
    with pytest.raises(ValueError, match="no gradient of its own"):
        pg.grad(pg.grad(OPS["programs"]))([1, 2, 3, 4])


def test_a_bare_program_has_no_gradient():
    with pytest.raises(ValueError, match="compile_and_run has no gradient"):
        pg.grad(lambda x: x + pg.compile_and_run(FORWARD, [x]))([1, 2, 3, 4])


def test_one_gradient_may_be_written_and_another_derived():
    kernel = pg.Kernel(
        "void main() { setOutput(getAAtOutCoords() * getBAtOutCoords()); }",
        "A, B",
        gradients={"A": "void main() { setOutput(7.0); }"},
    )
    assert [each.item() for each in pg.grad(kernel, (0, 1))([2], [3])] == [7, 2]


def test_a_gradient_sees_the_result_and_what_is_declared_above_it():
    kernel = pg.Kernel("""
        uniform float rate = 1.0;
        const float TWO = 2.0;
        float twice(float x) { return TWO * x; }
        float only_for_the_output() { return getX(getOutputCoords()); }
        void main() { setOutput(exp(twice(rate) * only_for_the_output())); }
        #pragma gradient X
        void main() { setOutput(getDyAtOutCoords() * getResultAtOutCoords() * twice(rate)); }
    """)
    assert pg.check_gradients(kernel, noise(5), kwargs={"rate": 0.3}).ok


WEIGHTED = """
#pragma signature X[..., C], W[C] -> [...]
void main() {
  float total = 0.0;
  for (int c = 0; c < C; c++) total += getX(c) * getW(c);
  setOutput(total);
}
#pragma gradient X
void main() { setOutput(getDy() * getWAtOutCoords()); }
#pragma gradient W
void main() { setOutput(getDy() * getXAtOutCoords()); }
"""


@pytest.mark.parametrize("batch", [(), (1,), (4,), (2, 3), (0,)], ids=str)
def test_gradients_over_a_batch(batch):
    x, w, dy = noise(*batch, 21), noise(21, seed=1), noise(*batch, seed=2)
    value, (by_x, by_w) = pg.value_and_grad(pg.Kernel(WEIGHTED), (0, 1))(x, w, dy=dy)
    np.testing.assert_allclose(value, x @ w, atol=1e-5, strict=True)
    np.testing.assert_allclose(by_x, dy[..., None] * w, strict=True)
    np.testing.assert_allclose(by_w, dy.ravel() @ x.reshape(-1, 21), atol=1e-5, strict=True)


def test_a_gradient_uses_the_values_of_its_own_call():
    kernel = pg.Kernel(
        "uniform vec2 a; void main() { float x = getXAtOutCoords(); setOutput(a.x * x * x); }",
        gradients={"X": "void main() { setOutput(getDy(0) * 2.0 * a.x * getX(0)); }"},
    )
    x, a = pg.tensor([3]), [5.0, 0.0]
    with pg.Tape() as tape:
        tape.watch(x)
        y = kernel(x, a=a)
    a[0] = 7.0
    kernel([1], a=a)
    assert tape.gradient(y, x).item() == 30


def test_an_argument_overrides_its_pragma():
    source = f"#pragma signature X[2]\n{SQUARE_AND_ADD}\n#pragma gradient X\nvoid main() {{}}"
    assert pg.grad(pg.Kernel(source, "X", gradients={"X": ITS_GRADIENT}))([1]).item() == 3


def test_an_edited_kernel_runs_the_new_code():
    assert [elementwise(f"x * {n}.0")([1]).item() for n in (2, 3, 2)] == [2, 3, 2]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text.lstrip(),
        lambda text: text.replace(" ", "\t"),
        lambda text: text.replace("\n", "  // größer ≥ 0 \n"),
    ],
    ids=["CRLF", "CR", "byte order mark", "tabs", "comments"],
)
def test_text_as_people_save_it(save):
    value, gradient = pg.value_and_grad(pg.Kernel(save(WEIGHTED)))([1, 2], [3, 4])
    assert (value.item(), gradient.numpy().tolist()) == (11, [3, 4])
