"""A kernel's call, differentiated in any mix of modes: what PyTorch and JAX each have one op for.

The JVP or the VJP of a `Derivative` is another, so a framework gets every order from those two.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from playground.autodiff.forward import jvp
from playground.autodiff.functional import grad
from playground.eager import recording
from playground.eager.dtypes import Array
from playground.eager.tensor import Tensor, wrap
from playground.kernel.language import AnyLaunch
from playground.kernel.run_ops import Sparse, dense
from playground.ops.creation import zeros
from playground.process import cached_property


class Step(NamedTuple):
    """One differentiation, of a function from operands to results.

    A JVP is also given the tangents of these operands, and gives those of these results. A VJP is
    also given the cotangents of these results, and gives those of these operands.
    """

    mode: Literal["jvp", "vjp"]
    operands: tuple[int, ...]
    results: tuple[int, ...]

    @property
    def seeds(self) -> tuple[int, ...]:
        return self.operands if self.mode == "jvp" else self.results

    @property
    def gives(self) -> tuple[int, ...]:
        return self.results if self.mode == "jvp" else self.operands


@dataclass(frozen=True)
class Derivative:
    """Its operands are the kernel's inputs, each step's seeds, and then the outputs that were kept.

    Those only save work: all that they depend on is differentiated through the inputs.
    """

    inputs: int  # how many the kernel has
    outputs: int
    steps: tuple[Step, ...] = ()  # none for the call itself
    kept: tuple[int, ...] = ()

    def then(self, step: Step, kept: tuple[int, ...] = ()) -> "Derivative":
        """It takes this one's `active` operands first. Only a first derivative keeps outputs."""
        return replace(self, steps=(*self.steps, step), kept=kept)

    @cached_property
    def inner(self) -> "Derivative":
        """What the last step differentiates."""
        return replace(self, steps=self.steps[:-1], kept=())

    @property
    def active(self) -> int:
        """How many operands come before the kept outputs."""
        return len(self.operands) - len(self.kept)

    @cached_property
    def operands(self) -> tuple[int, ...]:
        """Each one's primal, whose shape it has, by its position among the inputs and outputs."""
        if not self.steps:
            return tuple(range(self.inputs))
        inner, last = self.inner, self.steps[-1]
        seeded = inner.operands if last.mode == "jvp" else inner.results
        kept = (self.inputs + at for at in self.kept)
        return (*inner.operands, *(seeded[at] for at in last.seeds), *kept)

    @cached_property
    def results(self) -> tuple[int, ...]:
        """Each one's primal."""
        if not self.steps:
            return tuple(range(self.inputs, self.inputs + self.outputs))
        inner, last = self.inner, self.steps[-1]
        given = inner.results if last.mode == "jvp" else inner.operands
        return tuple(given[at] for at in last.gives)

    def evaluate(self, launch: AnyLaunch, operands: Sequence[Array]) -> list[Array]:
        if not self.steps:
            return launch.forward(*operands)
        with recording.paused():
            return [each._array for each in self._on_tensors(launch, *map(wrap, operands))]

    def _on_tensors(self, launch: AnyLaunch, *operands: Tensor) -> Sequence[Tensor]:
        last, count = self.steps[-1], len(self.inner.operands)
        own, seeds = operands[:count], dict(zip(last.seeds, operands[count:], strict=False))
        if len(self.steps) == 1:
            return self._first(launch, own, seeds, operands[self.active :])
        inner = functools.partial(self.inner._on_tensors, launch)
        if last.mode == "jvp":
            _, tangents = jvp(inner, own, dense(seeds, count))
            return [tangents[at] for at in last.results]

        def seeded(*given: Tensor) -> list[Tensor]:
            results = inner(*given)
            return [results[at] for at in seeds]

        gradients: Sequence[Tensor] = grad(seeded, last.operands)(*own, dy=[*seeds.values()])
        return gradients

    def _first(
        self, launch: AnyLaunch, inputs: Sequence[Tensor], seeds: Sparse, kept: Sequence[Tensor]
    ) -> list[Tensor]:
        """By the kernel's rules alone, as a tape would run the call again."""
        (step,), like = self.steps, next(iter(seeds.values()))
        rules = launch.rules(inputs, dense(dict(zip(self.kept, kept, strict=True)), self.outputs))
        found = rules.jvp(seeds) if step.mode == "jvp" else rules.vjp(seeds, step.operands)
        if all(at in found for at in step.gives):
            return [found[at] for at in step.gives]
        shapes = [each.shape for each in inputs]
        shapes += [launch.bound.batch + each.shape for each in launch.bound.outputs]
        return [
            found[at]
            if at in found
            else zeros(shapes[primal], dtype=like.dtype, device=like.device)
            for at, primal in zip(step.gives, self.results, strict=True)
        ]
