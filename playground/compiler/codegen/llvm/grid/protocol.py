"""What a grid kernel's code shares with Python, beyond `llvm.protocol`. A position is a block."""

from collections.abc import Mapping
from typing import NamedTuple

from playground.compiler.codegen.llvm import protocol
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.memory import Format, Memory

# Slots of `launch`. Dynamic shared memory lies before `scratch`, and HISTORY has its bytes.
LOG = (
    protocol.FIRST_INPUT
)  # the address of the count of `printf`'s calls, which their records follow
FIRST_UNIFORM = LOG + 1  # a float is given as a float64's bits
# Then, for each memory: its address, its size in the source's bytes, and its copies' address.
MEMORY_SLOTS = 3

# Offsets into `report`. Threads are numbered within their block.
FAULT = 3  # the site of the first failure, from 1
GANG, THREAD, VALUE, OTHER_SITE, OTHER_THREAD = range(
    protocol.FAILED_LANES, protocol.FAILED_LANES + 5
)

_SUMMABLE = (
    Format.INT32,
    Format.UINT32,
    Format.INT64,
    Format.UINT64,
    Format.FLOAT32,
    Format.FLOAT64,
)


class Shape(NamedTuple):
    """What the code is specialised on."""

    block: tuple[int, int, int]
    largest_grid: tuple[int, int, int]
    stretches: tuple[int, ...]  # of each memory, in a run in float64


class Usage:
    """What a kernel takes from its launch, and what it does with it."""

    def __init__(self, kernel: grid.GridKernel) -> None:
        main = kernel.module.main
        nodes, statements = walk.expressions(main), list(walk.statements(main))
        used = (each for each in nodes if isinstance(each, tree.Uniform))
        self.uniforms = list(dict.fromkeys([*grid.GRID_SIZE, *used]))
        self.prints = [each for each in statements if isinstance(each, tree.Print)]
        self.record_length = 1 + max((len(each.arguments) for each in self.prints), default=0)
        self._read = {each for each in nodes if isinstance(each, tree.Variable)}
        atomics = [each.address for each in nodes if isinstance(each, tree.Atomic)]
        self.atomic_sizes: Mapping[str, int] = {
            each.memory.name: each.format.size
            for each in sorted(atomics, key=lambda a: a.format.size)
        }
        stores = [each.address for each in statements if isinstance(each, tree.StoreMemory)]
        self.written = {each.memory.name for each in (*stores, *atomics)}
        sums = [each for each in map(self.plain_addition, statements) if each]
        # Each chunk of blocks adds to a copy of its own, which takes no lock and fixes the order.
        self.summed = {
            memory.name
            for memory in filter(None, (each.memory for each in kernel.parameters))
            if 0
            < sum(_is_summable(each.address, memory) for each in sums)
            == sum(
                isinstance(each, tree.Address) and each.memory.name == memory.name for each in nodes
            )
        }

    def plain_addition(self, statement: tree.Statement) -> tree.Atomic | None:
        """Its atomic addition, if nothing reads the old value."""
        if (
            not isinstance(statement, tree.Declare | tree.Assign)
            or statement.variable in self._read
        ):
            return None
        value = statement.value
        return value if isinstance(value, tree.Atomic) and value.operation == "add" else None


def _is_summable(address: tree.Address, memory: Memory) -> bool:
    return address.memory.name == memory.name and address.format == memory.format in _SUMMABLE
