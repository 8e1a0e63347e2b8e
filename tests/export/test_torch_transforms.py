"""Derivatives of any order, forward mode and `torch.func`."""

import functools

import numpy as np
import pytest

import playground as pg
from export.kernels import (
    DROPOUT,
    MARGINS,
    MIXES,
    RMS_NORM,
    ROUND_THROUGH,
    TANH,
    doubles,
    mixed,
    peers,
)
from export.optional import framework
from export.test_torch import compiled, leaves
from playground.export import mapping, to_torch
from playground.export.derivatives import Derivative
from support import elementwise, noise

torch = framework("torch")
func, forward_ad, assert_close = torch.func, torch.autograd.forward_ad, torch.testing.assert_close
pytestmark = pytest.mark.filterwarnings("ignore:`torch.jit.script` is deprecated")
PEERS = peers(torch)


def pair(case):
    kernel, call, peer = PEERS[case]
    return functools.partial(call, to_torch(kernel)), peer


def rms_norm(x, weight):
    return x / (x.square().mean(-1, keepdim=True) + 1e-5).sqrt() * weight


def gradient(f):
    return func.grad(lambda *each: f(*each).sin().sum(), (0, 1))


@pytest.mark.parametrize(("case", "modes"), MIXES)
def test_every_mix_of_modes(case, modes):
    assert_close(*(mixed(f, modes, torch, func) for f in pair(case)), rtol=1e-9, atol=1e-11)


@pytest.mark.parametrize("case", PEERS)
def test_gradcheck_and_gradgradcheck(case):
    f, inputs = pair(case)[0], leaves(*doubles(0))
    assert torch.autograd.gradcheck(f, inputs, check_forward_ad=True, check_batched_grad=True)
    assert torch.autograd.gradgradcheck(f, inputs, check_fwd_over_rev=True, fast_mode=True)


def test_jacobians_and_hessians():
    inputs = tuple(map(torch.tensor, doubles(0)))

    def derivatives(f):
        def loss(x, w):
            return f(x, w).sin().sum()

        functional = torch.autograd.functional
        return (
            func.jacrev(f, (0, 1))(*inputs),
            func.jacfwd(f, (0, 1))(*inputs),
            func.hessian(loss, (0, 1))(*inputs),
            func.jacfwd(func.jacfwd(loss))(*inputs),
            functional.hessian(loss, inputs, vectorize=True),
            functional.hvp(loss, inputs, inputs),  # which differentiates at a dy of zeros
            functional.jvp(f, inputs, inputs),
        )

    assert_close(derivatives(to_torch(RMS_NORM)), derivatives(rms_norm))


def test_dual_tensors_and_gradients_of_their_tangents():
    def run(f):
        x, v = leaves(noise(4), noise(4, seed=1))
        with forward_ad.dual_level():
            tangent = forward_ad.unpack_dual(f(forward_ad.make_dual(x, v))).tangent
            assert forward_ad.unpack_dual(f(x)).tangent is None
        return tangent, torch.autograd.grad(tangent.square().sum(), (x, v))

    assert_close(run(to_torch(TANH)), run(torch.tanh))


def test_no_grad_holds_inside_a_transform():
    op = to_torch(TANH)

    def f(x):
        with torch.no_grad():
            constant = op(x)
        return constant * x

    x = torch.tensor(0.5)
    assert func.grad(f)(x) == op(x)
    assert func.grad(func.grad(f))(x) == 0


def test_every_mode_follows_a_hand_written_gradient_or_raises():
    f, x = to_torch(elementwise("floor(x)", "x * x * dy")), torch.tensor(3.0)
    found = [func.grad(f), func.jacfwd(f), func.hessian(f), func.jacfwd(func.jacfwd(f))]
    assert [each(x) for each in found] == [9, 9, 6, 6]
    clipped = to_torch(elementwise("x", "clamp(dy, -1.0, 1.0)"))
    assert func.grad(lambda x: 5 * clipped(x))(x) == 1
    with pytest.raises(ValueError, match="may not be linear in dy"):
        func.jvp(clipped, (x,), (x,))


