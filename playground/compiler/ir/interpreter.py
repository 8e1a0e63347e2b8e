"""Runs the tree one element at a time. It defines what the tree means, and tests the back ends."""

import threading
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeAlias, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from playground.compiler import limits
from playground.compiler.errors import Source, Span
from playground.compiler.ir import faults, sums, tree, walk
from playground.compiler.ir.c_builtins import meaning_of
from playground.compiler.ir.interface import Interface, Shape, dtype_of
from playground.compiler.ir.types import BOOL, DOUBLE, FLOAT, Scalar, wrap

Number: TypeAlias = bool | int | float
Uniforms: TypeAlias = Mapping[str, Sequence[Number]]


def interpret(
    module: tree.Module, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, dtype: DTypeLike
) -> NDArray[Any]:
    """The output for the inputs that the interface is `given`, of exactly their shapes."""
    interface = module.interface
    if interface.is_scatter:
        return _scattered(module, inputs, uniforms, np.dtype(dtype))
    unset = np.nan if interface.output_type == FLOAT else -(2**31)
    output = np.full(interface.written, unset, dtype_of(interface.output_type, np.dtype(dtype)))
    if walk.has_barrier(module.main):
        *blocks, threads = interface.output_shape
        for block in np.ndindex(*blocks):
            runs = [Run(module, inputs, uniforms, dtype, (*block, at)) for at in range(threads)]
            for index, each in _written_together(runs):
                output[index] = each
        return output
    for position in np.ndindex(interface.output_shape):
        value = (run := Run(module, inputs, uniforms, dtype, position)).finish()
        for index, each in (
            {position: value} if interface.written_shape is None else run.written
        ).items():
            output[index] = each
    return output


def _scattered(
    module: tree.Module, inputs: Sequence[NDArray[Any]], uniforms: Uniforms, dtype: np.dtype[Any]
) -> NDArray[Any]:
    output = module.interface.input(*module.interface.adds_to)
    totals = np.zeros(output.shape, np.float64 if output.type == FLOAT else np.int64)
    with np.errstate(all="ignore"):
        for point in np.ndindex(module.interface.output_shape):
            (run := Run(module, inputs, uniforms, dtype, point)).finish()
            for _, index, value in run.added:
                totals[index] += value
        return totals.astype(dtype_of(output.type, dtype))


def _written_together(runs: Sequence["Run"]) -> list[tuple[Shape, Any]]:
    """Runs the threads of a block."""
    shared, barrier = runs[0].shared, threading.Barrier(len(runs), timeout=60)
    for each in runs:
        each.shared, each.barrier = shared, barrier
    with ThreadPoolExecutor(len(runs)) as pool:
        list(pool.map(Run.finish, runs))
    return [written for each in runs for written in each.written.items()]


def evaluate_constants(
    steps: tree.Block, results: Sequence[tree.Expression]
) -> tuple[Number, ...] | None:
    """The results after the steps, in double precision; None if they need more than numbers."""
    declared = set(walk.declared(steps))
    if not all(
        isinstance(step, tree.Declare | tree.If)
        or (isinstance(step, tree.Assign) and step.variable in declared)
        for step in walk.statements(steps)
    ) or not all(
        isinstance(part, tree.Constant | tree.Apply | tree.Select) or part in declared
        for part in (*walk.expressions(steps), *walk.subexpressions(*results))
    ):
        return None
    span = Span(Source(""), 0, 0)
    run = Run(tree.Module(Interface((), ()), (), (), (), steps, span), (), {}, np.float64, ())
    run.finish()
    with np.errstate(all="ignore"):
        return tuple(run.evaluate(result) for result in results)


