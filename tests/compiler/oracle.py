"""Gradients by recording each operation as the interpreter does it: slow, and hard to get wrong."""

import numpy as np

from playground.compiler.derive import derivatives
from playground.compiler.ir import tree
from playground.compiler.ir.interpreter import Run
from playground.compiler.ir.types import FLOAT


class Recording(Run):
    """A float keeps its identity as it is copied, so each object is a node of the graph."""

    def gradients(self, dy):
        self._nodes, self._operands = [], []
        cotangents = {id(self.finish()): dy}
        with np.errstate(all="ignore"):
            for value, source in reversed(self._nodes):
                if (cotangent := cotangents.get(id(value), 0.0)) == 0:
                    continue
                if isinstance(source, tuple):
                    yield *source, cotangent
                    continue
                for operand, partial in source:
                    cotangents[id(operand)] = cotangents.get(id(operand), 0.0) + (
                        cotangent * partial if partial != 0 else 0.0
                    )

    def locate(self, read):
        self._located = super().locate(read)
        return self._located

    def evaluate(self, expression):
        outer, self._operands = self._operands, []
        value = super().evaluate(expression)
        if isinstance(expression, tree.Read) and self._located is not None:
            self._nodes.append((value, (expression.input, self._located)))
        elif isinstance(expression, tree.Apply) and derivatives.has_derivative(expression):
            self._nodes.append((value, self._partials(expression, self._operands, value)))
        self._operands = outer
        outer.append(value)
        return value

    def _partials(self, apply, operands, value):
        numbers = tuple(tree.Constant(float(each), FLOAT) for each in operands)
        known = tree.Apply(apply.primitive, numbers, FLOAT)
        plain = Run(self._module, list(self._inputs.values()), {}, np.float64, ())
        result, one = tree.Constant(float(value), FLOAT), tree.Constant(1.0, FLOAT)
        for position, operand in enumerate(operands):
            yield operand, plain.evaluate(derivatives.cotangent(known, position, result, one))


def recorded_gradients(module, arrays, uniforms, dy):
    """In float64: a gradient per input, and for each the sum of its terms' sizes."""
    names = [each.name for each in module.interface.inputs]
    sums = {name: np.zeros((2, *array.shape)) for name, array in zip(names, arrays, strict=True)}
    for position in np.ndindex(dy.shape):
        run = Recording(module, arrays, uniforms, np.float64, position)
        for name, index, term in run.gradients(dy[position]):
            with np.errstate(all="ignore"):
                sums[name][(slice(None), *index)] += term, abs(term)
    return list(sums.values())
