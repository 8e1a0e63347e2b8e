"""The gradients of a `Kernel` in CUDA C."""

import numpy as np
import pytest

import playground as pg
from cuda_c.ops import CHAIN, NORM, NORM_BACK, W, X, assert_close, chain, gradients, norm, random

WRITTEN = NORM + NORM_BACK
CHAIN_BACK = """
#pragma backward back<<<1, N>>>(grad(x), grad(out), grad(squares), x, before(out), squares, by)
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


KERNELS = """
constexpr dim3 kPairs(2, 2);
__device__ int at() { return threadIdx.y * blockDim.x + threadIdx.x; }
__global__ void product(float* y, const float* a, const float* b) {
  y[at()] = a[at()] * (b ? b[at()] : 2);
}
__global__ void halves(float* first, float* second, const float* x) {
  first[at()] = x[at()] * x[at()], second[at()] = 3 * x[at() + 2];
}
__global__ void powers(float* y, const float* x, int n) {
  y[at()] = 1;
  for (int i = 0; i < n; i++) y[at()] = y[at()] * x[at()] + 1;
}
__global__ void ones(float* y) { y[at()] = 1; }
__global__ void product_backward() {}
"""
# For each: the signature, the launches, and the same in ops. N is 4.
DERIVED = {
    "in place, thrice": (
        "x[N], y[N] -> y[N]",
        [
            "product<<<1, N>>>(y, y, x)",
            "product<<<1, kPairs>>>(y, y, y)",
            "product<<<1, dim3(2, N / 2)>>>(y, x, y)",
        ],
        lambda x, y: x * (x * y) ** 2,
    ),
    "a stored input, and null": (
        "x[N], w[N] -> y[N]",
        [
            "product<<<1, N>>>(x, x, w)",
            "product<<<1, N>>>(w, x, nullptr)",
            "product<<<1, N>>>(y, w, x)",
        ],
        lambda x, w: 2 * (x * w) ** 2,
    ),
    "offsets": (
        "x[N], w[N] -> y[N], z[N]",
        ["halves<<<1, 2>>>(y, y + N / 2, x)", "product<<<1, 2>>>(z, y, &y[2])"],
        lambda x, w: (
            pg.concat([x[:2] ** 2, 3 * x[2:]]),
            pg.concat([x[:2] ** 2 * 3 * x[2:], 0 * w[:2]]),
        ),
    ),
    "a loop, and a constant output": (
        "x[N], w[N] -> y[N], z[N]",
        ["powers<<<1, N>>>(y, x, N - 2)", "ones<<<1, N>>>(z)"],
        lambda x, w: (x * x + x + 1, 0 * w + 1),
    ),
}


def launching(signature, launches):
    lines = [f"#pragma signature {signature}", *(f"#pragma launch {each}" for each in launches)]
    return "\n".join([*lines, KERNELS])


@pytest.mark.parametrize("name", DERIVED)
def test_a_gradient_is_derived_through_several_launches_and_can_be_appended(name):
    *text, reference = DERIVED[name]
    k, inputs = pg.Kernel(launching(*text)), (random(4), random(4, seed=2))
    outputs = range(len(k.outputs))
    expected = gradients(reference, *inputs, outputs=outputs)
    assert_close(gradients(k, *inputs, outputs=outputs), expected)
    pasted = pg.Kernel(k.source + k.emit("gradient", *inputs))
    assert "The gradient of x" in pasted.emit("plan", *inputs)
    assert_close(gradients(pasted, *inputs, outputs=outputs), expected)
    assert_close(inputs, [random(4), random(4, seed=2)])


def test_an_appended_gradient_serves_other_shapes():
    k, named = pg.Kernel(NORM), {"epsilon": 0.1, "outputs": (0, 1)}
    assert pg.check_gradients(k, X[:2, :3], W[:3], kwargs={"epsilon": 0.1}).ok
    pasted = pg.Kernel(NORM + k.emit("gradient", X, W, epsilon=0.1))
    assert pasted.emit("gradient", X, W, epsilon=0.1) == ""
    x, w = random(9, 70), random(70)
    assert_close(gradients(pasted, x, w, **named), gradients(norm, x, w, **named))


def test_a_gradient_printed_for_one_instance_refuses_another():
    code = "template <int N> __global__ void scaled(float* x) { x[threadIdx.x] *= N; }"
    k = pg.Kernel(launching("x[N] -> x[N]", ["scaled<N><<<1, N>>>(x)"]) + code)
    pasted = pg.Kernel(k.source + k.emit("gradient", W))
    assert_close(gradients(pasted, W), gradients(lambda x: 6 * x, W))
    assert_close(gradients(k, W[:2]), gradients(lambda x: 2 * x, W[:2]))
    with pytest.raises(pg.CompileError, match="derived for N == 6"):
        gradients(pasted, W[:2])


def test_inputs_that_no_backward_covers_get_derived_gradients():
    text = WRITTEN.replace("grad(w)", "nullptr").replace("dx[at + c] = r", "dx[at + c] = 0 * r")
    k, (dx, dw) = pg.Kernel(text), gradients(norm, X, W, epsilon=0.1)
    found = gradients(k, X, W, epsilon=0.1)
    assert_close(found[1:], [dw])
    assert not np.allclose(found[0].numpy(), dx.numpy())
    pasted = pg.Kernel(text + k.emit("gradient", X, W, epsilon=0.1))
    assert_close(gradients(pasted, X, W, epsilon=0.1), found)
    with pytest.raises(pg.KernelError, match=r"does not take grad\(rstd\)"):
        gradients(pasted, X, W, outputs=(1,), epsilon=0.1)


def test_overlapping_pointers_that_are_read_and_written_are_refused():
    k = pg.Kernel(launching("x[N] -> x[N]", ["product<<<1, 2>>>(x, x + 2, nullptr)"]))
    with pytest.raises(pg.CompileError, match="different offsets"):
        gradients(k, random(4))
