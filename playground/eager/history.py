"""Numbers the tensors, and remembers what the latest ones were computed from.

A tape cannot differentiate what it did not record. This lets it at least notice that one of its
constants was computed from a source. Only numbers are kept, so no tensor is kept alive.
"""

import itertools
from collections.abc import Iterable, Mapping

serial_numbers = itertools.count()

REMEMBERED = 8192

# At `serial % REMEMBERED`: that serial number, and then those of the op's inputs.
ring: list[tuple[int, ...]] = [(-1,)] * REMEMBERED


def descends(serials: Iterable[int], ancestors: Mapping[int, int]) -> bool:
    """Whether any of these tensors is known to have been computed from one of `ancestors`.

    Each ancestor comes with the serial number since which it has had its present value.
    """
    oldest = min(ancestors.values(), default=0)
    seen = set(serials)
    pending = list(seen)
    while pending:
        serial = pending.pop()
        entry = ring[serial % REMEMBERED]
        if entry[0] != serial or serial < oldest:
            continue
        for parent in entry[1:]:
            if ancestors.get(parent, serial) < serial:
                return True
            if parent not in seen:
                seen.add(parent)
                pending.append(parent)
    return False
