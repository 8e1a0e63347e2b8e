"""Lowers expressions, for their value, for the place that they name, or for their effects alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar, cast

from playground.compiler import limits
from playground.compiler.errors import CompileError
from playground.compiler.frontend.cuda.lowering import access
from playground.compiler.frontend.cuda.lowering.bits import regrouped
from playground.compiler.frontend.cuda.lowering.branches import chosen
from playground.compiler.frontend.cuda.lowering.context import Context
from playground.compiler.frontend.cuda.lowering.conversions import (
    Conversions,
    as_base,
    as_number,
    as_pointer,
    member,
)
from playground.compiler.frontend.cuda.lowering.numbers import constant, integer
from playground.compiler.frontend.cuda.lowering.operators import INT_TYPE, binary, promoted, unary
from playground.compiler.frontend.cuda.lowering.values import (
    Place,
    Pointer,
    Target,
    UnsupportedError,
    Value,
    format_of,
    mapped,
    mapped_pointer,
    number_value,
    pointer_value,
)
from playground.compiler.frontend.cuda.syntax import VOID, Function, Node, Type
from playground.compiler.ir import tree
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Expression

_Result = TypeVar("_Result")
ADDRESS = Type("pointer", "a pointer", 8)
ADDRESS.target = VOID


@dataclass(eq=False)
class Text(Target):
    text: str
    name = "a string"


@dataclass(eq=False)
class Code(Target):
    function: Function
    name = "a function"


class Expressions:
    def __init__(self, context: Context) -> None:
        self._context, self._builder = context, context.builder
        self.conversions = Conversions(context.builder)
        self._values: dict[str, Callable[[Node], Value]] = {
            "constant": self._constant,
            "zero": lambda node: regrouped(self._builder, (), self._builder.leaves(node.type)),
            "address": lambda node: pointer_value(self.place(node.children[0]).pointer),
            "unary": self._unary,
            "binary": self._binary,
            "and": self._logical,
            "or": self._logical,
            "choice": self._choice,
            "comma": lambda node: self.value(self._last(node)),
            "convert": self._convert,
            "copy": self._copy,
            "statements": self._statements,
            **dict.fromkeys(("assign", "update", "step"), lambda node: self._change(node, True)[1]),
            **dict.fromkeys(("call", "call through"), self._call),
            "construct": lambda node: context.initializers.value(node, node.type),
            "list": lambda node: context.initializers.value(node, node.type),
            "lambda": lambda node: context.calls.closure(node),
        }
        self._places: dict[str, Callable[[Node], Place]] = {
            "variable": self._variable,
            "self": self._self,
            "field": self._field,
            "dereference": lambda node: self._at(self.value(node.children[0]), node),
            "view": self._view,
            "string": lambda node: self._named(node, node.detail, partial(Text, node.detail)),
            "function": lambda node: self._named(node, node.detail, partial(Code, node.detail)),
        }

    def guarded(self, node: Node, lower: Callable[[Node], _Result]) -> _Result:
        """Counts the node against the limits, and puts a refusal at its line."""
        context = self._context
        context.depth += 1
        try:
            self._builder.spend(1)
            if node.kind == "refused":
                raise UnsupportedError(node.detail)
            if context.depth > limits.CUDA_NESTING:
                limit = limits.CUDA_NESTING
                raise UnsupportedError(
                    f"counting calls, this nests past the limit of {limit} levels"
                )
            return lower(node)
        except UnsupportedError as error:
            raise CompileError(str(error), context.span(node)) from None
        finally:
            context.depth -= 1

    def value(self, node: Node) -> Value:
        return self.guarded(node, self._values.get(node.kind, self._loaded))

    def place(self, node: Node) -> Place:
        return self.guarded(node, self._places.get(node.kind, self._other_place))

    def number(self, node: Node) -> Expression:
        return as_number(self._builder, self.value(node), node.type)

    def condition(self, node: Node) -> Expression:
        return self.conversions.truth(self.value(node), node.type)

    def effects(self, node: Node) -> None:
        if node.kind in ("assign", "update", "step"):
            self.guarded(node, partial(self._change, wants_value=False))
        elif node.kind == "comma" or (node.kind == "convert" and node.type.kind == "void"):
            for each in node.children:
                self.guarded(each, self.effects)
        elif node.is_lvalue and node.kind != "choice":
            self.place(node)
        else:
            self.value(node)

    def for_type(self, node: Node, type_: Type) -> Value:
        """What initializes a variable of that type: for a reference, an address."""
        if type_.is_reference:
            return pointer_value(as_base(self.place(node), type_.target).pointer)
        return self._context.initializers.value(node, type_)

    def load(self, place: Place, node: Node) -> Value:
        return access.load(self._builder, place, self._context.site((node, "load")))

    def _loaded(self, node: Node) -> Value:
        if node.kind not in self._places:
            raise UnsupportedError("this kind of expression is not supported here")
        return self.load(self._places[node.kind](node), node)

    def _constant(self, node: Node) -> Value:
        format_ = format_of(node.type)
        return number_value(constant(node.detail, format_.scalar), format_)

    def _at(self, address: Value, node: Node) -> Place:
        return Place(as_pointer(self._builder, address), node.type, self._context.span(node))

    def _named(self, node: Node, key: object, make: Callable[[], Target]) -> Place:
        return self._at(pointer_value(Pointer.to(self._builder.findings.target(key, make))), node)

    def _variable(self, node: Node) -> Place:
        context, variable = self._context, node.detail
        place = context.frame.places.get(variable) or context.globals.place(variable)
        return Place(place.pointer, place.type, context.span(node))

    def _self(self, node: Node) -> Place:
        if not (this := self._context.frame.this):
            raise UnsupportedError("'this' is not supported here")
        return this._replace(span=self._context.span(node))

    def _field(self, node: Node) -> Place:
        place = member(self.place(node.children[0]), node.detail)
        if place.type.is_reference:
            return self._at(self.load(place, node.children[0]), node)
        return place._replace(span=self._context.span(node))

    def _view(self, node: Node) -> Place:
        place = self.place(node.children[0])
        pointer = self.conversions.repointed(place.pointer, place.type, node.type, node.detail)
        return Place(pointer, node.type, place.span)

    def _other_place(self, node: Node) -> Place:
        if node.kind == "comma":
            return self.place(self._last(node))
        if node.kind in ("assign", "update") or (node.kind == "step" and not node.detail[1]):
            return self._change(node, False, wants_place=True)[0]
        if node.kind == "choice" and all(each.is_lvalue for each in node.children[1:]):
            return self._at(self._choice(node, ADDRESS), node)
        if node.kind.startswith("call"):
            value, type_ = self._context.calls.call(node)
            if type_.is_reference:
                return self._at(value, node)
            return self._context.local(node, node.type, value)
        return self._context.initializers.start(node, node.type, node)

    def _call(self, node: Node) -> Value:
        value, type_ = self._context.calls.call(node)
        return self.load(self._at(value, node), node) if type_.is_reference else value

    def _last(self, comma: Node) -> Node:
        self.effects(comma.children[0])
        return comma.children[1]

    def _copy(self, node: Node) -> Value:
        pending = [node.type]
        for type_ in pending:
            pending += [type_.target] if type_.kind == "array" else [e.type for e in type_.fields]
            if type_.copies_itself and type_ is not node.type:
                raise UnsupportedError(
                    f"the implicit copy of '{node.type.spelling}' is not supported, "
                    f"since its '{type_.spelling}' has a copy of its own"
                )
        return self.value(node.children[0])

    def _statements(self, node: Node) -> Value:
        *first, last = node.children[0].children or node.children
        for each in first:
            self._context.statements.lower(each)
        if node.type.kind != "void":
            return self.value(last)
        self._context.statements.lower(last)
        return ()

    def _convert(self, node: Node) -> Value:
        (operand,) = node.children
        if node.type.kind == "void":
            self.effects(operand)
            return ()
        if operand.type.kind in ("array", "function") and node.type.kind == "pointer":
            return pointer_value(self.place(operand).pointer)
        return self.conversions.convert(self.value(operand), operand.type, node.type, node.detail)

    def _unary(self, node: Node) -> Value:
        return unary(self._builder, node.detail, self.value(node.children[0]), node.type)

    def _binary(self, node: Node) -> Value:
        left, right = self._builder.in_order([partial(self.value, each) for each in node.children])
        return binary(
            self._builder, node.detail, left, node.children[0].type, right, node.children[1].type
        )

    def _logical(self, node: Node) -> Value:
        def known() -> Value:
            return number_value(tree.TRUE if node.kind == "or" else tree.FALSE, Format.BOOL)

        first, rest = self.condition(node.children[0]), partial(self.value, node.children[1])
        if_true, if_false = (known, rest) if node.kind == "or" else (rest, known)
        return chosen(self._builder, [(first, if_true), (tree.TRUE, if_false)], node.type)

    def _choice(self, node: Node, type_: Type | None = None) -> Value:
        def arm(own: Node) -> Value:
            return pointer_value(self.place(own).pointer) if type_ else self.value(own)

        condition, if_true, if_false = node.children
        cases = [
            (self.condition(condition), partial(arm, if_true)),
            (tree.TRUE, partial(arm, if_false)),
        ]
        return chosen(self._builder, cases, type_ or node.type)

    def _change(
        self, node: Node, wants_value: bool, wants_place: bool = False
    ) -> tuple[Place, Value]:
        """The right side is evaluated first."""
        builder, target = self._builder, node.children[0]
        places: list[Place] = []
        if not target.is_lvalue and target.kind != "refused" and target.type.kind != "record":
            raise UnsupportedError("this kind of assignment is not supported")

        def find_place() -> Value:
            places.append(self.place(target))
            return ()

        if node.kind == "step":
            find_place()
            right_type, right = INT_TYPE, number_value(integer(1), Format.INT32)
        else:
            right_type = node.children[1].type
            right, _ = builder.in_order([partial(self.value, node.children[1]), find_place])
        place, old = places[0], right
        if wants_place:
            place = place._replace(pointer=mapped_pointer(place.pointer, builder.snapshot))
        if node.kind != "assign":
            old = self.load(place, node)
            gives_old = node.kind == "step" and node.detail[1] and wants_value
            old = mapped(old, builder.snapshot) if gives_old else old
            right = self._updated(node, old, place.type, right, right_type)
            old = old if gives_old else right
        if wants_value and old is right:
            old = right = mapped(right, builder.snapshot)
        access.store(builder, place, right)
        return place, old

    def _updated(
        self, node: Node, old: Value, type_: Type, right: Value, right_type: Type
    ) -> Value:
        symbol = cast(str, node.detail) if node.kind == "update" else "+-"[node.detail[0] < 0]
        convert = self.conversions.convert
        if type_.kind == "pointer":
            return binary(self._builder, symbol, old, type_, right, right_type)
        # Clang has converted the right side to the type that the operator works in.
        working = promoted(type_) if symbol in ("<<", ">>") or node.kind == "step" else right_type
        if node.kind == "step":
            right, right_type = convert(right, right_type, working), working
        new = binary(
            self._builder, symbol, convert(old, type_, working), working, right, right_type
        )
        return convert(new, working, type_)
