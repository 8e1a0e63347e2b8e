import copy
import itertools

import numpy as np
import pytest

import playground as pg
from compiler.splitting import EAGER
from export.kernels import (
    DROPOUT,
    HALF_BROKEN,
    LARGEST,
    LOOKUP,
    MARGINS,
    NEXT_ID,
    RAMP,
    RECURRENCE,
    RMS_NORM,
    TANH,
    expected,
)
from export.optional import framework, run_the_manual_s_example
from gallery_inputs import gallery_inputs
from kernel import test_outputs
from playground.compiler import options
from playground.export import to_torch
from playground.kernel.running import Launch
from playground.kernel.runs import Run
from support import ENDLESS, elementwise, noise

torch = framework("torch")
MOMENTS = pg.Kernel(test_outputs.MOMENTS)


def leaves(*arrays):
    return [torch.tensor(each, requires_grad=each.dtype.kind == "f") for each in arrays]


def compiled(function):
    """Compiled for any sizes, and the list of the graphs that this has taken."""
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    torch.compiler.reset()
    return torch.compile(function, backend=backend, fullgraph=True, dynamic=True), graphs


@pytest.mark.parametrize("name", ["blur", "layer_norm", "gaussian_splats", "mandelbrot"])
def test_the_gallery(name):
    kernel, (arrays, sizes) = pg.gallery.load(name), gallery_inputs(name)
    inputs = leaves(*arrays)
    result = to_torch(kernel)(*inputs, **sizes)
    dy = noise(*result.shape)
    output, gradients = expected(kernel, arrays, dy, **sizes)
    np.testing.assert_array_equal(result.detach(), output)
    found = torch.autograd.grad(result, inputs, torch.tensor(dy)) if inputs else ()
    for got, gradient in zip(found, gradients, strict=True):
        np.testing.assert_array_equal(got, gradient)


@pytest.mark.parametrize(
    ("kernel", "arrays", "named"),
    [
        (RMS_NORM, [noise(2, 3, 5), noise(5)], {"epsilon": 0.5}),
        (TANH, [noise(4)], {}),
        (LOOKUP, [noise(4), np.array([3, 3, 0])], {}),
        (RAMP, [noise(4)], {"M": 6, "line": [2, 0.5], "flip": True}),
        (LARGEST, [noise(2, 3)], {}),
    ],
)
def test_opcheck_and_gradcheck(kernel, arrays, named):
    op = to_torch(kernel)
    inputs = leaves(*(a.astype(np.float64) if a.dtype.kind == "f" else a for a in arrays))
    assert set(torch.library.opcheck(op, inputs, named).values()) == {"SUCCESS"}
    assert torch.autograd.gradcheck(lambda *each: op(*each, **named), inputs)


def test_an_rms_norm_trains_as_pytorch_s_own_does():
    op = to_torch(RMS_NORM)

    class Norm(torch.nn.RMSNorm):
        def forward(self, x):
            return op(x, self.weight, epsilon=self.eps)

    def trained(norm, prepare):
        torch.manual_seed(0)
        layers = torch.nn.Linear(3, 16), norm(16, eps=1e-3), torch.nn.ReLU(), torch.nn.Linear(16, 1)
        model = torch.nn.Sequential(*layers)
        run, optimizer = prepare(model), torch.optim.SGD(model.parameters(), lr=0.05)
        for batch in (4, 7, 33, 5, 12):
            x = torch.randn(batch, 3)
            optimizer.zero_grad()
            (run(x) - x[:, :1]).square().mean().backward()
            optimizer.step()
        return model.state_dict()

    theirs = trained(torch.nn.RMSNorm, lambda model: model)
    torch.testing.assert_close(trained(Norm, lambda model: model), theirs)
    with torch._dynamo.config.patch(error_on_recompile=True):
        torch.testing.assert_close(trained(Norm, lambda model: compiled(model)[0]), theirs)


@pytest.mark.parametrize(
    ("signature", "shapes"),
    [
        ("X", lambda n: [(n, 3)]),
        ("X, Y", lambda n: [(n, 1), (3,)]),
        ("X[..., C], Y[..., C] -> [..., C * 2]", lambda n: [(n, 3), (n, 3)]),
        ("X[N] -> [(N - 20) / 3 + 9, (N - 20) % 3 + 5, min(N, 9), max(N, 9)]", lambda n: [(n,)]),
    ],
)
def test_sizes_stay_symbolic(signature, shapes):
    kernel = pg.Kernel("void main() { setOutput(1.0); }", signature)
    op = to_torch(kernel)

    def with_its_shape(*inputs):
        result = op(*inputs)
        return result, result.shape

    run, graphs = compiled(with_its_shape)
    for size in (5, 12, 7):
        arrays = [noise(*shape) for shape in shapes(size)]
        result, shape = run(*map(torch.tensor, arrays))
        assert result.shape == shape == kernel(*arrays).shape
    assert len(graphs) == 1


