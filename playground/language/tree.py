"""The typed tree that every later stage works on. This file is its specification.

Every value is a scalar: the checker has split vectors into components. Expressions change nothing,
though `Read` and `Pick` can fail. Statements are structured. A variable's name is unique in its
module. Spans take no part in equality.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal, TypeAlias

from playground.language.errors import Span
from playground.language.interface import Interface
from playground.language.types import BOOL, FLOAT, INT, Scalar, Type


@dataclass(frozen=True, slots=True)
class Constant:
    """A float constant keeps double precision here, so one tree serves float32 and float64."""

    value: bool | int | float
    type: Scalar


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    type: Scalar


@dataclass(frozen=True, slots=True)
class Extent:
    """A name from the signature. The interface holds its value."""

    name: str
    type: ClassVar[Scalar] = INT


@dataclass(frozen=True, slots=True)
class Uniform:
    name: str
    component: int
    type: Scalar


@dataclass(frozen=True, slots=True)
class Coordinate:
    """The output element's position along one axis."""

    axis: int
    type: ClassVar[Scalar] = INT


@dataclass(frozen=True, slots=True)
class Apply:
    """A primitive from `builtins.PRIMITIVES`, on operands that all have one type."""

    primitive: str
    operands: tuple["Expression", ...]
    type: Scalar


@dataclass(frozen=True, slots=True)
class Select:
    """`?:`. Only the chosen side can fail."""

    condition: "Expression"
    if_true: "Expression"
    if_false: "Expression"
    type: Scalar


@dataclass(frozen=True, slots=True)
class Pick:
    """A vector indexed at run time. Out of range fails under "raise", and else is clamped."""

    options: tuple["Expression", ...]
    index: "Expression"
    type: Scalar
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Read:
    """An input's element, by one index per axis or, with None, broadcast against the output."""

    input: str
    indices: tuple["Expression", ...] | None
    span: Span = field(compare=False)
    type: ClassVar[Scalar] = FLOAT


Expression: TypeAlias = (
    Constant | Variable | Extent | Uniform | Coordinate | Apply | Select | Pick | Read
)


@dataclass(frozen=True, slots=True)
class Declare:
    """Starts a variable, which lives to the end of the block."""

    variable: Variable
    value: Expression
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Assign:
    variable: Variable
    value: Expression
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class SetOutput:
    """The last one to run decides the element; with none it is 0."""

    value: Expression
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class If:
    condition: Expression
    if_true: "Block"
    if_false: "Block"
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Loop:
    """`for (counter; condition; step) body`. The counter does not outlive the loop."""

    counter: Declare | None
    condition: Expression
    step: tuple[Assign, ...]
    body: "Block"
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Jump:
    kind: Literal["break", "continue", "return"]
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Call:
    """Arguments are copied in, and copied back for out parameters, which are given variables."""

    function: str
    arguments: tuple[Expression, ...]
    span: Span = field(compare=False)


Statement: TypeAlias = Declare | Assign | SetOutput | If | Loop | Jump | Call
Block: TypeAlias = tuple[Statement, ...]
Direction: TypeAlias = Literal["in", "out", "inout"]


@dataclass(frozen=True, slots=True)
class Parameter:
    variable: Variable
    direction: Direction


@dataclass(frozen=True, slots=True)
class Function:
    """Returns nothing: what the source returned goes through out parameters, which start at 0."""

    name: str
    parameters: tuple[Parameter, ...]
    body: Block


@dataclass(frozen=True, slots=True)
class Module:
    """What runs for one output element: `prologue`, then `main`, with the globals at zero.

    The prologue is for work that a whole row shares, and a back end may run it once a row. It must
    not use the last coordinate, globals, jumps or the output, and `main` only reads its variables.
    """

    interface: Interface
    uniforms: tuple[tuple[str, Type], ...]
    globals: tuple[Variable, ...]
    functions: tuple[Function, ...]  # each stands after those that it calls
    main: Block
    span: Span = field(compare=False)  # of the name `main`
    prologue: Block = ()


TRUE, FALSE = Constant(True, BOOL), Constant(False, BOOL)


def zero(scalar: Scalar) -> Constant:
    return Constant({BOOL: False, FLOAT: 0.0}.get(scalar, 0), scalar)


def negation(condition: Expression) -> Expression:
    return Apply("!", (condition,), BOOL)


def both(first: Expression, second: Expression) -> Expression:
    return Select(first, second, FALSE, BOOL)


def either(first: Expression, second: Expression) -> Expression:
    return Select(first, TRUE, second, BOOL)


def operands(expression: Expression) -> tuple[Expression, ...]:
    match expression:
        case Apply():
            return expression.operands
        case Select():
            return expression.condition, expression.if_true, expression.if_false
        case Pick():
            return *expression.options, expression.index
        case Read():
            return expression.indices or ()
    return ()


def map_operands(expression: Expression, change: Callable[[Expression], Expression]) -> Expression:
    new = tuple([change(operand) for operand in operands(expression)])
    match expression:
        case Apply():
            return Apply(expression.primitive, new, expression.type)
        case Select():
            return Select(new[0], new[1], new[2], expression.type)
        case Pick():
            return replace(expression, options=new[:-1], index=new[-1])
        case Read() if new:
            return replace(expression, indices=new)
    return expression


def subexpressions(*roots: Expression) -> Iterator[Expression]:
    """The roots and everything under them, in no particular order."""
    pending = list(roots)
    while pending:
        expression = pending.pop()
        yield expression
        pending.extend(operands(expression))


def can_fail(expression: Expression) -> bool:
    return any(isinstance(part, Read | Pick) for part in subexpressions(expression))


def own_expressions(statement: Statement) -> tuple[Expression, ...]:
    """What a statement evaluates itself, leaving out the statements inside it."""
    match statement:
        case Declare() | Assign() | SetOutput():
            return (statement.value,)
        case If() | Loop():
            return (statement.condition,)
        case Call():
            return statement.arguments
    return ()


def inner_statements(statement: Statement) -> Block:
    match statement:
        case If():
            return statement.if_true + statement.if_false
        case Loop():
            counter = (statement.counter,) if statement.counter else ()
            return (*counter, *statement.body, *statement.step)
    return ()


def statements(block: Block) -> Iterator[Statement]:
    """Every statement at any depth, in source order."""
    pending = list(reversed(block))
    while pending:
        statement = pending.pop()
        yield statement
        pending.extend(reversed(inner_statements(statement)))


def expressions(block: Block) -> Iterator[Expression]:
    """Every expression at any depth."""
    for statement in statements(block):
        yield from subexpressions(*own_expressions(statement))


def declared(block: Block) -> list[Variable]:
    return [each.variable for each in statements(block) if isinstance(each, Declare)]
