"""The joint program's gradients as an op. Its own derivatives are those of the sections' VJPs."""

from collections.abc import Callable, Sequence

from playground.autodiff.forward import jvp
from playground.autodiff.tape import Tape
from playground.eager.dtypes import Array
from playground.eager.op import Op, Surrogate, identity
from playground.eager.tensor import Tensor
from playground.kernel.run_ops import chosen, dense, sparse


def like(
    by_sections: Callable[..., list[Tensor]], forward: Callable[..., list[Array]], stop_note: str
) -> Op:
    """`by_sections` computes with ops what `forward` does on arrays."""

    def rule(
        dys: Sequence[Tensor | None], _: object, *given: Tensor, wanted: Sequence[bool]
    ) -> list[Tensor | None]:
        seeds, positions, own = sparse(dys), chosen(wanted), list(given)
        for at in positions:  # two operands may be one tensor
            own[at] = identity(own[at])
        with Tape() as tape:
            tape.watch(sources := [own[at] for at in positions])
            results = by_sections(*own)
        found = tape.gradient([results[at] for at in seeds], sources, [*seeds.values()])
        return dense(dict(zip(positions, found, strict=True)), len(given))

    def tangent(tangents: Sequence[Tensor | None], _: object, *given: Tensor) -> list[Tensor]:
        return list(jvp(by_sections, given, tangents)[1])

    return Op(
        "kernel_gradient",
        forward,
        rule,
        selective=True,
        has_several=True,
        tangent=tangent,
        surrogate=Surrogate(stop_note, tangent) if stop_note else None,
    )
