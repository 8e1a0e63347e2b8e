"""What lives outside a thread: parameters' memory, shared memory, and variables at file scope."""

from typing import Any, cast

import numpy as np

from playground.compiler.frontend.cuda.lowering.bits import regrouped
from playground.compiler.frontend.cuda.lowering.context import Context, Frame
from playground.compiler.frontend.cuda.lowering.initializers import is_unset
from playground.compiler.frontend.cuda.lowering.pointers import Buffer, view_of
from playground.compiler.frontend.cuda.lowering.values import (
    SIZES,
    Piece,
    Place,
    Pointer,
    UnsupportedError,
    formats_in,
    only_format,
    pointer_value,
    uniform_leaves,
)
from playground.compiler.frontend.cuda.syntax import Type, Variable
from playground.compiler.ir import c_builtins, grid, tree
from playground.compiler.ir.memory import Format, Memory, Space
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, INT, UINT, wrap
from playground.compiler.ir.types import Type as UniformType

_POSITIONS: dict[str, tuple[tree.Expression, ...]] = {
    "threadIdx": grid.THREAD_INDEX,
    "blockIdx": grid.BLOCK_INDEX,
    "blockDim": grid.BLOCK_SIZE,
    "gridDim": grid.GRID_SIZE,
}
_SPACES: dict[str, Space] = {"shared": "shared", "constant": "constant", "device": "global"}


def _first_format(type_: Type) -> Format:
    return next(filter(None, formats_in(type_)), Format.UINT8)


def _shape(type_: Type) -> tuple[int, ...]:
    if type_.kind == "array":
        return type_.length, *_shape(type_.target)
    count = type_.size // SIZES[_first_format(type_)]
    return (count,) if count > 1 else ()


def _evaluated(expression: tree.Expression) -> Any:
    if isinstance(expression, tree.Select):
        return _evaluated(
            expression.if_true if _evaluated(expression.condition) else expression.if_false
        )
    if isinstance(expression, tree.Constant):
        value = expression.value
    elif isinstance(expression, tree.Apply):
        meaning = c_builtins.meaning_of(expression.primitive, expression.operands[0].type)
        value = meaning(*map(_evaluated, expression.operands))
    else:
        raise UnsupportedError("this variable's first value is too involved; write it as numbers")
    if expression.type in (FLOAT, DOUBLE):
        return (np.float32 if expression.type == FLOAT else np.float64)(value)
    return bool(value) if expression.type == BOOL else wrap(int(value), expression.type)


class Globals:
    def __init__(self, context: Context) -> None:
        self._context, self._builder = context, context.builder
        self._places: dict[Variable, Place] = {}
        self.memories: dict[Memory, None] = {}
        self.uniforms = [("gridDim", UniformType(INT, 3)), ("blockDim", UniformType(INT, 3))]
        self.prologue: list[tree.Statement] = []  # declares the constants at file scope
        self._dynamic: Buffer | None = None

    def parameter(self, variable: Variable, name: str) -> grid.Parameter:
        builder, type_ = self._builder, variable.type
        is_pointer = type_.kind == "pointer" and not type_.is_reference
        held = type_.target if is_pointer else type_
        leaves = builder.leaves(held)
        if any(each.format is None for each in leaves):
            raise UnsupportedError(
                f"'{name}' is a '{variable.spelling}', and a parameter that holds or points to "
                "pointers is not supported; pass each pointer on its own"
            )
        fields = tuple((each.offset, cast(Format, each.format)) for each in leaves)
        memory = None
        if is_pointer:
            memory = Memory(name, "global", _first_format(held))
            buffer = builder.findings.target((variable, "memory"), lambda: Buffer(memory, True))
            value = pointer_value(Pointer.to(buffer, view_of(held)))
            self.memories[memory] = None
            self.uniforms.append((grid.is_null(memory).name, UniformType(BOOL)))
        else:
            value = tuple(
                Piece(offset, format_, tree.Uniform(name, at, format_.scalar))
                for at, (offset, format_) in enumerate(fields)
            )
            self.uniforms += [(name, UniformType(f.scalar, len(fields))) for _, f in fields[:1]]
        is_fixed = not variable.changes
        self._context.frame.places[variable] = self._context.local(
            variable, type_, value, "" if is_fixed else variable.name, is_fixed=is_fixed
        )
        return grid.Parameter(name, variable.spelling, memory, fields, held.size if leaves else 0)

    def place(self, variable: Variable) -> Place:
        if variable not in self._places:
            context, builder = self._context, self._builder
            saved = context.frame, builder.block, builder.live
            context.frame = Frame(context.frame.function, (variable,))
            builder.block, builder.live = self.prologue, []
            self._places[variable] = self._new(variable)
            context.frame, builder.block, builder.live = saved
        return self._places[variable]

    def _new(self, variable: Variable) -> Place:
        context, type_, name = self._context, variable.type, variable.name
        if not variable.at and name in _POSITIONS:
            numbers = (self._builder.numbers.cast(each, UINT) for each in _POSITIONS[name])
            value = tuple(Piece(4 * at, Format.UINT32, each) for at, each in enumerate(numbers))
            return context.local(variable, type_, value, is_fixed=True)
        is_known = variable.is_const and variable.initializer
        # A table is memory, unless it mixes formats.
        is_table = type_.kind == "array" and only_format(type_)
        if is_known and not is_table and variable.space != "local":
            value = context.initializers.value(cast(Any, variable.initializer), type_)
            return context.local(variable, type_, value, is_fixed=True)
        if variable.space == "local" and is_known and type_.kind == "number":
            context.initializers.declare(variable)  # a constant of an enclosing function
            return context.frame.places[variable]
        if variable.space in ("local", "host") or (variable.space == "fixed" and not is_known):
            raise UnsupportedError(f"'{name}' has no value on the device here")
        if variable.space == "dynamic":
            self._dynamic = buffer = self._dynamic or self._buffer(variable, "shared", None)
        else:
            buffer = self._buffer(variable, _SPACES.get(variable.space, "constant"), type_.size)
        return Place(Pointer.to(buffer, view_of(type_)), type_, self._builder.span)

    def _buffer(self, variable: Variable, space: Space, size: int | None) -> Buffer:
        builder, type_ = self._builder, variable.type
        if None in formats_in(type_):
            raise UnsupportedError(
                f"'{variable.name}' holds a pointer, and one that is kept in global or shared "
                "memory is not supported"
            )

        def new() -> Buffer:
            format_, shape = _first_format(type_), () if size is None else _shape(type_)
            is_set = variable.initializer and space != "shared"
            contents = self._contents(variable, format_) if is_set else ()
            memory = Memory(builder.name(variable.name), space, format_, size, shape, contents)
            return Buffer(memory, is_unset=space == "constant" and is_unset(variable))

        buffer = builder.findings.target((variable, "memory"), new)
        self.memories[buffer.memory] = None
        return buffer

    def _contents(self, variable: Variable, format_: Format) -> tuple[int | float, ...]:
        builder, type_ = self._builder, variable.type
        if not (value := self._context.initializers.value(cast(Any, variable.initializer), type_)):
            return ()
        size = min(type_.size, value[-1].offset + 8)
        pieces = regrouped(builder, value, uniform_leaves(format_, size))
        contents = [cast(tree.Expression, each.content) for each in pieces]
        with np.errstate(all="ignore"):
            return tuple(
                each.value if isinstance(each, tree.Constant) else np.array(_evaluated(each)).item()
                for each in contents
            )
