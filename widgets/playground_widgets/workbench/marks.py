"""What the editors show of the op's cost: each line's share of it, and warnings; or counts."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from playground_widgets import _library
from playground_widgets._library import inspection
from playground_widgets.workbench.counts import counts
from playground_widgets.workbench.cuda_run import CudaRun
from playground_widgets.workbench.run import Run
from playground_widgets.worker import OutOfTimeError, time_allowed


def marks(run: Run, seconds: float) -> dict[str, Any] | None:
    """The `costs` of the front end's protocol, which are empty if they take longer to find.

    None if the code is not valid for these inputs.
    """
    try:
        with time_allowed(seconds):
            return _counted(run) if isinstance(run, CudaRun) else _estimated(run, run.costs())
    except OutOfTimeError:
        return _estimated(run, [])
    except _library.Cancelled:
        raise
    except Exception:  # the verdict has it, and the plan's tab
        return None


def _counted(run: CudaRun) -> dict[str, Any] | None:
    if not (profiles := run.profiles()):
        return None
    has_batch = any(axes and axes.batched for axes in run.outline.inputs.values())
    return _estimated(run, []) | {"counts": counts(profiles, has_batch=has_batch)}


def _estimated(
    run: Run, sections: Sequence[tuple[tuple[str, ...], inspection.Costs]]
) -> dict[str, Any]:
    editors, lines, warnings = run.editors, [], {}
    for inputs in dict.fromkeys(inputs for inputs, _ in sections):
        own = [costs for covered, costs in sections if covered == inputs]
        editor, names = editors[inputs[0]] if inputs else _library.KERNEL_EDITOR, ", ".join(inputs)
        outputs = "the outputs' work" if len(own) > 1 else "the output's work"
        whole = f"the work for the gradient of {names}" if inputs else outputs
        if any(costs.is_as_if_large for costs in own):
            whole += ", split into stages as a large run would be"
        lines += [
            {"editor": editor, "line": line, "share": share, "of": whole}
            for line, share in _shares(own).items()
        ]
        for each in (warning for costs in own for warning in costs.warnings):
            text = f"Gradient of {names}: {each.text}" if inputs else each.text
            place = {"editor": _library.editor_of(each.span), "line": each.span.line}
            warnings[each.span, text] = place | {"text": text}
    return {
        "lines": lines,
        "counts": None,
        "warnings": list(warnings.values()),
        "isSplit": any(costs.program.is_split for _, costs in sections),
        "isAsIfLarge": any(costs.is_as_if_large for _, costs in sections),
    }


def _shares(sections: Sequence[inspection.Costs]) -> dict[int, float]:
    """By line, of all their work. A helper's line may have a share in each."""
    total, found = sum(each.work for each in sections), defaultdict[int, float](float)
    for each in sections:
        for line, share in each.shares.items():
            found[line] += share * (each.work / total)
    return dict(sorted(found.items()))
