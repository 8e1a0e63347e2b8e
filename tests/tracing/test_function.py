import gc
import weakref
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest

import playground as pg
from playground.tracing.function import GRAPHS_KEPT
from support import SQUARE_AND_ADD, elementwise


def counted(f):
    """f under `function`, and a list with an item for each time that it was traced."""
    traces = []

    def noted(*args, **kwargs):
        traces.append(None)
        return f(*args, **kwargs)

    return pg.function(noted), traces


def listed(tensor):
    return tensor.numpy().tolist()


def test_it_traces_once_per_shapes_and_dtypes():
    f, traces = counted(pg.square)
    for x in (pg.tensor([1]), np.float32([2]), np.float64([3]), pg.tensor([4, 5]), pg.tensor([6])):
        assert listed(f(x)) == listed(pg.square(x))
    assert len(traces) == 3


def test_a_counter_of_traces_does_not_itself_cause_one():
    count = 0

    @pg.function
    def f(x):
        nonlocal count
        count += 1
        return x

    for size in (1, 2, 1, 2):
        f(pg.ones(size))
    assert count == 2


def test_the_cache_is_bounded_and_drops_the_longest_unused():
    f, traces = counted(pg.square)
    for size in range(1, GRAPHS_KEPT + 1):
        f(pg.ones(0))
        f(pg.ones(size))
    traces.clear()
    f(pg.ones(0))
    assert not traces
    f(pg.ones(1))
    assert traces


def test_a_graph_keeps_no_input_and_no_intermediate_alive():
    seen = []

    @pg.function
    def f(x):
        y = elementwise("x")(x * 2)
        seen.extend(weakref.ref(each._array) for each in (x, y))
        return y + 1

    f(pg.ones(3))
    gc.collect()
    assert [each() for each in seen] == [None, None]


def test_python_values_are_constants_that_trace_again():
    f, traces = counted(lambda x, by=1, axis=None: pg.sum(x / by, axis=axis))
    x = pg.ones((1, 2))
    found = [f(x, 2), f(x, 4), f(x, by=2, axis=0), f(x, axis=0, by=2), f(x, 0.0), f(x, -0.0)]
    assert list(map(listed, found)) == [1, 0.5, [0.5, 0.5], [0.5, 0.5], np.inf, -np.inf]
    assert len(traces) == 5
    add = pg.function(lambda number: pg.ones(1, dtype="int32") + number)
    assert [add(each).dtype for each in (1, 1.0)] == [np.int32, np.float32]


def test_nests_in_and_out():
    f, traces = counted(
        lambda p, *, k: {"sum": p["a"] + p["b"][0] * k, "rest": (None, "x", p["a"])}
    )
    for a in (1, 2):
        found = f({"a": pg.tensor(a), "b": [pg.tensor(10)]}, k=pg.tensor(a))
        assert (found["sum"].item(), found["rest"][:2]) == (11 * a, (None, "x"))
        assert found["rest"][2].item() == a
    assert len(traces) == 1
    with pytest.raises(TypeError, match="returned a set"):
        pg.function(lambda x: {x})(pg.tensor(1))


def test_the_same_tensor_twice():
    def by_first(a, b):
        with pg.Tape() as tape:
            tape.watch(a)
            y = a * b
        return tape.gradient(y, a)

    x, y, traced = pg.tensor(3), pg.tensor(5), pg.function(by_first)
    for pair in [(x, x), (x, y), (y, y), (y, x)]:
        assert traced(*pair).item() == by_first(*pair).item()


def test_variables_are_read_and_assigned_at_each_call():
    v, other = pg.Variable(1), pg.Variable(10)
    step, traces = counted(lambda v, x: (v * 1, v.assign(v + x)))
    found = [[each.item() for each in step(v, pg.tensor(x))] for x in (1, 2)]
    v.assign(0)
    assert found == [[1, 2], [2, 4]]
    assert [step(each, pg.tensor(1))[1].item() for each in (v, other)] == [1, 11]
    assert len(traces) == 2
    with pytest.raises(RuntimeError, match="make it outside"):
        pg.function(pg.Variable)(1)


