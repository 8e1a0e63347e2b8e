"""The checker on PyTorch's functions and tensors, with no adapter."""

import copy

import numpy as np
import pytest

import playground as pg
from export.optional import run_the_manual_s_example
from foreign.test_from_torch import Cube, Scale, function, torch
from playground.export import to_torch
from playground.testing import assert_close
from support import SQUARE_AND_ADD

nn = torch.nn

RIGHT = "The gradient is right: it agrees with finite differences."
SINGLE = "The function computes in float32, so it was checked with longer steps, to about 1%."
WrongCube = function(lambda x: x**3, lambda x, dy: dy * 3.003 * x * x)


def noise(*shape, seed=0):
    return torch.from_numpy(np.random.default_rng(seed).standard_normal(shape, np.float32))


class Layer(nn.Module):
    def __init__(self, f):
        super().__init__()
        self.f, self.weight = f, nn.Parameter(noise(3, seed=1))

    def forward(self, x):
        return x * self.f(self.weight)


@pytest.mark.parametrize("wrap", [lambda f: f, lambda f: f.apply, lambda f: lambda x: f.apply(x)])
@pytest.mark.parametrize(
    "x", [noise(3), nn.Parameter(noise(3)), noise(3).bfloat16(), noise(3).half(), noise(3).double()]
)
def test_an_autograd_function(wrap, x):
    assert str(pg.check_gradients(wrap(Cube), x)) == RIGHT
    report = pg.check_gradients(wrap(WrongCube), x)
    assert "1.001 times what it should be" in str(report)
    assert report.failures[0].input == 0
    assert x.grad is None


def test_a_library_op_and_our_export():
    op = torch.library.custom_op(
        "tests::twice", lambda x: 2 * x, mutates_args=(), schema="(Tensor x) -> Tensor"
    )
    op.register_autograd(lambda ctx, dy: -2 * dy)
    for f in (op, torch.ops.tests.twice):
        assert "sign" in str(pg.check_gradients(f, noise(3)))
    assert str(pg.check_gradients(to_torch(pg.Kernel(SQUARE_AND_ADD)), noise(3))) == RIGHT


def test_a_module_s_parameters_are_checked_and_named():
    report = pg.check_gradients(nn.Sequential(nn.Tanh(), Layer(WrongCube.apply)), noise(2, 3))
    assert {each.input for each in report.failures} == {"parameter 1.weight"}
    assert str(report).startswith("The gradient of parameter 1.weight is wrong")
    assert str(pg.check_gradients(nn.Embedding(4, 2), torch.tensor([1, 3]))) == RIGHT
    assert str(pg.check_gradients(nn.Linear(2, 2), [1, 3])) == RIGHT


def test_a_checkpointed_module_and_one_that_closes_over_itself():
    from torch.utils.checkpoint import checkpoint

    layer = Layer(None)
    layer.f = lambda _: checkpoint(lambda: WrongCube.apply(layer.weight), use_reentrant=False)
    assert {each.input for each in pg.check_gradients(layer, noise(3)).failures} == {
        "parameter weight"
    }


def test_a_parameter_that_cannot_be_moved_is_not_passed_in_silence():
    layer = Layer(None)
    hidden = {"weight": layer.weight}
    layer.f = lambda _: WrongCube.apply(hidden["weight"])
    assert "Not checked: parameter weight" in str(pg.check_gradients(layer, noise(3)))


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x) ** 2])
def test_the_module_is_left_as_it_was(wrap):
    module = nn.Sequential(nn.Linear(3, 2), nn.BatchNorm1d(2))
    module[0].weight.grad = torch.ones(2, 3)
    before, parameters = copy.deepcopy(module.state_dict()), [*map(id, module.parameters())]
    assert str(pg.check_gradients(wrap(module), noise(5, 3))) == RIGHT
    torch.testing.assert_close(module.state_dict(), before, rtol=0, atol=0)
    assert [*map(id, module.parameters())] == parameters
    assert (module[0].weight.grad == 1).all()
    assert module[0].bias.grad is None


def test_a_random_function_is_not_judged_and_the_random_state_stays():
    def seeded(x):
        torch.manual_seed(5)
        return nn.functional.dropout(x)

    state = torch.get_rng_state()
    report = pg.check_gradients(nn.Dropout(), noise(40))
    assert not report.ok
    assert "gives other values on each call" in str(report)
    assert ".eval()" in str(report)
    assert pg.check_gradients(seeded, noise(40)).ok
    assert torch.equal(torch.get_rng_state(), state)


def test_a_function_that_writes_to_its_input_gets_a_copy_and_the_report_says_so():
    x = noise(5)
    report = pg.check_gradients(nn.ReLU(inplace=True), x)
    assert report.ok
    assert "changes input 0 in place" in str(report)
    assert torch.equal(x, noise(5))


def refusing_float64(x):
    assert x.dtype == torch.float32
    return x.sin()


