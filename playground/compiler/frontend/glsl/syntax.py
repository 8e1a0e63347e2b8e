"""The text's structure, as parsed: names are not yet resolved, and nothing has a type."""

from dataclasses import dataclass
from typing import Literal as OneOf
from typing import TypeAlias

from playground.compiler.errors import Span


@dataclass(frozen=True, eq=False, slots=True)
class Node:
    span: Span


@dataclass(frozen=True, eq=False, slots=True)
class Name(Node):
    text: str


@dataclass(frozen=True, eq=False, slots=True)
class Literal(Node):
    text: str


@dataclass(frozen=True, eq=False, slots=True)
class Unary(Node):
    operator: str
    operand: "Expression"


@dataclass(frozen=True, eq=False, slots=True)
class Binary(Node):
    operator: str
    left: "Expression"
    right: "Expression"


@dataclass(frozen=True, eq=False, slots=True)
class Ternary(Node):
    condition: "Expression"
    if_true: "Expression"
    if_false: "Expression"


@dataclass(frozen=True, eq=False, slots=True)
class Assignment(Node):
    """Also `++` and `--`, as the addition or subtraction of 1."""

    target: "Expression"
    operator: str  # what stands before the `=`
    value: "Expression"
    gives_old_value: bool = False


@dataclass(frozen=True, eq=False, slots=True)
class Index(Node):
    whole: "Expression"
    index: "Expression"


@dataclass(frozen=True, eq=False, slots=True)
class Member(Node):
    """A struct's member, or a swizzle."""

    whole: "Expression"
    name: Name


@dataclass(frozen=True, eq=False, slots=True)
class Length(Node):
    whole: "Expression"


# What stands in each pair of brackets of an array's type, outermost first.
Sizes: TypeAlias = "tuple[Expression | None, ...]"


@dataclass(frozen=True, eq=False, slots=True)
class Call(Node):
    name: Name
    arguments: tuple["Expression", ...]
    sizes: Sizes = ()  # of an array's constructor


Expression: TypeAlias = (
    Name | Literal | Unary | Binary | Ternary | Assignment | Index | Member | Length | Call
)


@dataclass(frozen=True, eq=False, slots=True)
class Struct(Node):
    name: Name | None
    members: tuple["Variables", ...]


@dataclass(frozen=True, eq=False, slots=True)
class TypeName(Node):
    base: Name | Struct
    sizes: Sizes


@dataclass(frozen=True, eq=False, slots=True)
class Declarator(Node):
    name: Name
    sizes: Sizes
    value: Expression | None


@dataclass(frozen=True, eq=False, slots=True)
class Variables(Node):
    qualifier: str  # "const", "uniform" or none
    type: TypeName
    declarators: tuple[Declarator, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Evaluate(Node):
    expression: Expression | None  # None: an empty statement


@dataclass(frozen=True, eq=False, slots=True)
class Block(Node):
    statements: tuple["Statement", ...]


@dataclass(frozen=True, eq=False, slots=True)
class If(Node):
    condition: Expression
    if_true: "Statement"
    if_false: "Statement | None"


@dataclass(frozen=True, eq=False, slots=True)
class Loop(Node):
    """`for`, `while` and `do`. The span is that of the part in parentheses, with its keyword."""

    start: "Statement | None"
    condition: Expression | Variables | None
    step: Expression | None
    body: "Statement"
    tests_first: bool = True


@dataclass(frozen=True, eq=False, slots=True)
class Case(Node):
    label: Expression | None  # None: default
    statements: tuple["Statement", ...]


@dataclass(frozen=True, eq=False, slots=True)
class Switch(Node):
    selector: Expression
    cases: tuple[Case, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Jump(Node):
    kind: OneOf["break", "continue"]


@dataclass(frozen=True, eq=False, slots=True)
class Return(Node):
    value: Expression | None


Statement: TypeAlias = Variables | Evaluate | Block | If | Loop | Switch | Jump | Return


@dataclass(frozen=True, eq=False, slots=True)
class Parameter(Node):
    qualifiers: tuple[str, ...]
    type: TypeName
    name: Name | None
    sizes: Sizes


@dataclass(frozen=True, eq=False, slots=True)
class Function(Node):
    result: TypeName
    name: Name
    parameters: tuple[Parameter, ...]
    body: Block | None  # None: a prototype


@dataclass(frozen=True, eq=False, slots=True)
class Unit(Node):
    """One section of a kernel: its globals, structs and functions."""

    variables: tuple[Variables, ...]
    functions: tuple[Function, ...]
    called: frozenset[str]
    macros: frozenset[str]  # in force at its end


@dataclass(frozen=True, eq=False, slots=True)
class Axes(Node):
    batched: bool  # whether `...` leads
    sizes: tuple[Expression, ...]


@dataclass(frozen=True, eq=False, slots=True)
class Operand(Node):
    name: Name  # empty for an output that is only a shape
    axes: Axes | None
    type: Name | None = None


@dataclass(frozen=True, eq=False, slots=True)
class Signature(Node):
    inputs: tuple[Operand, ...]
    outputs: tuple[Operand, ...]
