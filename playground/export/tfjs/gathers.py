"""An adjoint as a gather, since a shader writes only its own element; or why it cannot be one."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from playground.compiler.analysis.affine import Affine, Forms, indices_of
from playground.compiler.analysis.cost import launch_work
from playground.compiler.analysis.ranges import Ranges, whole_output
from playground.compiler.derive.gather import as_any_gather, as_gather, sizes_of
from playground.compiler.errors import CompileError, Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.program import whole
from playground.compiler.ir.types import Scalar
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.history import lower_history
from playground.export.tfjs.shader import LONGEST_ARRAY

# What a search may cost, in runs of the adjoint for one output.
_MOST_RERUNS_AN_ADD, _RERUNS_AN_ELEMENT = 4096, 16


def gather_of(adjoint: tree.Module, name: str) -> tree.Module:
    """For one of the inputs that a flat adjoint adds to."""
    adjoint = adding_only_to((name,), adjoint)
    interface = adjoint.interface
    runs = _most_runs(adjoint, _values_of_counter)
    adds = [(target, count) for each, count in runs if (target := _target(each))]
    if not adds or 0 in (*interface.output_shape, *interface.input(name).shape):
        return replace(adjoint, interface=interface.of_gather(name), main=())
    forms = Forms(adjoint.main, dict(interface.extents))
    shared = [target for target, _ in adds if not _has_one_writer(target, forms, interface)]
    if target := _first_chosen_by_data(adjoint.main, shared):
        problem = "the values of an input decide where this adds to it, which is a true scatter"
        raise _refusal(name, problem, "", target.span, interface)
    adjoint = with_history_in_arrays(adjoint, name)
    gather, outputs = as_any_gather(adjoint), math.prod(interface.output_shape)
    reruns = _MOST_RERUNS_AN_ADD * sum(count for _, count in adds) * outputs
    reruns += _RERUNS_AN_ELEMENT * math.prod(interface.input(name).shape)
    is_costly = launch_work(whole(gather)) > reruns * launch_work(whole(adjoint)) / outputs
    if is_costly and not as_gather(adjoint, sizes_of(interface), dict(interface.extents)):
        problem = "this index cannot be solved for the outputs that use it, so it is a scatter"
        raise _refusal(name, problem, "", adds[0][0].span, interface)
    return gather


def _target(statement: tree.Statement) -> tree.Read | None:
    """The element of a gradient that a statement adds to."""
    return statement.target if isinstance(statement, tree.Accumulate) else None


def adding_only_to(names: tuple[str, ...], adjoint: tree.Module) -> tree.Module:
    def change(each: tree.Statement) -> tree.Block:
        return () if (target := _target(each)) and target.input not in names else (each,)

    interface = replace(adjoint.interface, adds_to=names)
    return replace(adjoint, interface=interface, main=pruned(walk.rewritten(adjoint.main, change)))


def _values_of_counter(ranges: Ranges, loop: tree.Loop) -> float:
    """Over all elements. A search may have to try each, though one element takes only a few."""
    if not loop.counter or ranges.most_trips(loop) == math.inf:
        return math.inf
    low, high = ranges.bounds(loop.counter.variable)
    return high - low + 1


def _most_runs(
    module: tree.Module, trips_of: Callable[[Ranges, tree.Loop], float]
) -> Iterator[tuple[tree.Statement, float]]:
    """Each statement, and how often it may run for one output element."""
    ranges = Ranges(module, whole_output(module))

    def visit(block: tree.Block, count: float) -> Iterator[tuple[tree.Statement, float]]:
        for each in block:
            yield each, count
            trips = trips_of(ranges, each) if isinstance(each, tree.Loop) else 1
            yield from visit(walk.inner_statements(each), count * max(trips, 1))

    return visit(ranges.block(module.main), 1)


def _has_one_writer(target: tree.Read, forms: Forms, interface: Interface) -> bool:
    """Whether its indices name the output, as the row does in `getX(row, label)`."""
    indices = set(map(forms.of, indices_of(target, interface)))
    axes = (axis for axis, size in enumerate(interface.output_shape) if size > 1)
    return all(Affine.of(tree.Coordinate(axis)) in indices for axis in axes)


def _first_chosen_by_data(block: tree.Block, targets: Sequence[tree.Read]) -> tree.Read | None:
    """A target whose index is computed from an input's values, not only selected by them."""
    stores = [
        (walk.stored(each), each.value)
        for each in walk.statements(block)
        if isinstance(each, tree.Declare | tree.Assign | tree.Store)
    ]
    from_data: set[object] = set()

    def is_data(value: tree.Expression) -> bool:
        match value:
            case tree.Select():
                return is_data(value.if_true) or is_data(value.if_false)
            case tree.Variable():
                return value in from_data
            case tree.Element() if value.array in from_data:
                return True
        return isinstance(value, tree.Read) or any(map(is_data, walk.operands(value)))

    known = -1
    while known < (known := len(from_data)):
        from_data.update(place for place, value in stores if is_data(value))
    return next((each for each in targets if any(map(is_data, each.indices or ()))), None)


def with_history_in_arrays(module: tree.Module, name: str) -> tree.Module:
    """For code of this input's gradient."""
    depths: Counter[Scalar] = Counter()
    for statement, count in _most_runs(module, Ranges.most_trips):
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
                raise _refusal(name, problem, advice, statement.span, module.interface)
    return lower_history(module, max([1, *depths.values()]))


def _refusal(
    name: str, problem: str, other_advice: str, span: Span, interface: Interface
) -> CompileError:
    advice = f"the gradient as '#pragma gradient {name}', which runs once per element of {name}"
    if name in interface.named_outputs:
        advice = f"a '#pragma gradient' for each input that {name} depends on"
    return CompileError(
        f"WebGL cannot compute the gradient of {name}: {problem}; {other_advice}write {advice}",
        span,
    )
