"""The order of the steps from a forward kernel's code to the backward kernel's."""

import itertools
from collections.abc import Collection
from dataclasses import replace
from typing import NamedTuple

from playground.compiler.analysis import accesses
from playground.compiler.derive.adjoint import refuse_deep_loops
from playground.compiler.derive.backward import history, shared_memory
from playground.compiler.derive.backward.aligning import with_aligned_trips
from playground.compiler.derive.backward.convergence import converged
from playground.compiler.derive.backward.flow import OLD_VALUE, find_activity, refusal
from playground.compiler.derive.backward.preparing import without_copies
from playground.compiler.derive.backward.refills import with_refills
from playground.compiler.derive.backward.replay import UNREPEATABLE, Replayer
from playground.compiler.derive.backward.sweep import GridSweeper
from playground.compiler.derive.backward.tidying import without_dead_work, without_idle_barriers
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.grid import GridKernel
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import DOUBLE, FLOAT, INT
from playground.compiler.passes.dead_code import pruned
from playground.compiler.passes.history import has_history, lower_history

_FORMATS = {FLOAT: Format.FLOAT32, DOUBLE: Format.FLOAT64}
_MOST_THREADS = 1024


class Derivation(NamedTuple):
    main: tree.Block  # for any launch: with atomics, and with extents for its stacks' lengths
    cotangents: dict[Memory, Memory]
    layout: shared_memory.Layout
    history: dict[tree.Extent, tree.Expression]  # the estimate of each


def derived(
    kernel: GridKernel, module: tree.Module, wanted: Collection[Memory], given: Collection[Memory]
) -> Derivation:
    """`module` is the kernel's, prepared."""
    refuse_deep_loops(module.main)
    names, span = Names.of(module), module.span
    names.reserve(each.name for group in (kernel.memories, kernel.parameters) for each in group)
    main = converged(history.with_trips(with_aligned_trips(module.main, names)), names)
    activity = find_activity(kernel, main, wanted, given)
    main, refilled = with_refills(main)
    replayer = Replayer(main, names, activity, refilled)

    cotangents = {m: _cotangent(m, format_, names) for m, format_ in activity.memories.items()}
    lanes = -(-(kernel.most_threads or _MOST_THREADS) // grid.WARP_SIZE) * grid.WARP_SIZE
    slots = {
        scalar: Memory(names.fresh("d_lanes"), "shared", format_, lanes * format_.size)
        for scalar, format_ in _FORMATS.items()
    }
    thread = tree.Variable(names.fresh("thread"), INT, "thread")
    sweeper = GridSweeper(replayer.replay, names, activity.storage, cotangents, slots, thread)
    main = _after_recording(without_idle_barriers(sweeper.swept(span)), replayer)
    _refuse_old_values(main)

    used = dict.fromkeys(address.memory for _, address in accesses.accesses(main))
    own = [each for each in (*cotangents.values(), *slots.values()) if each in used]
    shared = [m for m in (*(each for each in used if each not in own), *own) if m.space == "shared"]
    doubled = [cotangents[m] for m, format_ in activity.memories.items() if format_.size == 2]
    layout = shared_memory.lay_out(shared, doubled, names)
    start = layout.cleared([m for m in shared if m in own], slots.values(), thread, names, span)
    main = tree.Declare(thread, shared_memory.THREAD_NUMBER, span), *start, *main
    main = accesses.readdressed(main, lambda address: replace(address, part=0, width=1))
    main = _with_stacks(replace(module, main=main))
    main, estimates = history.sized(pruned(without_copies(main), is_convergent=True), names)
    return Derivation(main, cotangents, layout, estimates)


def _cotangent(memory: Memory, format_: Format, names: Names) -> Memory:
    """Halves get floats, in which sums keep their digits."""
    own = _FORMATS[format_.scalar]
    size = memory.size and memory.size // format_.size * own.size
    return Memory(names.fresh(f"d_{memory.name}"), memory.space, own, size, memory.shape)


def _after_recording(sweep: tree.Block, replayer: Replayer) -> tree.Block:
    """With as much of the forward run before it as fills the tapes that it reads."""
    used = walk.used(
        *(own for each in walk.statements(sweep) for own in walk.own_expressions(each))
    )
    declarations = [each for each in replayer.tapes if walk.stored(each) in used]
    if not declarations:
        return sweep
    tapes = walk.declared(tuple(declarations))
    recording = without_idle_barriers(without_dead_work(replayer.recording, tapes, ()), tapes)
    # The sweep may refill a tile that the recording has just used.
    reused = accesses.touched(recording) & accesses.written(sweep)
    barrier = [tree.Barrier(declarations[0].span)] * bool(reused)
    return *declarations, *recording, *barrier, *sweep


def _with_stacks(module: tree.Module) -> tree.Block:
    """They start where first used: after idle threads have returned, the others agree on depths."""
    before = list(itertools.takewhile(lambda each: not has_history((each,)), module.main))
    taken = tuple(walk.declared(module.main))  # as globals, for their names
    rest = replace(module, main=module.main[len(before) :], globals=taken)
    return *before, *lower_history(rest, capacity=1).main


def _refuse_old_values(main: tree.Block) -> None:
    for each in walk.statements(main):
        match each:
            case tree.Declare(value=tree.Uniform(name)) | tree.Assign(value=tree.Uniform(name)):
                if name == UNREPEATABLE:
                    raise refusal(OLD_VALUE, each.span)
