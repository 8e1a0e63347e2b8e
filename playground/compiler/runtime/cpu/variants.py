"""A module's machine code: one variant for small runs and one for large, compiled when needed."""

import math
import time
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from playground.compiler import limits, options, stopping
from playground.compiler.codegen.llvm import codegen
from playground.compiler.codegen.llvm.plan import COUNTLESS, Plan, make_plan
from playground.compiler.ir import tree
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.symbolic import most, value_at
from playground.compiler.runtime.cpu import jit
from playground.compiler.runtime.cpu.launch import Launcher, Work

_Result = TypeVar("_Result")
_HEAVY_ELEMENT = 500  # operations
# Runs of middling size get the code for large ones, once they have taken longer than it would.
_MIDDLING_FROM = 2**12


def generate(
    module: tree.Module, dtype: np.dtype[Any], elements: int
) -> tuple[Plan, codegen.Generated]:
    with limits.deep_stack(module.span):
        plan = make_plan(module, dtype, elements, options.current())
        return plan, codegen.generate(plan, dtype, has_avx512=jit.has_avx512())


class Variant:
    def __init__(self, module: tree.Module, dtype: np.dtype[Any], elements: int) -> None:
        plan, generated = generate(module, dtype, elements)
        stopping.raise_if_cancelled()
        self.launcher = Launcher(module, generated, plan.work, elements // most(plan.lane_length))
        self.layout, self.targets, self.elements = plan.layout, plan.targets, plan.elements
        self.lane_length = plan.lane_length
        self.is_heavy = plan.work > _HEAVY_ELEMENT * most(plan.lane_length)

    @property
    def positions(self) -> int:
        """Of one item."""
        return math.prod(self.layout.shape)

    def run_all(self, work: Work, shape: Shape, elements: int, uniforms: Uniforms) -> None:
        count = (
            elements if self.lane_length == 1 else elements // value_at(self.lane_length, uniforms)
        )
        self.launcher.run(work, self.layout.chunk(count, uniforms), shape, 0, count)


class Variants:
    """Both give an output the same bits. Adjoints add in other orders, so size alone chooses."""

    def __init__(self, module: tree.Module, dtype: np.dtype[Any], is_hot: bool) -> None:
        self._module, self._dtype, self._is_hot = module, dtype, is_hot
        self._compiled: list[Variant] = []
        self._middling_seconds = 0.0

    def get(self, elements: int) -> Variant:
        """For an output of so many elements, with any run-time sizes at their largest."""
        elements = COUNTLESS - 1 if self._is_hot and elements else elements
        for variant in self._compiled:
            if elements in variant.elements:
                return variant
        self._compiled.append(variant := Variant(self._module, self._dtype, elements))
        return variant

    def run(self, elements: int, run: Callable[..., _Result], *arguments: object) -> _Result:
        """Calls `run` with a variant and the arguments."""
        variant = self.get(elements)
        if elements >= _MIDDLING_FROM and self._has_better(variant):
            if self._middling_seconds < options.current().seconds_before_tuning:
                start = time.perf_counter()
                result = run(variant, *arguments)
                self._middling_seconds += time.perf_counter() - start
                return result
            variant = self.get(COUNTLESS - 1)
        return run(variant, *arguments)

    def _has_better(self, variant: Variant) -> bool:
        return variant.elements.stop < COUNTLESS and not self._module.interface.is_adjoint
