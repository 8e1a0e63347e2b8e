"""Going through the tree, and rebuilding it with changes."""

from collections.abc import Callable, Iterator, KeysView, Mapping
from dataclasses import replace
from operator import attrgetter, is_
from typing import Any, TypeVar, cast

from playground.compiler.ir import tree
from playground.compiler.ir.tree import Block, Expression, Statement

_Statement = TypeVar("_Statement", bound=Statement)


# Tables, as the compiler spends much of its time here and `match` tries each class in turn.
_OPERANDS: dict[type, Callable[[Any], tuple[Expression, ...]]] = {
    tree.Apply: attrgetter("operands"),
    tree.Select: attrgetter("condition", "if_true", "if_false"),
    tree.Read: lambda read: read.indices or (),
    tree.Pick: lambda pick: (*pick.options, pick.index),
    tree.Element: lambda element: (element.index,),
    tree.Address: lambda address: (address.index,),
    tree.Load: lambda load: (load.address,),
    tree.Atomic: lambda atomic: (atomic.address, *atomic.operands),
    tree.Shuffle: attrgetter("value", "lane", "mask"),
    tree.Ballot: lambda ballot: (ballot.condition, *filter(None, [ballot.mask])),
}
_HAVE_ONLY_A_VALUE = frozenset((tree.Declare, tree.Assign, tree.SetOutput, tree.Push))
_NESTING = (tree.If, tree.Loop)


def operands(expression: Expression) -> tuple[Expression, ...]:
    get = _OPERANDS.get(type(expression))
    return get(expression) if get else ()


