"""What names mean at one point of the text."""

from collections.abc import Iterator
from dataclasses import dataclass

from playground.language import syntax
from playground.language.checking.builder import Value
from playground.language.errors import CompileError, suggestion
from playground.language.types import TYPES, VOID, Type


@dataclass(frozen=True)
class Binding:
    value: Value
    read_only_as: str = ""  # such as "a uniform"; empty for what can be assigned


class Scope:
    def __init__(self, parent: "Scope | None" = None, *, section: int = 0) -> None:
        self._parent = parent
        self._bindings: dict[str, Binding] = {}
        # Which section's functions are visible. Builtins' definitions have their own number.
        self.section: int = parent.section if parent and not section else section

    def __setitem__(self, name: str, binding: Binding) -> None:
        self._bindings[name] = binding

    def __contains__(self, name: str) -> bool:
        return any(name in scope._bindings for scope in self._chain())

    def declare(self, name: syntax.Name, binding: Binding) -> None:
        if name.text in self._bindings:
            earlier = self._bindings[name.text].read_only_as or "a variable"
            raise CompileError(f"'{name.text}' is already declared, as {earlier}", name.span)
        if name.text in TYPES:
            raise CompileError(f"'{name.text}' is a type, and cannot be a name", name.span)
        self[name.text] = binding

    def look_up(self, name: syntax.Name) -> Binding:
        for scope in self._chain():
            if name.text in scope._bindings:
                return scope._bindings[name.text]
        known = [each for scope in self._chain() for each in scope._bindings]
        raise CompileError(f"unknown name '{name.text}'{suggestion(name.text, known)}", name.span)

    def _chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope._parent


def resolve_type(name: syntax.Name, *, allow_void: bool = False) -> Type:
    type_ = TYPES.get(name.text)
    if type_ is None:
        raise CompileError(
            unsupported(name.text) or f"unknown type '{name.text}'{suggestion(name.text, TYPES)}",
            name.span,
        )
    if type_ == VOID and not allow_void:
        raise CompileError("only a function's result can be void", name.span)
    return type_


def unsupported(name: str) -> str:
    """Why a name that GLSL or TensorFlow.js knows is missing here, if it is such a name."""
    if name.startswith(("mat2", "mat3", "mat4")):
        return "matrices are not supported yet"
    if name.startswith(("texture", "texelFetch", "sampler", "sampleTexture")):
        return "kernels have no textures; read an input X with getX(...)"
    if name == "random":
        return "there is no random(); pass noise in as an input, or define the function"
    if name == "double":
        return "there is no double; float is 64 bits wide when an input is float64"
    return ""
