"""The typed tree that every later stage works on. This file is its specification.

Every value is a scalar: the checker has split vectors into components. Expressions change nothing,
though an `Access` can fail; an `Action` is the exception. Statements are structured. The name of a
variable or an array is unique in its module. Spans and labels take no part in equality.
"""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, TypeAlias

from playground.compiler.errors import Span
from playground.compiler.ir.interface import Interface
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, INT, UINT, Scalar, Type


@dataclass(frozen=True, slots=True)
class Constant:
    """A float constant keeps double precision here, so one tree serves float32 and float64."""

    value: bool | int | float
    type: Scalar

    def __eq__(self, other: object) -> bool:
        """In tuples a NaN equals itself. From Python 3.13 on, a dataclass compares without them."""
        return type(other) is Constant and (self.value, self.type) == (other.value, other.type)


@dataclass(frozen=True, slots=True)
class Variable:
    name: str
    type: Scalar
    label: str = field(
        default="", compare=False
    )  # as the source has it: `v.x`; none if a temporary

    def __hash__(self) -> int:
        return hash(self.name)


@dataclass(frozen=True, slots=True)
class Array:
    """Scalars to index at run time. An array of vectors or structs is one of these a component."""

    name: str
    type: Scalar
    length: int
    size: "Expression" = field(compare=False)  # the length, from constants and extents
    label: str = field(default="", compare=False)  # with a place for the index: `points[{}].x`


@dataclass(frozen=True, slots=True)
class Stack(Array):
    """A history, as back ends see it. It starts unset, and out of range it always fails."""


@dataclass(frozen=True, slots=True)
class SharedArray(Array):
    """One for all the threads of a block (see `Barrier`). It starts unset."""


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
    of: str = field(default="a vector of {} components", compare=False)  # for the error


@dataclass(frozen=True, slots=True)
class Element:
    """Out of range fails under "raise", and else is clamped."""

    array: Array
    index: "Expression"
    span: Span = field(compare=False)
    in_range: bool = field(default=False, compare=False)  # proved, for the interface's shapes

    @property
    def type(self) -> Scalar:
        return self.array.type


@dataclass(frozen=True, slots=True)
class Pop:
    """Takes the last value of this type off the history, and fails if there is none."""

    type: Scalar
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Read:
    """An input's element, by one index per axis or, with None, broadcast against the output."""

    input: str
    indices: tuple["Expression", ...] | None
    span: Span = field(compare=False)
    in_range: bool = field(default=False, compare=False)  # proved, for the interface's shapes
    type: Scalar = FLOAT  # the input's


@dataclass(frozen=True, slots=True)
class Address:
    """A scalar in memory. Out of range, it fails.

    A vector's access is one for each of its scalars, in order and one straight after another. The
    first fails if it is not aligned to the whole vector.
    """

    memory: Memory
    format: Format
    index: "Expression"  # an int, in scalars of that format
    span: Span = field(compare=False)
    part: int = 0
    width: int = 1  # of the vector, in scalars
    in_range: bool = field(default=False, compare=False)  # proved, for the launch

    @property
    def type(self) -> Scalar:
        return self.format.scalar


@dataclass(frozen=True, slots=True)
class Load:
    address: Address

    @property
    def type(self) -> Scalar:
        return self.address.type


@dataclass(frozen=True, slots=True)
class Atomic:
    """Changes memory in one step, as CUDA's function of that name does. Gives the old value."""

    operation: Literal["add", "min", "max", "and", "or", "xor", "exch", "cas", "inc", "dec"]
    address: Address
    operands: tuple["Expression", ...]

    @property
    def type(self) -> Scalar:
        return self.address.type


@dataclass(frozen=True, slots=True)
class Shuffle:
    """The `value` of another lane of the warp. It waits for the mask's lanes, and orders no memory.

    From a lane that does not take part it gives zero, where a GPU's result is undefined.
    """

    value: "Expression"
    lane: "Expression"  # an int from 0 to 31
    mask: "Expression"  # a uint, with a bit for each lane
    span: Span = field(compare=False)

    @property
    def type(self) -> Scalar:
        return self.value.type


