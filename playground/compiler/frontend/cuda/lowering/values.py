"""What expressions give: scalars at offsets, and pointers whose targets are known."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from playground.compiler.errors import Span
from playground.compiler.frontend.cuda.syntax import Type
from playground.compiler.ir import tree
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Expression
from playground.compiler.ir.types import INT

UNSIGNED = {1: Format.UINT8, 2: Format.UINT16, 4: Format.UINT32, 8: Format.UINT64}
FORMATS = {each.value: each for each in Format}
SIZES = {each: each.size for each in Format}
FLOATS = frozenset(each for each in Format if "float" in each)


class UnsupportedError(Exception):
    """Becomes a CompileError, at whatever is being lowered."""


class Target:
    """What a pointer can point into. It lasts through all the passes over a kernel."""

    name = ""
    tag = 0  # stands for it at run time
    is_live = True


NULL = Target()


@dataclass(frozen=True, slots=True)
class Pointer:
    """Its offset in bytes is the constant, plus each term times its scale."""

    targets: tuple[Target, ...]
    tag: Expression  # which one it is
    constant: int = 0
    terms: tuple[tuple[Expression, int], ...] = ()
    is_near: Expression = tree.TRUE  # whether the offset was small enough for an int's arithmetic
    far_is_negative: bool = False  # so that the check of an index needs no other
    view: Format | None = None  # what the memory is taken to hold, whatever it is cast to
    is_cast: bool = False

    @classmethod
    def to(cls, target: Target, view: Format | None = None) -> "Pointer":
        return cls((target,), tree.Constant(target.tag, INT), view=view)

    def moved(self, count: int) -> "Pointer":
        if not count:
            return self
        return replace(self, constant=self.constant + count, far_is_negative=False)


class Guess:
    """Which format some bytes really hold, where code copies floats as an `int4`, say.

    A gradient passes only through floats that stay floats. So the bytes keep the format that they
    come in, and when a use wants another, the kernel is lowered again. The first such use decides.
    After a second, they are as the source declares them, and uses convert their bits.
    """

    def __init__(self, format_: Format | None = None) -> None:
        self.format = format_  # None: as declared
        # Whether in this pass it has been revised, or its bytes have come from some that have.
        self.is_stale = False
        self.revisions = 0

    def want(self, format_: Format) -> None:
        if format_ != self.format and self.revisions < 2 and not self.is_stale:
            self.revisions += 1
            self.format, self.is_stale = format_ if self.revisions == 1 else None, True

    def insist(self, format_: Format) -> None:
        self.format, self.revisions, self.is_stale = format_, 2, True


class Piece(NamedTuple):
    offset: int
    format: Format | None  # None for a pointer
    content: Expression | Pointer
    guess: Guess | None = None  # that chose the format


# In order of offset, in formats that need not be its type's. Bytes that are left out are zero.
Value: TypeAlias = tuple[Piece, ...]


class Place(NamedTuple):
    pointer: Pointer
    type: Type
    span: Span


class Leaf(NamedTuple):
    offset: int
    format: Format | None
    path: str = ""  # such as `.x` or `[2]`
    type: Type | None = None  # of a pointer


def number_value(expression: Expression, format_: Format) -> Value:
    return (Piece(0, format_, expression),)


def pointer_value(pointer: Pointer) -> Value:
    return (Piece(0, None, pointer),)


def shifted(value: Value, count: int) -> Value:
    return tuple(Piece(each.offset + count, *each[1:]) for each in value) if count else value


def format_of(type_: Type) -> Format:
    if type_.kind != "number":
        reason = f"a value of type '{type_.spelling}' is not supported here"
        raise UnsupportedError(type_.spelling if type_.kind == "refused" else reason)
    return FORMATS[type_.format]


def mapped_pointer(pointer: Pointer, change: Callable[[Expression], Expression]) -> Pointer:
    terms = tuple((change(term), scale) for term, scale in pointer.terms)
    return replace(pointer, tag=change(pointer.tag), terms=terms, is_near=change(pointer.is_near))


def mapped(value: Value, change: Callable[[Expression], Expression]) -> Value:
    return tuple(
        Piece(
            offset,
            format_,
            mapped_pointer(content, change) if isinstance(content, Pointer) else change(content),
            guess,
        )
        for offset, format_, content, guess in value
    )


def uniform_leaves(format_: Format, size: int) -> tuple[Leaf, ...]:
    return tuple(Leaf(offset, format_) for offset in range(0, size, SIZES[format_]))


@functools.lru_cache(maxsize=1024)
def formats_in(type_: Type) -> list[Format | None]:
    """Those of its scalars, each once. It is quick for any length of array."""
    match type_.kind:
        case "array":
            return formats_in(type_.target)
        case "record" if not type_.is_union:
            return list(dict.fromkeys(f for each in type_.fields for f in formats_in(each.type)))
        case "record":
            own = list(dict.fromkeys(f for each in type_.fields for f in formats_in(each.type)))
            if len(own) > 1 and None in own:
                raise UnsupportedError("a union of pointers and numbers is not supported")
            # Only integers hold any bits unchanged.
            return own if len(own) < 2 else [UNSIGNED[min(SIZES[f] for f in own if f)]]
        case "pointer" | "closure":
            return [None]
        case "void" | "function":
            return []
    return [format_of(type_)]


def only_format(type_: Type) -> Format | None:
    formats = formats_in(type_)
    return formats[0] if len(formats) == 1 else None


def leaves_of(type_: Type, offset: int = 0, path: str = "") -> Iterator[Leaf]:
    if type_.kind == "array":
        for at in range(type_.length):
            yield from leaves_of(type_.target, offset + at * type_.target.size, f"{path}[{at}]")
    elif type_.is_union and (format_ := only_format(type_)):
        for at in range(type_.size // SIZES[format_]):
            yield Leaf(offset + at * SIZES[format_], format_, f"{path}[{at}]")
    elif type_.kind == "record":
        for each in type_.fields[:1] if type_.is_union else type_.fields:
            name = f"{path}.{each.name}" if each.name and not each.name.startswith("__") else path
            yield from leaves_of(each.type, offset + each.offset, name)
    else:
        for format_ in formats_in(type_):
            yield Leaf(offset, format_, path, None if format_ else type_)
