"""A set of elements as a few boxes, for a picture to light."""

import numpy as np
from numpy.typing import NDArray

Region = list[int | tuple[int, int]]  # on each axis, a position or a range

_MOST_SINGLE = 1_000
_MOST_REGIONS = 20_000


def regions(mask: NDArray[np.bool_]) -> list[Region] | None:
    """None if the elements are too scattered."""
    if np.count_nonzero(mask) <= _MOST_SINGLE:
        return [[*each] for each in np.argwhere(mask).tolist()]
    shape = mask.shape
    for axis in range(mask.ndim):
        if (mask == (first := mask.take([0], axis))).all():
            mask = first
    edges = (np.diff(mask, 1, axis, False, False) for axis in range(mask.ndim))
    along, edge = min(enumerate(edges), key=lambda pair: np.count_nonzero(pair[1]))
    if np.count_nonzero(edge) > 2 * _MOST_REGIONS:
        return None
    found: list[Region] = []
    for start, stop in np.argwhere(np.moveaxis(edge, along, -1)).reshape(-1, 2, mask.ndim).tolist():
        box: Region = [*start[:along], (start[-1], stop[-1]), *start[along:-1]]
        found.append(
            [at if n == m else (0, n) for at, n, m in zip(box, shape, mask.shape, strict=True)]
        )
    return found
