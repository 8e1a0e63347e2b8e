"""The functions that our header declares with `__IS(name)` in place of a body."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from playground.compiler.frontend.cuda.lowering import access, pointers
from playground.compiler.frontend.cuda.lowering.bits import regrouped
from playground.compiler.frontend.cuda.lowering.context import Context
from playground.compiler.frontend.cuda.lowering.conversions import as_number, as_pointer
from playground.compiler.frontend.cuda.lowering.expressions import Text
from playground.compiler.frontend.cuda.lowering.numbers import integer
from playground.compiler.frontend.cuda.lowering.values import (
    Place,
    Target,
    UnsupportedError,
    Value,
    format_of,
    number_value,
    only_format,
)
from playground.compiler.frontend.cuda.syntax import Function, Node, Type
from playground.compiler.ir import grid, tree
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Expression
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, INT, LONG, UINT, ULONG

_CONVERSION = re.compile(r"%([-+ #0]*\d{0,3}(?:\.\d{0,3})?)(hh?|ll?|[zjt])?(.?)", re.DOTALL)


class Intrinsics:
    def __init__(self, context: Context) -> None:
        self._context, self._builder = context, context.builder
        self._rules: dict[str, Callable[[Node, list[Value]], Value]] = {
            "barrier": self._barrier,
            "fence": self._fence,
            "rank": self._rank,
            "shuffle": self._shuffle,
            "ballot": self._ballot,
            "atomic": self._atomic,
            "assert": self._assert,
            "printf": self._printf,
            "memcpy": self._memcpy,
            "memset": self._memset,
            "bits": lambda _, values: values[0],
            "ignored": lambda *_: (),
        }

    def call(self, node: Node, function: Function) -> Value:
        builder, expressions = self._builder, self._context.expressions
        name, _, detail = function.intrinsic.partition(":")
        if name == "refused":
            raise UnsupportedError(f"{detail} is not supported")
        values = builder.in_order([partial(expressions.value, each) for each in node.children])
        if name in self._rules:
            return self._rules[name](node, values)
        numbers, operands, format_ = (
            builder.numbers,
            self._numbers(node, values),
            format_of(node.type),
        )
        if len({each.type for each in operands}) > 1:  # as in `min(int, unsigned)`
            operands = [numbers.cast(each, format_.scalar) for each in operands]
        return number_value(numbers.cast(numbers.apply(name, *operands), format_.scalar), format_)

    def _numbers(self, node: Node, values: list[Value], first: int = 0) -> list[Expression]:
        pairs = list(zip(values, node.children, strict=True))[first:]
        return [as_number(self._builder, value, each.type) for value, each in pairs]

    def _barrier(self, node: Node, values: list[Value]) -> Value:
        self._builder.emit(tree.Barrier(self._context.span(node), *self._numbers(node, values)))
        return ()

    def _fence(self, *_: object) -> Value:
        self._context.has_fences = True
        return ()

    def _rank(self, *_: object) -> Value:
        """The thread's number in its block."""
        builder, apply = self._builder, self._builder.numbers.apply
        (x, y, z), (width, height, _depth) = grid.THREAD_INDEX, grid.BLOCK_SIZE
        rank = apply("+", x, apply("*", width, apply("+", y, apply("*", height, z))))
        return number_value(builder.numbers.bounded(rank, (0, 1023)), Format.INT32)

    def _shuffle(self, node: Node, values: list[Value]) -> Value:
        builder, numbers = self._builder, self._builder.numbers
        lane, mask = self._numbers(node, values, 1)
        if len(values[0]) > 1:
            lane, mask = builder.shared(lane), builder.shared(mask)
        pieces = []
        for piece in values[0]:
            if piece.format is None:
                raise UnsupportedError("shuffling a pointer is not supported")
            own = cast(Expression, piece.content)
            sent = numbers.cast(own, INT) if own.type == BOOL else own
            got = builder.keep(tree.Shuffle(sent, lane, mask, self._context.span(node)))
            pieces.append(piece._replace(content=numbers.cast(got, own.type)))
        return tuple(pieces)

    def _ballot(self, node: Node, values: list[Value]) -> Value:
        mask, condition = self._numbers(node, values) if values else (None, tree.TRUE)
        assert condition
        condition = self._builder.numbers.cast(condition, BOOL)
        ballot = tree.Ballot(condition, mask, self._context.span(node))
        return number_value(self._builder.keep(ballot), Format.UINT32)

    def _atomic(self, node: Node, values: list[Value]) -> Value:
        builder, type_ = self._builder, node.type
        operation: Any = node.detail.intrinsic.partition(":")[2]
        leaves = builder.leaves(type_)
        operands = [regrouped(builder, each, leaves) for each in values[1:]]

        def change(target: Target, place: Place) -> Value:
            if not isinstance(target, pointers.Buffer) or target.memory.space == "constant":
                raise UnsupportedError(
                    f"an atomic needs global or shared memory, not {target.name}"
                )
            pieces = []
            for at, address in enumerate(access.addresses(builder, target, place, leaves)):
                own = tuple(cast(Expression, each[at].content) for each in operands)
                old = builder.keep(tree.Atomic(operation, address, own))
                pieces.append(operands[0][at]._replace(content=old, guess=None))
            return tuple(pieces)

        place = Place(as_pointer(builder, values[0]), type_, self._context.span(node))
        return access.at_each_target(builder, place, type_, change)

    def _text(self, value: Value, what: str) -> str:
        pointer = as_pointer(self._builder, value)
        if len(pointer.targets) != 1 or pointer.terms or not isinstance(pointer.targets[0], Text):
            raise UnsupportedError(f"{what} must be one string literal")
        return pointer.targets[0].text.encode()[pointer.constant :].decode(errors="replace")

    def _assert(self, node: Node, values: list[Value]) -> Value:
        condition = as_number(self._builder, values[0], node.children[0].type)
        if condition != tree.TRUE:
            text = self._text(values[1], "the message")
            self._builder.emit(
                tree.Assert(
                    condition, "assertion", f"assert({text}) failed", self._context.span(node)
                )
            )
        return ()

    def _printf(self, node: Node, values: list[Value]) -> Value:
        builder = self._builder
        pending = list(zip(values[1:], node.children[1:], strict=True))
        arguments: list[Expression] = []

        def written(found: re.Match[str]) -> str:
            spec, style, length, letter = found[0], *found.groups("")
            if spec == "%%":
                return spec
            if not letter or letter not in "diuoxXcfFeEgGsp":
                raise UnsupportedError(f"printf's '{spec}' is not supported")
            if not pending:
                raise UnsupportedError(f"printf has no argument for '{spec}'")
            value, argument = pending.pop(0)
            type_ = argument.type
            is_float = type_.kind == "number" and format_of(type_).scalar in (FLOAT, DOUBLE)
            kind = "pointer" if letter in "sp" else "number"
            if type_.kind != kind or is_float != (letter in "fFeEgG"):
                raise UnsupportedError(f"printf's '{spec}' cannot print a '{type_.spelling}'")
            if letter == "s":
                return (f"%{style}s" % self._text(value, "what '%s' prints")).replace("%", "%%")
            if letter == "p":
                arguments.append(pointers.address(builder, as_pointer(builder, value)))
                return "0x%llx"
            number = as_number(builder, value, type_)
            if not is_float:
                signed, unsigned = (
                    (LONG, ULONG) if length[:1] in ("l", "z", "j", "t") else (INT, UINT)
                )
                number = builder.numbers.cast(number, signed if letter in "dic" else unsigned)
            arguments.append(number)
            return spec

        template = _CONVERSION.sub(written, self._text(values[0], "printf's format"))
        builder.emit(tree.Print(template, tuple(arguments), self._context.span(node)))
        return number_value(integer(len(values) - 1), Format.INT32)

    def _bytes(self, node: Node, values: list[Value], position: int) -> Place:
        """As an array of what the argument points to, before its conversion to `void*`."""
        (count,) = self._numbers(node, values, 2)
        if not isinstance(count, tree.Constant):
            raise UnsupportedError(f"{node.detail.name} needs a constant size here; use a loop")
        argument = node.children[position]
        while argument.kind == "convert" and argument.children[0].type.kind == "pointer":
            (argument,) = argument.children
        element = argument.type.target if argument.type.kind == "pointer" else None
        size, pointer = int(count.value), as_pointer(self._builder, values[position])
        if not element or not element.size or element.kind == "void" or size % element.size:
            format_ = pointer.view or (element and only_format(element))
            format_ = format_ if format_ and size % format_.size == 0 else Format.UINT8
            element = Type("number", format_, format_.size, format_.size, format_)
        whole = Type("array", "bytes", size, element.alignment, length=size // element.size)
        whole.target = element
        return Place(pointer, whole, self._context.span(node))

    def _memcpy(self, node: Node, values: list[Value]) -> Value:
        value = self._context.expressions.load(self._bytes(node, values, 1), node)
        access.store(self._builder, self._bytes(node, values, 0), value)
        return values[0]

    def _memset(self, node: Node, values: list[Value]) -> Value:
        builder, place = self._builder, self._bytes(node, values, 0)
        byte = builder.numbers.convert(
            self._numbers(node, values, 1)[0], Format.INT32, Format.UINT8
        )
        (piece,) = number_value(builder.shared(byte), Format.UINT8)
        builder.spend(place.type.size)
        access.store(
            builder, place, tuple(piece._replace(offset=n) for n in range(place.type.size))
        )
        return values[0]
