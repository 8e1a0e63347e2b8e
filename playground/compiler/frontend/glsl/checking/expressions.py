"""Checks expressions. Their side effects become statements, in GLSL's left-to-right order."""

from collections.abc import Callable

from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import components, operators
from playground.compiler.frontend.glsl.checking.accessors import Accessors
from playground.compiler.frontend.glsl.checking.builder import Builder, has_effects
from playground.compiler.frontend.glsl.checking.calls import Calls
from playground.compiler.frontend.glsl.checking.helpers import Body, Helper, Helpers
from playground.compiler.frontend.glsl.checking.scope import Scope
from playground.compiler.frontend.glsl.checking.type_names import TypeNames
from playground.compiler.frontend.glsl.checking.values import Value, scalar, typed
from playground.compiler.ir import tree
from playground.compiler.ir.interface import AT_OUT_COORDS, accessor
from playground.compiler.ir.types import BOOL, NUMBERS, Type, same

# A long sum is cut into pieces of this many terms, so that the tree stays shallow.
_LONGEST_CHAIN = 64
_LONGEST_QUOTE = 100


class Expressions:
    def __init__(
        self, builder: Builder, accessors: Accessors, check_body: Callable[[Helper], Body]
    ) -> None:
        self._builder = builder
        self._accessors = accessors
        self.types = TypeNames(builder, self.value)
        self.helpers = Helpers(builder, self.types, check_body)
        self._calls = Calls(builder, accessors, self)

    def value(self, node: syntax.Expression, scope: Scope) -> Value:
        if isinstance(node, syntax.Literal):
            return operators.literal(node)
        if isinstance(node, syntax.Name):
            value = self._name(node, scope)
        else:
            with self._builder.nested(node.span):
                value = self._operation(node, scope)
        self._builder.spend(len(value.parts) + len(value.strips))
        return value

    def _operation(self, node: syntax.Expression, scope: Scope) -> Value:
        builder = self._builder
        match node:
            case syntax.Unary(operator="-", operand=syntax.Literal() as number) if (
                not number.text.isalpha()
            ):
                return operators.literal(number, negated=True)
            case syntax.Unary():
                return operators.unary(builder, node, self.value(node.operand, scope))
            case syntax.Binary():
                return self._chain(node, scope)
            case syntax.Ternary():
                return self._ternary(node, scope)
            case syntax.Assignment():
                return self._assignment(node, scope, is_used=True)
            case syntax.Member():
                return components.member(builder, self.value(node.whole, scope), node.name)
            case syntax.Length():
                return components.length(self.value(node.whole, scope).type, node.span)
            case syntax.Index():
                # An array is not copied for the sake of one element, which is read last.
                whole, index = self._then(
                    self.value(node.whole, scope),
                    lambda each: builder.snapshot(each, of_stored=False),
                    node.index,
                    scope,
                )
                return components.index(builder, whole, index, node)
        assert isinstance(node, syntax.Call)
        return self._calls.call(node, scope)

    def _then(
        self, first: Value, shield: Callable[[Value], Value], node: syntax.Expression, scope: Scope
    ) -> tuple[Value, Value]:
        """`first`, shielded if the node has side effects, and the node's value."""
        with self._builder.capture() as effects:
            second = self.value(node, scope)
        if has_effects(effects):
            first = shield(first)
        self._builder.emit(*effects)
        return first, second

    def _name(self, node: syntax.Name, scope: Scope) -> Value:
        if node.text not in scope and (reader := accessor(node.text)) in self._accessors.names:
            raise CompileError(
                f"unknown name '{node.text}'; an input is read with {reader}(...) or "
                f"{reader}{AT_OUT_COORDS}()",
                node.span,
            )
        return scope.look_up(node).value

    def condition(self, node: syntax.Expression, scope: Scope) -> tree.Expression:
        return _as_condition(self.value(node, scope), node)

    def effects(self, node: syntax.Expression, scope: Scope) -> None:
        """Check an expression whose value is dropped, so `i++` needs no copy of `i`."""
        sequence = []
        while isinstance(node, syntax.Binary) and node.operator == ",":
            sequence.append(node.right)
            node = node.left
        for each in (node, *reversed(sequence)):
            if isinstance(each, syntax.Assignment):
                self._assignment(each, scope, is_used=False)
            else:
                self.value(each, scope)

    def _chain(self, node: syntax.Binary, scope: Scope) -> Value:
        """`a + b + c + ...` leans left, and is walked without recursion however long it is."""
        links = [node]
        while isinstance(links[-1].left, syntax.Binary):
            links.append(links[-1].left)
        value = self.value(links[-1].left, scope)
        for count, link in enumerate(reversed(links)):
            if count and count % _LONGEST_CHAIN == 0:
                value = self._builder.shared(value)
            value = self._link(value, link, scope)
        return value

    def _link(self, left: Value, node: syntax.Binary, scope: Scope) -> Value:
        if node.operator == ",":
            return self.value(node.right, scope)
        if node.operator in ("&&", "||"):
            return scalar(self._short_circuit(_as_condition(left, node.left), node, scope))
        with self._builder.capture() as effects:
            right = self.value(node.right, scope)
        if has_effects(effects):
            left = self._builder.shielded_from(effects, left)
        self._builder.emit(*effects)
        if node.operator == "^^":
            sides = _as_condition(left, node.left), _as_condition(right, node.right)
            return scalar(operators.LOGICAL["^^"](*sides))
        return operators.binary(self._builder, node.operator, left, right, node.span)

    def _short_circuit(
        self, left: tree.Expression, node: syntax.Binary, scope: Scope
    ) -> tree.Expression:
        builder = self._builder
        with builder.capture() as effects:
            right = self.condition(node.right, scope)
        if not effects:
            return operators.LOGICAL[node.operator](left, right)
        result = builder.local("t", left)
        undecided = result if node.operator == "&&" else tree.negation(result)
        decide = (*effects, tree.Assign(result, right, builder.span))
        builder.emit(tree.If(undecided, decide, (), builder.span))
        return result

    def _ternary(self, node: syntax.Ternary, scope: Scope) -> Value:
        builder = self._builder
        condition = self.condition(node.condition, scope)
        with builder.capture() as if_true:
            first = self.value(node.if_true, scope)
        with builder.capture() as if_false:
            second = self.value(node.if_false, scope)
        type_ = _common_type(first, second, node)
        if type_.is_plain:
            first, second = (operators.cast(side, type_.scalar) for side in (first, second))

        if if_true or if_false or first.strips:
            result = builder.temporaries(type_)
            for block, side in ((if_true, first), (if_false, second)):
                with builder.capture() as setting:
                    builder.assign(result, side)
                block += setting
            builder.emit(tree.If(condition, tuple(if_true), tuple(if_false), builder.span))
            return result
        if type_.size > 1:
            (condition,) = builder.shared(scalar(condition)).parts
        pairs = zip(first.parts, second.parts, strict=True)
        return typed(type_, (tree.Select(condition, a, b, a.type) for a, b in pairs))

    def _assignment(self, node: syntax.Assignment, scope: Scope, is_used: bool) -> Value:
        builder = self._builder
        place = self.place(node.target, scope)
        if is_used or (node.operator and any(map(_has_computed_index, place.parts))):
            place = builder.pinned(place)
        place, value = self._then(place, builder.pinned, node.value, scope)
        gives_old_value = is_used and node.gives_old_value
        old = builder.snapshot(place) if gives_old_value else place
        if node.operator:
            value = operators.binary(builder, node.operator, old, value, node.span)
        what = f"a value for '{node.target.span.text[:_LONGEST_QUOTE]}'"
        builder.assign(place, operators.convert(value, old.type, what, node.value.span))
        return old if gives_old_value else place

    def place(self, node: syntax.Expression, scope: Scope) -> Value:
        builder = self._builder
        with builder.nested(node.span):
            match node:
                case syntax.Name():
                    value = self.value(node, scope)
                    if read_only_as := scope.look_up(node).read_only_as:
                        message = f"'{node.text}' is {read_only_as}, and cannot be assigned"
                        raise CompileError(message, node.span)
                    return value
                case syntax.Member():
                    whole = self.place(node.whole, scope)
                    return components.member(builder, whole, node.name, is_place=True)
                case syntax.Index():
                    whole = self.place(node.whole, scope)
                    whole, index = self._then(whole, builder.pinned, node.index, scope)
                    return components.index(builder, whole, index, node, is_place=True)
        raise CompileError("only a variable or its components can be assigned", node.span)


def _has_computed_index(part: tree.Expression) -> bool:
    return isinstance(part, tree.Element) and not isinstance(
        part.index, tree.Variable | tree.Constant
    )


def _as_condition(value: Value, node: syntax.Expression) -> tree.Expression:
    if value.type != Type(BOOL):
        hint = "; to compare, use '=='" if isinstance(node, syntax.Assignment) else ""
        raise CompileError(f"a condition must be bool, but got {value.type}{hint}", node.span)
    return value.parts[0]


def _common_type(first: Value, second: Value, node: syntax.Ternary) -> Type:
    if same(first.type, second.type):
        return first.type
    common = operators.common_scalar([first, second], (BOOL, *NUMBERS))
    if common is None or first.type.size != second.type.size:
        raise CompileError(f"the sides of '?:' differ: {first.type} and {second.type}", node.span)
    return Type(common, first.type.size)
