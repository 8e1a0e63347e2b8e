"""Inlines calls: of functions, methods, constructors and lambdas."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from playground.compiler.frontend.cuda.lowering import access
from playground.compiler.frontend.cuda.lowering.branches import joined
from playground.compiler.frontend.cuda.lowering.context import Context, Frame
from playground.compiler.frontend.cuda.lowering.conversions import as_base, as_pointer
from playground.compiler.frontend.cuda.lowering.exits import Exit, Region
from playground.compiler.frontend.cuda.lowering.expressions import Code
from playground.compiler.frontend.cuda.lowering.intrinsics import Intrinsics
from playground.compiler.frontend.cuda.lowering.pointers import settled
from playground.compiler.frontend.cuda.lowering.values import (
    Place,
    Pointer,
    Target,
    UnsupportedError,
    Value,
    formats_in,
    pointer_value,
)
from playground.compiler.frontend.cuda.syntax import VOID, Function, Node, Type, Variable


class Closure(Target):
    """A lambda's value points to one of these."""

    name = "a lambda"
    places: dict[Variable, Place]
    this: Place | None


class Calls:
    def __init__(self, context: Context) -> None:
        self._context, self._builder = context, context.builder
        self._intrinsics = Intrinsics(context)

    def call(self, node: Node) -> tuple[Value, Type]:
        """The result and its type. A reference is given as an address."""
        if node.kind == "call":
            return self._call(node, node.detail, node.children), node.detail.result
        callee, *arguments = node.children
        expressions = self._context.expressions
        if callee.type.kind == "function":
            pointer = expressions.place(callee).pointer
        else:
            pointer = as_pointer(self._builder, expressions.value(callee))
        results = [each.function.result for each in pointer.targets if isinstance(each, Code)]

        def call(target: Target, _: Place) -> Value:
            if not isinstance(target, Code) or len(target.function.parameters) != len(arguments):
                raise UnsupportedError("this call through a pointer is not supported")
            return self._call(node, target.function, arguments)

        result, place = (
            results[0] if results else VOID,
            Place(pointer, VOID, self._context.span(node)),
        )
        return access.at_each_target(self._builder, place, result, call), result

    def _call(self, node: Node, function: Function, operands: Sequence[Node]) -> Value:
        builder = self._builder
        if function.intrinsic and not (function.body and function.at):  # unless the user defines it
            return self._intrinsics.call(node, function)
        values = self._arguments(function, operands, function.owner)
        if not (owner := function.owner):
            with self._entered(node, function, values, None):
                return self._body(function)
        this = Place(as_pointer(builder, values.pop(0)), owner, builder.span)
        if owner.kind != "closure":
            with self._entered(node, function, values, this):
                return self._body(function)

        def call(closure: Target, _: Place) -> Value:
            assert isinstance(closure, Closure)
            with self._entered(node, function, values, closure.this, closure):
                return self._body(function)

        held = as_pointer(builder, self._context.expressions.load(this, node))
        return access.at_each_target(builder, this._replace(pointer=held), function.result, call)

    def construct(
        self, node: Node, place: Place | None, members: Callable[[Function], Value]
    ) -> Value:
        constructor = node.detail
        with self._entered(node, constructor, self._arguments(constructor, node.children), place):
            value = members(constructor)
            self._body(constructor)
        return value

    def _arguments(
        self, function: Function, operands: Sequence[Node], owner: Type | None = None
    ) -> list[Value]:
        expressions = self._context.expressions
        if function.body is None:
            raise UnsupportedError(f"'{function.name}' is declared, but its definition is not here")
        if function.body.kind == "refused":
            raise UnsupportedError(function.body.detail)
        steps: list[Callable[[], Value]] = []
        if owner:
            object_, *operands = operands
            steps.append(lambda: pointer_value(as_base(expressions.place(object_), owner).pointer))
        for operand, parameter in zip(operands, function.parameters, strict=True):
            steps.append(partial(expressions.for_type, operand, parameter.type))
        return self._builder.in_order(steps)

    @contextmanager
    def _entered(
        self,
        node: Node,
        function: Function,
        values: list[Value],
        this: Place | None,
        closure: Closure | None = None,
    ) -> Iterator[None]:
        context, builder = self._context, self._builder
        outer, span = context.frame, builder.span
        callers = *outer.callers, outer.function
        if function in callers and function.at:
            raise UnsupportedError(
                f"recursion is not supported, and '{function.name}' calls itself"
            )
        builder.span = context.span(node)
        if this:
            this = this._replace(pointer=settled(builder, this.pointer, this.type, "self", ""))
        places = dict(closure.places) if closure else {}
        context.frame = Frame(
            function, (*outer.path, node, function, closure), callers, places, this
        )
        # With no pointer to reach them by, it cannot change the variables that it is given.
        types = [each.type for each in function.parameters]
        may_share = not (this or closure) and all(None not in formats_in(each) for each in types)
        for parameter, value in zip(function.parameters, values, strict=True):
            context.initializers.bind(parameter, value, may_share=may_share)
        yield
        context.frame, builder.span = outer, span

    def _body(self, function: Function) -> Value:
        builder, frame = self._builder, self._context.frame
        assert function.body
        region = frame.region = Region(builder, "returned")
        start, lives = len(builder.block), len(builder.live)
        self._context.statements.lower(function.body)
        body, last = builder.block[start:], builder.block[-1:]
        if (
            len(frame.returns) == 1
            and last
            and isinstance(last[0], Exit)
            and last[0].region is region
        ):
            builder.block.pop()
            return frame.returns[0][1]
        del builder.block[start:]
        value = joined(builder, frame.returns, function.result) if frame.returns else ()
        region.emit(body)
        if frame.returns:
            builder.end_lives(lives)
        return value

    def closure(self, node: Node) -> Value:
        context, (copied, declared) = self._context, node.detail
        closure = self._builder.findings.target(context.site((node, "closure")), Closure)
        closure.is_live, closure.this = True, context.frame.this
        self._builder.live.append(closure)
        closure.places = dict(context.frame.places)
        copied = copied - {each.name for each in declared}
        for variable, place in context.frame.places.items():
            is_changing = variable.changes or variable.type.is_reference
            if variable.name in copied and is_changing and place.pointer.targets[0].is_live:
                site = context.site((node, variable, "load"))
                value = access.load(self._builder, place, site)
                closure.places[variable] = context.local((node, variable), place.type, value)
        for variable in declared:
            context.initializers.declare(variable)
            closure.places[variable] = context.frame.places[variable]
        return pointer_value(Pointer.to(closure))
