"""A traced function: a plain list of primitive ops over numbered values."""

import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from playground import process
from playground.autodiff.custom import CustomOp
from playground.compiler import stopping
from playground.eager import recording
from playground.eager.dtypes import DType
from playground.eager.op import Op, detach, identity
from playground.eager.tensor import Tensor
from playground.eager.variable import Variable
from playground.ops import catalog
from playground.ops.elementwise import ELEMENTWISE
from playground.tracing import traced


class Value(NamedTuple):
    shape: tuple[int, ...]
    dtype: DType
    device: str

    def __str__(self) -> str:
        return f"{self.dtype}[{', '.join(map(str, self.shape))}]"


class Fused(NamedTuple):
    nodes: tuple["Node", ...]
    takes_gradient: tuple[bool, ...]  # by input; not one that is only compared, say


class Node(NamedTuple):
    op: Op
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]
    attributes: Mapping[str, Any]
    seconds: float | None  # a time limit that the function itself set around this op
    fused: Fused | None = None  # the ops that this one stands for


@dataclass(eq=False, repr=False)
class Graph:
    """Prints as text. Nodes run in order, since some assign to Variables or draw random numbers."""

    name: str
    values: list[Value] = field(default_factory=list)
    inputs: list[int] = field(default_factory=list)
    constants: dict[int, Tensor] = field(default_factory=dict)  # Variables among them
    nodes: list[Node] = field(default_factory=list)
    outputs: list[int] = field(default_factory=list)
    numbers: dict[int, int] = field(default_factory=dict)  # by the traced tensor's serial number
    released: list[Tensor] = field(default_factory=list)  # the constants that went to NumPy
    skipped: list[Node] = field(default_factory=list)  # whose values fusion has done away with

    def run(self, inputs: Sequence[Tensor]) -> list[Tensor]:
        """Calls the ops as eager code would, so open tapes record them."""
        for tensor in self.released:
            recording.release(tensor, on_purpose=False)
        values = _Values(self.constants)
        values.skipped = self.skipped
        values.update(zip(self.inputs, inputs, strict=True))
        for node, call, done_with in self._plan:
            operands = [values[each] for each in node.inputs]
            if call is None:
                call = self._with_values(node.op, values)
            elif node.seconds is not None:
                call = functools.partial(_within, node.seconds, call)
            if node.op.has_several:
                values.update(zip(node.outputs, call(*operands, **node.attributes), strict=True))
            else:
                values[node.outputs[0]] = call(*operands, **node.attributes)
            for each in done_with:
                del values[each]
        # Each call gives new tensors, or a tape would take two calls' results for one.
        return [identity(values[at]) if at in self.constants else values[at] for at in self.outputs]

    @process.cached_property
    def _plan(self) -> list[tuple[Node, Callable[..., Any] | None, list[int]]]:
        """Each node, what runs it, and the values that nothing needs after it."""
        done_with: list[list[int]] = [[] for _ in self.nodes]
        # A custom gradient's rule may close over any value.
        if not any(isinstance(node.op, CustomOp) for node in self.nodes):
            last = {v: at for at, node in enumerate(self.nodes) for v in node.inputs + node.outputs}
            for value in last.keys() - set(self.outputs):
                done_with[last[value]].append(value)
        return list(zip(self.nodes, map(_runner, self.nodes), done_with, strict=True))

    def _with_values(self, op: Op, values: Mapping[int, Tensor]) -> Op:
        """The op, with rules that see this run's tensors in place of those they close over."""
        assert op.rule is not None
        assert op.tangent is not None
        in_this_run = traced.standing_for(self.numbers, values)
        return replace(op, rule=in_this_run(op.rule), tangent=in_this_run(op.tangent))

    def __repr__(self) -> str:
        def declared(numbers: Sequence[int]) -> str:
            return ", ".join(f"v{each}: {self.values[each]}" for each in numbers)

        variables = {x._serial: f"v{at}" for at, x in self.constants.items()}

        def shown(attribute: Any) -> str:
            if isinstance(attribute, Variable):
                return variables[attribute._serial]
            return str(attribute) if isinstance(attribute, np.dtype) else repr(attribute)

        def line(node: Node) -> str:
            arguments = [f"v{each}" for each in node.inputs]
            arguments += [f"{key}={shown(each)}" for key, each in node.attributes.items()]
            return f"{declared(node.outputs)} = {node.op.name}({', '.join(arguments)})"

        lines = [f"{self.name}({declared(self.inputs)}):"]
        lines += [f"{declared([at])} = {_constant(x)}" for at, x in self.constants.items()]
        for node in self.nodes:
            if node.fused:
                lines += [f"{line(node)}:", *(f"    {line(each)}" for each in node.fused.nodes)]
            else:
                lines.append(line(node))
        lines.append(f"return {', '.join(f'v{each}' for each in self.outputs)}".strip())
        return "\n    ".join(lines)


class _Values(dict[int, Tensor]):
    """A run's values. A custom gradient's rule may ask for a skipped one, which is then computed.

    It is not kept, as each tape that is open at the time must see it being made.
    """

    skipped: Sequence[Node]

    def __missing__(self, number: int) -> Tensor:
        values, needed = dict(self), {number}
        for node in reversed(self.skipped):
            if node.outputs[0] in needed:
                needed.update(node.inputs)
        for node in self.skipped:
            if node.outputs[0] in needed:
                operands = [values[each] for each in node.inputs]
                values[node.outputs[0]] = node.op(*operands, **node.attributes)
        return values[number]


def _runner(node: Node) -> Callable[..., Any] | None:
    op = node.op
    if isinstance(op, CustomOp):
        return None
    if op.has_several:
        return op.several
    if node.fused:
        return functools.partial(_partly_detached, op, node.fused.takes_gradient)
    if op in ELEMENTWISE or catalog.PRIMITIVES.get(op.name) is not op:
        return ELEMENTWISE.get(op, op)

    def run(*inputs: Tensor, **attributes: Any) -> Tensor:
        try:
            return op(*inputs, **attributes)
        except catalog.BAD_INPUT as error:
            raise catalog.blamed(error, op.name, inputs[:1]) from None

    return run


def _partly_detached(op: Op, takes_gradient: Sequence[bool], /, *inputs: Tensor) -> Tensor:
    """So that a tape follows the result only if it would have followed the separate ops there."""
    pairs = zip(inputs, takes_gradient, strict=True)
    return op(*(each if is_followed else detach(each) for each, is_followed in pairs))


def _within(seconds: float, call: Callable[..., Any], /, *inputs: Tensor, **attributes: Any) -> Any:
    with stopping.time_limit(seconds):
        return call(*inputs, **attributes)


def _constant(tensor: Tensor) -> str:
    if isinstance(tensor, Variable):
        return "Variable"
    return "constant" if tensor.ndim else str(tensor._array)
