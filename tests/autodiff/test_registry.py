import numpy as np
import pytest

import playground as pg
from support import elementwise


def gradient(f, registry, *values):
    sources = [pg.Variable(each) for each in values]
    with pg.Tape(registry=registry) as tape:
        y = f(*sources)
    return [each.numpy().tolist() for each in tape.gradient(y, sources)]


def with_rule(name, rule):
    registry = pg.GradientRegistry()
    registry.register(name, rule)
    return registry


@pytest.mark.parametrize("wrapped", [lambda f: f, pg.function], ids=["eager", "traced"])
def test_a_tape_uses_only_its_registry_s_rules(wrapped):
    registry, add = with_rule("add", lambda dy, _, x, y: (dy * 7, None)), wrapped(pg.add)
    for _ in range(2):
        assert gradient(add, registry, 1, [1, 2]) == [14, [0, 0]]
    assert gradient(add, None, 1, [1, 2]) == [2, [1, 1]]
    with pytest.raises(LookupError, match="no gradient rule for exp"):
        gradient(wrapped(pg.exp), registry, 1)


def test_a_rule_gets_the_result_and_the_attributes():
    def rule(dy, result, x, axis, keepdims):
        return pg.full_like(x, result + 10 * axis[0] + 100 * keepdims)

    found = gradient(lambda x: pg.sum(x, axis=-1, keepdims=True), with_rule("sum", rule), [[1, 2]])
    assert found == [[[113, 113]]]


def test_the_default_is_a_copy():
    registry = pg.GradientRegistry.default()
    with pytest.raises(ValueError, match=r"round has a rule already.*replace=True"):
        registry.register("round", lambda dy, *_: dy)
    registry.register("round", lambda dy, *_: dy, replace=True)
    assert gradient(lambda x: 3 * pg.round(x), registry, 0.2) == [3]
    assert gradient(lambda x: 3 * pg.round(x), pg.GradientRegistry.default(), 0.2) == [0]


def test_kernels_and_custom_gradients_bring_their_own_rules():
    def add(x):
        return x * 2, lambda dy: dy * 2

    for op in (pg.custom_grad(add), elementwise("2.0 * x", "2.0 * dy")):
        assert gradient(op, with_rule("add", lambda *_: [None, None]), [1]) == [[2]]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mean", "it is made of divide, sum"),
        ("conv2d", "it is made of .*matmul, pad.*windows"),
        ("less", "no gradient flows through less"),
        ("Add", "no op named 'Add'; did you mean 'add'"),
        (pg.add, "by its name"),
    ],
)
def test_only_a_primitive_takes_a_rule(name, message):
    with pytest.raises((ValueError, TypeError), match=message):
        with_rule(name, lambda *_: None)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (lambda dy, *_: None, "rule of multiply returned nothing"),
        (lambda dy, *_: dy, "rule of multiply .* 2 inputs, but returned 1: input 1 has none"),
        (lambda dy, *_: [dy] * 3, "rule of multiply .* 2 inputs, but returned 3"),
        (lambda dy, *_: [dy, dy[0]], r"input 1 of multiply has shape \(\), .* shape \(2,\)"),
        (lambda dy, *_: [np.ones((3, 2)), dy], r"input 0 of multiply has shape \(3, 2\)"),
        (lambda dy, *_: [dy, "dy"], "input 1 of multiply is not a tensor"),
    ],
)
def test_a_bad_rule_is_named(rule, message):
    with pytest.raises((ValueError, TypeError), match=message):
        gradient(pg.multiply, with_rule("multiply", rule), [1, 2], [3, 4])


def test_only_broadcasting_is_summed_away():
    registry = with_rule("concat", lambda dy, *_, axis: [dy, dy])
    with pytest.raises(ValueError, match=r"input 0 of concat has shape \(2,\)"):
        gradient(lambda a, b: pg.concat([a, b]), registry, [1], [2])
