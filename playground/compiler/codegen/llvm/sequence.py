"""Code with which threads go through several launches together, without returning to Python.

It is an entry point like any other, whose positions are the threads that take part. Its slots from
FIRST_INPUT on are the count of launches, the code of `claims`, and for each launch the address of
its own slots and how many threads are in it.
"""

import functools

from playground.compiler.codegen.llvm import claims, protocol
from playground.compiler.codegen.llvm.ir import I32, I64, PTR
from playground.compiler.codegen.llvm.reports import Reports

_SLOTS_A_LAUNCH = 2
# A thread that has waited this long leaves the rest to the others, which may need its core.
_MOST_SPINS = 2**21


@functools.cache
def generate() -> str:
    function = claims.chunk_function(1)
    launch, uniforms, report, scratch, thread, *_ = function.parameters
    reports, count = Reports(launch, report), launch.at(I64, protocol.FIRST_INPUT).load(I64)
    claim = launch.at(I64, protocol.FIRST_INPUT + 1).load(PTR)
    table = launch.at(I64, protocol.FIRST_INPUT + 2)
    own_report = function.slot(I32, protocol.POSITION * 2, start=0).address
    own_report.at(I32, protocol.PART).store(thread.cast("trunc", I32))
    reports.position.set(thread)
    done, spins = function.slot(I64, start=0), function.slot(I64, start=0)
    with function.loop() as go_on_if:
        go_on_if((done.get() < count) & (spins.get() < _MOST_SPINS) & reports.is_wanted())
        slots, busy = (
            table.at(I64, done.get() * _SLOTS_A_LAUNCH + each) for each in range(_SLOTS_A_LAUNCH)
        )
        own_report.at(I32, protocol.TURN).store(function.constant(I32, -1))
        function.value(f"atomicrmw add {busy}, i64 1 seq_cst", I64)
        function.call_address(claim, slots.load(PTR), uniforms, own_report, scratch)
        # All its chunks have been claimed, so they are done when no thread is left in it.
        function.value(f"atomicrmw sub {busy}, i64 1 seq_cst", I64)
        spins.set(0)
        with function.loop() as wait_if:
            others = function.value(f"load atomic i64, {busy} acquire, align 8", I64)
            wait_if(others.differs(0) & (spins.get() < _MOST_SPINS))
            spins.set(spins.get() + 1)
        done.set(done.get() + 1)
    reports.finish()
    return str(function.module)
