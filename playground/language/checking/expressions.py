"""Checks expressions. Their side effects become statements, in GLSL's left-to-right order."""

from typing import cast

from playground.language import syntax, tree
from playground.language.checking import builtin_calls, components, operators
from playground.language.checking.accessors import Accessors
from playground.language.checking.builder import Builder, Value, scalar
from playground.language.checking.components import Place
from playground.language.checking.helpers import Helpers
from playground.language.checking.scope import Scope, unsupported
from playground.language.errors import CompileError, suggestion
from playground.language.interface import AT_OUT_COORDS, accessor
from playground.language.types import BOOL, NUMBERS, TYPES, VOID, Type

# A long sum is cut into pieces of this many terms, so that the tree stays shallow.
_LONGEST_CHAIN = 64


class Expressions:
    def __init__(self, builder: Builder, accessors: Accessors, helpers: Helpers) -> None:
        self._builder = builder
        self._accessors = accessors
        self._helpers = helpers
        self._builtins = builtin_calls.BuiltinCalls(builder, self.value)

    def value(self, node: syntax.Expression, scope: Scope) -> Value:
        if isinstance(node, syntax.Name):
            return self._name(node, scope)
        if isinstance(node, syntax.Literal):
            return scalar(operators.literal(node))
        with self._builder.nested(node.span):
            match node:
                case syntax.Unary(operator="-", operand=syntax.Literal() as number):
                    size = scalar(operators.literal(number, negated=True))
                    return operators.unary(self._builder, node, size)
                case syntax.Unary():
                    return operators.unary(self._builder, node, self.value(node.operand, scope))
                case syntax.Binary():
                    return self._chain(node, scope)
                case syntax.Ternary():
                    return self._ternary(node, scope)
                case syntax.Assignment():
                    return self._assignment(node, scope, node.gives_old_value)
                case syntax.Swizzle():
                    vector = self.value(node.vector, scope)
                    return components.swizzle(self._builder, vector, node.components)
                case syntax.Index():
                    vector, index = self._builder.in_order(
                        (node.vector, node.index), lambda each: self.value(each, scope)
                    )
                    return components.index(vector, index, node)
                case syntax.Call():
                    return self._call(node, scope)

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
                self._assignment(each, scope, gives_old_value=False)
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
        left, right = self._builder.in_order(
            (left, node.right),
            lambda each: each if isinstance(each, Value) else self.value(each, scope),
        )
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
        first, second = operators.cast(first, type_.scalar), operators.cast(second, type_.scalar)

        if if_true or if_false:
            result = builder.temporaries(type_)
            for block, side in ((if_true, first), (if_false, second)):
                block += map(tree.Assign, result, side.parts, [builder.span] * type_.size)
            builder.emit(tree.If(condition, tuple(if_true), tuple(if_false), builder.span))
            return Value(result)
        if type_.size > 1:
            (condition,) = builder.shared(scalar(condition)).parts
        pairs = zip(first.parts, second.parts, strict=True)
        return Value(tuple(tree.Select(condition, a, b, type_.scalar) for a, b in pairs))

    def _assignment(self, node: syntax.Assignment, scope: Scope, gives_old_value: bool) -> Value:
        place = self._place(node.target, scope)
        value = self.value(node.value, scope)
        old = self._builder.snapshot(place.value) if gives_old_value else place.value
        if node.operator:
            value = operators.binary(self._builder, node.operator, old, value, node.span)
        what = f"a value for '{node.target.span.text}'"
        place.store(self._builder, operators.convert(value, old.type, what, node.value.span))
        return old if gives_old_value else place.value

    def _place(self, node: syntax.Expression, scope: Scope) -> Place:
        with self._builder.nested(node.span):
            match node:
                case syntax.Name():
                    binding = scope.look_up(node)
                    if binding.read_only_as:
                        message = f"'{node.text}' is {binding.read_only_as}, and cannot be assigned"
                        raise CompileError(message, node.span)
                    return Place(cast(tuple[tree.Variable, ...], binding.value.parts))
                case syntax.Swizzle():
                    return self._place(node.vector, scope).swizzled(node.components)
                case syntax.Index():
                    vector = self._place(node.vector, scope)
                    return vector.indexed(self._builder, self.value(node.index, scope), node)
        raise CompileError("only a variable or its components can be assigned", node.span)

    def _call(self, node: syntax.Call, scope: Scope) -> Value:
        name = node.name.text
        overloads = self._helpers.overloads(name, scope)
        is_builtin = name in builtin_calls.names(scope)
        if not (overloads or is_builtin or name in TYPES or name in self._accessors.names):
            raise self._unknown_function(node, scope)

        written = {
            position
            for helper in overloads
            for position, direction in enumerate(helper.directions)
            if direction != "in"
        }
        places: dict[int, Place] = {}

        def argument(position: int) -> Value:
            each = node.arguments[position]
            if position in written and _names_variable(each, scope):
                places[position] = self._place(each, scope)
                return places[position].value
            return self.value(each, scope)

        values = self._builder.in_order(range(len(node.arguments)), argument)
        if helper := self._helpers.resolve(node, scope, values):
            arguments = [
                value if direction == "in" else places.get(at) or self._place(each, scope)
                for at, (value, direction, each) in enumerate(
                    zip(values, helper.directions, node.arguments, strict=True)
                )
            ]
            return self._helpers.call(helper, node, arguments)
        if name in TYPES:
            return operators.construct(self._builder, TYPES[name], values, node.span)
        if is_builtin:
            return self._builtins.call(node, values)
        if name in self._accessors.names:
            return self._accessors.call(node, values)
        given = ", ".join(str(value.type) for value in values)
        known = " and ".join(map(str, overloads))
        raise CompileError(f"{name} does not take ({given}); there is only {known}", node.span)

    def _unknown_function(self, node: syntax.Call, scope: Scope) -> CompileError:
        name = node.name.text
        known = sorted(
            {*builtin_calls.names(scope), *TYPES, *self._accessors.names}.union(
                self._helpers.names(scope)
            )
        )
        unknown = f"unknown function '{name}'{suggestion(name, known)}"
        message = self._accessors.misplaced(name) or unsupported(name) or unknown
        return CompileError(message, node.name.span)


def _names_variable(node: syntax.Expression, scope: Scope) -> bool:
    while isinstance(node, syntax.Swizzle | syntax.Index):
        node = node.vector
    return isinstance(node, syntax.Name) and not scope.look_up(node).read_only_as


def _as_condition(value: Value, node: syntax.Expression) -> tree.Expression:
    if value.type != Type(BOOL):
        hint = "; to compare, use '=='" if isinstance(node, syntax.Assignment) else ""
        raise CompileError(f"a condition must be bool, but got {value.type}{hint}", node.span)
    return value.parts[0]


def _common_type(first: Value, second: Value, node: syntax.Ternary) -> Type:
    if first.type == second.type == VOID:
        return VOID
    common = operators.common_scalar([first, second], (BOOL, *NUMBERS))
    if common is None or first.type.size != second.type.size:
        raise CompileError(f"the sides of '?:' differ: {first.type} and {second.type}", node.span)
    return Type(common, first.type.size)
