"""`#pragma adjoint`, and adding into gradients from several threads."""

import numpy as np
import pytest

import playground as pg
from playground.compiler.runtime.cpu import pool
from support import noise

PRODUCT = """#pragma signature A, B
void main() { setOutput(getAAtOutCoords() * getBAtOutCoords()); }
"""
LOOKUP = "void main() { setOutput(getX(int(getAtAtOutCoords())) * 0.1); }"


def with_adjoint(body, **options):
    adjoint = f"#pragma adjoint X\nvoid main() {{ {body} }}"
    return pg.Kernel("void main() {}", "X[N] -> [4]", gradients={"X": adjoint}, **options)


def test_one_adjoint_serves_several_inputs():
    kernel = pg.Kernel(f"""{PRODUCT}#pragma adjoint A, B
        void main() {{
          addGradAAtOutCoords(getDyAtOutCoords() * getBAtOutCoords());
          addGradB(getOutputCoords().y, 10.0 * getResultAtOutCoords());
        }}""")
    a, b = pg.grad(kernel, (0, 1))([[1], [2]], [3, 4, 5])
    assert (a.numpy().tolist(), b.numpy().tolist()) == ([[12], [12]], [90, 120, 150])
    assert pg.grad(kernel, 1)([[1], [2]], [3, 4, 5]).numpy().tolist() == [90, 120, 150]


@pytest.mark.parametrize(("policy", "expected"), [("zero", [1, 1]), ("clamp", [2, 2])])
def test_adding_out_of_range_follows_the_policy(policy, expected):
    kernel = with_adjoint("addGradX(getOutputCoords() - 1, 1.0);", out_of_bounds=policy)
    assert pg.grad(kernel)([0, 0]).numpy().tolist() == expected


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("addGradX(getOutputCoords(), 1.0);", r"X\[2\] is outside.*element \[2\]"),
        ("if (getOutputCoords() < 3) push(1.0); addGradX(0, popFloat());", r"no float.*\[3\]"),
        ("push(1); addGradX(0, popFloat());", r"no float left to pop.*\[0\]"),
    ],
)
def test_what_goes_wrong_in_a_run_names_the_element(body, message):
    with pytest.raises(pg.OutOfBoundsError, match=message):
        pg.grad(with_adjoint(body))([0, 0])


def test_each_type_has_a_history_of_its_own():
    kernel = with_adjoint("""
        int n = getOutputCoords();
        for (int i = 0; i <= n; i++) { push(float(i)); push(i); push(i % 2 == 0); push(2u); }
        for (int i = 0; i <= n; i++)
          if (popBool()) addGradX(popInt(), popFloat() + float(popUint()));
    """)
    assert pg.grad(kernel)([0] * 4).numpy().tolist() == [2, 6, 8, 5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#pragma adjoint A\nvoid main() { setOutput(1.0); }", "an adjoint has no output"),
        ("#pragma adjoint A\nvoid main() { addGradB(1.0); }", "under '#pragma adjoint B'"),
        ("#pragma adjoint A, A\nvoid main() {}", "A already has a gradient"),
        ("#pragma adjoint A, B\nvoid main() {}\n#pragma gradient B\n", "B already has"),
        ("#pragma adjoint A, C\nvoid main() {}", "no input 'C'"),
        ("#pragma adjoint\nvoid main() {}", "name the inputs"),
        ("void f() { push(1.0); }", "only a gradient can call push"),
    ],
)
def test_errors(text, message):
    with pytest.raises(pg.CompileError, match=message):
        pg.Kernel(PRODUCT + text)


@pytest.mark.parametrize("size", [7, 200_000])
def test_a_scatter_gives_the_same_bits_with_any_number_of_threads(monkeypatch, size):
    kernel, x, dy = pg.Kernel(LOOKUP, "X[N], At[K] -> [K]"), noise(size), noise(600_000)
    at = np.random.default_rng(0).integers(0, size, dy.size)
    results = []
    for threads in (1, 2, 5):
        monkeypatch.setattr(pool, "thread_count", lambda threads=threads: threads)
        results.append(pg.grad(kernel)(x, at, dy=dy).numpy())
    assert results[0].tobytes() == results[1].tobytes() == results[2].tobytes()
    np.testing.assert_allclose(results[0], np.bincount(at, dy * 0.1, size), rtol=1e-4, atol=1e-5)


def test_a_weight_s_gradient_does_not_drown_in_rounding():
    kernel = pg.Kernel("void main() { setOutput(getXAtOutCoords() * getW()); }", "X[N], W[]")
    gradient = pg.grad(kernel, 1)(np.full(3_000_000, 0.1, np.float32), 1.0)
    assert gradient.item() == pytest.approx(300_000, rel=1e-6)


@pytest.mark.parametrize("batch", [(), (0,), (1,), (37,), (50, 41)])
@pytest.mark.parametrize("length", [0, 1, 3, 70])
def test_batches_of_any_size(batch, length):
    kernel = pg.Kernel(
        "void main() { float s = 0.0; for (int c = 0; c < C; c++) s += getX(c) * getW(c);"
        "setOutput(s * s); }",
        "X[..., C], W[C] -> [...]",
    )
    x, w = noise(*batch, length, dtype=np.float64), noise(length, dtype=np.float64, seed=1)
    value, (by_x, by_w) = pg.value_and_grad(kernel, (0, 1))(x, w)
    np.testing.assert_allclose(value, (x @ w) ** 2)
    np.testing.assert_allclose(by_x, 2 * (x @ w)[..., None] * w)
    np.testing.assert_allclose(by_w, (2 * (x @ w)[..., None] * x).sum(tuple(range(len(batch)))))
