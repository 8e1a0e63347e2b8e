"""A function with a gradient rule of its own."""

import functools
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from playground.autodiff import linearity, nesting
from playground.autodiff.sweep import checked, one_each
from playground.autodiff.tangents import transposed
from playground.autodiff.wrapper import Wrapper
from playground.eager import dtypes, recording
from playground.eager.history import serial_numbers
from playground.eager.op import Op, opaque
from playground.eager.recording import Gradient, NoDerivativeError, Recorder, Step
from playground.eager.tensor import Tensor, as_tensor
from playground.eager.variable import READ, Variable
from playground.ops.conversion import side_by_side

UserRule = Callable[[Tensor], Any]


class CustomOp(Op):
    """One call of a `custom_grad` function. Its rule closes over the tensors of that call."""

    __slots__ = ()


def custom_grad(f: Callable[..., tuple[Tensor, UserRule]]) -> Callable[..., Tensor]:
    """Gives f a hand-written gradient. f returns `(value, rule)`; the new function, the value.

    `rule(dy)` returns a gradient for each positional argument, or None for one that is zero. With
    one argument it may return the gradient alone. Pass options by keyword. `jvp` uses the
    rule's transpose.
    """
    with_rule = _CustomGrad(f)
    if not inspect.isfunction(f):
        return with_rule
    # A function stays one, which cloudpickle can send from a notebook to another process.
    return functools.wraps(f, updated=())(lambda *args, **kwargs: with_rule(*args, **kwargs))


class _CustomGrad(Wrapper):
    def __call__(self, /, *args: Any, **kwargs: Any) -> Tensor:
        f = self.__wrapped__
        name = getattr(f, "__name__", "the function")
        # What f computes from its arguments has no gradient, except for the value that it returns.
        enter = opaque(
            f"{name}_argument",
            lambda x: x,
            f"a gradient reached a tensor from inside {name} that is not its value, which is all "
            "that its custom gradient covers; compute that tensor outside, or use stop_gradient "
            "on it",
        )
        arrays = {at: each for at, each in enumerate(args) if _is_array(each)}
        inputs = dict(zip(arrays, side_by_side([*arrays.values()]), strict=True))
        entered = [enter(inputs[at]) if at in inputs else each for at, each in enumerate(args)]
        own = {entered[at]._serial for at in inputs}
        with recording.opened(body := _Body()):
            value, rule = _value_and_rule(f(*entered, **kwargs), name)
        hidden = [each for each in body.used_for([value]) if each._serial not in own]
        rules = _Rules(name, rule, len(args), list(inputs))
        op = CustomOp(
            name, lambda value, *_: value, rules.backward, broadcasts=True, tangent=rules.forward
        )
        return op(value, *inputs.values(), *hidden)


class _Body:
    """Finds what a piece of the user's code took from outside itself."""

    def __init__(self) -> None:
        self._start = next(serial_numbers)
        self._inputs: dict[int, Sequence[Tensor]] = {}
        self._released: list[Tensor] = []
        self.variables: list[Variable] = []

    def used_for(self, results: Sequence[Tensor]) -> list[Tensor]:
        """The float tensors from outside on which these, or what went to NumPy, depend."""
        seen: dict[int, Tensor] = {}
        pending = [*results, *self._released]
        while pending:
            tensor = pending.pop()
            if tensor._serial not in seen and dtypes.is_float(tensor.dtype):
                seen[tensor._serial] = tensor
                pending += self._inputs.get(tensor._serial, ())
        return [x for serial, x in seen.items() if serial < self._start or isinstance(x, Variable)]

    def _record(self, step: Step) -> None:
        for result in step.differentiable():
            self._inputs[result._serial] = step.inputs
        if step.op is READ:
            self.variables += [each for each in step.inputs if isinstance(each, Variable)]

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        # The rule answers for the gradient here, so NumPy may be used.
        if not excused:
            self._released.append(tensor)
        return True


def _is_array(value: Any) -> bool:
    if isinstance(value, list):
        return not any(isinstance(each, Tensor) for each in nesting.leaves(value))
    return isinstance(value, Tensor | np.ndarray)


