import functools

import numpy as np
import pytest

import playground as pg
from export.kernels import (
    DROPOUT,
    HALF_BROKEN,
    LOOKUP,
    MARGINS,
    MIXES,
    NEXT_ID,
    RAMP,
    RECURRENCE,
    RMS_NORM,
    ROUND_THROUGH,
    TANH,
    expected,
    mixed,
    peers,
)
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


@pytest.mark.parametrize(("case", "modes"), MIXES)
@pytest.mark.sweep
def test_every_mix_of_modes(case, modes):
    with jax.enable_x64():
        kernel, call, peer = peers(jnp)[case]
        ours, theirs = (
            jax.jit(functools.partial(mixed, f, modes, jnp, jax))()
            for f in (functools.partial(call, to_jax(kernel)), peer)
        )
        assert_close(ours, theirs, 1e-9)


def test_hessians_and_linear_maps_without_jit():
    x, w = noise(2, 3), noise(3, seed=1)

    def derivatives(f):
        _, push = jax.linearize(f, x, w)
        y, pull = jax.vjp(f, x, w)
        return (
            jax.hessian(lambda x, w: jnp.sin(f(x, w)).sum(), (0, 1))(x, w),
            jax.jacfwd(f, 1)(x, w),
            push(x * x, w),
            jax.linear_transpose(push, x, w)(y),
            jax.linear_transpose(pull, y)((x * x, w)),
        )

    assert_close(derivatives(to_jax(RMS_NORM)), jax.jit(lambda: derivatives(rms_norm))(), 1e-4)
    with pytest.raises(NotImplementedError, match="not known to be linear"):
        jax.linear_transpose(to_jax(TANH), x)(x)


def test_every_mode_follows_a_hand_written_gradient_or_raises():
    f = to_jax(elementwise("floor(x)", "x * x * dy"))
    found = [jax.grad(f), jax.jacfwd(f), jax.hessian(f), jax.jacfwd(jax.jacfwd(f))]
    assert [each(3.0) for each in found] == [9, 9, 6, 6]
    clipped = to_jax(elementwise("x", "clamp(dy, -1.0, 1.0)"))
    assert jax.jit(jax.grad(lambda x: 5 * clipped(x)))(3.0) == 1
    with pytest.raises(ValueError, match="may not be linear in dy"):
        jax.jvp(clipped, (3.0,), (1.0,))


def test_stop_gradient():
    f = to_jax(ROUND_THROUGH)
    assert [each(2.8) for each in (f, jax.grad(f), jax.jacfwd(f), jax.hessian(f))] == [9, 6, 6, 2]


@pytest.mark.parametrize("kind", MARGINS)
def test_named_outputs(kind):
    kernel, x, labels = MARGINS[kind], noise(2, 4, 3), np.int64([[2, 0, 1, 1], [0, 0, 2, 1]])
    f = to_jax(kernel)

    def run(x, labels):
        return f(x, labels), jax.grad(lambda x: jnp.sin(f(x, labels)[2]).sum())(x)

    gradient = pg.grad(lambda x: pg.sin(kernel(x, labels)[2]))(x)
    right = tuple(each.numpy() for each in kernel(x, labels)), gradient.numpy()
    for each in (run, jax.jit(jax.vmap(run))):
        assert type(each(x, labels)[0]) is tuple
        assert_close(each(x, labels), right)


def test_ints_stay_ints():
    f, x = to_jax(NEXT_ID), jnp.ones(2, jnp.bfloat16)
    for each in (f, jax.jit(f)):
        ids, y = each(np.int64([2**24, 3317]), x)
        assert (ids.tolist(), ids.dtype, y.dtype) == ([2**24 + 1, 3318], np.int32, x.dtype)
    assert jax.grad(lambda x: f(np.int64([0, 1]), x)[1].sum())(x).tolist() == [1, 0]
    for is_wide in (False, True):
        with jax.enable_x64(is_wide), pytest.raises(ValueError, match="Id holds 4294967296"):
            f(np.int64([0, 2**32]), x)
    with pytest.raises(TypeError, match="Id is declared int"):
        f(x, x)


def test_each_mapped_call_counts_its_own_batch():
    f, x, w = to_jax(DROPOUT), noise(3, 2, 8), noise(8)

    def run(x, seed):
        return f(x, w, seed=seed), gradient(functools.partial(f, seed=seed))(x, w)

    def stacked(runs):
        return jax.tree.map(lambda *each: jnp.stack(each), *runs)

    assert_close(run(x[0], 5)[0], DROPOUT(x[0], w, seed=5).numpy(), 0)
    assert_close(jax.vmap(run, (0, None))(x, 5), stacked(run(each, 5) for each in x))
    assert_close(jax.vmap(run)(x, jnp.arange(3)), stacked(map(run, x, range(3))))


def test_a_gradient_that_the_calls_share_is_summed_when_they_run_one_by_one():
    def total(f):
        mapped = jax.vmap(lambda x, w, e: f(x, w, epsilon=e), (0, None, 0))
        return gradient(lambda x, w: mapped(x, w, jnp.arange(3.0)))(noise(3, 2, 5), noise(5))

    assert_close(total(to_jax(RMS_NORM)), total(rms_norm))


def test_a_gradient_in_stages_gets_the_result_that_it_reads():
    x, dy = noise(64, 512), noise(64, 512, seed=1)
    assert_close(jax.vjp(to_jax(RECURRENCE), x)[1](dy), expected(RECURRENCE, [x], dy)[1], 0)


def test_shard_map_sums_the_gradient_of_what_the_devices_share():
    """There is one device here, so only the program can show the sum."""
    mesh, spec = jax.sharding.Mesh(jax.devices()[:1], "rows"), jax.sharding.PartitionSpec
    specs = {"in_specs": (spec("rows"), spec()), "out_specs": spec("rows")}
    run = jax.jit(gradient(jax.shard_map(to_jax(RMS_NORM), mesh=mesh, **specs)))
    x, w = noise(2, 5), noise(5)
    assert "psum" in str(jax.make_jaxpr(run)(x, w))
    assert_close(run(x, w), gradient(rms_norm)(x, w))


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
