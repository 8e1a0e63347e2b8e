"""Starts objects: from braces, from constructors, and from their fields' defaults."""

from collections import deque
from collections.abc import Callable, Hashable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from playground.compiler.frontend.cuda.lowering import access
from playground.compiler.frontend.cuda.lowering.context import Context
from playground.compiler.frontend.cuda.lowering.conversions import as_pointer, base_offset
from playground.compiler.frontend.cuda.lowering.locals import retyped
from playground.compiler.frontend.cuda.lowering.operators import INT_TYPE
from playground.compiler.frontend.cuda.lowering.values import (
    Place,
    UnsupportedError,
    Value,
    pointer_value,
    shifted,
)
from playground.compiler.frontend.cuda.syntax import Field, Function, Node, Type, Variable
from playground.compiler.ir import tree


class _Part(NamedTuple):
    """Something to initialize, within an object."""

    offset: int
    type: Type
    node: Node
    owner: tuple[int, Type] | None = None  # where `this` points, if the node is a field's default


def _mentions_this(node: Node) -> bool:
    return node.kind in ("self", "lambda") or any(map(_mentions_this, node.children))


def _element(type_: Type) -> Type:
    return _element(type_.target) if type_.kind == "array" else type_


def _is_trivial(type_: Type) -> bool:
    """Whether it can be left out of a value. A null pointer cannot: it is one of the targets."""
    type_ = _element(type_)
    if type_.kind == "pointer":
        return False
    if any(not each.parameters or each.parameters[0].initializer for each in type_.constructors):
        return False
    return all(each.default is None and _is_trivial(each.type) for each in type_.fields)


def is_unset(variable: Variable) -> bool:
    """Clang gives a struct with no initializer a call of its default constructor."""
    node = variable.initializer
    return not node or (node.kind == "construct" and not node.children and _is_trivial(node.type))


