"""What TensorFlow, TensorFlow.js and XLA promise, and faults that other libraries have shipped."""

import operator

import numpy as np
import pytest

import playground as pg
from playground.testing import assert_close
from support import noise

pytestmark = pytest.mark.usefixtures("device")

BINARY = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
BINARY |= {"divide": operator.truediv, "floor_divide": operator.floordiv, "pow": operator.pow}
BINARY |= {"remainder": operator.mod, "less": operator.lt, "less_equal": operator.le}
BINARY |= {"greater": operator.gt, "greater_equal": operator.ge}
BINARY |= {"equal": operator.eq, "not_equal": operator.ne}


def listed(*tensors):
    found = [each.numpy().tolist() for each in tensors]
    return found if len(found) > 1 else found[0]


def counting(*shape):
    return pg.reshape(pg.arange(1.0, np.prod(shape) + 1), shape)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", BINARY)
def test_binary_ops_and_their_operators(name, dtype):
    a, b = noise(3, 5, dtype=dtype), noise(2, 3, 5, dtype=dtype, seed=1)
    symbol, x, y = BINARY[name], pg.tensor(a), pg.tensor(b)
    with np.errstate(all="ignore"):
        both, left, right = symbol(a, b), symbol(a, 0.3), symbol(0.3, b)
    for result, expected in [
        (getattr(pg, name)(a, b), both),
        (symbol(x, y), both),
        (symbol(a, y), both),
        (symbol(x, b), both),
        (symbol(x, 0.3), left),
        (symbol(0.3, y), right),
    ]:
        assert result.dtype == expected.dtype
        assert_close(result, expected, **{"rtol": 0, "atol": 0} if x.device == "cpu" else {})


def test_the_other_operators():
    x, bits = pg.tensor([[1, -2]]), pg.tensor([5], "int32")
    assert listed(-x, +x, abs(x), x @ x.T, [[2]] @ x) == [
        [[-1, 2]],
        [[1, -2]],
        [[1, 2]],
        [[5]],
        [[2, -4]],
    ]
    found = [bits & 4, 2 | bits, bits ^ 1, ~bits, bits << 1, 64 >> bits]
    assert [each.item() for each in found] == [4, 7, 4, -6, 10, 2]


def test_floor_of_a_quotient_is_floor_divide():
    x, y = pg.tensor(10 * noise(50)), pg.tensor(noise(50, seed=1))
    assert listed(pg.floor(x / y)) == listed(pg.floor_divide(x, y))


def test_broadcast_gradient_args():
    assert pg.broadcast_gradient_args((2, 3, 5), (1,)) == ((), (0, 1, 2))
    assert pg.broadcast_gradient_args((2, 1), (1, 0)) == ((1,), (0,))


def test_the_jacobians_of_a_quotient():
    x, y = noise(2, 3), 1 + np.abs(noise(2, 3, seed=1))
    for by_autodiff, by_differences in zip(
        *pg.jacobians(lambda x, y: 1.1 * x / y, x, y), strict=True
    ):
        assert_close(by_autodiff, by_differences, atol=1e-3, rtol=0)


def test_exp_of_an_integer():
    result = pg.exp(pg.tensor(2, "int32"))
    assert result.dtype == np.float32
    assert_close(result, np.float32(7.389056))


@pytest.mark.parametrize(
    ("op", "slope"),
    [
        (lambda x: pg.add(x, x), 2),
        (lambda x: pg.subtract(3, x), -1),
        (pg.exp, np.exp(2)),
        (pg.sqrt, 0.5**1.5),
        (pg.negative, -1),
    ],
)
def test_eager_and_traced_gradients_at_two(op, slope):
    assert pg.check_gradients(op, 2).ok
    assert pg.check_gradients(pg.function(op), 2).ok
    for gradient in (pg.grad(op), pg.grad(pg.function(op)), pg.function(pg.grad(op))):
        gradient(pg.tensor(5))
        assert_close(gradient(pg.tensor(2)), np.float32(slope))


def test_derivatives_at_kinks():
    assert listed(pg.grad(pg.relu)([-1, 0, 1])) == [0, 0, 1]
    assert listed(pg.grad(pg.abs)([-1, 0, 1])) == [-1, 0, 1]
    assert listed(*pg.grad(pg.clip, (0, 1, 2))([-1, 0, 1, 2, 3], 0, 1)) == [[0, 1, 1, 0, 0], 1, 2]
    assert listed(*pg.grad(pg.hypot, (0, 1))(0, 0)) == [0, 0]


def test_the_unchosen_side_of_where_can_give_nan():
    def naive(x):
        return pg.where(x > 0, pg.sqrt(x), 0)

    traced = pg.function(naive)
    for f in (naive, traced, traced):
        assert_close(pg.grad(f)([-1, 4]), [np.nan, 0.25])
    assert listed(pg.grad(lambda x: naive(pg.where(x > 0, x, 1)))([-1, 4])) == [0, 0.25]


@pytest.mark.parametrize(
    "choose", [pg.relu, pg.max, lambda x: pg.maximum(x, 0), lambda x: pg.clip(x, 0), lambda x: x[1]]
)
def test_an_infinite_dy_leaves_what_was_not_chosen_at_zero(choose):
    assert listed(pg.grad(lambda x: choose(x) * np.inf)([-1, 1])) == [0, np.inf]


