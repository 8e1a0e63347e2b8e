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
        found = iter(opaque("adjoint", adjoint, "no more").several(dy, a, b, wanted=wanted))
        return [next(found) if each else None for each in wanted]

    product = Op("product", lambda a, b: a * b, rule, selective=True)
    both = pg.function(pg.grad(product, (0, 1)))
    for a, b in ([2, 3], [4, 5]):
        assert [each.item() for each in both(pg.tensor(a), pg.tensor(b))] == [b, a]
    assert pg.grad(product, 1)(pg.tensor(2), 3).item() == 2
    assert runs == [(True, True), (True, True), (False, True)]
    with pytest.raises(ValueError, match="no more"):
        pg.grad(lambda a: both(a, pg.tensor(1))[1])(2)
