"""The gradients of a `Kernel` in CUDA C."""

import numpy as np
import pytest

import playground as pg
from cuda_c.ops import CHAIN, NORM, NORM_BACK, W, X, assert_close, chain, gradients, norm, random

WRITTEN = NORM + NORM_BACK
CHAIN_BACK = """
#pragma backward back<<<1, N>>>(grad(x), grad(out), grad(squares), x, initial(out), squares, by)
__global__ void back(float* dx, float* dout, const float* dsquares, const float* x,
                     const float* before, const float* squares, float by) {
  int i = threadIdx.x;
  dx[i] = 2 * x[i] * (dsquares[i] + dout[i] * by * before[i]);
  dout[i] *= by * squares[i];
}
"""


def test_a_written_backward_is_used_and_judged():
    k, wrong = pg.Kernel(WRITTEN), pg.Kernel(WRITTEN.replace("* dot / C", "* dot"))
    assert_close(gradients(k, X, W, epsilon=0.1), gradients(norm, X, W, epsilon=0.1))
    report = pg.check_gradients(k, X[:2, :3], W[:3], kwargs={"epsilon": 0.1})
    assert report.ok
    assert "The output rstd was left out" in str(report)
    report = pg.check_gradients(wrong, X[:2, :3], W[:3], kwargs={"epsilon": 0.1})
    assert {each.input for each in report.failures} == {0}


def test_a_gradient_that_reaches_an_untaken_output_is_an_error():
    k = pg.Kernel(WRITTEN)
    with pytest.raises(pg.KernelError, match=r"does not take grad\(rstd\)"):
        gradients(k, X, W, outputs=(0, 1), epsilon=0.1)


def test_on_both_sides_grad_starts_as_the_upstream_gradient():
    inputs, named = (random(4), random(4, seed=2)), {"by": 3.0, "outputs": (0, 1)}
    k = pg.Kernel(CHAIN + CHAIN_BACK)
    assert_close(gradients(k, *inputs, **named), gradients(chain, *inputs, **named))
    assert pg.check_gradients(k, *inputs, kwargs={"by": 3.0}).ok


def test_an_input_that_a_batch_shares_gets_the_sum():
    k = pg.Kernel(WRITTEN, "x[..., N, C], w[C] -> y[..., N, C], rstd[..., N]")
    x = random(3, 5, 6)
    assert_close(gradients(k, x, W, epsilon=0.1), gradients(norm, x, W, epsilon=0.1))


def test_a_traced_function_has_the_gradient():
    k = pg.Kernel(WRITTEN)
    step = pg.function(lambda x, w: gradients(k, x, w, epsilon=0.1))
    for x in (X, 2 * X):
        assert_close(step(x, W), gradients(norm, x, W, epsilon=0.1))


def test_forward_mode_and_higher_orders_raise():
    k = pg.Kernel(WRITTEN)

    def total(x):
        return pg.sum(k(x, W, epsilon=0.1)[0])

    with pytest.raises(ValueError, match="no forward mode"):
        pg.jvp(total, (X,), (np.ones_like(X),))
    with pytest.raises(ValueError, match="first derivatives only"):
        pg.grad(lambda x: pg.sum(pg.grad(total)(x)))(X)
    with pytest.raises(ValueError, match="first derivatives only"):
        pg.check_gradients(k, X[:1, :2], W[:2], kwargs={"epsilon": 0.1}, order=2)
