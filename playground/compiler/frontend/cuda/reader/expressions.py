"""Reads expressions, and works out what libclang leaves unsaid: casts' kinds, and lvalues.

| Kind | Children | Detail |
|---|---|---|
| constant, string | | The value |
| zero, self | | `self` is `*this` |
| variable, function | | The declaration |
| field | The object | The `Field` |
| dereference, address | The operand | |
| unary, binary, update | The operands | The operator; `update` is `+=` and its kin |
| step | The operand | 1 or -1, and whether it gives the old value |
| assign, comma, and, or, choice | The operands | |
| convert, view | The operand | Whether it may go to or from a base. `view` gives a reference |
| call | The object, if any, and the arguments | The `Function` |
| call through | The pointer and the arguments | |
| construct | The arguments | The constructor |
| copy | The original | |
| list | The items | |
| designated | The item | The `Field` |
| lambda | | The names that it copies, and the variables that it declares |
| statements | The block, whose last one gives the value | |
| refused | | The message |
"""

import codecs
import re
import struct
from collections.abc import Callable
from dataclasses import replace

from playground.compiler.frontend.cuda.reader.declarations import Declarations
from playground.compiler.frontend.cuda.reader.libclang import (
    Cursor,
    Kind,
    are_at_one_place,
    are_one_text,
    children,
    clang,
    evaluate,
    is_written,
    members,
    spelling,
    start_together,
)
from playground.compiler.frontend.cuda.reader.types import Types, copies, is_const
from playground.compiler.frontend.cuda.reader.unit import Unit
from playground.compiler.frontend.cuda.syntax import VOID, Node, Type

# In the order of CXBinaryOperatorKind and CXUnaryOperatorKind.
_BINARY = (
    "? .* ->* * / % + - << >> <=> < > <= >= == != & ^ | and or assign * / % + - << >> & ^ | comma"
)
_UNARY = "? x++ x-- ++x --x & * + - ~ ! __real __imag __extension__ co_await"
_NAMED = {
    Kind.NEW: "'new'",
    Kind.DELETE: "'delete'",
    Kind.THROW: "'throw'",
    Kind.TYPEID: "'typeid'",
    Kind.DYNAMIC_CAST: "'dynamic_cast'",
}
_QUERY = re.compile(rb"__is_|__has_|__builtin_offsetof|noexcept")
_LITERALS = (Kind.INTEGER, Kind.CHARACTER, Kind.BOOL, Kind.SIZEOF, Kind.SIZEOF_PACK)
_CASTS = (Kind.C_CAST, Kind.STATIC_CAST, Kind.REINTERPRET_CAST, Kind.CONST_CAST)


def refused(what: str) -> Node:
    return Node("refused", VOID, detail=f"{what} is not supported")


def _is_really_a_pointer(node: Node) -> bool:
    """libclang gives a parameter's type as it is written, to every expression that has it."""
    if node.kind == "variable":
        return node.detail.type.kind == "pointer" and not node.detail.type.is_reference
    if node.kind == "dereference":
        pointer = node.children[0].type
        return pointer.kind == "pointer" and pointer.target.kind == "pointer"
    if node.kind in ("choice", "comma"):
        return node.children[-1].type.kind == "pointer"
    return node.kind in ("step", "binary", "assign") or (
        node.kind == "convert" and node.children[0].kind != "list"
    )


def _takes_only_values(type_: Type) -> bool:
    """Whether the items in its braces are sure to be copied, and not referred to."""
    if type_.kind == "array":
        return _takes_only_values(type_.target)
    may_refer = (
        type_ is VOID or type_.is_reference or (type_.has_constructors and not type_.is_ours)
    )
    return not may_refer and all(_takes_only_values(each.type) for each in type_.fields)


