"""The forward run and each gradient as gathers, since a shader writes only its own element.

Where an adjoint cannot be turned inside out, each element of the gradient reruns it for the
outputs that might add to that element, and keeps what they do add there.
"""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from playground.compiler.analysis.affine import (
    all_of,
    apply,
    compare,
    counting_up,
    indices_of,
    integer,
)
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.derive.adjoint import derive_adjoint
from playground.compiler.derive.gather import as_gather
from playground.compiler.derive.readable import readable
from playground.compiler.errors import CompileError, Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import FLOAT, INT, Scalar
from playground.compiler.passes import flatten
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.history import lower_history
from playground.compiler.schedule.hoist import hoist_rows
from playground.export.tfjs import windows
from playground.export.tfjs.windows import Window
from playground.kernel import cache
from playground.kernel.definition import CompilationUnit, Definition
from playground.kernel.signature import Bound

LONGEST_ARRAY = 4096  # browsers allow a variable 64 KB, and may pad each element to 16 bytes
_MOST_RERUNS_AN_ADD = 1024


def flat(stage: CompilationUnit) -> tree.Module:
    return flatten(cache.checked(stage))


def forward(definition: Definition, bound: Bound) -> tree.Module:
    return flat(definition.forward(bound))


def gradient(definition: Definition, bound: Bound, name: str) -> tree.Module:
    """For one item of the batch."""
    if section := definition.texts.gradients.get(name):
        module = flat(definition.gradient(name, bound))
        if not section.is_adjoint:
            return module
        adjoint = _adding_only_to(name, module)
        return _transposed(adjoint) or _by_rerunning(adjoint)
    module = forward(definition, bound)
    gather = _transposed(derive_adjoint(module, (name,)))
    return readable(gather or _by_rerunning(derive_adjoint(hoist_rows(module), (name,))), ())


def with_indices(read: tree.Read, interface: Interface) -> tree.Read:
    return replace(read, indices=indices_of(read, interface))


def _target(statement: tree.Statement) -> tree.Read | None:
    """The element of a gradient that a statement adds to."""
    if isinstance(statement, tree.Accumulate) and isinstance(statement.target, tree.Read):
        return statement.target
    return None


def _adding_only_to(name: str, adjoint: tree.Module) -> tree.Module:
    def change(each: tree.Statement) -> tree.Block:
        return () if (target := _target(each)) and target.input != name else (each,)

    interface = replace(adjoint.interface, adds_to=(name,))
    return replace(adjoint, interface=interface, main=pruned(walk.rewritten(adjoint.main, change)))


def _transposed(adjoint: tree.Module) -> tree.Module | None:
    interface = adjoint.interface
    if any(isinstance(each, tree.Push) for each in walk.statements(adjoint.main)) or any(
        isinstance(each, tree.Pop) for each in walk.expressions(adjoint.main)
    ):
        return None
    sizes = {each.name: tuple(map(integer, each.shape)) for each in interface.inputs}
    return as_gather(adjoint, sizes, dict(interface.extents))


def _by_rerunning(adjoint: tree.Module) -> tree.Module:
    interface, span = adjoint.interface, adjoint.span
    (name,) = interface.adds_to
    runs = list(_most_runs(adjoint))
    adds = [(with_indices(t, interface), count) for s, count in runs if (t := _target(s))]
    if not adds or 0 in (*interface.output_shape, *interface.input(name).shape):
        return replace(
            adjoint, interface=interface.of_gather(name), prologue=(), main=(), epilogue=()
        )
    reach = _reach(adjoint, adds)
    adjoint = lower_history(adjoint, _history_needed(name, runs))

    names = Names.of(adjoint)
    total = tree.Variable(names.fresh("total"), FLOAT, "total")
    outputs = [tree.Variable(names.fresh(f"out{axis}"), INT) for axis in range(len(reach))]
    prologue, body, epilogue = (
        _for_one_element(each, interface, outputs, total)
        for each in (adjoint.prologue, adjoint.main, adjoint.epilogue)
    )
    loops = list(zip(outputs, reach, interface.output_shape, strict=True))
    body = prologue + _over(loops[-1:], body, span) + epilogue
    main = (
        tree.Declare(total, tree.zero(FLOAT), span),
        *_over(loops[:-1], body, span),
        tree.SetOutput(total, span),
    )
    return replace(
        adjoint, interface=interface.of_gather(name), prologue=(), main=main, epilogue=()
    )


