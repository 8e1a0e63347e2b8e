import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import playground as pg


def recorded(f, x, **options):
    with pg.Tape(**options) as tape:
        tape.watch(x)
        return tape, f(x)


def test_gradients_mirror_the_sources_and_unused_ones_are_zero():
    sources = {"a": pg.tensor(3), "rest": [pg.tensor([1, 1])]}
    tape, y = recorded(lambda s: s["a"] * s["a"], sources)
    gradients = tape.gradient(y, sources, output_gradients=10)
    assert gradients["a"].item() == 60
    assert gradients["rest"][0].numpy().tolist() == [0, 0]


def test_only_a_persistent_tape_gives_a_second_gradient():
    x = pg.tensor(3)
    tape, y = recorded(pg.square, x, persistent=True)
    assert tape.gradient(y, x).item() == tape.gradient(y, x).item() == 6
    tape, y = recorded(pg.square, x)
    tape.gradient(y, x)
    with pytest.raises(RuntimeError, match="persistent=True"):
        tape.gradient(y, x)


def test_gradient_by_an_intermediate():
    x = pg.tensor(3)
    tape, (middle, y) = recorded(lambda x: (m := x * 2, m * m), x)
    assert [each.item() for each in tape.gradient(y, [middle, x])] == [12, 24]


def test_mistakes_that_would_give_a_wrong_gradient_are_errors():
    x = pg.tensor([1, 2])
    tape, y = recorded(pg.square, x)
    with pytest.raises(ValueError, match="not watched"):
        tape.gradient(y, pg.tensor([1, 2]))
    with pytest.raises(ValueError, match="outside the tape's `with` block"):
        tape.gradient(pg.sum(y), x)
    with pytest.raises(ValueError, match=r"dy has shape \(3,\)"):
        tape.gradient(y, x, [1, 1, 1])
    with pytest.raises(TypeError, match="integer"):
        pg.grad(pg.square)(np.int32([1]))
    assert tape.gradient(y, x).numpy().tolist() == [2, 4]


@pytest.mark.parametrize("escape", [np.asarray, np.sin, math.sin, lambda x: pg.tensor([x, x])])
def test_a_recorded_tensor_cannot_slip_out_of_the_tape(escape):
    with pytest.raises(TypeError, match="a tape is recording"):
        pg.grad(lambda x: x * escape(x))(2.0)


def test_ops_that_a_tape_missed_are_errors_where_it_can_tell():
    x = pg.tensor([1, 2])
    early, constant = x * x, pg.tensor(5)
    with pg.Tape() as tape:
        x * x
        with pytest.raises(RuntimeError, match="before its first use"):
            tape.watch(x)
        with pytest.raises(RuntimeError, match="recording already"):
            tape.__enter__()
    tape, _ = recorded(pg.square, x)
    with pytest.raises(ValueError, match="outside the tape's `with` block"):
        tape.gradient(early, x)
    assert tape.gradient(constant, x).numpy().tolist() == [0, 0]


def test_comparisons_are_element_wise_and_make_masks():
    def f(x):
        return x * (x == 2) + 10 * x * (x > 2) + 100 * x * (x <= 1) * (x != 0)

    assert pg.grad(f)([0, 1, 2, 3]).numpy().tolist() == [0, 100, 1, 10]


def test_numpy_and_item_detach_on_purpose():
    assert pg.grad(lambda x: x * x.numpy() * x.item())(3.0).item() == 9


def test_one_tensor_in_two_roles():
    x = pg.tensor(3)
    assert pg.grad(lambda y: y * x)(x).item() == 3
    assert [each.item() for each in pg.grad(lambda a, b: a * b * b, (0, 1))(x, x)] == [9, 18]


def test_higher_derivatives_and_nesting():
    assert pg.grad(pg.grad(pg.grad(lambda x: x**4)))(2.0).item() == 48
    assert pg.grad(lambda x: x * pg.grad(lambda y: x + y)(1.0))(1.0).item() == 1


def test_a_gradient_has_its_source_s_dtype():
    assert pg.grad(lambda x: x * np.float64([2]))([1]).dtype == np.float32


def test_tapes_are_per_thread():
    with ThreadPoolExecutor() as threads:
        assert pg.grad(lambda x: x * threads.submit(float, x).result())(3.0).item() == 3


@pg.custom_grad
def product(a, b, scale=1):
    return a * b * scale, lambda dy: (dy * b * scale, dy * a * scale)


def test_custom_grad():
    assert pg.grad(lambda x: product(x, x))(3.0).item() == 6
    assert pg.check_gradients(product, [[1], [2]], [3, 4, 5], kwargs={"scale": 2}).ok


def test_the_custom_rule_replaces_the_real_one():
    straight_through = pg.custom_grad(lambda x: (x * x, lambda dy: dy))
    assert pg.grad(straight_through)(5.0).item() == 1


def test_a_custom_grad_that_closes_over_a_watched_tensor():
    def f(x, w):
        return pg.custom_grad(lambda x: (x * w, lambda dy: dy * w))(x)

    assert pg.grad(f, 0)(2.0, 3.0).item() == 3
    with pytest.raises(ValueError, match="not one of its positional arguments"):
        pg.grad(f, 1)(2.0, 3.0)
    with pytest.raises(ValueError, match="not one of its positional arguments"):
        pg.grad(lambda w: product(w, w, scale=w))(2.0)


@pytest.mark.parametrize(
    ("returned", "message"),
    [
        (lambda x: x, r"must return \(value, rule\)"),
        (lambda x: (x, lambda dy: None), "returned nothing"),
        (lambda x: (x, lambda dy: (dy, dy)), "but returned 2"),
        (lambda x: (x, lambda dy: pg.sum(dy)), r"has shape \(\), but that has shape \(2,\)"),
        (lambda x: (x, lambda dy: dy * np.ones((2, 2))), r"has shape \(2, 2\)"),
    ],
)
def test_bad_custom_rules(returned, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pg.grad(pg.custom_grad(returned))([1, 2])
