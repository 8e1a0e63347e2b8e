"""Runs the tree one element at a time. It defines what the tree means, and tests the back ends."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike, NDArray

from playground.language import faults, tree
from playground.language.builtins import PRIMITIVES
from playground.language.interface import Interface, Shape
from playground.language.types import BOOL, FLOAT, Scalar, wrap

Number: TypeAlias = bool | int | float
Uniforms: TypeAlias = Mapping[str, Sequence[Number]]


def interpret(
    module: tree.Module, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, dtype: DTypeLike
) -> NDArray[Any]:
    """The output for inputs of exactly the interface's shapes."""
    output = np.empty(module.interface.output_shape, dtype)
    arrays = dict(zip((each.name for each in module.interface.inputs), inputs, strict=True))
    functions = {function.name: function for function in module.functions}
    with np.errstate(all="ignore"):
        for position in np.ndindex(output.shape):
            element = _Element(module.interface, functions, arrays, uniforms, dtype, position)
            for variable in module.globals:
                element.values[variable] = element.evaluate(tree.zero(variable.type))
            element.run(module.prologue + module.main)
            output[position] = element.output
    return output


def evaluate_constants(
    steps: tree.Block, results: Sequence[tree.Expression]
) -> tuple[Number, ...] | None:
    """The results after the steps, in double precision; None if they need more than numbers."""
    declared = set(tree.declared(steps))
    if not all(
        isinstance(step, tree.Declare | tree.If)
        or (isinstance(step, tree.Assign) and step.variable in declared)
        for step in tree.statements(steps)
    ) or not all(
        isinstance(part, tree.Constant | tree.Apply | tree.Select) or part in declared
        for part in (*tree.expressions(steps), *tree.subexpressions(*results))
    ):
        return None
    element = _Element(Interface((), ()), {}, {}, {}, np.float64, ())
    with np.errstate(all="ignore"):
        element.run(steps)
        return tuple(element.evaluate(result) for result in results)


class _Element:
    def __init__(
        self,
        interface: Interface,
        functions: Mapping[str, tree.Function],
        arrays: Mapping[str, NDArray[Any]],
        uniforms: Uniforms,
        dtype: DTypeLike,
        position: Shape,
    ) -> None:
        self._interface = interface
        self._functions = functions
        self._arrays = arrays
        self._uniforms = uniforms
        self._float = np.dtype(dtype).type
        self._position = position
        self.values: dict[tree.Expression, Any] = {}
        self.output: Any = 0.0

    def run(self, block: tree.Block) -> str | None:
        """Returns the kind of jump that left the block, if one did."""
        for statement in block:
            if jump := self._execute(statement):
                return jump
        return None

    def _execute(self, statement: tree.Statement) -> str | None:
        match statement:
            case tree.Declare() | tree.Assign():
                self.values[statement.variable] = self.evaluate(statement.value)
            case tree.SetOutput():
                self.output = self.evaluate(statement.value)
            case tree.If():
                taken = self.evaluate(statement.condition)
                return self.run(statement.if_true if taken else statement.if_false)
            case tree.Loop():
                return self._loop(statement)
            case tree.Jump():
                return statement.kind
            case tree.Call():
                self._call(statement)
        return None

    def _loop(self, loop: tree.Loop) -> str | None:
        if loop.counter:
            self._execute(loop.counter)
        while self.evaluate(loop.condition):
            jump = self.run(loop.body)
            if jump in ("break", "return"):
                return jump if jump == "return" else None
            self.run(loop.step)
        return None

    def _call(self, call: tree.Call) -> None:
        function = self._functions[call.function]
        pairs = list(zip(function.parameters, call.arguments, strict=True))
        for parameter, argument in pairs:
            start = tree.zero(argument.type) if parameter.direction == "out" else argument
            self.values[parameter.variable] = self.evaluate(start)
        self.run(function.body)
        for parameter, argument in pairs:
            if parameter.direction != "in":
                self.values[argument] = self.values[parameter.variable]

    def evaluate(self, expression: tree.Expression) -> Any:
        match expression:
            case tree.Constant():
                return self._as(expression.type, expression.value)
            case tree.Variable():
                return self.values[expression]
            case tree.Extent():
                return dict(self._interface.extents)[expression.name]
            case tree.Uniform():
                value = self._uniforms[expression.name][expression.component]
                return self._as(expression.type, value)
            case tree.Coordinate():
                return self._position[expression.axis]
            case tree.Apply():
                operands = [self.evaluate(operand) for operand in expression.operands]
                return self._as(
                    expression.type, PRIMITIVES[expression.primitive].meaning(*operands)
                )
            case tree.Select():
                chosen = self.evaluate(expression.condition)
                return self.evaluate(expression.if_true if chosen else expression.if_false)
            case tree.Pick():
                return self._pick(expression)
            case tree.Read():
                return self._read(expression)

    def _as(self, scalar: Scalar, value: Any) -> Any:
        if scalar == FLOAT:
            return self._float(value)
        return bool(value) if scalar == BOOL else wrap(value, scalar)

    def _pick(self, pick: tree.Pick) -> Any:
        options = [self.evaluate(option) for option in pick.options]
        index = self.evaluate(pick.index)
        clamped = min(max(index, 0), len(options) - 1)
        if clamped != index and self._interface.out_of_bounds == "raise":
            raise faults.out_of_bounds(pick, (index,), self._position, self._interface)
        return options[clamped]

    def _read(self, read: tree.Read) -> Any:
        array, policy = self._arrays[read.input], self._interface.out_of_bounds
        if read.indices is None:
            axes = self._interface.broadcast_axes(read.input)
            index = tuple(0 if axis is None else self._position[axis] for axis in axes)
        else:
            index = tuple([self.evaluate(each) for each in read.indices])
        clamped = tuple(min(max(i, 0), n - 1) for i, n in zip(index, array.shape, strict=True))
        if array.size and (clamped == index or policy == "clamp"):
            return self._float(array[clamped])
        if policy == "zero":
            return self._float(0)
        raise faults.out_of_bounds(read, index, self._position, self._interface)
