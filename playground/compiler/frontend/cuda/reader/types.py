"""Reads clang's types."""

from playground.compiler.frontend.cuda.reader.libclang import (
    ClangType,
    Cursor,
    Kind,
    children,
    clang,
    members,
    spelling,
    text,
)
from playground.compiler.frontend.cuda.reader.unit import Unit
from playground.compiler.frontend.cuda.syntax import VOID, Field, Type

# By CXTypeKind.
_FORMATS = {
    **{3: "bool", 4: "uint8", 5: "uint8", 6: "uint16", 7: "uint32", 8: "uint16", 9: "uint32"},
    **{10: "uint64", 11: "uint64", 13: "int8", 14: "int8", 15: "int32", 16: "int16", 17: "int32"},
    **{18: "int64", 19: "int64", 21: "float32", 22: "float64", 32: "float16"},
}
_VOID, _NULLPTR, _POINTER, _RECORD, _ENUM, _FUNCTION = 2, 24, 101, 105, 106, 111
_REFERENCES, _ARRAYS = (103, 104), (112, 114)
_VARIABLE_ARRAY = 115
_MOST_FIELDS = 1024


def is_const(type_: ClangType) -> bool:
    return bool(clang.isConstQualifiedType(clang.getCanonicalType(type_)))


def copies(method: Cursor) -> bool:
    """Whether it is a copy or a move, by construction or by assignment."""
    return bool(
        clang.CXXConstructor_isCopyConstructor(method)
        or clang.CXXConstructor_isMoveConstructor(method)
        or clang.CXXMethod_isCopyAssignmentOperator(method)
        or clang.CXXMethod_isMoveAssignmentOperator(method)
    )


def _is_empty(method: Cursor) -> bool:
    pattern = clang.getSpecializedCursorTemplate(method)  # an instance has no body until it is used
    defined = clang.getCursorDefinition(method if pattern.is_null else pattern)
    parts = [] if defined.is_null else children(defined)
    return any(each.kind == Kind.BLOCK and not children(each) for each in parts)


class Types:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._known: dict[int, Type] = {}
        self._decayed: dict[Type, Type] = {}
        self._counts: dict[Type, int] = {}  # of fields, at any depth
        self.fields: dict[int, Field] = {}  # by their declarations
        self.field_cursors: dict[Field, Cursor] = {}
        self.constructors: dict[Type, list[Cursor]] = {}  # that somebody wrote, but for copies
        self.declarations: list[Cursor] = []  # of the records and enums

    def of(self, cursor: Cursor) -> Type:
        return self.read(clang.getCursorType(cursor))

    def read(self, written: ClangType) -> Type:
        if not written.kind:
            return Type("refused", "this type is not supported")
        if written.id not in self._known:
            plain = clang.getUnqualifiedType(clang.getCanonicalType(written))
            self._known[written.id] = self._known.get(plain.id) or self._new(plain)
        return self._known[written.id]

    def decayed(self, written: Type) -> Type:
        """The pointer that a parameter is, though it is written as an array or a function."""
        if written not in self._decayed:
            pointer = self._decayed[written] = Type("pointer", written.spelling, 8)
            pointer.target = written.target if written.kind == "array" else written
        return self._decayed[written]

    def _new(self, plain: ClangType) -> Type:
        kind, name = plain.kind, text(clang.getTypeSpelling(plain))
        if kind == _VOID:
            return VOID
        new = self._known[plain.id] = Type("refused", name)
        if kind in _FORMATS or name == "__bf16":
            new.kind, new.format = "number", _FORMATS.get(kind, "bfloat16")
        elif kind == _ENUM:
            self.declarations.append(declaration := clang.getTypeDeclaration(plain))
            base = self.read(clang.getEnumDeclIntegerType(declaration))
            new.kind, new.format = base.kind, base.format
        elif kind in (_POINTER, _NULLPTR, *_REFERENCES):
            new.kind, new.is_reference, new.size = "pointer", kind in _REFERENCES, 8
            new.target = VOID if kind == _NULLPTR else self.read(clang.getPointeeType(plain))
            return new
        elif kind in _ARRAYS:
            new.kind, new.target = "array", self.read(clang.getArrayElementType(plain))
            new.length = max(0, clang.getArraySize(plain))
        elif kind == _FUNCTION:
            new.kind = "function"
            return new
        elif kind != _RECORD:
            what = "an array whose length is not a constant" if kind == _VARIABLE_ARRAY else ""
            new.spelling = f"{what or f'the type {name!r}'} is not supported"
            return new
        new.size = max(0, clang.Type_getSizeOf(plain))
        new.alignment = max(1, clang.Type_getAlignOf(plain))
        if kind == _RECORD:
            self._record(new, plain)
        return new

    def _count(self, type_: Type) -> int:
        return self._count(type_.target) if type_.kind == "array" else self._counts.get(type_, 1)

    def _record(self, new: Type, plain: ClangType) -> None:
        declaration = clang.getTypeDeclaration(plain)
        if spelling(declaration).startswith("(lambda"):
            new.kind = "closure"
            return
        self.declarations.append(declaration)
        new.kind, new.is_union = "record", declaration.kind == Kind.UNION
        new.is_ours = self._unit.extent(declaration) is None
        refusal = "" if new.size else "no definition that compiles"
        for base in members(clang.visitCXXBaseClasses, plain) if new.size else ():
            offset = clang.getOffsetOfBase(declaration, base) // 8
            new.fields.append(Field("", self.of(base), offset, is_base=True))
            refusal = "a virtual base" if clang.isVirtualBase(base) else refusal
        for each in members(clang.Type_visitFields, plain) if new.size else ():
            type_ = self.of(each)
            is_unnamed = clang.Cursor_isAnonymousRecordDecl(
                clang.getTypeDeclaration(clang.getCursorType(each))
            )
            offset = clang.Cursor_getOffsetOfField(each) // 8
            field = Field("" if is_unnamed else spelling(each), type_, offset)
            new.fields.append(field)
            self.fields[each.declaration_id], self.field_cursors[field] = field, each
            refusal = "a bit-field" if clang.Cursor_isBitField(each) else refusal
        for method in members(clang.visitCXXMethods, plain) if new.size else ():
            if clang.CXXMethod_isVirtual(method):
                refusal = "a virtual function"
            elif clang.CXXMethod_isDefaulted(method) or clang.CXXMethod_isDeleted(method):
                continue
            elif method.kind == Kind.DESTRUCTOR:
                refusal = refusal if _is_empty(method) else "a destructor"
            elif copies(method):
                new.copies_itself = True
            elif method.kind == Kind.CONSTRUCTOR:
                self.constructors.setdefault(new, []).append(method)
                new.has_constructors = True
        pattern = clang.getSpecializedCursorTemplate(declaration)
        for each in children(declaration if pattern.is_null else pattern):
            if clang.getTemplateCursorKind(each) == Kind.CONSTRUCTOR:
                new.has_constructors = new.has_constructor_templates = True
        self._counts[new] = 1 + sum(self._count(each.type) for each in new.fields)
        if self._counts[new] > _MOST_FIELDS:
            refusal, new.fields = f"over {_MOST_FIELDS:,} fields in all", []
        if refusal:
            new.kind = "refused"
            new.spelling = f"'{new.spelling}' has {refusal}, which is not supported"
