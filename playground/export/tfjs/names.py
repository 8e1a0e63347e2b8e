"""Names that GLSL ES, WebGL and TensorFlow.js's preamble leave free."""

import re
from collections.abc import Iterable

from playground.compiler.ir import builtins
from playground.export.tfjs.functions import DEFINITIONS

_LONGEST = 64

# GLSL ES 3.00's keywords and reserved words, and those of later versions that browsers refuse too.
_GLSL = """
    active asm atomic_uint attribute bool break buffer case cast centroid class coherent common
    const continue default defined discard do double else enum extern external false filter fixed
    flat float for goto half highp if in inline inout input int interface invariant layout long
    lowp mediump namespace noinline noperspective out output packed partition patch precise
    precision public readonly resource restrict return sample shared short sizeof smooth static
    struct subroutine superp switch template this true typedef uint uniform union unsigned using
    varying void volatile while writeonly
"""
_TFJS = "main getOutputCoords setOutput NAN HASHSCALE1 isnan round"
_RESERVED = {*_GLSL.split(), *_TFJS.split(), *builtins.PRIMITIVES, *DEFINITIONS}
_FAMILIES = re.compile(
    r"[bdfhiu]?vec\d|d?mat\d(x\d)?|[iu]?(sampler|image)([123]D|Cube|Buffer|External|Video)\w*"
    r"|getInput\d+(AtOutCoords)?"
)
_PREFIXES = re.compile(r"(gl|GL|_?webgl|WEBGL)_|_")


class SafeNames:
    """Keeps a user's name where it can. One name always gets the same answer."""

    def __init__(self, preferred: Iterable[str]) -> None:
        self._taken: set[str] = set()
        self._given: dict[str, str] = {}
        for name in preferred:
            self.of(name)

    def of(self, name: str) -> str:
        if name not in self._given:
            self._given[name] = self.fresh(name)
        return self._given[name]

    def fresh(self, wish: str) -> str:
        if wish in _RESERVED or _FAMILIES.fullmatch(wish) or _PREFIXES.match(wish):
            wish = f"my_{wish}"
        name = wish = re.sub("_+", "_", wish)[:_LONGEST]
        tries = 0
        while name in self._taken:
            tries += 1
            name = f"{wish.rstrip('_')}_{tries}"
        self._taken.add(name)
        return name
