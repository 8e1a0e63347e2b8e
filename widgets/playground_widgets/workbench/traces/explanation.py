"""A `Trace` that is filled in part by part, so that an error leaves what was found before it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import playground as pg
from playground_widgets import _library
from playground_widgets._library import KERNEL_EDITOR, inspection
from playground_widgets.pictures.summary import Array
from playground_widgets.titles import gradient_title, input_title, output_title
from playground_widgets.workbench import limits
from playground_widgets.workbench.run import Run
from playground_widgets.workbench.selection import Selection
from playground_widgets.workbench.shared_memory import Arrays
from playground_widgets.workbench.traces import wording
from playground_widgets.workbench.traces.regions import regions
from playground_widgets.workbench.traces.steps import steps

_TITLES = {"input": input_title, "output": output_title, "gradient": gradient_title}


class Explanation:
    def __init__(self, run: Run, selection: Selection, why: str) -> None:
        self.run, self.selection = run, selection
        # By output: the elements to light, whatever is read; and the slopes to draw over it.
        self.lit: dict[str, Array] = {}
        self.slopes: Mapping[str, Array] = {}
        self.shared_memory: Sequence[Arrays] = []
        kind, name, *_ = selection
        is_gradient = kind == "gradient"
        self.message: dict[str, Any] = {
            "why": why,
            "kind": kind,
            "name": name,
            "panel": _TITLES[kind](name) if kind in _TITLES else "The thread",
            "index": selection.element,
            "editor": run.editors.get(name, name) if is_gradient else KERNEL_EDITOR,
            **dict.fromkeys(["value", "channels", "sum", "term", "counts", "point"]),
            **dict.fromkeys(["trip", "nan", "inKernel", "thread"]),
            "steps": [],
            "trips": [],
            "reads": {},
            "disputed": {},
            "remarks": [],
        }

    @contextmanager
    def noting_errors(self) -> Iterator[None]:
        try:
            yield
        except _library.Cancelled:
            raise
        except pg.TimeLimitError:
            parts = "slopes" if self.selection.kind == "input" else "terms"
            parts = "threads" if self.run.outline.is_cuda and parts == "terms" else parts
            self.remark(f"Its {parts} take over {limits.SECONDS_TO_RUN:g} s to find.")
        except Exception as error:
            self.remark(str(error).split("\n")[0])

    def remark(self, *remarks: str) -> None:
        self.message["remarks"] += remarks

    def forward(self, output: str, index: Sequence[int]) -> inspection.Inspection:
        return inspection.trace_forward(self.run.kernel, (output, index), (), self.run.arguments)

    def choose(self, listed: Sequence[inspection.Reading]) -> inspection.Reading | None:
        """The term to step through: the one chosen, or else the largest."""
        chosen = self.selection.term
        term = chosen if chosen in listed else next(iter(listed), None)
        self.message["term"] = term and {"output": term.input, "index": term.index}
        return term

    def light(self, runs: Sequence[inspection.Inspection]) -> None:
        """An input that was not read has an empty list, which dims all of it."""
        is_whole = bool(runs) and not any(each.truncated for each in runs)
        panels = {name: input_title(name) for name in self.run.inputs}
        reads: dict[str, list[Any]] = {title: [] for title in panels.values() if is_whole}
        for name in self.run.kernel.outputs:
            panels |= dict.fromkeys([name, inspection.upstream_of(name)], output_title(name))
        distinct = dict.fromkeys(reading for each in runs for reading in each.reads)
        for name, index in distinct:
            reads.setdefault(panels[name], []).append(index)
        for name, mask in self.lit.items():
            lit = mask.copy()
            for index in reads.pop(panels[name], ()):
                lit[index] = True
            if (boxes := regions(lit)) is not None:
                reads[panels[name]] = boxes
        self.message["reads"] = reads
        if is_whole:
            self.message["counts"] = list(Counter(name for name, _ in distinct).items())

    def step_through(
        self, found: inspection.Inspection, term: inspection.Reading | None = None
    ) -> None:
        """Turns to the trip where the NaN began, or else where the term was added."""
        self.light([found])
        origin = found.origin if self.message["value"] == "NaN" else None
        nan = origin.trip if origin else None
        trip = nan if origin else found.added_in
        if term and found.added_in is None and (origin is None or term == self.selection.term):
            dy = inspection.upstream_of(term.input), term.index
            reads = zip(found.reads, found.read_trips, strict=True)
            trip = next((at for read, at in reads if read == dy), trip)
        self.message |= steps(found, trip, nan) | {"nan": fault(origin)}
        if found.truncated:
            self.remark(
                f"Its steps and reads are those of the first {inspection.TRACED_STATEMENTS:,} "
                "statements, where a trace ends."
            )


def fault(origin: inspection.Origin | None) -> dict[str, Any] | None:
    if origin is None:
        return None
    return {
        "editor": _library.editor_of(origin.place),
        "line": origin.place.line,
        "trip": origin.trip,
        "cause": wording.cause(origin),
    }
