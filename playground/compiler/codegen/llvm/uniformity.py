"""How a value differs across the lanes of a vector. The less it does, the cheaper its code."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from playground.compiler.analysis.effects import evaluated
from playground.compiler.codegen.llvm.slabs import GradientSlab
from playground.compiler.ir import tree, walk
from playground.compiler.ir.types import INT
from playground.compiler.stopping import raise_if_cancelled


class Spread(Enum):
    UNIFORM = auto()  # the same in every lane: one scalar
    CONSECUTIVE = auto()  # an int that grows by 1 from lane to lane: reads by it are plain loads
    VARYING = auto()


UNIFORM, CONSECUTIVE, VARYING = Spread.UNIFORM, Spread.CONSECUTIVE, Spread.VARYING
_STAYS_CONSECUTIVE = {
    ("+", CONSECUTIVE, UNIFORM),
    ("+", UNIFORM, CONSECUTIVE),
    ("-", CONSECUTIVE, UNIFORM),
}


def stays_consecutive(apply: tree.Apply, operands: Sequence[Spread]) -> bool:
    return apply.type == INT and (apply.primitive, *operands) in _STAYS_CONSECUTIVE


def runs_along_row(indices: Sequence[Spread]) -> bool:
    return list(indices) == [UNIFORM] * (len(indices) - 1) + [CONSECUTIVE]


@dataclass(frozen=True, slots=True)
class _Store:
    target: tree.Storage
    sources: tuple[tree.Expression, ...]  # the value, and an array's index
    guards: tuple[int, ...]  # the conditions between the target's declaration and the store


class Spreads:
    """The spread of each variable and array in a flat module. Only lanes that are running count."""

    def __init__(
        self, module: tree.Module, coordinates: Sequence[Spread], crosses_items: bool
    ) -> None:
        self._interface = module.interface
        self._coordinates = coordinates
        self._crosses_items = crosses_items
        self._stores: list[_Store] = []
        self._conditions: list[tree.Expression] = []
        self._depths: dict[tree.Storage, int] = {}
        self.variables: dict[tree.Storage, Spread] = {}
        self._collect(module.main, ())
        while self._widen():
            raise_if_cancelled()

    def of(self, expression: tree.Expression) -> Spread:
        match expression:
            case tree.Variable():
                return self.variables.get(expression, UNIFORM)
            case tree.Element(array) if self.variables.get(array) == VARYING:
                return VARYING
            case tree.Coordinate():
                return self._coordinates[expression.axis]
            case tree.Read(name) if self._crosses_items and self._interface.input(name).batched:
                return VARYING
            case tree.Read(indices=None):
                axes = self._interface.broadcast_axes(expression.input)
                shared = all(axis is None or self._coordinates[axis] == UNIFORM for axis in axes)
                return UNIFORM if shared else VARYING
        operands = [self.of(operand) for operand in walk.operands(expression)]
        if isinstance(expression, tree.Apply) and stays_consecutive(expression, operands):
            return CONSECUTIVE
        return UNIFORM if operands.count(UNIFORM) == len(operands) else VARYING

    def _collect(self, block: tree.Block, guards: tuple[int, ...]) -> None:
        for statement in block:
            if isinstance(slab := walk.stored(statement), GradientSlab):
                self.variables[slab] = VARYING
            elif target := walk.stored(statement):
                own = guards[self._depths.setdefault(target, len(guards)) :]
                self._stores.append(_Store(target, evaluated(statement), own))
            elif isinstance(statement, tree.If | tree.Loop):
                self._conditions.append(statement.condition)
                # A counter counts as declared inside its loop: the running lanes agree on it.
                inner = (*guards, len(self._conditions) - 1)
                self._collect(walk.inner_statements(statement), inner)

    def _widen(self) -> bool:
        before = dict(self.variables)
        diverges = [self.of(condition) != UNIFORM for condition in self._conditions]
        for store in self._stores:
            partial = any(diverges[guard] for guard in store.guards)
            spreads = [VARYING] if partial else [self.of(each) for each in store.sources]
            if isinstance(store.target, tree.Array):
                spreads.append(UNIFORM)
            spread = spreads[0] if len(set(spreads)) == 1 else VARYING
            if self.variables.setdefault(store.target, spread) != spread:
                self.variables[store.target] = VARYING
        return self.variables != before
