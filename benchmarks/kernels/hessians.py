"""Hessian-vector products, as forward mode through the gradient, beside the gradient itself."""

import numpy as np

import playground as pg
from benchmarks.kernels import timing
from benchmarks.kernels.libraries import Run
from benchmarks.kernels.libraries.in_playground import kernel
from benchmarks.kernels.measures import Reading, Settings
from benchmarks.kernels.workloads import Workload

GRADIENT, PRODUCT = "gradient", "product"


def directions(workload: Workload, moves_dy: bool) -> list[np.ndarray | None]:
    """For each input, and then for dy. Within a model, dy depends on the inputs, and moves too."""
    random = np.random.default_rng(1)
    moving = (*workload.floats, *[len(workload.inputs)] * moves_dy)
    return [
        random.standard_normal(each.shape, np.float32) if at in moving else None
        for at, each in enumerate((*workload.inputs, workload.dy))
    ]


def hessian_times_vector(workload: Workload, moves_dy: bool) -> Run:
    gradient = pg.grad(kernel(workload.name), workload.floats)
    primals = [pg.tensor(each) for each in (*workload.inputs, workload.dy)]
    tangents = [None if v is None else pg.tensor(v) for v in directions(workload, moves_dy)]

    def of(*given: pg.Tensor) -> object:
        return gradient(*given[:-1], dy=given[-1], **workload.named_sizes)

    return lambda: list(pg.jvp(of, primals, tangents)[1])


def over_gradient(settings: Settings, name: str, moves_dy: bool) -> Reading:
    """Both include the forward run, and the product includes the gradient."""
    workload = settings.workload(name)
    product = hessian_times_vector(workload, moves_dy)
    with pg.time_limit(settings.time_limit):
        product()
    runs = {GRADIENT: settings.ours("with_gradients", workload), PRODUCT: product}
    times = timing.medians(runs, settings.rounds)
    return Reading(times, times[PRODUCT] / times[GRADIENT])
