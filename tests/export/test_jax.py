import numpy as np
import pytest

import playground as pg
from export.kernels import HALF_BROKEN, LOOKUP, RAMP, RMS_NORM, TANH, expected
from export.optional import framework, run_the_manual_s_example
from gallery_inputs import gallery_inputs
from playground.compiler import limits
from playground.export import to_jax
from playground.kernel.running import Launch
from support import ENDLESS, elementwise, noise

jax = framework("jax")
jnp = jax.numpy


def rms_norm(x, weight, epsilon=1e-5):
    return x / jnp.sqrt((x * x).mean(-1, keepdims=True) + epsilon) * weight


def gradient(f):
    return jax.grad(lambda a, b: jnp.sin(f(a, b)).sum(), (0, 1))


def assert_close(got, right, tolerance=2e-5):
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(right), strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)


@pytest.mark.parametrize("name", ["blur", "layer_norm", "gaussian_splats", "mandelbrot"])
def test_the_gallery(name):
    kernel, (inputs, sizes) = pg.gallery.load(name), gallery_inputs(name)
    dy = noise(*kernel(*inputs, **sizes).shape)

    def run(*inputs):
        output, pullback = jax.vjp(lambda *each: to_jax(kernel)(*each, **sizes), *inputs)
        return output, pullback(dy)

    for each in (run, jax.jit(run)):
        assert_close(each(*inputs), expected(kernel, inputs, dy, **sizes), 0)


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0), (1, 0)])
@pytest.mark.parametrize(
    ("kernel", "peer", "shapes"),
    [
        (RMS_NORM, rms_norm, [(2, 5), (5,)]),
        (pg.gallery.load("matmul"), jnp.matmul, [(2, 4), (4, 5)]),
    ],
    ids=["with a batch", "without"],
)
def test_vmap(kernel, peer, shapes, axes):
    inputs = [
        noise(*(shape if axis is None else (*shape[:axis], 3, *shape[axis:])), seed=len(shape))
        for shape, axis in zip(shapes, axes, strict=True)
    ]

    def compositions(f):
        mapped = jax.vmap(f, axes)
        return mapped(*inputs), gradient(mapped)(*inputs), jax.vmap(gradient(f), axes)(*inputs)

    assert_close(jax.jit(compositions, static_argnums=0)(to_jax(kernel)), compositions(peer))


def test_deeper_compositions():
    x, weights = noise(3, 5), noise(4, 5, seed=1)

    def compositions(f):
        table = jax.vmap(jax.vmap(jax.jit(f), (0, None)), (None, 0))

        def scanned(x, weights):
            return jax.lax.scan(lambda x, w: (jax.checkpoint(f)(x, w), None), x, weights)[0]

        return (
            gradient(table)(x, weights),
            gradient(scanned)(x, weights),
            jax.jacrev(f, (0, 1))(x, weights[0]),
            jax.vmap(f, (None, 0))(x, weights[:0]),
        )

    assert_close(
        compositions(to_jax(RMS_NORM)), jax.jit(compositions, static_argnums=0)(rms_norm), 1e-4
    )


def test_vmap_is_one_launch_if_that_fits(monkeypatch):
    forward, batches = Launch.forward, []
    monkeypatch.setattr(
        Launch, "forward", lambda own, *a: batches.append(own.bound.batch) or forward(own, *a)
    )
    jax.vmap(to_jax(RMS_NORM), (0, None))(noise(9, 2, 5), noise(5)).block_until_ready()
    assert batches == [(9, 2)]

    monkeypatch.setattr(limits, "TENSOR_ELEMENTS", 20)
    jax.vmap(to_jax(RMS_NORM), (0, None))(noise(3, 2, 5), noise(5)).block_until_ready()
    assert batches[1:] == [(2,)] * 3


def test_the_route_that_accelerators_take(monkeypatch):
    monkeypatch.setattr(jax.lax, "platform_dependent", lambda *a, cpu, default: default(*a))
    ours, theirs = (
        jax.jit(jax.vmap(gradient(f), (0, None)))(noise(3, 5), noise(5))
        for f in (to_jax(RMS_NORM), rms_norm)
    )
    assert_close(ours, theirs)


