"""A CUDA kernel: a module that runs once for each thread of a grid, and works on `Memory`.

Its module's coordinates are blockIdx.z, .y and .x, and then threadIdx.z, .y and .x, as ints. It has
no inputs and no output, and its arrays always raise out of range. Its sums are added as written.

A barrier lets its threads go when each thread of the block, or of the warp's mask, waits at that
very statement or has ended. Threads that wait at different ones are a hazard. A shuffle from a
lane that takes no part gives zero. A vector is aligned or not from the start of its memory.

A run in float64 takes FLOAT for double and rounds to no narrower format. Memory that holds floats
is then stretched, so that each float of the source has 8 bytes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

from numpy.typing import NDArray

from playground.compiler.ir import tree
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.types import BOOL, INT

WARP_SIZE = 32
INTERFACE = Interface((), (1,) * 6)  # of every such module; a launch gives the true sizes

# Each is x, y and z.
BLOCK_INDEX = tuple(map(tree.Coordinate, (2, 1, 0)))
THREAD_INDEX = tuple(map(tree.Coordinate, (5, 4, 3)))
GRID_SIZE = tuple(tree.Uniform("gridDim", axis, INT) for axis in range(3))
BLOCK_SIZE = tuple(tree.Uniform("blockDim", axis, INT) for axis in range(3))


def is_null(memory: Memory) -> tree.Uniform:
    """Whether a pointer parameter was given None. Its memory then has no bytes."""
    return tree.Uniform(f"{memory.name} is null", 0, BOOL)


@dataclass(frozen=True)
class Parameter:
    """A pointer, which has a memory; or numbers, the components of the uniform of this name."""

    name: str
    spelling: str  # of its type, such as "const float4 *"
    memory: Memory | None = None
    # Of a number, or of what a pointer points to: each scalar's offset in bytes, and its format.
    fields: tuple[tuple[int, Format], ...] = ()
    size: int = 0  # of that, in bytes


@dataclass(frozen=True, eq=False)
class GridKernel:
    name: str
    parameters: tuple[Parameter, ...]
    # The parameters' and all others that it uses. Those `extern __shared__` are one, with no size.
    memories: tuple[Memory, ...]
    module: tree.Module
    most_threads: int | None = None  # of a block, by `__launch_bounds__`
    has_fences: bool = False  # whether it calls `__threadfence`, so that its atomics order memory


class Geometry(NamedTuple):
    """Sizes are x, y and z."""

    grid: tuple[int, int, int]
    block: tuple[int, int, int]
    shared_bytes: int = 0


# By parameter: a contiguous array, which is written in place, or None; or a number for each field.
Arguments: TypeAlias = Mapping[str, NDArray[Any] | tuple[int | float, ...] | None]
