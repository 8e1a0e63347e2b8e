"""The kernels of the gallery and of ../sources, through the public API."""

import functools
import itertools
from collections.abc import Callable
from importlib import resources
from pathlib import Path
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


def source(name: str) -> str:
    in_gallery = name in pg.gallery.names()
    folder = resources.files(pg.gallery) if in_gallery else Path(__file__).parents[1] / "sources"
    return (folder / f"{name}.glsl").read_text("utf-8")


@functools.cache
def kernel(name: str) -> pg.Kernel:
    return pg.Kernel(source(name))


def forward(workload: Workload, f: Callable[..., Any] | None = None) -> Run:
    f, sizes = f or kernel(workload.name), workload.named_sizes
    inputs = [pg.tensor(each) for each in workload.inputs]
    return lambda: [f(*inputs, **sizes)]


def with_gradients(workload: Workload, f: Callable[..., Any] | None = None) -> Run:
    return functools.partial(_differentiator(workload), f or kernel(workload.name))


def edited(workload: Workload) -> Run:
    """Each run has a constant that no run had before, so no cache can answer."""
    constant, edits = _CONSTANTS[workload.name], itertools.count(1)
    before, after = source(workload.name).split(repr(constant))
    differentiate = _differentiator(workload)

    def run() -> list[pg.Tensor]:
        return differentiate(pg.Kernel(f"{before}{constant * (1 + 1e-6 * next(edits))!r}{after}"))

    return run


def _differentiator(workload: Workload) -> Callable[[Callable[..., Any]], list[pg.Tensor]]:
    inputs, dy = [pg.tensor(each) for each in workload.inputs], pg.tensor(workload.dy)
    floats, sizes = workload.floats, workload.named_sizes

    def differentiate(f: Callable[..., Any]) -> list[pg.Tensor]:
        output, gradients = pg.value_and_grad(f, floats)(*inputs, dy=dy, **sizes)
        return [output, *gradients]

    return differentiate
