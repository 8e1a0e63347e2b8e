"""The types of the kernel language."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playground.compiler.ir.tree import Expression

from playground.compiler.ir.symbolic import Size


class Scalar(StrEnum):
    BOOL = "bool"
    INT = "int"
    UINT = "uint"
    FLOAT = "float"
    # GLSL cannot name these. Its long sums have totals of DOUBLE.
    DOUBLE = "double"
    LONG = "long"
    ULONG = "ulong"


BOOL, INT, UINT, FLOAT = Scalar.BOOL, Scalar.INT, Scalar.UINT, Scalar.FLOAT
DOUBLE, LONG, ULONG = Scalar.DOUBLE, Scalar.LONG, Scalar.ULONG
SCALARS = (BOOL, INT, UINT, FLOAT)
INTEGERS = (INT, UINT)
FLOATS = (FLOAT, DOUBLE)
NUMBERS = (INT, UINT, FLOAT)  # each converts implicitly to those after it
BUFFER_TYPES = (FLOAT, INT)

COMPONENTS = "xyzwuv"
_VECTOR_PREFIXES = {BOOL: "b", INT: "i", UINT: "u", FLOAT: ""}


@dataclass(frozen=True, slots=True)
class Type:
    """A scalar (size 1), a vector, or void (size 0). In every type, size counts the scalars."""

    scalar: Scalar
    size: int = 1

    @property
    def is_plain(self) -> bool:
        """Whether it is a scalar or a vector."""
        return type(self) is Type and self.size > 0

    def __str__(self) -> str:
        if self.size > 1:
            return f"{_VECTOR_PREFIXES[self.scalar]}vec{self.size}"
        return self.scalar.value if self.size else "void"

    def selector(self, position: int) -> str:
        """What follows a variable's name to pick out this scalar of it. Not for structs."""
        return f".{COMPONENTS[position]}" if self.size > 1 else ""

    @property
    def shape(self) -> tuple[int, ...]:
        """How many values each index can take, outermost first. Not for structs."""
        return (self.size,) if self.size > 1 else ()


@dataclass(frozen=True, slots=True, kw_only=True)
class Matrix(Type):
    """Its scalars go column by column."""

    columns: int
    rows: int

    @classmethod
    def of(cls, columns: int, rows: int) -> "Matrix":
        return cls(FLOAT, columns * rows, columns=columns, rows=rows)

    def __str__(self) -> str:
        return f"mat{self.columns}" + f"x{self.rows}" * (self.rows != self.columns)

    def selector(self, position: int) -> str:
        return f"[{position // self.rows}][{position % self.rows}]"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.columns, self.rows


@dataclass(frozen=True, slots=True, kw_only=True)
class ArrayType(Type):
    element: Type
    length: int | None  # None: it depends on shapes, and they are not known yet
    formula: "Expression | None" = field(compare=False)  # the length, if it depends on shapes

    @classmethod
    def of(
        cls, element: Type, length: int | None, formula: "Expression | None" = None
    ) -> "ArrayType":
        size = element.size * (length or 1)
        return cls(element.scalar, size, element=element, length=length, formula=formula)

    def __str__(self) -> str:
        base, bracket, inner = str(self.element).partition("[")
        return f"{base}[{'' if self.length is None else self.length}]{bracket}{inner}"

    def selector(self, position: int) -> str:
        index, within = divmod(position, self.element.size)
        return f"[{index}]{self.element.selector(within)}"

    @property
    def shape(self) -> tuple[int, ...]:
        return self.length or 0, *self.element.shape


@dataclass(frozen=True, slots=True, kw_only=True)
class Struct(Type):
    """Each declaration makes a type of its own. Its `scalar` means nothing."""

    name: str
    members: Mapping[str, Type] = field(compare=False)
    depth: int = field(compare=False)  # of structs in structs
    identity: object = field(default_factory=object)

    def __str__(self) -> str:
        return self.name


VOID = Type(FLOAT, 0)

_MATRIX_SIDES = range(2, 5)
TYPES: dict[str, Type] = {
    **{
        str(type_): type_
        for type_ in (
            VOID,
            *(Type(scalar, size) for scalar in SCALARS for size in range(1, 5)),
            Type(INT, 5),
            Type(INT, 6),
            *(Matrix.of(side, side) for side in _MATRIX_SIDES),
        )
    },
    **{f"mat{c}x{r}": Matrix.of(c, r) for c in _MATRIX_SIDES for r in _MATRIX_SIDES},
}


def same(first: Type, second: Type) -> bool:
    """Equal, where a length that is not known yet could be any."""
    if isinstance(first, ArrayType) and isinstance(second, ArrayType):
        lengths = {first.length, second.length} - {None}
        return len(lengths) < 2 and same(first.element, second.element)
    return first == second


def converts(source: Scalar, target: Scalar) -> bool:
    """Whether `source` becomes `target` without a cast, as in desktop GLSL."""
    if BOOL in (source, target):
        return source == target
    return NUMBERS.index(source) <= NUMBERS.index(target)


def stored_as(scalar: Scalar) -> Scalar:
    """The type of a buffer that holds these. A bool or a uint is converted, which loses nothing."""
    return INT if scalar in (BOOL, UINT) else scalar


def wrap(value: int, scalar: Scalar) -> int:
    """The integer of that type with the same low bits."""
    count = 2**64 if scalar in (LONG, ULONG) else 2**32
    lowest = -count // 2 if scalar in (INT, LONG) else 0
    if type(value) is Size and lowest <= value < lowest + count:
        return value
    return (value - lowest) % count + lowest