def _most_runs(module: tree.Module) -> Iterator[tuple[tree.Statement, float]]:
    """Each statement, and how often it may run for one output element."""
    ranges = Ranges(module, whole_output(module))

    def visit(block: tree.Block, count: float) -> Iterator[tuple[tree.Statement, float]]:
        for each in block:
            yield each, count
            trips = ranges.most_trips(each) if isinstance(each, tree.Loop) else 1
            yield from visit(walk.inner_statements(each), count * max(trips, 1))

    return visit(ranges.block(module.body), 1)


def _reach(adjoint: tree.Module, adds: Sequence[tuple[tree.Read, float]]) -> list[Window]:
    interface, targets = adjoint.interface, [target for target, _ in adds]
    name = targets[0].input
    if target := windows.first_chosen_by_data(adjoint.body, targets):
        problem = "the values of an input decide where this adds to it, which is a true scatter"
        raise _refusal(name, problem, "", target.span)
    reach = windows.find(adjoint, targets)
    visits = math.prod(interface.input(name).shape) * math.prod(each.width for each in reach)
    most_adds = math.prod(interface.output_shape) * sum(count for _, count in adds)
    if visits > _MOST_RERUNS_AN_ADD * most_adds:
        problem = "this index cannot be solved for the outputs that use it, so it is a scatter"
        raise _refusal(name, problem, "", targets[0].span)
    return reach


def _history_needed(name: str, runs: Sequence[tuple[tree.Statement, float]]) -> int:
    depths: Counter[Scalar] = Counter()
    for statement, count in runs:
        if isinstance(statement, tree.Push):
            depths[statement.value.type] += int(min(count, LONGEST_ARRAY + 1))
            if depths[statement.value.type] > LONGEST_ARRAY:
                problem = (
                    "it needs the history of this loop, which is not known to fit in the "
                    f"{LONGEST_ARRAY:,} values that a shader can keep"
                )
                advice = (
                    "give the loop a smaller, constant limit ('int i = 0; i < 100 && ...'), or "
                )
                raise _refusal(name, problem, advice, statement.span)
    return max([1, *depths.values()])


def _refusal(name: str, problem: str, other_advice: str, span: Span) -> CompileError:
    return CompileError(
        f"WebGL cannot compute the gradient of {name}: {problem}; {other_advice}write the "
        f"gradient as '#pragma gradient {name}', which runs once per element of {name}",
        span,
    )


def _for_one_element(
    block: tree.Block, interface: Interface, outputs: Sequence[tree.Variable], total: tree.Variable
) -> tree.Block:
    """Run for the output at `outputs`, it adds to `total` what it has for our element."""

    def moved(expression: tree.Expression) -> tree.Expression:
        if isinstance(expression, tree.Coordinate):
            return outputs[expression.axis]
        if isinstance(expression, tree.Read):
            expression = with_indices(expression, interface)
        return walk.map_operands(expression, moved)

    def is_ours(index: tree.Expression, axis: int, size: int) -> tree.Expression:
        if interface.out_of_bounds == "clamp":
            index = apply("clamp", index, integer(0), integer(size - 1))
        return compare("==", index, tree.Coordinate(axis))

    def change(each: tree.Statement) -> tree.Block:
        match each := walk.map_own_expressions(each, moved):
            case tree.Accumulate(tree.Read(name, indices), value, span):
                pairs = enumerate(zip(indices or (), interface.input(name).shape, strict=True))
                tests = [is_ours(index, axis, size) for axis, (index, size) in pairs]
                added = tree.Assign(total, apply("+", total, value), span)
                return (tree.If(all_of(tests), (added,), (), span),)
            case tree.Accumulate(tree.Variable() as place, value, span):
                return (tree.Assign(place, apply("+", place, value), span),)
            case tree.Accumulate(tree.Element() as element, value, span):
                return (tree.Store(element, apply("+", element, value), span),)
        return (each,)

    return walk.rewritten(block, change)


def _over(
    loops: Sequence[tuple[tree.Variable, Window, int]], body: tree.Block, span: Span
) -> tree.Block:
    for counter, window, size in reversed(loops):
        body = (counting_up(counter, *window.bounds(size), body, span),)
    return body
