"""Unique names for a module's variables and functions."""

from collections import Counter
from collections.abc import Iterable

from playground.language import builtins, tree
from playground.language.interface import AT_OUT_COORDS, Interface, accessor
from playground.language.types import TYPES

_LANGUAGE = (
    "main",
    "getOutputCoords",
    "setOutput",
    *TYPES,
    *builtins.FUNCTIONS,
    *builtins.CONSTANTS,
)


class Names:
    """Hands out each name once, and never one that printed code needs for something else."""

    def __init__(self, interface: Interface, taken: Iterable[str]) -> None:
        accessors = [accessor(each.name) for each in interface.inputs]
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
        variables = [*module.globals, *tree.declared(module.prologue + module.main)]
        for function in module.functions:
            variables += [each.variable for each in function.parameters]
            variables += tree.declared(function.body)
        named = (each.name for group in (variables, module.functions) for each in group)
        return cls(module.interface, [*named, *dict(module.uniforms)])

    def fresh(self, wish: str) -> str:
        name = wish
        while name in self._taken:
            self._tries[wish] += 1
            name = f"{wish}_{self._tries[wish]}"
        self._taken.add(name)
        return name
