"""The checker never passes a rule that it did not run."""

import cProfile
import functools
import pstats
import sys

import numpy as np
import pytest

import playground as pg
from export.optional import framework
from playground.export import to_jax, to_torch
from playground_widgets import OpExplorer
from support import SQUARE_AND_ADD

torch, jax = framework("torch"), framework("jax")

X = [1.0, 2.0, 3.0]


def torch_function(forward, backward):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.x = x
            return forward(x)

        @staticmethod
        def backward(ctx, dy):
            return backward(ctx.x, dy)

    return Function.apply


wrong_square = torch_function(lambda x: x * x, lambda x, dy: dy * x)
right_square = torch_function(lambda x: x * x, lambda x, dy: dy * 2 * x)
straight_through = torch_function(torch.round, lambda x, dy: dy)


class Layer(torch.nn.Module):
    def __init__(self, f):
        super().__init__()
        self.f = f

    def forward(self, x):
        return self.f(x)


def hooked():
    layer = Layer(lambda x: x * x)
    layer.register_full_backward_hook(lambda _, gradients, __: (-gradients[0],))
    return layer


def traced_earlier():
    f = pg.function(wrong_square)
    for dtype in ("float32", "float64"):
        f(pg.tensor(X, dtype))
    return f


def with_a_fallback(x):
    try:
        return torch_function(lambda x: x.pow(2), lambda x, dy: dy)(x)
    except Exception:
        return x * x


def jax_square(kind):
    f = kind(lambda x: x * x)
    if kind is jax.custom_vjp:
        f.defvjp(lambda x: (x * x, x), lambda x, dy: (dy * x,))
    else:
        f.defjvps(lambda dx, _, x: dx * x)
    return f


REFUSED = {
    "Function": lambda: wrong_square,
    "in a lambda": lambda: lambda x: pg.sum(wrong_square(x + 1)),
    "in a partial": lambda: functools.partial(wrong_square),
    "in a module": lambda: torch.nn.Sequential(Layer(wrong_square)),
    "no op in forward": lambda: torch_function(lambda x: x, lambda x, dy: -dy),
    "torch's ops in forward": lambda: torch_function(torch.sin, lambda x, dy: dy),
    "its error caught": lambda: with_a_fallback,
    "through NumPy": lambda: lambda x: x + straight_through(torch.tensor(x.numpy() + 0.1)).numpy(),
    "in pg.function": lambda: pg.function(wrong_square),
    "traced earlier": traced_earlier,
    "under pg.grad": lambda: pg.grad(wrong_square),
    "backward hook": hooked,
    "to_torch": lambda: to_torch(pg.Kernel(SQUARE_AND_ADD)),
    "torch.ops": lambda: torch.ops.aten.sin,
    "custom_vjp": lambda: jax_square(jax.custom_vjp),
    "custom_jvp": lambda: jax_square(jax.custom_jvp),
    "custom_vjp through NumPy": lambda: (
        lambda x: pg.tensor(np.asarray(jax_square(jax.custom_vjp)(x.numpy())))
    ),
}


@pytest.mark.filterwarnings("ignore:For backward hooks to be called")
@pytest.mark.parametrize("check", [pg.check_gradients, pg.jacobians])
@pytest.mark.parametrize("make", REFUSED.values(), ids=REFUSED)
def test_a_foreign_rule_is_refused(make, check):
    with pytest.raises(TypeError, match="whose gradient rule playground does not run"):
        check(make(), np.float32(X))
    assert sys.getprofile() is None


def test_with_a_torch_input_the_rule_is_run():
    assert pg.check_gradients(wrong_square, torch.tensor(X)).failures
    assert pg.check_gradients(right_square, torch.tensor(X)).ok


def test_a_jax_export_is_refused():
    with pytest.raises(TypeError, match="no gradient can flow through NumPy"):
        pg.check_gradients(to_jax(pg.Kernel(SQUARE_AND_ADD)), X)


def test_the_explorer_gives_no_verdict():
    explorer = OpExplorer(lambda x: wrong_square(x), pg.tensor(X))
    found = explorer.wait()
    explorer.close()
    assert found.check is None
    assert "whose gradient rule playground does not run" in str(found.error)


@pytest.mark.parametrize(("apply", "is_right"), [(right_square, True), (wrong_square, False)])
def test_a_rule_that_custom_grad_runs_is_judged(apply, is_right):
    @pg.custom_grad
    def f(x):
        leaf = torch.tensor(x.numpy(), requires_grad=True)
        y = apply(leaf)

        def rule(dy):
            seed = torch.tensor(dy.numpy())
            return torch.autograd.grad(y, leaf, seed, retain_graph=True)[0].numpy()

        return y.detach().numpy(), rule

    assert pg.check_gradients(f, X).ok == is_right


@pytest.mark.parametrize(
    "f",
    [
        Layer(lambda x: x * x),
        pg.function(lambda x: x * x),
        lambda x: x * wrong_square(torch.tensor(X)).numpy(),
        lambda x: x * np.asarray(jax.nn.relu(np.float32(X))),
        lambda x: pg.custom_grad(lambda x: (wrong_square(x), lambda dy: dy * 2 * x))(x),
    ],
    ids=["plain module", "pg.function", "torch constant", "JAX constant", "overridden"],
)
def test_a_framework_that_has_no_say_in_the_gradient_is_no_obstacle(f):
    assert pg.check_gradients(f, torch.tensor(X)).ok


def test_a_profiler_goes_on_after_a_check():
    def afterwards():
        pass

    with cProfile.Profile() as profile:
        assert pg.check_gradients(pg.exp, X).ok
        afterwards()
    assert "afterwards" in pstats.Stats(profile).get_stats_profile().func_profiles
