"""What changes from one trip of a loop to the next, and by how much."""

from typing import NamedTuple

from playground.compiler.analysis.affine import apply, assignments, converted
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import INT, LONG, UINT, ULONG, Scalar

WHOLE = (INT, UINT, LONG, ULONG)
_LONGEST_DEFINITION = 200  # in nodes


def cast(scalar: Scalar, value: tree.Expression) -> tree.Expression:
    return value if value.type == scalar else converted(scalar, value)


def uncast(value: tree.Expression) -> tree.Expression:
    """Without the conversions between integer types around it."""
    while isinstance(value, tree.Apply) and value.primitive in WHOLE:
        if value.operands[0].type not in WHOLE:
            break
        value = value.operands[0]
    return value


class Stride(NamedTuple):
    """What each trip does to an induction variable."""

    sign: str
    size: tree.Expression

    def undone(self, variable: tree.Variable) -> tree.Expression:
        opposite = "-" if self.sign == "+" else "+"
        return cast(variable.type, apply(opposite, cast(self.size.type, variable), self.size))


class Trip:
    def __init__(self, loop: tree.Loop) -> None:
        statements = (*loop.body, *loop.step)
        assigned, own = assignments(statements), set(walk.declared(loop.body))
        self.changing = {walk.stored(each) for each in walk.statements(statements)}
        self._definitions: dict[tree.Variable, tree.Expression] = {}
        for each in walk.statements(loop.body):
            if not isinstance(each, tree.Declare) or isinstance(each.value, tree.Action):
                continue
            if each.variable.type in WHOLE and each.variable not in assigned:
                value = self.expanded(each.value)
                if len(walk.subexpressions(value)) <= _LONGEST_DEFINITION:
                    self._definitions[each.variable] = value
        # The new value of each integer that every trip sets exactly once.
        self.updates = {
            each.variable: self.expanded(each.value)
            for each in statements
            if isinstance(each, tree.Assign)
            and each.variable.type in WHOLE
            and assigned[each.variable] == 1
            and each.variable not in own
        }
        self.strides = {each: found for each in self.updates if (found := self._stride(each))}

    def expanded(self, value: tree.Expression) -> tree.Expression:
        """With the body's own unchanging integers written out."""
        return walk.substituted(value, self._definitions)

    def is_invariant(self, value: tree.Expression) -> bool:
        return self.changing.isdisjoint(walk.used(value))

    def moves_with(self, value: tree.Expression, variable: tree.Variable) -> bool:
        """Whether it is a multiple of the variable, other than zero, plus what never changes."""
        match uncast(value):
            case tree.Apply("+" | "-", (a, b)):
                a, b = (b, a) if self.is_invariant(a) else (a, b)
                return self.is_invariant(b) and self.moves_with(a, variable)
            case tree.Apply("*", (a, tree.Constant(factor)) | (tree.Constant(factor), a)):
                return factor != 0 and self.moves_with(a, variable)
            case other:
                return other == variable

    def _stride(self, variable: tree.Variable) -> Stride | None:
        def is_itself(value: tree.Expression) -> bool:
            is_cut = variable.type in (LONG, ULONG) and value.type in (INT, UINT)
            return value == cast(value.type, variable) and not is_cut

        update = self.updates[variable]
        match value := uncast(update):
            case tree.Apply("+" | "-" as sign, (a, b)) if update == cast(variable.type, value):
                a, b = (b, a) if sign == "+" and is_itself(b) else (a, b)
                return Stride(sign, b) if is_itself(a) and self.is_invariant(b) else None
        return None
