"""A `Kernel` in CUDA C on "cuda", and in other frameworks."""

import functools
import os
import sys
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest

import playground as pg
from cuda_c.ops import CHAIN, NORM, NORM_BACK, W, X, assert_close, chain, gradients, norm, random
from export.optional import framework
from ops import stand_in
from ops.stand_in import DeviceArray
from playground import export
from playground.kernel import raw_kernel
from playground_widgets import Workbench

SOURCES = {"written": NORM + NORM_BACK, "derived": NORM}
DY = random(5, 6, seed=1)
TYPED = """
#pragma signature x[N], n[N] -> y[N], bytes[N]
#pragma launch k<<<1, N>>>(y, bytes, x, n)
__global__ void k(half* y, unsigned char* bytes, const float* x, const unsigned* n) {
  y[threadIdx.x] = x[threadIdx.x], bytes[threadIdx.x] = n[threadIdx.x];
}
"""

each_source = pytest.mark.parametrize("source", SOURCES.values(), ids=SOURCES)


@functools.cache
def compiled_by_nvrtc(code):
    from cuda.ptx import compiled_to_ptx

    compiled_to_ptx(code, ())


@pytest.fixture
def cupy(monkeypatch):
    """A stand-in. NVRTC must accept each text, which then runs as a RawKernel on the CPU."""
    if not (os.environ.get("CI") or (find_spec("cuda") and find_spec("cuda.bindings"))):
        pytest.skip("needs cuda-bindings and NVRTC")
    cupy = stand_in.new_cupy()

    def launch(kernel, grid, block, arguments, shared_mem):
        def on_host(parameter, given):
            if parameter.memory:
                return None if given is None else given.values
            assert given.nbytes == parameter.size
            return np.frombuffer(given.tobytes(), parameter.fields[0][1].value)[0]

        cupy.launched.append(kernel.name)
        given = [*map(on_host, kernel._parsed().parameters, arguments)]
        kernel(grid, block, given, shared_mem=shared_mem)

    def raw_module(*, code, options, name_expressions):
        compiled_by_nvrtc(code)
        (name,) = name_expressions
        function = functools.partial(launch, pg.RawKernel(code, name, options))
        return SimpleNamespace(get_function={name: function}.get)

    def asarray(array, order=None):
        return DeviceArray(np.asarray(getattr(array, "values", array), order=order))

    vars(cupy).update(RawModule=raw_module, asarray=asarray, launched=[])
    address = property(lambda own: SimpleNamespace(ptr=own.values.ctypes.data))
    monkeypatch.setattr(DeviceArray, "data", address, raising=False)
    monkeypatch.setitem(sys.modules, "cupy", cupy)
    raw_kernel.gpu_function.cache_clear()
    return cupy


def module_of(text):
    assert "playground" not in text.partition('"""\n\n')[2].replace("kernel-playground", "")
    exec(text, names := {})
    return SimpleNamespace(**names)


@each_source
def test_on_cuda_it_runs_through_cupy(cupy, source):
    k, inputs = pg.Kernel(source), [pg.tensor(each, device="cuda") for each in (X, W)]
    with pg.Tape() as tape:
        tape.watch(inputs)
        y, _ = k(*inputs, epsilon=0.1)
    found = tape.gradient(y, inputs, pg.tensor(DY, device="cuda"))
    assert (len(cupy.launched), {each.device for each in (y, *found)}) == (2, {"cuda"})
    assert_close(found, gradients(norm, X, W, epsilon=0.1))
    wide, _ = k(pg.tensor(X, "float64", "cuda"), inputs[1], epsilon=0.1)
    assert (len(cupy.launched), wide.device, wide.dtype) == (2, "cuda", "float64")


def test_a_workbench_lets_no_hazard_reach_the_gpu(cupy, tmp_path, monkeypatch):
    monkeypatch.setenv("PLAYGROUND_DRAFTS", str(tmp_path))
    bench = Workbench(NORM, pg.tensor(X, device="cuda"), W, values={"epsilon": 0.1})
    assert "GPU and CPU agree" in str(bench.wait())
    launches = len(cupy.launched)
    bench.source = NORM.replace("__syncthreads();", "")
    assert isinstance(bench.wait().error, pg.HazardError)
    assert len(cupy.launched) == launches > 0
    bench.close()


