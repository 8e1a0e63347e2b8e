"""The error for a run that is past its time limit, the same on every device."""

import math

from playground.compiler import stopping
from playground.compiler.analysis.cost import module_work
from playground.compiler.errors import Span, TimeLimitError
from playground.compiler.ir import tree


def overrun(module: tree.Module, items: int, loop: Span | None = None) -> TimeLimitError:
    """`loop` is the one that was running. A run that is sure to end is told its size."""
    message = f"the kernel ran past its time limit of {stopping.seconds_allowed():g} s"
    if (work := items * module_work(module, math.inf)) < math.inf:
        elements = items * math.prod(module.interface.output_shape)
        message += (
            f"; it would end, but takes up to {work:.1e} operations for {elements:,} elements"
        )
    elif loop:
        message += "; does this loop end?"
    return TimeLimitError(message, loop or module.span)
