"""Every op against NumPy or the oracle, and through the checker."""

import itertools

import numpy as np
import pytest

import playground as pg
from ops.table import (
    BINARY,
    CASES,
    DATA_DEPENDENT,
    DIFFERENTIABLE,
    GIVE_SEVERAL,
    NOT_IN_THE_TABLE,
    UNARY,
    each,
    float_positions,
    in_dtype,
    is_differentiable,
    values,
)
from playground.ops import catalog
from playground.testing import assert_close

SPECIAL = [-np.inf, -1e30, -2.5, -1, -0.0, 0, 0.5, 1, 2, 1e30, np.inf, np.nan]


def assert_as_expected(case, inputs):
    with np.errstate(all="ignore"):
        expected = np.asarray(case.expected(*inputs))
    result = case.call(*map(pg.tensor, inputs))
    assert result.dtype == expected.dtype
    assert_close(result, expected)
    return result


def test_the_table_has_every_op():
    assert {case.name for case in CASES} - {"index"} == catalog.FUNCTIONS.keys() - NOT_IN_THE_TABLE
    assert catalog.FUNCTIONS.keys() <= set(pg.__all__)


@each(CASES)
def test_values(case, device):
    for dtype in (np.float32, np.float64):
        assert assert_as_expected(case, in_dtype(case.inputs, dtype)).device == device


@each(DIFFERENTIABLE)
@pytest.mark.sweep
def test_first_and_second_derivatives(case):
    pg.check_gradients(case.call, *case.inputs, order=2).raise_for_failures()


@each([case for case in DIFFERENTIABLE if case not in DATA_DEPENDENT])
def test_a_traced_call_on_any_device_gives_the_eager_gradients(case, device):
    def differentiated(f, inputs):
        return pg.grad(lambda *xs: pg.sin(f(*xs)), float_positions(case))(*map(pg.tensor, inputs))

    inputs = in_dtype(case.inputs, np.float32)
    with pg.device("cpu"):
        expected = differentiated(case.call, inputs)
    inside = pg.function(case.call)
    around = pg.function(lambda *xs: differentiated(case.call, xs))
    others = [-np.flip(x) if x.dtype.kind == "f" else ~x for x in inputs]
    for traced in (lambda *xs: differentiated(inside, xs), around):
        traced(*map(np.asarray, others))
        for got, wanted in zip(traced(*inputs), expected, strict=True):
            assert (got.dtype, got.device) == (np.float32, device)
            assert_close(got, wanted)


@each(UNARY + BINARY)
def test_outside_the_domain_and_at_its_ends(case, device):
    grids = np.meshgrid(*[SPECIAL] * len(case.inputs))
    for dtype in (np.float32, np.float64):
        assert_as_expected(case, in_dtype(grids, dtype))


@each(UNARY + BINARY)
def test_element_wise_ops_on_scalars_and_empty_tensors(case):
    for part in (lambda x: np.asarray(x.flat[0]), lambda x: x[:0, ..., :1][..., None, :0]):
        inputs = [part(case.inputs[0])] * len(case.inputs)
        assert_as_expected(case, inputs)
        if is_differentiable(case):
            assert pg.grad(case.call)(*inputs).shape == inputs[0].shape


@each(UNARY + BINARY)
def test_element_wise_ops_on_integers_and_bools(case):
    for dtype in (np.bool_, np.int32, np.int64):
        inputs = [np.array([1, 2, 3], dtype)] * len(case.inputs)
        result = case.call(*inputs)
        assert result.dtype in (np.bool_, np.float32, np.result_type(dtype, np.int32))
        with np.errstate(all="ignore"):
            expected = case.expected(*[x.astype(np.float32) for x in inputs])
        assert_close(result.numpy().astype(np.float32), expected.astype(np.float32))


@pytest.mark.parametrize("name", ["sum", "mean", "prod", "var", "std", "any", "all", "logsumexp"])
def test_reductions_of_scalars_and_empty_tensors(name):
    of_nothing = {"sum": 0, "prod": 1, "any": 0, "all": 1, "logsumexp": -np.inf}.get(name, np.nan)
    of_two = {"var": 0, "std": 0, "any": 1, "all": 1}.get(name, 2)
    op = getattr(pg, name)
    assert op(2.0).item() == of_two
    np.testing.assert_array_equal(op(values(2, 0), axis=1), [of_nothing] * 2)
    assert op(values(2, 0), axis=0).shape == (0,)
    if name not in ("any", "all"):
        assert pg.grad(op)(values(2, 0), axis=1).shape == (2, 0)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0), (0, 2)], ids=str)
def test_other_ops_on_scalars_and_empty_tensors(shape, device):
    for op in (
        pg.softmax,
        pg.log_softmax,
        pg.transpose,
        pg.flip,
        pg.squeeze,
        pg.expand_dims,
        lambda x: pg.cumulative_sum(x, axis=-1),
        lambda x: pg.pad(x, 1),
        lambda x: pg.stack([x, x]),
        lambda x: pg.clip(x, 0, 1),
        lambda x: x[..., None],
        lambda x: x[x > 0],
        lambda x: pg.max(x[None], axis=0),
    ):
        assert pg.grad(op)(values(*shape)).shape == shape


def test_a_composite_lists_the_primitives_that_it_uses():
    reached = set()
    for name, cases in itertools.groupby(DIFFERENTIABLE, lambda case: case.name):
        registry = pg.GradientRegistry()
        joining = catalog.primitives_of("concat") if name in GIVE_SEVERAL else []
        for part in {"astype", *joining, *catalog.primitives_of(name)}:
            registry.register(part, catalog.PRIMITIVES[part].rule)
            reached.add(part)
        for case in cases:
            inputs = list(map(pg.tensor, case.inputs))
            sources = [inputs[at] for at in float_positions(case)]
            with pg.Tape(registry=registry) as tape:
                tape.watch(sources)
                result = case.call(*inputs)
            tape.gradient(result, sources)  # raises for a primitive that is not listed
    only_in_rules = {"scatter", "overlap_add"}
    assert reached | only_in_rules == {name for name, op in catalog.PRIMITIVES.items() if op.rule}
