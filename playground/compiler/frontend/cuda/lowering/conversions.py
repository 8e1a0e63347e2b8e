"""Converts values from type to type, and finds the parts of a struct."""

from collections.abc import Callable, Iterator
from typing import cast

from playground.compiler.frontend.cuda.lowering import pointers
from playground.compiler.frontend.cuda.lowering.bits import number_at, regrouped
from playground.compiler.frontend.cuda.lowering.builder import Builder
from playground.compiler.frontend.cuda.lowering.locals import retyped
from playground.compiler.frontend.cuda.lowering.values import (
    NULL,
    Leaf,
    Place,
    Pointer,
    Target,
    UnsupportedError,
    Value,
    format_of,
    number_value,
    pointer_value,
)
from playground.compiler.frontend.cuda.syntax import Field, Type
from playground.compiler.ir import tree
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Expression
from playground.compiler.ir.types import BOOL


def as_number(builder: Builder, value: Value, type_: Type) -> Expression:
    format_ = format_of(type_)
    if len(value) == 1 and value[0].format == format_:
        return cast(Expression, value[0].content)
    return number_at(builder, value, 0, format_)


def as_pointer(builder: Builder, value: Value) -> Pointer:
    if len(value) != 1 or value[0].format:
        value = regrouped(builder, value, [Leaf(0, None)])
    return cast(Pointer, value[0].content)


def _found(type_: Type, is_wanted: Callable[[Field], bool]) -> Iterator[tuple[int, bool]]:
    """Offsets, through bases and anonymous members; and whether a union lies on the way."""
    for field in type_.fields:
        if is_wanted(field):
            yield field.offset, type_.is_union
        elif not field.name:
            for offset, in_union in _found(field.type, is_wanted):
                yield field.offset + offset, in_union or type_.is_union


def field_offset(type_: Type, field: Field) -> tuple[int, bool]:
    found = list(_found(type_, lambda each: each is field))
    if len(found) != 1:
        reason = f"this use of '{field.name}' is not supported"
        raise UnsupportedError(type_.spelling if type_.kind == "refused" else reason)
    return found[0]


def member(place: Place, field: Field) -> Place:
    offset, in_union = field_offset(place.type, field)
    return retyped(place, field.type, offset, is_cast=in_union)


def base_offset(derived: Type, base: Type) -> int | None:
    found = list(_found(derived, lambda each: each.is_base and each.type is base))
    if len(found) > 1:
        raise UnsupportedError(f"inheriting twice from '{base.spelling}' is not supported")
    return found[0][0] if found else None


def as_base(place: Place, base: Type) -> Place:
    return retyped(place, base, base_offset(place.type, base) or 0)


def _is_half(type_: Type) -> bool:
    """Whether it is our struct for a `half` or a `bfloat16`."""
    return type_.is_ours and [each.name for each in type_.fields] == ["__value"]


class Conversions:
    def __init__(self, builder: Builder) -> None:
        self._builder = builder
        self._exposed: dict[Target, None] = {}  # whose addresses have been made numbers

    def truth(self, value: Value, type_: Type) -> Expression:
        builder = self._builder
        if type_.kind == "pointer":
            return builder.numbers.apply("!", pointers.is_null(builder, as_pointer(builder, value)))
        return builder.numbers.cast(as_number(builder, value, type_), BOOL)

    def repointed(self, pointer: Pointer, old: Type, new: Type, follows_bases: bool) -> Pointer:
        if old is new or pointer.targets == (NULL,):
            return pointer
        if follows_bases and (offset := base_offset(old, new)) is not None:
            return pointer.moved(offset)
        if follows_bases and (offset := base_offset(new, old)) is not None:
            return pointer.moved(-offset)
        return pointers.recast(pointer, new)

    def convert(self, value: Value, old: Type, new: Type, follows_bases: bool = True) -> Value:
        builder = self._builder
        if old is new or old.kind == new.kind == "array":
            return value
        if new.kind == "pointer" and old.kind == "pointer":
            pointer = as_pointer(builder, value)
            return pointer_value(self.repointed(pointer, old.target, new.target, follows_bases))
        if new.kind == "pointer":
            return pointer_value(self._from_number(as_number(builder, value, old)))
        # In braces, libclang does not show the calls that convert these.
        old, new = (each.fields[0].type if _is_half(each) else each for each in (old, new))
        if new.kind == "record" or old.kind == "record":
            raise UnsupportedError(
                f"converting '{old.spelling}' to '{new.spelling}' is not supported here; "
                f"write {new.spelling}(...)"
            )
        format_ = format_of(new)
        if format_ == Format.BOOL:
            return number_value(self.truth(value, old), format_)
        if old.kind == "pointer":
            pointer = as_pointer(builder, value)
            self._exposed.update(
                dict.fromkeys(each for each in pointer.targets if each is not NULL)
            )
            address = pointers.address(builder, pointer)
            return number_value(builder.numbers.convert(address, Format.UINT64, format_), format_)
        if format_of(old) == format_:
            return value
        number = as_number(builder, value, old)
        return number_value(builder.numbers.convert(number, format_of(old), format_), format_)

    def _from_number(self, number: Expression) -> Pointer:
        if number == tree.zero(number.type):
            return Pointer.to(NULL)
        if not self._exposed:
            raise UnsupportedError("making a pointer of a number is not supported")
        return pointers.from_address(self._builder, number, self._exposed)
