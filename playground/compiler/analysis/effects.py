"""What a statement needs from around it, and what it changes there."""

from dataclasses import dataclass

from playground.compiler.ir import tree, walk


@dataclass(frozen=True, slots=True)
class Effect:
    """Leaves out what is declared inside, and a grid kernel's `Memory`.

    Dicts are ordered sets, which keep code repeatable.
    """

    reads: dict[tree.Storage, None]
    writes: dict[tree.Storage, None]


def evaluated(statement: tree.Statement) -> tuple[tree.Expression, ...]:
    """A statement's own expressions; of the place that it changes, only the indices."""
    if isinstance(statement, tree.Store | tree.Accumulate | tree.StoreMemory):
        value, place = walk.own_expressions(statement)
        return value, *walk.operands(place)
    return walk.own_expressions(statement)


class Effects:
    """Remembers each answer, so that asking at every level of a deep nest takes linear time."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[tree.Statement, Effect]] = {}

    def of(self, statement: tree.Statement) -> Effect:
        if id(statement) not in self._known:
            self._known[id(statement)] = statement, self._find(statement)
        return self._known[id(statement)][1]

    def of_block(self, block: tree.Block) -> Effect:
        return self._combined({}, block)

    def _find(self, statement: tree.Statement) -> Effect:
        reads = dict.fromkeys(walk.used(*evaluated(statement)))
        if isinstance(statement, tree.If | tree.Loop):
            return self._combined(reads, walk.inner_statements(statement))
        stored = walk.stored(statement)
        return Effect(reads, {stored: None} if stored else {})

    def _combined(self, reads: dict[tree.Storage, None], block: tree.Block) -> Effect:
        writes: dict[tree.Storage, None] = {}
        for statement in block:
            effect = self.of(statement)
            reads |= effect.reads
            writes |= effect.writes
        for statement in block:
            if isinstance(statement, tree.Declare | tree.DeclareArray):
                for own in self.of(statement).writes:
                    reads.pop(own, None)
                    writes.pop(own, None)
        return Effect(reads, writes)