@pytest.mark.parametrize("shape", [(4,), (40, 40)])
@pytest.mark.parametrize(
    "forward",
    [
        refusing_float64,
        lambda x: x.float().sin(),
        lambda x: x.float().sin().to(x.dtype),
        lambda x: torch.from_numpy(np.sin(x.numpy().astype(np.float32))).to(x.dtype) + 1e-9 * x,
    ],
)
def test_float32_only_is_said_and_is_no_false_alarm(forward, shape):
    right, wrong = (function(forward, lambda x, dy, c=c: c * dy * x.cos()) for c in (1, 1.03))
    assert str(pg.check_gradients(right, noise(*shape))) == f"{RIGHT}\n{SINGLE}"
    report = pg.check_gradients(wrong, noise(*shape))
    assert report.failures
    assert SINGLE in str(report)


@pytest.mark.parametrize("f", [lambda x: x.half().sin(), lambda x: x.bfloat16().to(x.dtype).sin()])
def test_a_function_in_half_precision_is_not_judged(f):
    report = pg.check_gradients(f, noise(20))
    assert not report.failures
    assert "too coarse for finite differences" in str(report)


def test_options_and_constants_are_not_checked():
    assert str(pg.check_gradients(Scale, noise(3), 1.0, 2.0)) == RIGHT
    assert str(pg.check_gradients(Scale, noise(3), kwargs={"by": 2.0})) == RIGHT
    x, shift = noise(3).requires_grad_(), noise(3)
    left_out = "Not checked: input 1, which does not require grad."
    assert str(pg.check_gradients(Scale, x, shift, 2.0)) == f"{RIGHT}\n{left_out}"
    assert "zero everywhere" in str(pg.check_gradients(Scale, x.detach(), shift, 2.0))
    assert not pg.check_gradients(lambda x, w: x * WrongCube.apply(w), x, shift).ok


def test_a_cut_graph_does_not_pass():
    assert "graph does not tie it" in str(pg.check_gradients(lambda x: x.detach() * 2, noise(3)))
    report = pg.check_gradients(lambda x: (x.sin(), x.detach().mean()), noise(3))
    assert str(report) == f"{RIGHT}\nNot checked: output[1], which has no grad_fn."


def test_the_second_order():
    flat = function(lambda x: x**3, lambda x, dy: dy * 3 * x * x.detach())
    assert pg.check_gradients(Layer(Cube.apply), noise(3), order=2).ok
    assert pg.check_gradients(flat, noise(3)).ok
    assert "The second derivative by input 0" in str(pg.check_gradients(flat, noise(3), order=2))


def test_jacobians():
    x = nn.Parameter(noise(3))
    by_autodiff, by_differences = pg.jacobians(lambda n, x: n * WrongCube.apply(x), 2, x)
    assert by_autodiff[0] is None
    assert_close(by_autodiff[1], torch.diag(6.006 * x * x))
    assert_close(by_differences[1], torch.diag(6 * x * x))


@pytest.mark.parametrize("x", [noise(3), nn.Parameter(noise(3)), noise(3).bfloat16()])
def test_functions_of_tensors_keep_their_meaning(x):
    kernel, wrong = pg.Kernel(SQUARE_AND_ADD), pg.custom_grad(lambda x: (x * x, lambda dy: dy * x))
    for f in (kernel, pg.sin, lambda x: pg.sum(kernel(x) * x), lambda x: x * x):
        assert str(pg.check_gradients(f, x)) == RIGHT
    assert pg.check_gradients(lambda x: wrong(x), x).failures
    assert pg.check_gradients(lambda x, a: x * wrong(a), x, 2.0).failures[0].input == 1
    with pytest.raises(ValueError, match="reshape"):
        pg.check_gradients(lambda x: pg.reshape(x, (2,)), x)


def test_their_own_error_comes_through():
    with pytest.raises(RuntimeError, match="shapes cannot be multiplied"):
        pg.check_gradients(nn.Linear(4, 2), noise(1, 3))


@pytest.mark.parametrize(
    "use",
    [pg.Kernel(SQUARE_AND_ADD), pg.sin, pg.tensor, lambda x: pg.ones(3) * x, pg.from_torch(Cube)],
)
def test_pytorch_s_graph_is_never_cut_in_silence(use):
    x = nn.Parameter(noise(3))
    with pytest.raises(RuntimeError, match=r"playground\.export\.to_torch"):
        use(x)
    with torch.no_grad():
        assert_close(use(x), use(x.detach().numpy()))
    assert use(x.detach().bfloat16()).dtype == np.float32


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16, torch.float32])
def test_assert_close_allows_for_their_dtype(dtype):
    x = noise(100)
    assert_close(nn.Parameter(x.to(dtype)), x)
    assert_close(
        x[:2], [*nn.Parameter(x[:2].to(dtype))] if dtype == torch.float32 else x[:2].to(dtype)
    )
    with pytest.raises(AssertionError, match="elements differ"):
        assert_close(nn.Parameter(1.03 * x.to(dtype)), x)


def test_the_manual_s_example():
    run_the_manual_s_example("torch", "frameworks.md")
