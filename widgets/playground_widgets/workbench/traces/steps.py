"""The steps of a run, for the slider and the notes on an editor's lines."""

from typing import Any

from playground_widgets import _library
from playground_widgets._library import inspection
from playground_widgets.workbench.traces import wording

# Of a long run, so many steps are sent from its start, from its end, and around each focus.
_STRETCH = 5_000


def steps(found: inspection.Inspection, focus: int | None, nan: int | None) -> dict[str, Any]:
    """A view turns to the trip `focus`. That one and the NaN's are always among those sent."""
    ends = found.trip_ends
    anchors = (0, ends[-1], ends[focus or 0], ends[nan or 0])
    sent: list[int] = []
    trips: list[tuple[int, int, int]] = []
    skipped: dict[tuple[object, str], int] = {}  # each variable's latest step
    for trip, (start, end) in enumerate(zip((0, *ends), ends, strict=False)):
        own = (at for at in range(start, end) if at not in found.overshoots)
        is_near = any(start - _STRETCH <= each <= end + _STRETCH for each in anchors)
        if is_near or ends[-1] <= 4 * _STRETCH:
            sent += sorted(skipped.values())
            first = len(sent)
            sent += own
            trips.append((trip, first, len(sent)))
            skipped.clear()
        else:
            skipped.update(((found.places[at], found.steps[at].variable), at) for at in own)
    return {"steps": [_step(found, at) for at in sent], "trips": trips, "trip": focus}


def _step(found: inspection.Inspection, at: int) -> tuple[str, int, str, str]:
    line, variable, value = found.steps[at]
    return _library.editor_of(found.places[at]), line, variable, wording.number(value)
