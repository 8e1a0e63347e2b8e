"""A unit's run and its VJP as ops. Each one's derivatives are such ops again, to any order.

The VJP of a VJP is the JVP, for dy, and the VJP of the JVP, for the operands.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

from playground.compiler.ir.types import FLOAT
from playground.eager.op import Op, Surrogate
from playground.eager.recording import ForwardRule, Rule
from playground.eager.tensor import Tensor
from playground.kernel.runs import Run
from playground.kernel.units import CompilationUnit
from playground.ops.creation import ones, zeros
from playground.ops.shapes import broadcast_to

Sparse: TypeAlias = Mapping[int, Tensor]  # by position; what is left out is zero


def sparse(tensors: Sequence[Tensor | None]) -> dict[int, Tensor]:
    return {at: each for at, each in enumerate(tensors) if each is not None}


def dense(tensors: Sparse, count: int) -> list[Tensor | None]:
    return [tensors.get(at) for at in range(count)]


def added(first: Sparse, second: Sparse) -> dict[int, Tensor]:
    return {**first, **{at: first[at] + x if at in first else x for at, x in second.items()}}


def chosen(wanted: Sequence[bool]) -> list[int]:
    return [at for at, is_wanted in enumerate(wanted) if is_wanted]


def results(
    run: Run,
    operands: Sequence[Tensor],
    name: str,
    vet: Callable[[CompilationUnit], None] = lambda _: None,
) -> tuple[Tensor, ...]:
    """`vet` is called before the unit is differentiated, and may refuse."""

    def rule(
        dys: Sequence[Tensor | None], own: Sequence[Tensor], *given: Tensor, wanted: Sequence[bool]
    ) -> list[Tensor | None]:
        vet(run.unit)
        return dense(vjp(run, given, sparse(dys), chosen(wanted), own[0]), len(given))

    def tangent(
        tangents: Sequence[Tensor | None], own: Sequence[Tensor], *given: Tensor
    ) -> list[Tensor | None]:
        vet(run.unit)
        return dense(jvp(run, given, sparse(tangents)), len(own))

    return _op(name, run, run.results, rule, tangent).several(*operands)


def jvp(run: Run, operands: Sequence[Tensor], tangents: Sparse) -> Sparse:
    """The tangents of its results."""
    if not (moving := _that_matter(run, [*tangents])):
        return {}
    given = (*operands, *(tangents[at] for at in moving))
    return sparse(results(run.tangent(moving), given, "kernel_tangent"))


def vjp(
    run: Run,
    operands: Sequence[Tensor],
    dys: Sparse,
    wanted: Sequence[int],
    output: Tensor | None = None,
) -> Sparse:
    """The gradients of the wanted operands. With its `output`, that need not be computed again."""
    if not (dys and (wanted := _that_matter(run, wanted))):
        return {}
    interface = run.unit.interface
    if not interface.adds_to:
        return _gradients(run.as_function(), wanted, operands, dys[0], output)
    like, targets = next(iter(dys.values())), map(interface.input, interface.adds_to)
    cotangents = [
        dys[at] if at in dys else _filled(zeros, run.batch * each.batched + each.shape, like)
        for at, each in enumerate(targets)
    ]
    # A view, which only a program of stages has to fill in.
    dy = broadcast_to(_filled(ones, (), like), run.batch + interface.output_shape)
    return _gradients(run.as_function(), wanted, (*operands, *cotangents), dy, None)


def _gradients(
    run: Run,
    positions: Sequence[int],
    operands: Sequence[Tensor],
    dy: Tensor,
    output: Tensor | None,
) -> Sparse:
    """`output` only saves work: all that it depends on is differentiated through the operands."""
    count = len(operands)

    def rule(
        dys: Sequence[Tensor | None], _: object, *given: Tensor, wanted: Sequence[bool]
    ) -> list[Tensor | None]:
        tangents = {positions[at]: each for at, each in sparse(dys).items()}
        for_dy = jvp(run, given[:count], tangents)[0] if wanted[count] else None
        found = second(given, tangents, chosen(wanted[:count]), for_dy)
        return [*dense(found, count), for_dy, *[None] * (output is not None)]

    def tangent(
        tangents: Sequence[Tensor | None], _: object, *given: Tensor
    ) -> list[Tensor | None]:
        by_dy = vjp(
            run, given[:count], sparse(tangents[count : count + 1]), positions, *given[count + 1 :]
        )
        # Second derivatives are symmetric, so this is the JVP of the gradient too.
        found = added(by_dy, second(given, sparse(tangents[:count]), positions, None))
        return [found.get(at) for at in positions]

    def second(
        given: Sequence[Tensor], tangents: Sparse, wanted: Sequence[int], own: Tensor | None
    ) -> Sparse:
        if not (moving := _that_matter(run, [*tangents])):
            return {}
        extended = (*given[:count], *(tangents[at] for at in moving))
        return vjp(run.tangent(moving), extended, {0: given[count]}, wanted, own)

    op = _op("kernel_gradient", run, functools.partial(run.gradients, positions), rule, tangent)
    found = op.several(*operands, dy, *([] if output is None else [output]))
    return dict(zip(positions, found, strict=True))


def _op(
    name: str, run: Run, forward: Callable[..., object], rule: Rule, tangent: ForwardRule
) -> Op:
    return Op(
        name,
        forward,
        rule,
        selective=True,
        has_several=True,
        tangent=tangent,
        surrogate=Surrogate(run.stop_note, tangent) if run.stop_note else None,
    )


def _that_matter(run: Run, positions: Sequence[int]) -> list[int]:
    inputs = run.unit.interface.inputs
    return sorted(at for at in positions if at not in run.unread and inputs[at].type == FLOAT)


def _filled(fill: Callable[..., Tensor], shape: tuple[int, ...], like: Tensor) -> Tensor:
    return fill(shape, dtype=like.dtype, device=like.device)
