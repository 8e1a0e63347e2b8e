"""A graph's element-wise nodes in the compiler's tree, found by running each op's own `forward`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from playground.compiler.errors import Source, Span
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Input, Interface, Shape
from playground.eager import devices, dtypes
from playground.eager.dtypes import BOOL, DType
from playground.eager.op import Op, detach, identity
from playground.eager.variable import Variable
from playground.ops import catalog
from playground.ops.slopes import multiply_divide, multiply_divide_by_element
from playground.tracing.fusion.symbolic import NoFormulaError, Symbolic, converted, scalar_of
from playground.tracing.graph import Graph, Node

COPIES = (identity, detach)

_WHERE = catalog.PRIMITIVES["where"]
# In place of a `forward` that reads the processor's flags, which a `Symbolic` never sets.
_FORWARDS: dict[Op, Callable[..., Any]] = {multiply_divide: multiply_divide_by_element}
_NOWHERE = Span(Source("", "a fused kernel"), 0, 0)


class Formulas:
    """The nodes of one graph, as a kernel computes them."""

    def __init__(self, graph: Graph) -> None:
        self._values = graph.values
        # The values that are one and the same number, in every element and at every call.
        self.known: dict[int, Any] = {
            at: each._array
            for at, each in graph.constants.items()
            if not (each.ndim or isinstance(each, Variable)) and each.device == devices.CPU
        }
        self._computable: set[int] = set()
        for node in graph.nodes:
            if node.op.is_elementwise:
                self._try(node)

    def has(self, node: Node) -> bool:
        return node.outputs[0] in self._computable

    def fits(self, node: Node, dtype: DType) -> bool:
        """Whether a kernel whose floats have this dtype can compute the node."""
        values = [self._values[at] for at in node.inputs + node.outputs]
        return (
            dtypes.is_float(dtype)
            and all(each.dtype in (dtype, BOOL) and each.device == devices.CPU for each in values)
            and self.has(node)
        )

    def module(self, nodes: Sequence[Node], inputs: Mapping[int, Shape]) -> tree.Module:
        """A kernel that reads `inputs`, in these shapes, and gives the last node's value."""
        variables: dict[int, tree.Variable] = {}
        main: list[tree.Statement] = []

        def declare(at: int, value: tree.Expression) -> None:
            # Numbered afresh, so that a repeated layer compiles once.
            variables[at] = tree.Variable(f"v{len(variables)}", value.type)
            main.append(tree.Declare(variables[at], value, _NOWHERE))

        buffers = {at: Input(f"X{n}", shape) for n, (at, shape) in enumerate(inputs.items())}
        for at, each in buffers.items():
            read = tree.Read(each.name, None, _NOWHERE)
            declare(at, converted(read, scalar_of(self._values[at].dtype)))
        for node in nodes:
            if node.outputs[0] not in self.known:
                declare(node.outputs[0], self._forward(node, variables).expression)
        result = nodes[-1].outputs[0]
        main.append(tree.SetOutput(variables[result], _NOWHERE))
        interface = Interface(tuple(buffers.values()), self._values[result].shape)
        return tree.Module(interface, (), (), (), tuple(main), _NOWHERE)

    def _try(self, node: Node) -> None:
        (result,) = node.outputs
        try:
            types = {at: scalar_of(self._values[at].dtype) for at in (*node.inputs, result)}
            value = self._forward(node, {at: tree.Variable(f"v{at}", t) for at, t in types.items()})
        except NoFormulaError:
            return
        self._computable.add(result)
        number = self._chosen(node) if isinstance(value, Symbolic) else np.asarray(value)
        if number is not None:
            self.known[result] = number

    @np.errstate(all="ignore")
    def _forward(self, node: Node, variables: Mapping[int, tree.Variable]) -> Any:
        """A `Symbolic`, or a number if all the operands are known."""
        operands = (
            self.known[at] if at in self.known else Symbolic(variables[at], self._values[at].dtype)
            for at in node.inputs
        )
        return _FORWARDS.get(node.op, node.op.forward)(*operands, **node.attributes)

    def _chosen(self, node: Node) -> Any:
        """Seeing through `and` and `where` finds the exponent in `x ** 3`'s second derivative."""
        operands = [self.known.get(at) for at in node.inputs]
        known = [each for each in operands if each is not None]
        if node.op.forward in (np.logical_and, np.bitwise_and) and not all(known):
            return np.asarray(False)
        if node.op is _WHERE and operands[0] is not None:
            return operands[1 if operands[0] else 2]
        return None