def test_uniforms_and_sizes_change_under_compile():
    op, x = to_torch(RAMP), noise(4)
    run, _ = compiled(lambda x, size, slope: op(x, M=size, line=(slope, 1), skip=3))
    for size, slope in ((5, 2.0), (7, -0.5)):
        right = RAMP(x, M=size, line=(slope, 1), skip=3).numpy()
        np.testing.assert_array_equal(run(torch.tensor(x), size, slope), right)


def test_names_that_python_or_the_schema_has_a_use_for():
    source = """uniform float lambda = 1.0, lambda_ = 1.0, wanted = 1.0, self = 1.0;
        void main() { setOutput(getFromAtOutCoords() * (lambda - lambda_) * wanted * self); }"""
    op, (x,) = to_torch(pg.Kernel(source, "from")), leaves(noise(3))
    run, _ = compiled(lambda x: op(x, lambda__=5.0, lambda_=2.0, wanted=2.0))
    run(x).sum().backward()
    assert x.grad.tolist() == [6, 6, 6]


def test_memory_is_shared(monkeypatch):
    forward, seen = Launch.forward, []

    def spy(launch, array):
        seen.extend([array, *forward(launch, array)])
        return seen[-1:]

    monkeypatch.setattr(Launch, "forward", spy)
    (x,) = leaves(noise(100))
    y = to_torch(TANH)(x)
    assert [each.ctypes.data for each in seen] == [x.data_ptr(), y.data_ptr()]


@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T,
        lambda x: x[1:, ::2],
        lambda x: x[0].expand(3, 6),
        lambda x: x[1, 2],
        lambda x: x[:0],
        lambda x: torch.complex(x, x).conj().imag,
    ],
)
def test_any_layout(view):
    (x,) = leaves(noise(4, 6))
    ours, theirs = to_torch(TANH)(view(x)), torch.tanh(view(x))
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(y.sum(), x) for y in (ours, theirs)))


def test_the_output_may_be_changed_in_place():
    (x,) = leaves(np.float32([-1, 2]))
    to_torch(elementwise("x * x * x"))(x).relu_().sum().backward()
    assert x.grad.tolist() == [0, 12]


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_16_bits_are_computed_in_float32(dtype):
    x = torch.tensor([[300.0, -400.0]], dtype=dtype)
    ones = torch.ones(2, dtype=dtype)
    torch.testing.assert_close(to_torch(RMS_NORM)(x, ones), (x / 353.5534).to(dtype))
    assert to_torch(RMS_NORM)(x, ones.float()).dtype == torch.float32

    x = torch.tensor([5.0], dtype=dtype, requires_grad=True)
    to_torch(TANH)(x).backward()
    torch.testing.assert_close(
        x.grad, torch.tensor([np.cosh(5) ** -2], dtype=dtype), atol=0, rtol=0.01
    )


@pytest.mark.parametrize("dtype", [torch.bool, torch.uint8, torch.int16, torch.int64])
def test_integer_inputs(dtype):
    (x,) = leaves(np.float32([7, 8, 9]))
    y = to_torch(LOOKUP)(x, torch.tensor([1, 1, 0], dtype=dtype))
    y.sum().backward()
    assert (y.tolist(), x.grad.tolist()) == ([8, 8, 7], [1, 2, 0])


def test_only_the_needed_gradients_are_run():
    op, (a, b) = to_torch(HALF_BROKEN), leaves(noise(3), noise(3, seed=1))
    op(a, b.detach()).sum().backward()
    assert torch.equal(a.grad, b)
    with pytest.raises(pg.OutOfBoundsError):
        op(a, b).sum().backward()


@pytest.mark.parametrize("kind", MARGINS)
def test_named_outputs(kind):
    kernel, op = MARGINS[kind], to_torch(MARGINS[kind])
    compiled_op, graphs = compiled(lambda x, labels: op(x, labels))
    for run, rows in itertools.product((op, compiled_op), (4, 7)):
        arrays = noise(rows, 3), np.arange(rows) % 3
        x, labels = leaves(*arrays)
        outputs = run(x, labels)
        assert type(outputs) is tuple
        for ours, right in zip(outputs, kernel(*arrays), strict=True):
            np.testing.assert_array_equal(ours.detach(), right.numpy(), strict=True)
        outputs[2].sum().backward()
        right = pg.grad(lambda *each: kernel(*each)[2])(*arrays)
        np.testing.assert_array_equal(x.grad, right.numpy())
    assert len(graphs) == 1


def test_ints_stay_ints_also_under_autocast():
    op, weight = to_torch(NEXT_ID), torch.eye(2, requires_grad=True)
    with torch.autocast("cpu", torch.bfloat16):
        ids, y = op(torch.tensor([2**24, 3317]), torch.ones(2) @ weight)
    assert (ids.tolist(), ids.dtype, y.dtype) == ([2**24 + 1, 3318], torch.int32, torch.bfloat16)
    y.sum().backward()
    assert weight.grad.tolist() == [[1, 0], [1, 0]]
    with pytest.raises(ValueError, match="Id holds 4294967296"):
        op(torch.tensor([0, 2**32]), y)
    with pytest.raises(TypeError, match="Id is declared int"):
        op(y, y)


