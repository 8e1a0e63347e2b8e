"""Takes a program's buffers slice by slice, and puts its results together.

Modules exported for CuPy carry this file's text, so it imports nothing of the library.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any

import numpy as np


def run_in_slices(
    run: Callable[[dict[str, Any], int], None],
    buffers: Mapping[str, Any],
    cut: Collection[str],
    length: int,
    size: int,
    *,
    results: Collection[str],
    upstreams: Collection[str],
    takes_many: bool = False,
) -> None:
    """Fills the results' buffers. Those that are not `cut` get the sum over the slices.

    `run` is given the buffers of so many slices of `size` rows, and leaves the results in them.
    """
    rows = {name: each.reshape(length, -1) for name, each in buffers.items() if name in cut}
    totals: dict[str, Any] = {name: 0.0 for name in results if name not in rows}
    first = 0
    while first < length:
        again = max(first + size - length, 0)  # the last slice is filled up with rows done
        count = max((length - first) // size, 1) if takes_many else 1
        own = {**buffers, **{n: a[first - again :][: count * size] for n, a in rows.items()}}
        places = {name: own[name] for name in results if name in rows}
        if again:
            own |= {name: each.copy() for name, each in places.items()}
        if again and totals:  # to which those rows must add nothing a second time
            for name in upstreams:
                own[name] = own[name].copy()
                own[name][:again] = 0
        run(own, count)
        for name, place in places.items():
            if own[name] is not place:
                place[again:] = own[name].reshape(place.shape)[again:]
        with np.errstate(all="ignore"):
            totals = {n: own[n].reshape(-1).astype(np.float64) + t for n, t in totals.items()}
        first += count * size
    with np.errstate(all="ignore"):
        for name, total in totals.items():
            buffers[name][...] = total.reshape(buffers[name].shape)
