"""What the editors show of the op's cost: each line's share of the work, and warnings."""

from typing import Any

from playground_widgets import _library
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
        sections = {}
    except _library.Cancelled:
        raise
    except Exception:  # the verdict has it, and the plan's tab
        return None
    editors, lines, warnings = run.parts.editors(), [], []
    for inputs, costs in sections.items():
        editor, names = editors[inputs[0]] if inputs else _library.KERNEL_EDITOR, ", ".join(inputs)
        whole = f"the work for the gradient of {names}" if inputs else "the output's work"
        if costs.is_as_if_large:
            whole += ", split into stages as a large run would be"
        lines += [
            {"editor": editor, "line": line, "share": share, "of": whole}
            for line, share in costs.shares.items()
        ]
        warnings += [
            {
                "editor": _library.editor_of(each.span),
                "line": each.span.line,
                "text": f"Gradient of {names}: {each.text}" if inputs else each.text,
            }
            for each in costs.warnings
        ]
    is_as_if_large = any(each.is_as_if_large for each in sections.values())
    is_split = any(each.program.is_split for each in sections.values())
    return {
        "lines": lines,
        "warnings": warnings,
        "isSplit": is_split,
        "isAsIfLarge": is_as_if_large,
    }
