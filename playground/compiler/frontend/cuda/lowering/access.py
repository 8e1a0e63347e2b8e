"""Loads and stores, through a pointer to anything."""

from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import partial
from typing import cast

from playground.compiler.frontend.cuda.lowering import pointers
from playground.compiler.frontend.cuda.lowering.bits import is_zero, regrouped
from playground.compiler.frontend.cuda.lowering.branches import chosen
from playground.compiler.frontend.cuda.lowering.builder import Builder
from playground.compiler.frontend.cuda.lowering.locals import Local
from playground.compiler.frontend.cuda.lowering.numbers import either, integer
from playground.compiler.frontend.cuda.lowering.pointers import Buffer
from playground.compiler.frontend.cuda.lowering.values import (
    FLOATS,
    NULL,
    SIZES,
    Guess,
    Leaf,
    Piece,
    Place,
    Target,
    UnsupportedError,
    Value,
    mapped,
    only_format,
    uniform_leaves,
)
from playground.compiler.frontend.cuda.syntax import VOID, Type
from playground.compiler.ir import tree
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Expression

_WIDEST_ACCESS = 16  # bytes


def at_each_target(
    builder: Builder, place: Place, result: Type, access: Callable[[Target, Place], Value]
) -> Value:
    """Branches on what the pointer points to, if that is not known."""
    pointer = place.pointer
    targets = [each for each in pointer.targets if each.is_live and each is not NULL]
    if len(pointer.targets) == len(targets) == 1:
        return access(targets[0], place)
    if len(targets) < len(pointer.targets):
        is_valid: Expression = tree.FALSE
        for each in targets:
            is_valid = either(is_valid, pointers.points_to(builder, pointer, each))
        message = "this pointer is null, or what it pointed to is gone"
        builder.require(is_valid, "bounds", message, place.span)
    cases = [
        (
            pointers.points_to(builder, pointer, each),
            partial(access, each, place._replace(pointer=replace(pointer, targets=(each,)))),
        )
        for each in targets
    ]
    return chosen(builder, cases, result) if cases else ()


def load(builder: Builder, place: Place, site: Hashable) -> Value:
    """The site is the same for this load in each pass."""

    def access(target: Target, place: Place) -> Value:
        if isinstance(target, Local):
            return target.read(place)
        return _load(builder, _buffer(target), place, (site, target))

    return at_each_target(builder, place, place.type, access)


def store(builder: Builder, place: Place, value: Value) -> None:
    def access(target: Target, place: Place) -> Value:
        if isinstance(target, Local):
            target.write(place, value)
        else:
            _store(builder, _buffer(target), place, value)
        return ()

    if len(place.pointer.targets) > 1:
        value = mapped(value, builder.shared)
    at_each_target(builder, place, VOID, access)


def _buffer(target: Target) -> Buffer:
    if not isinstance(target, Buffer):
        raise UnsupportedError(f"reading or writing the bytes of {target.name} is not supported")
    return target


def _carried(place: Place) -> Format | None:
    """The floats that this access really moves, if its type is another."""
    view = place.pointer.view
    is_other = view in FLOATS and place.pointer.is_cast and view != only_format(place.type)
    return view if view and is_other and place.type.size % SIZES[view] == 0 else None


def _load(builder: Builder, buffer: Buffer, place: Place, site: Hashable) -> Value:
    leaves, guess = builder.leaves(place.type), None
    if buffer.is_unset and leaves:
        raise UnsupportedError(
            f"nothing gives the __constant__ '{buffer.name}' a value, since host code such as "
            "cudaMemcpyToSymbol does not run; give it an initializer, or make it a parameter"
        )
    is_carrier = place.type.size >= 8 and buffer.memory.space == "shared"
    if is_carrier or (place.pointer.is_cast and place.pointer.view != only_format(place.type)):
        guess = builder.findings.guesses.setdefault(site, Guess(_carried(place)))
        if guess.format and place.type.alignment % SIZES[guess.format] == 0:
            leaves = uniform_leaves(guess.format, place.type.size)
    return tuple(
        Piece(leaf.offset, leaf.format, builder.keep(tree.Load(address)), guess)
        for leaf, address in zip(leaves, addresses(builder, buffer, place, leaves), strict=True)
    )


def _store(builder: Builder, buffer: Buffer, place: Place, value: Value) -> None:
    if buffer.memory.space == "constant":
        raise UnsupportedError(f"a kernel cannot store to {buffer.name}, which is __constant__")
    leaves, formats = (
        builder.leaves(place.type),
        {each.format for each in value if not is_zero(each)},
    )
    carried = _carried(place)
    if not carried and buffer.memory.space == "shared" and place.type.size >= 8:
        is_staged = len(formats) == 1 and formats <= FLOATS
        carried = formats.copy().pop() if is_staged else None
    if carried and place.type.alignment % SIZES[carried] == 0:
        if formats <= {carried}:
            leaves = (
                uniform_leaves(carried, place.type.size)
                if formats != {only_format(place.type)}
                else leaves
            )
        else:
            for each in value:
                if each.guess and each.format != carried:
                    each.guess.want(carried)
    value = regrouped(builder, value, leaves)
    for piece, address in zip(value, addresses(builder, buffer, place, leaves), strict=True):
        builder.emit(tree.StoreMemory(address, cast(Expression, piece.content), builder.span))


def addresses(
    builder: Builder, buffer: Buffer, place: Place, leaves: tuple[Leaf, ...]
) -> list[tree.Address]:
    """A type's alignment decides how many bytes a GPU moves at once."""
    starts: dict[Format, Expression] = {}
    width = min(place.type.alignment, _WIDEST_ACCESS)
    vectors: dict[int, list[Format | None]] = {}
    for leaf in leaves:
        vectors.setdefault(leaf.offset // width, []).append(leaf.format)
    found = []
    for offset, format_, *_ in leaves:
        if format_ is None:
            raise UnsupportedError(
                "a pointer that is kept in global or shared memory is not supported"
            )
        size = SIZES[format_]
        if offset % size:
            raise UnsupportedError("a packed struct whose fields are not aligned is not supported")
        if format_ not in starts:
            index = pointers.index_of(builder, place.pointer, size, buffer.name, place.span)
            starts[format_] = builder.shared(index) if len(leaves) > 1 else index
        index = builder.numbers.apply("+", starts[format_], integer(offset // size))
        is_vector = vectors[offset // width] == [format_] * (width // size)
        part, count = (offset % width // size, width // size) if is_vector else (0, 1)
        found.append(tree.Address(buffer.memory, format_, index, place.span, part, count))
    return found
