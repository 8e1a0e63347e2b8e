"""The interpreter, called as a `RawKernel` is."""

import numpy as np

from playground.compiler.errors import Source
from playground.compiler.frontend.cuda import parse_kernel
from playground.compiler.ir.grid import Geometry
from playground.compiler.ir.grid_interpreter import interpret_grid


def geometry_of(grid, block, shared_mem=0):
    return Geometry((*grid, 1, 1)[:3], (*block, 1, 1)[:3], shared_mem)


def named(kernel, arguments):
    return {
        each.name: given if each.memory else (given,)
        for each, given in zip(kernel.parameters, arguments, strict=True)
    }


class Interpreted:
    def __init__(self, code, name, dtype=np.float32):
        self.kernel, self.dtype = parse_kernel(Source(code), name), dtype

    def __call__(self, grid, block, arguments, shared_mem=0):
        geometry = geometry_of(grid, block, shared_mem)
        return interpret_grid(self.kernel, geometry, named(self.kernel, arguments), self.dtype)
