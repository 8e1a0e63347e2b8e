"""A value across the lanes, in the cheapest form that its spread allows."""

from dataclasses import dataclass
from typing import TypeAlias

from playground.compiler.codegen.llvm.ir import Reg
from playground.compiler.codegen.llvm.uniformity import CONSECUTIVE, UNIFORM, VARYING, Spread


@dataclass(frozen=True, slots=True)
class Consecutive:
    """The ints `first`, `first + 1`, and so on across the lanes."""

    first: Reg


@dataclass(frozen=True, slots=True)
class Patterned:
    """The first lane's int, and how much more each lane has."""

    first: Reg
    offsets: tuple[int, ...]


LaneValue: TypeAlias = Reg | Consecutive | Patterned


def spread_of(value: LaneValue) -> Spread:
    if isinstance(value, Consecutive):
        return CONSECUTIVE
    return UNIFORM if isinstance(value, Reg) and value.lanes == 1 else VARYING


def register(value: LaneValue) -> Reg:
    if isinstance(value, Consecutive):
        return value.first + value.first.function.lane_numbers()
    if isinstance(value, Patterned):
        return value.first + value.first.function.numbers(value.first.kind, value.offsets)
    return value


def first_lane(value: LaneValue) -> Reg:
    """Of a value that is not varying."""
    return value if isinstance(value, Reg) else value.first