def test_a_tape_outside_sees_variables_and_assignments_inside():
    v = pg.Variable(3)
    f, store = pg.function(lambda x: v * v * x), pg.function(lambda x: v.assign(x).shape)
    f(pg.tensor(0))
    with pg.Tape() as tape:
        y = f(pg.tensor(2))
    assert tape.gradient(y, v).item() == 12
    for _ in range(2):
        with pytest.raises(ValueError, match="through an assignment"):
            pg.grad(lambda x: (store(x), v * 2)[1])(1.0)


def test_random_numbers_are_those_of_eager_mode():
    def noisy(x):
        return x + pg.random.normal(2) * pg.random.uniform()

    def reseeding(x):
        pg.random.seed(5)
        return noisy(x)

    def three_calls(f):
        pg.random.seed(0)
        return [listed(f(pg.tensor(1))) for _ in range(3)]

    first, second, _ = three_calls(noisy)
    assert first != second
    for f in (noisy, reseeding):
        assert three_calls(pg.function(f)) == three_calls(f)


@pytest.mark.parametrize(
    "use", [bool, float, int, np.asarray, pg.Tensor.item, pg.Tensor.numpy, lambda x: max(x, 0)]
)
def test_the_value_of_a_traced_tensor_is_a_clear_error(use):
    v = pg.Variable(1)
    for f in (use, lambda x: use(x + 1), lambda x: use(pg.random.normal()), lambda x: use(v * 1)):
        with pytest.raises(TypeError, match=r"value of a traced tensor.*pg\.where"):
            pg.function(f)(pg.tensor(1))
    with pytest.raises(TypeError, match="traced tensor"):
        pg.function(lambda: v.item())()
    assert pg.function(lambda x: x * pg.tensor(2).item())(pg.tensor(1)).item() == 2


def test_indices_may_be_traced_but_masks_may_not():
    x, take = pg.tensor([5, 6]), pg.function(lambda x, at: x[at])
    assert [take(x, pg.tensor(at, "int32")).item() for at in (0, 1)] == [5, 6]
    with pytest.raises(IndexError, match=r"index of shape \(2,\)"):
        take(x, pg.tensor(2, "int32"))
    with pytest.raises(TypeError, match="shape would depend on its values"):
        take(x, x > 5)


def test_work_in_another_thread_is_an_error():
    with ThreadPoolExecutor() as threads, pytest.raises(RuntimeError, match="another thread"):
        pg.function(lambda x: threads.submit(pg.exp, x).result())(pg.tensor(1))


def test_threads_share_a_function():
    f = pg.function(pg.grad(lambda x: product(x, x) * x))
    with ThreadPoolExecutor(4) as threads:
        found = list(threads.map(lambda x: f(pg.tensor(x)).item(), range(100)))
    assert found == [3 * x * x for x in range(100)]


def test_functions_inside_functions():
    inner = pg.function(pg.square)
    inner(pg.tensor(7))
    outer = pg.function(lambda x: inner(x) + inner(x + 1))
    assert [pg.grad(pg.grad(outer))(x).item() for x in (1, 2)] == [4, 4]
    assert outer(pg.tensor(2)).item() == 13


@pg.custom_grad
def product(a, b):
    return a * b, lambda dy: (dy * b, dy * a)


@pg.custom_grad
def dropout(x):
    mask = pg.random.uniform(x.shape) > 0.5
    return x * mask, lambda dy: dy * mask


def closes_over_a_mask(x):
    mask = x > 2
    return pg.custom_grad(lambda x: (x, lambda dy: dy * mask))(x)


SLOPE = pg.Program(["X"], [4], "void main() { setOutput(2.0 * getXAtOutCoords() + 1.0); }")


