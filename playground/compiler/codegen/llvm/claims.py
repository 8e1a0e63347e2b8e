"""The code by which threads share out the chunks of a run. All kernels have the one copy.

Each thread starts on a part of its own, so that in the next run it finds that memory in its own
caches. Then it helps with the others'.
"""

from collections.abc import Sequence

from playground.compiler.codegen.llvm import ir, protocol
from playground.compiler.codegen.llvm.ir import I32, I64, PTR
from playground.compiler.codegen.llvm.reports import Reports
from playground.compiler.ir.types import Type


def chunk_function(lanes: int, uniforms: Sequence[tuple[str, Type]] = ()) -> ir.Function:
    """An entry point, for the claims to call: see `protocol`."""
    function = ir.Function(ir.Module(lanes), protocol.ENTRY, [(PTR, 1)] * 4 + [(I64, 1)] * 3)
    names, address = [n for n, type_ in uniforms for _ in range(type_.size)], function.parameters[1]
    function.uniforms = lambda name: address.at(ir.F64, names.index(name)).load(ir.F64)
    return function


def generate(bell: int) -> str:
    """It first adds 1 to the int64 at that address, for idle threads that watch it."""
    function = ir.Function(ir.Module(1), protocol.ENTRY, [(PTR, 1)] * 4)
    launch, _, report, _ = function.parameters
    function.value(f"atomicrmw add ptr inttoptr (i64 {bell} to ptr), i64 1 monotonic", I64)
    reports, turn = Reports(launch, report), report.at(I32, protocol.TURN)
    first, end, chunk, parts, part_length, code, counts = (
        launch.at(I64, slot).load(PTR if slot == protocol.CODE else I64)
        for slot in range(protocol.START, protocol.STREAMS)
    )
    own = report.at(I32, protocol.PART).load(I32).cast("zext", I64)
    parts_done = function.slot(I64, start=0)
    with function.loop() as go_on_if:
        goes_on = report.at(I32, protocol.SITE).load(I32).equals(0) & turn.load(I32).differs(0)
        go_on_if(goes_on & (parts_done.get() < parts))
        part = function.binary("urem", own + parts_done.get(), parts)
        count = launch.at(I64, counts + part)
        taken = function.value(f"atomicrmw add {count}, i64 1 monotonic", I64)
        number = part * part_length + taken
        reports.position.set(start := first + number * chunk)
        is_claimed = (taken < part_length) & reports.is_wanted()
        parts_done.set(parts_done.get() + (~is_claimed).cast("zext", I64))
        with function.when(is_claimed):
            stop = function.intrinsic("smin", start + chunk, end)
            function.call_address(code, *function.parameters, number, start, stop)
            turn.store(turn.load(I32) - 1)
    function.emit("fence seq_cst")  # stores past the caches are in no order without it
    function.finish(None)
    return str(function.module)
