"""The one hook through which a function on arrays is run, recorded and traced."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from playground.eager import devices, history, recording
from playground.eager.recording import ForwardRule, Rule, Step
from playground.eager.tensor import Tensor, as_tensor, wrap

_array_of, _serial_of = attrgetter("_array"), attrgetter("_serial")


class Surrogate(NamedTuple):
    """Says of an op that its derivative is not meant to be that of its values."""

    note: str  # where it says so, such as "stopGradient on line 4"
    tangent: ForwardRule  # the derivative that is meant, to which the checker holds the op's rule


@dataclass(frozen=True, slots=True, eq=False)
class Op:
    """A function on arrays, and the rule for its gradient. Call it on what `as_tensor` gives.

    `forward(*arrays, **attributes)` must not write to its arrays. A traced function calls it again
    on others of the same shapes and dtypes, so all that depends on values belongs in it.

    `rule(dy, result, *inputs, **attributes)` gives a `Gradient` for each input. It is written with
    ops and never looks at values, so it can itself be differentiated and traced. With no rule, the
    result is a constant to every tape.

    `tangent(tangents, result, *inputs, **attributes)` gives the result's tangent, also with ops.
    None stands for zero, in both. Without it, forward mode uses the transpose of `rule`.

    If the op `has_several` results, call it as `op.several(...)`. Then `forward` and `tangent` give
    a sequence, and `dy` and `result` are tuples. A dy is None if its result is no float, or got no
    gradient; at least one is a tensor.
    """

    name: str
    forward: Callable[..., Any]
    rule: Rule | None
    broadcasts: bool = False  # the rule may give the result's shape, which the sweep then sums
    selective: bool = False  # the rule also takes `wanted`: for each input, whether it is needed
    has_several: bool = False
    tangent: ForwardRule | None = None
    surrogate: Surrogate | None = None
    is_linear: bool = False  # in each float input, with the others held
    is_elementwise: bool = False

    def __call__(self, *inputs: Tensor, **attributes: Any) -> Tensor:
        result = wrap(self._run(inputs, attributes))
        self._record((result,), inputs, attributes)
        return result

    def several(self, *inputs: Tensor, **attributes: Any) -> tuple[Tensor, ...]:
        inputs = tuple(map(as_tensor, inputs))  # a rule's new zeros are not on the GPU yet
        results = tuple(map(wrap, self._run(inputs, attributes)))
        self._record(results, inputs, attributes)
        return results

    @np.errstate(all="ignore")
    def _run(self, inputs: Sequence[Tensor], attributes: Mapping[str, Any]) -> Any:
        arrays = [*map(_array_of, inputs)]
        if len(arrays) > 1:
            devices.refuse_mixed(arrays)
        return self.forward(*arrays, **attributes)

    def _record(
        self, results: tuple[Tensor, ...], inputs: tuple[Tensor, ...], attributes: Mapping[str, Any]
    ) -> None:
        for result in results:
            if self.rule is not None and result._array.dtype.kind == "f":
                serial = result._serial
                history.ring[serial % history.REMEMBERED] = (serial, *map(_serial_of, inputs))
        if recorders := recording.current.recorders:
            step = Step(self, results, inputs, attributes)
            for recorder in recorders:
                recorder._record(step)


def opaque(name: str, forward: Callable[..., Any], reason: str, *, has_several: bool = False) -> Op:
    """An op that cannot be differentiated: a gradient that reaches it raises with `reason`."""
    refusal = recording.refusal(reason)
    return Op(
        name, forward, lambda dy, _, *inputs, **__: [refusal] * len(inputs), has_several=has_several
    )


# A new tensor with the same values, which a tape can tell from the old one.
identity = Op("identity", lambda x: x, lambda dy, _, x: [dy], is_elementwise=True)

detach = Op("stop_gradient", lambda x: x, None, is_elementwise=True)
