"""What the two processes say to each other: a request, and the typed syntax tree of a kernel.

The reader imports this file, so it imports nothing that is slow to load.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeAlias

# A file ("" for the kernel's own) and a range of its bytes. None in our header.
Position: TypeAlias = tuple[str, int, int] | None

ASKED = "__Asked_"  # starts the names of the variables whose values a request wants
OUT_OF_TIME, OUT_OF_MEMORY, WRONG_LIBRARY = 71, 72, 73  # the reader's exit codes


class Include(NamedTuple):
    directory: str  # of the file that includes it
    spelling: str
    name: str  # from the kernel's folder
    text: str


@dataclass(frozen=True)
class Request:
    text: str
    kernel: str | None  # None asks for the names of them all
    standard: str
    macros: str  # the options' `#define` and `#undef` lines
    includes: tuple[Include, ...] = ()


@dataclass
class Reply:
    kernel: Function | None = None
    error: str = ""
    error_at: Position = None
    kernel_names: tuple[str, ...] = ()
    missing_includes: tuple[str, ...] = ()
    values: dict[str, int | float | str | None] = field(default_factory=dict)  # see `ASKED`


@dataclass(eq=False, slots=True)
class Type:
    """Without qualifiers. A reference is a pointer that `is_reference`; a closure is opaque."""

    kind: Literal["void", "number", "pointer", "array", "record", "function", "closure", "refused"]
    spelling: str = ""  # if refused, the reason
    size: int = 0
    alignment: int = 1
    format: str = ""  # of a number
    target: Type = field(init=False, repr=False)  # of a pointer or an array
    is_reference: bool = False
    length: int = 0
    fields: list[Field] = field(default_factory=list, repr=False)  # the bases first
    is_union: bool = False
    is_ours: bool = False  # declared in our header
    has_constructors: bool = False  # that somebody wrote
    has_constructor_templates: bool = False
    copies_itself: bool = False  # with a copy constructor or an assignment that somebody wrote
    # Those that the reader found, where clang does not say which one it chose.
    constructors: list[Function] = field(default_factory=list, repr=False)


@dataclass(eq=False, slots=True)
class Field:
    name: str  # none for a base, or an anonymous struct or union
    type: Type
    offset: int
    is_base: bool = False
    default: Node | None = None


@dataclass(eq=False, slots=True)
class Variable:
    name: str
    type: Type
    at: Position
    # "constant" and "device" are CUDA's. A "fixed" one is const and at file scope, or static.
    space: Literal["local", "shared", "dynamic", "constant", "device", "fixed", "host"] = "local"
    initializer: Node | None = None
    is_const: bool = False
    changes: int = 0  # how many of its uses might change it
    spelling: str = ""  # of a parameter's type


@dataclass(eq=False, slots=True)
class Function:
    name: str
    at: Position
    result: Type
    parameters: list[Variable] = field(default_factory=list)
    body: Node | None = None
    owner: Type | None = None  # of a method that is not static
    intrinsic: str = ""  # what the header says that it is, in place of a body
    is_defaulted: bool = False
    # A constructor's: for a field, or for a base or its own type.
    initializers: list[tuple[Field | Type, Node]] = field(default_factory=list)
    uses_this: bool = False
    most_threads: int | None = None


@dataclass(eq=False, slots=True)
class Node:
    """An expression or a statement. `reader/expressions` and `reader/statements` list the kinds."""

    kind: str
    type: Type
    children: tuple[Node, ...] = ()
    detail: Any = None
    at: Position = None
    is_lvalue: bool = False


VOID = Type("void", "void", 1)
NOTHING = Node("block", VOID)
