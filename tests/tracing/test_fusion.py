"""Fused graphs give what eager code gives. Most tests make every size worth fusing."""

import os
import random
import sys

import numpy as np
import pytest

import playground as pg
from ops.stand_in import new_cupy
from playground.kernel import cache
from playground.ops.elementwise import ELEMENTWISE
from playground.tracing.fusion import regions
from playground.tracing.fusion.running import FusedKernel
from support import noise

EDGES = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 1e-40, 1e-3, 100.0, -1e30, np.inf, -np.inf, np.nan]
FLOATS = [np.float32, np.float64]


@pytest.fixture
def any_size(monkeypatch):
    monkeypatch.setattr(regions, "LEAST_WORK", 2)


@pytest.fixture
def launches(monkeypatch):
    """Grows by one whenever a kernel is called."""
    seen, call = [], FusedKernel.__call__
    monkeypatch.setattr(FusedKernel, "__call__", lambda *args: seen.append(0) or call(*args))
    return seen


def traced(f, *inputs):
    """f under pg.function, past the first call, which runs eagerly."""
    function = pg.function(f)
    function.graph(*inputs)
    return function


def names(f, *inputs):
    return [node.op.name for node in pg.function(f).graph(*inputs).nodes]


def normal(*shape, **options):
    return pg.tensor(noise(*shape, **options))


def with_gradients(f, *inputs, **options):
    """The outputs, and then the gradients of the float ones, weighted, by each float input."""
    sources = [each for each in inputs if each.dtype.kind == "f"]
    with pg.Tape(**options) as tape:
        tape.watch(sources)
        outputs = f(*inputs)
    outputs = outputs if isinstance(outputs, list) else [outputs]
    targets = [each for each in outputs if each.dtype.kind == "f"]
    dys = [normal(*each.shape, dtype=each.dtype, seed=9) for each in targets]
    return outputs + tape.gradient(targets, sources, dys)


def assert_same(got, expected, rtol=0.0, atol=0.0):
    for ours, theirs in zip(got, expected, strict=True):
        ours, theirs = ours.numpy(), theirs.numpy()
        if rtol and ours.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol, atol, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
        zeros = (ours == 0) & (theirs == 0)
        np.testing.assert_array_equal(np.signbit(ours[zeros]), np.signbit(theirs[zeros]))


def assert_like_eager(f, *inputs, **tolerances):
    assert "fused" in names(f, *inputs)
    fused = traced(f, *inputs)
    assert_same(with_gradients(fused, *inputs), with_gradients(f, *inputs), **tolerances)


def gelu(x):
    return 0.5 * x * (1.0 + pg.tanh(0.7978845608 * (x + 0.044715 * x**3)))


def test_gelu_is_one_kernel_each_way(launches):
    x = normal(512, 512)
    fused = traced(gelu, x)
    assert names(gelu, x) == ["fused"]
    assert_same(with_gradients(fused, x), with_gradients(gelu, x), rtol=1e-5, atol=1e-5)
    assert len(launches) == 2
    large = [each for each in pg.function(pg.value_and_grad(gelu)).graph(x).nodes if each.fused]
    assert len(large) == 2


def test_fused_code_is_built_without_text_and_shares_the_kernels_cache(monkeypatch):
    monkeypatch.delattr(cache, "parse_unit")
    x = normal(1024, 512)
    traced(lambda x: pg.exp(x) * 0.25 + np.nan, x)(x)
    before = cache.compiled.cache_info()
    traced(lambda y: pg.exp(y) * 0.25 + np.nan, x)(x)
    after = cache.compiled.cache_info()
    assert (after.hits, after.misses) == (before.hits + 1, before.misses)


def test_small_tensors_and_lone_ops_are_not_compiled():
    assert "fused" not in names(gelu, normal(64, 64))
    assert names(lambda x: pg.stop_gradient(x) + 1, pg.ones(2**21)) == ["stop_gradient", "add"]


