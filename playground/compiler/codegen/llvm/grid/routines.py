"""Accesses at any indices, as routines that a process compiles once.

Vectors come and go through memory. `scale` is the distance between elements, which is more than 1
only where a run in float64 has stretched the memory.
"""

from collections.abc import Callable

from playground.compiler.codegen.llvm import memory
from playground.compiler.codegen.llvm.grid import formats
from playground.compiler.codegen.llvm.grid.faults import Reporter
from playground.compiler.codegen.llvm.grid.masks import bits_of, mask_of
from playground.compiler.codegen.llvm.ir import BYTES, FLOATS, I1, I32, I64, Reg
from playground.compiler.ir.memory import Format

_PIECE = 16  # lanes that are looked at together: a block's rows are often this long


def total(value: Reg, mask: Reg) -> Reg:
    """Of the running lanes."""
    terms = mask.function.select(mask, value, -0.0)
    return terms.reduce("fadd" if value.kind in FLOATS else "add")


def _scaled(index: Reg, scale: int) -> Reg:
    return index if scale == 1 else index.resized(I64) * scale


def _return_unless_inside(count: Reg, indices: Reg, bits: Reg, reporter: Reporter) -> None:
    function = count.function
    outside = bits & bits_of(memory.is_outside(indices.load(I32, function.lanes), count))
    with function.when(outside.differs(0), rare=True):
        lane = memory.lowest_bit(outside)
        reporter.note(lane, indices.at(I32, lane).load(I32))
        function.emit("ret void")
        function.start(function.label())


def access_lanes(
    verb: str,
    kind: str,
    scale: int,
    values: Reg,
    base: Reg,
    count: Reg,
    indices: Reg,
    bits: Reg,
    *reporter: Reg,
) -> None:
    """Does "load", "store", "add" or "exch". Indices often prove consecutive, or all one."""
    function, width = base.function, min(base.function.lanes, _PIECE)
    _return_unless_inside(count, indices, bits, Reporter(*reporter))
    left = function.slot(I32, start=bits)
    with function.loop() as go_on_if:
        go_on_if(left.get().differs(0))
        lane = memory.lowest_bit(left.get())
        start = lane & -width
        own = (bits >> start) & (2**width - 1)
        left.set(left.get() ^ (own << start))
        mask, place = mask_of(own, width), values.at(kind, start)
        index, first = indices.at(I32, start).load(I32, width), indices.at(I32, lane).load(I32)

        def all_are(expected: Reg) -> Reg:
            differing: Reg = bits_of(index.differs(expected)) & own
            return differing.equals(0)

        done, origin = function.label(), first - (lane - start)
        if scale == 1:
            with function.when(all_are(origin + function.lane_numbers(width)), then=done):
                _consecutive(verb, kind, place, base.at(kind, origin), mask)
        if verb in ("load", "add"):
            with function.when(all_are(first), then=done):
                old = (address := base.at(kind, _scaled(first, scale))).load(kind)
                if verb == "load":
                    place.store(old.splat(width))
                else:
                    address.store(old + total(place.load(kind, width), mask))
        if verb == "load":
            place.store(
                memory.gather(base, kind, _scaled(function.select(mask, index, first), scale))
            )
        else:
            with memory.each_bit(own << start) as each:
                address = base.at(kind, _scaled(indices.at(I32, each).load(I32), scale))
                value = values.at(kind, each).load(kind)
                if verb == "exch":
                    values.at(kind, each).store(address.load(kind))
                address.store(address.load(kind) + value if verb == "add" else value)
        function.jump(done)
        function.start(done)


def _consecutive(verb: str, kind: str, place: Reg, address: Reg, mask: Reg) -> None:
    value, old = place.load(kind, mask.lanes), memory.load_masked(address, kind, mask)
    if verb in ("load", "exch"):
        place.store(old)
    if verb != "load":
        memory.store_masked(address, old + value if verb == "add" else value, mask)


def update_lanes(
    operation: str,
    format_: Format,
    stretch: int,
    kind: str,
    is_contended: bool,
    values: Reg,
    others: Reg,
    base: Reg,
    count: Reg,
    indices: Reg,
    bits: Reg,
    *reporter: Reg,
) -> None:
    """An atomic, lane after lane. The old values replace its first operands."""
    stored = formats.stored_kind(format_, stretch)
    _return_unless_inside(count, indices, bits, Reporter(*reporter))
    with memory.each_bit(bits) as lane:
        index = indices.at(I32, lane).load(I32).resized(I64)
        place = values.at(kind, lane)
        operands = place.load(kind), others.at(kind, lane).load(kind)

        def change(raw: Reg) -> Reg:
            place.store(old := formats.decoded(raw, format_, kind))
            return formats.encoded(_updated(operation, format_, old, *operands), format_, stored)

        address = base.at("i8", index * (format_.size * stretch))
        if is_contended:
            _exchange(address, stored, change)
        else:
            address.store(change(address.load(stored)))


def _exchange(address: Reg, kind: str, change: Callable[[Reg], Reg]) -> None:
    function, whole, align = address.function, f"i{8 * BYTES[kind]}", f"align {BYTES[kind]}"
    with function.loop() as go_on_if:
        old = function.value(f"load atomic {whole}, {address} monotonic, {align}", whole)
        new = change(old.cast("bitcast", kind)).cast("bitcast", whole)
        swap = f"cmpxchg {address}, {old}, {new} seq_cst monotonic, {align}"
        outcome = function.value(swap, f"{{{whole}, i1}}")
        go_on_if(~function.value(f"extractvalue {outcome}, 1", I1))


def _updated(operation: str, format_: Format, old: Reg, x: Reg, y: Reg) -> Reg:
    function = old.function
    sign = "o" if old.kind in FLOATS else "u" if format_.startswith("u") else "s"
    match operation:
        case "add":
            return old + x
        case "min" | "max":
            predicate = sign + ("lt" if operation == "min" else "gt")
            return function.select(function.compare(predicate, x, old), x, old)
        case "exch":
            return x
        case "cas":
            return function.select(old.equals(x), y, old)
        case "inc":
            return function.select(function.compare(f"{sign}ge", old, x), 0, old + 1)
        case "dec":
            return function.select(
                old.equals(0) | function.compare(f"{sign}gt", old, x), x, old - 1
            )
    return function.binary(operation, old, x)
