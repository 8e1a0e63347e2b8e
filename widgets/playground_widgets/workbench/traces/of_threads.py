"""Explains CUDA C by one of its threads: the one that wrote an element, or one that failed."""

from collections import Counter

import numpy as np

import playground as pg
from playground_widgets import _library
from playground_widgets._library import KERNEL_EDITOR, cuda
from playground_widgets.workbench import limits
from playground_widgets.workbench.cuda_run import CudaRun
from playground_widgets.workbench.result import Result
from playground_widgets.workbench.run import Tensors
from playground_widgets.workbench.traces import wording
from playground_widgets.workbench.traces.explanation import Explanation
from playground_widgets.workbench.traces.thread_run import ThreadRun

_IN_ANOTHER_ORDER = (
    "What its atomics give depends on the order of the threads, so these steps may differ from the "
    "run that is drawn."
)
_DERIVED = "Its backward kernel is derived. Take that over to step through it."


def is_at_fault(run: CudaRun, result: Result) -> bool:
    """Whether the error names threads of a launch that the user wrote."""
    error = result.error
    has_threads = isinstance(error, pg.KernelError) and bool(_library.places_of_threads(error))
    return has_threads and (not result.outputs or bool(run.outline.covered))


def explain(trace: Explanation, run: CudaRun, result: Result, dys: Tensors | None) -> None:
    kind, name, index, *_ = trace.selection
    trace.message["editor"] = KERNEL_EDITOR
    if kind == "thread":
        assert isinstance(result.error, pg.KernelError)
        if dys is None:
            return _of_fault(trace, run.watcher(), result.error)
        # With gradients drawn, it was the check's dy that failed: equal stores are no race.
        failing = run.random_dys() if result.gradients else dys
        return _of_fault(trace, run.backward_watcher(failing), result.error)
    tensors = result.outputs if kind == "output" else result.gradients
    trace.message["value"] = wording.pictured(np.asarray(tensors[name])[index])
    if kind == "output":
        return _of_element(trace, run.watcher(), name)
    if dys is None or name not in run.editors:
        return trace.remark(_DERIVED)
    return _of_element(trace, run.backward_watcher(dys), cuda.gradient_buffer(name))


def _of_element(trace: Explanation, watcher: cuda.Watcher, buffer: str) -> None:
    _, name, index, *_ = trace.selection
    if (party := watcher.writer(buffer, index)) is None:
        is_on_both_sides = name in trace.run.inputs and name in trace.run.outline.outputs
        start = "as it started" if is_on_both_sides else "0"
        return trace.remark(f"No thread writes it, so it stays {start}.")
    thread = ThreadRun(trace.run, watcher, party)
    writes = thread.writes_to(buffer, index)
    last = thread.steps[writes[-1]] if writes else None
    who = f"{thread.followed.thread}{_of_launch(thread, party)}"
    if last and last.verb != "writes":
        trace.remark(f"Atomics update it. One of their threads is {who}, at {_line(last.span)}.")
    else:
        trace.remark(f"It is written by {who}{f', at {_line(last.span)}' if last else ''}.")
    if party.item and watcher.is_summed(buffer):
        trace.remark("That is one item's part: the gradient is the sum over the batch.")
    nan = thread.first_nan() if trace.message["value"] == "NaN" else None
    _step_through(trace, thread, writes[-1] if writes and nan is None else nan)
    if nan is not None:
        step = thread.steps[nan]
        trace.message["nan"] = {
            "editor": _library.editor_of(step.span),
            "line": step.span.line,
            "trip": thread.stop_of(nan),
            "cause": "its first NaN",
        }
    return None


def _of_fault(trace: Explanation, watcher: cuda.Watcher, error: pg.KernelError) -> None:
    trace.message["index"] = None
    if not (parties := watcher.at_fault()):
        return trace.remark("is in a derived kernel. Take that over to step through it.")
    chosen = min(trace.selection.element[0], len(parties) - 1)
    names, spans = (
        [str(watcher.thread(each)) for each in parties],
        _library.places_of_threads(error),
    )
    trace.message["panel"] = names[chosen].capitalize()
    thread = ThreadRun(trace.run, watcher, parties[chosen])
    where = _of_launch(thread, parties[chosen]).strip()
    trace.remark(f"{where} is at {_line(spans[chosen])} when the launch fails.".strip())
    scalar = _library.disputed_scalar(error)
    there = [at for at, x in enumerate(thread.steps) if x.span == spans[chosen] and x.verb]
    disputed = (at for at in there if thread.steps[at].scalar == scalar)
    _step_through(trace, thread, next(disputed, None), has_failed=True)
    trace.message["thread"]["parties"] = [
        {"name": name, "editor": _library.editor_of(span), "line": span.line}
        for name, span in zip(names, spans, strict=True)
    ]
    trace.message["thread"]["chosen"] = chosen
    return None


def _line(span: _library.Span) -> str:
    return f"line {span.line}" + f" of {span.source.label}" * bool(span.source.label)


def _of_launch(thread: ThreadRun, party: cuda.Party) -> str:
    item = f" for item {list(party.item)}" * bool(party.item)
    return f" of {thread.followed.kernel.name}{item}"


def _step_through(
    trace: Explanation, thread: ThreadRun, focus: int | None, *, has_failed: bool = False
) -> None:
    """`focus` is the step to turn to; without one, the last."""
    trace.message |= thread.message() | {"trip": None if focus is None else thread.stop_of(focus)}
    trace.shared_memory = thread.shared_memory
    found = thread.followed.trace
    if thread.followed.depends_on_order:
        trace.remark(_IN_ANOTHER_ORDER)
    if isinstance(found.error, pg.TimeLimitError):
        trace.remark(
            f"Its steps end early: following its block takes over {limits.SECONDS_TO_RUN:g} s."
        )
    elif found.truncated:
        trace.remark(
            f"Its steps end early: a trace has up to {cuda.MOST_STEPS:,}, and "
            f"{cuda.MOST_BARRIERS} barriers."
        )
    elif found.error and not has_failed:
        trace.remark("Its steps end early, as its block needs what other blocks write.")
    elif not has_failed:
        reads = Counter(buffer.removesuffix(" again") for buffer, _ in thread.reads())
        listed = ", ".join(f"{count:,} of {tensor}" for tensor, count in reads.items())
        trace.remark(f"That thread reads {listed or 'nothing'} in global memory.")
