"""Each kernel's launch, and its runs on the playground and on PoCL."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import playground as pg
from benchmarks.kernels.libraries import Run

IN_OPS = {
    "gelu": lambda x: 0.5 * x * (1 + pg.tanh(0.7978845608 * (x + 0.044715 * x * x * x))),
    "matmul": pg.matmul,
    "tree_sum": lambda x: pg.sum(pg.reshape(x, (-1, 256)), axis=1),
    "softmax": lambda x: pg.softmax(x, axis=1),
}


@dataclass(frozen=True)
class Workload:
    """Its kernel takes the output, the inputs and `n`."""

    name: str
    inputs: dict[str, tuple[int, ...]]
    output: tuple[int, ...]
    grid: tuple[int, ...]
    block: tuple[int, ...]
    n: int
    scale: float = 1.0  # of the matmul's result: another value makes another source

    @functools.cached_property
    def arrays(self) -> list[np.ndarray]:
        random = np.random.default_rng(0)
        return [random.standard_normal(each, np.float32) for each in self.inputs.values()]

    @functools.cached_property
    def upstream(self) -> np.ndarray:
        return np.random.default_rng(1).standard_normal(self.output, np.float32)

    def source(self, suffix: str) -> str:
        kernels = Path(__file__).with_name("kernels" + suffix).read_text().split("\n\n")
        (own,) = (each for each in kernels if re.search(rf"void {self.name}\(", each))
        return own.replace("SCALE", f"{self.scale!r}f")

    def raw(self, *, checks: bool) -> Run:
        kernel, y = pg.RawKernel(self.source(".cu"), self.name), np.zeros(self.output, np.float32)

        def run():
            with pg.hazard_checks(checks):
                kernel(self.grid, self.block, (y, *self.arrays, self.n))
            return [y]

        return run

    def op(self):
        signature = ", ".join(f"{name}{list(shape)}" for name, shape in self.inputs.items())
        grid, block = (f"dim3({', '.join(map(str, each))})" for each in (self.grid, self.block))
        arguments = ", ".join(["y", *self.inputs, str(self.n)])
        return pg.Kernel(
            f"#pragma signature {signature} -> y{list(self.output)}\n"
            f"#pragma launch {self.name}<<<{grid}, {block}>>>({arguments})\n" + self.source(".cu")
        )

    def forward_and_gradient(self) -> tuple[Run, Run]:
        """The second differentiates a run of the first that has been recorded."""
        op, inputs = self.op(), [pg.tensor(each) for each in self.arrays]
        with pg.Tape(persistent=True) as tape:
            tape.watch(inputs)
            y = op(*inputs)
        upstream = pg.tensor(self.upstream)
        return lambda: [op(*inputs)], lambda: tape.gradient(y, inputs, upstream)

    def gradient_in_ops(self):
        inputs = [pg.tensor(each) for each in self.arrays]
        with pg.Tape() as tape:
            tape.watch(inputs)
            y = IN_OPS[self.name](*inputs) * self.scale
        return tape.gradient(y, inputs, pg.tensor(self.upstream))

    def on_pocl(self, queue) -> Run:
        """PoCL works on the arrays where they are, so nothing is copied."""
        import pyopencl as cl

        kernel = cl.Kernel(cl.Program(queue.context, self.source(".cl")).build(), self.name)
        y, flags = np.zeros(self.output, np.float32), cl.mem_flags.USE_HOST_PTR
        buffers = [cl.Buffer(queue.context, flags, hostbuf=each) for each in (y, *self.arrays)]
        threads = tuple(np.multiply(self.grid, self.block).tolist())

        def run():
            kernel(queue, threads, self.block, *buffers, np.int32(self.n)).wait()
            return [y]

        return run


def matmul(n: int, scale: float = 1.0) -> Workload:
    square = n, n
    return Workload(
        "matmul", {"a": square, "b": square}, square, (n // 16, n // 16), (16, 16), n, scale
    )


WORKLOADS = {
    "GELU, 2048²": Workload("gelu", {"x": (2**22,)}, (2**22,), (2**14,), (256,), 2**22),
    "Tiled matmul, 512²": matmul(512),
    "Tree sum, 2²²": Workload("tree_sum", {"x": (2**22,)}, (2**14,), (2**14,), (256,), 2**22),
    "Warp softmax, 4096x1024": Workload(
        "softmax", {"x": (4096, 1024)}, (4096, 1024), (4096,), (32,), 1024
    ),
}
