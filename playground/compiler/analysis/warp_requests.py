"""What a warp's request to memory costs, by NVIDIA's rules. docs/cuda.md has their sources.

Each function takes a row for each request, with each lane's offset in bytes, negative if the lane
is idle. An access is aligned to its size, which is at most 16 bytes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.ir.grid import WARP_SIZE

SECTOR_BYTES = 32
BANKS, BANK_BYTES = 32, 4


def _distinct(units: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Each row sorted, and where each of its active lanes' values first stands."""
    units = np.sort(units, axis=1)
    is_first = units >= 0
    is_first[:, 1:] &= units[:, 1:] != units[:, :-1]
    return units, is_first


def sectors(offsets: NDArray[Any]) -> int:
    """A request to global memory moves each sector that any lane touches, once."""
    return int(np.count_nonzero(_distinct(offsets // SECTOR_BYTES)[1]))


def bank_conflicts(offsets: NDArray[Any], size: int) -> int:
    """How many more passes over shared memory the requests take than they would at best.

    A pass serves one word of each bank, to all the lanes that want it. Accesses of 8 bytes go by
    half warps, and those of 16 by quarter warps.
    """
    size = max(size, BANK_BYTES)
    lanes = WARP_SIZE * BANK_BYTES // size
    bank_groups = BANKS * BANK_BYTES // size  # an access takes all the banks of one group
    units, is_first = _distinct((offsets // size).reshape(-1, lanes))
    keys = units % bank_groups + np.arange(len(units))[:, None] * bank_groups
    loads = np.bincount(keys[is_first], minlength=len(units) * bank_groups)
    return int(np.maximum(loads.reshape(-1, bank_groups).max(axis=1) - 1, 0).sum())