class Run:
    """The run of one output element."""

    barrier: threading.Barrier  # of its block, if the module has barriers

    def __init__(
        self,
        module: tree.Module,
        inputs: Sequence[NDArray[Any]],
        uniforms: Uniforms,
        dtype: DTypeLike,
        position: Shape,
    ) -> None:
        self._module, self._interface = module, module.interface
        self._functions = {function.name: function for function in module.functions}
        self._inputs = dict(zip((each.name for each in self._interface.given), inputs, strict=True))
        self._uniforms = uniforms
        self._float = np.dtype(dtype).type
        self._position = position
        self._history: dict[Scalar, list[Any]] = {scalar: [] for scalar in Scalar}
        self._values: dict[tree.Expression | tree.Array, Any] = {}
        self._sums: dict[int, dict[tree.Storage, list[sums.Addition]]] = {}  # by a loop's id
        # For the sums of the loops that are running: by an addition's id, its sum; and for
        # each sum, by the id of a value that it has, that value and what was rounded to give it.
        self._additions: dict[int, tuple[tree.Storage, int]] = {}
        self._open_sums: dict[tree.Storage, dict[int, tuple[Any, sums.Partial]]] = {}
        self.shared: dict[tree.Array, list[Any]] = {}
        self.output: Any = 0.0
        self.written: dict[Shape, Any] = {}
        self.added: list[tuple[str, Shape, Any]] = []  # to gradients, or a scatter's output

    def finish(self) -> Any:
        with np.errstate(all="ignore"):
            for each in self._module.globals:
                zero = self.evaluate(tree.zero(each.type))
                self._values[each] = [zero] * each.length if isinstance(each, tree.Array) else zero
            self.block(self._module.main)
        return self.output

    def block(self, block: tree.Block) -> str | None:
        """Returns the kind of jump that left the block, if one did."""
        for statement in block:
            if jump := self.execute(statement):
                return jump
        return None

    def execute(self, statement: tree.Statement) -> str | None:
        match statement:
            case tree.Declare() | tree.Assign():
                self.assign(statement.variable, None, self.evaluate(statement.value))
            case tree.DeclareArray(tree.SharedArray() as array):
                self._values[array] = self.shared.setdefault(array, [np.nan] * array.length)
            case tree.Barrier():
                self.barrier.wait()
            case tree.DeclareArray(array=array):
                self._values[array] = [self.evaluate(tree.zero(array.type))] * array.length
            case tree.Store(element=element):
                value = self.evaluate(statement.value)
                self.assign(element.array, self._index(element, element.array.length), value)
            case tree.Accumulate():
                self._accumulate(statement.target, self.evaluate(statement.value))
            case tree.Push():
                self._push(statement)
            case tree.SetOutput():
                self.output = self.evaluate(statement.value)
            case tree.Write():
                value = self.evaluate(statement.value)
                self.written[tuple(map(self.evaluate, statement.indices))] = value
            case tree.If():
                taken = self.evaluate(statement.condition)
                return self.block(statement.if_true if taken else statement.if_false)
            case tree.Loop():
                return self._loop(statement)
            case tree.Jump():
                return statement.kind
            case tree.Call():
                self._call(statement)
        return None

    def assign(self, storage: tree.Storage, index: int | None, value: Any) -> None:
        if index is None:
            self._values[storage] = value
        else:
            self._values[storage][index] = value

    def _accumulate(self, target: tree.Read, value: Any) -> None:
        if (index := self.locate(target)) is not None:
            self.added.append((target.input, index, value))

    def _push(self, push: tree.Push) -> None:
        value, stack = self.evaluate(push.value), self._history[push.value.type]
        if len(stack) == limits.HISTORY:
            raise faults.out_of_bounds(push, (), self._position, self._interface)
        stack.append(value)

    def _loop(self, loop: tree.Loop) -> str | None:
        if id(loop) not in self._sums:
            self._sums[id(loop)] = sums.sums_of(loop, sums.globals_mentioned(self._module))
        own = {s: added for s, added in self._sums[id(loop)].items() if s not in self._open_sums}
        additions, partials = self._additions, self._open_sums
        if own:
            self._open_sums = partials | {each: {} for each in own}
            self._additions = additions | {
                id(each.node): (storage, each.side) for storage in own for each in own[storage]
            }
        jump = self._trips(loop)
        self._additions, self._open_sums = additions, partials
        return jump

    def _add_term(self, addition: tree.Apply, operands: Sequence[Any]) -> Any:
        storage, side = self._additions[id(addition)]
        old, term, partials = operands[side], operands[1 - side], self._open_sums[storage]
        partial = partials.pop(id(old), (old, sums.Partial(old)))[1]
        partial = partial.plus(term if addition.primitive == "+" else -term)
        value = partial.value()
        partials[id(value)] = value, partial
        return value

    def _trips(self, loop: tree.Loop) -> str | None:
        if loop.counter:
            self.execute(loop.counter)
        while self.evaluate(loop.condition):
            jump = self.block(loop.body)
            if jump in ("break", "return"):
                return jump if jump == "return" else None
            self.block(loop.step)
        return None

    def _call(self, call: tree.Call) -> None:
        function = self._functions[call.function]
        pairs = list(zip(function.parameters, call.arguments, strict=True))
        for parameter, argument in pairs:
            start = tree.zero(argument.type) if parameter.direction == "out" else argument
            self.assign(parameter.variable, None, self.evaluate(start))
        self.block(function.body)
        for parameter, argument in pairs:
            if parameter.direction != "in":
                self.assign(cast(tree.Variable, argument), None, self._values[parameter.variable])

    def evaluate(self, expression: tree.Expression) -> Any:
        match expression:
            case tree.Constant():
                return self._as(expression.type, expression.value)
            case tree.Variable():
                return self._values[expression]
            case tree.Extent():
                return dict(self._interface.extents)[expression.name]
            case tree.Uniform():
                value = self._uniforms[expression.name][expression.component]
                return self._as(expression.type, value)
            case tree.Coordinate():
                return self._position[expression.axis]
            case tree.Apply():
                operands = [self.evaluate(operand) for operand in expression.operands]
                if id(expression) in self._additions:
                    return self._add_term(expression, operands)
                meaning = meaning_of(expression.primitive, expression.operands[0].type)
                return self._as(expression.type, meaning(*operands))
            case tree.Select():
                chosen = self.evaluate(expression.condition)
                return self.evaluate(expression.if_true if chosen else expression.if_false)
            case tree.Pick():
                options = [self.evaluate(option) for option in expression.options]
                return options[self._index(expression, len(options))]
            case tree.Element(array=array):
                return self._values[array][self._index(expression, array.length)]
            case tree.Read():
                index = self.locate(expression)
                value = 0 if index is None else self._inputs[expression.input][index]
                return self._float(value) if expression.type == FLOAT else int(value)
            case tree.Pop():
                if not self._history[expression.type]:
                    raise faults.out_of_bounds(expression, (), self._position, self._interface)
                return self._history[expression.type].pop()
        raise AssertionError(f"{expression} needs a grid")

    def _as(self, scalar: Scalar, value: Any) -> Any:
        if scalar in (FLOAT, DOUBLE):
            return self._float(value) if scalar == FLOAT else np.float64(value)
        return bool(value) if scalar == BOOL else wrap(value, scalar)

    def _index(self, access: tree.Pick | tree.Element, length: int) -> int:
        index: int = self.evaluate(access.index)
        clamped = min(max(index, 0), length - 1)
        if clamped != index and self._interface.out_of_bounds == "raise":
            raise faults.out_of_bounds(access, (index,), self._position, self._interface)
        return clamped

    def locate(self, read: tree.Read) -> Shape | None:
        """The element that is meant; None where that is a zero outside the input."""
        array, policy = self._inputs.get(read.input), self._interface.out_of_bounds
        shape = self._interface.input(read.input).shape if array is None else array.shape
        if read.indices is None:
            axes = self._interface.broadcast_axes(read.input)
            index = tuple(0 if axis is None else self._position[axis] for axis in axes)
        else:
            index = tuple([self.evaluate(each) for each in read.indices])
        clamped = tuple(min(max(i, 0), n - 1) for i, n in zip(index, shape, strict=True))
        if 0 not in shape and (clamped == index or policy == "clamp"):
            return clamped
        if policy == "zero":
            return None
        raise faults.out_of_bounds(read, index, self._position, self._interface)
