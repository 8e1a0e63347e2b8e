"""A gradient's element as the sum of its terms."""

from typing import Any

import numpy as np

from playground_widgets._library import inspection
from playground_widgets.pictures.summary import Index, first_index
from playground_widgets.workbench.result import OUTPUT
from playground_widgets.workbench.traces import wording

_MOST_LISTED = 100


class Sum:
    def __init__(self, terms: inspection.Terms) -> None:
        self._terms = terms
        places = np.flatnonzero(terms.is_term)
        values = terms.values.ravel()[places]
        largest = _largest(values)
        indices = (np.unravel_index(at, terms.values.shape) for at in places[largest])
        self.listed: list[Index] = [tuple(map(int, each)) for each in indices]
        self.count = len(values)
        with np.errstate(all="ignore"):
            self._rest = np.delete(values, largest).sum(dtype=np.float64)

    def json(self, rank: int) -> dict[str, Any]:
        """`rank` is the output's. A term of fewer indices is a whole item of the batch."""
        listed = [
            {
                "index": index,
                "label": f"[{', '.join([*map(str, index), *':' * (rank - len(index))])}]",
                "value": wording.pictured(self._terms.values[index]),
            }
            for index in self.listed
        ]
        return {"count": self.count, "terms": listed, "rest": wording.pictured(self._rest)}

    def remarks(self) -> list[str]:
        values = self._terms.values
        if not self._terms.is_linear:
            return ["The code is not linear in dy, as a gradient is, so it has no term for each."]
        infinities = [values == np.inf, values == -np.inf]
        if np.isnan(values).any() or not all(each.any() for each in infinities):
            return []
        up, down = (wording.element(f"{OUTPUT} ", first_index(each)) for each in infinities)
        return [f"Adding +inf, from {up}, and -inf, from {down}, gives NaN."]


def _largest(values: np.ndarray[Any, Any]) -> np.ndarray[Any, Any]:
    """The positions of those to list: NaNs, then by size, and equal ones in their order."""
    sizes = np.nan_to_num(np.abs(values, dtype=np.float64), nan=np.inf)
    chosen = np.arange(len(sizes))
    if len(sizes) > _MOST_LISTED:
        least = np.partition(sizes, -_MOST_LISTED)[-_MOST_LISTED]
        chosen = np.append(
            np.flatnonzero(sizes > least), np.flatnonzero(sizes == least)[:_MOST_LISTED]
        )
    return chosen[np.argsort(-sizes[chosen], kind="stable")][:_MOST_LISTED]
