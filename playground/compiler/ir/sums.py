"""What a sum is, and the one order in which everything adds it up.

A sum is a float variable, or an array's element, that a nest of loops only adds to. Its terms are
added as written, in blocks of `BLOCK`. Each full block goes into a float64 total, and the next
starts from zero. So a long sum does not drift, and its bits depend on nothing but its terms.
"""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeAlias

from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import FLOAT

BLOCK = 128  # the most float32 terms whose rounding errors must stay under 1e-5

Place: TypeAlias = tree.Variable | tree.Element


class Addition(NamedTuple):
    node: tree.Apply
    side: int  # which operand is the sum so far

    @property
    def term(self) -> tree.Expression:
        return self.node.operands[1 - self.side]


def place_of(statement: tree.Statement) -> Place | None:
    """The float that a statement changes."""
    match statement:
        case tree.Assign(place) | tree.Store(place) if place.type == FLOAT:
            return place
    return None


def side_of(value: tree.Expression, place: Place) -> int | None:
    """If the value is `place + a - b` or the like, the operand that leads to the place."""
    if not isinstance(value, tree.Apply) or value.primitive not in ("+", "-"):
        return None
    storage = place.array if isinstance(place, tree.Element) else place
    left, right = (storage in walk.used(each) for each in value.operands)
    return None if left == right or (right and value.primitive == "-") else int(right)


def additions(value: tree.Expression, place: Place) -> list[Addition] | None:
    """Those that lead from the place to the value; None if anything else is done to it."""
    if value == place:
        return []
    if isinstance(value, tree.Select):
        storage = place.array if isinstance(place, tree.Element) else place
        first, second = additions(value.if_true, place), additions(value.if_false, place)
        if first is None or second is None or storage in walk.used(value.condition):
            return None
        return first + second
    if not isinstance(value, tree.Apply) or (side := side_of(value, place)) is None:
        return None
    earlier = additions(value.operands[side], place)
    return None if earlier is None else [*earlier, Addition(value, side)]


def added_by(statement: tree.Statement) -> list[Addition]:
    """Empty unless the statement only adds to its place."""
    if (place := place_of(statement)) is None:
        return []
    if isinstance(place, tree.Element) and place.array in walk.used(place.index):
        return []
    return additions(walk.own_expressions(statement)[0], place) or []


def sums_of(
    loop: tree.Loop, mentioned: Mapping[str, Collection[tree.Storage]] = {}
) -> dict[tree.Storage, list[Addition]]:
    """What the loop only adds to. `mentioned` is for the functions that it calls."""
    if loop.body and isinstance(loop.body[-1], tree.Jump):  # a switch, which is no loop
        return {}
    found: dict[tree.Storage, list[Addition]] = {}
    touched: set[tree.Storage | None] = {*walk.used(loop.condition), *map(walk.stored, loop.step)}
    for each in walk.statements(walk.inner_statements(loop)):
        stored, used = walk.stored(each), walk.used(*walk.own_expressions(each))
        if stored and (added := added_by(each)):
            found.setdefault(stored, []).extend(added)
            touched.update(used - {stored})
        elif isinstance(each, tree.Loop):
            touched.update(used, map(walk.stored, each.step))
        elif isinstance(each, tree.Write) and isinstance(each.value, tree.Variable):
            touched.update(walk.used(*each.indices))  # a scan writes out its sum so far
        elif not _logs_an_element(each):
            touched.update(
                used, [stored], mentioned[each.function] if isinstance(each, tree.Call) else ()
            )
    return {each: added for each, added in found.items() if each not in touched}


def globals_mentioned(module: tree.Module) -> dict[str, list[tree.Storage]]:
    """By each function, or by those that it calls."""
    found: dict[str, list[tree.Storage]] = {}
    for function in module.functions:
        own: set[tree.Storage | None] = set()
        for each in walk.statements(function.body):
            own.update(walk.used(*walk.own_expressions(each)), [walk.stored(each)])
            own.update(found[each.function] if isinstance(each, tree.Call) else ())
        found[function.name] = [each for each in module.globals if each in own]
    return found


def _logs_an_element(statement: tree.Statement) -> bool:
    """An adjoint's undo log, as back ends see it, only ever puts the element back."""
    match statement:
        case tree.Store(tree.Element(tree.Stack()), tree.Element(index=index)):
            return not walk.operands(index)
    return False


class Partial(NamedTuple):
    """A sum on its way, in NumPy's scalars."""

    block: Any
    terms: int = 0  # in the block
    total: float = 0.0

    def plus(self, term: Any) -> "Partial":
        block = self.block + term
        if self.terms + 1 < BLOCK:
            return Partial(block, self.terms + 1, self.total)
        return Partial(type(block)(0), 0, self.total + float(block))

    def value(self) -> Any:
        return type(self.block)(self.total + float(self.block) if self.total else self.block)
