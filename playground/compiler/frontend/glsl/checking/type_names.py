"""Types as the source writes them: names, struct declarations and array lengths."""

from collections.abc import Callable

from playground.compiler import limits
from playground.compiler.errors import CompileError, Span
from playground.compiler.frontend.glsl import spelling, syntax
from playground.compiler.frontend.glsl.checking import operators
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.scope import Scope
from playground.compiler.frontend.glsl.checking.values import Value, layout
from playground.compiler.frontend.glsl.foreign import unsupported
from playground.compiler.ir import tree
from playground.compiler.ir.types import INT, INTEGERS, VOID, ArrayType, Struct, Type

_MOST_AXES = 8


class TypeNames:
    def __init__(
        self, builder: Builder, check: Callable[[syntax.Expression, Scope], Value]
    ) -> None:
        self._builder = builder
        self._check = check

    def resolve(self, node: syntax.TypeName, scope: Scope, sizes: syntax.Sizes = ()) -> Type:
        """`sizes` are those that follow the declared name."""
        return self.sized(self.base(node, scope), (*sizes, *node.sizes), scope, node.span)

    def result(self, node: syntax.TypeName, scope: Scope) -> Type:
        return VOID if is_void(node) else self.resolve(node, scope)

    def base(self, node: syntax.TypeName, scope: Scope) -> Type:
        """The type without its brackets. Declares the struct, if it defines one."""
        name = node.base
        if isinstance(name, syntax.Struct):
            with self._builder.nested(name.span):
                return self._struct(name, scope)
        type_ = scope.type_named(name.text)
        if type_ is None:
            types = scope.type_names()
            words = () if name.text in scope else (*types, *spelling.LIKE_TYPES)
            unknown = f"unknown type '{name.text}'{spelling.hint(name.text, types, words)}"
            raise CompileError(unsupported(name.text) or unknown, name.span)
        if type_ == VOID:
            raise CompileError("only a function's result can be void", name.span)
        return type_

    def sized(
        self, base: Type, sizes: syntax.Sizes, scope: Scope, span: Span, like: Type | None = None
    ) -> Type:
        """Lengths that the brackets leave out are those of `like`."""
        if not sizes:
            return base
        if len(sizes) > _MOST_AXES:
            raise CompileError(f"this array is past the limit of {_MOST_AXES} indices", span)
        model = like if isinstance(like, ArrayType) else None
        element = self.sized(base, sizes[1:], scope, span, model.element if model else None)
        if sizes[0]:
            array = ArrayType.of(element, *self._length(sizes[0], scope))
        elif model:
            array = ArrayType.of(element, model.length, model.formula)
        else:
            raise CompileError(
                "an array needs a length, or a value to take it from, such as float[](1.0, 2.0)",
                span,
            )
        if array.size > limits.ARRAY_ELEMENTS:
            raise CompileError(
                f"{array} is past the limit of {limits.ARRAY_ELEMENTS:,} elements in an array",
                sizes[0].span if sizes[0] else span,
            )
        return array

    def _length(
        self, node: syntax.Expression, scope: Scope
    ) -> tuple[int | None, tree.Expression | None]:
        builder = self._builder
        with builder.capture():
            value = self._check(node, scope)
        if value.type not in map(Type, INTEGERS):
            raise CompileError(f"an array's length must be int, but got {value.type}", node.span)
        formula = builder.constants.formula(operators.cast(value, INT).parts[0])
        if formula is None:
            raise CompileError(
                "an array's length is made of numbers, consts and the signature's sizes", node.span
            )
        is_number = isinstance(formula, tree.Constant)
        if builder.interface.provisional and not is_number:
            return None, formula
        length = builder.constants.evaluate(formula)
        # An axis may be empty, and so may an array that follows it.
        if length < is_number:
            raise CompileError(f"an array's length must be positive, but is {length}", node.span)
        return length, None if is_number else formula

    def _struct(self, node: syntax.Struct, scope: Scope) -> Struct:
        members: dict[str, Type] = {}
        components = 0
        for line in node.members:
            if line.qualifier or not line.declarators or any(d.value for d in line.declarators):
                raise CompileError("a struct's member is a type and a name alone", line.span)
            base = self.base(line.type, scope)
            for each in line.declarators:
                if each.name.text in members:
                    raise CompileError(f"'{each.name.text}' is already a member", each.name.span)
                type_ = self.sized(base, (*each.sizes, *line.type.sizes), scope, each.span)
                members[each.name.text] = type_
                components += len(layout(type_))
                if components > limits.COMPONENTS:
                    raise CompileError(
                        f"this struct is past the limit of {limits.COMPONENTS:,} components",
                        each.span,
                    )
        size = sum(each.size for each in members.values())
        name = node.name.text if node.name else "a struct with no name"
        depth = 1 + max(map(_depth, members.values()))
        if depth > limits.STRUCT_NESTING or size > limits.ARRAY_ELEMENTS:
            raise CompileError(
                f"this struct is past the limit of {limits.STRUCT_NESTING} levels of structs, or "
                f"of {limits.ARRAY_ELEMENTS:,} elements",
                node.span,
            )
        self._builder.spend(components)
        struct = Struct(VOID.scalar, size, name=name, members=members, depth=depth)
        if node.name:
            scope.declare(node.name, struct)
        return struct


def is_void(node: syntax.TypeName) -> bool:
    return isinstance(node.base, syntax.Name) and node.base.text == "void" and not node.sizes


def _depth(type_: Type) -> int:
    while isinstance(type_, ArrayType):
        type_ = type_.element
    return type_.depth if isinstance(type_, Struct) else 0
