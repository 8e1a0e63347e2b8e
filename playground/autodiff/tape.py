"""Records the ops that depend on watched tensors."""

import sys
import warnings
from typing import Any, Self

from playground.autodiff import nesting
from playground.autodiff.registry import GradientRegistry, own_rule
from playground.autodiff.sweep import sweep
from playground.eager import dtypes, history, recording
from playground.eager.recording import NoDerivativeError, Step
from playground.eager.tensor import Tensor, as_tensor
from playground.eager.variable import ASSIGN, READ, Variable
from playground.ops.conversion import tensor
from playground.ops.creation import ones_like, zeros_like


class Tape:
    """Records, in its `with` blocks, the ops on Variables and on the tensors that it watches.

    Unless it is persistent, it gives one gradient and then frees what it recorded. With a
    `registry`, it uses that registry's rules and no others.
    """

    def __init__(self, persistent: bool = False, registry: GradientRegistry | None = None) -> None:
        if not isinstance(registry, GradientRegistry | None):
            raise TypeError(f"registry must be a GradientRegistry, but got {registry!r}")
        self._persistent = persistent
        self._rule_for = own_rule if registry is None else registry._rule_for
        self._steps: list[Step] = []
        # Tensors go by their serial numbers.
        self._tracked: set[int] = set()
        self._used_untracked: set[int] = set()
        self._assignments: dict[int, Tensor] = {}  # the latest to each Variable
        self._blocks: list[range] = []
        self._is_open = self._used_up = False

    def __enter__(self) -> Self:
        self._refuse_if_used_up()
        if self._is_open:
            raise RuntimeError("this tape is recording already; make a new Tape to nest in it")
        self._is_open = True
        self._blocks.append(range(next(history.serial_numbers), sys.maxsize))
        recording.current.recorders.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        recording.current.recorders.remove(self)
        self._blocks[-1] = range(self._blocks[-1].start, next(history.serial_numbers))
        self._is_open = False

    def watch(self, sources: Any) -> None:
        """Record the ops that use this tensor, or those in a list, tuple or dict, from now on."""
        if self not in recording.current.recorders:
            raise RuntimeError("call watch inside the tape's `with` block, before using the tensor")
        serials = {_source(each)._serial for each in nesting.leaves(sources)} - self._tracked
        if serials & self._used_untracked:
            raise RuntimeError("this tensor has been used already; watch it before its first use")
        self._tracked |= serials

    def gradient(self, target: Any, sources: Any, output_gradients: Any = None) -> Any:
        """The gradient of `sum(target * output_gradients)`, nested like `sources`.

        `output_gradients` defaults to ones. The gradients of several targets, in a list, tuple or
        dict, are summed. A source that the target does not depend on gets zeros.
        """
        self._refuse_if_used_up()
        flat = [_source(each) for each in nesting.leaves(sources)]
        if not all(isinstance(each, Variable) or each._serial in self._tracked for each in flat):
            raise ValueError("a source is not watched; call tape.watch(x) before computing with x")
        pairs = nesting.paired(target, output_gradients, "output_gradients", "the target")
        seeds = [_seeded(self._target(each), dy) for each, dy in pairs]

        steps = list(self._steps)
        if not self._persistent:
            self._used_up = True
            for held in (self._steps, self._tracked, self._used_untracked, self._assignments):
                held.clear()
        since = {x._serial: x._assigned_at if isinstance(x, Variable) else x._serial for x in flat}
        try:
            gradients, constants = sweep(steps, seeds, since, self._rule_for)
        except NoDerivativeError as error:
            raise ValueError(str(error)) from None
        if history.descends(constants, since):
            warnings.warn(_MISSED, stacklevel=2)
        found = (gradients[x._serial] if x._serial in gradients else zeros_like(x) for x in flat)
        return nesting.map_leaves(lambda _: next(found), sources)

    def _refuse_if_used_up(self) -> None:
        if self._used_up:
            raise RuntimeError(
                "this tape has given its gradient; use Tape(persistent=True) for more"
            )

    def _target(self, value: object) -> Tensor:
        target = _float_tensor(value, "target")
        serial = target._serial
        if serial in self._assignments:
            raise ValueError("the target is a Variable that was assigned; use the assigned tensor")
        is_seen = serial in self._tracked or any(serial in block for block in self._blocks)
        if target._is_computed and not is_seen:
            raise ValueError("the target was computed outside the tape's `with` block")
        return target

    def _record(self, step: Step) -> None:
        if self._used_up:
            return
        op, tracked = step.op, self._tracked
        if op is READ or op is ASSIGN:
            step = self._with_variable(step)
        if op.rule is None:
            return
        result = step.results[0]
        if result._array.dtype.kind != "f" and not step.differentiable():
            return
        is_tracked = False
        for each in step.inputs:
            if each._serial in tracked:
                is_tracked = True
            else:
                self._used_untracked.add(each._serial)
        if is_tracked:
            self._steps.append(step)
            if op.has_several:
                tracked.update(each._serial for each in step.differentiable())
            else:
                tracked.add(result._serial)

    def _with_variable(self, step: Step) -> Step:
        """Watches a Variable that is read, and ties the read to the assignment before it."""
        if step.op is ASSIGN:
            self._assignments[step.attributes["variable"]._serial] = step.results[0]
            return step
        (variable,) = step.inputs
        self._tracked.add(variable._serial)
        if variable._serial in self._assignments:
            return step._replace(inputs=(variable, self._assignments[variable._serial]))
        return step

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        if not excused and tensor._serial in self._tracked:
            raise TypeError(
                "a tape is recording this tensor, and no gradient can flow through NumPy or math; "
                "use playground's ops (stack, for a list), or detach it on purpose with .numpy() "
                "or .item()"
            )
        return excused


_MISSED = (
    "the target uses a tensor that was computed from a source while this tape was not recording, "
    "so the gradient leaves that part out; compute it in the tape's `with` block and thread, or "
    "mark it as a constant with stop_gradient"
)


def _source(value: object) -> Tensor:
    return _float_tensor(value, "source")


def _float_tensor(value: object, role: str) -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"a gradient's {role} must be a Tensor, but got {type(value).__name__}")
    if not dtypes.is_float(value.dtype):
        raise TypeError(
            f"a gradient's {role} must be a float tensor: integer and bool tensors have no "
            f"gradient, and this one is {value.dtype}"
        )
    return value if isinstance(value, Variable) else value._snapshot()


def _seeded(target: Tensor, dy: Any) -> tuple[Tensor, Tensor]:
    seed = ones_like(target) if dy is None else tensor(dy, target.dtype, target.device)
    if seed.shape != target.shape:
        raise ValueError(f"dy has shape {seed.shape}, but the output has shape {target.shape}")
    return target, as_tensor(seed)