def test_a_new_seed_costs_no_new_graph():
    op, arrays = to_torch(DROPOUT), (noise(3, 8), noise(8))
    run, graphs = compiled(lambda x, w, seed: op(x, w, seed=seed))
    for seed in (5, 6, 2**31 - 1):
        right = DROPOUT(*arrays, seed=seed).numpy()
        np.testing.assert_array_equal(run(*leaves(*arrays), seed).detach(), right)
    assert len(graphs) == 1


@pytest.mark.parametrize(
    ("kernel", "saves"), [(RMS_NORM, 2), (TANH, 2), (elementwise("x", "dy"), 1), (MOMENTS, 4)]
)
def test_a_gradient_keeps_only_what_it_reads_and_runs_no_forward(monkeypatch, kernel, saves):
    saved, inputs = [], leaves(noise(2, 5), noise(5))[: len(kernel.inputs)]
    with torch.autograd.graph.saved_tensors_hooks(lambda x: saved.append(x) or x, lambda x: x):
        outputs = to_torch(kernel)(*inputs)
    assert len(saved) == saves
    monkeypatch.delattr(Run, "output" if kernel in (RMS_NORM, MOMENTS) else "gradients")
    monkeypatch.delattr(Launch, "forward")
    outputs[0].sum().backward()


def test_a_gradient_in_stages_gets_the_result_that_it_reads():
    array, dy = noise(64, 512), noise(64, 512, seed=1)
    (x,) = leaves(array)
    to_torch(RECURRENCE)(x).backward(torch.tensor(dy))
    np.testing.assert_array_equal(x.grad, expected(RECURRENCE, [array], dy)[1][0])


def test_equal_gradients_share_no_memory():
    source = """#pragma signature X[R, C], W[C], V[C] -> [R]
    void main() {
      float total = 0.0;
      for (int c = 0; c < C; c++) total += getX(getOutputCoords(), c) * (getW(c) + getV(c));
      setOutput(total);
    }"""
    x, w, v = leaves(noise(5, 7), noise(7), noise(7))
    with options.using(EAGER):
        to_torch(pg.Kernel(source))(x, w, v).sum().backward()
    w.grad.zero_()
    torch.testing.assert_close(v.grad, x.sum(0))


def test_each_export_keeps_its_own_code():
    kernels = [elementwise("2.0 * x"), elementwise("3.0 * x"), elementwise("3.0 * x", "dy * 7.0")]
    ops, (x,) = [to_torch(each) for each in (*kernels, kernels[0])], leaves(np.float32(1))
    assert [op(x).item() for op in ops] == [2, 3, 3, 2]
    assert [torch.autograd.grad(op(x), x)[0].item() for op in ops] == [2, 3, 7, 2]


def test_a_layer_that_holds_the_op_can_be_cloned():
    layer = torch.nn.Module()
    layer.op = to_torch(TANH)
    assert copy.deepcopy(layer).op is layer.op


def test_errors_come_intact():
    lookup, x = to_torch(LOOKUP), torch.ones(3)
    for run in (lookup, compiled(lambda x, at: lookup(x, at))[0]):
        with pytest.raises(pg.OutOfBoundsError, match="line 1, column 25"):
            run(x, torch.tensor([0, 5]))
    with pg.time_limit(0.02), pytest.raises(pg.TimeLimitError):
        to_torch(pg.Kernel(ENDLESS))(x)
    with pytest.raises(pg.CompileError, match="C is already 3"):
        to_torch(RMS_NORM)(x, torch.ones(4))
    with pytest.raises(ValueError, match="16777217"):
        lookup(x, torch.tensor([2**24 + 1]))
    with pytest.raises(TypeError, match="complex64"):
        to_torch(TANH)(torch.complex(x, x))


def test_a_uniform_takes_no_tensor():
    x = torch.ones(3)
    with pytest.raises(RuntimeError, match=r"'epsilon'.*'Parameter'"):
        to_torch(RMS_NORM)(x, x, epsilon=torch.nn.Parameter(torch.tensor(0.1)))
    with pytest.raises(RuntimeError, match="'line'"):
        to_torch(RAMP)(x, M=2, line=[torch.nn.Parameter(torch.tensor(0.1)), 1.0])


def test_uniforms_are_checked():
    op, x = to_torch(RAMP), torch.ones(2)
    assert op(X=x, M=1, line=[2, 0], skip=1.0, flip=1).tolist() == [-2]
    for named in ({"line": [1.0]}, {"skip": 0.5}, {"skip": 2**31}, {"flip": 2}):
        with pytest.raises(TypeError, match=f"the uniform {next(iter(named))} is"):
            op(x, M=1, **{"line": [1, 0], **named})
    signs = [op(x, M=1, line=[zero, zero]).signbit().item() for zero in (0.0, -0.0)]
    assert signs == [False, True]


def test_the_manual():
    run_the_manual_s_example("torch")