class Initializers:
    """Gives a value where it can. An object is made only for code that uses `this`."""

    def __init__(self, context: Context) -> None:
        self._context, self._builder = context, context.builder

    def declare(self, variable: Variable) -> None:
        context, type_, node = self._context, variable.type, variable.initializer
        if node and type_.is_reference:
            self.bind(variable, context.expressions.for_type(node, type_))
        elif node and self._needs_object(self._parts(node, type_)):
            name = variable.name if variable.at else ""
            context.frame.places[variable] = self.start(variable, type_, node, name)
        else:
            start = len(self._builder.block)
            self.bind(variable, self.value(node, type_) if node else (), start)

    def bind(
        self, variable: Variable, value: Value, start: int | None = None, may_share: bool = False
    ) -> None:
        """From `start` on, the block's statements are those that gave the value."""
        context, type_ = self._context, variable.type
        name = variable.name if variable.at else ""
        is_fixed = (variable.is_const and type_.kind == "number") or not variable.changes
        first = len(self._builder.block)
        place = context.local(
            variable,
            type_,
            value,
            name,
            is_fixed=is_fixed or type_.is_reference,
            may_share=may_share,
        )
        if type_.is_reference:
            address = as_pointer(self._builder, access.load(self._builder, place, None))
            place = Place(address, type_.target, place.span)
        elif start is not None and name:
            self._without_copies(start, first)
        context.frame.places[variable] = place

    def _without_copies(self, start: int, first: int) -> None:
        """Makes `t = load; x = t;` into `x = load;`."""
        block = self._builder.block
        count = len(block) - first
        sources, copies = block[first - count : first], block[first:]
        if count and first - count >= start:
            merged = [
                tree.Declare(copy.variable, source.value, copy.span)
                for source, copy in zip(sources, copies, strict=True)
                if isinstance(source, tree.Declare) and isinstance(copy, tree.Declare)
                if isinstance(source.value, tree.Action) and copy.value is source.variable
                if not source.variable.label
            ]
            if len(merged) == count:
                block[first - count :] = merged

    def start(self, key: Hashable, type_: Type, node: Node, name: str = "") -> Place:
        """A new object."""
        parts = self._parts(node, type_)
        if not self._needs_object(parts):
            return self._context.local(key, type_, self._joined(parts), name)
        place = self._context.local(key, type_, (), name)
        self._fill(place, parts)
        return place

    def value(self, node: Node, type_: Type) -> Value:
        parts = self._parts(node, type_)
        if self._needs_object(parts):
            return self._context.expressions.load(self.start(node, type_, node), node)
        return self._joined(parts)

    def _needs_object(self, parts: list[_Part]) -> bool:
        return any(
            (each.owner and _mentions_this(each.node))
            or (each.node.kind == "construct" and self._constructs_in_place(each.node.detail))
            for each in parts
        )

    def _constructs_in_place(self, constructor: Function) -> bool:
        has_body = constructor.body is None or bool(constructor.body.children)
        return has_body or constructor.uses_this or self._needs_object(self._members(constructor))

    def _joined(self, parts: list[_Part]) -> Value:
        if len(parts) == 1:
            return shifted(self._part_value(parts[0]), parts[0].offset)
        values = self._builder.in_order(self._each(partial(self._part_value, p), p) for p in parts)
        pieces = [shifted(value, part.offset) for part, value in zip(parts, values, strict=True)]
        return tuple(sorted((each for own in pieces for each in own), key=lambda p: p.offset))

    def _each(self, lower: Callable[[], Value], part: _Part) -> Callable[[], Value]:
        """One node may start many parts, and each needs locals of its own."""

        def run() -> Value:
            frame = self._context.frame
            self._context.frame = replace(frame, path=(*frame.path, part.offset))
            value = lower()
            self._context.frame = frame
            return value

        return run

    def _part_value(self, part: _Part) -> Value:
        expressions, node = self._context.expressions, part.node
        if part.type.is_reference:
            return expressions.for_type(node, part.type)
        if node.kind == "construct" and node.type is part.type:
            return self._context.calls.construct(node, None, self._members_value)
        if part.type.copies_itself and node.is_lvalue:
            raise UnsupportedError(f"inside braces, write this copy out: {part.type.spelling}(...)")
        if node.type.kind in ("array", "function") and part.type.kind == "pointer":
            return pointer_value(expressions.place(node).pointer)
        return expressions.conversions.convert(expressions.value(node), node.type, part.type)

    def _members_value(self, constructor: Function) -> Value:
        return self._joined(self._members(constructor))

    def _fill(self, place: Place, parts: list[_Part]) -> None:
        context = self._context

        def fill(part: _Part) -> Value:
            own = retyped(place, part.type, part.offset)
            if part.owner:
                context.frame.this = retyped(place, part.owner[1], part.owner[0])
            if part.node.kind == "construct" and part.node.type is part.type:
                return context.calls.construct(part.node, own, partial(run_members, own))
            access.store(self._builder, own, self._part_value(part))
            return ()

        def run_members(own: Place, constructor: Function) -> Value:
            self._fill(own, self._members(constructor))
            return ()

        for each in parts:
            self._each(partial(fill, each), each)()

    def _members(self, constructor: Function) -> list[_Part]:
        """What a constructor initializes before its body, in order."""
        owner, written = constructor.owner, dict(constructor.initializers)
        assert owner
        if owner.kind == "refused":
            raise UnsupportedError(owner.spelling)
        if owner in written:
            return self._parts(written[owner], owner)

        def parts(type_: Type, start: int) -> Iterator[_Part]:
            for field in type_.fields:
                offset = start + field.offset
                if node := written.pop(field.type if field.is_base else field, None):
                    yield from self._parts(node, field.type, offset)
                elif not (field.name or field.is_base):
                    yield from parts(field.type, offset)
                elif not (type_.is_union and constructor.initializers):
                    yield from self._default(field, type_, start)

        found = list(parts(owner, 0))
        if written:
            raise UnsupportedError(f"this constructor of '{owner.spelling}' is not supported")
        return found

    def _default(self, field: Field, owner: Type, start: int) -> list[_Part]:
        if not field.default:
            return self._unwritten(field.type, start + field.offset)
        parts = self._parts(field.default, field.type, start + field.offset)
        return [each._replace(owner=each.owner or (start, owner)) for each in parts]

    def _unwritten(self, type_: Type, offset: int) -> list[_Part]:
        return [] if _is_trivial(type_) else self._listed(deque(), type_, offset)

    def _parts(self, node: Node, type_: Type, offset: int = 0) -> list[_Part]:
        if node.kind == "convert" and node.children[0].kind in ("list", "construct"):
            node = node.children[0] if node.children[0].type is node.type else node
        if node.kind == "construct" and type_.kind == "array":
            if node.detail.is_defaulted and _is_trivial(type_):
                return []
            self._builder.spend(count := type_.size // (element := _element(type_)).size)
            one = self._builder.findings.node((node, "element"), replace(node, type=element))
            return [_Part(offset + at * element.size, element, one) for at in range(count)]
        if node.kind == "string" and type_.kind == "array":
            return [
                _Part(offset + at, type_.target, Node("constant", INT_TYPE, detail=byte))
                for at, byte in enumerate(node.detail.encode())
            ]
        if node.kind != "list" or type_.is_reference:
            return [_Part(offset, type_, node)]
        items = deque(node.children)
        if len(items) == 1 and type_.kind == "record" and items[0].type is type_:
            return self._parts(items[0], type_, offset)
        parts = self._listed(items, type_, offset, node)
        if items:
            raise UnsupportedError("this initializer is not supported")
        return parts

    def _listed(
        self, items: deque[Node], type_: Type, offset: int, braces: Node | None = None
    ) -> list[_Part]:
        """Takes as many items as the type has room for."""
        self._builder.spend(1)
        if type_.has_constructors:
            return [_Part(offset, type_, self._construction(items, type_, braces))]
        parts: list[_Part] = []
        if type_.kind == "array":
            for at in range(type_.length):
                start = offset + at * type_.target.size
                if not items and _is_trivial(type_):
                    break
                parts += self._item(items, type_.target, start)
        elif type_.kind == "record":
            chosen = items[0].detail if items and items[0].kind == "designated" else None
            for field in [chosen or type_.fields[0]] if type_.is_union else type_.fields:
                if items and items[0].kind == "designated" and items[0].detail is field:
                    items[0] = items[0].children[0]
                if items and items[0].kind != "designated":
                    parts += self._item(items, field.type, offset + field.offset)
                else:
                    parts += self._default(field, type_, offset)
        elif items:
            parts += self._parts(items.popleft(), type_, offset)
        elif braces or type_.kind == "pointer":
            parts.append(_Part(offset, type_, Node("zero", type_)))
        return parts

    def _item(self, items: deque[Node], type_: Type, offset: int) -> list[_Part]:
        if not items:
            return self._unwritten(type_, offset)
        item = items[0]
        is_whole = (
            (item.kind == "string" and type_.kind == "array" and type_.target.kind == "number")
            or item.kind in ("list", "refused")
            or item.type is type_
        )
        is_whole |= item.type.kind == "record" and base_offset(item.type, type_) is not None
        if is_whole or type_.kind not in ("array", "record"):
            return self._parts(items.popleft(), type_, offset)
        if type_.has_constructors:
            if type_.is_ours:
                return self._parts(items.popleft(), type_, offset)
            return self._listed(deque([items.popleft()]), type_, offset, item)
        return self._listed(items, type_, offset)  # its braces are left out

    def _construction(self, items: deque[Node], type_: Type, braces: Node | None) -> Node:
        """Inside braces, libclang does not show which constructor clang chose."""
        given = [items.popleft() for _ in range(len(items))]
        fits = [
            each
            for each in type_.constructors
            if len(given) <= len(each.parameters)
            and all(own.initializer for own in each.parameters[len(given) :])
        ]
        if not given and not fits:  # it is defaulted
            fits = [Function("", None, type_, body=Node("block", type_), owner=type_)]
        if len(fits) != 1 or fits[0].body is None or (given and type_.has_constructor_templates):
            raise UnsupportedError(
                f"inside braces, name the type to choose its constructor: {type_.spelling}(...)"
            )
        defaults = [each.initializer for each in fits[0].parameters[len(given) :]]
        arguments = *given, *filter(None, defaults)
        node = Node("construct", type_, arguments, fits[0], braces.at if braces else None)
        return self._builder.findings.node((braces, type_), node)
