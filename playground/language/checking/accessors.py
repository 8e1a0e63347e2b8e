"""What TensorFlow.js adds to GLSL: getX, getXAtOutCoords, getOutputCoords and setOutput."""

from collections.abc import Sequence

from playground.language import limits, syntax, tree
from playground.language.checking import operators
from playground.language.checking.builder import NOTHING, Builder, Value, scalar
from playground.language.errors import CompileError, counted
from playground.language.interface import AT_OUT_COORDS, Input, Interface, accessor
from playground.language.types import FLOAT, INT, Type


class Accessors:
    def __init__(self, builder: Builder, interface: Interface) -> None:
        self._builder = builder
        self._interface = interface
        self._indexed = {accessor(each.name): each for each in interface.inputs}
        self._broadcast = {name + AT_OUT_COORDS: each for name, each in self._indexed.items()}
        self.names = {"getOutputCoords", "setOutput", *self._indexed, *self._broadcast}

    def call(self, node: syntax.Call, arguments: Sequence[Value]) -> Value:
        name = node.name.text
        if name == "setOutput":
            return self._set_output(node, arguments)
        if name in self._indexed:
            return scalar(self._read(self._indexed[name], node, arguments))
        if arguments:
            raise CompileError(f"{name} takes no arguments", node.span)
        if name in self._broadcast:
            return scalar(self._read_at_output(self._broadcast[name], node))
        rank = len(self._interface.output_shape)
        if rank > limits.OUTPUT_RANK:
            message = f"{name} goes up to rank {limits.OUTPUT_RANK}, but the output has rank {rank}"
            raise CompileError(message, node.span)
        return Value(tuple(map(tree.Coordinate, range(rank))) or (tree.zero(INT),))

    def _set_output(self, node: syntax.Call, arguments: Sequence[Value]) -> Value:
        if len(arguments) != 1:
            raise CompileError(f"setOutput takes 1 argument, but got {len(arguments)}", node.span)
        value = operators.convert(arguments[0], Type(FLOAT), "the output", node.arguments[0].span)
        self._builder.emit(tree.SetOutput(value.parts[0], node.span))
        return NOTHING

    def _read(self, input_: Input, node: syntax.Call, arguments: Sequence[Value]) -> tree.Read:
        indices = [
            operators.convert(value, Type(INT), "an index", argument.span).parts[0]
            for value, argument in zip(arguments, node.arguments, strict=True)
        ]
        shape = input_.shape
        if len(indices) != len(shape) and not self._interface.provisional:
            if len(shape) < 2 or len(indices) != len(shape) - shape.count(1):
                raise CompileError(
                    f"{node.name.text} takes {counted(len(shape), 'index', 'indices')} because "
                    f"{input_.name} has shape {shape}, but got {len(indices)}",
                    node.span,
                )
            given = iter(indices)
            indices = [tree.zero(INT) if size == 1 else next(given) for size in shape]
        return tree.Read(input_.name, tuple(indices), node.span)

    def _read_at_output(self, input_: Input, node: syntax.Call) -> tree.Read:
        shape, output = input_.shape, self._interface.output_shape
        padded = (1,) * len(shape) + output
        if not self._interface.provisional and any(
            size not in (1, target) for size, target in zip(shape[::-1], padded[::-1], strict=False)
        ):
            raise CompileError(
                f"{input_.name} has shape {shape}, which does not broadcast to the output's "
                f"{output}; read it with {accessor(input_.name)}(...)",
                node.span,
            )
        return tree.Read(input_.name, None, node.span)
