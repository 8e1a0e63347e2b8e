"""A rounded figure that depends on where a tensor's values lie, for a text form."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_PROJECTIONS = 2
_DECIMALS = 3
# As a share of the tensor's norm. A smaller spread is not magnified, since it may be only rounding.
_LEAST_SPREAD = 0.1


def fingerprint_of(array: NDArray[Any]) -> str:
    """Random projections of the values less their mean, scaled to be near 1 in size.

    Stored notebooks compare this text, so it must never change. That is why the weights come from
    `RandomState`, whose stream NumPy has frozen.
    """
    values = array.astype(np.float64).ravel()
    with np.errstate(under="ignore"):
        values /= abs(values).max(initial=0, where=np.isfinite(values)) or 1
        np.nan_to_num(values, copy=False, nan=2, posinf=3, neginf=-3)
        least = _LEAST_SPREAD * np.linalg.norm(values)
        values -= values.sum() / max(1, values.size)
        values /= max(np.linalg.norm(values), least) or 1
        weights = np.random.RandomState(0)
        figures = [values @ weights.uniform(-2, 2, values.size) for _ in range(_PROJECTIONS)]
    return "/".join(f"{each:z.{_DECIMALS}f}" for each in figures)
