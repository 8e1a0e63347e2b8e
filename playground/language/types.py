"""The types of the kernel language."""

from dataclasses import dataclass
from enum import StrEnum


class Scalar(StrEnum):
    BOOL = "bool"
    INT = "int"
    UINT = "uint"
    FLOAT = "float"


BOOL, INT, UINT, FLOAT = Scalar.BOOL, Scalar.INT, Scalar.UINT, Scalar.FLOAT
INTEGERS = (INT, UINT)
NUMBERS = (INT, UINT, FLOAT)  # each converts implicitly to those after it

COMPONENTS = "xyzwuv"
_VECTOR_PREFIXES = {BOOL: "b", INT: "i", UINT: "u", FLOAT: ""}


@dataclass(frozen=True, slots=True)
class Type:
    """A scalar (size 1), a vector, or void (size 0)."""

    scalar: Scalar
    size: int = 1

    def __str__(self) -> str:
        if self.size > 1:
            return f"{_VECTOR_PREFIXES[self.scalar]}vec{self.size}"
        return self.scalar.value if self.size else "void"


VOID = Type(FLOAT, 0)

TYPES = {
    str(type_): type_
    for type_ in (
        VOID,
        *(Type(scalar, size) for scalar in Scalar for size in range(1, 5)),
        Type(INT, 5),
        Type(INT, 6),
    )
}


def converts(source: Scalar, target: Scalar) -> bool:
    """Whether `source` becomes `target` without a cast, as in desktop GLSL."""
    if BOOL in (source, target):
        return source == target
    return NUMBERS.index(source) <= NUMBERS.index(target)


def wrap(value: int, scalar: Scalar) -> int:
    """The 32-bit int or uint with the same low bits."""
    lowest = -(2**31) if scalar == INT else 0
    return (value - lowest) % 2**32 + lowest
