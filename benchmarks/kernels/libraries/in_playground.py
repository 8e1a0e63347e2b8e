"""The gallery's kernels, through the public API."""

import itertools
from collections.abc import Callable
from importlib import resources
from typing import Any

import playground as pg
from benchmarks.kernels.libraries import Run
from benchmarks.kernels.workloads import Workload

# A constant in each source, to edit.
_CONSTANTS = {"gelu": 0.044715, "blur": 25.0}


@pg.function
def gelu_from_ops(x: pg.Tensor) -> pg.Tensor:
    return 0.5 * x * (1.0 + pg.tanh(0.7978845608028654 * (x + 0.044715 * x * x * x)))


def passes_of_gelu(workload: Workload) -> dict[str, int]:
    functions = {"forward": gelu_from_ops, "backward": pg.function(pg.grad(gelu_from_ops))}
    return {name: len(f.graph(*workload.inputs).nodes) for name, f in functions.items()}


def forward(workload: Workload, f: Callable[..., Any] | None = None) -> Run:
    f, sizes = f or pg.gallery.load(workload.name), workload.sizes
    inputs = [pg.tensor(each) for each in workload.inputs]
    return lambda: [f(*inputs, **sizes)]


def with_gradients(workload: Workload, f: Callable[..., Any] | None = None) -> Run:
    f = f or pg.gallery.load(workload.name)
    inputs, dy = [pg.tensor(each) for each in workload.inputs], pg.tensor(workload.dy)
    return lambda: _differentiate(f, inputs, dy)


def edited(workload: Workload) -> Run:
    """Each run has a constant that no run had before, so no cache can answer."""
    source = (resources.files(pg.gallery) / f"{workload.name}.glsl").read_text("utf-8")
    constant, edits = _CONSTANTS[workload.name], itertools.count(1)
    before, after = source.split(repr(constant))
    inputs, dy = [pg.tensor(each) for each in workload.inputs], pg.tensor(workload.dy)

    def run() -> list[pg.Tensor]:
        kernel = pg.Kernel(f"{before}{constant * (1 + 1e-6 * next(edits))!r}{after}")
        return _differentiate(kernel, inputs, dy)

    return run


def _differentiate(
    f: Callable[..., Any], inputs: list[pg.Tensor], dy: pg.Tensor
) -> list[pg.Tensor]:
    output, gradients = pg.value_and_grad(f, tuple(range(len(inputs))))(*inputs, dy=dy)
    return [output, *gradients]
