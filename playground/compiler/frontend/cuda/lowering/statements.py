"""Lowers statements."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import cast

from playground.compiler.frontend.cuda.lowering import pointers
from playground.compiler.frontend.cuda.lowering.context import Context
from playground.compiler.frontend.cuda.lowering.conversions import member
from playground.compiler.frontend.cuda.lowering.exits import Region, ends_in_jump
from playground.compiler.frontend.cuda.lowering.locals import retyped
from playground.compiler.frontend.cuda.lowering.numbers import LIMITS, constant, integer, select
from playground.compiler.frontend.cuda.lowering.values import UnsupportedError, Value, pointer_value
from playground.compiler.frontend.cuda.syntax import NOTHING, Node, Variable
from playground.compiler.ir import tree
from playground.compiler.ir.tree import Expression
from playground.compiler.ir.types import INT


class Statements:
    def __init__(self, context: Context) -> None:
        self._context, self._builder = context, context.builder
        self._expressions = context.expressions
        self._regions: dict[str, Region | None] = {}  # that each jump leaves; None for the IR's own
        self._rules: dict[str, Callable[[Node], None]] = {
            "block": self._block,
            "declare": self._declare,
            "unpack": self._unpack,
            "if": self._if,
            "for": self._for,
            "do": self._do,
            "each": self._each,
            "switch": self._switch,
            "break": self._jump,
            "continue": self._jump,
            "return": self._return,
            "labelled": self._misplaced_case,
        }

    def lower(self, node: Node) -> None:
        builder, span = self._builder, self._builder.span
        builder.span = self._context.span(node)
        self._expressions.guarded(node, self._rules.get(node.kind, self._expressions.effects))
        builder.span = span

    def _captured(self, node: Node) -> tree.Block:
        with self._builder.capture() as block:
            self.lower(node)
        return tuple(block)

    def _block(self, node: Node) -> None:
        start = len(self._builder.block)
        for each in node.children:
            self.lower(each)
            if len(self._builder.block) > start and ends_in_jump(self._builder.block):
                return

    def _declare(self, node: Node) -> None:
        if node.detail.space == "local":
            self._context.initializers.declare(node.detail)

    def _unpack(self, node: Node) -> None:
        whole, names = node.detail
        self._context.initializers.declare(whole)
        places = self._context.frame.places
        place, type_ = places[whole], places[whole].type
        if type_.kind == "array":
            parts = [retyped(place, type_.target, n * type_.target.size) for n in range(len(names))]
        else:
            parts = [member(place, each) for each in type_.fields]
        if [each.type for each in parts] != [each.type for each in names]:
            raise UnsupportedError("this structured binding is not supported")
        places.update(zip(names, parts, strict=True))

    def _if(self, node: Node) -> None:
        start, test, if_true, if_false = node.children
        self.lower(start)
        condition = self._expressions.condition(test)
        if isinstance(condition, tree.Constant):
            self.lower(if_true if condition.value else if_false)
        else:
            branches = self._captured(if_true), self._captured(if_false)
            self._builder.emit(tree.If(condition, *branches, self._builder.span))

    @contextmanager
    def _region(self, jump: str, is_own: bool = True) -> Iterator[None]:
        """That jump leaves what is emitted inside: as a region, or else as a loop of the IR's."""
        builder, outer = self._builder, self._regions
        region = Region(builder, "broke" if jump == "break" else "continued")
        self._regions = {**outer, jump: region if is_own else None}
        with builder.capture() as block:
            yield
        self._regions = outer
        region.emit(block)

    def _jump(self, node: Node) -> None:
        if node.kind not in self._regions:
            raise UnsupportedError(f"'{node.kind}' is not supported here")
        if region := self._regions[node.kind]:
            region.leave()
        else:
            self._builder.emit(
                tree.Jump("break" if node.kind == "break" else "continue", self._builder.span)
            )

    def _return(self, node: Node) -> None:
        frame, result = self._context.frame, self._context.frame.function.result
        value: Value = ()
        for each in node.children:
            if result.kind == "void":
                self._expressions.effects(each)
            else:
                value = self._expressions.for_type(each, result)
        if frame.region:
            frame.returns.append((frame.region.leave(), value))
        else:
            self._builder.emit(tree.Jump("return", self._builder.span))

    def _for(self, node: Node) -> None:
        builder, span = self._builder, self._builder.span
        start, test, advance, body = node.children
        first = len(builder.block)
        self.lower(start)
        counter = None
        declared = [each.detail for each in start.children if each.kind == "declare"]
        last = builder.block[-1] if declared and len(builder.block) > first else None
        if isinstance(last, tree.Declare) and not isinstance(last.value, tree.Action):
            counter = cast(tree.Declare, builder.block.pop())
        with builder.capture() as trip:
            condition = tree.TRUE if test.kind == "block" else self._expressions.condition(test)
            if trip:  # a loop's header holds only an expression
                builder.emit(
                    tree.If(tree.negation(condition), (tree.Jump("break", span),), (), span)
                )
                condition = tree.TRUE
            step = self._captured(advance)
            is_simple = not trip and all(
                isinstance(each, tree.Assign) and not isinstance(each.value, tree.Action)
                for each in step
            )
            if counter and is_simple:
                self._bound_counter(declared[-1], counter, condition, step)
            with self._region("break", False), self._region("continue", not is_simple):
                self.lower(body)
            if not is_simple and not ends_in_jump(trip):
                builder.emit(*step)
        steps = cast(tuple[tree.Assign, ...], step if is_simple else ())
        builder.emit(tree.Loop(counter, condition, steps, tuple(trip), span))

    def _bound_counter(
        self, variable: Variable, counter: tree.Declare, condition: Expression, step: tree.Block
    ) -> None:
        """Notes the range of one that only the step changes, which spares checks in the body."""
        numbers, own = self._builder.numbers, counter.variable
        match condition, step:
            case tree.Apply("<" | "<=" as order, (left, end)), (
                tree.Assign(stepped, tree.Apply("+", (same, stride))),
            ) if own == left == stepped == same and variable.changes == 1 and own.type in LIMITS:
                least, most = numbers.range_of(stride)
                last = numbers.range_of(end)[1] - (order == "<")
                first = numbers.range_of(counter.value)[0]
                if least >= 0 and first <= last and last + most <= LIMITS[own.type][1]:
                    numbers.known[own] = first, last

    def _do(self, node: Node) -> None:
        builder, (body, test) = self._builder, node.children
        inner = test.children[0] if test.kind == "convert" else test
        if inner.kind == "constant" and not inner.detail:  # as macros use it
            with self._region("break"), self._region("continue"):
                self.lower(body)
            return
        again = builder.declare("again", tree.TRUE)
        with builder.capture() as trip:
            with self._region("break", False), self._region("continue"):
                self.lower(body)
            if not ends_in_jump(trip):
                builder.span = self._context.span(test)
                builder.assign([(again, self._expressions.condition(test))])
        builder.emit(tree.Loop(None, again, (), tuple(trip), builder.span))

    def _each(self, node: Node) -> None:
        builder, span, initializers = self._builder, self._builder.span, self._context.initializers
        (variable, position), (array, body) = node.detail, node.children
        element, apply = array.type.target, builder.numbers.apply
        start = pointers.settled(builder, self._expressions.place(array).pointer, element, "t", "")
        index = tree.Variable(builder.name(f"{variable.name}_index"), INT)
        condition = apply("<", index, integer(array.type.length))
        step = tree.Assign(index, apply("+", index, integer(1)), span)
        builder.numbers.known[index] = 0, array.type.length - 1
        with (
            builder.capture() as trip,
            self._region("break", False),
            self._region("continue", False),
        ):
            pointer = pointer_value(pointers.advanced(builder, start, index, element))
            place = self._context.local(position, position.type, pointer, is_fixed=True)
            self._context.frame.places[position] = place
            initializers.declare(variable)
            self.lower(body)
        counter = tree.Declare(index, integer(0), span)
        builder.emit(tree.Loop(counter, condition, (step,), tuple(trip), span))

    def _switch(self, node: Node) -> None:
        builder, (selector, body) = self._builder, node.children
        value = builder.snapshot(self._expressions.number(selector))
        labels: dict[int | None, int] = {}
        sections: list[list[Node]] = [[]]  # the first is what no case reaches
        for each in body.children if body.kind == "block" else [body]:
            sections += [[]] if each.kind == "labelled" else []
            while each.kind == "labelled":
                case, each = each.children
                labels[case.detail] = len(sections) - 1
            if each.children and all(_is_unset(own) for own in each.children):
                self.lower(each)  # later cases may use it
            else:
                sections[-1].append(each)
        entry: Expression = integer(labels.pop(None, len(sections)))
        for label, number in labels.items():
            is_chosen = builder.numbers.apply("==", value, constant(label or 0, value.type))
            entry = builder.snapshot(select(is_chosen, integer(number), entry))
        with self._region("break"):
            for number, section in enumerate(sections[1:], start=1):
                is_reached = builder.numbers.apply("<=", entry, integer(number))
                if is_reached != tree.FALSE and not ends_in_jump(builder.block):
                    block = self._captured(replace(NOTHING, children=tuple(section)))
                    guarded = tree.If(is_reached, block, (), builder.span)
                    builder.emit(*(block if is_reached == tree.TRUE else [guarded]))

    def _misplaced_case(self, _: Node) -> None:
        raise UnsupportedError("a 'case' inside another statement is not supported")


def _is_unset(node: Node) -> bool:
    if node.kind != "declare":
        return False
    initializer = node.detail.initializer
    return not initializer or (initializer.kind == "construct" and not initializer.children)