def test_stop_gradient():
    f, x = to_torch(ROUND_THROUGH), torch.tensor(2.8)
    assert [each(x) for each in (f, func.grad(f), func.jacfwd(f), func.hessian(f))] == [9, 6, 6, 2]


@pytest.fixture
def batches(monkeypatch):
    """Of each launch of the kernel or of a derivative."""
    evaluate, found = Derivative.evaluate, []

    def spy(derivative, launch, operands):
        found.append(launch.bound.batch)
        return evaluate(derivative, launch, operands)

    monkeypatch.setattr(Derivative, "evaluate", spy)
    return found


@pytest.mark.parametrize("axes", [(0, 0), (0, None), (None, 0), (1, -1)])
@pytest.mark.parametrize(
    ("kernel", "shapes", "batch"),
    [(DROPOUT, [(2, 5), (5,)], (2,)), (pg.gallery.load("matmul"), [(2, 4), (4, 5)], ())],
    ids=["with a batch", "without"],
)
def test_vmap_is_a_loop_in_one_launch(batches, kernel, shapes, batch, axes):
    op, stacks = to_torch(kernel), [torch.tensor(noise(3, *s, seed=len(s))) for s in shapes]
    inputs = [
        x[0] if axis is None else x.movedim(0, axis) for x, axis in zip(stacks, axes, strict=True)
    ]

    def looped(f, axes):
        def items(x, axis):
            return [x] * 3 if axis is None else x.unbind(axis)

        def run(*own):
            results = map(f, *map(items, own, axes))
            return torch.utils._pytree.tree_map(lambda *each: torch.stack(each), *results)

        return run

    def compositions(vmap):
        mapped = vmap(op, axes)
        return mapped(*inputs), gradient(mapped)(*inputs), vmap(gradient(op), axes)(*inputs)

    ours = compositions(func.vmap)
    assert batches == [(3, *batch)] * 5
    assert_close(ours, compositions(looped))


def test_vmap_is_a_loop_of_launches_where_one_would_repeat_too_much(batches, monkeypatch):
    monkeypatch.setattr(mapping.limits, "TENSOR_ELEMENTS", 20)
    x, w = map(torch.tensor, (noise(3, 2, 5), noise(5)))
    ours, theirs = (gradient(func.vmap(f, (0, None)))(x, w) for f in (to_torch(RMS_NORM), rms_norm))
    assert batches == [(2,)] * 6
    assert_close(ours, theirs)


@pytest.mark.parametrize("kind", MARGINS)
def test_named_outputs_under_nested_vmaps(kind):
    kernel, x, labels = MARGINS[kind], noise(4, 3), np.int64([2, 0])
    op, table = to_torch(kernel), (np.stack([x, x]), np.repeat(labels[:, None], 4, 1))

    def run(x, label):
        outputs, tangents = func.jvp(lambda x: op(x, label)[1:], (x,), (x * x,))
        return op(x, label)[0], *outputs, *tangents

    ours = func.vmap(func.vmap(run, (0, None)), (None, 0))(torch.tensor(x), torch.tensor(labels))
    outputs, tangents = pg.jvp(kernel, table, (table[0] ** 2, None))
    assert_close(ours, [torch.tensor(each.numpy()) for each in (*outputs, *tangents[1:])])


def test_transforms_under_compile():
    x, w = map(torch.tensor, (noise(3, 5), noise(5)))

    def transformed(f):
        return lambda x, w: (
            func.vmap(gradient(f), (0, None))(x, w),
            func.jvp(gradient(f), (x, w), (x, w)),
        )

    run, _ = compiled(transformed(to_torch(RMS_NORM)))
    assert_close(run(x, w), transformed(rms_norm)(x, w), rtol=1e-4, atol=1e-4)