@pytest.mark.usefixtures("any_size")
class TestStructure:
    def test_the_graph_shows_what_was_fused(self):
        graph = pg.function(lambda x: pg.sum(pg.exp(x) * x)).graph(pg.ones(3))
        assert str(graph).splitlines()[1:5] == [
            "    v2: float32[3] = fused(v0):",
            "        v1: float32[3] = exp(v0)",
            "        v2: float32[3] = multiply(v1, v0)",
            "    v3: float32[] = sum(v2, axis=(0,), keepdims=False)",
        ]

    def test_a_value_that_another_kind_of_op_uses_is_computed_once(self):
        def f(x):
            h = x * x + 1
            return h / pg.sum(h) - 1

        assert names(f, normal(5)) == ["fused", "sum", "fused"]
        assert_like_eager(f, normal(5), rtol=1e-5)

    def test_a_smaller_operand_is_computed_at_its_own_size(self):
        def f(x, bias):
            return x * pg.exp(bias) + bias

        assert names(f, normal(4, 3), normal(3)) == ["exp", "fused"]
        assert_like_eager(f, normal(4, 3), normal(3), rtol=1e-5)

    def test_a_long_run_is_cut_into_kernels(self, monkeypatch):
        monkeypatch.setattr(regions, "MOST_OPS", 4)

        def f(x):
            for _ in range(6):
                x = x * 0.5 + 1
            return x

        assert names(f, normal(5)) == ["fused"] * 3
        assert_like_eager(f, normal(5))

    def test_a_rank_that_kernels_lack_stays_unfused(self):
        assert names(lambda x: x * x + x, pg.ones((2,) * 7)) == ["multiply", "add"]

    def test_tensors_on_a_gpu_stay_unfused(self, monkeypatch):
        monkeypatch.setitem(sys.modules, "cupy", new_cupy())
        assert names(lambda x: x * x + 1, pg.ones(3, device="cuda")) == ["multiply", "add"]

    @pytest.mark.parametrize(
        "view", [pg.transpose, lambda x: x[::-1, ::2], lambda x: pg.broadcast_to(x[:1], (5, 6))]
    )
    def test_views(self, view):
        assert_like_eager(lambda x: pg.square(view(x)) * 2 - 1, normal(4, 6))

    def test_integers_keep_their_exact_values(self):
        def f(n, x):
            return [n * n + 1, (n + 1) * x + x]

        n = pg.tensor(np.array([2**31 + 1, -7, 3]))
        assert_like_eager(f, n, normal(3), rtol=1e-6)

    def test_float64_from_nothing_but_bools_and_numbers(self):
        third = pg.tensor(1 / 3, np.float64)
        mask = pg.tensor([True, False])
        assert_like_eager(lambda mask: pg.where(mask, third, 2) * third, mask)

    def test_a_result_that_is_known_beforehand(self):
        never, third = pg.tensor(False), pg.tensor(1 / 3, np.float64)

        def f(x):
            mask = (x > 0) & never
            return [mask, pg.where(mask, x, third) * 2 + 1]

        x = normal(3, dtype=np.float64)
        assert_same(with_gradients(traced(f, x), x), with_gradients(f, x))

    def test_a_time_limit_is_not_for_ops(self):
        x = normal(1024, 1024)
        fused = traced(lambda x: x * x + x, x)
        with pg.time_limit(1e-9):
            assert_same([fused(x)], [x * x + x])


def _of_floats():
    arities = {op.name: f.__code__.co_argcount for op, f in ELEMENTWISE.items()}
    ops = {name: (getattr(pg, name), n) for name, n in arities.items() if "bitwise" not in name}
    powers = {f"x**{n}": (lambda x, n=n: x**n, 1) for n in (0, 1, 2, 3, 4, 0.5, -1)}
    return ops | powers | {"clip": (pg.clip, 3), "where": (pg.where, 3)}


OPS = _of_floats()
LEFT_TO_NUMPY = {
    *("floor_divide", "remainder", "copysign", "nextafter", "signbit", "hypot", "log10"),
    *("logaddexp", "pow", "x**0.5", "x**-1"),
}


@pytest.mark.usefixtures("any_size")
def test_every_op_is_fused_but_those_that_no_builtin_matches():
    def is_fused(op, arity):
        inputs = [normal(3, seed=seed) for seed in range(arity)]
        return names(lambda *xs: -pg.astype(op(*xs), np.float32), *inputs) == ["fused"]

    assert {name for name, each in OPS.items() if not is_fused(*each)} == LEFT_TO_NUMPY


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("name", OPS)
def test_each_op_at_its_edges(name, dtype):
    op, arity = OPS[name]
    inputs = [pg.tensor(each.copy()) for each in np.meshgrid(*[np.array(EDGES, dtype)] * arity)]

    def f(*operands):
        return -pg.astype(op(*(-each for each in operands)), dtype)

    fused, info = traced(f, *inputs), np.finfo(dtype)
    got, expected = with_gradients(fused, *inputs), with_gradients(f, *inputs)
    assert_same(got[:1], expected[:1], rtol=4 * info.eps, atol=4 * info.smallest_subnormal)
    # The rule of tanh is 1 - result ** 2, which keeps the result's absolute error.
    floor = info.eps if name == "tanh" else info.smallest_subnormal
    assert_same(got[1:], expected[1:], rtol=16 * info.eps, atol=4 * floor)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("dtype", FLOATS)
