"""Reads statements, and the functions that they make up. A part that is left out is `NOTHING`.

| Kind | Children | Detail |
|---|---|---|
| block | The statements | |
| declare | | The `Variable` |
| unpack | | The unnamed `Variable`, and those for its parts |
| if | What starts it, the condition, and the two branches | |
| for | What starts it, the condition, the step and the body | |
| do | The body and the condition | |
| each | The array and the body | The loop's `Variable`, and the pointer that it is read through |
| switch | The value and the body | |
| labelled | A `case`, whose detail is its value or None, and the statement | |
| break, continue, return | The value, if any | |
"""

import re

from playground.compiler.frontend.cuda.reader.expressions import Expressions, refused
from playground.compiler.frontend.cuda.reader.libclang import (
    Cursor,
    Kind,
    children,
    clang,
    evaluate,
    spelling,
)
from playground.compiler.frontend.cuda.reader.types import Types
from playground.compiler.frontend.cuda.reader.unit import Unit
from playground.compiler.frontend.cuda.syntax import NOTHING, VOID, Function, Node

_NAMED = {
    Kind.GOTO: "'goto'",
    Kind.INDIRECT_GOTO: "'goto'",
    Kind.ASM: "inline PTX ('asm')",
    Kind.TRY: "'try'",
}
_JUMPS = {Kind.BREAK: "break", Kind.CONTINUE: "continue", Kind.RETURN: "return"}
_TOKEN = re.compile(
    rb"""(?P<blank>\s+|\\\r?\n|//.*|/\*[\s\S]*?\*/)|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\w+|."""
)
_LONGEST_HEADER = 20_000


def _block(*statements: Node) -> Node:
    return Node("block", VOID, statements)


def _is_inherited(constructor: Cursor) -> bool:
    """It then has the base's name."""
    owner = clang.getCursorSemanticParent(constructor)
    return spelling(constructor).partition("<")[0] != spelling(owner).partition("<")[0]


