import math
import weakref
from collections import namedtuple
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


def test_derivatives_of_any_order():
    f, found = pg.sin, []
    for _ in range(6):
        found.append((f := pg.grad(f))(0.0).item())
    assert found == [1, 0, -1, 0, 1, 0]


def test_nested_tapes_and_a_tape_that_records_its_own_gradient():
    x = pg.Variable(2)
    with pg.Tape() as outer:
        with pg.Tape() as inner:
            y = x**3
        slope = inner.gradient(y, x)
    assert (slope.item(), outer.gradient(slope, x).item()) == (12, 12)
    with pg.Tape(persistent=True) as tape:
        slope = tape.gradient(x**3, x)
    assert tape.gradient(slope, x).item() == 12


def test_a_gradient_can_be_differentiated_by_dy():
    assert pg.grad(lambda dy: pg.grad(pg.square)(3.0, dy=dy))(1.0).item() == 6


def test_several_targets():
    x = pg.tensor([1, 2])
    tape, targets = recorded(lambda x: {"a": x * x, "b": [pg.sum(x), x]}, x, persistent=True)
    assert tape.gradient(targets, x).numpy().tolist() == [4, 6]
    assert tape.gradient(targets, x, {"b": [10, None], "a": [0, 1]}).numpy().tolist() == [11, 15]
    assert tape.gradient([targets["a"]] * 2, x).numpy().tolist() == [4, 8]
    with pytest.raises(ValueError, match="nested like the target"):
        tape.gradient(targets, x, {"a": None})


def test_grad_takes_lists_and_dicts_of_parameters():
    layer = namedtuple("Layer", "w b")
    parameters = {"layers": [layer(np.float32([1, 2]), pg.Variable(3))], "scale": [4, 5]}

    def f(p):
        return (p["layers"][0].w + p["layers"][0].b) * p["scale"]

    found = pg.grad(f)(parameters)
    assert found["layers"][0].w.numpy().tolist() == found["scale"].numpy().tolist() == [4, 5]
    assert found["layers"][0].b.item() == 9


def test_a_function_that_ignores_its_argument_has_a_gradient_of_zero():
    earlier = pg.exp(1)
    assert pg.grad(lambda x: earlier)(1.0).item() == 0


def test_stop_gradient():
    assert pg.grad(lambda x: x * pg.stop_gradient(x))(3.0).item() == 3


def test_a_tape_can_be_entered_again():
    x = pg.tensor(3)
    tape, y = recorded(pg.square, x)
    with tape:
        z = y * x
    assert tape.gradient(z, x).item() == 27
    with pytest.raises(RuntimeError, match="persistent=True"), tape:
        pass


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("make", [pg.tensor, pg.Variable])
def test_a_constant_that_was_computed_from_a_source_gives_a_warning(make):
    x = make(3)
    before = pg.sum(x * 2)
    with ThreadPoolExecutor() as threads:
        for missed in (lambda: before, lambda: -before, lambda: threads.submit(pg.exp, x).result()):
            tape, y = recorded(lambda x, missed=missed: x * missed(), x)
            with pytest.warns(UserWarning, match="not recording"):
                tape.gradient(y, x)
    tape, y = recorded(lambda x: x * pg.stop_gradient(before), x)
    assert tape.gradient(y, x).item() == 6


@pytest.mark.filterwarnings("error")
def test_state_from_before_an_assignment_is_a_constant_without_a_warning():
    w, state = pg.Variable(0.5), pg.tensor(1)
    for expected in (1, 0.5):
        with pg.Tape() as tape:
            state = state * w
        assert tape.gradient(state, w).item() == expected
        w.assign_sub(0.25)


def test_a_tape_frees_what_it_held():
    x = pg.tensor([1, 2])
    with pg.Tape() as tape:
        tape.watch(x)
        middle = x * x
        y = pg.sum(middle * x)
    values = weakref.ref(middle._array)
    del middle
    assert values() is not None
    tape.gradient(y, x)
    assert values() is None


def test_a_chain_of_a_hundred_thousand_ops():
    def chain(x):
        y = x
        for _ in range(100_000):
            y = y + x
        return y

    assert pg.grad(chain)(1.0).item() == 100_001