@pg.custom_grad
def programs(x):
    value = pg.compile_and_run(pg.Program(["X"], [4], SQUARE_AND_ADD), [x])
    return value, lambda dy: dy * pg.compile_and_run(SLOPE, [x])


@pytest.mark.parametrize(
    "op",
    [
        lambda x: product(x, x + 1),
        dropout,
        closes_over_a_mask,
        programs,
        elementwise("x * x", "2.0 * x * dy"),
    ],
)
def test_kernels_and_custom_gradients(op):
    def two_calls(f):
        # Both calls are on one tape, so each rule must keep to the tensors of its own.
        return pg.value_and_grad(lambda x: f(x) * f(x - 1))

    def results(differentiated):
        pg.random.seed(0)
        return [list(map(listed, differentiated(pg.arange(4.0) * by))) for by in (1, 2, 3)]

    expected = results(two_calls(op))
    assert results(two_calls(pg.function(op))) == expected
    assert results(pg.function(two_calls(op))) == expected


def test_what_has_no_gradient_in_eager_mode_has_none_here():
    w = pg.Variable(2)
    bare = pg.function(lambda x: pg.compile_and_run(SLOPE, [x]))
    closing = pg.function(pg.custom_grad(lambda x: (x * w, lambda dy: dy * w)))
    squared = pg.function(lambda x: product(x, x))
    for _ in range(2):
        with pytest.raises(ValueError, match="compile_and_run has no gradient"):
            pg.grad(bare)(pg.ones(4))
        with pytest.raises(ValueError, match="no gradient of its own"):
            pg.grad(pg.grad(squared))(1.0)
        with pg.Tape() as tape:
            y = closing(pg.tensor(1))
        with pytest.raises(ValueError, match="not one of its positional arguments"):
            tape.gradient(y, w)


def test_time_limits_around_and_inside():
    endless_if_positive = pg.Kernel(
        "void main() { float x = getXAtOutCoords(); while (x > 0.0) x += 1.0; setOutput(x); }"
    )
    plain, limited = (
        pg.function(endless_if_positive),
        pg.function(pg.time_limit(0.1)(endless_if_positive)),
    )
    plain(pg.zeros(1))
    with pytest.raises(pg.TimeLimitError), pg.time_limit(0.05):
        plain(pg.ones(1))
    with pg.time_limit(0.09):
        limited(pg.zeros(1))
    limited(pg.zeros(1))
    with pytest.raises(pg.TimeLimitError):
        limited(pg.ones(1))


def test_a_captured_tensor_can_be_watched_at_a_later_call():
    w = pg.tensor(3)
    f, through_numpy = pg.function(lambda x: x * w * w), pg.function(lambda x: x * np.sin(w))
    for each in (f, through_numpy):
        each(pg.tensor(1))
    with pg.Tape() as tape:
        tape.watch(w)
        y = f(pg.tensor(2))
        with pytest.raises(TypeError, match="a tape is recording"):
            through_numpy(pg.tensor(2))
    assert tape.gradient(y, w).item() == 12


def test_a_captured_name_that_gets_a_new_tensor():
    w = pg.tensor(4)
    loss = pg.function(lambda: w * w)
    for expected in (8, 4, 2):
        with pg.Tape() as tape:
            tape.watch(w)
            y = loss()
        assert tape.gradient(y, w).item() == expected
        w = w / 2


class Model:
    training = False

    def __init__(self):
        self.layers = [{"w": pg.tensor(2)}]
        self.options = Options(np.float32([1]))

    def scale(self):
        return self.layers[0]["w"] * self.options.mask * (10 if self.training else 1) * RATE

    @pg.function
    def __call__(self, x):
        return x * self.scale()


@dataclass(slots=True)
class Options:
    mask: np.ndarray


RATE = 1


