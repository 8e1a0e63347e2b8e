"""What the editors show of the op's cost: each line's share of the work, and warnings."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from playground_widgets import _library
from playground_widgets._library import inspection
from playground_widgets.workbench.run import Run
from playground_widgets.worker import OutOfTimeError, time_allowed


def marks(run: Run, seconds: float) -> dict[str, Any] | None:
    """The `costs` of the front end's protocol, which are empty if they take longer to find.

    None if the code is not valid for these inputs.
    """
    try:
        with time_allowed(seconds):
            sections = run.costs()
    except OutOfTimeError:
        sections = []
    except _library.Cancelled:
        raise
    except Exception:  # the verdict has it, and the plan's tab
        return None
    editors, lines, warnings = run.parts.editors(), [], {}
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
