"""The reverse sweep over recorded steps."""

from collections.abc import Iterable, Sequence

from playground.eager.recording import Step
from playground.eager.tensor import Tensor
from playground.ops.creation import astype, zeros_like
from playground.ops.reductions import unbroadcast


def sweep(
    steps: Sequence[Step], seeds: Iterable[tuple[Tensor, Tensor]], sources: Sequence[Tensor]
) -> list[Tensor]:
    """The gradient for each source, given each target with its own gradient."""
    wanted = {source._serial for source in sources}
    # Only what depends on a source needs a gradient. Other rules must not run: some would raise.
    needed = set(wanted)
    for step in steps:
        if any(each._serial in needed for each in step.inputs):
            needed.add(step.result._serial)

    gradients: dict[int, Tensor] = {}

    def accumulate(tensor: Tensor, gradient: Tensor) -> None:
        gradient = astype(unbroadcast(gradient, tensor.shape), tensor.dtype)
        earlier = gradients.get(tensor._serial)
        gradients[tensor._serial] = gradient if earlier is None else earlier + gradient

    for target, seed in seeds:
        accumulate(target, seed)
    for step in reversed(steps):
        serial = step.result._serial
        dy = gradients.get(serial) if serial in wanted else gradients.pop(serial, None)
        if dy is None or not any(each._serial in needed for each in step.inputs):
            continue
        by_input = step.rule(dy, step.result, *step.inputs, **step.attributes)
        for input_, entry in zip(step.inputs, by_input, strict=True):
            if input_._serial in needed:
                gradient = entry() if callable(entry) else entry
                if gradient is not None:
                    accumulate(input_, gradient)
    return [gradients[s._serial] if s._serial in gradients else zeros_like(s) for s in sources]
