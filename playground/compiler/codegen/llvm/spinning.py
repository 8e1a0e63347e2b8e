"""Code with which a thread signals others, and then waits for them without going to sleep.

Its entry point is `run(int64 *signal, int64 *watched, int64 *least, void *unused)`. It adds 1 to
the first, and returns when the second reaches the third, or after about half a millisecond.
"""

import platform

from playground.compiler.codegen.llvm import ir, protocol
from playground.compiler.codegen.llvm.ir import I64, PTR

_MOST_SPINS = 2**14
_HAS_PAUSE = platform.machine().lower() in ("x86_64", "amd64")


def generate() -> str:
    function = ir.Function(ir.Module(1), protocol.ENTRY, [(PTR, 1)] * 4)
    signal, watched, least, _ = function.parameters
    function.value(f"atomicrmw add {signal}, i64 1 seq_cst", I64)
    spins = function.slot(I64, start=0)
    with function.loop() as wait_if:
        now = function.value(f"load atomic i64, {watched} acquire, align 8", I64)
        wait_if((now < least.load(I64)) & (spins.get() < _MOST_SPINS))
        spins.set(spins.get() + 1)
        if _HAS_PAUSE:  # which leaves the core to its other hardware thread
            function.module.definitions["pause"] = "declare void @llvm.x86.sse2.pause()"
            function.emit("call void @llvm.x86.sse2.pause()")
    function.finish(None)
    return str(function.module)
