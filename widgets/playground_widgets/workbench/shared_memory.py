"""The pictures of a block's shared memory, at the barrier that a view has stepped to."""

import threading
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

import numpy as np

import playground as pg
from playground_widgets.pictures.panels import Panels

Arrays: TypeAlias = Mapping[str, np.ma.MaskedArray[Any, Any]]  # by title


class SharedMemory:
    """Any thread may call it."""

    def __init__(self, panels: Panels) -> None:
        self._panels = panels
        self._lock = threading.Lock()
        self._states: Sequence[Arrays] = ()

    @property
    def titles(self) -> list[str]:
        return [title for state in self._states[:1] for title in state]

    def hold(self, states: Sequence[Arrays]) -> None:
        """As the block starts, and then at each barrier. One is sent at a time."""
        with self._lock:
            old, self._states = self.titles, states
            self._panels.forget(set(old) - set(self.titles))

    def show(self, barriers_passed: int) -> None:
        with self._lock:
            for state in self._states[barriers_passed:][:1]:
                for title, array in state.items():
                    tensor = pg.tensor(array.filled(0), device="cpu")
                    self._panels.show(title, tensor, unwritten=np.ma.getmaskarray(array))