@each_source
def test_a_module_for_cupy_stands_alone(cupy, source):
    op = module_of(export.to_cupy_source(pg.Kernel(source), X, W, epsilon=0.1))
    x, w, dy = map(cupy.asarray, (X, W, DY))
    assert_close(map(cupy.asnumpy, op.forward(x, w)), norm(pg.tensor(X), W, 0.1))
    found = op.backward(x, w, (dy, None), epsilon=2)
    assert_close(map(cupy.asnumpy, found), gradients(norm, X, W, epsilon=2))
    with pytest.raises(ValueError, match=r"x must have shape \(5, 6\)"):
        op.forward(x[:2], w)


def test_a_module_reverses_launches_that_work_in_place(cupy):
    text = CHAIN.replace("{ y[threadIdx.x] *=", "{ for (int i = 0; i < 2; i++) y[threadIdx.x] *=")
    k, inputs = pg.Kernel(text), (W, random(6, seed=2))
    op = module_of(export.to_cupy_source(k, *inputs, by=3))
    found = op.backward(*inputs, (random(6, seed=1), None))
    assert_close(map(cupy.asnumpy, found), gradients(lambda x, out: 9 * x**4 * out, *inputs))


def test_a_module_refuses_what_it_was_not_exported_for(cupy):
    k = pg.Kernel(SOURCES["written"].replace("C, epsilon)", "C, epsilon / 2)"))
    op = module_of(export.to_cupy_source(k, X, W, epsilon=0.1))
    with pytest.raises(ValueError, match="computed from epsilon"):
        op.forward(X, W, epsilon=0.2)
    with pytest.raises(ValueError, match=r"does not take grad\(rstd\)"):
        op.backward(X, W, (DY, DY[:, 0]))
    with pytest.raises(TypeError, match="float32 inputs"):
        export.to_cupy_source(k, X.astype(float), W, epsilon=0.1)


@each_source
def test_in_pytorch(source):
    torch = framework("torch")
    op = export.to_torch(pg.Kernel(source))
    x, w = (torch.tensor(each, requires_grad=True) for each in (X, W))
    y, _ = op(x, w, epsilon=0.1)
    found = torch.autograd.grad(y, (x, w), torch.tensor(DY), create_graph=True)
    assert_close([each.detach() for each in found], gradients(norm, X, W, epsilon=0.1))
    with pytest.raises(ValueError, match="first derivatives only"):
        found[0].sum().backward()
    xs = random(2, 5, 6)
    mapped = torch.vmap(lambda own: op(own, w.detach(), epsilon=0.1))(torch.tensor(xs))
    assert_close(mapped, norm(pg.tensor(xs), W, 0.1))


@each_source
def test_in_jax(source):
    jax = framework("jax")
    op = functools.partial(export.to_jax(pg.Kernel(source)), epsilon=0.1)
    found = jax.jit(jax.grad(lambda x, w: (op(x, w)[0] * DY).sum(), (0, 1)))(X, W)
    assert_close(found, gradients(norm, X, W, epsilon=0.1))
    with pytest.raises(ValueError, match="no forward mode"):
        jax.jvp(op, (X, W), (X, W))


def test_a_mapped_keyword_in_jax():
    jax, by = framework("jax"), np.float32([2, 3])
    op = export.to_jax(pg.Kernel(CHAIN))
    found, _ = jax.vmap(lambda own: op(W, W, by=own))(by)
    assert_close(found, [chain(W, W, each)[0] for each in by])


def test_the_frameworks_get_the_pointers_own_dtypes():
    torch, jax, k = framework("torch"), framework("jax"), pg.Kernel(TYPED)
    y, small = export.to_torch(k)(torch.tensor([0.5]), torch.tensor([258]))
    assert (y.dtype, small.dtype, y.item(), small.item()) == (torch.float16, torch.uint8, 0.5, 2)
    y, small = jax.jit(export.to_jax(k))(np.float32([0.5]), np.int32([258]))
    assert (y.dtype, small.dtype, y.item(), small.item()) == ("float16", "uint8", 0.5, 2)
