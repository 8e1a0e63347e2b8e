"""Reads the variables and functions that a kernel uses."""

import re
from collections.abc import Callable

from playground.compiler.frontend.cuda.reader.libclang import (
    Cursor,
    Kind,
    children,
    clang,
    spelling,
    text,
)
from playground.compiler.frontend.cuda.reader.types import Types, is_const
from playground.compiler.frontend.cuda.reader.unit import Unit
from playground.compiler.frontend.cuda.syntax import Function, Node, Type, Variable


def definition(cursor: Cursor) -> Cursor:
    found: Cursor = clang.getCursorDefinition(cursor)
    return cursor if found.is_null else found


class Declarations:
    def __init__(self, unit: Unit, types: Types, expression: Callable[[Cursor], Node]) -> None:
        self._unit, self._types, self._expression = unit, types, expression
        self.variables: dict[int, Variable] = {}
        self._functions: dict[int, Function] = {}
        self._constructed: set[Type] = set()
        self.functions: list[tuple[Function, Cursor]] = []  # grows while their bodies are read
        self.globals: list[Cursor] = []

    def variable(self, cursor: Cursor) -> Variable:
        if known := self.variables.get(cursor.declaration_id):
            return known
        key = cursor.declaration_id
        if is_global := clang.Cursor_hasVarDeclGlobalStorage(cursor) == 1:
            cursor = definition(cursor)
            self.globals.append(cursor)
        if cursor.declaration_id not in self.variables:
            self._new_variable(cursor, is_global)
        self.variables[key] = self.variables[cursor.declaration_id]
        return self.variables[key]

    def _new_variable(self, cursor: Cursor, is_global: bool) -> None:
        written = clang.getCursorType(cursor)
        new = Variable(spelling(cursor), self._types.read(written), self._unit.extent(cursor))
        self.variables[cursor.declaration_id] = new
        new.is_const = is_const(written)
        if cursor.kind == Kind.PARAMETER:
            new.spelling = text(clang.getTypeSpelling(clang.getCanonicalType(written)))
            if new.type.kind in ("array", "function"):
                new.type, new.is_const = self._types.decayed(new.type), False
        elif is_global:
            self._place(new, cursor)
        if not (initializer := clang.Cursor_getVarDeclInitializer(cursor)).is_null:
            new.initializer = self._expression(initializer)

    def _place(self, variable: Variable, cursor: Cursor) -> None:
        attributes = {each.kind for each in children(cursor)}
        is_extern = clang.Cursor_hasVarDeclExternalStorage(cursor) == 1
        if Kind.CUDA_SHARED in attributes:
            variable.space = "dynamic" if is_extern else "shared"
        elif Kind.CUDA_CONSTANT in attributes:
            variable.space = "constant"
        elif variable.is_const and Kind.CUDA_DEVICE not in attributes:
            variable.space = "fixed"
        elif Kind.CUDA_DEVICE in attributes or (
            clang.getCursorSemanticParent(cursor).kind in Kind.FUNCTIONS
        ):
            variable.space = "device"
        else:
            variable.space = "host"

    def function(self, cursor: Cursor) -> Function:
        key = clang.getCanonicalCursor(cursor).declaration_id
        if known := self._functions.get(key):
            return known
        cursor = definition(cursor)
        result = self._types.read(clang.getCursorResultType(cursor))
        at = self._unit.point(clang.getCursorLocation(cursor))
        new = self._functions[key] = Function(spelling(cursor), at, result)
        count = clang.Cursor_getNumArguments(cursor)
        new.parameters = [self.variable(clang.Cursor_getArgument(cursor, n)) for n in range(count)]
        if cursor.kind != Kind.FUNCTION and not clang.CXXMethod_isStatic(cursor):
            new.owner = self._types.of(clang.getCursorSemanticParent(cursor))
            new.is_defaulted = bool(clang.CXXMethod_isDefaulted(cursor))
        self.functions.append((new, cursor))
        return new

    def construct(self, type_: Type, *, by_list: bool = False) -> None:
        """Reads what clang runs without showing it: fields' defaults, and their constructors."""
        while type_.kind == "array":
            type_, by_list = type_.target, True
        if by_list and not type_.constructors:
            type_.constructors = [self.function(c) for c in self._types.constructors.get(type_, ())]
        if type_ in self._constructed:
            return
        self._constructed.add(type_)
        for field in type_.fields:
            self.construct(field.type, by_list=True)
            if cursor := self._types.field_cursors.get(field):
                last = children(cursor)[-1:]
                if last and last[0].is_expression and _has_default(cursor):
                    field.default = self._expression(last[0])


def _has_default(field: Cursor) -> bool:
    """libclang shows a default as it shows an array's length or a template's argument."""
    printed = text(clang.getCursorPrettyPrinted(field, None))
    return bool(re.search(rf"\b{re.escape(spelling(field))}(\[[^]]*\]|\))* *[={{]", printed))
