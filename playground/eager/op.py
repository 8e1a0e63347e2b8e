"""The one hook through which a function on arrays is run, recorded and traced."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np

from playground.eager import devices, history, recording
from playground.eager.recording import Rule, Step
from playground.eager.tensor import Tensor, wrap

_array_of, _serial_of = attrgetter("_array"), attrgetter("_serial")


@dataclass(frozen=True, slots=True, eq=False)
class Op:
    """A function on arrays, and the rule for its gradient. Call it on what `as_tensor` gives.

    `forward(*arrays, **attributes)` must not write to its arrays. A traced function calls it again
    on others of the same shapes and dtypes, so all that depends on values belongs in it.

    `rule(dy, result, *inputs, **attributes)` gives a `Gradient` for each input. It is written with
    ops and never looks at values, so it can itself be differentiated and traced. With no rule, the
    result is a constant to every tape.
    """

    name: str
    forward: Callable[..., Any]
    rule: Rule | None
    broadcasts: bool = False  # the rule may give the result's shape, which the sweep then sums
    selective: bool = False  # the rule also takes `wanted`: for each input, whether it is needed

    def __call__(self, *inputs: Tensor, **attributes: Any) -> Tensor:
        result = wrap(self._run(inputs, attributes))
        self._record(result, inputs, attributes, ())
        return result

    def several(self, *inputs: Tensor, **attributes: Any) -> tuple[Tensor, ...]:
        """For an `opaque` op whose `forward` returns a sequence of arrays."""
        results = tuple(map(wrap, self._run(inputs, attributes)))
        for result in results:
            self._record(result, inputs, attributes, results)
        return results

    @np.errstate(all="ignore")
    def _run(self, inputs: Sequence[Tensor], attributes: Mapping[str, Any]) -> Any:
        arrays = [*map(_array_of, inputs)]
        if len(arrays) > 1:
            devices.refuse_mixed(arrays)
        return self.forward(*arrays, **attributes)

    def _record(
        self,
        result: Tensor,
        inputs: tuple[Tensor, ...],
        attributes: Mapping[str, Any],
        siblings: tuple[Tensor, ...],
    ) -> None:
        if self.rule is not None and result._array.dtype.kind == "f":
            serial = result._serial
            history.ring[serial % history.REMEMBERED] = (serial, *map(_serial_of, inputs))
        if recorders := recording.current.recorders:
            step = Step(self, result, inputs, attributes, siblings)
            for recorder in recorders:
                recorder._record(step)


def opaque(name: str, forward: Callable[..., Any], reason: str) -> Op:
    """An op that cannot be differentiated: a gradient that reaches it raises with `reason`."""
    return Op(name, forward, lambda dy, _, *inputs, **__: [recording.refusal(reason)] * len(inputs))


# A new tensor with the same values, which a tape can tell from the old one.
identity = Op("identity", lambda x: x, lambda dy, _, x: [dy])

detach = Op("stop_gradient", lambda x: x, None)
