"""What of a grid must also run when only one thread, or a sample of blocks, is of interest."""

from dataclasses import replace

from playground.compiler import limits
from playground.compiler.analysis import accesses
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import GridKernel
from playground.compiler.ir.memory import Space
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.jumps import remove_jumps


def for_bystanders(module: tree.Module, *, has_aliases: bool) -> tree.Block:
    """Without the work that no other thread could notice, unless by a race."""
    with limits.deep_stack(module.span):
        main = _until_the_last_meeting(remove_jumps(module).main)
        whole = walk.expressions(module.main)
        read = {e.address.memory for e in whole if isinstance(e, tree.Load | tree.Atomic)}

        def if_read(each: tree.Statement) -> tree.Block:
            memory = each.address.memory if isinstance(each, tree.StoreMemory) else None
            return () if memory and memory.space == "global" and memory not in read else (each,)

        return pruned(main if has_aliases else walk.rewritten(main, if_read))


def ordered_spaces(module: tree.Module) -> set[Space]:
    """Those with an atomic whose result is used, so that the order of the threads matters."""
    with limits.deep_stack(module.span):
        main = pruned(remove_jumps(module).main)
    read = {each for each in walk.expressions(main) if isinstance(each, tree.Variable)}
    return {
        each.value.address.memory.space
        for each in walk.statements(main)
        if isinstance(each, tree.Declare | tree.Assign) and isinstance(each.value, tree.Atomic)
        if each.variable in read
    }


def blocks_depend(kernel: GridKernel) -> bool:
    """Whether one may wait for another, or take its work, so that none can be left out."""
    return kernel.has_fences or "global" in ordered_spaces(kernel.module)


def _until_the_last_meeting(block: tree.Block) -> tree.Block:
    """Threads meet at barriers, shuffles, votes and atomics."""
    for at in reversed(range(len(block))):
        last = block[at]
        has_atomic = any(isinstance(each, tree.Atomic) for each in walk.expressions((last,)))
        if has_atomic or accesses.has_collective((last,)):
            if isinstance(last, tree.If):
                if_true, if_false = map(_until_the_last_meeting, (last.if_true, last.if_false))
                last = replace(last, if_true=if_true, if_false=if_false)
            return (*block[:at], last)
    return ()
