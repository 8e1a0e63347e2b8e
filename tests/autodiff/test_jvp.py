"""Forward mode. `ops/test_derivatives.py` holds each op to it."""

import itertools
import weakref
from collections import namedtuple
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import playground as pg
from playground.eager.op import Op, opaque
from playground.testing import assert_close
from support import noise


def forward(f):
    return lambda x: pg.jvp(f, (x,), (pg.ones_like(x),))[1]


def taped(f):
    def derivative(x):
        x = +pg.tensor(x)
        with pg.Tape() as tape:
            tape.watch(x)
            y = f(x)
        return tape.gradient(y, x)

    return derivative


def traced(f):
    return pg.function(forward(f))


def through_a_trace(f):
    return forward(pg.function(f))


def in_another_thread(f, x):
    with ThreadPoolExecutor(1) as threads:
        return threads.submit(f, x).result()


MODES = [forward, pg.grad, taped, traced, through_a_trace]


def test_a_value_and_its_tangent():
    value, tangent = pg.jvp(pg.multiply, ([1, 2], 3), ([10, 0], 100))
    assert (value.numpy().tolist(), tangent.numpy().tolist()) == ([3, 6], [130, 200])


def test_nests_integers_and_what_is_held_still():
    pair = namedtuple("pair", "scaled best")

    def f(weights, ids, axis):
        scaled = weights["w"][ids] * weights["b"][0] * weights["b"][1]
        return {"pair": pair(scaled, pg.argmax(scaled, axis=axis)), "rest": [pg.ones(2), None]}

    weights, moves = {"w": [1, 2], "b": [pg.tensor(3), pg.tensor(1)]}, {"b": [2, None], "w": [1, 0]}
    value, tangent = pg.jvp(f, (weights, np.int32([1, 0]), 0), (moves, None, None))
    assert value["pair"].best.item() == 0
    assert tangent["pair"].scaled.numpy().tolist() == [4, 5]
    assert tangent["pair"].best is tangent["rest"][1] is None
    assert tangent["rest"][0].numpy().tolist() == [0, 0]


def test_a_tangent_has_its_value_s_shape_and_dtype():
    def f(x):
        return x + pg.zeros((2, 3), dtype="float64"), x

    wide, same = pg.jvp(f, (pg.tensor(1),), (np.float64(2),))[1]
    assert (wide.shape, wide.dtype, same.dtype) == ((2, 3), np.float64, np.float32)


@pytest.mark.parametrize(
    ("f", "primals", "tangents", "message"),
    [
        (pg.sin, pg.ones(1), pg.ones(1), r"as in jvp\(f, \(x,\), \(v,\)\)"),
        (pg.add, (1, 2), (1,), "each of its 2 primals, but got 1"),
        (pg.sin, ([1, 2],), (1,), r"tangent 0 has shape \(\), but primal 0 has shape \(2,\)"),
        (pg.add, (1, np.int32(1)), (1, 0), "primal 1 is int32.* must be None"),
        (len, ({"a": 1},), ({"b": 1},), "tangent 0 must be nested like primal 0"),
        (lambda x: x.item(), (1,), (1,), "returned a float"),
        (np.sin, (1,), (1,), "no tangent can pass through NumPy"),
        (lambda x: x * float(x), (1,), (1,), "no tangent can pass through NumPy"),
    ],
)
def test_mistakes(f, primals, tangents, message):
    with pytest.raises((TypeError, ValueError), match=message):
        pg.jvp(f, primals, tangents)
    assert forward(pg.square)(3).item() == 6


def test_constants_on_purpose():
    def f(x):
        return x * pg.stop_gradient(x) * x.item() * float(pg.floor(x))

    assert forward(f)(2).item() == 8


@pytest.mark.parametrize(("outer", "inner"), [*itertools.product(MODES, repeat=2)])
def test_no_perturbation_confusion(outer, inner):
    of_a_sum = outer(lambda x: x * inner(lambda y: x + y)(x))
    of_a_product = outer(lambda x: x * inner(lambda y: x * y * y)(x))
    for x in (3, 5):
        assert of_a_sum(pg.tensor(x)).item() == 1
        assert of_a_product(pg.tensor(x)).item() == 6 * x * x


@pytest.mark.parametrize("modes", [*itertools.product(MODES[:2] + MODES[-1:], repeat=3)])
def test_third_derivatives_in_any_order_of_modes(modes):
    f = lambda x: x * pg.sin(x) + pg.clip(x, -5, 5) ** 3  # noqa: E731
    for mode in modes:
        f = mode(f)
    for x in np.float64([[0, 1], [2, 0]]):
        assert_close(f(pg.tensor(x)), 6 - 3 * np.sin(x) - x * np.cos(x))


def test_a_tangent_can_be_differentiated_by_itself():
    def moved(v):
        return pg.jvp(pg.exp, (v,), (v,))[1]

    for mode in MODES:
        assert_close(mode(moved)(pg.tensor(1)), np.float32(2 * np.e))


def test_variables():
    w, seen = pg.Variable(3), pg.Variable(0)

    def f(x):
        seen.assign(x)
        return w * x * x

    with pg.Tape() as tape:
        slope = forward(f)(2)
    assert (slope.item(), tape.gradient(slope, w).item(), seen.item()) == (12, 4, 2)
    assert forward(lambda x: x * w)(w).item() == 3
    assert forward(lambda x: w)(2).item() == 0
    assert forward(lambda x: x * seen.assign(x).assign(7))(2).item() == 7
    for leaks in (lambda x: f(x) + seen, seen.assign, pg.Variable):
        with pytest.raises(ValueError, match="no gradient flows through an assignment"):
            forward(leaks)(2)