def _value_and_rule(returned: Any, name: str) -> tuple[Tensor, UserRule]:
    if not (isinstance(returned, tuple) and len(returned) == 2 and callable(returned[1])):
        raise TypeError(f"under custom_grad, {name} must return (value, rule)")
    if isinstance(returned[0], tuple):
        raise TypeError(f"under custom_grad, the value of {name} must be one tensor, not a tuple")
    return as_tensor(returned[0]), returned[1]


@dataclass(frozen=True)
class _Rules:
    """Of one call, whose op takes the value, the tensor arguments, and then the hidden ones."""

    name: str
    rule: UserRule
    count: int  # of the positional arguments
    positions: Sequence[int]  # of the tensors among them

    def backward(self, dy: Tensor, result: Tensor, _: Tensor, *inputs: Tensor) -> list[Gradient]:
        gradients, released = self._gradients(self.rule, dy, result, inputs)
        return self._entries([self._final(x, dy, *inputs, *released) for x in gradients], inputs)

    def forward(
        self, tangents: Sequence[Tensor | None], result: Tensor, value: Tensor, *inputs: Tensor
    ) -> Tensor | None:
        """The transpose of the user's rule."""
        if any(each is not None for each in tangents[1 + len(self.positions) :]):
            raise NoDerivativeError(self._uncovered)
        released: list[Tensor] = []

        def linear(dy: Tensor, *_: Tensor) -> list[Gradient]:
            with recording.paused():
                scaled = self._gradients(self.rule, dy * linearity.FACTOR, result, inputs)[0]
            follower = linearity.DyFollower(dy, _has_a_body_inside)
            followed = functools.partial(self._followed, follower)
            gradients, released[:] = self._gradients(followed, dy, result, inputs)
            follower.refuse_unless_linear(gradients, scaled)
            return self._entries(gradients, inputs)

        step = Step(
            Op(self.name, lambda: None, linear, broadcasts=True), (result,), (value, *inputs), {}
        )
        try:
            (tangent,) = transposed(step, tangents, [linearity.probe_like(result)])
        except NoDerivativeError as error:
            raise NoDerivativeError(
                f"jvp needs the gradient rule of {self.name} to be a linear function of dy, made "
                f"of ops and kernels, so that it can be transposed; but {error}"
            ) from None
        moving = [each for each in tangents if each is not None]
        return self._final(tangent, *moving, *inputs, *released)

    def _gradients(
        self, rule: UserRule, dy: Tensor, result: Tensor, inputs: Sequence[Tensor]
    ) -> tuple[list[Tensor | None], list[Tensor]]:
        """By the tensor arguments; and what the rule took from outside itself to NumPy."""
        with recording.opened(body := _Body()):
            returned = one_each(rule(dy), self.count, self.name, "positional arguments")
            gradients = [
                None
                if returned[at] is None
                else checked(returned[at], input_, result, f"argument {at} of {self.name}")
                for at, input_ in zip(self.positions, inputs, strict=False)
            ]
        if any(each._assigned_at > result._serial for each in body.variables):
            raise ValueError(
                f"the gradient rule of {self.name} reads a Variable that has been assigned since "
                "the call; pass that Variable by position"
            )
        return gradients, body.used_for([])

    def _followed(self, follower: Recorder, dy: Tensor) -> Any:
        with recording.opened(follower):
            return self.rule(dy)

    def _final(self, derivative: Tensor | None, *depends_on: Tensor) -> Tensor | None:
        """The rule may have gone through NumPy, so differentiating it could silently miss terms."""
        reason = f"{self.name} has a custom gradient, which has no gradient of its own"
        final = opaque(f"{self.name}_gradient", lambda derivative, *_: derivative, reason)
        return None if derivative is None else final(derivative, *depends_on)

    def _entries(self, gradients: Sequence[Gradient], inputs: Sequence[Tensor]) -> list[Gradient]:
        hidden = inputs[len(self.positions) :]
        return [None, *gradients, *[recording.refusal(self._uncovered)] * len(hidden)]

    @property
    def _uncovered(self) -> str:
        return (
            f"{self.name} uses a Variable or watched tensor that is not one of its positional "
            "arguments, so its custom gradient cannot cover it; pass it by position, on its own"
        )


def _has_a_body_inside(recorder: Recorder) -> bool:
    """Whether another `custom_grad` function is running, whose rule answers for what it does."""
    recorders = recording.current.recorders
    return any(isinstance(each, _Body) for each in recorders[recorders.index(recorder) :])
