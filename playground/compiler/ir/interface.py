"""What a kernel's text is compiled against: everything that changes the code but the text."""

from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias, get_args

import numpy as np

from playground.compiler.ir.types import FLOAT, INT, SCALARS, Scalar, Type

Shape: TypeAlias = tuple[int, ...]
OutOfBounds: TypeAlias = Literal["raise", "zero", "clamp"]
OUT_OF_BOUNDS: tuple[OutOfBounds, ...] = get_args(OutOfBounds)

AT_OUT_COORDS = "AtOutCoords"
ADD_OUTPUT = "addOutput"
PUSH = "push"
POPS = {f"pop{scalar.title()}": scalar for scalar in SCALARS}
DY, RESULT = "Dy", "Result"  # the inputs that only a gradient has
# A hidden input of one int for each item, which counts the items. Without it, the index is 0.
BATCH_INDEX = "_batch_index"
NEED_BATCH_INDEX = frozenset({"batchIndex", "randomUniform"})  # the functions that read it


def accessor(input_name: str) -> str:
    return f"get{input_name[:1].upper()}{input_name[1:]}"


def adder(input_name: str) -> str:
    return "addGrad" + accessor(input_name).removeprefix("get")


def upstream_of(output_name: str) -> str:
    """The input in which a hand-written gradient has that output's upstream gradient."""
    return DY if output_name == RESULT else DY + accessor(output_name).removeprefix("get")


def dtype_of(type_: Scalar, floats: np.dtype[Any]) -> np.dtype[Any]:
    """Of a buffer of this type, in a run whose floats have that dtype."""
    return {FLOAT: floats, INT: np.dtype(np.int32)}[type_]


@dataclass(frozen=True)
class Input:
    name: str
    shape: Shape  # without the axes under `...`
    batched: bool = False  # whether each item of a batch has its own
    type: Scalar = FLOAT  # or INT, which has no gradient


@dataclass(frozen=True)
class Interface:
    inputs: tuple[Input, ...]
    output_shape: Shape
    extents: tuple[tuple[str, int], ...] = ()
    uniforms: tuple[tuple[str, Type], ...] = ()  # beyond those that the text declares
    out_of_bounds: OutOfBounds = "raise"
    # Before the first call only names and the output's rank mean anything: reads go unchecked.
    provisional: bool = False
    adds_to: tuple[str, ...] = ()  # an adjoint has no output, and adds to these inputs' gradients
    # Of an output that `Write` fills. `output_shape` is then only the domain that `main` runs over.
    written_shape: Shape | None = None
    output_type: Scalar = FLOAT  # or INT
    named_outputs: tuple[str, ...] = ()  # all of the kernel's, for messages
    # Whether `adds_to` names the output, which is among the inputs only for its shape.
    is_scatter: bool = False
    # Of a hand-written gradient: whether some output's `main` ran over another domain than its own.
    has_other_domains: bool = False

    @property
    def is_adjoint(self) -> bool:
        return bool(self.adds_to) and not self.is_scatter

    @property
    def adds_in_order(self) -> bool:
        """Whether the order of additions is promised, and shows: ints wrap alike in any."""
        return self.is_scatter and self.output_type == FLOAT

    @property
    def given(self) -> tuple[Input, ...]:
        """The inputs for which a program, or the interpreter, takes arrays."""
        return tuple(e for e in self.inputs if not (self.is_scatter and e.name in self.adds_to))

    @property
    def written(self) -> Shape:
        return self.output_shape if self.written_shape is None else self.written_shape

    @property
    def has_batch(self) -> bool:
        """Whether the signature has `...`. Dy and Result are marked batched regardless."""
        return any(each.batched for each in self.inputs if each.name not in (DY, RESULT))

    def input(self, name: str) -> Input:
        return next(input_ for input_ in self.inputs if input_.name == name)

    def of_adjoint(self, names: tuple[str, ...]) -> "Interface":
        """From a forward kernel's interface."""
        upstream = (Input(name, self.output_shape, batched=True) for name in (DY, RESULT))
        return replace(self, inputs=(*self.inputs, *upstream), adds_to=names)

    def of_scatter(self, name: str, shape: Shape) -> "Interface":
        """From an interface whose `output_shape` is the domain of the scatter to this output."""
        output = Input(name, shape, self.has_batch, self.output_type)
        return replace(self, inputs=(*self.inputs, output), adds_to=(name,), is_scatter=True)

    def of_gather(self, name: str) -> "Interface":
        """From an adjoint's interface: that of one run for each element of this input."""
        return replace(self, output_shape=self.input(name).shape, adds_to=())

    def broadcast_axes(self, name: str) -> list[int | None]:
        """For each axis of an input, the output axis that it follows; None where it is repeated."""
        shape = self.input(name).shape
        skipped = len(self.output_shape) - len(shape)
        return [None if size == 1 else axis for axis, size in enumerate(shape, start=skipped)]
