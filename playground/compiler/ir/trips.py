"""Cuts a run's steps into the trips of its innermost loops."""

from typing import NamedTuple

from playground.compiler.ir import tree


class _Start(NamedTuple):
    """How things stood as a trip started."""

    step: int
    ends: int
    was_full: bool


class Trips:
    """Steps outside the innermost loops go with the trip that they lead up to, or else follow."""

    def __init__(self) -> None:
        self.ends: list[int] = []  # the number of steps before each trip but the first
        self._is_full = False
        self._starts: list[_Start] = []

    @property
    def current(self) -> int:
        return len(self.ends)

    def start(self, step: int) -> None:
        """Before a loop's counter is set or moved on."""
        self._starts.append(_Start(step, len(self.ends), self._is_full))
        if self._is_full:
            self.ends.append(step)
        self._is_full = False

    def finish(self) -> None:
        self._starts.pop()
        self._is_full = True

    def cancel(self) -> int:
        """The loop's condition failed. Returns the step at which that trip would have started."""
        step, ends, self._is_full = self._starts.pop()
        del self.ends[ends:]
        return step


def is_written_loop(loop: tree.Loop) -> bool:
    """The checker also makes loops, for a switch and for copying or comparing arrays."""
    is_switch = bool(loop.body) and is_own_exit(loop.body[-1], loop)
    return not is_switch and (loop.counter is None or bool(loop.counter.variable.label))


def is_own_exit(statement: tree.Statement | None, loop: tree.Loop) -> bool:
    """Whether it is a `break` that the checker wrote, as for a condition that calls a function."""
    return isinstance(statement, tree.Jump) and statement.span == loop.span