def test_an_opaque_op_raises_only_if_it_reaches_the_result():
    shut = opaque("shut", lambda x: x, "no way through")
    assert forward(lambda x: x * pg.stop_gradient(shut(x)) * (shut(x) > 0))(2).item() == 2
    for mode in MODES:
        with pytest.raises(ValueError, match="no way through"):
            forward(mode(lambda x: x * pg.sin(shut(x))))(pg.tensor(2))


def test_another_thread_is_noticed():
    with pytest.warns(UserWarning, match="another thread"):
        forward(lambda x: x + in_another_thread(pg.exp, 2 * x))(1)


def test_nothing_is_kept_for_later():
    made = []

    def rule(tangents, _, x):
        made.append(weakref.ref(tangent := 2 * tangents[0]))
        return tangent

    double = Op("double", lambda x: 2 * x, lambda dy, _, x: [2 * dy], tangent=rule)

    def f(x):
        for _ in range(10):
            x = double(x)
        assert [each() is not None for each in made] == [False] * 9 + [True]
        return x

    assert forward(f)(1).item() == 1024


@pytest.mark.parametrize("has_its_own", [False, True])
def test_an_op_with_several_results(has_its_own):
    def rule(dys, _, x, y):
        _, of_product, of_sum = (0 if each is None else each for each in dys)
        return [of_product * y + of_sum, of_product * x]

    def tangent(tangents, _, x, y):
        dx, dy = (pg.zeros_like(x) if each is None else each for each in tangents)
        return None, dx * y + x * dy, pg.sum(dx)

    op = Op(
        "several",
        lambda x, y: (x.argmax(), x * y, x.sum()),
        rule,
        has_several=True,
        tangent=tangent if has_its_own else None,
    )
    best, product, total = pg.jvp(lambda x: op.several(x, x), ([1, 2],), ([1, 10],))[1]
    assert (best, product.numpy().tolist(), total.item()) == (None, [2, 40], 11)


@pg.custom_grad
def affine(w, x, b):
    """Its value comes from NumPy, and its rule uses NumPy on all but dy."""
    return np.tanh(w.numpy() @ x.numpy() + b.numpy()), lambda dy: affine_rule(w, x, b, dy)


def affine_rule(w, x, b, dy):
    inner = dy * (1 - np.tanh(np.asarray(w @ x + b)) ** 2)
    return inner[:, None] * x, w.T @ inner, inner


def test_a_custom_rule_is_transposed():
    primals, tangents = ([noise(2, 3, seed=s), noise(3, seed=s), noise(seed=s)] for s in (1, 2))
    expected = pg.jvp(lambda w, x, b: pg.tanh(w @ x + b), primals, tangents)[1]
    assert_close(pg.jvp(affine, primals, tangents)[1], expected)


@pytest.mark.parametrize("mode", [forward, traced, through_a_trace])
def test_a_custom_rule_sees_its_own_call(mode):
    @pg.custom_grad
    def rounded_square(x):
        twice = 2 * x
        return pg.round(x * x), lambda dy: dy * twice

    slope = mode(rounded_square)
    assert [slope(pg.tensor(x)).item() for x in (1.5, 4, 0)] == [3, 8, 0]


def test_a_custom_rule_may_call_a_kernel():
    back = pg.Kernel("void main() { setOutput(getD() * cos(getX())); }", "X[], D[] -> []")
    sine = pg.custom_grad(lambda x, y: (pg.sin(x), lambda dy: (back(x, dy), pg.zeros_like(y))))
    assert_close(pg.jvp(sine, (1, 1), (2, 1))[1], np.float32(2 * np.cos(1)))


def test_a_custom_rule_may_call_a_custom_function():
    @pg.custom_grad
    def rolled(x, by=1):
        return np.roll(x, by), lambda dy: rolled(dy, by=-by)

    assert pg.jvp(rolled, ([0, 0, 0],), ([1, 2, 3],))[1].numpy().tolist() == [3, 1, 2]


@pytest.mark.parametrize(
    ("rule", "reason"),
    [
        (lambda dy: 2 * np.asarray(dy), "takes dy's values out"),
        (lambda dy: dy + dy.numpy(), "takes dy's values out"),
        (lambda dy: dy + pg.stop_gradient(dy), "passes dy through stop_gradient"),
        (lambda dy: pg.where(dy > 0, dy, 0), "passes dy through greater"),
        (lambda dy: pg.ones(2), "not linear"),
        (lambda dy: dy + 1, "not linear"),
        (lambda dy: pg.clip(dy, -100, 100), "not linear"),
        (lambda dy: dy / pg.sqrt(pg.sum(dy * dy)), "not linear"),
        (pg.abs, "not linear"),
        (lambda dy: in_another_thread(pg.negative, dy), "as in another thread"),
        (pg.round, "not linear"),
        (opaque("shut", lambda dy: dy, "no way through"), "no way through"),
    ],
)
def test_a_custom_rule_that_cannot_be_transposed(rule, reason):
    f = pg.custom_grad(lambda x: (2 * x, rule))
    for mode in (forward, through_a_trace):
        with pytest.raises(ValueError, match=f"linear function of dy.*{reason}"):
            mode(f)([1, 2])


def test_what_a_custom_rule_does_not_cover():
    square = pg.custom_grad(lambda x: (x * x, lambda dy: 2 * x.numpy() * dy))
    for outer, inner in itertools.product([forward, pg.grad], repeat=2):
        with pytest.raises(ValueError, match="no gradient of its own") as raised:
            outer(inner(square))(1)
        assert raised.type is ValueError
    with pytest.raises(ValueError, match=r"^<lambda> uses .* not one of its positional"):
        forward(lambda w: pg.custom_grad(lambda x: (x * w, lambda dy: dy * w))(w + 1))(1)
