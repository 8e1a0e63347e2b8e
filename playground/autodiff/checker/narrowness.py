"""Notices from its values that a function of float64 rounds to float32 inside.

A hand-written forward pass may do so while its backward does not, so that no gradient shows it.
"""

from collections.abc import Callable

import numpy as np

from playground.eager.dtypes import Array

_SHORT, _LONG = 2**-23, 2**-10  # steps, of the scale: about float32's spacing, and far above it
_NOISY = 2**-21  # of the long step's change: float32 gives about 2**-13, and float64 2**-42
_SHARE = 0.1  # of the outputs that move


def is_rounded(y: Array, value_at: Callable[[float], Array]) -> bool:
    """`value_at` gives the outputs that far along one direction from those at the point, `y`."""
    far = value_at(_LONG)
    change = abs(far - y)
    if not (moves := np.isfinite(change) & (change > 2**-30 * abs(y))).any():
        return False
    # A quantiser's steps fit in float32 too, but leave its last bits empty.
    narrowed = far[moves].astype(np.float32)
    if (narrowed == far[moves]).all() and (narrowed.view(np.uint32) & 0xFF).any():
        return True
    # A third difference is all rounding, unless a kink is in its span: so take the lesser of two.
    differences = np.diff([value_at(at * _SHORT) for at in range(1, 8)], 3, axis=0)
    noise = np.minimum(abs(differences[0]), abs(differences[-1]))
    moves &= noise < change / 8  # what is left of terms that cancel is as noisy at any step
    return bool(np.count_nonzero(moves & (noise > _NOISY * change)) > _SHARE * moves.sum())