def map_operands(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    old = operands(expression)
    if not old:
        return expression
    new = tuple([change(operand) for operand in old])
    if all(map(is_, old, new)):
        return expression
    match expression:
        case tree.Apply():
            return tree.Apply(expression.primitive, new, expression.type)
        case tree.Select():
            return tree.Select(new[0], new[1], new[2], expression.type)
        case tree.Read():
            return tree.Read(
                expression.input, new, expression.span, expression.in_range, expression.type
            )
        case tree.Pick():
            return replace(expression, options=new[:-1], index=new[-1])
        case tree.Load():
            return tree.Load(cast(tree.Address, new[0]))
        case tree.Atomic():
            return tree.Atomic(expression.operation, cast(tree.Address, new[0]), new[1:])
        case tree.Shuffle():
            return tree.Shuffle(new[0], new[1], new[2], expression.span)
        case tree.Ballot():
            return tree.Ballot(new[0], expression.mask and new[1], expression.span)
    return replace(cast(tree.Element | tree.Address, expression), index=new[0])


def subexpressions(*roots: Expression) -> list[Expression]:
    """The roots and everything under them, in no particular order."""
    found = list(roots)
    for expression in found:
        if get := _OPERANDS.get(type(expression)):
            found += get(expression)
    return found


def fails_itself(expression: Expression) -> bool:
    match expression:
        case tree.Read():
            return expression.indices is not None and not expression.in_range
        case tree.Element() | tree.Address():
            return not expression.in_range
    return isinstance(expression, tree.Pick | tree.Pop)


def can_fail(expression: Expression) -> bool:
    return any(map(fails_itself, subexpressions(expression)))


def used(*roots: Expression) -> KeysView[tree.Storage]:
    """The variables and arrays that the expressions mention, in the same order on every run."""
    return {
        part.array if isinstance(part, tree.Element) else part: None
        for part in subexpressions(*roots)
        if type(part) is tree.Variable or type(part) is tree.Element
    }.keys()


def own_expressions(statement: Statement) -> tuple[Expression, ...]:
    """What a statement evaluates itself and the place it indexes, without inner statements."""
    match statement:
        case _ if type(statement) in _HAVE_ONLY_A_VALUE:
            return (cast(tree.Assign, statement).value,)
        case tree.If() | tree.Loop() | tree.Assert():
            return (statement.condition,)
        case tree.StoreMemory():
            return statement.value, statement.address
        case tree.Barrier(mask=mask) if mask:
            return (mask,)
        case tree.Store():
            return statement.value, statement.element
        case tree.Accumulate():
            return statement.value, statement.target
        case tree.Write():
            return statement.value, *statement.indices
        case tree.Call() | tree.Print():
            return statement.arguments
    return ()


def map_own_expressions(
    statement: _Statement, change: Callable[[Expression], Expression]
) -> _Statement:
    """`change` must leave a place a place."""
    old = own_expressions(statement)
    new: list[Any] = [change(each) for each in old]
    if all(map(is_, old, new)):
        return statement
    match statement:
        case tree.Declare() | tree.Assign():
            return type(statement)(statement.variable, new[0], statement.span)
        case tree.SetOutput() | tree.Push():
            return replace(statement, value=new[0])
        case tree.If() | tree.Loop() | tree.Assert():
            return replace(statement, condition=new[0])
        case tree.StoreMemory():
            return replace(statement, value=new[0], address=new[1])
        case tree.Barrier():
            return replace(statement, mask=new[0])
        case tree.Store():
            return replace(statement, value=new[0], element=new[1])
        case tree.Accumulate():
            return replace(statement, value=new[0], target=new[1])
        case tree.Write():
            return replace(statement, value=new[0], indices=tuple(new[1:]))
        case tree.Call() | tree.Print():
            return replace(statement, arguments=tuple(new))
    return statement


def inner_statements(statement: Statement) -> Block:
    match statement:
        case tree.If():
            return statement.if_true + statement.if_false
        case tree.Loop():
            counter = (statement.counter,) if statement.counter else ()
            return (*counter, *statement.body, *statement.step)
    return ()


def statements(block: Block) -> Iterator[Statement]:
    """Every statement at any depth, in source order."""
    pending = list(reversed(block))
    while pending:
        statement = pending.pop()
        yield statement
        if isinstance(statement, _NESTING):
            pending.extend(reversed(inner_statements(statement)))


def has_barrier(block: Block) -> bool:
    return any(isinstance(each, tree.Barrier) for each in statements(block))


def expressions(block: Block) -> list[Expression]:
    """Every expression at any depth."""
    return subexpressions(*[each for inner in statements(block) for each in own_expressions(inner)])


def stored(statement: Statement) -> tree.Storage | None:
    """What a statement declares or changes itself."""
    match statement:
        case tree.Declare() | tree.Assign():
            return statement.variable
        case tree.DeclareArray():
            return statement.array
        case tree.Store(element=element):
            return element.array
    return None


def declared(block: Block) -> list[tree.Storage]:
    return [
        each.variable if isinstance(each, tree.Declare) else each.array
        for each in statements(block)
        if isinstance(each, tree.Declare | tree.DeclareArray)
    ]


def substituted(expression: Expression, new: Mapping[Any, Any]) -> Expression:
    """With variables, arrays, coordinates, extents and uniforms replaced as `new` says."""
    if type(expression) not in _OPERANDS:
        return cast(Expression, new.get(expression, expression))
    if type(expression) is tree.Element and expression.array in new:
        expression = replace(expression, array=new[expression.array])
    return map_operands(expression, lambda operand: substituted(operand, new))


def rewritten(block: Block, change: Callable[[Statement], Block]) -> Block:
    """With each statement replaced, inner ones first. A loop's header must keep its kinds."""
    result: list[Statement] = []
    for statement in block:
        if isinstance(statement, tree.If):
            branches = rewritten(statement.if_true, change), rewritten(statement.if_false, change)
            statement = tree.If(statement.condition, *branches, statement.span)
        elif isinstance(statement, tree.Loop):
            counter = (
                cast(tree.Declare, change(statement.counter)[0]) if statement.counter else None
            )
            step = cast(tuple[tree.Assign, ...], rewritten(statement.step, change))
            body = rewritten(statement.body, change)
            statement = tree.Loop(counter, statement.condition, step, body, statement.span)
        result += change(statement)
    return tuple(result)


def mapped(block: Block, change: Callable[[Expression], Expression]) -> Block:
    """With each statement's own expressions changed, at any depth."""
    return rewritten(block, lambda statement: (map_own_expressions(statement, change),))


def reading(block: Block, new_names: Mapping[str, str]) -> Block:
    """With some inputs renamed."""

    def change(expression: Expression) -> Expression:
        if isinstance(expression, tree.Read) and expression.input in new_names:
            expression = replace(expression, input=new_names[expression.input])
        return map_operands(expression, change)

    return mapped(block, change)


def renamed(block: Block, new: Mapping[Any, Any]) -> Block:
    """As `substituted`, also where a variable or an array is declared or assigned."""

    def change(statement: Statement) -> Block:
        statement = map_own_expressions(statement, lambda each: substituted(each, new))
        if isinstance(statement, tree.Declare | tree.Assign) and statement.variable in new:
            statement = replace(statement, variable=new[statement.variable])
        elif isinstance(statement, tree.DeclareArray) and statement.array in new:
            statement = replace(statement, array=new[statement.array])
        return (statement,)

    return rewritten(block, change)
