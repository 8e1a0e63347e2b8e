"""The launches that a GPU refuses. Figures are those of NVIDIA's CUDA C++ Programming Guide."""

import math

from playground.compiler.ir.grid import Geometry, GridKernel

LARGEST_GRID = 2**31 - 1, 65535, 65535
_LARGEST_BLOCK, _MOST_THREADS = (1024, 1024, 64), 1024
_SHARED_BYTES, _CONSTANT_BYTES = 48 * 1024, 64 * 1024
_SHARED_BYTES_ON_REQUEST = 227 * 1024  # the most of any GPU


def refusal(kernel: GridKernel, geometry: Geometry, dynamic_bytes_allowed: int = 0) -> str | None:
    """Why, if a GPU would refuse it. A program may ask for more shared memory than usual."""
    if (threads := math.prod(geometry.block)) > _MOST_THREADS and min(geometry.block) > 0:
        return f"a block of {threads:,} threads is past a GPU's limit of {_MOST_THREADS:,}"
    sizes = {"gridDim": (geometry.grid, LARGEST_GRID), "blockDim": (geometry.block, _LARGEST_BLOCK)}
    for name, (given, largest) in sizes.items():
        for axis, size, limit in zip("xyz", given, largest, strict=True):
            if not 1 <= size <= limit:
                return f"{name}.{axis} is {size:,}, but a GPU takes from 1 to {limit:,}"
    if threads > (kernel.most_threads or threads):
        bound = kernel.most_threads
        return f"a block of {threads:,} threads is past its __launch_bounds__ of {bound:,}"
    static, constant = (
        sum(each.size or 0 for each in kernel.memories if each.space == space)
        for space in ("shared", "constant")
    )
    if constant > _CONSTANT_BYTES:
        return f"{constant:,} __constant__ bytes are past a GPU's limit of {_CONSTANT_BYTES:,}"
    if (dynamic := geometry.shared_bytes) < 0:
        return f"a launch cannot have {dynamic:,} bytes of shared memory"
    limit = _SHARED_BYTES
    if static <= limit:
        limit = min(max(limit, static + dynamic_bytes_allowed), _SHARED_BYTES_ON_REQUEST)
    if static + dynamic > limit:
        return (
            f"{static + dynamic:,} bytes of shared memory ({static:,} static and "
            f"{dynamic:,} dynamic) are past a GPU's limit of {limit:,} for a block"
        )
    return None
