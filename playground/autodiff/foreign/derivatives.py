"""A call as an op, whose rule is the op of its gradient, and so on to any order.

No graph of the framework outlives an op: a gradient runs the function again, as activation
checkpointing does. So the ops can be traced and replayed like any other.
"""

import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from playground.autodiff import linearity
from playground.autodiff.foreign.calls import (
    Call,
    Evaluation,
    Level,
    NotTheirsError,
    random_state_kept,
)
from playground.autodiff.tangents import transposed
from playground.eager import devices, dtypes, recording
from playground.eager.dtypes import FLOAT32, FLOAT64, Array
from playground.eager.op import Op, detach
from playground.eager.recording import Gradient, Step
from playground.eager.tensor import Tensor

_REFUSALS = (RuntimeError, TypeError, ValueError, AssertionError)  # of a dtype, among other things
_ROUNDING = 1e-3  # the most by which two ways to one number differ, relative to its terms

# By the id of a call's first result, while that lives: the state that its random draws began from.
_starts: dict[int, list[Array]] = {}


class CutGraphError(ValueError):
    """An output moves with an input, and the framework's graph does not know it."""


@dataclass(frozen=True, slots=True, eq=False)
class ForeignOp(Op):
    call: Call = field(kw_only=True)


class Running:
    """Stands among the open recorders while a framework runs, and answers for what is called."""

    def _record(self, step: Step) -> None:
        pass

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        return excused


class _Undoing(threading.local):
    stack: ExitStack | None = None


_undoing = _Undoing()


@contextmanager
def draws_undone() -> Iterator[None]:
    """Afterwards a framework's random state is as it was, if a call in the block has changed it."""
    outer = _undoing.stack
    with ExitStack() as _undoing.stack:
        try:
            yield
        finally:
            _undoing.stack = outer


