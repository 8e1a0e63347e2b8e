"""How a grid kernel's statements use memory, and which of them wait for other threads."""

from collections.abc import Callable, Iterator

from playground.compiler.ir import tree, walk
from playground.compiler.ir.memory import Memory


def action_of(statement: tree.Statement) -> tree.Action | None:
    if isinstance(statement, tree.Declare | tree.Assign) and isinstance(
        statement.value, tree.Action
    ):
        return statement.value
    return None


def address_of(statement: tree.Statement) -> tree.Address | None:
    if isinstance(statement, tree.StoreMemory):
        return statement.address
    action = action_of(statement)
    return action.address if isinstance(action, tree.Load | tree.Atomic) else None


def is_load(statement: tree.Statement) -> bool:
    return isinstance(action_of(statement), tree.Load)


def accesses(block: tree.Block) -> Iterator[tuple[tree.Statement, tree.Address]]:
    """At any depth, in source order."""
    return ((each, at) for each in walk.statements(block) if (at := address_of(each)))


def touched(block: tree.Block) -> set[Memory]:
    return {address.memory for _, address in accesses(block)}


def loaded(block: tree.Block) -> set[Memory]:
    return {address.memory for each, address in accesses(block) if is_load(each)}


def written(block: tree.Block) -> set[Memory]:
    """By stores or by atomics."""
    return {address.memory for each, address in accesses(block) if not is_load(each)}


def readdressed(block: tree.Block, change: Callable[[tree.Address], tree.Address]) -> tree.Block:
    def changed(value: tree.Expression) -> tree.Expression:
        if isinstance(value, tree.Address):
            return change(value)
        is_access = isinstance(value, tree.Load | tree.Atomic)
        return walk.map_operands(value, changed) if is_access else value

    return walk.mapped(block, changed)


def is_block_barrier(statement: tree.Statement) -> bool:
    return isinstance(statement, tree.Barrier) and statement.mask is None


def has_collective(block: tree.Block) -> bool:
    """Whether it has a barrier, a shuffle or a vote."""
    return any(
        isinstance(each, tree.Barrier) or isinstance(action_of(each), tree.Shuffle | tree.Ballot)
        for each in walk.statements(block)
    )
