"""`vec3(...)`, `mat2(...)`, `Light(...)` and `float[](...)`."""

from collections.abc import Sequence

from playground.compiler.errors import CompileError, Span, counted
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import components, matrices, operators
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.values import Listed, Value, integer, layout, typed
from playground.compiler.ir.types import VOID, ArrayType, Matrix, Struct, Type


def construct(
    builder: Builder, type_: Type, arguments: Sequence[Value], node: syntax.Call
) -> Value:
    if VOID in (type_, *(argument.type for argument in arguments)):
        raise CompileError("void is not a value", node.span)
    if isinstance(type_, Struct):
        return _struct(type_, arguments, node)
    if isinstance(type_, ArrayType):
        return _array(builder, type_, arguments, node)
    for value, argument in zip(arguments, node.arguments, strict=True):
        if isinstance(value.type, Struct | ArrayType):
            raise CompileError(f"{type_} cannot be made from {value.type}", argument.span)
    return _from_components(builder, type_, arguments, node.span)


def _from_components(
    builder: Builder, type_: Type, arguments: Sequence[Value], span: Span
) -> Value:
    parts = tuple(part for argument in arguments for part in argument.parts)
    whole = operators.cast(Value(parts), type_.scalar)
    if isinstance(type_, Matrix) and any(isinstance(each.type, Matrix) for each in arguments):
        if len(arguments) > 1:
            raise CompileError("a matrix is made from one matrix alone, or from none", span)
        return matrices.resized(type_, arguments[0])
    if len(parts) == 1 and type_.size > 1:
        (part,) = builder.shared(whole).parts
        if isinstance(type_, Matrix):
            return matrices.diagonal(type_, part)
        return Value((part,) * type_.size)
    # GLSL lets the last argument be used in part, but not go unused.
    if len(parts) < type_.size or len(parts) - len(arguments[-1].parts) >= type_.size:
        takes = counted(type_.size, "component")
        raise CompileError(f"{type_} takes {takes}, but got {len(parts)}", span)
    return typed(type_, whole.parts[: type_.size])


def _struct(struct: Struct, arguments: Sequence[Value], node: syntax.Call) -> Value:
    if len(arguments) != len(struct.members):
        raise CompileError(
            f"{struct} takes {counted(len(struct.members), 'value')} "
            f"({', '.join(struct.members)}), but got {len(arguments)}",
            node.span,
        )
    members = [
        operators.convert(value, type_, f"{struct}'s {name}", argument.span)
        for (name, type_), value, argument in zip(
            struct.members.items(), arguments, node.arguments, strict=True
        )
    ]
    parts = (part for member in members for part in member.parts)
    return typed(struct, parts, (strip for member in members for strip in member.strips))


def _array(
    builder: Builder, array: ArrayType, arguments: Sequence[Value], node: syntax.Call
) -> Value:
    if not arguments or array.length not in (None, len(arguments)):
        takes = counted(array.length, "element") if array.length else "at least 1 element"
        raise CompileError(f"{array} takes {takes}, but got {len(arguments)}", node.span)
    array = ArrayType.of(array.element, len(arguments))
    elements = [
        operators.convert(value, array.element, "an element", argument.span)
        for value, argument in zip(arguments, node.arguments, strict=True)
    ]
    if not layout(array.element).strips:
        return typed(array, (), map(Listed, zip(*(each.parts for each in elements), strict=True)))
    result = builder.temporaries(array)
    for position, value in enumerate(elements):
        place = components.array_element(builder, result, array, integer(position), node.span)
        builder.assign(place, value)
    return result
