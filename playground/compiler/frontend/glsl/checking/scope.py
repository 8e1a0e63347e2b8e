"""What names mean at one point of the text."""

from collections.abc import Iterator
from dataclasses import dataclass

from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import spelling, syntax
from playground.compiler.frontend.glsl.checking.values import Value
from playground.compiler.ir.types import TYPES, Struct, Type

_UNSUPPORTED = {
    ("texture", "texelFetch", "sampler", "sampleTexture", "isampler", "usampler"): (
        "kernels have no textures; read an input X with getX(...)"
    ),
    ("gl_FragCoord", "resultUV", "threadIdx", "blockIdx"): (
        "an element's position is getOutputCoords()"
    ),
    (
        "dFdx",
        "dFdy",
        "fwidth",
    ): "an element cannot see its neighbours' values; read the input twice",
    ("gl_FragColor", "outputColor", "discard"): (
        "a kernel sets its element with setOutput(...), and leaves with 'return;'"
    ),
    ("packSnorm", "packUnorm", "packHalf", "unpackSnorm", "unpackUnorm", "unpackHalf"): (
        "the packing functions are left out; use floatBitsToUint and the bit operators"
    ),
}
# What C, CUDA, HLSL and NumPy call things that GLSL has under another name.
_FOREIGN = {
    "atan2": "atan(y, x)",
    "lerp": "mix(x, y, a)",
    "saturate": "clamp(x, 0.0, 1.0)",
    "clip": "clamp(x, low, high)",
    "rsqrt": "inversesqrt(x)",
    "fmod": "mod(x, y), which has the sign of y",
    "maximum": "max(x, y)",
    "minimum": "min(x, y)",
    **dict.fromkeys(("PI", "M_PI", "pi"), "radians(180.0), or declare a const"),
    **{f"float{size}": f"vec{size}" for size in (2, 3, 4)},
    **{f"int{size}": f"ivec{size}" for size in (2, 3, 4)},
}


@dataclass(frozen=True)
class Binding:
    value: Value
    read_only_as: str = ""  # such as "a uniform"; empty for what can be assigned


class Scope:
    def __init__(self, parent: "Scope | None" = None, *, section: int = 0) -> None:
        self._parent = parent
        self._meanings: dict[str, Binding | Struct] = {}
        # Which section's functions are visible. Builtins' definitions have their own number.
        self.section: int = parent.section if parent and not section else section

    def __setitem__(self, name: str, meaning: Binding | Struct) -> None:
        self._meanings[name] = meaning

    def __contains__(self, name: str) -> bool:
        return self._find(name) is not None

    def declare(self, name: syntax.Name, meaning: Binding | Struct) -> None:
        if earlier := self._meanings.get(name.text):
            what = "a struct" if isinstance(earlier, Struct) else earlier.read_only_as
            message = f"'{name.text}' is already declared, as {what or 'a variable'}"
            raise CompileError(message, name.span)
        if name.text in TYPES:
            raise CompileError(f"'{name.text}' is a type, and cannot be a name", name.span)
        self[name.text] = meaning

    def look_up(self, name: syntax.Name) -> Binding:
        meaning = self._find(name.text)
        if isinstance(meaning, Binding):
            return meaning
        if meaning or name.text in TYPES:
            message = f"'{name.text}' is a type; a value of it is written {name.text}(...)"
            raise CompileError(message, name.span)
        hint = spelling.hint(
            name.text, [*self._names(Binding), "true", "false"], spelling.LIKE_NAMES
        )
        unknown = f"unknown name '{name.text}'{hint}"
        raise CompileError(unknown if hint else unsupported(name.text) or unknown, name.span)

    def type_named(self, name: str) -> Type | None:
        meaning = TYPES.get(name) or self._find(name)
        return meaning if isinstance(meaning, Type) else None

    def type_names(self) -> list[str]:
        return [*TYPES, *self._names(Struct)]

    def _find(self, name: str) -> Binding | Struct | None:
        for scope in self._chain():
            if name in scope._meanings:
                return scope._meanings[name]
        return None

    def _names(self, kind: type) -> list[str]:
        pairs = (pair for scope in self._chain() for pair in scope._meanings.items())
        return [name for name, meaning in pairs if isinstance(meaning, kind)]

    def _chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope._parent


def unsupported(name: str) -> str:
    """Why a name that people know from elsewhere is missing here, if it is such a name."""
    if name in _FOREIGN:
        return f"unknown name '{name}'; use {_FOREIGN[name]}"
    if name == "random":
        return "there is no random(); pass noise in as an input, or define the function"
    if name in ("double", "dvec2", "dvec3", "dvec4"):
        return f"there is no {name}; float is 64 bits wide when an input is float64"
    return next((why for starts, why in _UNSUPPORTED.items() if name.startswith(starts)), "")
