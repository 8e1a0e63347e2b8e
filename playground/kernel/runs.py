"""One compilation unit, run on arrays."""

import weakref
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter

from playground.compiler.ir.interface import RESULT, Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.options import Options, current
from playground.eager import devices
from playground.eager.dtypes import Array
from playground.kernel import arguments, cache
from playground.kernel.units import CompilationUnit

_dtype_of = attrgetter("dtype")


@dataclass(frozen=True, eq=False)
class Run:
    """All that a unit needs but its operands."""

    unit: CompilationUnit
    uniforms: Uniforms
    batch: Shape
    unread: frozenset[int] = frozenset()  # the positions of operands that are known not to matter
    stop_note: str = ""  # where its kernel calls stopGradient, if it does
    # For inputs that need no converting. Weak, so that the cache alone decides what stays compiled.
    _ready: dict[object, tuple[weakref.ref[cache.Code], Options]] = field(
        init=False, default_factory=dict, repr=False
    )

    def tangent(self, positions: Sequence[int]) -> "Run":
        return replace(self, unit=self.unit.tangent(self._names(positions)))

    def as_function(self) -> "Run":
        unit = self.unit.as_function()
        return self if unit is self.unit else replace(self, unit=unit)

    def results(self, *operands: Array) -> list[Array]:
        """Its output, or the gradients of a hand-written adjoint."""
        interface = self.unit.interface
        if not interface.is_adjoint:
            return [self.output(*operands)]
        arrays, dtype = arguments.converted(interface.inputs, operands)
        program = cache.gradients(self.unit, (), self.batch, dtype, devices.of(arrays[0]))
        return program.results(arrays, self.uniforms, self.batch)

    def output(self, *operands: Array) -> Array:
        kinds = (*map(type, operands), *map(_dtype_of, operands))
        if (
            (known := self._ready.get(kinds))
            and known[1] is current()
            and (executable := known[0]())
        ):
            return executable.run(operands, self.uniforms, self.batch)
        arrays, dtype = arguments.converted(self.unit.interface.inputs, operands)
        executable = cache.output(self.unit, self.batch, dtype, arguments.device_of(arrays))
        if operands and all(a.dtype == b.dtype for a, b in zip(arrays, operands, strict=True)):
            self._ready[kinds] = weakref.ref(executable), current()
        return executable.run(arrays, self.uniforms, self.batch)

    def gradients(self, positions: Sequence[int], *given: Array) -> list[Array]:
        """Derived, for those operands. It is given all of them, dy, and perhaps the output."""
        names, count = self._names(positions), len(self.unit.interface.given)
        arrays, dtype = arguments.converted(self.unit.interface.of_adjoint(names).inputs, given)
        compiled = cache.gradients(self.unit, names, self.batch, dtype, devices.of(arrays[0]))
        if len(arrays) == count + 1:
            is_read = any(RESULT in each.reads for each in compiled.program.launches)
            arrays.append(self.output(*arrays[:count]) if is_read else arrays[count])
        return compiled.results(arrays, self.uniforms, self.batch)

    def _names(self, positions: Sequence[int]) -> tuple[str, ...]:
        return tuple(self.unit.interface.inputs[at].name for at in positions)

    def __getstate__(self) -> dict[str, object]:
        return vars(self) | {"_ready": {}}
