"""An element as the sum of its terms."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from playground_widgets._library import inspection
from playground_widgets.pictures.summary import first_index
from playground_widgets.workbench.traces import wording

_MOST_LISTED = 100


class Sum:
    def __init__(self, terms: Mapping[str, inspection.Terms]) -> None:
        """They are by output."""
        self._terms = terms
        places = {name: np.flatnonzero(each.is_term) for name, each in terms.items()}
        parts = [terms[name].values.ravel()[own] for name, own in places.items()]
        values = np.concatenate(parts or [np.zeros(0)])
        largest = _largest(values)
        starts, names = np.cumsum([0, *map(len, parts)]), list(terms)
        self.listed: list[inspection.Reading] = []
        for at, owner in zip(largest, np.searchsorted(starts, largest, "right") - 1, strict=True):
            name = names[owner]
            index = np.unravel_index(places[name][at - starts[owner]], terms[name].values.shape)
            self.listed.append(inspection.Reading(name, tuple(map(int, index))))
        self.count = len(values)
        with np.errstate(all="ignore"):
            wide = np.float64 if values.dtype.kind == "f" else np.int64
            self._rest = np.delete(values, largest).sum(dtype=wide)

    def value(self, term: inspection.Reading) -> Any:
        return self._terms[term.input].values[term.index]

    def json(self, ranks: Mapping[str, int]) -> dict[str, Any]:
        """With the outputs' ranks. A term of fewer indices is a whole item of the batch."""

        def label(name: str, index: tuple[int, ...]) -> str:
            places = [*map(str, index), *":" * (ranks.get(name, 0) - len(index))]
            prefix = name if len(ranks) > 1 else ""
            return f"{prefix}[{', '.join(places)}]" if places or not prefix else prefix

        listed = [
            {
                "output": term.input,
                "index": term.index,
                "label": label(*term),
                "value": wording.pictured(self.value(term)),
            }
            for term in self.listed
        ]
        return {"count": self.count, "terms": listed, "rest": wording.pictured(self._rest)}

    def remarks(self) -> list[str]:
        """For a gradient."""
        if not all(each.is_linear for each in self._terms.values()):
            return ["The code is not linear in dy, as a gradient is, so it has no term for each."]
        up, down = self._first(np.inf), self._first(-np.inf)
        if not (up and down) or any(np.isnan(x.values).any() for x in self._terms.values()):
            return []
        return [f"Adding +inf, from {up}, and -inf, from {down}, gives NaN."]

    def _first(self, value: float) -> str | None:
        for name, each in self._terms.items():
            if (is_it := each.values == value).any():
                return wording.output_element(inspection.Reading(name, first_index(is_it)))
        return None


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
