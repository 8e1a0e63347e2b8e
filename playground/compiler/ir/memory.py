"""The memory that the threads of a CUDA kernel load from and store to."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Literal, TypeAlias

from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, INT, LONG, UINT, ULONG, Scalar

Space: TypeAlias = Literal["global", "shared", "constant"]


class Format(StrEnum):
    """How a scalar lies in memory. The values are the names of dtypes."""

    BOOL = "bool"
    INT8 = "int8"
    UINT8 = "uint8"
    INT16 = "int16"
    UINT16 = "uint16"
    INT32 = "int32"
    UINT32 = "uint32"
    INT64 = "int64"
    UINT64 = "uint64"
    FLOAT16 = "float16"
    BFLOAT16 = "bfloat16"
    FLOAT32 = "float32"
    FLOAT64 = "float64"

    @property
    def size(self) -> int:
        """In bytes, as the source has it."""
        return int(self.lstrip("abfilnotu") or 8) // 8

    @property
    def scalar(self) -> Scalar:
        """What a load gives, and a store takes. A narrower format rounds it, or drops high bits."""
        if "float" in self:
            return DOUBLE if self == Format.FLOAT64 else FLOAT
        return _WHOLE.get(self, INT)


_WHOLE = {Format.BOOL: BOOL, Format.UINT32: UINT, Format.INT64: LONG, Format.UINT64: ULONG}


@dataclass(frozen=True, slots=True)
class Memory:
    """What a parameter points to, or a `__shared__`, `__constant__` or `__device__` variable.

    It is bytes, which may be accessed in any format. A block's shared memory starts as zeros,
    which only the compiler's own code may count on.
    """

    name: str  # unique in its kernel, and the source's where it can be
    space: Space
    format: Format  # that of its declared type's first scalar
    size: int | None = None  # in bytes; None where the launch decides
    shape: tuple[int, ...] = ()  # as it was declared, in scalars, for messages and pictures
    contents: tuple[int | float, ...] = ()  # a `__constant__`'s first scalars; the rest are zero
