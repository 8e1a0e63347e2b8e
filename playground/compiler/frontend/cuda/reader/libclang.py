"""The part of libclang's C interface that the reader calls."""

import ctypes
import os
from collections.abc import Callable
from ctypes import c_char_p, c_double, c_int, c_longlong, c_uint, c_ulong, c_ulonglong, c_void_p
from types import SimpleNamespace
from typing import Any


class Kind:
    """CXCursorKind."""

    UNEXPOSED_DECL, STRUCT, UNION, CLASS, ENUM, FIELD, ENUM_CONSTANT = range(1, 8)
    FUNCTION, VARIABLE, PARAMETER = 8, 9, 10
    METHOD, NAMESPACE, LINKAGE, CONSTRUCTOR, DESTRUCTOR, CONVERSION = range(21, 27)
    FUNCTION_TEMPLATE, CLASS_TEMPLATE, PARTIAL_SPECIALIZATION = 30, 31, 32
    MEMBER_REF, VARIABLE_REF = 47, 50
    UNEXPOSED, NAME, MEMBER, CALL = range(100, 104)
    INTEGER, FLOATING, STRING, CHARACTER, PARENTHESES, UNARY = 106, 107, 109, 110, 111, 112
    SUBSCRIPT, BINARY, COMPOUND_ASSIGNMENT, CONDITIONAL, C_CAST, COMPOUND_LITERAL = range(113, 119)
    LIST, STATEMENT_EXPRESSION, GNU_NULL = 119, 121, 123
    STATIC_CAST, DYNAMIC_CAST, REINTERPRET_CAST, CONST_CAST, FUNCTIONAL_CAST = range(124, 129)
    TYPEID, BOOL, NULLPTR, THIS, THROW, NEW, DELETE, SIZEOF = range(129, 137)
    SIZEOF_PACK, LAMBDA, CONCEPT, REQUIRES = 143, 144, 153, 154
    ATTRIBUTED, LABEL, BLOCK, CASE, DEFAULT, IF, SWITCH, WHILE, DO, FOR = range(200, 210)
    GOTO, INDIRECT_GOTO, CONTINUE, BREAK, RETURN, ASM = range(210, 216)
    TRY, RANGE_FOR, EMPTY, DECLARATIONS, BIT_CAST = 224, 225, 230, 231, 280
    ANNOTATION, CUDA_CONSTANT, CUDA_DEVICE, CUDA_GLOBAL, CUDA_SHARED = 406, 412, 413, 414, 416
    FRIEND = 603

    FUNCTIONS = (FUNCTION, METHOD, CONSTRUCTOR, DESTRUCTOR, CONVERSION, FUNCTION_TEMPLATE)
    RECORDS = (STRUCT, UNION, CLASS, CLASS_TEMPLATE, PARTIAL_SPECIALIZATION)


class Cursor(ctypes.Structure):
    _fields_ = (
        *(("kind", c_int), ("_extra", c_int)),
        *(("declaration_id", c_void_p), ("statement_id", c_void_p), ("_unit", c_void_p)),
    )

    @property
    def is_expression(self) -> bool:
        return bool(100 <= self.kind < 200 or self.kind == Kind.BIT_CAST)

    @property
    def is_null(self) -> bool:
        return bool(70 <= self.kind < 74)


class ClangType(ctypes.Structure):
    _fields_ = (("kind", c_int), ("id", c_void_p), ("_unit", c_void_p))


class Location(ctypes.Structure):
    _fields_ = (("_pointers", c_void_p * 2), ("id", c_uint))


class Range(ctypes.Structure):
    _fields_ = (("_pointers", c_void_p * 2), ("start_id", c_uint), ("end_id", c_uint))


class String(ctypes.Structure):
    _fields_ = (("_data", c_void_p), ("_flags", c_uint))


class UnsavedFile(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("contents", c_char_p), ("length", c_ulong))


_Found = ctypes.py_object
_ChildVisitor = ctypes.CFUNCTYPE(c_int, Cursor, Cursor, _Found)
_MemberVisitor = ctypes.CFUNCTYPE(c_int, Cursor, _Found)
_P = c_void_p

