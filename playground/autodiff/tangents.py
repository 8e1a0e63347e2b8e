"""The tangents of one step's results. An op needs no forward rule: its reverse rule gives one."""

import functools
from collections.abc import Sequence

from playground.autodiff.registry import own_rule
from playground.autodiff.sweep import sweep
from playground.autodiff.tape import Tape
from playground.eager.recording import ForwardRule, Step
from playground.eager.tensor import Tensor, as_tensor
from playground.ops.arithmetic import add
from playground.ops.conversion import astype
from playground.ops.creation import ones_like
from playground.ops.shapes import broadcast_to

Tangents = Sequence[Tensor | None]  # None is zero


def result_tangents(step: Step, tangents: Tangents) -> Tangents:
    """From those of the step's inputs, of which at least one is a tensor."""
    if step.op.tangent:
        return by_forward_rule(step.op.tangent, step, tangents)
    if step.op.is_linear or step.op.is_elementwise:
        terms = [_term(step, at, each) for at, each in enumerate(tangents) if each is not None]
        nonzero = [each for each in terms if each is not None]
        return [_like(step.results[0], functools.reduce(add, nonzero) if nonzero else None)]
    return transposed(step, tangents, [as_tensor(ones_like(x)) for x in step.differentiable()])


def by_forward_rule(rule: ForwardRule, step: Step, tangents: Tangents) -> Tangents:
    op, results, inputs, attributes = step
    found = rule(tuple(tangents), results if op.has_several else results[0], *inputs, **attributes)
    return [
        _like(*pair) for pair in zip(results, found if op.has_several else [found], strict=True)
    ]


def transposed(step: Step, tangents: Tangents, dys: Sequence[Tensor]) -> Tangents:
    """A gradient is `Jᵀ @ dy`, so its own gradient by dy, seeded with a tangent, is `J @ tangent`.

    `dys` go with the float results. Their values do not matter, but must not be zeros: a rule may
    skip its work for those.
    """
    pairs = zip(step.inputs, tangents, strict=True)
    moving = {input_._serial: tangent for input_, tangent in pairs if tangent is not None}
    seeded = [*zip(step.differentiable(), dys, strict=True)]
    with Tape() as tape:
        tape.watch(dys)
        gradients = sweep([step], seeded, moving, own_rule).gradients
    seeds = [(gradients[at], tangent) for at, tangent in moving.items() if at in gradients]
    by_dy = sweep(tape._steps, seeds, {each._serial for each in dys}, own_rule).gradients
    by_result = {result._serial: by_dy.get(dy._serial) for result, dy in seeded}
    return [by_result.get(each._serial) for each in step.results]


def _term(step: Step, position: int, tangent: Tensor) -> Tensor | None:
    """What one input adds, for the ops whose transposed rule is known without running the rule."""
    op, (result,), inputs, attributes = step
    if op.is_linear:
        return op(*inputs[:position], tangent, *inputs[position + 1 :], **attributes)
    # A diagonal Jacobian is its own transpose.
    entry = own_rule(op)(tangent, result, *inputs, **attributes)[position]
    return entry() if callable(entry) else entry


def _like(result: Tensor, tangent: Tensor | None) -> Tensor | None:
    if tangent is None:
        return None
    if tangent.dtype != result.dtype:
        tangent = astype(tangent, result.dtype)
    return (
        as_tensor(tangent) if tangent.shape == result.shape else broadcast_to(tangent, result.shape)
    )
