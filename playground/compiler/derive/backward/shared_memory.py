"""The shared memory of a backward kernel: the forward kernel's, and its cotangents.

A kernel has one array of dynamic size, and at most 48 KB in the others. So the cotangent of that
array, and those that do not fit, lie one after another in the dynamic array.
"""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from playground.compiler.analysis import accesses
from playground.compiler.analysis.affine import Affine, apply, compare, integer
from playground.compiler.errors import Span
from playground.compiler.ir import grid, tree
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.names import Names
from playground.compiler.ir.types import INT

_STATIC_BYTES = 48 * 1024
_ALIGNMENT = 16
_X, _Y, _Z = grid.THREAD_INDEX
_WIDTH, _HEIGHT, _DEPTH = grid.BLOCK_SIZE
THREAD_NUMBER = apply("+", apply("*", apply("+", apply("*", _Z, _HEIGHT), _Y), _WIDTH), _X)
_THREADS = apply("*", apply("*", _WIDTH, _HEIGHT), _DEPTH)


def rounded_up(size: int) -> int:
    return -(-size // _ALIGNMENT) * _ALIGNMENT


@dataclass(frozen=True)
class Layout:
    """Offsets and sizes are in bytes, and may count in `unit`."""

    array: Memory  # the dynamic one
    unit: tree.Uniform  # the forward launch's dynamic bytes, rounded up to a multiple of 16
    offsets: dict[Memory, Affine]  # of what lies in the array
    sizes: dict[Memory, Affine]  # of all shared memories
    total: Affine

    def in_scalars(self, size: Affine, format_: Format) -> tree.Expression:
        unit = apply("/", self.unit, integer(format_.size))
        terms: dict[tree.Expression, int] = {unit: size.terms[self.unit]} if size.terms else {}
        return Affine(terms, size.constant // format_.size).expression()

    def placed(self, main: tree.Block) -> tree.Block:
        def moved(address: tree.Address) -> tree.Address:
            if address.memory not in self.offsets:
                return address
            offset = self.in_scalars(self.offsets[address.memory], address.format)
            index = address.index if offset == integer(0) else apply("+", offset, address.index)
            return replace(address, memory=self.array, index=index)

        return accesses.readdressed(main, moved)

    def cleared(
        self,
        memories: Iterable[Memory],
        slots: Collection[Memory],
        thread: tree.Variable,
        names: Names,
        span: Span,
    ) -> tree.Block:
        """Code that fills these with zeros; of `slots`, only those of the block's warps."""
        threads = tree.Variable(names.fresh("threads"), INT, "threads")
        code: list[tree.Statement] = []
        for memory in memories:
            count = self.in_scalars(self.sizes[memory], memory.format)
            if memory in slots:
                count = apply("&", apply("+", threads, integer(31)), integer(-grid.WARP_SIZE))
            index = tree.Variable(names.fresh("i"), INT, "i")
            address = tree.Address(memory, memory.format, index, span)
            store = tree.StoreMemory(address, tree.zero(address.type), span)
            step = tree.Assign(index, apply("+", index, threads), span)
            start = tree.Declare(index, thread, span)
            code.append(tree.Loop(start, compare("<", index, count), (step,), (store,), span))
        return (tree.Declare(threads, _THREADS, span), *code, tree.Barrier(span)) if code else ()


def lay_out(memories: Iterable[Memory], doubled: Collection[Memory], names: Names) -> Layout:
    """Those `doubled` are floats for halves, and so twice the size of the dynamic array."""
    unit = tree.Uniform(names.fresh("shared_bytes"), 0, INT)
    offsets, sizes, total, static = {}, {}, Affine({}), 0
    for memory in memories:
        if memory.size is None:
            sizes[memory] = Affine({unit: 1 + (memory in doubled)})
        else:
            sizes[memory] = Affine({}, memory.size)
            if static + rounded_up(memory.size) <= _STATIC_BYTES:
                static += rounded_up(memory.size)
                continue
        offsets[memory] = total
        total += Affine(sizes[memory].terms, rounded_up(sizes[memory].constant))
    array = Memory(names.fresh("dynamic_shared"), "shared", Format.FLOAT32)
    return Layout(array, unit, offsets, sizes, total)
