"""The declarations of the user's files, and which of clang's errors concern a kernel.

After an error clang goes on as best it can: it drops a statement, takes an unknown type for int,
or picks another overload. The tree may then show no trace of what failed. So a declaration counts
as used wherever its name stands in the text of one that is used.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from playground.compiler.frontend.cuda.reader.libclang import (
    Cursor,
    Kind,
    children,
    spelling,
)
from playground.compiler.frontend.cuda.reader.unit import ENTRY, Diagnostic, Unit
from playground.compiler.frontend.cuda.syntax import Position, Variable

_SCOPES = (Kind.NAMESPACE, Kind.LINKAGE)
_NOT_CODE = re.compile(rb'//.*|/\*[\s\S]*?\*/|"(?:\\.|[^"\\\n])*"')
_MACRO = re.compile(rb"#[ \t]*define[ \t]+(\w+)(\([^)\n]*\))?((?:\\\r?\n|.)*)")
_DIRECTIVE_OR_CODE = re.compile(rb"(?m)(^[ \t]*#(?:\\\r?\n|.)*)|.+")
_WORD = re.compile(rb"(?<![\w.])(?<!->)[A-Za-z_]\w*")


def contains(outer: Position, inner: Position) -> bool:
    return bool(outer and inner and outer[0] == inner[0] and outer[1] <= inner[1] <= outer[2])


def _words(code: bytes) -> set[str]:
    """But for members' names."""
    return {word.decode() for word in _WORD.findall(_NOT_CODE.sub(b" ", code))}


def _blanked(code: bytes) -> bytes:
    return _DIRECTIVE_OR_CODE.sub(lambda m: m[1] or b" " * len(m[0]), code)


@dataclass(eq=False)
class Declaration:
    cursor: Cursor
    name: str
    scope: str
    at: Position
    is_kernel: bool = False
    is_for_the_host: bool = False
    # Of its functions, unless constexpr: these matter only if the kernel's tree calls them.
    bodies: list[Position] = field(default_factory=list)
    host_methods: list[tuple[Position, Position]] = field(default_factory=list)  # whole, and head
    other_names: list[str] = field(default_factory=list)  # an enum's


