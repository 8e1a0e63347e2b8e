"""Unique names for a module's variables and functions."""

import copy
import re
from collections import Counter
from collections.abc import Iterable

from playground.compiler.ir import builtins, tree, walk
from playground.compiler.ir.interface import (
    ADD_OUTPUT,
    AT_OUT_COORDS,
    DY,
    POPS,
    PUSH,
    RESULT,
    Interface,
    accessor,
    adder,
)
from playground.compiler.ir.types import TYPES

# GLSL ES 3.00's keywords and reserved words, but for those of types that no one takes as a name.
_RESERVED = """
    active asm attribute break case cast centroid class coherent common const continue default
    discard do double else enum extern external false filter fixed flat for goto half highp if in
    inline inout input interface invariant layout long lowp mediump namespace noinline
    noperspective out output partition patch precision public readonly resource restrict return
    sample short sizeof smooth static struct subroutine superp switch template this true typedef
    uniform union unsigned using varying volatile while writeonly
    atomic_uint dvec2 dvec3 dvec4 fvec2 fvec3 fvec4 hvec2 hvec3 hvec4
"""
_LONGEST_WISH = 80
_LANGUAGE = (
    *_RESERVED.split(),
    "GL_ES",
    "GL_FRAGMENT_PRECISION_HIGH",
    "main",
    "getOutputCoords",
    "setOutput",
    ADD_OUTPUT,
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
        variables = [*module.globals, *walk.declared(module.main)]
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

    def reserve(self, names: Iterable[str]) -> None:
        self._taken.update(names)

    def fresh(self, wish: str) -> str:
        """GLSL keeps names with `__`, or that start with `gl_`, to itself."""
        wish = re.sub(r"_(?=_)|(?<=^gl)_+", "", wish[:_LONGEST_WISH])
        name = wish
        while name in self._taken:
            self._tries[wish] += 1
            name = f"{wish.rstrip('_')[: _LONGEST_WISH - 8]}_{self._tries[wish]}"
        self._taken.add(name)
        return name
