"""Says, in the user's lines and names, why a loop is run again for each element."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from playground.compiler.analysis import nests
from playground.compiler.analysis.redundancy import RedoneLoop
from playground.compiler.analysis.sizes import starts_anywhere, volume
from playground.compiler.analysis.slight_dependence import Dependence, Through
from playground.compiler.errors import Span
from playground.compiler.ir import tree, values, walk
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.values import Axis, Load, Value

_COMPONENTS = "xyzwuv"


class Wording:
    def __init__(self, module: tree.Module, axes: Sequence[Axis], batch: Shape) -> None:
        own = axes[len(axes) - len(module.interface.output_shape) :]
        self._sizes = {each: (each.size,) if each in own else batch for each in axes}
        names = _names_of_coordinates(module)
        self._names = {
            axis: [*names[at], "getOutputCoords()" + f".{_COMPONENTS[at]}" * (len(own) > 1)]
            for at, axis in enumerate(own)
        }

    def warning(self, loop: RedoneLoop, *, is_split: bool) -> str:
        end = loop.value.operands[0] if nests.is_scan(loop.value) else None
        elements = self._elements(loop, end.free if end else ())
        again = f"The loop at line {loop.span.line} runs again for each of {elements} elements"
        if causes := [e for e in loop.dependences if (e.through, e.value) != (Through.END, end)]:
            return f"{again}, since {self._because(causes, loop.span)}"
        if unused := [self._axis(each) for each in loop.unused if each.size > 1]:
            though = f"it does not depend on {' or '.join(unused)}"
        else:
            though = "they differ only in where it stops"
        unsplit = "" if is_split else ": sharing it would save too little of the kernel's work"
        return f"{again}, although {though}{_obstacle(loop.value) or unsplit}."

    def _elements(self, loop: RedoneLoop, scanned: Collection[Value]) -> str:
        axes = list(self._sizes)
        if loop.starts < volume(axes):  # then some do share it
            shared = {*scanned, *(loop.unused if loop.dependences else ())}
            axes = [each for each in axes if each not in shared]
        return " x ".join(str(size) for each in axes for size in self._sizes[each])

    def _because(self, causes: Sequence[Dependence], header: Span) -> str:
        cause = causes[0]
        span, value = cause.span or header, cause.value
        axes = dict.fromkeys(self._axis(each.axis, span) for each in causes if each.value is value)
        depends, is_here = f"depends on {' and '.join(axes)}", span.line == header.line
        loop = "it" if is_here else f"the loop at line {span.line}"
        line = "it" if is_here else f"line {span.line}"
        beyond = cause.loop.fold.step // abs(cause.loop.fold.step) * (cause.through == Through.END)
        is_axis = value in (cause.axis, values.shifted(cause.axis, beyond))
        place = next(iter(axes)) if is_axis else f"a place that {depends}"
        match cause.through:
            case Through.START:
                return f"{loop} starts at {place}. Count from the fixed end, and it can be a scan."
            case Through.END:
                return f"{loop} stops at {place}, and {_why_no_scan(cause)}."
            case Through.TEST:
                is_limit = value.op not in ("==", "!=") and cause.loop.counter in value.operands
                advice = " Count from the fixed end to there, and it can be a scan." * is_limit
                return f"{line} has a test that {depends}.{advice}"
            case Through.INITIAL:
                return (
                    f"{_named(value, 'its result')} starts from a value that {depends}. "
                    "Start from a constant, and bring that value in after the loop."
                )
        name = _named(value, "")
        used = f"{name}, which {depends}" if name else f"a value that {depends}"
        return (
            f"{line} uses {place if is_axis else used}. "
            "Take that out of the sum, and the rest can be shared."
        )

    def _axis(self, axis: Axis, span: Span | None = None) -> str:
        """By the name that the code at that place uses, if it uses one."""
        if axis not in self._names:
            return "the item of the batch"
        names = self._names[axis]
        used = (
            n for n in names if span and re.search(rf"(?<![\w.]){re.escape(n)}(?!\w)", span.text)
        )
        return f"`{next(used, names[0])}`"


def _names_of_coordinates(module: tree.Module) -> defaultdict[int, list[str]]:
    """For each axis, the variables that always hold the element's coordinate, in their order."""
    statements = list(walk.statements(module.main))
    changed = {each.variable for each in statements if isinstance(each, tree.Assign)}
    holds: dict[tree.Expression, int] = {}
    names: defaultdict[int, list[str]] = defaultdict(list)
    for each in statements:
        if isinstance(each, tree.Declare) and each.variable not in changed:
            value = each.value
            axis = value.axis if isinstance(value, tree.Coordinate) else holds.get(value)
            if axis is not None:
                holds[each.variable] = axis
                names[axis] += [each.variable.label] * bool(each.variable.label)
    return names


def _named(value: Value, otherwise: str) -> str:
    if value.label:
        return f"`{value.label}`"
    return f"an element of {value.op.buffer}" if isinstance(value.op, Load) else otherwise


def _why_no_scan(cause: Dependence) -> str:
    loop = cause.loop
    if loop.goes_on is not values.TRUE:
        return "may also stop early, which a scan cannot"
    if loop.starts[loop.counter].number is None:
        return "does not start at a constant, as a scan must"
    if values.is_carried(loop.starts[loop.state]):
        total = _named(loop.state, "result")
        return f"goes on from the outer loop's {total}. Give the inner loop a variable of its own"
    return "is not shared as a scan" + _obstacle(loop.value(None))


def _obstacle(loop: Value) -> str:
    if carried := [each for each in values.in_order(loop.free) if values.is_carried(each)]:
        return f": it uses {_named(carried[0], 'a value')}, which the loop around it carries"
    if any(map(starts_anywhere, loop.free)):
        return ": data or a uniform decides where the loop around it starts"
    return ""
