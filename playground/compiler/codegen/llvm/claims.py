"""How threads share out the chunks of a run.

Each starts on a part of its own, so that in the next run it finds that memory in its own caches.
Then it helps with the others'.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from playground.compiler.codegen.llvm import protocol
from playground.compiler.codegen.llvm.ir import I32, I64, Reg
from playground.compiler.codegen.llvm.reports import Reports


@contextmanager
def each_chunk(
    launch: Reg, report: Reg, reports: Reports, first_count: Reg | int
) -> Iterator[tuple[Reg, Reg]]:
    """Repeats what is emitted inside, from `reports.position`, with a chunk's number and end."""
    function, turn = launch.function, report.at(I32, protocol.TURN)
    first, end, chunk, parts, part_length = (
        launch.at(I64, slot).load(I64) for slot in range(protocol.START, protocol.STREAMS)
    )
    own = report.at(I32, protocol.PART).load(I32).cast("zext", I64)
    parts_done = function.slot(I64, start=0)
    with function.loop() as go_on_if:
        go_on_if((parts_done.get() < parts) & turn.load(I32).differs(0))
        part = function.binary("urem", own + parts_done.get(), parts)
        count = launch.at(I64, part + first_count)
        taken = function.value(f"atomicrmw add {count}, i64 1 monotonic", I64)
        number = part * part_length + taken
        reports.position.set(start := first + number * chunk)
        is_claimed = (taken < part_length) & reports.is_wanted()
        parts_done.set(parts_done.get() + (~is_claimed).cast("zext", I64))
        with function.when(is_claimed):
            yield number, function.intrinsic("smin", start + chunk, end)
            turn.store(turn.load(I32) - 1)
