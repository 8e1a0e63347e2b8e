import numpy as np
import pytest

import playground as pg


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


def test_a_custom_grad_that_closes_over_a_variable():
    w, x = pg.Variable(3), pg.tensor(2)
    scaled = pg.custom_grad(lambda x: (x * w, lambda dy: dy * w))
    with pg.Tape(persistent=True) as tape:
        tape.watch(x)
        y = scaled(x)
    with pytest.raises(ValueError, match="not one of its positional arguments"):
        tape.gradient(y, w)
    assert tape.gradient(y, x).item() == 3
    w.assign(5)
    with pytest.raises(ValueError, match="assigned since the call"):
        tape.gradient(y, x)


def test_a_variable_passed_by_position_keeps_the_value_of_the_call():
    a, b = pg.Variable(2), pg.Variable(3)
    with pg.Tape() as tape:
        y = product(a, b)
    b.assign(100)
    assert [each.item() for each in tape.gradient(y, [a, b])] == [3, 2]


@pytest.mark.parametrize(
    "smuggled",
    [
        lambda w: pg.custom_grad(lambda x: (w, lambda dy: [None]))(pg.ones(())),
        lambda w: pg.custom_grad(lambda x: (np.sin(2 * w), lambda dy: [None]))(pg.ones(())),
        lambda w: pg.custom_grad(lambda x: (x * w, lambda dy: dy))(w),
        lambda w: pg.custom_grad(lambda xs: (xs[0] * 2, lambda dy: [None]))([w]),
        lambda w: pg.custom_grad(lambda x: (product(x, w), lambda dy: dy))(pg.ones(())),
    ],
    ids=["as the value", "through NumPy", "and as an argument", "in a list", "nested"],
)
def test_a_watched_tensor_cannot_be_smuggled_in(smuggled):
    with pytest.raises(ValueError, match="not one of its positional arguments"):
        pg.grad(smuggled)(2.0)


def test_a_closure_that_is_a_constant_on_purpose():
    def f(x):
        return pg.custom_grad(lambda y: (y * pg.stop_gradient(x) * (x > 0), lambda dy: dy))(x)

    assert pg.grad(f)(2.0).item() == 1


def test_a_tensor_that_leaks_out_has_no_gradient():
    leaked = []

    @pg.custom_grad
    def leaky(x):
        leaked.append(x * x)
        return x * 2, lambda dy: dy * 2

    with pytest.raises(ValueError, match="from inside leaky"):
        pg.grad(lambda x: leaky(x) + leaked[-1])(3.0)
    assert pg.grad(lambda x: leaky(x) + pg.stop_gradient(leaked[-1]))(3.0).item() == 2


def test_numpy_inside_gives_a_first_derivative_but_no_second():
    sine = pg.custom_grad(lambda x: (np.sin(x), lambda dy: np.asarray(dy) * np.cos(x)))
    assert pg.check_gradients(sine, [1, 2]).ok
    with pytest.raises(ValueError, match="no gradient of its own"):
        pg.grad(pg.grad(sine))(1.0)
