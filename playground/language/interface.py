"""What a kernel's text is compiled against: everything that changes the code but the text."""

from dataclasses import dataclass
from typing import Literal, TypeAlias, get_args

from playground.language.types import Type

Shape: TypeAlias = tuple[int, ...]
OutOfBounds: TypeAlias = Literal["raise", "zero", "clamp"]
OUT_OF_BOUNDS: tuple[OutOfBounds, ...] = get_args(OutOfBounds)

AT_OUT_COORDS = "AtOutCoords"
DY, RESULT = "Dy", "Result"  # the inputs that only a gradient has


def accessor(input_name: str) -> str:
    return f"get{input_name[:1].upper()}{input_name[1:]}"


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape  # without the axes under `...`
    batched: bool = False  # whether each item of a batch has its own


@dataclass(frozen=True)
class Interface:
    inputs: tuple[Input, ...]
    output_shape: Shape
    extents: tuple[tuple[str, int], ...] = ()
    uniforms: tuple[tuple[str, Type], ...] = ()  # beyond those that the text declares
    out_of_bounds: OutOfBounds = "raise"
    # Before the first call only names and the output's rank mean anything: reads go unchecked.
    provisional: bool = False

    def input(self, name: str) -> Input:
        return next(input_ for input_ in self.inputs if input_.name == name)

    def broadcast_axes(self, name: str) -> list[int | None]:
        """For each axis of an input, the output axis that it follows; None where it is repeated."""
        shape = self.input(name).shape
        skipped = len(self.output_shape) - len(shape)
        return [None if size == 1 else axis for axis, size in enumerate(shape, start=skipped)]
