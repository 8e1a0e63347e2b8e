"""Arithmetic on pointers, and the variables that hold one."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace

from playground.compiler.errors import Span
from playground.compiler.frontend.cuda.lowering.builder import Builder
from playground.compiler.frontend.cuda.lowering.numbers import both, either, integer, select
from playground.compiler.frontend.cuda.lowering.values import (
    NULL,
    SIZES,
    Pointer,
    Target,
    UnsupportedError,
    formats_in,
    only_format,
)
from playground.compiler.frontend.cuda.syntax import Type
from playground.compiler.ir import grid, tree
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.tree import Constant, Expression
from playground.compiler.ir.types import INT, LONG, UINT, ULONG

_TAG_SHIFT = 40  # as a number, a pointer is its target's tag above its offset


@dataclass(eq=False)
class Buffer(Target):
    memory: Memory
    is_parameter: bool = False
    is_unset: bool = False  # `__constant__` memory that only host code could fill

    def __post_init__(self) -> None:
        self.name = self.memory.name


def scalar_size(type_: Type) -> int:
    """That of its smallest scalar."""
    formats = formats_in(type_) if type_.kind != "refused" else ()
    return min((SIZES[each] if each else 8 for each in formats), default=1)


def view_of(type_: Type) -> Format | None:
    """Bytes could be anything."""
    format_ = only_format(type_) if type_.kind != "refused" else None
    return format_ if format_ and SIZES[format_] > 1 else None


def recast(pointer: Pointer, element: Type) -> Pointer:
    """Dynamic shared memory holds what it is carved into, but a vector may be just a carrier."""
    is_carved = pointer.view is None or any(
        isinstance(each, Buffer) and each.memory.space == "shared" and each.memory.size is None
        for each in pointer.targets
    )
    is_scalar = element.kind == "number" or element.size <= 4
    view = view_of(element) if is_carved and is_scalar else None
    return replace(pointer, view=view or pointer.view, is_cast=True)


def advanced(
    builder: Builder, pointer: Pointer, count: Expression, element: Type, sign: int = 1
) -> Pointer:
    """A GPU adds in 64 bits. Where an int would wrap back into range, the pointer is not near."""
    if element.kind == "refused":
        raise UnsupportedError(element.spelling)
    numbers, size, unit = builder.numbers, element.size, scalar_size(element)
    limit = 2**31 // max(1, size // unit)
    if count.type == ULONG and numbers.range_of(count)[1] >= limit:
        count = numbers.cast(count, LONG)  # adding 2**64 - 1 does step back
    if isinstance(count, Constant):
        moved = pointer.moved(sign * int(count.value) * size)
        is_far = abs(moved.constant) >= 2**31 * unit
        return replace(pointer, is_near=tree.FALSE, far_is_negative=False) if is_far else moved
    low, high = numbers.range_of(count)
    term, is_near = numbers.cast(count, INT), pointer.is_near
    if count.type == UINT and high >= limit:
        is_near = both(is_near, numbers.apply(">=", term, integer(0)))
        count, high = term, 2**31 - 1
    if low < -limit:
        is_near = both(is_near, numbers.apply(">=", count, integer(-limit, count.type)))
    if high >= limit:
        is_near = both(is_near, numbers.apply("<", count, integer(limit, count.type)))
    is_first = not (pointer.terms or pointer.constant) and pointer.is_near == tree.TRUE
    return replace(
        pointer,
        terms=(*pointer.terms, (term, sign * size)) if size else pointer.terms,
        is_near=is_near,
        far_is_negative=is_first and count.type == INT and size == unit and sign > 0,
    )


def _sum(builder: Builder, terms: Iterable[tuple[Expression, int]], constant: int) -> Expression:
    apply = builder.numbers.apply
    total: Expression = integer(0)
    for term, scale in (*terms, (integer(1), constant)):
        total = apply("-" if scale < 0 else "+", total, apply("*", term, integer(abs(scale))))
    return total


def offset_in(builder: Builder, pointer: Pointer, unit: int) -> Expression:
    """The unit must divide every scale."""
    terms = [(term, scale // unit) for term, scale in pointer.terms]
    return _sum(builder, terms, pointer.constant // unit)


def granule(pointer: Pointer) -> int:
    """What its offset is known to be a multiple of."""
    return math.gcd(pointer.constant, *(scale for _, scale in pointer.terms))


def index_of(builder: Builder, pointer: Pointer, size: int, name: str, span: Span) -> Expression:
    """For an access to a scalar of that size. It checks what the index itself cannot show."""
    if not (pointer.far_is_negative and pointer.terms[0][1] == size):
        message = (
            f"this index into {name} is billions of elements out of range; "
            "an unsigned index that goes below 0 wraps round to such a one"
        )
        builder.require(pointer.is_near, "bounds", message, span)
    if granule(pointer) % size == 0:
        return offset_in(builder, pointer, size)
    apply = builder.numbers.apply
    odd = [each for each in pointer.terms if each[1] % size]
    even = [(term, scale // size) for term, scale in pointer.terms if scale % size == 0]
    rest = builder.shared(_sum(builder, odd, pointer.constant))
    is_aligned = apply("==", apply("&", rest, integer(size - 1)), integer(0))
    message = f"this access to {name} is not aligned to its {size} bytes"
    builder.require(is_aligned, "alignment", message, span)
    return _sum(builder, [(apply(">>", rest, integer(size.bit_length() - 1)), 1), *even], 0)


def points_to(builder: Builder, pointer: Pointer, target: Target) -> Expression:
    return builder.numbers.apply("==", pointer.tag, integer(target.tag))


def _has_no_target(builder: Builder, pointer: Pointer) -> Expression:
    found: Expression = tree.FALSE
    for each in pointer.targets:
        if each is NULL:
            found = either(found, points_to(builder, pointer, each))
        elif isinstance(each, Buffer) and each.is_parameter:
            found = either(
                found, both(points_to(builder, pointer, each), grid.is_null(each.memory))
            )
    return found


def is_null(builder: Builder, pointer: Pointer) -> Expression:
    offset = offset_in(builder, pointer, granule(pointer) or 1)
    return both(_has_no_target(builder, pointer), builder.numbers.apply("==", offset, integer(0)))


def compared(builder: Builder, symbol: str, left: Pointer, right: Pointer) -> Expression:
    apply = builder.numbers.apply
    if symbol in ("==", "!=") and (NULL,) in (left.targets, right.targets):
        is_equal = both(is_null(builder, left), is_null(builder, right))
        return is_equal if symbol == "==" else apply("!", is_equal)
    if not _are_alike(left, right):
        return apply(symbol, address(builder, left), address(builder, right))
    unit = math.gcd(granule(left), granule(right)) or 1
    return apply(symbol, offset_in(builder, left, unit), offset_in(builder, right, unit))


def _are_alike(left: Pointer, right: Pointer) -> bool:
    """Whether their offsets alone tell them apart."""
    is_near = left.is_near == right.is_near == tree.TRUE
    return is_near and len(left.targets) == 1 and left.targets == right.targets


def difference(builder: Builder, left: Pointer, right: Pointer, size: int) -> Expression:
    apply, cast = builder.numbers.apply, builder.numbers.cast
    if _are_alike(left, right) and math.gcd(granule(left), granule(right)) % size == 0:
        return cast(apply("-", *(offset_in(builder, each, size) for each in (left, right))), LONG)
    apart = apply("-", address(builder, left), address(builder, right))
    return apply("/", cast(apart, LONG), integer(size, LONG))


def address(builder: Builder, pointer: Pointer) -> Expression:
    """A made-up one, which is aligned as the offset is."""
    apply, cast = builder.numbers.apply, builder.numbers.cast
    tag = select(_has_no_target(builder, pointer), integer(0), pointer.tag)
    unit = granule(pointer) or 1
    offset = apply("*", cast(offset_in(builder, pointer, unit), LONG), integer(unit, LONG))
    offset = select(pointer.is_near, offset, integer(1 << _TAG_SHIFT - 2, LONG))
    start = apply("<<", cast(tag, LONG), integer(_TAG_SHIFT, LONG))
    return builder.shared(cast(apply("+", start, offset), ULONG))


def from_address(builder: Builder, number: Expression, targets: Iterable[Target]) -> Pointer:
    """It can point only to what has had its address made a number."""
    apply, cast = builder.numbers.apply, builder.numbers.cast
    number, shift = builder.shared(cast(number, LONG)), integer(_TAG_SHIFT, LONG)
    tag = builder.shared(apply(">>", apply("+", number, integer(1 << _TAG_SHIFT - 1, LONG)), shift))
    start = Pointer((*targets, NULL), builder.snapshot(cast(tag, INT)), is_cast=True)
    offset = builder.shared(apply("-", number, apply("<<", tag, shift)))
    return advanced(builder, start, offset, Type("number", size=1, format="uint8"))


@dataclass(frozen=True)
class Shape:
    """All that some pointers have in common."""

    targets: tuple[Target, ...] = ()
    unit: int = 0  # of their offsets, in bytes
    may_be_far: bool = False
    is_cast: bool = False

    def including(self, pointer: Pointer) -> "Shape":
        return Shape(
            tuple(dict.fromkeys((*self.targets, *pointer.targets))),
            math.gcd(self.unit, granule(pointer)),
            self.may_be_far or pointer.is_near != tree.TRUE,
            self.is_cast or pointer.is_cast,
        )


class PointerCell:
    """The variables that hold a pointer of some shape: only those that the shape leaves open."""

    def __init__(
        self, builder: Builder, shape: Shape, first: Pointer, name: str, label: str
    ) -> None:
        self.shape, self.view, self._builder = shape, first.view, builder
        wishes = {
            "near": (f"{name}_is_near", ""),
            "tag": (f"{name}_target", ""),
            "offset": (f"{name}_offset", label and f"offset of {label}"),
        }
        self._variables = {
            part: builder.declare(wishes[part][0], value, wishes[part][1])
            for part, value in self._parts(first).items()
        }

    def _parts(self, pointer: Pointer) -> dict[str, Expression]:
        parts: dict[str, Expression] = {}
        if self.shape.may_be_far:
            parts["near"] = pointer.is_near
        if len(self.shape.targets) > 1:
            parts["tag"] = pointer.tag
        if self.shape.unit:
            parts["offset"] = offset_in(self._builder, pointer, self.shape.unit)
        return parts

    def assignments(self, pointer: Pointer) -> list[tuple[tree.Variable, Expression]]:
        self.view = self.view or pointer.view
        return [(self._variables[part], value) for part, value in self._parts(pointer).items()]

    def pointer(self) -> Pointer:
        targets, held = self.shape.targets or (NULL,), self._variables
        return Pointer(
            targets,
            held.get("tag", integer(targets[0].tag)),
            terms=((held["offset"], self.shape.unit),) if "offset" in held else (),
            is_near=held.get("near", tree.TRUE),
            view=self.view,
            is_cast=self.shape.is_cast,
        )


def settled(builder: Builder, pointer: Pointer, element: Type, name: str, label: str) -> Pointer:
    """The pointer as it is now, with its terms added up."""
    terms = pointer.terms
    if len(terms) > 1 or not all(builder.is_unchanging(term) for term, _ in terms):
        unit = math.gcd(scalar_size(element), *(scale for _, scale in terms))
        offset = offset_in(builder, replace(pointer, constant=0), unit)
        terms = ((builder.keep(offset, f"{name}_offset", label and f"offset of {label}"), unit),)
    is_near = pointer.is_near
    if not builder.is_unchanging(is_near):
        is_near = builder.keep(is_near, f"{name}_is_near")
    return replace(pointer, tag=builder.snapshot(pointer.tag), terms=terms, is_near=is_near)
