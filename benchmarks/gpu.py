"""Times the workloads on the GPU beside CuPy's own ops, jax.jit, torch.compile and a device copy.

Fails if an element-wise kernel reaches less than 85% of the copy's bandwidth.
"""

import argparse
import functools
import math
import os
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import playground as pg
from benchmarks.kernels import libraries, workloads
from benchmarks.kernels.timing import require_agreement
from benchmarks.kernels.workloads import RECIPES, Workload

TARGET = 0.85
ELEMENT_WISE = ("square_and_add", "gelu")
OURS, COPY = "playground", "copy"
ROUNDS, TURN_SECONDS = 5, 0.1


class Run(NamedTuple):
    start: Callable[[], Sequence[Any]]  # gives the output, and then any gradients
    to_host: Callable[[Any], np.ndarray]
    wait: Callable[[Sequence[Any]], object] = lambda _: None  # until the GPU has all of the work


def in_playground(workload: Workload, with_gradients: bool) -> Run:
    module = libraries.load(OURS)
    prepare = module.with_gradients if with_gradients else module.forward
    return Run(prepare(workload), pg.Tensor.numpy)


def in_cupy(workload: Workload, with_gradients: bool) -> Run | None:
    import cupy

    def normalised(x: Any) -> Any:
        return x / cupy.sqrt((x * x).mean(-1, keepdims=True) + 1e-5)

    def softmax(x: Any) -> Any:
        powers = cupy.exp(x - x.max(-1, keepdims=True))
        return powers / powers.sum(-1, keepdims=True)

    def blur(x: Any) -> Any:
        (height, width), padded = x.shape, cupy.pad(x, 2)
        return sum(padded[i : i + height, j : j + width] for i, j in np.ndindex(5, 5)) / 25

    f = {
        "square_and_add": lambda x: x * x + x,
        "gelu": lambda x: 0.5 * x * (1 + cupy.tanh(0.79788456 * (x + 0.044715 * x * x * x))),
        "blur": blur,
        "softmax": softmax,
        "rms_norm": lambda x, weight: normalised(x) * weight,
        "layer_norm": lambda x, w, bias: normalised(x - x.mean(-1, keepdims=True)) * w + bias,
        "matmul": cupy.matmul,
    }.get(workload.op)
    if with_gradients or not f:
        return None
    inputs = [cupy.asarray(each) for each in workload.inputs]
    return Run(lambda: [f(*inputs)], cupy.asnumpy)


def in_jax(workload: Workload, with_gradients: bool) -> Run:
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    module = libraries.load("jax")
    jax = module.jax
    jax.config.update("jax_platforms", "cuda")
    jax.config.update("jax_default_matmul_precision", "float32")
    f = module.function(workload)
    forward = jax.jit(lambda _, *inputs: [f(*inputs)])
    results = module.differentiated(f, workload.floats) if with_gradients else forward
    arrays = [jax.numpy.array(each) for each in (workload.dy, *workload.inputs)]
    return Run(lambda: results(*arrays), np.asarray, jax.block_until_ready)


def in_torch(workload: Workload, with_gradients: bool) -> Run:
    module = libraries.load("torch")
    torch = module.torch
    torch.set_default_device("cuda")
    f = torch.compile(getattr(module, workload.op), dynamic=False)
    prepare = module.with_gradients if with_gradients else module.forward
    return Run(prepare(workload, f), lambda tensor: tensor.cpu().numpy())


PEERS = {"cupy": in_cupy, "jax.jit": in_jax, "torch.compile": in_torch}


def device_copy(workload: Workload) -> Run:
    import cupy

    x = cupy.asarray(workload.inputs[0])
    return Run(lambda: [x.copy()], cupy.asnumpy)


def seconds(run: Run, calls: int) -> float:
    import cupy

    cupy.cuda.runtime.deviceSynchronize()
    began = time.perf_counter()
    for _ in range(calls):
        results = run.start()
    run.wait(results)
    cupy.cuda.runtime.deviceSynchronize()
    return (time.perf_counter() - began) / calls


def on_host(run: Run) -> list[np.ndarray]:
    return [run.to_host(each) for each in run.start()]


def measure(workload: Workload, with_gradients: bool, peers: Sequence[str]) -> dict[str, float]:
    """Median seconds. A peer that cannot run, or gives other values, is reported and left out."""
    runs = {OURS: in_playground(workload, with_gradients)}
    ours = on_host(runs[OURS])
    for name in peers:
        try:
            if run := PEERS[name](workload, with_gradients):
                both = {OURS: lambda: ours, name: functools.partial(on_host, run)}
                require_agreement(both, workload.outliers)
                runs[name] = run
        except Exception as error:
            print(f"  no {name}: {error!r:.200}")
    if workload.name in ELEMENT_WISE and not with_gradients:
        runs[COPY] = device_copy(workload)
    calls = {
        name: math.ceil(TURN_SECONDS / min(seconds(run, 1), seconds(run, 1)))
        for name, run in runs.items()
    }
    rounds = [{n: seconds(run, calls[n]) for n, run in runs.items()} for _ in range(ROUNDS)]
    return {name: statistics.median(each[name] for each in rounds) for name in runs}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    add = parser.add_argument
    add("-w", "--workloads", nargs="+", choices=RECIPES, default=list(RECIPES))
    add("-p", "--peers", nargs="*", choices=PEERS, default=list(PEERS))
    add("--scale", type=float, default=4, help="of each workload's first two sizes (default: 4)")
    arguments = parser.parse_args()

    columns, missed = [OURS, *arguments.peers, COPY], []
    with pg.device("cuda"):
        import cupy

        gpu = cupy.cuda.runtime.getDeviceProperties(cupy.cuda.runtime.getDevice())["name"]
        print(f"{gpu.decode()}, CuPy {cupy.__version__}; median milliseconds, float32")
        print(" " * 60 + "".join(f"{name:>15}" for name in columns))
        for name in arguments.workloads:
            sizes = dict(RECIPES[name].sizes)
            for size in list(sizes)[:2]:
                sizes[size] = math.ceil(sizes[size] * arguments.scale)
            workload = workloads.make(name, sizes)
            for with_gradients in (False, True)[: 1 + bool(workload.inputs)]:
                times = measure(workload, with_gradients, arguments.peers)
                label = f"{name} {list(sizes.values())}" + ", with gradients" * with_gradients
                cells = [f"{1e3 * times[c]:15.3f}" if c in times else " " * 15 for c in columns]
                if COPY in times:
                    share = times[COPY] / times[OURS]
                    cells.append(f"  {share:.0%} of the copy's bandwidth")
                    missed += [name] * (share < TARGET)
                print(f"{label:60}{''.join(cells)}".rstrip(), flush=True)
            cupy.get_default_memory_pool().free_all_blocks()
    if missed:
        print(f"Below the target of {TARGET:.0%}: {', '.join(missed)}")
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
