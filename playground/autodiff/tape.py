"""Records the ops that depend on watched tensors."""

import sys
from typing import Any, Self

from playground.autodiff import nesting
from playground.autodiff.sweep import sweep
from playground.eager import dtypes, recording
from playground.eager.tensor import Tensor, TensorLike, serial_numbers
from playground.ops.creation import ones_like, tensor


class Tape:
    """Records, in a `with` block, the ops on the tensors that it watches, for `gradient`.

    Unless it is persistent, it gives one gradient and then frees what it recorded.
    """

    def __init__(self, persistent: bool = False) -> None:
        self._persistent = persistent
        self._steps: list[recording.Step] = []
        self._tracked: set[int] = set()
        self._used_untracked: set[int] = set()
        self._serials: range | None = None  # of the tensors made while it recorded
        self._used_up = False

    def __enter__(self) -> Self:
        if self._serials is not None:
            raise RuntimeError("a tape records one `with` block; make a new Tape for another")
        self._serials = range(next(serial_numbers), sys.maxsize)
        recording.current.recorders.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        assert self._serials is not None
        recording.current.recorders.remove(self)
        self._serials = range(self._serials.start, next(serial_numbers))
        self._used_untracked.clear()

    def watch(self, sources: Any) -> None:
        """Record the ops that use this tensor, or those in a list, tuple or dict, from now on."""
        if self not in recording.current.recorders:
            raise RuntimeError("call watch inside the tape's `with` block, before using the tensor")
        serials = {_float_tensor(each)._serial for each in nesting.leaves(sources)}
        if serials & self._used_untracked:
            raise RuntimeError("this tensor has been used already; watch it before its first use")
        self._tracked |= serials

    def gradient(
        self, target: Tensor, sources: Any, output_gradients: "TensorLike | None" = None
    ) -> Any:
        """The gradient of `sum(target * output_gradients)`, nested like `sources`.

        `output_gradients` defaults to ones. A source that the target does not depend on gets zeros.
        """
        if self._used_up:
            raise RuntimeError(
                "this tape has given its gradient; use Tape(persistent=True) for more"
            )
        flat = [_float_tensor(each) for each in nesting.leaves(sources)]
        if not all(map(self._tracks, flat)):
            raise ValueError("a source is not watched; call tape.watch(x) before computing with x")
        seed = _seed(_float_tensor(target, "target"), output_gradients)
        is_seen = self._tracks(target) or target._serial in (self._serials or ())
        if target._is_computed and not is_seen:
            raise ValueError("the target was computed outside the tape's `with` block")

        steps = list(self._steps)
        if not self._persistent:
            self._steps, self._tracked, self._used_up = [], set(), True
        gradients = iter(sweep(steps, [(target, seed)], flat))
        return nesting.map_leaves(lambda _: next(gradients), sources)

    def _tracks(self, tensor: Tensor) -> bool:
        return tensor._serial in self._tracked

    def _record(self, step: recording.Step) -> None:
        untracked = [each._serial for each in step.inputs if not self._tracks(each)]
        self._used_untracked.update(untracked)
        if dtypes.is_float(step.result.dtype) and len(untracked) < len(step.inputs):
            self._steps.append(step)
            self._tracked.add(step.result._serial)


def _float_tensor(value: object, role: str = "source") -> Tensor:
    if not isinstance(value, Tensor):
        raise TypeError(f"a gradient's {role} must be a Tensor, but got {type(value).__name__}")
    if not dtypes.is_float(value.dtype):
        raise TypeError(
            f"a gradient's {role} must be a float tensor: integer and bool tensors have no "
            f"gradient, and this one is {value.dtype}"
        )
    return value


def _seed(target: Tensor, dy: "TensorLike | None") -> Tensor:
    if dy is None:
        return ones_like(target)
    seed = tensor(dy, target.dtype)
    if seed.shape != target.shape:
        raise ValueError(f"dy has shape {seed.shape}, but the output has shape {target.shape}")
    return seed