@dataclass(frozen=True)
class Derivative:
    """With no levels, the call itself. Any other takes the call's results after its operands."""

    call: Call
    levels: tuple[Level, ...] = ()

    def __call__(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        return self._op().several(*inputs)

    def evaluate(self, arrays: Sequence[Array]) -> Evaluation:
        """In the arrays' own dtypes if the function takes them, and else in the other float."""
        errors: list[Exception] = []
        present = {each.dtype for each in arrays}
        others = [x for x, other in ((FLOAT32, FLOAT64), (FLOAT64, FLOAT32)) if other in present]
        for dtype in (None, *others):
            cast = [x.astype(dtype) if dtype and x.dtype.kind == "f" else x for x in arrays]
            try:
                with recording.opened(Running()):
                    return self.call.framework.evaluate(self.call, cast, self.levels)
            except NotTheirsError:
                raise
            except _REFUSALS as error:
                if errors and str(error) != str(errors[0]):
                    errors[0].add_note(f"And in {dtype}: {error}")
                errors.append(error)
        if len(self.levels) > 1:
            raise ValueError(f"{self._not_differentiable}: {errors[0]}") from errors[0]
        raise errors[0]

    def _op(self) -> ForeignOp:
        return ForeignOp(
            self.call.name + "_gradient" * len(self.levels),
            self._gradients if self.levels else self._values,
            self._rule,
            selective=True,
            has_several=True,
            tangent=self._tangents,
            call=self.call,
        )

    @property
    def _count(self) -> int:
        """Of the operands."""
        if not self.levels:
            return len(self.call.labels)
        return self.levels[-1].below + len(self.levels[-1].seeded)

    @property
    def _not_differentiable(self) -> str:
        return (
            f"a higher derivative or jvp of {self.call.name} needs a backward that "
            f"{self.call.framework.NAME} can differentiate, and this one is not"
        )

    def _values(self, *arrays: Array) -> list[Array]:
        framework = self.call.framework
        start = framework.random_state()
        results = _like(arrays, self.evaluate(_on_host(arrays)).outputs)
        if not all(map(np.array_equal, start, framework.random_state())):
            if _undoing.stack:
                _undoing.stack.callback(framework.set_random_state, start)
            for first in results[:1]:
                _starts[id(first)] = start
                weakref.finalize(first, _starts.pop, id(first))
        return results

    def _gradients(self, *arrays: Array) -> list[Array]:
        operands, earlier = _on_host(arrays[: self._count]), arrays[self._count :]
        start = _starts.get(id(earlier[0]))
        found = self._drawing_from(start, operands)
        if not _are_alike(found.values, _on_host(earlier), operands[: len(self.call.labels)]):
            raise ValueError(
                f"{self.call.name} gave other values when it was run again for its gradient: it is "
                "random, or its state has changed, or its rule's forward pass differs from it; "
                "seed it inside, or pass what changes as an argument"
            )
        for at in self.levels[-1].wanted if found.reached else ():
            cut = [y for y in self.levels[-1].seeded if at not in (found.reached or ())[y]]
            if cut and self._moves(start, operands, at, cut):
                raise self._cut_from(at)
        return _like(arrays, found.outputs)

    def _drawing_from(self, start: Any, operands: Sequence[Array]) -> Evaluation:
        if not start:
            return self.evaluate(operands)
        with random_state_kept(self.call.framework):
            self.call.framework.set_random_state(start)
            return self.evaluate(operands)

    def _moves(self, start: Any, operands: Sequence[Array], at: int, outputs: list[int]) -> bool:
        """Whether an output has a slope in that operand. A mask's jumps are none."""
        below = replace(self, levels=self.levels[:-1])
        moved, x = list(operands[: below._count]), operands[at]
        size = np.abs(x) + np.abs(x).mean(where=np.isfinite(x)) if x.any() else 1.0
        step = 2**-10 * size * np.random.default_rng(0).uniform(1, 2, x.shape)
        points = []
        for multiple in (1, 2, 3, 4):
            moved[at] = np.asarray(x + multiple * step, x.dtype)
            found = below._drawing_from(start, moved).outputs
            points.append(np.concatenate([found[each].ravel() for each in outputs]))
            if points[-1].shape != points[0].shape:
                return False
            if multiple == 2 and np.array_equal(points[0], points[1]):
                return False
        changes = np.diff(points, axis=0)
        is_steady = np.ptp(changes, axis=0) < 0.1 * abs(changes[0])
        rounding = 16 * np.finfo(changes.dtype).eps * abs(points[0])
        return bool((is_steady & (abs(changes[0]) > rounding)).any())

    def _cut_from(self, at: int) -> ValueError:
        label = self.call.labels[at] if at < len(self.call.labels) else "dy"
        cut = (
            f"changes with {label}, but {self.call.framework.NAME}'s graph does not tie it to that"
        )
        if len(self.levels) > 1:
            return ValueError(
                f"{self._not_differentiable}: its result {cut}, as when it uses NumPy, or an "
                "intermediate value that the forward saved"
            )
        return CutGraphError(
            f"an output of {self.call.name} {cut}, as after .detach(), .data, no_grad, NumPy or "
            "mark_non_differentiable; if that is meant, use pg.stop_gradient on one of the two"
        )

    def _rule(
        self,
        dys: Sequence[Tensor | None],
        results: Sequence[Tensor],
        *inputs: Tensor,
        wanted: Sequence[bool],
    ) -> list[Gradient]:
        operands, earlier = inputs[: self._count], inputs[self._count :] or map(detach, results)
        chosen = tuple(at for at, x in enumerate(operands) if wanted[at] and x.dtype.kind == "f")
        seeds = {at: dy for at, dy in enumerate(dys) if dy is not None}
        gradient = replace(self, levels=(*self.levels, Level(self._count, chosen, tuple(seeds))))
        found = gradient(*operands, *seeds.values(), *earlier) if chosen else ()
        return [*map(dict(zip(chosen, found, strict=True)).get, range(len(inputs)))]

    def _tangents(
        self, tangents: Sequence[Tensor | None], results: tuple[Tensor, ...], *inputs: Tensor
    ) -> Sequence[Tensor | None]:
        """The transpose of the backward, which the dot-product test shows to be all of it."""
        gradients: list[Any] = []

        def rule(*arguments: Any, **named: Any) -> list[Gradient]:
            gradients[:] = self._rule(*arguments, **named)
            return gradients

        step = Step(replace(self._op(), rule=rule), results, inputs, {})
        dys = {x._serial: linearity.probe_like(x) * linearity.FACTOR for x in step.differentiable()}
        found = transposed(step, tangents, [*dys.values()])
        ours, our_terms = _dot(found, [dys.get(each._serial) for each in results])
        theirs, their_terms = _dot(tangents, gradients)
        floor = 1e-6 * _dot(tangents, tangents)[1] * abs(linearity.FACTOR)
        if abs(ours - theirs) > _ROUNDING * (our_terms + their_terms) + floor:
            raise ValueError(
                f"jvp needs the backward of {self.call.name} to be a linear function of dy that "
                f"{self.call.framework.NAME} can differentiate, so that it can be transposed"
            )
        return found


def _on_host(arrays: Sequence[Array]) -> list[Array]:
    return [devices.moved(each, devices.CPU) for each in arrays]


def _like(operands: Sequence[Array], results: Sequence[Array]) -> list[Array]:
    """Copies that tensors can hold, on the operands' device."""
    device = devices.of(operands[0]) if operands else devices.CPU
    copies = (np.array(each, dtypes.for_array(each.dtype), order="C") for each in results)
    return [devices.moved(each, device) for each in copies]


def _largest(array: Array) -> float:
    return float(np.abs(array).max(initial=0, where=np.isfinite(array)))


def _are_alike(found: Sequence[Array], earlier: Sequence[Array], inputs: Sequence[Array]) -> bool:
    """But for rounding: a framework may fuse ops otherwise when it differentiates."""
    if [each.shape for each in found] != [each.shape for each in earlier]:
        return False
    pairs = [(a, b) for a, b in zip(found, earlier, strict=True) if a.dtype.kind == "f"]
    for a, b in (pair for pair in pairs if not np.array_equal(*pair)):
        terms = max((_largest(each) for each in inputs if each.dtype.kind == "f"), default=0)
        rounding = 1e3 * max(np.finfo(a.dtype).eps, np.finfo(b.dtype).eps) * terms
        if not np.allclose(a, b, 0, 10 * _ROUNDING * _largest(b) + rounding, equal_nan=True):
            return False
    return True


@np.errstate(all="ignore")
def _dot(a: Sequence[Tensor | None], b: Sequence[Tensor | None]) -> tuple[float, float]:
    """The dot product of two lists of tensors, and the norm of its terms."""
    pairs = [
        (x._array, y._array) for x, y in zip(a, b, strict=True) if not (x is None or y is None)
    ]
    terms = [np.multiply(*_on_host(pair), dtype=FLOAT64) for pair in pairs]
    return sum(each.sum() for each in terms), sum(np.square(each).sum() for each in terms) ** 0.5
