"""The tensors that a function computed while it was traced.

A custom gradient's rule closes over them, and runs long after. It must then see the tensors of the
call that it differentiates, so each traced tensor can stand for another.
"""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from playground.eager.tensor import Tensor


class _Run(threading.local):
    numbers: Mapping[int, int] = {}
    values: Mapping[int, Tensor] = {}


_run = _Run()


class Traced(Tensor):
    __slots__ = ()

    def _snapshot(self) -> Tensor:
        number = _run.numbers.get(self._serial)
        return self if number is None else _run.values[number]


@contextmanager
def standing_for(numbers: Mapping[int, int], values: Mapping[int, Tensor]) -> Iterator[None]:
    """Inside, the traced tensor with serial number s stands for `values[numbers[s]]`."""
    outer = _run.numbers, _run.values
    _run.numbers, _run.values = numbers, values
    try:
        yield
    finally:
        _run.numbers, _run.values = outer


def is_standing_in() -> bool:
    return bool(_run.numbers)