class Expressions:
    def __init__(self, unit: Unit, types: Types, statement: Callable[[Cursor], Node]) -> None:
        self._unit, self._types, self._statement = unit, types, statement
        self.declarations = Declarations(unit, types, self.read)
        self.uses_of_this = 0
        self.has_unread = False  # such as what clang leaves of a call to a function that failed
        self._run_time_uses = 0  # of variables that are not constants
        self._readers: dict[int, Callable[[Cursor, Type, bool], Node]] = {
            **dict.fromkeys((*_LITERALS, Kind.CONCEPT, Kind.REQUIRES), self._constant),
            **dict.fromkeys((*_CASTS, Kind.FUNCTIONAL_CAST, Kind.COMPOUND_LITERAL), self._cast),
            **dict.fromkeys((Kind.BINARY, Kind.COMPOUND_ASSIGNMENT), self._binary),
            **dict.fromkeys((Kind.NULLPTR, Kind.GNU_NULL), self._null),
            Kind.FLOATING: self._floating,
            Kind.STRING: self._string,
            Kind.UNEXPOSED: self._implicit,
            Kind.NAME: self._name,
            Kind.MEMBER: self._member,
            Kind.THIS: self._this,
            Kind.UNARY: self._unary,
            Kind.SUBSCRIPT: self._subscript,
            Kind.CONDITIONAL: self._choice,
            Kind.CALL: self._call,
            Kind.LIST: self._list,
            Kind.LAMBDA: self._lambda,
            Kind.STATEMENT_EXPRESSION: self._statements,
        }

    def read(self, cursor: Cursor, only_read: bool = False) -> Node:
        """`only_read` says that what the expression names is not changed through it."""
        while cursor.kind == Kind.PARENTHESES:
            (cursor,) = children(cursor)
        if reader := self._readers.get(cursor.kind):
            node = reader(cursor, self._types.of(cursor), only_read)
        else:
            node = refused(_NAMED.get(cursor.kind, "this kind of expression"))
        if node.type.kind in ("array", "function") and _is_really_a_pointer(node):
            node.type = self._types.decayed(node.type)
        if node.at is None and node.kind not in ("constant", "convert"):
            node.at = self._unit.extent(cursor)
        return node

    def _operands(self, cursor: Cursor) -> list[Cursor]:
        return [each for each in children(cursor) if each.is_expression]

    def _constant(self, cursor: Cursor, type_: Type, _: bool = True) -> Node:
        value = evaluate(cursor)
        if value is None or type_.kind != "number":
            return refused(f"this constant of type '{type_.spelling}'")
        return Node("constant", type_, detail=value)

    def _floating(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        node = self._constant(cursor, type_)
        if type_.format == "float32":  # the digits as written, for runs in float64
            digits = re.match(rb"(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", self._unit.spelled(cursor, 80))
            written = float(digits[0]) if digits else 0.0
            if written < 3.4028235e38 and struct.pack("f", written) == struct.pack(
                "f", node.detail
            ):
                node.detail = written
        return node

    def _null(self, _cursor: Cursor, type_: Type, _: bool) -> Node:
        return Node("zero", type_)

    def _string(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        quoted = spelling(cursor)
        if not quoted.startswith('"'):
            return refused("a wide string")
        data = codecs.decode(quoted[1:-1], "unicode_escape").encode("latin-1", errors="replace")
        return Node("string", type_, detail=data.decode(errors="replace"), is_lvalue=True)

    def _implicit(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        """What libclang has no kind for: mostly casts and temporaries."""
        parts = children(cursor)
        operands = [each for each in parts if each.is_expression]
        if type_ is VOID and len(parts) > 1 and parts[0].kind == Kind.MEMBER_REF:
            field = self._types.fields.get(clang.getCursorReferenced(parts[0]).declaration_id)
            if field and len(parts) == 2:
                return Node("designated", VOID, (self.read(parts[1]),), field)
        if len(parts) != 1 or not operands or not are_one_text(cursor, operands[0]):
            is_query = _QUERY.match(self._unit.spelled(cursor, 20))
            if type_.kind == "number" and (not operands or is_query):
                return self._constant(cursor, type_)  # `T()`, or a question about types
            is_null = type_.kind == "pointer" and not operands
            self.has_unread |= not is_null
            return Node("zero", type_) if is_null else refused("this kind of expression")
        written = clang.getCanonicalType(clang.getCursorType(cursor))
        is_volatile = clang.isVolatileQualifiedType(written)
        is_qualified = is_const(written) or is_volatile  # which a loaded value never is
        own = self._types.of(operands[0])
        only_read = own.kind in ("number", "pointer") or (is_qualified and own.kind != "array")
        operand = self.read(operands[0], only_read and not is_volatile)
        if operand.kind == "refused":
            return operand
        own, is_loaded = operand.type, operand.type.kind in ("number", "pointer")
        if own.kind == "pointer" and type_.kind in ("array", "function"):
            type_, is_qualified = self._types.decayed(type_), False
        if own is type_ or own.kind == type_.kind == "array":
            if is_loaded and operand.is_lvalue and not is_qualified:
                return replace(operand, is_lvalue=False)
            return operand
        if own.kind == type_.kind == "record":
            return Node("view", type_, (operand,), True, is_lvalue=operand.is_lvalue)
        return Node("convert", type_, (operand,), True)

    def _cast(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        operand = self.read(self._operands(cursor)[-1])
        # A cast to a value has a conversion below it, so only one to a reference has an lvalue.
        if operand.is_lvalue and type_ is not VOID:
            is_base = cursor.kind != Kind.REINTERPRET_CAST
            return Node("view", type_, (operand,), is_base, is_lvalue=True)
        return Node("convert", type_, (operand,), cursor.kind != Kind.REINTERPRET_CAST)

    def _name(self, cursor: Cursor, type_: Type, only_read: bool) -> Node:
        named = clang.getCursorReferenced(cursor)
        if named.kind in Kind.FUNCTIONS:
            return Node("function", type_, (), self.declarations.function(named), is_lvalue=True)
        if named.kind not in (Kind.VARIABLE, Kind.PARAMETER, Kind.UNEXPOSED_DECL):
            if type_.kind == "number":  # an enumerator, or a template's argument
                return self._constant(cursor, type_)
            inner = self._operands(cursor)
            return self.read(inner[-1]) if inner else refused("this kind of name")
        if not spelling(cursor) and named.kind != Kind.PARAMETER:  # an argument that is an address
            return self.read(self._operands(cursor)[-1])
        variable = self.declarations.variable(named)
        variable.changes += not only_read
        is_fixed = variable.is_const and variable.initializer and named.kind == Kind.VARIABLE
        value = evaluate(cursor) if is_fixed and type_.kind == "number" else None
        if value is not None and only_read and "float" not in type_.format:
            return Node("constant", type_, detail=value)
        self._run_time_uses += value is None and not (is_fixed and variable.space != "local")
        return Node("variable", type_, detail=variable, is_lvalue=True)

    def _self(self) -> Node:
        self.uses_of_this += 1
        self._run_time_uses += 1
        return Node("self", VOID, is_lvalue=True)

    def _this(self, _cursor: Cursor, type_: Type, _: bool) -> Node:
        return Node("address", type_, (self._self(),))

    def _object(self, member: Cursor, only_read: bool) -> Node:
        """What stands before the dot or the arrow."""
        operands = self._operands(member)
        if not operands or not start_together(member, operands[0]):
            return self._self()  # any operands are a template's arguments
        node = self.read(operands[0], only_read)
        if node.type.kind == "pointer":
            return Node("dereference", node.type.target, (node,), at=node.at, is_lvalue=True)
        return node

    def _member(self, cursor: Cursor, type_: Type, only_read: bool) -> Node:
        named = clang.getCursorReferenced(cursor)
        if named.kind != Kind.FIELD:
            return self._name(cursor, type_, only_read)
        owner = self._types.of(clang.getCursorSemanticParent(named))
        if owner.kind == "refused":
            return Node("refused", VOID, detail=owner.spelling)
        field, object_ = self._types.fields[named.declaration_id], self._object(cursor, only_read)
        is_lvalue = object_.is_lvalue or field.type.is_reference
        return Node("field", type_, (object_,), field, is_lvalue=is_lvalue)

    def _unary(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        symbol = _UNARY.split()[clang.getCursorUnaryOperatorKind(cursor)]
        operands = (self.read(self._operands(cursor)[0]),)
        if symbol in ("x++", "x--", "++x", "--x"):
            detail = 1 if "+" in symbol else -1, symbol[0] == "x"
            return Node("step", type_, operands, detail, is_lvalue=symbol[0] != "x")
        if symbol == "&":
            return Node("address", type_, operands)
        if symbol == "*":
            return Node("dereference", type_, operands, is_lvalue=True)
        if symbol == "__extension__":
            return operands[0]
        return Node("unary", type_, operands, symbol) if len(symbol) == 1 else refused(repr(symbol))

    def _binary(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        symbol = _BINARY.split()[clang.getCursorBinaryOperatorKind(cursor)]
        left, right = operands = tuple(map(self.read, self._operands(cursor)))
        if symbol in ("?", ".*", "->*", "<=>"):
            return refused(f"the operator '{symbol}'")
        if cursor.kind == Kind.COMPOUND_ASSIGNMENT:
            return Node("update", left.type, operands, symbol, is_lvalue=True)
        if symbol == "assign" and left.type.kind == "pointer":
            operands = left, Node("convert", left.type, (right,), True)
        if symbol.isalpha():
            is_lvalue = symbol == "assign" or (symbol == "comma" and right.is_lvalue)
            return Node(symbol, type_, operands, is_lvalue=is_lvalue)
        return Node("binary", type_, operands, symbol)

    def _subscript(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        operands = tuple(map(self.read, self._operands(cursor)))
        pointers = [each.type for each in operands if each.type.kind == "pointer"]
        if not pointers:
            first = operands[0]
            return first if first.kind == "refused" else refused("an index into this type")
        address = Node("binary", pointers[0], operands, "+")
        return Node("dereference", type_, (address,), is_lvalue=True)

    def _choice(self, cursor: Cursor, type_: Type, only_read: bool) -> Node:
        condition, *arms = self._operands(cursor)
        operands = self.read(condition), *(self.read(each, only_read) for each in arms)
        return Node("choice", type_, operands, is_lvalue=all(e.is_lvalue for e in operands[1:]))

    def _call(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        before = self._run_time_uses
        node = self._plain_call(cursor, type_)
        # Clang works out a call of a constexpr function, which may well be recursive.
        is_builtin = node.kind == "call" and node.detail.name.startswith("__builtin_")
        is_whole = type_.kind == "number" and ("float" not in type_.format or is_builtin)
        is_whole &= not node.is_lvalue
        if is_whole and before == self._run_time_uses and (value := evaluate(cursor)) is not None:
            return Node("constant", type_, detail=value)
        return node

    def _plain_call(self, cursor: Cursor, type_: Type) -> Node:
        count = clang.Cursor_getNumArguments(cursor)
        arguments = [clang.Cursor_getArgument(cursor, at) for at in range(count)]
        given = {each.statement_id for each in arguments}
        named = clang.getCursorReferenced(cursor)
        others = [each for each in self._operands(cursor) if each.statement_id not in given]
        if named.kind == Kind.CONSTRUCTOR and count >= 0:
            return self._construction(named, type_, arguments)
        if not others or count < 0:
            return refused("this kind of call")
        callee = others[0]
        while callee.kind in (Kind.UNEXPOSED, Kind.PARENTHESES) and len(children(callee)) == 1:
            (callee,) = children(callee)
        named = clang.getCursorReferenced(callee)
        if callee.kind not in (Kind.NAME, Kind.MEMBER) or named.kind not in Kind.FUNCTIONS:
            operands = self.read(others[0]), *map(self.read, arguments)
            return Node("call through", type_, operands)
        if Kind.CUDA_GLOBAL in {each.kind for each in children(named)}:
            return refused("a launch from the device")
        function, first = self.declarations.function(named), []
        if callee.kind == Kind.MEMBER:
            object_ = self._object(callee, False) if function.owner else None
            first = [object_] if object_ else []
        elif function.owner:  # an operator
            first = [self.read(arguments.pop(0))]
        operands = *first, *self._arguments(named, arguments)
        if function.is_defaulted and copies(named):
            return Node("assign", type_, (operands[0], self._copy(operands[1])), is_lvalue=True)
        call = Node("call", type_, operands, function, is_lvalue=function.result.is_reference)
        if callee.kind == Kind.MEMBER and not function.owner and not self._is_plain(callee):
            call.at = self._unit.extent(cursor)
            return Node(
                "comma", type_, (self._object(callee, True), call), None, None, call.is_lvalue
            )
        return call

    def _is_plain(self, member: Cursor) -> bool:
        """Whether what stands before a static member can be left out."""
        return all(each.kind == Kind.NAME for each in self._operands(member)[:1])

    def _copy(self, original: Node) -> Node:
        return Node("copy", original.type, (original,), at=original.at)

    def _construction(self, constructor: Cursor, type_: Type, arguments: list[Cursor]) -> Node:
        if clang.CXXMethod_isDefaulted(constructor) and copies(constructor):
            return Node("copy", type_, (self.read(arguments[0], True),))
        self.declarations.construct(type_)
        function = self.declarations.function(constructor)
        return Node("construct", type_, self._arguments(constructor, arguments), function)

    def _arguments(self, function: Cursor, arguments: list[Cursor]) -> tuple[Node, ...]:
        nodes = []
        for position, each in enumerate(arguments):
            if each.kind == Kind.UNEXPOSED and not is_written(each):
                parameter = clang.Cursor_getArgument(function, position)
                default = clang.Cursor_getVarDeclInitializer(parameter)
                nodes.append(refused("this default") if default.is_null else self.read(default))
            else:
                nodes.append(self.read(each))
        return tuple(nodes)

    def _list(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        """As it is written: libclang does not show how its items are converted or grouped."""
        self.declarations.construct(type_)
        items, only_read = self._operands(cursor), _takes_only_values(type_)
        if len(items) == 1 and self._types.of(items[0]) is type_ is not VOID:
            return self.read(items[0])  # which a reference may be bound to
        is_array = [self._types.of(each).kind == "array" for each in items]
        nodes = (
            self.read(e, only_read and not own) for e, own in zip(items, is_array, strict=True)
        )
        return Node("list", type_, tuple(nodes))

    def _lambda(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        closure, copied = clang.getCursorType(cursor), set()
        for field in members(clang.Type_visitFields, closure):
            name = re.match(rb"[\w\x80-\xff]*", self._unit.spelled(field, 1024))
            if not name or name[0] in (b"", b"this"):
                if self._types.of(field).kind != "pointer":
                    return refused("this kind of capture")
            elif not self._types.of(field).is_reference:
                copied.add(name[0].decode(errors="replace"))
        declared = []
        for each in children(cursor):
            named = clang.getCursorReferenced(each) if each.kind == Kind.VARIABLE_REF else None
            if named and are_at_one_place(each, named):
                declared.append(self.declarations.variable(named))
        self._run_time_uses += 1
        self.uses_of_this += 1
        return Node("lambda", type_, detail=(copied, declared))

    def _statements(self, cursor: Cursor, type_: Type, _: bool) -> Node:
        self._run_time_uses += 1
        return Node("statements", type_, (self._statement(children(cursor)[0]),))
