"""The one kind of tensor whose value can change."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
from numpy.typing import DTypeLike

from playground.eager import devices, dtypes, recording
from playground.eager.dtypes import Array
from playground.eager.history import serial_numbers
from playground.eager.op import Op, detach, opaque
from playground.eager.tensor import (
    Tensor,
    TensorLike,
    as_tensor,
    from_data,
    holds_python_numbers,
    host_array,
)


class Variable(Tensor):
    """A parameter: a tensor that can be assigned to, and that tapes watch without being asked.

    Each use takes the value of that moment, so a later assignment changes nothing recorded.
    """

    __slots__ = ("_assigned_at",)

    _assigned_at: int  # a serial number

    def __init__(
        self, initial_value: TensorLike, dtype: DTypeLike | None = None, device: str | None = None
    ) -> None:
        if recording.current.is_tracing:
            raise RuntimeError(
                "a Variable made inside pg.function would be made only once; make it outside"
            )
        if not isinstance(initial_value, Tensor):
            initial_value = from_data(initial_value, dtype, device)
        value = as_tensor(initial_value if device is None else initial_value.to(device))
        # Only its shape, dtype and device matter: the assignment fills it.
        dtype = value.dtype if dtype is None else dtypes.checked(dtype)
        self._array = devices.namespace(value._array).zeros(value.shape, dtype)
        self._is_computed = False
        self._serial = next(serial_numbers)
        ASSIGN(value, variable=self)

    def assign(self, value: TensorLike) -> Self:
        """Replaces the value by one of the same shape. The dtype and the device stay."""
        new = self._taken(value)
        if new.shape != self.shape:
            raise ValueError(f"cannot assign shape {new.shape} to a Variable of shape {self.shape}")
        if not np.can_cast(new.dtype, self.dtype, "same_kind"):
            raise TypeError(f"cannot assign {new.dtype} values to a Variable of {self.dtype}")
        ASSIGN(new, variable=self)
        return self

    def assign_sub(self, value: TensorLike) -> Self:
        """Subtracts from the value, as a step of gradient descent does."""
        return self.assign(detach(self._snapshot()) - value)

    def _taken(self, value: TensorLike) -> Tensor:
        if isinstance(value, Tensor):
            return as_tensor(value)
        fits = holds_python_numbers(value) and np.can_cast(
            host_array(value).dtype, self.dtype, "same_kind"
        )
        return as_tensor(from_data(value, self.dtype if fits else None, self.device))

    def _snapshot(self) -> Tensor:
        return READ(self)

    def __reduce__(self) -> tuple[Callable[..., Tensor], tuple[Any, ...]]:
        return Variable, (self.numpy(), None, self.device)

    def __copy__(self) -> "Variable":
        return Variable(detach(self._snapshot()))

    def __deepcopy__(self, _memo: object) -> "Variable":
        return self.__copy__()

    def __isub__(self, _: object) -> Self:
        raise TypeError(
            "an operator such as -= would replace the Variable by a plain tensor; "
            "use assign or assign_sub"
        )

    __iadd__ = __imul__ = __itruediv__ = __isub__

    def __repr__(self) -> str:
        return self._described("Variable")


class _Journal(threading.local):
    earlier: list[tuple[Variable, Array, int]] | None = None


_journal = _Journal()


@contextmanager
def undoing() -> Iterator[None]:
    """Afterwards, takes back the assignments that this thread made inside."""
    earlier = _journal.earlier = []
    try:
        yield
    finally:
        _journal.earlier = None
        for variable, array, assigned_at in reversed(earlier):
            variable._array, variable._assigned_at = array, assigned_at


def _store(value: Array, variable: Variable) -> Array:
    if _journal.earlier is not None:
        _journal.earlier.append((variable, variable._array, variable._assigned_at))
    variable._array = devices.moved(value, variable.device).astype(variable.dtype, copy=False)
    variable._assigned_at = next(serial_numbers)
    return variable._array


# A tape that saw the Variable assigned adds that assignment as a second input.
READ = Op("read_variable", lambda value: value, lambda dy, _, *inputs: [dy] * len(inputs))

ASSIGN = opaque(
    "assign",
    _store,
    "a Variable was given a value that depends on a source, and was then used, but no gradient "
    "flows through an assignment; use the tensor itself, or assign stop_gradient of it",
)