def test_uniforms_and_sizes():
    ramp, x = to_jax(RAMP), noise(4)
    named = {"M": 6, "line": (2.0, 0.5), "skip": 3, "flip": True}
    for each in (ramp, jax.jit(ramp, static_argnames="M")):
        assert_close(each(X=x, **named), RAMP(x, **named).numpy())
    assert_close(ramp(x, M=2, line=jnp.array([2, 0])), 2 * x[:2])
    with pytest.raises(TypeError, match="static_argnames"):
        jax.jit(ramp)(x, **named)
    with pytest.raises(TypeError, match="did you mean 'line'"):
        ramp(x, M=2, lime=(1, 1))

    def by_epsilon(f):
        return jax.vmap(lambda e: gradient(lambda x, w: f(x, w, epsilon=e))(x, x))(jnp.arange(3.0))

    assert_close(by_epsilon(to_jax(RMS_NORM)), by_epsilon(rms_norm))
    with pytest.raises(TypeError, match="the uniform epsilon has no gradient"):
        jax.grad(lambda e: to_jax(RMS_NORM)(x, x, epsilon=e).sum())(0.1)


def test_float64():
    with jax.enable_x64():
        x, weight = noise(300, 5, dtype=np.float64), noise(5)
        ours, theirs = (jax.jit(gradient(f))(x, weight) for f in (to_jax(RMS_NORM), rms_norm))
        assert_close(ours[0], theirs[0], 1e-12)
        assert_close(ours[1], theirs[1])


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_16_bits_are_computed_in_float32(dtype):
    value, slope = jax.jit(jax.value_and_grad(to_jax(TANH)))(jnp.array(5.0, dtype))
    assert value.dtype == slope.dtype == dtype
    assert float(slope) == pytest.approx(np.cosh(5) ** -2, rel=0.01)


def test_integer_inputs():
    def total(x, at):
        return to_jax(LOOKUP)(x, at).sum()

    for at in (np.uint8([1, 1, 0]), np.array([True, True, False]), np.int32([1, 1, 0])):
        assert jax.jit(jax.grad(total))(noise(3), at).tolist() == [1, 2, 0]
    assert jax.grad(total, (0, 1), allow_int=True)(noise(3), at)[0].tolist() == [1, 2, 0]


def test_only_the_needed_gradients_are_run():
    def total(a, b):
        return to_jax(HALF_BROKEN)(a, b).sum()

    a, b = noise(3), noise(3, seed=1)
    assert_close(jax.grad(jax.jit(total))(a, b), b)
    with pytest.raises(pg.OutOfBoundsError):
        jax.grad(total, 1)(a, b)


def test_other_derivatives_raise():
    cube = to_jax(elementwise("x * x * x"))
    with pytest.raises(NotImplementedError, match="only a first derivative"):
        jax.grad(jax.grad(cube))(2.0)
    for forward_mode in (jax.jacfwd, jax.hessian):
        with pytest.raises((TypeError, NotImplementedError), match=r"forward.mode"):
            forward_mode(cube)(2.0)


def test_errors():
    lookup, inputs = to_jax(LOOKUP), (noise(3), np.int32([0, 5]))
    with pytest.raises(pg.OutOfBoundsError, match="line 1, column 25"):
        lookup(*inputs)
    with pytest.raises(jax.errors.JaxRuntimeError, match="OutOfBoundsError: line 1, column 25"):
        jax.jit(lookup)(*inputs).block_until_ready()
    with pytest.raises(pg.CompileError, match="C is already 3"):
        jax.jit(to_jax(RMS_NORM))(noise(3), noise(4))
    endless = jax.jit(lambda x: to_jax(pg.Kernel(ENDLESS))(jnp.sin(x)))
    with pg.time_limit(0.02), pytest.raises(jax.errors.JaxRuntimeError, match="time limit"):
        endless(noise(500, 500)).block_until_ready()


def test_many_large_calls_at_once():
    def total(f):
        run = jax.jit(lambda x: sum(f(jnp.sin(x) + shift) for shift in range(8)))
        return [run(noise(700, 700)) for _ in range(3)]

    assert_close(total(to_jax(TANH)), total(jnp.tanh))


def test_the_manual():
    run_the_manual_s_example("jax")
