"""Forward mode: each op's tangent is computed as soon as the op has run, so nothing is kept."""

import warnings
import weakref
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from playground.autodiff import nesting
from playground.autodiff.custom import CustomOp
from playground.autodiff.tangents import result_tangents
from playground.eager import dtypes, history, recording
from playground.eager.op import identity
from playground.eager.recording import NoDerivativeError, Step
from playground.eager.tensor import Tensor, as_tensor
from playground.eager.variable import ASSIGN
from playground.ops.conversion import tensor
from playground.ops.creation import zeros_like

# None is zero. A string says why there is no tangent: an error, but only if it reaches an output.
_Tangent: TypeAlias = Tensor | str | None


def jvp(f: Callable[..., Any], primals: Sequence[Any], tangents: Sequence[Any]) -> tuple[Any, Any]:
    """`f(*primals)`, and how fast it changes as the primals move along `tangents`.

    Both are tuples, with an entry for each argument: a tensor, or a list, tuple or dict of them.
    A tangent of None holds its primal still. The result's tangent is nested like the result, with
    None for an integer or a bool.
    """
    if not (isinstance(primals, tuple | list) and isinstance(tangents, tuple | list)):
        raise TypeError(
            "jvp takes a tuple of primals and a tuple of tangents, with an entry for each "
            "argument, as in jvp(f, (x,), (v,))"
        )
    if len(primals) != len(tangents):
        raise ValueError(
            f"jvp needs a tangent for each of its {len(primals)} primals, but got {len(tangents)}; "
            "None holds a primal still"
        )
    carrier = _Carrier()
    try:
        arguments = [
            carrier.seeded(at, *pair) for at, pair in enumerate(zip(primals, tangents, strict=True))
        ]
        with recording.opened(carrier):
            value = nesting.map_leaves(_output, f(*arguments))
        tangent = nesting.map_leaves(carrier.of_output, value)
    finally:
        carrier.forget()
    if carrier.has_missed_an_op():
        warnings.warn(_MISSED, stacklevel=2)
    return value, tangent


class _Carrier:
    """Keeps the tangent of each tensor that depends on the primals, for as long as that lives.

    Only the recorders outside it see a tangent being computed, so two never mix up their tangents.
    """

    def __init__(self) -> None:
        # Tensors go by their serial numbers.
        self._carried: dict[int, tuple[_Tangent, weakref.ref[Tensor]]] = {}
        self._primals: list[int] = []
        self._constants: deque[int] = deque(maxlen=history.REMEMBERED)

    def seeded(self, position: int, primal: Any, tangent: Any) -> Any:
        """The argument for f, with new tensors in case f also gets at the old ones."""
        if tangent is None:
            return primal
        names = f"tangent {position}", f"primal {position}"
        pairs = nesting.paired(primal, tangent, *names, nesting.is_data)
        seeded = iter([self._seeded_leaf(*pair, *names) for pair in pairs])
        return nesting.map_leaves(lambda _: next(seeded), primal, nesting.is_data)

    def _seeded_leaf(self, primal: Any, tangent: Any, tangent_name: str, name: str) -> Any:
        if tangent is None:
            return primal
        fresh = identity(as_tensor(primal))
        if not dtypes.is_float(fresh.dtype):
            raise TypeError(f"{name} is {fresh.dtype}, which cannot move; its tangent must be None")
        seed = as_tensor(tensor(tangent, fresh.dtype, fresh.device))
        if seed.shape != fresh.shape:
            raise ValueError(
                f"{tangent_name} has shape {seed.shape}, but {name} has shape {fresh.shape}"
            )
        self._carry(fresh, seed)
        self._primals.append(fresh._serial)
        return fresh

    def of_output(self, output: Tensor | None) -> Tensor | None:
        if output is None or not dtypes.is_float(output.dtype):
            return None
        tangent = self._tangent(output)
        if isinstance(tangent, str):
            raise ValueError(tangent)
        return zeros_like(output) if tangent is None else tangent

    def has_missed_an_op(self) -> bool:
        return history.descends(self._constants, {each: each for each in self._primals})

    def forget(self) -> None:
        """Frees the tangents now. Their weak references' callbacks make a cycle."""
        self._carried.clear()

    def _carry(self, value: Tensor, tangent: _Tangent) -> None:
        carried, serial = self._carried, value._serial
        carried[serial] = tangent, weakref.ref(value, lambda _: carried.pop(serial, None))

    def _tangent(self, value: Tensor) -> _Tangent:
        if entry := self._carried.get(value._serial):
            return entry[0]
        self._constants.append(value._serial)
        return None

    def _record(self, step: Step) -> None:
        found: Sequence[_Tangent] = [None] * len(step.results)
        if step.differentiable() and any(each._serial in self._carried for each in step.inputs):
            found = self._pushed(step, [*map(self._tangent, step.inputs)])
            for result, tangent in zip(step.results, found, strict=True):
                self._carry(result, tangent if dtypes.is_float(result.dtype) else None)
        if step.op is ASSIGN:
            self._carry(step.attributes["variable"], found[0])

    def _pushed(self, step: Step, tangents: list[_Tangent]) -> Sequence[_Tangent]:
        if isinstance(step.op, CustomOp):
            tangents[0] = None  # the function's own value, which its rule answers for
        reason = next((each for each in tangents if isinstance(each, str)), None)
        if reason or all(each is None for each in tangents):
            return [reason] * len(step.results)
        try:
            with recording.outside(self):
                return result_tangents(
                    step, [x if isinstance(x, Tensor) else None for x in tangents]
                )
        except NoDerivativeError as error:
            return [str(error)] * len(step.results)

    def _release(self, tensor: Tensor, excused: bool) -> bool:
        entry = self._carried.get(tensor._serial)
        if not excused and entry and entry[0] is not None:
            raise TypeError(
                "jvp is following this tensor, and no tangent can pass through NumPy or math; "
                "use playground's ops (stack, for a list), or detach it on purpose with .numpy() "
                "or .item()"
            )
        return excused


def _output(leaf: Any) -> Tensor | None:
    if not isinstance(leaf, Tensor | None):
        raise TypeError(
            "under jvp, a function must return tensors, alone or in lists, tuples and dicts, but "
            f"it returned a {type(leaf).__name__}"
        )
    return None if leaf is None else leaf._snapshot()


_MISSED = (
    "the result uses a tensor that was computed from a primal in another thread, so the tangent "
    "leaves that part out; compute it in jvp's thread, or mark it as a constant with stop_gradient"
)
