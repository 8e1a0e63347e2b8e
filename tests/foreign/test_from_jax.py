"""`from_jax`, and the checker on JAX's functions and arrays."""

import numpy as np
import pytest

import playground as pg
from export.optional import framework
from playground.export import to_jax
from playground.testing import assert_close
from support import SQUARE_AND_ADD

jax = framework("jax")
jnp = jax.numpy

X = np.float32([0.5, -1.5, 2.0])


def with_rule(forward, backward):
    f = jax.custom_vjp(forward)
    f.defvjp(lambda x: (f(x), x), lambda x, dy: (backward(x, dy),))
    return f


cube = with_rule(lambda x: x**3, lambda x, dy: dy * 3 * x * x)
wrong_cube = with_rule(lambda x: x**3, lambda x, dy: dy * 3.003 * x * x)


def test_their_rule_serves_every_mode():
    f = pg.from_jax(wrong_cube)
    assert_close(pg.grad(f)(X), 3.003 * X * X)
    assert_close(pg.grad(pg.grad(f))(X), 6.006 * X)
    assert_close(pg.jvp(f, (X,), (X,))[1], 3.003 * X**3)
    traced = pg.function(pg.grad(f))
    for x in (X, 2 * X):
        assert_close(traced(x), 3.003 * x * x)


def test_several_inputs_and_outputs_with_ints_and_keywords():
    f = pg.from_jax(lambda p, at, scale: (p["x"][at] * p["a"] * scale, p["x"].argmax()))
    p = {"x": pg.Variable(X), "a": pg.Variable(2.0)}
    with pg.Tape() as tape:
        y, best = f(p, pg.asarray([2, 2]), scale=3)
    assert best.item() == 2
    gradients = tape.gradient(y, p)
    assert gradients["x"].numpy().tolist() == [0, 0, 12]
    assert gradients["a"].item() == 12


def test_a_backward_in_numpy_has_no_derivative():
    f = pg.from_jax(with_rule(lambda x: x**3, lambda x, dy: np.asarray(dy) * 3 * np.square(x)))
    assert_close(pg.grad(f)(X), 3 * X * X)
    with pytest.raises(ValueError, match="needs a backward that JAX can differentiate"):
        pg.grad(pg.grad(f))(X)


@pytest.mark.parametrize("wrap", [lambda f: f, jax.jit, pg.from_jax, lambda f: lambda x: f(x) + 1])
def test_the_checker_needs_no_adapter_and_leaves_the_settings(wrap):
    right = pg.check_gradients(wrap(cube), jnp.asarray(X))
    assert str(right) == "The gradient is right: it agrees with finite differences."
    assert "1.001 times" in str(pg.check_gradients(wrap(wrong_cube), jnp.asarray(X)))
    assert not jax.config.jax_enable_x64
    assert jnp.ones(1).dtype == np.float32


def test_the_second_order():
    flat = with_rule(lambda x: x**3, lambda x, dy: dy * 3 * x * jax.lax.stop_gradient(x))
    assert pg.check_gradients(cube, jnp.asarray(X), order=2).ok
    assert pg.check_gradients(flat, jnp.asarray(X)).ok
    assert "second derivative" in str(pg.check_gradients(flat, jnp.asarray(X), order=2))


def test_a_pytree_s_leaves_are_named_and_a_key_is_passed_on():
    def f(params, key):
        return params["a"] * wrong_cube(params["b"]) * jax.random.normal(key, (3,), jnp.float32)

    report = pg.check_gradients(f, {"a": jnp.asarray(X), "b": jnp.asarray(X)}, jax.random.key(0))
    assert {each.input for each in report.failures} == {"input 0['b']"}


def test_a_function_that_is_float32_only():
    weights = jnp.asarray(X)
    report = pg.check_gradients(lambda x: jax.lax.mul(jnp.sin(x), weights), jnp.asarray(X))
    assert report.ok
    assert "computes in float32" in str(report)


def test_bfloat16_and_our_own_export():
    x = jnp.asarray(X, jnp.bfloat16)
    assert pg.check_gradients(to_jax(pg.Kernel(SQUARE_AND_ADD)), x).ok
    assert_close(pg.Kernel(SQUARE_AND_ADD)(x), X * X + X)
    assert_close(x / 3, X / 3)
    assert_close(pg.jacobians(cube, x)[0][0], np.diag(3 * X * X))


def test_a_kernel_under_jax_s_tracing_points_to_to_jax():
    with pytest.raises(TypeError, match="to_jax"):
        jax.grad(pg.Kernel(SQUARE_AND_ADD))(1.0)
