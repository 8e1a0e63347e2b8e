"""Lowers a kernel's text, and interprets it."""

import numpy as np

from playground.compiler.errors import Source
from playground.compiler.frontend.cuda import parse_kernel
from playground.compiler.ir.grid import Geometry
from playground.compiler.ir.grid_interpreter import interpret_grid
from playground.compiler.ir.verifier import verify_grid


def lowered(code, name="k", *more):
    kernel = parse_kernel(Source(code), name, *more)
    verify_grid(kernel)
    return kernel


def run(kernel, *arguments, threads=1, shared_bytes=0, dtype=np.float32):
    """In one block. Gives what it prints."""
    named = {
        each.name: value if each.memory else (value,)
        for each, value in zip(kernel.parameters, arguments, strict=True)
    }
    geometry = Geometry((1, 1, 1), (threads, 1, 1), shared_bytes)
    return interpret_grid(kernel, geometry, named, np.dtype(dtype))
