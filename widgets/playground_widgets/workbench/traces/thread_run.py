"""One thread's steps for a view: the slider's stops, and the elements that each touches."""

import bisect
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from playground_widgets import _library
from playground_widgets._library import cuda
from playground_widgets.pictures.summary import Index
from playground_widgets.titles import gradient_title, input_title, output_title, shared_title
from playground_widgets.workbench import limits
from playground_widgets.workbench.run import Run
from playground_widgets.workbench.traces import wording

# By buffer: its title, and its rank if it may lack the batch's axes.
_Pictures = dict[str, tuple[str, int | None]]


class ThreadRun:
    """Its `steps` include one for each barrier."""

    def __init__(self, run: Run, watcher: cuda.Watcher, party: cuda.Party) -> None:
        self._run, self._watcher, self._party = run, watcher, party
        self._when_read, self._when_written = _pictures(run)
        self.followed = watcher.follow(party)
        trace = self.followed.trace
        self.steps = list(trace.steps)
        self._barriers = [each.steps + number for number, each in enumerate(trace.snapshots)]
        for at, each in zip(self._barriers, trace.snapshots, strict=True):
            self.steps.insert(at, cuda.ThreadStep(each.barrier, "", 0))
        self._starts = [*self._stops()]
        self._shapes = {n: x.shape for n, x in [*trace.unset.items()][: limits.MOST_SHARED_ARRAYS]}
        self.shared_memory = [
            {shared_title(name): state[name] for name in self._shapes}
            for state in (trace.unset, *(each.shared for each in trace.snapshots))
        ]

    def stop_of(self, step: int) -> int:
        return bisect.bisect(self._starts, step) - 1

    def writes_to(self, buffer: str, element: Index) -> list[int]:
        """The steps that do. A gradient that a batch shares has none of its axes."""
        return [
            at
            for at, each in enumerate(self.steps)
            if each.verb != "reads" and (found := self._in_global(each)) and found[0] == buffer
            if found[1][len(found[1]) - len(element) :] == element
        ]

    def first_nan(self) -> int | None:
        """The first step that gives one, unless the thread then puts a number in its place."""
        found, replaced = None, set()
        for at, each in reversed([*enumerate(self.steps)]):
            if not math.isnan(each.value):
                replaced.add(each.name)
            elif each.name not in replaced:
                found = at
        return found

    def reads(self) -> list[tuple[str, Index]]:
        """Each buffer and element, once."""
        found = (self._in_global(each) for each in self.steps if each.verb == "reads")
        return [*dict.fromkeys(filter(None, found))]

    def message(self) -> dict[str, Any]:
        """The parts of a `Trace` of the front end's protocol."""
        ends = [*self._starts[1:], len(self.steps)]
        numbers = {at: number for number, at in enumerate(self._barriers, start=1)}
        texts = (
            f"barrier {numbers[at]}" if at in numbers else wording.number(each.value)
            for at, each in enumerate(self.steps)
        )
        is_whole = not (self.followed.trace.truncated or self.followed.trace.error)
        lit: dict[str, list[Index]] = {input_title(n): [] for n in self._run.inputs if is_whole}
        for title, index in filter(None, (self._pictured(*each, "reads") for each in self.reads())):
            lit.setdefault(title, []).append(index)
        touched = ((at, self._touched(each)) for at, each in enumerate(self.steps))
        return {
            "steps": [
                (_library.editor_of(each.span), each.span.line, each.name, text)
                for each, text in zip(self.steps, texts, strict=True)
            ],
            "trips": [(n, *each) for n, each in enumerate(zip(self._starts, ends, strict=False))],
            "reads": lit,
            "thread": {
                "barriers": [*map(self.stop_of, self._barriers)],
                "shared": [*self.shared_memory[0]],
                "touches": [(at, *each) for at, each in touched if each],
                "parties": [],
                "chosen": 0,
            },
        }

    def _stops(self) -> Iterator[int]:
        """One starts with each line, with each trip of a loop on one line, and after a barrier."""
        line, last, seen, barriers = None, None, set[object](), set(self._barriers)
        for at, each in enumerate(self.steps):
            action = each.span, each.verb, None if each.verb else each.name
            is_again = action in seen and not (each.verb and action == last)  # as in a vector
            if each.span.line != line or barriers & {at, at - 1} or is_again:
                yield at
                line, seen = each.span.line, set()
            seen.add(last := action)

    def _in_global(self, step: cuda.ThreadStep) -> tuple[str, Index] | None:
        if not (step.scalar and (place := self.followed.places.get(step.scalar[0]))):
            return None
        element = self._watcher.element(self._party.item, place, step.scalar[1])
        return None if element is None else (place.buffer, element)

    def _touched(self, step: cuda.ThreadStep) -> tuple[str, Index] | None:
        """The picture's title, and the element."""
        if step.scalar and step.cell is not None and (shape := self._shapes.get(step.scalar[0])):
            index = np.unravel_index(step.cell, shape)
            return shared_title(step.scalar[0]), tuple(map(int, index))
        found = self._in_global(step)
        return found and self._pictured(*found, step.verb)

    def _pictured(self, buffer: str, element: Index, verb: str | None) -> tuple[str, Index] | None:
        pictures = self._when_read if verb == "reads" else self._when_written
        if buffer not in pictures:
            return None
        title, rank = pictures[buffer]
        return title, element if rank is None else element[len(element) - rank :]


def _pictures(run: Run) -> tuple[_Pictures, _Pictures]:
    """For reads, and for writes: a name on both sides is the input, and then the output."""
    inputs, outputs = run.inputs, run.outline.outputs
    as_given: _Pictures = {n: (input_title(n), x.ndim) for n, x in inputs.items()}
    as_given |= {cuda.gradient_buffer(n): (output_title(n), None) for n in outputs}
    as_made: _Pictures = {n: (output_title(n), None) for n in outputs}
    as_made |= {cuda.gradient_buffer(n): (gradient_title(n), x.ndim) for n, x in inputs.items()}
    return as_made | as_given, as_given | as_made
