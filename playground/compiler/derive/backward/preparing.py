"""Brings a forward kernel into the plain form that the later steps expect."""

from collections.abc import Mapping
from dataclasses import replace

from playground.compiler.analysis import accesses
from playground.compiler.analysis.affine import apply, assignments, compare, converted, integer
from playground.compiler.derive.readable.copies import Copies, merged
from playground.compiler.derive.zero_guards import with_narrow_zero_guards
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.memory import Memory
from playground.compiler.ir.types import FLOAT, INT, UINT
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.jumps import remove_jumps


def prepared(module: tree.Module, aliases: Mapping[Memory, Memory]) -> tree.Module:
    """With no jumps, assertions or printing, and no action in a loop's header."""
    main = walk.rewritten(remove_jumps(module).main, _plain)
    if aliases:
        main = accesses.readdressed(
            main, lambda a: replace(a, memory=aliases.get(a.memory, a.memory))
        )
        main = walk.renamed(main, {grid.is_null(a): grid.is_null(b) for a, b in aliases.items()})
    main = walk.rewritten(pruned(without_copies(main)), _with_int_counter)
    return with_narrow_zero_guards(replace(module, main=main))


def without_copies(block: tree.Block) -> tree.Block:
    copies = Copies(block, len(grid.INTERFACE.output_shape))
    return walk.renamed(copies.block(merged(block)), copies.adopted)


def _plain(each: tree.Statement) -> tree.Block:
    match each:
        case tree.Assert() | tree.Print():
            return ()
        case tree.Store(element, tree.Apply("fma", (a, b, c))) if c == element and c.type == FLOAT:
            return (replace(each, value=apply("+", c, apply("*", a, b))),)  # a sum needs no history
        case tree.Loop(counter) if any(
            map(accesses.action_of, filter(None, (counter, *each.step)))
        ):
            return without_header(each)
    return (each,)


def without_header(loop: tree.Loop) -> tree.Block:
    plain = tree.Loop(None, loop.condition, (), loop.body + loop.step, loop.span)
    return (loop.counter, plain) if loop.counter else (plain,)


def _with_int_counter(each: tree.Statement) -> tree.Block:
    """`for (uint i = 0; i < 8; i++)` with an int, which can count down past zero."""
    match each:
        case tree.Loop(
            tree.Declare(old, tree.Constant(int(first))),
            tree.Apply("<", (tested, tree.Constant(int(end)))),
            (tree.Assign(stepped, tree.Apply("+", (added, tree.Constant(int(size))))),),
        ) if (
            old == tested == stepped == added
            and old.type == UINT
            and max(first, end, size) < 2**30
            and old not in assignments(each.body)
        ):
            new, span = replace(old, type=INT), each.span
            step = tree.Assign(new, apply("+", new, integer(size)), span)
            body = walk.renamed(each.body, {old: converted(UINT, new)})
            start = tree.Declare(new, integer(first), span)
            return (tree.Loop(start, compare("<", new, integer(end)), (step,), body, span),)
    return (each,)