@pytest.mark.parametrize("number", [0.0, -0.0, 1.0, -1.0, 0.1, 1e-40, 3e38, -np.inf, np.nan])
def test_numbers_are_written_into_kernels_exactly(number, dtype):
    def f(x):
        choices = [x + number, number - x, x - number, x * number, x / number, number / x]
        choices += [pg.maximum(x, number), pg.minimum(number, x)]
        result = x
        for at, choice in enumerate(choices):
            result = pg.where(row == at, choice, result)
        return result

    row, x = pg.arange(8, dtype=dtype)[:, None], pg.tensor(np.array([EDGES] * 8, dtype))
    assert names(f, x).count("fused") == 1
    assert_same([traced(f, x)(x)], [f(x)])


@pytest.mark.usefixtures("any_size")
class TestTapes:
    def test_the_unchosen_side_of_where_gives_nan(self):
        x = pg.tensor([-1.0, 4.0])
        fused = traced(lambda x: pg.where(x > 0, pg.sqrt(x), 0), x)
        np.testing.assert_array_equal(pg.grad(fused)(x).numpy(), [np.nan, 0.25])

    def test_a_flat_rule_gives_no_gradient_rather_than_a_zero_one(self):
        def f(x):
            return pg.floor(root := pg.sqrt(x)) * 2 + 0 * pg.stop_gradient(pg.sum(root))

        x = pg.tensor([0.0, 4.0])
        assert "fused" in names(f, x)
        assert pg.grad(traced(f, x))(x).numpy().tolist() == [0, 0]

    def test_gradients_of_a_shared_value_are_added_before_its_rule(self):
        def f(x):
            root = pg.sqrt(x)
            return [root * 0 + 1, root * 2 + 1]

        x = pg.tensor([0.0, 4.0])
        assert names(f, x) == ["fused", "fused"]
        assert pg.grad(traced(f, x))(x).numpy().tolist() == [np.inf, 0.5]

    def test_one_output_by_another(self):
        def f(x):
            return (h := x * x + 1), h * h + x

        fused = traced(f, x := pg.tensor([1.0, 2.0]))
        with pg.Tape() as tape:
            tape.watch(x)
            h, y = fused(x)
        assert tape.gradient(y, h).numpy().tolist() == [4, 10]

    def test_an_input_that_is_only_compared_or_stopped_is_not_followed(self):
        x, y = normal(4), normal(4, seed=1)
        fused = traced(lambda x, y: pg.where(x > 0, y * pg.stop_gradient(x), y), x, y)
        with pg.Tape() as tape:
            tape.watch(x)
            assert np.asarray(fused(x, y)).shape == (4,)  # raises for a tensor that a tape follows

    def test_a_closed_over_scalar_can_be_watched(self):
        scale, x = pg.tensor(3.0), pg.tensor([1.0, 2.0])
        fused = traced(lambda x: x * scale * scale + x, x)
        assert pg.grad(fused)(x).numpy().tolist() == [10, 10]
        with pg.Tape() as tape:
            tape.watch(scale)
            y = fused(x)
        assert tape.gradient(y, scale).item() == 18

    def test_a_tensor_that_is_both_argument_and_closed_over(self):
        x = pg.tensor([1.0, 2.0])
        fused = traced(lambda y: x * y + y, x)
        with pg.Tape() as tape:
            tape.watch(x)
            y = fused(x)
        assert tape.gradient(y, x).numpy().tolist() == [3, 5]

    def test_a_scalar_variable_is_read_at_each_call(self):
        w, x = pg.Variable(2.0), pg.tensor([1.0, 2.0])
        fused = traced(lambda x: x * w * w + 1, x)
        for value in (2, 5):
            w.assign(value)
            with pg.Tape() as tape:
                y = fused(x)
            assert y.numpy().tolist() == [value**2 + 1, 2 * value**2 + 1]
            assert tape.gradient(y, w).item() == 6 * value

    def test_a_registry_s_rules_are_used(self):
        registry = pg.GradientRegistry.default()
        registry.register("tanh", lambda dy, result, x: [dy * 7], replace=True)
        fused = traced(gelu, x := normal(5))
        with_gradients(fused, x)
        assert_same(*(with_gradients(f, x, registry=registry) for f in (fused, gelu)))
        with pytest.raises(LookupError, match="no gradient rule for multiply"):
            with_gradients(fused, x, registry=pg.GradientRegistry())

    def test_higher_derivatives(self):
        def on_one_tape(f):
            with pg.Tape(persistent=True) as tape:
                tape.watch(x)
                first = tape.gradient(f(x), x)
            return tape.gradient(first, x)

        def third(f):
            return pg.grad(pg.grad(pg.grad(f)))

        fused = traced(gelu, x := normal(5, dtype=np.float64))
        got = [on_one_tape(fused), third(fused)(x), traced(third(gelu), x)(x)]
        got.append(pg.grad(traced(pg.grad(gelu), x))(x))
        expected = [on_one_tape(gelu), third(gelu)(x), third(gelu)(x), on_one_tape(gelu)]
        assert_same(got, expected, rtol=1e-10)

    def test_a_kernel_inside(self):
        kernel = pg.gallery.load("softmax")
        assert_like_eager(lambda x: kernel(x * x + 1) * x - 2, normal(3, 4), rtol=1e-5)

    def test_a_custom_rule_that_closes_over_fused_values(self):
        def f(x):
            outside = x * 3 + 1  # used by nothing but the rule

            @pg.custom_grad
            def cube(x):
                square = x * x
                return square * x, lambda dy: dy * square * outside

            return cube(x * 2 + 1) * x + 1

        fused = traced(f, normal(5))
        assert names(f, normal(5)).count("fused") == 3
        for x in (normal(5, seed=1), normal(5, seed=2)):
            assert_same(with_gradients(fused, x), with_gradients(f, x), rtol=1e-6)


