"""A kernel that is split into stages gives the same results on the GPU."""

import pytest

import playground as pg
from compiler.splitting import EAGER, KERNELS, assert_as_unsplit, inputs_of, planned
from cuda.both import assert_close, value_and_gradients
from playground import export
from playground.compiler import options


@pytest.mark.parametrize(
    ("name", "kind"), [("softmax down columns", "block reduce"), ("recurrence", "scan")]
)
@pytest.mark.usefixtures("cupy")
def test_stages_keep_the_results(name, kind):
    source, sizes, _ = KERNELS[name]
    inputs = inputs_of(source, sizes)
    with options.using(EAGER):
        assert kind in planned(pg.Kernel(source), inputs, device="cuda").kinds
    assert_as_unsplit(source, inputs, EAGER, "cuda")


def test_an_exported_module_has_the_stages(cupy):
    source, sizes, _ = KERNELS["group norm"]
    kernel, inputs, module = pg.Kernel(source), inputs_of(source, sizes), {}
    with options.using(EAGER):
        exec(export.to_cupy_source(kernel, *inputs), module)
    assert "_FORWARD_2" in module
    x, (output, _) = cupy.asarray(inputs[0]), value_and_gradients(kernel, inputs, "cpu", {})
    assert_close(cupy.asnumpy(module["forward"](x)), output)
    assert_close(cupy.asnumpy(module["backward"](x, x)[0]), pg.grad(kernel)(*inputs, dy=inputs[0]))