@dataclass(frozen=True, slots=True)
class Ballot:
    """A bit for each lane where the condition holds. With no mask, of those that are here now."""

    condition: "Expression"
    mask: "Expression | None"
    span: Span = field(compare=False)
    type: ClassVar[Scalar] = UINT


Access: TypeAlias = Pick | Element | Read
# It stands only as the whole value of a `Declare` or an `Assign`, and keeps its place among others.
Action: TypeAlias = Pop | Load | Atomic | Shuffle | Ballot
Expression: TypeAlias = (
    Constant | Variable | Extent | Uniform | Coordinate | Apply | Select | Access | Address | Action
)
Storage: TypeAlias = Variable | Array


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
class DeclareArray:
    """Starts an array of zeros, which lives to the end of the block."""

    array: Array
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Store:
    """The value is evaluated first, and then the element's index."""

    element: Element
    value: Expression
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Accumulate:
    """Adds into that element of the input's gradient, as others may too, in no promised order.

    In a scatter it adds to the output. Ints wrap. Floats are added in float64, point after point
    in row-major order, and each sum is rounded once; only a GPU may take them in another order.
    """

    target: Read
    value: Expression
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Push:
    """Puts a value on the element's history, which has a stack for each type."""

    value: Expression
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class SetOutput:
    """The last one to run decides the element; with none it is 0. It has the output's type."""

    value: Expression
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Write:
    """Sets any element of an output of the interface's `written_shape`. Each is set just once."""

    indices: tuple[Expression, ...]
    value: Expression
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class StoreMemory:
    address: Address
    value: Expression
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Barrier:
    """Waits for the block's other threads, whose stores can then be read. `grid` has CUDA's rules.

    In a schedule's module, the points along the domain's last axis are the threads of a block.
    They must all reach each one: it stands in no `If`, and only in loops that they all run alike.
    """

    span: Span = field(compare=False)
    mask: Expression | None = None  # a uint: it is then for just these lanes of the warp


@dataclass(frozen=True, slots=True)
class Assert:
    """Fails unless the condition holds."""

    condition: Expression
    kind: Literal["assertion", "bounds", "alignment"]
    message: str
    span: Span = field(compare=False)


@dataclass(frozen=True, slots=True)
class Print:
    """C's `printf`. Strings among its arguments have been written into the template."""

    template: str
    arguments: tuple[Expression, ...]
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


Statement: TypeAlias = (
    Declare
    | Assign
    | DeclareArray
    | Store
    | Accumulate
    | Push
    | SetOutput
    | Write
    | StoreMemory
    | Barrier
    | Assert
    | Print
    | If
    | Loop
    | Jump
    | Call
)
Block: TypeAlias = tuple[Statement, ...]
Direction: TypeAlias = Literal["in", "out", "inout"]


@dataclass(frozen=True, slots=True)
class Parameter:
    variable: Variable
    direction: Direction


@dataclass(frozen=True, slots=True)
class Function:
    """Returns nothing: what the source returned goes through out parameters, which start at 0.

    Arrays are passed through global ones, which is safe because there is no recursion.
    """

    name: str
    parameters: tuple[Parameter, ...]
    body: Block


@dataclass(frozen=True, slots=True)
class Module:
    """What runs for one output element: `main`, with the globals at zero."""

    interface: Interface
    uniforms: tuple[tuple[str, Type], ...]
    globals: tuple[Storage, ...]
    functions: tuple[Function, ...]  # each stands after those that it calls
    main: Block
    span: Span = field(compare=False)  # of the name `main`
    # A schedule's choice of how many elements run side by side: 1, or all of the last axis.
    lanes: int | None = None
    # Whether only the sum of its output is ever differentiated, so that every dy is 1.
    is_summed: bool = False


TRUE, FALSE = Constant(True, BOOL), Constant(False, BOOL)


def zero(scalar: Scalar) -> Constant:
    return Constant({BOOL: False, FLOAT: 0.0, DOUBLE: 0.0}.get(scalar, 0), scalar)


def negation(condition: Expression) -> Expression:
    return Apply("!", (condition,), BOOL)


def both(first: Expression, second: Expression) -> Expression:
    return Select(first, second, FALSE, BOOL)


def either(first: Expression, second: Expression) -> Expression:
    return Select(first, TRUE, second, BOOL)
