"""Refuses a function that has another framework's gradient rule, which a tape would never run.

`torch.autograd.Function.apply` hands whatever it is given to `forward`. Given a Tensor, `forward`
is recorded as our own ops, and the gradient is right whatever `backward` says. `forward` may use no
op at all, so only the call itself gives that away: a profile hook watches for it.
"""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from types import FrameType
from typing import Any

from playground.autodiff import custom, nesting
from playground.autodiff.checker.outputs import Outputs
from playground.autodiff.foreign.derivatives import Running
from playground.eager import recording
from playground.eager.recording import Step
from playground.eager.tensor import Tensor

# The modules through which a function with a rule of its own is called.
_RULES = {
    "torch.autograd.function": "a torch.autograd.Function",
    "torch.utils.hooks": "a torch module with a backward hook",
    "torch._library.custom_ops": "a torch.library op",
    "torch._ops": "a torch.library op",
    "jax._src.custom_derivatives": "a jax.custom_vjp or custom_jvp",
    "autograd.tracer": "an autograd primitive",
    "tensorflow.python.ops.custom_gradient": "a tf.custom_gradient",
}
_REPLAYS = "playground.tracing.function"


def call_refusing_foreign_rules(
    f: Callable[[Sequence[Tensor]], Outputs], inputs: Sequence[Tensor], checked: Sequence[Tensor]
) -> Outputs:
    """Raises TypeError if such a rule stands between the checked inputs and f's result."""
    if sys.modules.keys().isdisjoint(_RULES):
        result = f(inputs)
        if sys.modules.keys().isdisjoint(_RULES):  # f may import the framework itself
            return result
    with _watched(checked) as watch:
        result = f(inputs)
    if watch.met_a_replay:
        # A `pg.function` that was traced earlier calls no Python, unless it is inside a trace.
        # What only a trace forbids, such as a new Variable, raises RuntimeError and is no fault.
        outer = recording.current.is_tracing
        try:
            recording.current.is_tracing = True
            with recording.paused(), suppress(RuntimeError), _watched(checked):
                f(inputs)
        finally:
            recording.current.is_tracing = outer
    return result


def call_noticing_rules(f: Callable[[], Any]) -> tuple[Any, bool]:
    """f's result, and whether it called such a rule on anything."""
    watch = _Watch([], has_escaped=True)
    with _profiled(watch.notice):
        return f(), watch.rule is not None


class _Watch:
    """Follows what is computed from the checked inputs, and sees where that is passed."""

    def __init__(self, checked: Sequence[Tensor], has_escaped: bool = False) -> None:
        self._dependent = {each._serial for each in checked}
        self._has_escaped = has_escaped  # whether a dependent tensor's values have gone to NumPy
        self.rule: str | None = None
        self.met_a_replay = False

    def _record(self, step: Step) -> None:
        if any(map(self._is_dependent, step.inputs)):
            self._dependent.update(each._serial for each in step.differentiable())

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        self._has_escaped |= self._is_dependent(tensor) and not _is_under_our_rule()
        return excused

    def notice(self, frame: FrameType, event: str, _: object) -> None:
        if event != "call":
            return
        module = frame.f_globals.get("__name__")
        self.met_a_replay |= module == _REPLAYS
        if module in _RULES and not self.rule and not _is_under_our_rule():
            arguments = nesting.leaves(list(frame.f_locals.values()))
            if self._has_escaped or any(map(self._is_dependent, arguments)):
                self.rule = _RULES[module]

    def _is_dependent(self, value: object) -> bool:
        return isinstance(value, Tensor) and value._serial in self._dependent


def _is_under_our_rule() -> bool:
    """Inside `custom_grad` or `from_torch`, a rule that is run answers for whatever is called."""
    return any(isinstance(each, custom._Body | Running) for each in recording.current.recorders)


@contextmanager
def _watched(checked: Sequence[Tensor]) -> Iterator[_Watch]:
    watch = _Watch(checked)
    try:
        with recording.opened(watch), _profiled(watch.notice):
            yield watch
    except Exception:
        if not watch.rule:  # or else the framework's own complaint about a Tensor would mislead
            raise
    if watch.rule:
        raise TypeError(
            f"this function calls {watch.rule}, whose gradient rule playground does not run and so "
            "cannot check; wrap it in pg.from_torch or pg.from_jax, or call its forward and its "
            "backward from a pg.custom_grad function"
        )


@contextmanager
def _profiled(hook: Callable[[FrameType, str, Any], None]) -> Iterator[None]:
    outer: Any = sys.getprofile()
    try:
        sys.setprofile(hook)
        yield
    finally:
        sys.setprofile(outer if callable(outer) else None)
        if hasattr(outer, "enable"):  # cProfile's, before Python 3.12, is no Python function
            outer.enable()