class Statements:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self.types = Types(unit)
        self.expressions = Expressions(unit, self.types, self.read)
        self.declarations = self.expressions.declarations

    def kernel(self, cursor: Cursor) -> Function:
        """With all that it calls."""
        kernel = self.declarations.function(cursor)
        for function, own in self.declarations.functions:
            self._function(function, own)
        return kernel

    def _function(self, function: Function, cursor: Cursor) -> None:
        uses_before, field = self.expressions.uses_of_this, None
        parts = children(cursor)
        if function.is_defaulted and cursor.kind == Kind.CONSTRUCTOR:
            function.body = NOTHING
            return
        for each in parts:
            if each.kind == Kind.ANNOTATION:
                function.intrinsic = spelling(each)
            elif each.kind in (Kind.BLOCK, Kind.TRY):
                function.body = self.read(each)
            elif cursor.kind == Kind.CONSTRUCTOR and each.kind == Kind.MEMBER_REF:
                field = self.types.fields.get(clang.getCursorReferenced(each).declaration_id)
            elif cursor.kind == Kind.CONSTRUCTOR and each.is_expression:
                node = self.expressions.read(each)
                if field or node.type.kind != "number":  # else it is a base's template argument
                    function.initializers.append((field or node.type, node))
                field = None
        function.uses_this = self.expressions.uses_of_this != uses_before
        owner = function.owner
        if owner and owner.kind == "closure" and cursor.kind == Kind.CONVERSION:
            function.body = refused("making a function pointer of a lambda")
        elif owner and owner.kind == "closure" and not clang.CXXMethod_isConst(cursor):
            function.body = refused("a mutable lambda")
        elif cursor.kind == Kind.CONSTRUCTOR and _is_inherited(cursor):
            function.body = refused("an inherited constructor")
        elif function.body and clang.Cursor_isVariadic(cursor):
            function.body = refused("a function with a C-style '...'")

    def read(self, cursor: Cursor) -> Node:
        if cursor.is_expression:
            return self.expressions.read(cursor)
        node = self._statement(cursor, children(cursor))
        if node is not NOTHING and node.at is None:
            node.at = self._unit.extent(cursor)
        return node

    def _statement(self, cursor: Cursor, parts: list[Cursor]) -> Node:
        match cursor.kind:
            case Kind.EMPTY:
                return NOTHING
            case Kind.BLOCK:
                return _block(*map(self.read, parts))
            case Kind.ATTRIBUTED | Kind.LABEL if len(parts) == 1:
                return self.read(parts[0])
            case Kind.DECLARATIONS:
                return _block(*map(self._declaration, parts))
            case Kind.BREAK | Kind.CONTINUE | Kind.RETURN:
                return Node(_JUMPS[cursor.kind], VOID, tuple(map(self.read, parts)))
            case Kind.DO:
                return Node("do", VOID, tuple(map(self.read, parts)))
            case Kind.WHILE:
                condition, body = self._condition(parts), self.read(parts[0])
                return Node("for", VOID, (NOTHING, condition, NOTHING, body))
            case Kind.IF:
                return self._if(cursor, parts)
            case Kind.SWITCH if self._clauses(cursor) == [True]:
                return Node("switch", VOID, (self._condition(parts), self.read(parts[0])))
            case Kind.SWITCH:  # libclang does not show that statement
                return refused("a 'switch' with a statement before its value")
            case Kind.FOR:
                return self._for(cursor, parts)
            case Kind.RANGE_FOR:
                return self._range_for(cursor, parts)
            case Kind.DEFAULT | Kind.CASE if len(parts) <= 2:
                label = evaluate(parts[0]) if cursor.kind == Kind.CASE else None
                case = Node("case", VOID, detail=label, at=self._unit.extent(cursor))
                return Node("labelled", VOID, (case, self.read(parts[-1])))
        return refused(_NAMED.get(cursor.kind, "this kind of statement"))

    def _declaration(self, cursor: Cursor) -> Node:
        if cursor.kind == Kind.VARIABLE:
            variable = self.declarations.variable(cursor)
            return Node("declare", VOID, detail=variable, at=variable.at)
        if cursor.kind == Kind.UNEXPOSED_DECL and spelling(cursor).startswith("["):
            names = [each for each in children(cursor) if each.kind == Kind.UNEXPOSED_DECL]
            whole = self.declarations.variable(cursor)
            whole.changes += 1
            detail = whole, [self.declarations.variable(each) for each in names]
            return Node("unpack", VOID, detail=detail, at=whole.at)
        return NOTHING  # a type, an alias or a static_assert

    def _condition(self, parts: list[Cursor]) -> Node:
        """Takes it off the front of the parts, with any variable that it declares."""
        if parts[0].kind != Kind.VARIABLE:
            return self.read(parts.pop(0))
        block = _block(self._declaration(parts.pop(0)), condition := self.read(parts.pop(0)))
        return Node("statements", condition.type, (block,))

    def _clauses(self, cursor: Cursor) -> list[bool]:
        """Which clauses in the brackets are not empty: libclang just leaves out those that are."""
        clauses, depth = [False], 0
        for token in _TOKEN.finditer(self._unit.spelled(cursor, _LONGEST_HEADER)):
            if token["blank"]:
                continue
            depth -= token[0] in b")}"
            if depth == 0 and token[0] == b")":
                return clauses
            if depth == 1 and token[0] == b";":
                clauses.append(False)
            elif depth:
                clauses[-1] = True
            depth += token[0] in b"({"
        return []

    def _if(self, cursor: Cursor, parts: list[Cursor]) -> Node:
        declared = [parts.pop(0)] if parts[0].kind == Kind.VARIABLE else []
        is_plain = len(parts) == 2 or (parts[0].is_expression and not parts[1].is_expression)
        has_start = not is_plain and (
            not parts[0].is_expression or len(parts) == 4 or self._clauses(cursor) == [True, True]
        )
        start = self.read(parts.pop(0)) if has_start else NOTHING
        parts[:0] = declared
        condition = self._condition(parts)
        return Node("if", VOID, (start, condition, *map(self.read, parts), NOTHING)[:4])

    def _for(self, cursor: Cursor, parts: list[Cursor]) -> Node:
        count = sum(each.kind != Kind.VARIABLE for each in parts) - 1
        clauses = [count == 3] * 3 if count in (0, 3) else self._clauses(cursor)
        if len(clauses) != 3 or sum(clauses) != count:
            return refused("a 'for' whose clauses a macro hides")
        start = self.read(parts.pop(0)) if clauses[0] else NOTHING
        if clauses[1] and parts[1].kind == Kind.VARIABLE:
            parts[:2] = parts[1], parts[0]
        condition = self._condition(parts) if clauses[1] else NOTHING
        step = self.read(parts.pop(0)) if clauses[2] else NOTHING
        return Node("for", VOID, (start, condition, step, self.read(parts[0])))

    def _range_for(self, cursor: Cursor, parts: list[Cursor]) -> Node:
        if len(parts) != 3 or parts[0].kind != Kind.VARIABLE or len(self._clauses(cursor)) > 1:
            return refused("this form of a range-based 'for'")
        array = self.expressions.read(parts[1])
        if array.type.is_ours and [each.name for each in array.type.fields] == ["__items"]:
            (items,) = array.type.fields  # of a `std::array`
            array = Node("field", items.type, (array,), items, array.at, array.is_lvalue)
        if array.type.kind != "array":
            return refused("a range-based 'for' over anything but an array")
        variable = self.declarations.variable(parts[0])
        pointers = [variable.initializer] if variable.initializer else []
        for each in pointers:
            if each.kind == "variable" and each.detail.name.startswith("__begin"):
                return Node("each", VOID, (array, self.read(parts[2])), (variable, each.detail))
            pointers += each.children
        return refused("this form of a range-based 'for'")