class Outline:
    def __init__(self, unit: Unit, variables: Iterable[Variable] = ()) -> None:
        self._unit = unit
        self._locals = [each for each in variables if each.space in ("local", "shared", "dynamic")]
        self.declarations = list(self._declarations(unit.root, ""))

    def _declarations(self, scope: Cursor, prefix: str) -> Iterator[Declaration]:
        for cursor in reversed(children(scope)):  # the header's all come first
            if not (at := self._unit.extent(cursor)):
                if self._unit.is_in_the_header(cursor):
                    return
                continue
            name = spelling(cursor)
            if cursor.kind in _SCOPES:
                yield from self._declarations(cursor, f"{prefix}{name}::" if name else prefix)
            elif name != ENTRY:
                new = Declaration(cursor, name, prefix, at)
                self._look_inside(new, cursor)
                yield new

    def _look_inside(self, declaration: Declaration, cursor: Cursor) -> None:
        if cursor.kind == Kind.ENUM:
            declaration.other_names += map(spelling, children(cursor))
        elif cursor.kind in (*Kind.RECORDS, Kind.FRIEND):
            for member in children(cursor):
                self._look_inside(declaration, member)
        elif cursor.kind in Kind.FUNCTIONS:
            parts = {each.kind: each for each in children(cursor)}
            body = self._unit.extent(parts[Kind.BLOCK]) if Kind.BLOCK in parts else None
            whole = self._unit.extent(cursor)
            head_at = (whole[0], whole[1], body[1]) if whole and body else whole
            head = self._text(head_at)
            is_constexpr = b"constexpr" in head
            is_callable = Kind.CUDA_DEVICE in parts or b"__device__" in head or is_constexpr
            is_callable |= bool(re.search(rb"\b[A-Z_]{4,}\s", head))  # by a missing macro
            # A macro that declares a method may declare fields too.
            name = re.escape(spelling(cursor).partition("<")[0].encode())
            is_written = re.search(rb"\b(operator\b|%b\s*\()" % name, head)
            is_method = is_written and cursor is not declaration.cursor
            if is_method and not (is_callable or b"virtual" in head):
                declaration.host_methods.append((whole, head_at))
            if body and not is_constexpr:
                declaration.bodies.append(body)
            if cursor is declaration.cursor:
                declaration.is_kernel = Kind.CUDA_GLOBAL in parts or b"__global__" in head
                declaration.is_for_the_host = not (is_callable or declaration.is_kernel)

    def _text(self, at: Position) -> bytes:
        return self._unit.files[at[0]][at[1] : at[2]] if at else b""

    def kernels(self) -> list[Declaration]:
        return [each for each in reversed(self.declarations) if each.is_kernel]

    def concerning(
        self, errors: list[Diagnostic], used: list[Cursor], with_operators: bool = False
    ) -> list[Diagnostic]:
        """The errors in what is used, the kernel first, and in what the text of that names."""
        functions = [self._unit.extent(each) for each in used if each.kind in Kind.FUNCTIONS]
        named = self._named_by(used)
        if with_operators:  # which no text names
            named.update(each for each in self.declarations if each.name.startswith("operator"))
        names = {each.name for each in named if not each.is_kernel}

        def is_used(at: Position) -> bool:
            return any(contains(each, at) for each in functions) or any(
                contains(each.at, at) and not any(contains(body, at) for body in each.bodies)
                for each in named
            )

        def concerns(error: Diagnostic) -> bool:
            if error.at is None:  # in a template of the header's, or in an option
                places = [at for _, at in error.notes if at]
                return is_used(places[0]) if places else True
            return is_used(error.at) or not names.isdisjoint(self._lost_names(error.at))

        return list(filter(concerns, errors))

    def _lost_names(self, at: Position) -> set[str]:
        """What may have been declared on this line, if clang kept no declaration there."""
        if not at or any(contains(each.at, at) for each in self.declarations):
            return set()
        line = self._unit.line(at)
        return set() if line.lstrip().startswith(b"#") else _words(line)

    def _named_by(self, used: list[Cursor]) -> set[Declaration]:
        by_name: dict[str, list[Declaration]] = defaultdict(list)
        on_the_device = {each.name for each in self.declarations if not each.is_for_the_host}
        for each in self.declarations:
            is_other_kernel = each.is_kernel and each.name != spelling(used[0])
            if not (is_other_kernel or (each.is_for_the_host and each.name in on_the_device)):
                for name in (each.name, *each.other_names):
                    by_name[name].append(each)
        macros: dict[str, set[str]] = defaultdict(set)
        for name, parameters, body in _MACRO.findall(b"\n".join(self._unit.macro_texts())):
            macros[name.decode()] |= _words(body) - _words(parameters)
        found: set[Declaration] = set()
        pending = [word for each in used for word in self._free_words(each, [])]
        pending += [spelling(each) for each in used if each.kind not in Kind.FUNCTIONS]
        pending += _words(self._unit.kernel_name.encode())
        for word in pending:
            pending += macros.pop(word, ())
            for each in by_name.pop(word, ()):
                found.add(each)
                pending += self._free_words(each.cursor, each.bodies)
        return found

    def _free_words(self, cursor: Cursor, left_out: list[Position]) -> set[str]:
        if not (at := self._unit.extent(cursor)):
            return set()
        code = bytearray(self._text(at))
        for _, start, end in filter(None, left_out):
            code[start - at[1] : end - at[1]] = b" " * (end - start)
        own = {spelling(each) for each in children(cursor) if each.kind == Kind.PARAMETER}
        if cursor.kind in Kind.FUNCTIONS:
            own |= {each.name for each in self._locals if contains(at, each.at)}
        return _words(bytes(code)) - own

    def without_failed_host_methods(self, errors: list[Diagnostic]) -> dict[str, bytes]:
        """The files, without what would spoil a struct by naming a type such as `std::string`."""
        files = {name: bytearray(data) for name, data in self._unit.files.items()}
        for whole, head in (method for each in self.declarations for method in each.host_methods):
            own = [each for each in errors if contains(head, each.at)]
            if whole and own and not any(self._may_be_a_macro(each, whole) for each in own):
                files[whole[0]][whole[1] : whole[2]] = _blanked(self._text(whole))
        return {name: bytes(data) for name, data in files.items()}

    def _may_be_a_macro(self, error: Diagnostic, method: tuple[str, int, int]) -> bool:
        """An unknown word before a method's parameters could stand for `__device__`."""
        before = self._text(error.at and (method[0], method[1], error.at[1]))
        return error.message.startswith("unknown type name") and b"(" not in before

    def without_unused_bodies(self, used: list[Cursor]) -> dict[str, bytes]:
        """The files, with nothing left to instantiate a template but what is used."""
        files = {name: bytearray(data) for name, data in self._unit.files.items()}
        kept = [self._unit.extent(each) for each in used if each.kind in Kind.FUNCTIONS]
        for each in self.declarations:
            for body in each.bodies if each.is_kernel or each.is_for_the_host else ():
                code = self._text(body)
                if (
                    body
                    and code[:1] + code[-1:] == b"{}"
                    and not any(contains(k, body) for k in kept)
                ):
                    files[body[0]][body[1] + 1 : body[2] - 1] = _blanked(code[1:-1])
        return {name: bytes(data) for name, data in files.items()}
