"""A vector's components: swizzles, indexing, and the places that can be assigned."""

from dataclasses import dataclass

from playground.language import syntax, tree
from playground.language.checking import operators
from playground.language.checking.builder import Builder, Value, scalar
from playground.language.errors import CompileError
from playground.language.types import COMPONENTS, INT, INTEGERS, Type

_ALPHABETS = (COMPONENTS, "rgba", "stpq")
_LONGEST_SWIZZLE = 4


def swizzle_positions(vector: Type, components: syntax.Name) -> list[int]:
    if vector.size > 1 and len(components.text) <= _LONGEST_SWIZZLE:
        for alphabet in _ALPHABETS:
            positions = [alphabet[: vector.size].find(letter) for letter in components.text]
            if -1 not in positions:
                return positions
    hint = f"; its components are {', '.join(COMPONENTS[: vector.size])}" * (vector.size > 1)
    raise CompileError(f"{vector} has no '.{components.text}'{hint}", components.span)


def swizzle(builder: Builder, vector: Value, components: syntax.Name) -> Value:
    positions = swizzle_positions(vector.type, components)
    if len(set(positions)) < len(positions):
        vector = builder.shared(vector)
    return Value(tuple(vector.parts[position] for position in positions))


def checked_index(vector: Type, index: Value, node: syntax.Index) -> int | tree.Expression:
    """The position, if the text gives a valid one; else the expression that computes it."""
    if vector.size < 2:
        raise CompileError(f"{vector} cannot be indexed", node.span)
    if index.type.size != 1 or index.type.scalar not in INTEGERS:
        raise CompileError(f"an index must be int, but got {index.type}", node.index.span)
    (position,) = operators.cast(index, INT).parts
    if isinstance(position, tree.Constant) and 0 <= position.value < vector.size:
        return int(position.value)
    return position


def index(vector: Value, index: Value, node: syntax.Index) -> Value:
    position = checked_index(vector.type, index, node)
    if isinstance(position, int):
        return scalar(vector.parts[position])
    return scalar(tree.Pick(vector.parts, position, vector.type.scalar, node.span))


@dataclass(frozen=True)
class Place:
    """Variables to assign: all of them, or the one that `chosen` counts to at run time."""

    variables: tuple[tree.Variable, ...]
    chosen: tree.Pick | None = None  # reads the chosen one, by an index known to be in range

    @property
    def value(self) -> Value:
        return scalar(self.chosen) if self.chosen else Value(self.variables)

    def swizzled(self, components: syntax.Name) -> "Place":
        positions = swizzle_positions(self.value.type, components)
        if len(set(positions)) < len(positions):
            raise CompileError("a component cannot be assigned twice at once", components.span)
        return Place(tuple(self.variables[position] for position in positions))

    def indexed(self, builder: Builder, index: Value, node: syntax.Index) -> "Place":
        position = checked_index(self.value.type, index, node)
        if isinstance(position, int):
            return Place((self.variables[position],))
        positions = tuple(tree.Constant(each, INT) for each in range(len(self.variables)))
        in_range = builder.local("t", tree.Pick(positions, position, INT, node.span))
        chosen = tree.Pick(self.variables, in_range, self.variables[0].type, node.span)
        return Place(self.variables, chosen)

    def store(self, builder: Builder, value: Value) -> None:
        if self.chosen is None:
            builder.assign(self.variables, value)
            return
        (new,) = builder.snapshot(value).parts
        for position, variable in enumerate(self.variables):
            is_chosen = operators.apply("==", self.chosen.index, tree.Constant(position, INT))
            builder.assign([variable], scalar(tree.Select(is_chosen, new, variable, new.type)))
