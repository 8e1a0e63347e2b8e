"""What `Op` offers to code outside the built-in ops, such as kernels."""

import pytest

import playground as pg
from playground.eager.op import Op, opaque


def test_one_run_gives_the_gradients_that_are_wanted():
    runs = []

    def adjoint(dy, a, b, wanted):
        runs.append(wanted)
        return [dy * other for other, is_wanted in zip((b, a), wanted, strict=True) if is_wanted]

    def rule(dy, _, a, b, wanted):
        op = opaque("adjoint", adjoint, "no more", has_several=True)
        found = iter(op.several(dy, a, b, wanted=wanted))
        return [next(found) if each else None for each in wanted]

    product = Op("product", lambda a, b: a * b, rule, selective=True)
    both = pg.function(pg.grad(product, (0, 1)))
    for a, b in ([2, 3], [4, 5]):
        assert [each.item() for each in both(pg.tensor(a), pg.tensor(b))] == [b, a]
    assert pg.grad(product, 1)(pg.tensor(2), 3).item() == 2
    assert runs == [(True, True), (True, True), (False, True)]
    with pytest.raises(ValueError, match="no more"):
        pg.grad(lambda a: both(a, pg.tensor(1))[1])(2)


def spread(calls):
    """The index of the largest element, the squares and the sum of x."""

    def rule(dys, results, x, wanted):
        calls.append([each is not None for each in dys])
        assert wanted == (True,)
        assert len(results) == 3
        _, of_squares, of_sum = (0 if each is None else each for each in dys)
        return [2 * x * of_squares + of_sum]

    op = Op(
        "spread", lambda x: (x.argmax(), x * x, x.sum()), rule, selective=True, has_several=True
    )
    return op.several


@pytest.mark.parametrize("wrapped", [lambda f: f, pg.function])
def test_several_results_share_one_call_of_the_rule(wrapped):
    calls = []
    f = wrapped(spread(calls))

    def both(x):
        index, squares, total = f(x)
        return squares[index] * pg.astype(index, x.dtype) + total

    for _ in range(2):
        assert pg.grad(both)([1, 2, 4]).numpy().tolist() == [1, 1, 17]
    assert pg.grad(lambda x: f(x)[2])([1, 2]).numpy().tolist() == [1, 1]
    assert pg.grad(lambda x: pg.astype(f(x)[0], x.dtype))([1, 2]).numpy().tolist() == [0, 0]
    assert calls == [[False, True, True]] * 2 + [[False, False, True]]
    assert pg.grad(pg.grad(both))([1, 2, 4]).numpy().tolist() == [0, 0, 4]
