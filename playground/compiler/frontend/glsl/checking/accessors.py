"""What kernels add to GLSL: TensorFlow.js's accessors, and a gradient's adders and history."""

from collections.abc import Sequence

from playground.compiler import limits
from playground.compiler.errors import CompileError, counted
from playground.compiler.frontend.glsl import syntax
from playground.compiler.frontend.glsl.checking import operators
from playground.compiler.frontend.glsl.checking.builder import Builder
from playground.compiler.frontend.glsl.checking.values import NOTHING, Value, scalar
from playground.compiler.ir import tree
from playground.compiler.ir.interface import (
    ADD_OUTPUT,
    AT_OUT_COORDS,
    BATCH_INDEX,
    DY,
    POPS,
    PUSH,
    RESULT,
    Input,
    Interface,
    accessor,
    adder,
    upstream_of,
)
from playground.compiler.ir.types import INT, SCALARS, Type


class Accessors:
    def __init__(self, builder: Builder, interface: Interface) -> None:
        self._builder = builder
        self._interface = interface
        endings = ("", AT_OUT_COORDS)
        readable = [each for each in interface.given if each.name != BATCH_INDEX]
        self._readers = {accessor(i.name) + end: i for i in readable for end in endings}
        self._adders = {
            (ADD_OUTPUT if interface.is_scatter else adder(name)) + end: interface.input(name)
            for name in interface.adds_to
            for end in endings
        }
        outputs = interface.named_outputs or (RESULT,)
        self._upstream = [accessor(upstream_of(name)) for name in outputs]
        self._is_gradient = not self._readers.keys().isdisjoint(self._upstream)
        history = (PUSH, *POPS) if self._is_gradient else ()
        self.names = {"getOutputCoords", "setOutput", *self._readers, *self._adders, *history}

    def misplaced(self, name: str) -> str | None:
        """Why a name that looks like an accessor is unknown in this section."""
        stem, outputs = name.removesuffix(AT_OUT_COORDS), self._interface.named_outputs
        if stem in (accessor(DY), accessor(RESULT), *self._upstream, PUSH, *POPS):
            return self._only_for_gradients(name, stem)
        if stem in map(accessor, outputs):
            return f"{name} is not here: a section reads only the outputs whose sections are above"
        if stem == ADD_OUTPUT:
            return f"{name} needs a heading with a domain, as in '#pragma output Grid over [N]'"
        if not self._readers and name.startswith("get") and name[3:4].islower():
            return f"an input is read with a capital, as in '{accessor(name[3:])}'"
        for each in self._interface.inputs:
            if stem == adder(each.name):
                return f"{name} can only be called under '#pragma adjoint {each.name}'"
        return None

    def _only_for_gradients(self, name: str, stem: str) -> str:
        if not self._is_gradient:
            return f"only a gradient can call {name}"
        if stem in self._upstream:
            return f"there is no {name}: an int output has no gradient"
        named = (
            self._upstream if stem == accessor(DY) else map(accessor, self._interface.named_outputs)
        )
        choices = " or ".join(each for each in named if each in self._readers)
        return f"this kernel's outputs have names, so call {choices} in place of {stem}"

    def call(self, node: syntax.Call, arguments: Sequence[Value]) -> Value:
        name, builder = node.name.text, self._builder
        if name in self._readers:
            return scalar(self._element(self._readers[name], node, arguments))
        if name in self._adders:
            builder.emit(self._add(self._adders[name], node, arguments))
        elif name == "setOutput":
            builder.emit(self._set_output(node, arguments))
        elif name == PUSH:
            if len(arguments) != 1 or arguments[0].type not in map(Type, SCALARS):
                raise CompileError("push takes one float, int, uint or bool", node.span)
            builder.emit(tree.Push(arguments[0].parts[0], node.span))
        elif arguments:
            raise CompileError(f"{name} takes no arguments", node.span)
        elif name in POPS:
            return scalar(builder.local("t", tree.Pop(POPS[name], node.span)))
        else:
            return self._coordinates(node)
        return NOTHING

    def _coordinates(self, node: syntax.Call) -> Value:
        rank = len(self._interface.output_shape)
        if rank > limits.OUTPUT_RANK:
            raise CompileError(
                f"getOutputCoords goes up to rank {limits.OUTPUT_RANK}, but the output has rank "
                f"{rank}",
                node.span,
            )
        return Value(tuple(map(tree.Coordinate, range(rank))) or (tree.zero(INT),))

    def _set_output(self, node: syntax.Call, arguments: Sequence[Value]) -> tree.SetOutput:
        if self._interface.is_scatter:
            message = (
                f"a section with 'over' adds to its output; call {ADD_OUTPUT}(index, ..., value)"
            )
            raise CompileError(message, node.span)
        if self._interface.adds_to:
            instead = adder(self._interface.adds_to[0])
            raise CompileError(f"an adjoint has no output; it calls {instead}(...)", node.span)
        if len(arguments) != 1:
            raise CompileError(f"setOutput takes 1 argument, but got {len(arguments)}", node.span)
        type_ = Type(self._interface.output_type)
        value = operators.convert(arguments[0], type_, "the output", node.arguments[0].span)
        return tree.SetOutput(value.parts[0], node.span)

    def _add(self, input_: Input, node: syntax.Call, arguments: Sequence[Value]) -> tree.Accumulate:
        if not arguments:
            raise CompileError(f"{node.name.text} needs a value to add", node.span)
        span = node.arguments[-1].span
        value = operators.convert(arguments[-1], Type(input_.type), "the value", span)
        target = self._element(input_, node, arguments[:-1])
        return tree.Accumulate(target, value.parts[0], node.span)

    def _element(self, input_: Input, node: syntax.Call, arguments: Sequence[Value]) -> tree.Read:
        name = node.name.text
        if name not in (accessor(input_.name), adder(input_.name), ADD_OUTPUT):
            if arguments:
                takes = "only the value" if name in self._adders else "no arguments"
                raise CompileError(f"{name} takes {takes}", node.span)
            return self._at_output(input_, node)
        indices = [
            operators.convert(value, Type(INT), "an index", argument.span).parts[0]
            for value, argument in zip(arguments, node.arguments, strict=False)
        ]
        shape = input_.shape
        if len(indices) != len(shape) and not self._interface.provisional:
            if len(shape) < 2 or len(indices) != len(shape) - shape.count(1):
                raise CompileError(
                    f"{name} takes {counted(len(shape), 'index', 'indices')} because "
                    f"{input_.name} has shape {shape}, but got {len(indices)}",
                    node.span,
                )
            given = iter(indices)
            indices = [tree.zero(INT) if size == 1 else next(given) for size in shape]
        return tree.Read(input_.name, tuple(indices), node.span, type=input_.type)

    def _at_output(self, input_: Input, node: syntax.Call) -> tree.Read:
        shape, output = input_.shape, self._interface.output_shape
        padded = (1,) * len(shape) + output
        if not self._interface.provisional and any(
            size not in (1, target) for size, target in zip(shape[::-1], padded[::-1], strict=False)
        ):
            raise CompileError(
                f"{input_.name} has shape {shape}, which does not broadcast to the output's "
                f"{output}; use {node.name.text.removesuffix(AT_OUT_COORDS)}(...)",
                node.span,
            )
        return tree.Read(input_.name, None, node.span, type=input_.type)
