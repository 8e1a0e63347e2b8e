"""`from_torch` runs their forward and their backward, wherever a function of Tensors goes."""

import pickle

import numpy as np
import pytest

import playground as pg
from export.optional import framework
from playground.export import to_torch
from playground.testing import assert_close
from support import SQUARE_AND_ADD

torch = framework("torch")

X = np.float32([0.5, -1.5, 2.0])


def function(forward, backward):
    class Made(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return forward(x)

        @staticmethod
        def backward(ctx, dy):
            return backward(*ctx.saved_tensors, dy)

    return Made


def in_numpy(x, dy):
    return torch.from_numpy(dy.detach().numpy() * 3 * x.detach().numpy() ** 2)


class Once(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx, dy):
        return dy * 3 * ctx.saved_tensors[0] ** 2


class Scale(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, shift=0.0, by=1.0):
        ctx.by = by
        return by * x + shift

    @staticmethod
    def backward(ctx, dy):
        return dy * ctx.by, None, None


Cube = function(lambda x: x**3, lambda x, dy: dy * 3 * x * x)
NumPyCube = function(lambda x: x**3, in_numpy)


def test_the_gradient_is_their_backward_and_not_the_slope():
    rounded = pg.from_torch(function(torch.round, lambda x, dy: 7 * dy))
    value, gradient = pg.value_and_grad(lambda x: 2 * rounded(x + 1))([0.25, 0.75])
    assert value.numpy().tolist() == [2, 4]
    assert gradient.numpy().tolist() == [14, 14]


def test_several_inputs_and_outputs_with_ints_and_keywords():
    def f(x, index, pair, *, scale, bias):
        return {"y": x[index] * pair[0] * scale + bias, "best": x.argmax(), "rest": (pair[1], None)}

    x, a, bias = pg.Variable(X), pg.Variable(2.0), pg.Variable(1.0)
    with pg.Tape() as tape:
        found = pg.from_torch(f)(x, pg.asarray([2, 2]), [a, a], scale=3, bias=bias)
    assert found["best"].item() == 2
    assert found["rest"][1] is None
    gradients = tape.gradient([found["y"], found["rest"][0]], [x, a, bias])
    assert [each.numpy().tolist() for each in gradients] == [[0, 0, 12], 13, 2]


def test_python_numbers_are_options_beside_an_array_and_else_data():
    assert pg.from_torch(torch.mul)([1, 2], 3).numpy().tolist() == [3, 6]
    assert pg.from_torch(torch.reshape)(X, [3, 1]).shape == (3, 1)
    assert_close(pg.from_torch(torch.mul)(X, [1.0, 2.0, 3.0]), X * [1, 2, 3])
    assert_close(pg.grad(pg.from_torch(Scale))(X, by=4.0), [4.0] * 3)


def test_higher_orders_and_forward_mode():
    cube = pg.from_torch(Cube.apply)
    assert_close(pg.grad(pg.grad(cube))(X), 6 * X)
    assert_close(pg.grad(pg.grad(pg.grad(cube)))(X), [6.0] * 3)
    assert_close(pg.jvp(cube, (X,), (X,))[1], 3 * X**3)
    assert_close(pg.jvp(pg.grad(cube), (X,), (X,))[1], 6 * X**2)


def test_a_mask_in_a_backward_has_a_second_derivative_of_zero():
    relu = pg.from_torch(function(torch.relu, lambda x, dy: dy * (x > 0)))
    assert not pg.grad(pg.grad(relu))([0.0, -1e-4, 1.0]).numpy().any()


@pytest.mark.parametrize("f", [Once, NumPyCube, lambda x: Once.apply(x) + x**3])
def test_a_backward_that_cannot_be_differentiated_raises(f):
    f = pg.from_torch(f)
    assert pg.check_gradients(f, X).ok
    for use in (
        lambda: pg.grad(pg.grad(f))(X),
        lambda: pg.jvp(f, (X,), (X,)),
        lambda: pg.check_gradients(f, X, order=2),
    ):
        with pytest.raises(ValueError, match="needs a backward that PyTorch can differentiate"):
            use()


@pytest.mark.parametrize(
    "f", [lambda x: NumPyCube.apply(x) + x, function(torch.sin, lambda x, dy: dy.clamp(-9, 9))]
)
def test_jvp_refuses_a_backward_that_it_cannot_transpose_whole(f):
    with pytest.raises(ValueError, match="linear function of dy"):
        pg.jvp(pg.from_torch(f), (X,), (X,))


@pytest.mark.parametrize(
    "f", [lambda x, w: x * w.detach(), lambda x, w: torch.from_numpy((x * w).detach().numpy())]
)
def test_a_cut_graph_is_no_silent_zero(f):
    with pytest.raises(ValueError, match="changes with input 1, but PyTorch's graph"):
        pg.grad(pg.from_torch(f), 1)(X, X)


def test_an_input_that_is_unused_or_only_compared_has_a_gradient_of_zero():
    for f in (lambda x, w: 2 * x, lambda x, w: x * (w > 0.5)):
        assert not pg.grad(pg.from_torch(f), 1)(X, X).numpy().any()


def test_under_pg_function_it_runs_at_each_call():
    cube = pg.from_torch(Cube)
    traced, inside = pg.function(lambda x: cube(x) + x), pg.function(pg.grad(cube))
    for x in (X, 2 * X, 3 * X):
        assert_close(pg.grad(traced)(x), 3 * x * x + 1)
        assert_close(inside(x), 3 * x * x)


@pytest.mark.parametrize("wrap", [lambda f: f, pg.function])
def test_dropout_has_a_new_mask_at_each_call_and_the_gradient_of_that_mask(wrap):
    f, masks = wrap(pg.value_and_grad(pg.from_torch(torch.nn.Dropout()))), set()
    for _ in range(3):
        value, gradient = f(pg.ones(64))
        assert_close(gradient, value)
        masks.add(value.numpy().tobytes())
    assert len(masks) == 3


def test_a_function_that_cannot_be_repeated_has_no_gradient():
    random = np.random.default_rng(0)
    with pytest.raises(ValueError, match="gave other values when it was run again"):
        pg.grad(pg.from_torch(lambda x: x * random.uniform(1, 9)))(X)


def test_a_tensor_is_never_written_to():
    x = pg.tensor(X)
    assert pg.grad(pg.from_torch(torch.nn.ReLU(inplace=True)))(x).numpy().tolist() == [1, 0, 1]
    with pytest.raises(ValueError, match="changes input 0 in place without autograd's knowledge"):
        pg.grad(pg.from_torch(function(lambda x: x.mul_(2) + 0, lambda x, dy: 2 * dy)))(x)
    assert_close(x, X)


def test_it_works_where_torch_s_gradients_are_off_and_where_it_differentiates_inside():
    def slope(x):
        return torch.autograd.grad((x**3).sum(), x, create_graph=True)[0]

    for mode in (torch.no_grad, torch.inference_mode):
        with mode():
            assert_close(pg.grad(pg.from_torch(slope))(X), 6 * X)


def test_a_watched_tensor_that_it_closes_over_is_refused():
    w = pg.Variable(X)
    with pytest.raises(TypeError, match="a tape is recording this tensor"):
        pg.grad(pg.from_torch(lambda x: x * torch.tensor(np.array(w))))(X)


def test_it_pickles_and_takes_our_own_export():
    assert_close(pickle.loads(pickle.dumps(pg.from_torch(torch.nn.Tanh())))(X), np.tanh(X))
    assert_close(pg.grad(pg.from_torch(to_torch(pg.Kernel(SQUARE_AND_ADD))))(X), 2 * X + 1)


def test_what_is_no_function_of_torch_tensors_is_refused():
    with pytest.raises(TypeError, match="from_torch takes a function, but got int"):
        pg.from_torch(3)
    with pytest.raises(TypeError, match=r"must return PyTorch's arrays.* numpy\.ndarray"):
        pg.from_torch(lambda x: x.numpy())(X)
