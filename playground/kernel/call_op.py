"""A call of a kernel as one op. Its rules chain those of its sections, or use hand-written ones."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np

from playground.compiler.ir.interface import dtype_of
from playground.compiler.ir.types import FLOAT
from playground.eager import devices
from playground.eager.dtypes import Array
from playground.eager.op import Op, Surrogate
from playground.eager.tensor import Tensor, wrap
from playground.kernel import arguments, joint_gradient, run_ops, sharing, written
from playground.kernel.run_ops import Sparse, added, chosen, dense, sparse
from playground.kernel.running import Launch
from playground.kernel.runs import Run
from playground.ops.creation import ones, zeros
from playground.ops.shapes import broadcast_to


def as_op(launch: Launch) -> Callable[..., Any]:
    """It takes the inputs, and gives a tensor; or for several outputs, a tuple."""
    several = len(launch.bound.outputs) > 1

    def listed(value: Any) -> Any:
        return value if several else (value,)

    def rule(dy: Any, result: Any, *inputs: Tensor, wanted: Sequence[bool]) -> list[Tensor | None]:
        found = Rules(launch, inputs, listed(result)).vjp(sparse(listed(dy)), chosen(wanted))
        return dense(found, len(inputs))

    def tangent(
        tangents: Sequence[Tensor | None], result: Any, *inputs: Tensor, is_derived: bool = False
    ) -> Any:
        rules = Rules(launch, inputs, listed(result))
        found = (rules.derived_jvp if is_derived else rules.jvp)(sparse(tangents))
        return dense(found, len(result)) if several else found.get(0)

    note = launch.definition.stop_note
    op = Op(
        "kernel",
        launch.forward if several else _only_output(launch),
        rule,
        selective=True,
        has_several=several,
        tangent=tangent,
        surrogate=Surrogate(note, functools.partial(tangent, is_derived=True)) if note else None,
    )
    return op.several if several else op


def _only_output(launch: Launch) -> Callable[..., Array]:
    if launch.definition.needs_batch_index:
        return lambda *inputs: launch.forward(*inputs)[0]
    (section,) = launch.sections.values()
    return section.run.output  # which spares a small call a step


class Rules:
    """The derivatives of one call. Inputs and outputs go by their positions in the signature.

    An output that was not kept is None. It is computed again only if some code may read it.
    """

    def __init__(
        self, launch: Launch, inputs: Sequence[Tensor], outputs: Sequence[Tensor | None]
    ) -> None:
        self._launch, self._outputs = launch, outputs
        self._definition, self._names = launch.definition, launch.definition.signature.inputs
        self._given = (*inputs, *map(wrap, launch.hidden(inputs[0]._array)))
        self._floats = [at for at, each in enumerate(launch.bound.outputs) if each.type == FLOAT]
        self._written = {self._names.index(name) for name in launch.definition.texts.gradients}

    def vjp(self, dys: Sparse, wanted: Collection[int]) -> Sparse:
        found = self._derived_vjp(dys, [at for at in wanted if at not in self._written])
        for positions, run in self._written_runs(wanted):
            full = [dys[at] if at in dys else self._like_output(zeros, at) for at in self._floats]
            operands = self._written_operands(run, full)
            parts = run_ops.results(
                run, operands, "kernel_gradient", written.refuse_differentiating
            )
            for at, part in zip(positions, parts, strict=True):
                extra = part.ndim - self._given[at].ndim
                found[at] = _batch_total(part, axes=tuple(range(extra))) if extra else part
        return found

    def jvp(self, tangents: Sparse) -> Sparse:
        """Through a hand-written gradient it is that one's transpose, so the two modes agree."""
        found = self.derived_jvp({at: x for at, x in tangents.items() if at not in self._written})
        first = len(self._given)
        upstream = range(first, first + len(self._floats))
        for positions, run in self._written_runs(tangents):
            written.refuse_transposing(run.unit)
            dys = [self._like_output(ones, at) for at in self._floats]
            own = sparse([tangents.get(at) for at in positions])
            if not run.unit.interface.adds_to:
                own[0] = broadcast_to(own[0], run.batch + run.unit.interface.output_shape)
            by_dy = run_ops.vjp(run, self._written_operands(run, dys), own, upstream)
            found = added(found, {self._floats[at - first]: x for at, x in by_dy.items()})
        return found

    def derived_jvp(self, tangents: Sparse) -> Sparse:
        found: dict[int, Tensor] = {}
        for (at, run, earlier), _ in self._launch.reached(tangents):
            moved = {n: found[each] for n, each in earlier.items() if each in found}
            found[at] = run_ops.jvp(run, self._operands(earlier), {**tangents, **moved})[0]
        return found

    def _derived_vjp(self, dys: Sparse, wanted: Sequence[int]) -> dict[int, Tensor]:
        launch, arrays = self._launch, [each._array for each in self._given]
        if joint := launch.joint_vjp(dys, wanted):
            dtype = arguments.float_dtype(launch.bound.inputs, arrays)
            if sharing.runs_together(joint, launch.bound.batch, dtype, devices.of(arrays[0])):
                return self._joint_vjp(joint, dys)
        return self._vjp_by_sections(dys, wanted)

    def _joint_vjp(self, joint: sharing.JointUnit, dys: Sparse) -> dict[int, Tensor]:
        launch, names = self._launch, self._definition.signature.outputs
        wanted = [*map(self._names.index, joint.wanted)]
        seeded = [*map(names.index, joint.with_upstream)]
        first, end = len(self._given), len(self._given) + len(names)
        read = [first + names.index(e.name) for e in joint.interface.inputs if e.name in names]

        def forward(*arrays: Array) -> list[Array]:
            operands = (*arrays[:first], *(arrays[at] for at in read), *arrays[end:])
            found = sharing.results(joint, operands, launch.uniforms, launch.bound.batch)
            # A traced function may run it again under other options.
            return found or [each._array for each in by_sections(*map(wrap, arrays))]

        def by_sections(*given: Tensor) -> list[Tensor]:
            rules = Rules(launch, given[: len(self._names)], given[first:end])
            found = rules._vjp_by_sections(dict(zip(seeded, given[end:], strict=True)), wanted)
            return [found[at] for at in wanted]

        op = joint_gradient.like(by_sections, forward, self._definition.stop_note)
        outputs = map(self._output, range(len(names)))
        found = op.several(*self._given, *outputs, *(dys[at] for at in seeded))
        return dict(zip(wanted, found, strict=True))

    def _vjp_by_sections(self, dys: Sparse, wanted: Sequence[int]) -> dict[int, Tensor]:
        found: dict[int, Tensor] = {}
        for (at, run, earlier), own in reversed(self._launch.reached(wanted)):
            if at in dys:
                parts = run_ops.vjp(
                    run, self._operands(earlier), {0: dys[at]}, own, self._outputs[at]
                )
                found = added(found, {n: x for n, x in parts.items() if n not in earlier})
                dys = added(dys, {earlier[n]: x for n, x in parts.items() if n in earlier})
        return found

    def _operands(self, earlier: dict[int, int]) -> tuple[Tensor, ...]:
        return (*self._given, *map(self._output, earlier.values()))

    def _written_operands(self, run: Run, dys: Sequence[Tensor]) -> list[Tensor]:
        operands = [*self._given, *dys]
        for at, kept in enumerate(self._outputs):
            is_unneeded = kept is None and len(operands) in run.unread
            operands.append(self._like_output(zeros, at) if is_unneeded else self._output(at))
        return operands

    def _output(self, at: int) -> Tensor:
        if (kept := self._outputs[at]) is not None:
            return kept
        again = as_op(self._launch)(*self._given[: len(self._names)])
        self._outputs = again if isinstance(again, tuple) else (again,)
        return self._output(at)

    def _like_output(self, fill: Callable[..., Tensor], at: int) -> Tensor:
        bound, arrays = self._launch.bound, [each._array for each in self._given]
        dtype = dtype_of(bound.outputs[at].type, arguments.float_dtype(bound.inputs, arrays))
        return fill(
            bound.batch + bound.outputs[at].shape, dtype=dtype, device=devices.of(arrays[0])
        )

    def _written_runs(self, needed: Collection[int]) -> list[tuple[list[int], Run]]:
        """Those that cover any of these inputs, each with all that it covers."""
        sections = self._definition.texts.sections
        covered = ([*map(self._names.index, each.inputs)] for each in sections)
        return [
            (positions, self._launch.written(self._names[positions[0]]))
            for positions in covered
            if any(at in needed for at in positions)
        ]


def _summed(gradient: Array, axes: tuple[int, ...]) -> Array:
    total: Array = devices.namespace(gradient).asarray(
        gradient.sum(axes, np.float64), gradient.dtype
    )
    return total


# Of a gather's gradient for an input that the batch shares.
_batch_total = Op("kernel_total", _summed, lambda dy, _, x, axes: [broadcast_to(dy, x.shape)])
