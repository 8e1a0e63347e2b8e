"""Places the buffers that launches hand to each other in one block of memory."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np

from playground.compiler.codegen.llvm import protocol
from playground.compiler.ir.interface import dtype_of
from playground.compiler.ir.program import Launch


def whole_lines(size: int) -> int:
    return size + -size % protocol.CACHE_LINE


def dtypes(launches: Sequence[Launch], floats: np.dtype[Any]) -> dict[str, np.dtype[Any]]:
    return {name: dtype_of(own, floats) for each in launches for name, own in each.types()}


def offsets(
    launches: Sequence[Launch], sizes: Mapping[str, int], kept: Collection[str]
) -> tuple[dict[str, int], int]:
    """Each buffer takes the first gap among those still in use. Also gives the end of them all."""
    starts: dict[str, int] = {}
    ends: dict[str, int] = {}
    for at, launch in enumerate(launches):
        if (name := launch.writes[0]) in sizes:
            needed = {*kept, *(each for later in launches[at:] for each in later.reads)}
            # With lines to spare, or buffers of one size would compete for the same cache sets.
            start, size = 0, whole_lines(sizes[name]) + 5 * protocol.CACHE_LINE
            for other in sorted(needed.intersection(starts), key=lambda n: starts[n or ""]):
                if other and starts[other] < start + size:
                    start = max(start, ends[other])
            starts[name], ends[name] = start, start + size
    return starts, max(ends.values(), default=0)
