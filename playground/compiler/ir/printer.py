"""The tree as kernel source, which checks back to the same tree."""

import math
from collections.abc import Callable, Iterator
from typing import TypeAlias

from playground.compiler.errors import Source, Span
from playground.compiler.ir import draws, tree
from playground.compiler.ir.builtins import GUARDED_PRODUCT, SPELLINGS
from playground.compiler.ir.interface import (
    ADD_OUTPUT,
    AT_OUT_COORDS,
    BATCH_INDEX,
    PUSH,
    Interface,
    accessor,
    adder,
)
from playground.compiler.ir.types import BOOL, COMPONENTS, FLOAT, INT, UINT, Scalar, Type

Note: TypeAlias = Callable[[tree.Statement], str | None]

_LOOSEST_FIRST = ("?:", "||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_BINDING = {symbol: level for level, row in enumerate(_LOOSEST_FIRST) for symbol in row.split()}
_PREFIX = len(_LOOSEST_FIRST)
_ATOM = _PREFIX + 1
_PREFIXES = {"unary -": "-", "!": "!", "~": "~"}


def print_module(module: tree.Module) -> str:
    printer = _Printer(module)
    declarations = [
        *(f"uniform {t} {n};" for n, t in module.uniforms[len(module.interface.uniforms) :]),
        *(f"{printer.declarator(each)};" for each in module.globals),
    ]
    main = tree.Function("main", (), module.main)
    paragraphs = [declarations, *(list(printer.function(f)) for f in (*module.functions, main))]
    return "\n\n".join("\n".join(lines) for lines in paragraphs if lines) + "\n"


def print_main(module: tree.Module, coordinates: str | None, note: Note) -> str:
    """Of a flat module. `coordinates` names the output's, and `note` gives comments."""
    printer, rank = _Printer(module, coordinates, note), len(module.interface.output_shape)
    opening, *rest = printer.function(tree.Function("main", (), module.main))
    if printer.has_printed_a_coordinate and coordinates:
        rest.insert(0, f"  {Type(INT, rank)} {coordinates} = getOutputCoords();")
    return "\n".join([opening, *rest, ""])


def print_size(size: tree.Expression) -> str:
    """An expression of extents and numbers."""
    span = Span(Source(""), 0, 0)
    return _Printer(tree.Module(Interface((), ()), (), (), (), (), span)).text(size)


def print_constant(constant: tree.Constant) -> str:
    value = constant.value
    if constant.type == BOOL:
        return "true" if value else "false"
    if constant.type == FLOAT and not math.isfinite(value):
        return "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
    return f"{value!r}u" if constant.type == UINT else repr(value)


class _Printer:
    def __init__(
        self, module: tree.Module, coordinates: str | None = None, note: Note = lambda _: None
    ) -> None:
        self._coordinates = coordinates or "getOutputCoords()"
        self._note = note
        self._last_note: str | None = None
        self._rank = len(module.interface.output_shape)
        self._uniforms = dict(module.uniforms)
        self._module = module
        self.has_printed_a_coordinate = False

    def function(self, function: tree.Function) -> Iterator[str]:
        parameters = ", ".join(
            f"{each.direction} {each.variable.type} {each.variable.name}".removeprefix("in ")
            for each in function.parameters
        )
        yield f"void {function.name}({parameters}) {{"
        yield from self._block(function.body)
        yield "}"

    def declarator(self, storage: tree.Storage) -> str:
        size = f"[{self.text(storage.size)}]" if isinstance(storage, tree.Array) else ""
        return f"{storage.type} {storage.name}{size}"

    def _block(self, block: tree.Block) -> list[str]:
        lines = []
        for statement in block:
            if (note := self._note(statement)) not in (None, self._last_note):
                lines.append(f"// {note}")
                self._last_note = note
            lines += self._statement(statement)
        return [f"  {line}" for line in lines]

    def _statement(self, statement: tree.Statement) -> list[str]:
        match statement:
            case tree.Declare() | tree.Assign():
                return [f"{self._store(statement)};"]
            case tree.DeclareArray(tree.SharedArray()):
                return [f"shared {self.declarator(statement.array)};"]
            case tree.Barrier():
                return ["barrier();"]
            case tree.DeclareArray():
                return [f"{self.declarator(statement.array)};"]
            case tree.Store():
                return [f"{self._assignment(statement.element, statement.value)};"]
            case tree.Accumulate(read):
                name = ADD_OUTPUT if self._module.interface.is_scatter else adder(read.input)
                name += AT_OUT_COORDS if read.indices is None else ""
                return [f"{self._call(name, (*(read.indices or ()), statement.value))};"]
            case tree.Push():
                return [f"{self._call(PUSH, (statement.value,))};"]
            case tree.SetOutput():
                return [f"setOutput({self.text(statement.value)});"]
            case tree.Write():
                return [f"{self._call('write', (*statement.indices, statement.value))};"]
            case tree.Jump():
                return [f"{statement.kind};"]
            case tree.Call():
                return [f"{self._call(statement.function, statement.arguments)};"]
            case tree.If():
                return self._if(statement)
            case tree.Loop():
                return [f"{self._loop_header(statement)} {{", *self._block(statement.body), "}"]
        raise AssertionError(f"GLSL has no {statement}")

    def _store(self, statement: tree.Declare | tree.Assign) -> str:
        if isinstance(statement, tree.Declare):
            return f"{self.declarator(statement.variable)} = {self.text(statement.value)}"
        return self._assignment(statement.variable, statement.value)

    def _assignment(self, place: tree.Expression, value: tree.Expression) -> str:
        match value:
            case tree.Apply("+" | "-" as sign, (left, tree.Constant(1, Scalar.INT))) if (
                left == place
            ):
                return self.text(place) + 2 * sign
            case tree.Apply("+" | "-" | "*" | "/" as sign, (left, right)) if left == place:
                return f"{self.text(place)} {sign}= {self.text(right)}"
        return f"{self.text(place)} = {self.text(value)}"

    def _if(self, statement: tree.If) -> list[str]:
        lines = [f"if ({self.text(statement.condition)}) {{", *self._block(statement.if_true)]
        match statement.if_false:
            case ():
                return [*lines, "}"]
            case (tree.If() as only,):
                first, *rest = self._if(only)
                return [*lines, f"}} else {first}", *rest]
        return [*lines, "} else {", *self._block(statement.if_false), "}"]

    def _loop_header(self, loop: tree.Loop) -> str:
        condition = self.text(loop.condition)
        if loop.counter is None and not loop.step:
            return f"while ({condition})"
        counter = self._store(loop.counter) if loop.counter else ""
        return f"for ({counter}; {condition}; {', '.join(map(self._store, loop.step))})"

    def _call(self, name: str, arguments: tuple[tree.Expression, ...]) -> str:
        return f"{name}({', '.join([self.text(argument) for argument in arguments])})"

    def text(self, expression: tree.Expression, at_least: int = 0) -> str:
        """In parentheses, unless it binds at least so tightly."""
        text, binding = self._expression(expression)
        return text if binding >= at_least else f"({text})"

    def _expression(self, expression: tree.Expression) -> tuple[str, int]:
        match expression:
            case tree.Constant():
                text = print_constant(expression)
                return text, _PREFIX if text.startswith("-") else _ATOM
            case tree.Variable() | tree.Extent():
                return expression.name, _ATOM
            case tree.Uniform():
                type_ = self._uniforms[expression.name]
                return expression.name + type_.selector(expression.component), _ATOM
            case tree.Coordinate():
                self.has_printed_a_coordinate = True
                return self._coordinates + _component(expression.axis, self._rank), _ATOM
            case tree.Read() if expression.input == BATCH_INDEX:
                return "batchIndex()", _ATOM
            case tree.Read() if expression.indices is None:
                return f"{accessor(expression.input)}{AT_OUT_COORDS}()", _ATOM
            case tree.Read():
                return self._call(accessor(expression.input), expression.indices or ()), _ATOM
            case tree.Pick():
                count = len(expression.options)
                vector = str(Type(expression.type, count))
                if not 2 <= count <= 4:
                    vector = f"{expression.type}[{count}]"
                index = self.text(expression.index)
                return f"{self._call(vector, expression.options)}[{index}]", _ATOM
            case tree.Element():
                return f"{expression.array.name}[{self.text(expression.index)}]", _ATOM
            case tree.Pop():
                return f"pop{expression.type.title()}()", _ATOM
            case tree.Select():
                return self._select(expression)
            case tree.Apply("randomUniform"):
                return self._call("randomUniform", draws.arguments(expression, self._module)), _ATOM
            case tree.Apply():
                return self._apply(expression)
        raise AssertionError(f"GLSL has no {expression}")

    def _infix(self, left: tree.Expression, symbol: str, right: tree.Expression) -> tuple[str, int]:
        binding = _BINDING[symbol]
        return f"{self.text(left, binding)} {symbol} {self.text(right, binding + 1)}", binding

    def _select(self, select: tree.Select) -> tuple[str, int]:
        if select.if_false == tree.FALSE:
            return self._infix(select.condition, "&&", select.if_true)
        if select.if_true == tree.TRUE:
            return self._infix(select.condition, "||", select.if_false)
        condition, if_true = self.text(select.condition, 1), self.text(select.if_true, 1)
        return f"{condition} ? {if_true} : {self.text(select.if_false)}", 0

    def _apply(self, apply: tree.Apply) -> tuple[str, int]:
        name, operands = apply.primitive, apply.operands
        if name in _BINDING:
            return self._infix(operands[0], name, operands[1])
        if name == GUARDED_PRODUCT:
            zero = tree.zero(FLOAT)
            is_zero = tree.either(*(tree.Apply("==", (each, zero), BOOL) for each in operands))
            return self._select(tree.Select(is_zero, zero, tree.Apply("*", operands, FLOAT), FLOAT))
        if name in _PREFIXES:
            return _PREFIXES[name] + self.text(operands[0], _ATOM), _PREFIX
        return self._call(SPELLINGS.get(name, name), operands), _ATOM


def _component(position: int, size: int) -> str:
    return f".{COMPONENTS[position]}" if size > 1 else ""