def test_pow_at_a_base_of_zero():
    by_base, by_exponent = pg.grad(pg.pow, (0, 1))([0, 3], [2, 2])
    assert_close(pg.stack([by_base, by_exponent]), [[0, 6], [0, 9.8875]])
    assert listed(pg.grad(pg.pow)([0, 3], 0)) == [0, 0]
    f, derivatives = (lambda x: x**2), []
    for _ in range(4):
        derivatives.append((f := pg.grad(f))(0.0).item())
    assert derivatives == [0, 2, 0, 0]


def test_prod_with_zeros():
    assert listed(pg.grad(pg.prod)([5, 0, 2]), pg.grad(pg.prod)([0, 0, 2])) == [[0, 10, 0], [0] * 3]
    assert listed(pg.grad(lambda x: pg.grad(pg.prod)(x)[0])([0, 0, 2])) == [0, 2, 0]


def test_ties_share_the_gradient():
    assert listed(pg.grad(pg.max)([4, 4, 1])) == listed(pg.grad(pg.min)([1, 1, 4])) == [0.5, 0.5, 0]
    assert pg.grad(lambda x: pg.maximum(x, x))(3).item() == 1
    assert pg.grad(lambda x: pg.minimum(x, x))(3).item() == 1
    assert listed(pg.grad(pg.max_pool)([[[4, 4, 1, 2]]], 2)) == [[[0.5, 0.5, 0, 1]]]


def test_an_index_that_repeats():
    assert listed(pg.grad(lambda x: x[[2, 2, 0]])([1, 2, 3], dy=[1, 10, 100])) == [100, 0, 11]


def test_a_matrix_under_a_batch():
    assert listed(pg.grad(pg.matmul, 1)(pg.ones((3, 1, 2)), pg.ones((2, 1)))) == [[3], [3]]


def test_empty_axes():
    assert listed(pg.grad(pg.add)(noise(2, 1), noise(2, 0))) == [[0], [0]]
    product, (by_a, by_b) = pg.value_and_grad(pg.matmul, (0, 1))(noise(2, 0), noise(0, 3))
    assert (listed(product), by_a.shape, by_b.shape) == ([[0] * 3] * 2, (2, 0), (0, 3))


def test_second_derivatives_at_zero():
    assert [pg.grad(pg.grad(op))(0).item() for op in (pg.exp, pg.tanh)] == [1, 0]


def test_large_and_masked_logits():
    logits = [1000, 1000, -np.inf]
    assert listed(pg.softmax(logits)) == listed(pg.grad(pg.logsumexp)(logits)) == [0.5, 0.5, 0]
    assert listed(pg.grad(lambda x: pg.log_softmax(x)[0])(logits)) == [0.5, -0.5, 0]
    assert listed(pg.log_softmax([0, -1000])) == [0, -1000]
    assert [pg.logsumexp([x, x]).item() for x in (-np.inf, np.inf)] == [-np.inf, np.inf]
    assert_close(pg.grad(pg.sigmoid)([-1000, 30, 1000]), [0, np.exp(-30), 0])
    assert listed(*pg.grad(pg.logaddexp, (0, 1))(-np.inf, [-np.inf, 0])) == [0.5, [0.5, 1]]


def test_var_of_values_far_from_zero():
    assert pg.var([10_000, 10_001, 10_002], correction=1).item() == 1


@pytest.mark.parametrize(
    ("size", "w", "options", "same", "valid"),
    [
        (4, [5, 6], {}, [17, 28, 39, 20], [17, 28, 39]),
        (6, [1, 1, 1], {"strides": 2}, [6, 12, 11], [6, 12]),
        (5, [1, 1, 1], {"strides": 2, "dilations": 2}, [4, 9, 8], [9]),
    ],
)
def test_convolution_in_one_dimension(size, w, options, same, valid):
    x = counting(1, 1, size)
    assert listed(pg.conv(x, [[w]], padding="same", **options)) == [[same]]
    assert listed(pg.conv(x, [[w]], **options)) == [[valid]]


def test_the_gradient_of_a_dilated_convolution():
    options = {"strides": 2, "dilations": 2, "padding": "same"}
    assert listed(pg.grad(pg.conv)(counting(1, 1, 5), [[[1] * 3]], **options)) == [
        [[2, 0, 3, 0, 2]]
    ]


def test_convolution_in_two_dimensions():
    x, w = counting(1, 1, 4, 4), [[[[5, 6], [7, 8]]]]
    same = [[100, 126, 152, 76], [204, 230, 256, 124], [308, 334, 360, 172], [149, 160, 171, 80]]
    assert listed(pg.conv(x, w, padding="same")) == [[same]]
    assert listed(pg.conv(x, w)) == [[[row[:3] for row in same[:3]]]]


def test_convolution_in_other_layouts():
    x, w, layout = counting(2, 3, 1, 4), counting(1, 3, 2, 3), ("CHNW", "OHIW", "CHNW")
    same = [[1110, 1688, 1838, 1226], [1683, 2514, 2685, 1761], [878, 1280, 1358, 866]]
    assert listed(pg.conv(x, w, padding="same", layout=layout)[0, :, 0]) == same
    assert listed(pg.conv(x, w, layout=layout)) == [[[[2514, 2685]]]]
    transposed = pg.permute_dims(w, (0, 3, 2, 1))
    assert listed(pg.conv(x, transposed, layout=("CHNW", "OWIH", "CHNW"))) == [[[[2514, 2685]]]]


def test_a_dilated_conv3d():
    x = pg.ones((1, 2, 2, 2, 1))
    assert listed(pg.conv3d(x, pg.ones([1] * 5), 1, "same", "NDHWC", (2, 2, 2))) == listed(x)
