"""Unique names for a module's variables and functions."""

import copy
from collections import Counter
from collections.abc import Iterable

from playground.language import builtins, tree, walk
from playground.language.interface import (
    AT_OUT_COORDS,
    DY,
    POPS,
    PUSH,
    RESULT,
    Interface,
    accessor,
    adder,
)
from playground.language.types import TYPES

_LANGUAGE = (
    "main",
    "getOutputCoords",
    "setOutput",
    PUSH,
    *POPS,
    *TYPES,
    *builtins.FUNCTIONS,
    *builtins.CONSTANTS,
)


class Names:
    """Hands out each name once, and never one that printed code needs for something else."""

    def __init__(self, interface: Interface, taken: Iterable[str]) -> None:
        # A gradient printed from this module has these accessors too.
        inputs = [*(each.name for each in interface.inputs), DY, RESULT]
        accessors = [spell(name) for name in inputs for spell in (accessor, adder)]
        self._taken = {
            *_LANGUAGE,
            *accessors,
            *(name + AT_OUT_COORDS for name in accessors),
            *(name for name, _ in (*interface.extents, *interface.uniforms)),
            *taken,
        }
        self._tries: Counter[str] = Counter()

    @classmethod
    def of(cls, module: tree.Module) -> "Names":
        """For adding to a module."""
        variables = [*module.globals, *walk.declared(module.body)]
        for function in module.functions:
            variables += [each.variable for each in function.parameters]
            variables += walk.declared(function.body)
        named = (each.name for group in (variables, module.functions) for each in group)
        return cls(module.interface, [*named, *dict(module.uniforms)])

    def copy(self) -> "Names":
        """For an inner scope: what it hands out stays free here."""
        inner = copy.copy(self)
        inner._taken, inner._tries = set(self._taken), self._tries.copy()
        return inner

    def fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            self._tries[wish] += 1
            name = f"{wish}_{self._tries[wish]}"
        self._taken.add(name)
        return name
