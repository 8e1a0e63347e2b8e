"""The reverse sweep over recorded steps."""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.eager.dtypes import FLOAT64
from playground.eager.op import Op
from playground.eager.recording import Rule, Step
from playground.eager.tensor import Tensor, as_tensor, from_data
from playground.ops.broadcasting import unbroadcast
from playground.ops.conversion import astype, recast
from playground.ops.shapes import broadcasts_to
from playground.ops.summation import LONGEST_PLAIN_SUM


class Swept(NamedTuple):
    """Tensors go by their serial numbers."""

    gradients: dict[int, Tensor]  # of the sources that the targets depend on
    constants: set[int]  # what else the steps on the way used


class _Sums(dict[int, Tensor]):
    """Gradients so far. That of a tensor with many uses is added up in blocks, lest it drift."""

    def __init__(self) -> None:
        self._additions: dict[int, int] = {}
        self.blocks: dict[int, Tensor] = {}  # the sum of the full ones, in float64

    def add(self, serial: int, term: Tensor) -> None:
        if serial not in self:
            self[serial] = term
            return
        self._additions[serial] = additions = self._additions.get(serial, 0) + 1
        if additions % LONGEST_PLAIN_SUM:
            self[serial] = self[serial] + term
        else:
            block = recast(self[serial], dtype=FLOAT64)
            self.blocks[serial] = self.blocks[serial] + block if serial in self.blocks else block
            self[serial] = term

    def total(self, serial: int, *, is_kept: bool) -> Tensor | None:
        """Once all of its terms have been added."""
        if serial in self.blocks:
            self.finish(serial)
        return self.get(serial) if is_kept else self.pop(serial, None)

    def finish(self, serial: int) -> None:
        rest = self[serial]
        total = self.blocks.pop(serial) + recast(rest, dtype=FLOAT64)
        self[serial] = recast(total, dtype=rest.dtype)


def sweep(
    steps: list[Step],
    seeds: Iterable[tuple[Tensor, Tensor]],
    sources: Collection[int],
    rule_for: Callable[[Op], Rule],
) -> Swept:
    """Takes each target's own gradient back to the sources. Empties `steps`, to free them early."""
    needed = _keep_dependent(steps, sources)
    gradients = _Sums()
    constants = set()
    for target, seed in seeds:
        serial = target._serial
        gradients.add(serial, seed)
        if serial not in needed:
            constants.add(serial)

    dy: Tensor | tuple[Tensor | None, ...] | None
    result: Tensor | tuple[Tensor, ...]
    while steps:
        op, results, inputs, attributes = step = steps.pop()
        if op.has_several:
            result = results
            dy = tuple(gradients.total(x._serial, is_kept=x._serial in sources) for x in results)
            if all(each is None for each in dy):
                continue
        else:
            (result,) = results
            dy = gradients.total(result._serial, is_kept=result._serial in sources)
            if dy is None:
                continue
        if op.selective:
            attributes = {**attributes, "wanted": tuple(x._serial in needed for x in inputs)}
        entries = rule_for(op)(dy, result, *inputs, **attributes)
        if type(entries) is not list or len(entries) != len(inputs):
            entries = one_each(entries, len(inputs), op.name, "inputs")
        for position, input_ in enumerate(inputs):
            serial = input_._serial
            if serial not in needed:
                constants.add(serial)
                continue
            entry = entries[position]
            gradient = entry() if callable(entry) else entry
            if gradient is None:
                continue
            like = input_._array
            if not (
                type(gradient) is Tensor
                and gradient._array.shape == like.shape
                and gradient._array.dtype is like.dtype
            ):
                gradient = _fitted(gradient, step, position)
            gradients.add(serial, gradient)
    for serial in [*gradients.blocks]:
        gradients.finish(serial)
    return Swept(gradients, constants)


def _keep_dependent(steps: list[Step], sources: Collection[int]) -> set[int]:
    """Only what depends on a source needs a gradient. Other rules must not run: some raise."""
    needed = set(sources)
    kept = []
    for step in steps:
        for each in step.inputs:
            if each._serial in needed:
                if step.op.has_several:
                    needed.update(result._serial for result in step.differentiable())
                else:
                    needed.add(step.results[0]._serial)
                kept.append(step)
                break
    steps[:] = kept
    return needed


def one_each(returned: Any, count: int, name: str, things: str) -> Sequence[Any]:
    """What a rule returned, as a gradient for each input. A single one needs no list."""
    if returned is None:
        raise TypeError(f"the gradient rule of {name} returned nothing; [None] stands for zero")
    gradients = returned if isinstance(returned, list | tuple) else [returned]
    if len(gradients) != count:
        which = f": input {len(gradients)} has none" if len(gradients) < count else ""
        raise ValueError(
            f"the gradient rule of {name} must return one gradient for each of its {count} "
            f"{things}, but returned {len(gradients)}{which}"
        )
    return gradients


def checked(gradient: Any, input_: Tensor, broadcast: Tensor | None, place: str) -> Tensor:
    """A tensor with the input's shape, or with that of the result that it was `broadcast` to."""
    if not isinstance(gradient, Tensor):
        try:
            gradient = from_data(gradient, np.float64, input_.device)
        except (TypeError, ValueError) as error:
            raise TypeError(f"the gradient for {place} is not a tensor: {error}") from None
    result = as_tensor(gradient)
    is_unsummed = (
        broadcast is not None
        and result.shape == broadcast.shape
        and broadcasts_to(input_.shape, result.shape)
    )
    if result.shape != input_.shape and not is_unsummed:
        raise ValueError(
            f"the gradient for {place} has shape {result.shape}, but that has shape {input_.shape}"
        )
    return result


def _fitted(gradient: Any, step: Step, position: int) -> Tensor:
    input_, broadcast = step.inputs[position], step.results[0] if step.op.broadcasts else None
    result = checked(gradient, input_, broadcast, f"input {position} of {step.op.name}")
    return astype(unbroadcast(result, input_.shape), input_.dtype)
