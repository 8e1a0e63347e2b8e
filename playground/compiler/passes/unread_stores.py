"""Drops what a grid kernel's threads do that no other thread of the launch could notice."""

from playground.compiler import limits
from playground.compiler.ir import tree, walk
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.jumps import remove_jumps


def without_unread_stores(module: tree.Module) -> tree.Block:
    """Without the results that no thread reads, and the work that goes into them.

    No two of its pointers may be given the same memory.
    """
    with limits.deep_stack(module.span):
        main = remove_jumps(module).main
        actions = (e for e in walk.expressions(main) if isinstance(e, tree.Load | tree.Atomic))
        read = {each.address.memory for each in actions}

        def if_read(each: tree.Statement) -> tree.Block:
            memory = each.address.memory if isinstance(each, tree.StoreMemory) else None
            return () if memory and memory.space == "global" and memory not in read else (each,)

        return pruned(walk.rewritten(main, if_read))
