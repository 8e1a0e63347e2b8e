"""Finds the operation of a kernel at which a derivative stops being finite."""

import math
from collections.abc import Callable
from typing import Any

from playground.compiler.derive import derivatives
from playground.compiler.ir import tree
from playground.compiler.ir.builtins import PRIMITIVES
from playground.compiler.ir.interpreter import Run
from playground.compiler.ir.tracing import Inspection, Operation, Origin, Reading, Tracer
from playground.compiler.ir.types import FLOAT


class SlopeTracer(Tracer):
    """Its origin is that of a NaN or an infinity in the output's derivative by `element`.

    Derived code merges and moves the steps of the chain rule, so its lines cannot tell.
    """

    def inspect(self, poll: Callable[[], None], element: Reading | None = None) -> Inspection:
        # The values that depend on the element, each with what has spoilt its derivative.
        self._active: dict[int, tuple[Any, Origin | None]] = {}
        arrays = list(self._inputs.values())
        self._untraced = Run(self._module, arrays, self._uniforms, self._float, self._position)
        return super().inspect(poll, element)

    def _follow(self, value: Any, operands: list[Any], source: Reading | str | None) -> None:
        super()._follow(value, operands, source)
        if source == self._element:
            self._active[id(value)] = value, None
        elif isinstance(source, str) and PRIMITIVES[source].derivatives:
            active = [at for at, each in enumerate(operands) if id(each) in self._active]
            if active:
                faults = (self._fault(source, operands, at, value) for at in active)
                self._active[id(value)] = value, next(filter(None, faults), None)

    def _fault(self, primitive: str, operands: list[Any], at: int, value: Any) -> Origin | None:
        numbers = tuple(map(float, operands))
        apply = tree.Apply(primitive, tuple(tree.Constant(x, FLOAT) for x in numbers), FLOAT)
        result, one = tree.Constant(float(value), FLOAT), tree.Constant(1.0, FLOAT)
        slope = float(self._untraced.evaluate(derivatives.cotangent(apply, at, result, one)))
        if slope == 0:  # it passes back zero, whatever came before
            return None
        earlier = self._active[id(operands[at])][1]
        if earlier or math.isfinite(slope):
            return earlier
        here = Origin(self._span, self._stops.current, Operation(primitive, numbers), slope)
        return self._origin_of(value) or here

    def _origin_of_result(self) -> Origin | None:
        return self._active.get(id(self.output), (None, None))[1]
