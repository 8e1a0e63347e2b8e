"""A traced function refuses a shape that depends on values which can change."""

import pytest

import playground as pg

OPS = {
    "nonzero": lambda x: pg.nonzero(x)[0],
    "unique_values": pg.unique_values,
    "unique_all": lambda x: pg.unique_all(x).indices,
    "unique_counts": lambda x: pg.unique_counts(x).counts,
    "unique_inverse": lambda x: pg.unique_inverse(x).inverse_indices,
    "repeat": lambda counts: pg.repeat([5, 6, 7], counts),
}
each_op = pytest.mark.parametrize("op", OPS.values(), ids=OPS)


@each_op
def test_an_argument_or_a_variable_is_refused(op, device):
    x = pg.asarray([2, 0, 2])
    variable = pg.Variable(x)
    for f in (op, lambda x: op(x + 1), lambda _: op(variable)):
        with pytest.raises(TypeError, match=r"inside pg.function .* shape would depend"):
            pg.function(f)(x)


@each_op
def test_a_constant_is_taken_and_followed_when_it_is_replaced(op, device):
    f = pg.function(lambda scale: scale * op(constant))
    for data in ([2, 0, 2], [1, 2, 3]):
        constant = pg.asarray(data)
        for scale in (1, 3):
            assert f(pg.tensor(scale)).numpy().tolist() == (scale * op(constant)).numpy().tolist()


def test_indices_that_decide_no_shape_are_taken_at_each_call(device):
    def f(x, at):
        order = pg.argsort(x, descending=True)
        found = pg.take(x, at), pg.searchsorted(pg.sort(x), 2), pg.isin(at, order[:1])
        return pg.concat([*found, pg.repeat(x, [0, 2, 1])], axis=None)

    traced = pg.function(f)
    for x, at in [([3, 1, 2], [0, 0]), ([0, 1, 5], [2, 1])]:
        inputs = pg.tensor(x), pg.asarray(at)
        assert traced(*inputs).numpy().tolist() == f(*inputs).numpy().tolist()
