"""Which values carry a derivative: those on a path from a wanted input to the output."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import TypeAlias, TypeVar

from playground.compiler.derive.derivatives import has_derivative
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import FLOATS

Node: TypeAlias = tree.Storage | str  # a str is an input's name, or one of these:
HISTORY, _OUTPUT = "the history", "the output"
_Node = TypeVar("_Node")


def smooth_operands(expression: tree.Expression) -> tuple[tree.Expression, ...]:
    """The operands that a small change passes through."""
    if expression.type not in FLOATS:
        return ()
    match expression:
        case tree.Apply() if has_derivative(expression):
            return expression.operands
        case tree.Select():
            return expression.if_true, expression.if_false
        case tree.Pick():
            return expression.options
    return ()


def _sources(expression: tree.Expression) -> Iterator[Node]:
    pending = [expression] if expression.type in FLOATS else []
    while pending:
        match each := pending.pop():
            case tree.Variable():
                yield each
            case tree.Element():
                yield each.array
            case tree.Read():
                yield each.input
            case tree.Pop():
                yield HISTORY
            case _:
                pending += smooth_operands(each)


def reached(start: Iterable[_Node], edges: Mapping[_Node, list[_Node]]) -> set[_Node]:
    pending, seen = list(start), set()
    while pending:
        if (node := pending.pop()) not in seen:
            seen.add(node)
            pending += edges.get(node, ())
    return seen


def _target(statement: tree.Statement) -> Node | None:
    """Where a statement's value goes."""
    match statement:
        case tree.Declare() | tree.Assign() | tree.Store():
            return walk.stored(statement)
        case tree.SetOutput() | tree.Write() | tree.Accumulate():
            return _OUTPUT
        case tree.Push():
            return HISTORY
    return None


def find_active(
    block: tree.Block, inputs: Collection[str], output: Node = _OUTPUT, held: Collection[Node] = ()
) -> set[Node]:
    """Ignores order: a variable is active throughout if it is anywhere. Those `held` never are."""
    forwards: dict[Node, list[Node]] = defaultdict(list)
    backwards: dict[Node, list[Node]] = defaultdict(list)
    for statement in walk.statements(block):
        if (target := _target(statement)) and target not in held:
            for source in _sources(walk.own_expressions(statement)[0]):
                forwards[source].append(target)
                backwards[target].append(source)
    return reached(inputs, forwards) & reached([output], backwards)


def is_active(expression: tree.Expression, active: Collection[Node]) -> bool:
    return any(source in active for source in _sources(expression))