# The result's type and the arguments', for the functions that have them.
_SIGNATURES: dict[tuple[Any, ...], str] = {
    (_P, c_int, c_int): "createIndex",
    (c_int, _P, c_char_p, _P, c_int, _P, c_uint, c_uint, _P): "parseTranslationUnit2",
    (None, _P): "disposeTranslationUnit disposeDiagnostic EvalResult_dispose",
    (Cursor, _P): "getTranslationUnitCursor",
    (c_int, _P): """getNumDiagnostics getDiagnosticSeverity getNumDiagnosticsInSet
        EvalResult_getKind EvalResult_isUnsignedInt""",
    (_P, _P, c_uint): "getDiagnostic getDiagnosticInSet",
    (_P, _P): "getChildDiagnostics",
    (Location, _P): "getDiagnosticLocation",
    (String, _P): "getDiagnosticSpelling getFileName",
    (c_longlong, _P): "EvalResult_getAsLongLong",
    (c_ulonglong, _P): "EvalResult_getAsUnsigned",
    (c_double, _P): "EvalResult_getAsDouble",
    (c_char_p, String): "getCString",
    (c_char_p, _P): "EvalResult_getAsStr",
    (None, String): "disposeString",
    (None, Location, _P, _P, _P, _P): "getFileLocation getSpellingLocation",
    (Location, Range): "getRangeStart getRangeEnd",
    (Location, Cursor): "getCursorLocation",
    (Range, Cursor): "getCursorExtent",
    (String, Cursor): "getCursorSpelling",
    (String, Cursor, _P): "getCursorPrettyPrinted",
    (_P, Cursor): "Cursor_Evaluate",
    (Cursor, Cursor): """getCursorReferenced getCursorDefinition getCanonicalCursor
        getCursorSemanticParent Cursor_getVarDeclInitializer getSpecializedCursorTemplate""",
    (Cursor, Cursor, c_uint): "Cursor_getArgument",
    (ClangType, Cursor): "getCursorType getCursorResultType getEnumDeclIntegerType",
    (c_int, Cursor): """Cursor_getNumArguments getCursorBinaryOperatorKind isInvalidDeclaration
        getCursorUnaryOperatorKind Cursor_hasVarDeclGlobalStorage Cursor_hasVarDeclExternalStorage
        Cursor_isBitField Cursor_isAnonymousRecordDecl Cursor_isVariadic isVirtualBase
        getTemplateCursorKind
        CXXMethod_isDefaulted CXXMethod_isDeleted CXXMethod_isStatic CXXMethod_isVirtual
        CXXMethod_isConst CXXMethod_isCopyAssignmentOperator CXXMethod_isMoveAssignmentOperator
        CXXConstructor_isCopyConstructor CXXConstructor_isMoveConstructor""",
    (c_longlong, Cursor): "Cursor_getOffsetOfField",
    (c_longlong, Cursor, Cursor): "getOffsetOfBase",
    (c_uint, Cursor, _ChildVisitor, _Found): "visitChildren",
    (c_uint, ClangType, _MemberVisitor, _Found): """Type_visitFields visitCXXBaseClasses
        visitCXXMethods""",
    (ClangType, ClangType): """getCanonicalType getUnqualifiedType getPointeeType
        getArrayElementType""",
    (c_longlong, ClangType): "Type_getSizeOf Type_getAlignOf getArraySize",
    (c_int, ClangType): "isConstQualifiedType isVolatileQualifiedType",
    (String, ClangType): "getTypeSpelling",
    (Cursor, ClangType): "getTypeDeclaration",
}

clang: Any = SimpleNamespace()  # the functions, without their prefix


def load(path: str) -> None:
    # Clang's own thread has a smaller stack than ours, and a crash may as well end the process.
    os.environ.update(LIBCLANG_NOTHREADS="1", LIBCLANG_DISABLE_CRASH_RECOVERY="1")
    library = ctypes.CDLL(path)
    for (result, *arguments), names in _SIGNATURES.items():
        for name in names.split():
            function = getattr(library, f"clang_{name}")
            function.restype, function.argtypes = result, arguments
            setattr(clang, name, function)


def _collect(cursor: Cursor, *rest: Any) -> int:
    rest[-1].append(cursor)
    return 1  # go on to the next


_collect_child, _collect_member = _ChildVisitor(_collect), _MemberVisitor(_collect)


def children(cursor: Cursor) -> list[Cursor]:
    found: list[Cursor] = []
    clang.visitChildren(cursor, _collect_child, found)
    return found


def members(visit: Callable[..., int], record: ClangType) -> list[Cursor]:
    found: list[Cursor] = []
    visit(record, _collect_member, found)
    return found


def text(string: String) -> str:
    data: bytes = clang.getCString(string) or b""
    clang.disposeString(string)
    return data.decode(errors="replace")


def spelling(cursor: Cursor) -> str:
    return text(clang.getCursorSpelling(cursor))


def evaluate(cursor: Cursor) -> int | float | None:
    """The value of a constant number. Side effects are passed over."""
    if not (result := clang.Cursor_Evaluate(cursor)):
        return None
    kind, value = clang.EvalResult_getKind(result), None
    if kind == 2:
        value = clang.EvalResult_getAsDouble(result)
    elif kind == 1 and clang.EvalResult_isUnsignedInt(result):
        value = clang.EvalResult_getAsUnsigned(result)
    elif kind == 1:
        value = clang.EvalResult_getAsLongLong(result)
    clang.EvalResult_dispose(result)
    return value


def evaluate_string(cursor: Cursor) -> str | None:
    if not (result := clang.Cursor_Evaluate(cursor)):
        return None
    data = clang.EvalResult_getAsStr(result) if clang.EvalResult_getKind(result) == 4 else None
    clang.EvalResult_dispose(result)
    return None if data is None else str(data.decode(errors="replace"))


def is_written(cursor: Cursor) -> bool:
    """Whether it has a text, as a default argument at its call has not."""
    return bool(clang.getCursorExtent(cursor).start_id)


def start_together(first: Cursor, second: Cursor) -> bool:
    return bool(clang.getCursorExtent(first).start_id == clang.getCursorExtent(second).start_id)


def are_one_text(first: Cursor, second: Cursor) -> bool:
    one, other = clang.getCursorExtent(first), clang.getCursorExtent(second)
    return bool(one.start_id == other.start_id and one.end_id == other.end_id)


def are_at_one_place(first: Cursor, second: Cursor) -> bool:
    return bool(clang.getCursorLocation(first).id == clang.getCursorLocation(second).id)
