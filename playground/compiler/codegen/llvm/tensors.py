"""Code that finds a run's tensors, and that zeroes and writes its results."""

import math
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from playground.compiler.codegen.llvm import memory, protocol, transposes
from playground.compiler.codegen.llvm.arrays import LocalArray
from playground.compiler.codegen.llvm.frame import Frame
from playground.compiler.codegen.llvm.gradients import Target
from playground.compiler.codegen.llvm.ir import BYTES, I64, PTR, Reg, kind_of
from playground.compiler.codegen.llvm.layout import Row, Vector
from playground.compiler.codegen.llvm.ordering import AdditionLog
from playground.compiler.codegen.llvm.plan import Plan
from playground.compiler.codegen.llvm.slabs import GradientSlab
from playground.compiler.codegen.llvm.windows import SQUARE
from playground.compiler.ir import walk
from playground.compiler.ir.interface import Input
from playground.compiler.ir.symbolic import most
from playground.compiler.ir.types import FLOAT

_LARGEST_ROW_ASIDE, _LONG_ROW = 2**18, 2**15  # bytes


class Tensors:
    def __init__(self, plan: Plan, frame: Frame, launch: Reg) -> None:
        self._plan, self._frame, self._launch = plan, frame, launch
        self._float = frame.primitives.kind(FLOAT)
        self.output_kind = frame.primitives.kind(frame.interface.output_type)
        self._first_result = protocol.FIRST_INPUT + len(frame.interface.inputs)
        self._streams = launch.at(I64, protocol.STREAMS).load(I64).differs(0)
        # A line that is also stored to in the usual way must be read back from memory.
        row = plan.layout.row_length * BYTES[self.output_kind]
        self._may_stream = row % protocol.CACHE_LINE == 0 or most(row) >= _LONG_ROW
        self._inputs = [self._address(at) for at in range(protocol.FIRST_INPUT, self._first_result)]
        self._written: Reg | None = None
        self._output = None if plan.targets else self._address(self._first_result)
        if self._output and frame.interface.written_shape is not None:
            self._written, self._output = self._output, None
        declared = walk.declared(plan.interior.main) if plan.interior else ()
        self._slabs = {each.input: each for each in declared if isinstance(each, GradientSlab)}

    def begin_chunk(self, chunk: Reg) -> None:
        """Zeroes the chunk's own copies of gradients."""
        for number in range(len(self._plan.targets)):
            copy, size = self._copy(number, chunk)
            with chunk.function.when(size.differs(0)):
                memory.clear(copy, size)

    @contextmanager
    def during(self, row: Row) -> Iterator[None]:
        """Points the frame at the row's item of each input and gradient."""
        frame = self._frame
        for address, input_ in zip(self._inputs, frame.interface.inputs, strict=True):
            kind = frame.primitives.kind(input_.type)
            frame.inputs[input_.name] = _item(address, kind, input_, row)
        if self._written:
            size = math.prod(frame.interface.written)
            frame.written[:] = [self._written.at(self.output_kind, row.item * size)]
        with ExitStack() as stack:
            for number, (name, target) in enumerate(self._plan.targets.items()):
                copy, kind = self._copy(number, row.chunk)[0], kind_of(target.dtype)
                base = _item(copy, kind, frame.interface.input(name), row)
                if self._is_summed_aside(target):
                    base = stack.enter_context(self._aside(base, kind, target, row))
                elif target.piece and target.tile_bytes and name not in self._slabs:
                    piece, size = target.piece, target.tile_bytes
                    first, end = (divmod(at + (piece - 1), piece)[0] for at in row.visited)
                    memory.clear(copy.at("i8", first * size), (end - first) * size)
                frame.gradients[name] = base, kind
            yield

    def begin_vector(self, vector: Vector | None) -> None:
        """Outside the interior, slabs are summed in place."""
        frame, length = self._frame, self._plan.log_length
        if vector and length:
            for name, (base, kind) in frame.gradients.items():
                frame.logs[name] = AdditionLog(base, kind, length, frame.scratch)
        if vector and vector.count:
            for name, slab in self._slabs.items():
                size = vector.count.cast("zext", I64) * (slab.length * BYTES[self._float])
                memory.clear(self._slabs_at(name, vector), size)

    def end_vector(self, vector: Vector | None, result: Reg) -> None:
        """With no vector, a single element has run."""
        while self._frame.logs:
            self._frame.logs.popitem()[1].play()
        if self._output:
            address = self._output.at(self.output_kind, self._frame.reports.position.get())
            if vector is None:
                address.store(result)
            elif is_partial := vector.is_partial:
                memory.store_running(address, result, is_partial, vector.running)
            else:
                memory.store_result(address, result, self._streams if self._may_stream else None)
        elif vector and not vector.count:
            for name, gradient in self._slabs.items():
                self._write(self._frame.arrays[gradient][0], self._slabs_at(name, vector))

    def _write(self, slabs: LocalArray, address: Reg) -> None:
        if slabs.length < SQUARE:
            memory.store_result(address, transposes.interleaved(slabs), self._streams)
            return
        spare = self._frame.scratch.array(slabs.kind, slabs.length, slabs.lanes)
        transposes.write_out(slabs, spare.base)
        size = address.function.constant(I64, slabs.bytes)
        memory.copy_result(address, spare.base, size, self._streams)

    def _address(self, slot: int) -> Reg:
        return self._launch.at(I64, slot).load(PTR).at("i8", protocol.DATA_FIELD).load(PTR)

    def _copy(self, number: int, chunk: Reg) -> tuple[Reg, Reg]:
        """Where a chunk adds to a gradient; and that copy's size, or 0 if all chunks share it."""
        slot = self._first_result + 2 * number
        size = self._launch.at(I64, slot + 1).load(I64)
        return self._address(slot).at("i8", chunk * size), size

    def _slabs_at(self, name: str, vector: Vector) -> Reg:
        base, kind = self._frame.gradients[name]
        return base.at(kind, vector.offset * self._slabs[name].length)

    def _is_summed_aside(self, target: Target) -> bool:
        is_a_row = 1 != self._plan.layout.row_length == target.piece
        fits = 0 < most(target.tile_bytes) <= _LARGEST_ROW_ASIDE
        return bool(self._plan.interior) and is_a_row and fits

    @contextmanager
    def _aside(self, base: Reg, kind: str, target: Target, row: Row) -> Iterator[Reg]:
        """Sums a row's own part of a gradient in scratch memory, which stays in the cache."""
        tile = self._frame.scratch.array(kind, target.tile_bytes // BYTES[kind], 1)
        number = divmod(row.offset, self._plan.layout.row_length)[0]
        start = number.cast("zext", I64) * target.tile_bytes
        tile.clear()
        yield tile.base.at("i8", -start)
        size = base.function.constant(I64, target.tile_bytes)
        memory.copy_result(base.at("i8", start), tile.base, size, self._streams)


def _item(base: Reg, kind: str, input_: Input, row: Row) -> Reg:
    return base.at(kind, row.item * math.prod(input_.shape)) if input_.batched else base
