"""Takes out of a backward kernel the stores and barriers that its reruns do not need."""

from collections.abc import Collection
from dataclasses import replace

from playground.compiler.analysis import accesses
from playground.compiler.analysis.accesses import is_block_barrier
from playground.compiler.derive.backward.refills import Refill
from playground.compiler.ir import tree, walk
from playground.compiler.ir.memory import Memory
from playground.compiler.passes.dead_code import pruned


def without_dead_work(
    block: tree.Block, wanted: Collection[tree.Storage], cotangents: Collection[Memory]
) -> tree.Block:
    """Later code reads `wanted` and the `cotangents`, and no other memory that the block writes."""
    written, needed = accesses.written(block), set(cotangents)

    def if_needed(each: tree.Statement) -> tree.Block:
        address = accesses.address_of(each)
        return (each,) * (not address or accesses.is_load(each) or address.memory in needed)

    # Starting from none finds that a sum which feeds only itself is of no use.
    known = -1
    while known < (known := len(needed)):
        kept = pruned(walk.rewritten(block, if_needed), wanted, is_convergent=True)
        needed |= accesses.loaded(kept) & written
    while _size(fewer := _without_dead_stores(kept, set(cotangents))) < _size(kept):
        kept = pruned(fewer, wanted, is_convergent=True)
    return kept


def _size(block: tree.Block) -> int:
    return sum(1 for _ in walk.statements(block))


def _without_dead_stores(block: tree.Block, live: set[Memory]) -> tree.Block:
    """Turns `live` from what is read after the block into what is read from its start on."""
    kept: list[tree.Statement] = []
    for each in reversed(block):
        if isinstance(each, Refill):
            live -= {each.memory}
        elif isinstance(each, tree.If):
            other = set(live)
            branches = (
                _without_dead_stores(each.if_true, live),
                _without_dead_stores(each.if_false, other),
            )
            each = tree.If(each.condition, *branches, each.span)
            live |= other
        elif isinstance(each, tree.Loop):
            refilled = {own.memory for own in walk.statements(each.body) if isinstance(own, Refill)}
            live |= accesses.loaded(each.body) - refilled
            each = replace(each, body=_without_dead_stores(each.body, set(live)))
        elif address := accesses.address_of(each):
            if accesses.is_load(each):
                live.add(address.memory)
            elif address.memory not in live:
                continue
        kept.append(each)
    return tuple(reversed(kept))


def without_idle_barriers(block: tree.Block, wanted: Collection[tree.Storage] = ()) -> tree.Block:
    """Those with no access to order since the barrier before. Other code must end in a barrier."""
    ordered = accesses.loaded(block) & accesses.written(block)
    for each, address in accesses.accesses(block):
        action = accesses.action_of(each)
        if action is None or (isinstance(action, tree.Atomic) and action.operation != "add"):
            ordered.add(address.memory)
    return pruned(_Barriers(ordered).block(block, is_pending=False)[0], wanted, is_convergent=True)


class _Barriers:
    def __init__(self, ordered: set[Memory]) -> None:
        self._ordered = ordered

    def _has_access(self, statement: tree.Statement) -> bool:
        return not self._ordered.isdisjoint(accesses.touched((statement,)))

    def block(self, block: tree.Block, *, is_pending: bool) -> tuple[tree.Block, bool]:
        """An access is pending until a barrier of the block. Also gives whether one is left so."""
        kept: list[tree.Statement] = []
        for each in block:
            if isinstance(each, tree.Barrier):
                kept += [tree.Barrier(each.span, each.mask)] * is_pending
                is_pending &= each.mask is not None
            elif isinstance(each, tree.If):
                if_true, first = self.block(each.if_true, is_pending=is_pending)
                if_false, second = self.block(each.if_false, is_pending=is_pending)
                kept.append(replace(each, if_true=if_true, if_false=if_false))
                is_pending = first or second
            elif isinstance(each, tree.Loop):
                ends_pending = self._ends_pending(each.body)
                has_barrier = any(map(is_block_barrier, walk.statements(each.body)))
                if is_pending and has_barrier and not ends_pending:
                    kept.append(tree.Barrier(each.span))  # once, so that trips need not
                    is_pending = False
                is_pending |= ends_pending
                kept.append(replace(each, body=self.block(each.body, is_pending=is_pending)[0]))
            else:
                kept.append(each)
                is_pending |= self._has_access(each)
        return tuple(kept), is_pending

    def _ends_pending(self, block: tree.Block) -> bool:
        last = (
            each for each in reversed(block) if is_block_barrier(each) or self._has_access(each)
        )
        return not isinstance(next(last, None), tree.Barrier | None)
