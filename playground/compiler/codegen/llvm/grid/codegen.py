"""The entry point. It runs blocks one after another, each in rounds from barrier to barrier."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from playground.compiler import limits
from playground.compiler.analysis.affine import Forms
from playground.compiler.codegen.llvm import claims, ir, memory
from playground.compiler.codegen.llvm.arrays import LocalArray, Scratch
from playground.compiler.codegen.llvm.codegen import Generated
from playground.compiler.codegen.llvm.elementary import Elementary
from playground.compiler.codegen.llvm.frame import Frame
from playground.compiler.codegen.llvm.grid import patterns, protocol
from playground.compiler.codegen.llvm.grid.accesses import MARGIN, Memories, Region
from playground.compiler.codegen.llvm.grid.faults import GridReports, Place
from playground.compiler.codegen.llvm.grid.primitives import CPrimitives
from playground.compiler.codegen.llvm.grid.rounds import GangRun, Round
from playground.compiler.codegen.llvm.grid.statements import Gang
from playground.compiler.codegen.llvm.grid.warps import Warp
from playground.compiler.codegen.llvm.ir import F64, FLOATS, I1, I32, I64, PTR, Reg
from playground.compiler.codegen.llvm.lanes import LaneValue, Patterned
from playground.compiler.codegen.llvm.protocol import CACHE_LINE, HISTORY
from playground.compiler.codegen.llvm.uniformity import VARYING
from playground.compiler.errors import CompileError
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.memory import Memory
from playground.compiler.passes.grid_ranges import specialised
from playground.compiler.passes.segments import cut_at_barriers


@dataclass(frozen=True)
class GridCode:
    generated: Generated
    places: tuple[Place, ...]  # by site, from 1
    # In operations for a block.
    most_work: float
    likely_work: float


def generate(
    kernel: grid.GridKernel,
    usage: protocol.Usage,
    shape: protocol.Shape,
    dtype: np.dtype[Any],
    *,
    has_avx512: bool,
) -> GridCode:
    with limits.deep_stack(kernel.module.span):
        return _Generator(kernel, usage, shape, dtype, has_avx512).generate()


def _lanes(main: tree.Block, block: tuple[int, int, int]) -> int:
    """A gang within one row has one threadIdx.y. But a kernel that can tell gets warps."""
    sees_warps = any(
        isinstance(each, tree.Shuffle | tree.Ballot) for each in walk.expressions(main)
    ) or any(
        isinstance(each, tree.Print) or (isinstance(each, tree.Barrier) and each.mask)
        for each in walk.statements(main)
    )
    row = math.gcd(block[0], grid.WARP_SIZE)
    return grid.WARP_SIZE if sees_warps or row < 8 or block[0] == math.prod(block) else row


class _Generator:
    def __init__(
        self,
        kernel: grid.GridKernel,
        usage: protocol.Usage,
        shape: protocol.Shape,
        dtype: np.dtype[Any],
        has_avx512: bool,
    ) -> None:
        self._kernel, self._usage, self._shape = kernel, usage, shape
        self._folded = specialised(kernel.module.main, shape.block, shape.largest_grid)
        module = replace(kernel.module, main=self._folded.main)
        self._threads, self._lanes = math.prod(shape.block), _lanes(module.main, shape.block)
        self._cut = cut_at_barriers(module)
        self._patterns = patterns.thread_patterns(shape.block, self._lanes)
        self._spreads, self._stays_together = patterns.spreads_of(module, self._cut, self._patterns)
        self._function = claims.chunk_function(self._lanes)
        self._function.module.has_avx512 = has_avx512
        self._launch, _, report, self._scratch, *self._chunk = self._function.parameters
        self._reports = GridReports(self._launch, report)
        self._frame = Frame(
            self._function,
            module.interface,
            self._reports,
            CPrimitives(ir.float_kind(dtype), Elementary(module.main)),
            Scratch(self._scratch, self._slot(HISTORY)),
            Forms(self._cut.code, {}),
            self._folded.brief_loops,
        )

    def generate(self) -> GridCode:
        function, reports, scratch = self._function, self._reports, self._frame.scratch
        self._load_uniforms()
        scratch.array("i8", MARGIN, 1)
        regions = {
            each.name: self._region(at, each) for at, each in enumerate(self._kernel.memories)
        }
        scratch.array("i8", MARGIN, 1)
        _, start, stop = self._chunk
        reports.position.set(start)
        with function.loop() as go_on_if:
            go_on_if((reports.position.get() < stop) & reports.is_wanted())
            self._block(Memories(function, regions, reports))
            reports.position.set(reports.position.get() + 1)
        reports.finish()
        if scratch.most_used > limits.BLOCK_BYTES:
            raise CompileError(
                f"a block's threads need {scratch.most_used:,} bytes for their arrays, which is "
                f"past the limit of {limits.BLOCK_BYTES:,}; use smaller blocks or arrays",
                self._kernel.module.span,
            )
        generated = Generated(str(function.module), (), scratch.most_used, history_bytes=1)
        work = (
            each * self._threads + 1 for each in (self._folded.most_work, self._folded.likely_work)
        )
        return GridCode(generated, tuple(reports.places), *work)

    def _slot(self, number: int, kind: str = I64) -> Reg:
        return self._launch.at(I64, number).load(kind)

    def _load_uniforms(self) -> None:
        for slot, uniform in enumerate(self._usage.uniforms, start=protocol.FIRST_UNIFORM):
            kind = self._frame.primitives.kind(uniform.type)
            value = self._slot(slot, F64 if kind in FLOATS else I64)
            self._frame.fixed[uniform] = value.differs(0) if kind == I1 else value.resized(kind)

    def _region(self, number: int, own: Memory) -> Region:
        function, stretch, chunk = self._function, self._shape.stretches[number], self._chunk[0]
        slot = protocol.FIRST_UNIFORM + len(self._usage.uniforms) + number * protocol.MEMORY_SLOTS
        base, size = self._slot(slot, PTR), self._slot(slot + 1)
        if own.space == "shared" and own.size is None:
            base = self._scratch.at("i8", -self._slot(HISTORY))
        elif own.space == "shared" and own.size is not None:
            size = function.constant(I64, own.size)
            base = self._frame.scratch.array("i8", own.size * stretch, 1).base
        elif own.name in self._usage.summed:  # the first chunk has the array itself
            copy = self._slot(slot + 2, PTR).at("i8", (chunk - 1) * size * stretch)
            with function.when(chunk > 0):
                memory.clear(copy, size * stretch)
            base = function.select(chunk > 0, copy, base)
        return Region(
            base, size, stretch, own.space != "shared" and own.name not in self._usage.summed
        )

    def _block(self, memories: Memories) -> None:
        function, reports = self._function, self._reports
        reports.start_block()
        for each in self._kernel.memories:
            if each.space == "shared":  # so that even a read of what nothing wrote is repeatable
                region = memories.regions[each.name]
                memory.clear(region.base, region.size * region.stretch)
        rest, index = reports.position.get(), []
        for size in (self._frame.fixed[each] for each in grid.GRID_SIZE):
            assert isinstance(size, Reg)
            index.append(function.binary("urem", rest, size.resized(I64)).resized(I32))
            rest = function.binary("udiv", rest, size.resized(I64))
        awaited = function.slot(I32, start=0)
        with function.loop() as go_on_if:
            round_ = Round(awaited.get(), awaited, function.slot(I32, start=0))
            awaited.set(0)
            self._round(round_, index[::-1], memories)
            reports.stop_if_failed()
            go_on_if(awaited.get().differs(0))

    def _round(self, round_: Round, block_index: list[Reg], memories: Memories) -> None:
        function, frame, lanes = self._function, self._frame, self._lanes
        layout, size = self._layout()
        states = frame.scratch.array("i8", size * -(-self._threads // lanes), 1).base
        number = function.slot(I32, start=0)
        with function.loop() as go_on_if:
            first = number.get() * lanes
            go_on_if(first < self._threads)
            state = states.at(f"[{size} x i8]", number.get())
            number.set(number.get() + 1)
            last_lanes = function.constant(I32, 2 ** (self._threads % lanes or lanes) - 1)
            all_lanes = function.select(first + lanes > self._threads, last_lanes, 2**lanes - 1)
            bits = function.select(round_.resumed.equals(0), all_lanes, state.load(I32))
            with function.when(bits.differs(0)):
                self._reports.start_gang(first)
                alive = function.slot(I32, start=bits)
                homes = {
                    e: replace(home, base=state.at("i8", at)) for e, (home, at) in layout.items()
                }
                coordinates = [*block_index, *(self._thread_index(a, first) for a in (2, 1, 0))]
                warp, log = Warp(self._reports, alive), self._slot(protocol.LOG, PTR)
                gang = Gang(
                    frame, self._usage, self._spreads, memories, warp, coordinates, log, homes
                )
                GangRun(
                    gang,
                    self._cut,
                    homes,
                    alive,
                    stays_together=self._stays_together,
                    starts_full=self._threads % lanes == 0,
                ).run(round_, first)
                state.store(alive.get())

    def _layout(self) -> tuple[dict[tree.Storage, tuple[LocalArray, int]], int]:
        """Of a gang's state, with offsets; and its size. It starts with its living lanes."""
        homes = {
            each: LocalArray(
                self._scratch,
                self._frame.primitives.kind(each.type),
                each.length if isinstance(each, tree.Array) else 1,
                self._lanes if self._spreads.variables[each] == VARYING else 1,
            )
            for each in self._cut.kept
        }
        layout, end = {}, ir.BYTES[I32]
        for each, home in sorted(homes.items(), key=lambda pair: pair[1].bytes):
            end += -end % math.gcd(home.bytes, CACHE_LINE)
            layout[each], end = (home, end), end + home.bytes
        return layout, end + -end % CACHE_LINE

    def _thread_index(self, axis: int, first: Reg) -> LaneValue:
        block, pattern = self._shape.block, self._patterns[axis]
        threads = first if pattern else first + self._function.lane_numbers()
        index = divmod(divmod(threads, math.prod(block[:axis]))[0], block[axis])[1]
        return Patterned(index, pattern.offsets) if pattern and pattern.offsets else index
