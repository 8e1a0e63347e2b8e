"""What names mean at one point of the text."""

from collections.abc import Iterator
from dataclasses import dataclass

from playground.compiler.errors import CompileError
from playground.compiler.frontend.glsl import spelling, syntax
from playground.compiler.frontend.glsl.checking.values import Value
from playground.compiler.frontend.glsl.foreign import unsupported
from playground.compiler.ir.types import TYPES, Struct, Type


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