EXACT = [pg.add, pg.subtract, pg.multiply, pg.divide, pg.maximum, pg.minimum, pg.floor_divide]
EXACT_UNARY = [pg.negative, pg.abs, pg.relu, pg.sqrt, pg.square, pg.round, pg.stop_gradient]
SMOOTH = [pg.add, pg.subtract, pg.multiply, pg.hypot, pg.logaddexp]
SMOOTH_UNARY = [pg.tanh, pg.sin, pg.sigmoid, pg.atan, lambda x: x**2, lambda x: pg.exp(-x * x)]


def random_function(seed, is_exact):
    """Exact ops round as NumPy does, so they can be tried at kinks, with NaN and infinities."""
    binary, unary = (EXACT, EXACT_UNARY) if is_exact else (SMOOTH, SMOOTH_UNARY)

    def f(mask, count, *floats):
        choose, values = random.Random(seed), list(floats)

        def some():
            return choose.choice(values[-2:] if choose.random() < 0.6 else values)

        def condition():
            return choose.choice([mask, ~mask | (some() < 0.5), (some() >= some()) ^ mask])

        steps = {
            lambda: choose.choice(binary)(some(), some()): 8,
            lambda: choose.choice(binary)(some(), choose.choice([0, 2, -0.75, count * 2])): 3,
            lambda: choose.choice(unary)(some()): 5,
            lambda: pg.where(condition(), some(), some()): 2,
            lambda: some() * condition(): 1,
            lambda: pg.clip(some(), some(), 1): is_exact,
            lambda: pg.sum(some() + floats[0], axis=-1, keepdims=True): 1,
        }
        for _ in range(choose.randint(4, 16)):
            values.append(choose.choices([*steps], [*steps.values()])[0]())
        return [values[-1] * floats[0] + 1, *choose.sample(values[len(floats) :], 2)]

    return f


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("seed", range(int(os.environ.get("RANDOM_GRAPHS", "24"))))
def test_random_graphs(seed):
    generator, is_exact = np.random.default_rng(seed), seed % 3 != 0
    pool = [0, 0, 1, -1, 0.5, 0.5, 2, -2.5, 3, 0.1, 0.7, -1.3, np.inf, np.nan]

    def inputs():
        floats = [
            generator.choice(pool, shape) if is_exact else generator.standard_normal(shape)
            for shape in [(5, 7), (5, 7), (7,), (5, 1), ()]
        ]
        narrow = {0: 0, 1: 5, 2: 2}[seed % 3]  # how many are float32
        floats = [np.asarray(x, FLOATS[at >= narrow]) for at, x in enumerate(floats)]
        others = [generator.random((5, 7)) < 0.5, generator.integers(-2, 3, 7)]
        return [pg.tensor(each) for each in others + floats]

    f = random_function(seed, is_exact)
    fused = traced(f, *inputs())
    assert "fused" in names(f, *inputs())
    # Only the order in which a gradient's terms are added up may differ.
    close = {"rtol": 1e-4, "atol": 1e-4} if is_exact else {"rtol": 1e-9, "atol": 1e-9}
    for given in (inputs(), inputs()):
        expected = with_gradients(f, *given)
        assert_same(fused(*given), expected[:3], **({} if is_exact else close))
        assert_same(with_gradients(fused, *given), expected, **close)