@pytest.mark.parametrize(
    "change",
    [
        lambda model, patch: model.layers[0].update(w=pg.tensor(20)),
        lambda model, patch: model.layers.insert(0, {"w": pg.tensor(20)}),
        lambda model, patch: setattr(model, "training", True),
        lambda model, patch: patch.setattr(Model, "training", True),
        lambda model, patch: setattr(model.options, "mask", np.float32([10])),
        lambda model, patch: model.options.mask.fill(10),
        lambda model, patch: patch.setitem(globals(), "RATE", 10),
    ],
    ids=["item", "list", "attribute", "class attribute", "slot", "array", "global"],
)
def test_a_change_in_what_the_function_reaches_traces_again(change, monkeypatch):
    model, x = Model(), pg.tensor(1)
    around = pg.function(lambda x: model(x))
    assert model(x).item() == around(x).item() == 2
    graph = model.__call__.graph(x)
    model.last_loss = x
    assert model.__call__.graph(x) is graph
    change(model, monkeypatch)
    assert model(x).item() == around(x).item() == 20


def test_a_rule_that_is_replaced_after_the_trace():
    registry, w = pg.GradientRegistry.default(), pg.Variable(1)

    @pg.function
    def slope():
        with pg.Tape(registry=registry) as tape:
            y = -w
        return tape.gradient(y, w)

    assert slope().item() == -1
    registry.register("negative", lambda dy, *_: 5 * dy, replace=True)
    assert slope().item() == 5


def test_a_function_that_replaces_a_tensor_that_it_uses():
    total = pg.tensor(0)

    @pg.function
    def accumulate(x):
        nonlocal total
        total = total + x
        return total

    assert [accumulate(pg.tensor(x)).item() for x in (1, 2, 3)] == [1, 3, 6]


def test_showing_the_graph_has_no_effects():
    v = pg.Variable([1, 2])

    @pg.function
    def step(x):
        v.assign(x + pg.random.normal(2))
        return pg.sum(v * 2)

    pg.random.seed(0)
    assert str(step.graph(pg.ones(2))).splitlines() == [
        "step(v0: float32[2]):",
        "    v3: float32[2] = Variable",
        "    v6: float32[] = 2.0",
        "    v1: float32[2] = random.normal("
        "shape=(2,), dtype=float32, device='cpu', mean=0.0, stddev=1.0)",
        "    v2: float32[2] = add(v0, v1)",
        "    v4: float32[2] = assign(v2, variable=v3)",
        "    v5: float32[2] = read_variable(v3)",
        "    v7: float32[2] = multiply(v5, v6)",
        "    v8: float32[] = sum(v7, axis=(0,), keepdims=False)",
        "    return v8",
    ]
    assert listed(v) == [1, 2]
    step(pg.zeros(2))
    pg.random.seed(0)
    assert listed(v) == listed(pg.random.normal(2))


@pytest.mark.parametrize("wrapped", [lambda f: f, pg.function], ids=["eager", "traced"])
def test_a_small_model_with_a_custom_op_learns(wrapped):
    pg.random.seed(0)
    activation = elementwise("max(x, 0.0)", "x > 0.0 ? dy : 0.0")
    labels = pg.arange(32) % 2
    diagonals = pg.stack([pg.eye(4), pg.flip(pg.eye(4), axis=0)])
    images = diagonals[labels, None] + pg.random.normal((32, 1, 4, 4), stddev=0.2)
    filters, weights = (pg.Variable(pg.random.normal(each) / 2) for each in [(4, 1, 3, 3), (16, 2)])

    @wrapped
    def step(images, labels):
        with pg.Tape() as tape:
            features = pg.max_pool(activation(pg.conv(images, filters, padding="same")), 2)
            scores = pg.log_softmax(pg.reshape(features, (32, -1)) @ weights)
            loss = -pg.mean(scores[pg.arange(32), labels])
        for v, slope in zip(
            (filters, weights), tape.gradient(loss, [filters, weights]), strict=True
        ):
            v.assign_sub(0.2 * slope)
        return loss

    losses = [step(images, labels).item() for _ in range(40)]
    assert losses[-1] < 0.05 < 0.3 < losses[0]
