"""Writing code that watches a grid kernel from inside, into memory that the launch adds."""

import functools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from playground.compiler.analysis import accesses
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.c_builtins import PRIMITIVES
from playground.compiler.ir.grid import WARP_SIZE, Arguments, GridKernel, Parameter
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.names import Names
from playground.compiler.ir.tree import Expression
from playground.compiler.ir.types import BOOL, INT, LONG, Scalar, wrap


def op(primitive: str, *operands: Expression | int) -> Expression:
    """A Python int takes the type of the other operands."""
    scalar = next(each.type for each in operands if not isinstance(each, int))
    typed = tuple(_typed(each, scalar) for each in operands)
    return tree.Apply(primitive, typed, PRIMITIVES[primitive].result or scalar)


def _typed(value: Expression | int, scalar: Scalar) -> Expression:
    return tree.Constant(wrap(value, scalar), scalar) if isinstance(value, int) else value


def select(condition: Expression, if_true: Expression, if_false: Expression) -> Expression:
    return tree.Select(condition, if_true, if_false, if_true.type)


def all_of(*conditions: Expression) -> Expression:
    return functools.reduce(tree.both, conditions)


@functools.lru_cache(maxsize=128)
def changed_memories(kernel: GridKernel) -> frozenset[Memory]:
    return frozenset(accesses.written(kernel.module.main))


def changed_arrays(kernel: GridKernel, arguments: Arguments) -> dict[str, NDArray[Any]]:
    changed = changed_memories(kernel)
    given = {e.name: arguments[e.name] for e in kernel.parameters if e.memory in changed}
    return {name: each for name, each in given.items() if isinstance(each, np.ndarray)}


def with_plain_headers(block: tree.Block, names: Names) -> tree.Block:
    """With no access to memory in a loop's counter or step, where no code could go beside it."""

    def change(loop: tree.Statement) -> tree.Block:
        if not isinstance(loop, tree.Loop):
            return (loop,)
        counter, span = (loop.counter,) if loop.counter else (), loop.span
        if not any(map(accesses.address_of, (*counter, *loop.step))):
            return (loop,)
        has_begun = tree.Variable(names.fresh("has_begun"), BOOL)
        body = (
            tree.If(has_begun, loop.step, (), span),
            tree.Assign(has_begun, tree.TRUE, span),
            tree.If(loop.condition, (), (tree.Jump("break", span),), span),
            *loop.body,
        )
        start = tree.Declare(has_begun, tree.FALSE, span)
        return *counter, start, tree.Loop(None, tree.TRUE, (), body, span)

    return walk.rewritten(block, change)


class Writer:
    """Collects statements, all at the place `span`. It starts with who the thread is."""

    def __init__(self, kernel: GridKernel) -> None:
        self._kernel, self._names = kernel, Names.of(kernel.module)
        self._block: list[tree.Statement] = []
        self._tables: dict[str, Memory] = {}
        self.span = kernel.module.span
        self.original = with_plain_headers(kernel.module.main, self._names)
        self.thread = self.let("thread", _flattened(grid.THREAD_INDEX, grid.BLOCK_SIZE))
        self.lane = op("&", self.thread, WARP_SIZE - 1)
        wide = [[op("long", e) for e in each] for each in (grid.BLOCK_INDEX, grid.GRID_SIZE)]
        self.block_number = _flattened(*wide)

    def table(self, name: str, format_: Format = Format.INT64) -> Memory:
        """A new parameter, at its first use. Its name has a space, so that no source has it."""
        return self._tables.setdefault(name, Memory(name, "global", format_))

    def block_table(self, name: str, length: int) -> Memory:
        """Of longs, in shared memory, which back ends clear for each block."""
        memory = Memory(name, "shared", Format.INT64, length * Format.INT64.size)
        return self._tables.setdefault(name, memory)

    def finished(self) -> GridKernel:
        kernel, added = self._kernel, tuple(self._tables.values())
        parameters = (
            Parameter(each.name, f"{each.format} *", each, ((0, each.format),), each.format.size)
            for each in added
            if each.space == "global"
        )
        return replace(
            kernel,
            parameters=(*kernel.parameters, *parameters),
            memories=(*kernel.memories, *added),
            module=replace(kernel.module, main=tuple(self._block)),
        )

    def add(self, statement: tree.Statement) -> None:
        self._block.append(statement)

    def let(self, name: str, value: Expression) -> tree.Variable:
        variable = tree.Variable(self._names.fresh(name), value.type)
        self.add(tree.Declare(variable, value, self.span))
        return variable

    def set(self, variable: tree.Variable, value: Expression | int) -> None:
        self.add(tree.Assign(variable, _typed(value, variable.type), self.span))

    def at(self, table: Memory, index: Expression | int) -> tree.Address:
        return tree.Address(table, table.format, _typed(index, INT), self.span)

    def load(self, table: Memory, index: Expression | int) -> tree.Variable:
        return self.let("entry", tree.Load(self.at(table, index)))

    def store(self, table: Memory, index: Expression | int, value: Expression) -> None:
        if table.format.scalar == LONG != value.type:
            value = op("long", value)
        self.add(tree.StoreMemory(self.at(table, index), value, self.span))

    @contextmanager
    def apart(self) -> Iterator[list[tree.Statement]]:
        """What is written inside goes to this list."""
        outer, self._block = self._block, []
        yield self._block
        self._block = outer

    @contextmanager
    def when(self, condition: Expression) -> Iterator[None]:
        with self.apart() as inner:
            yield
        self.add(tree.If(condition, tuple(inner), (), self.span))

    @contextmanager
    def forever(self) -> Iterator[None]:
        with self.apart() as inner:
            yield
        self.add(tree.Loop(None, tree.TRUE, (), tuple(inner), self.span))

    @contextmanager
    def counting(self, count: int) -> Iterator[tree.Variable]:
        counter, span = tree.Variable(self._names.fresh("count"), INT), self.span
        with self.apart() as inner:
            yield counter
        start = tree.Declare(counter, tree.zero(INT), span)
        step = tree.Assign(counter, op("+", counter, 1), span)
        self.add(tree.Loop(start, op("<", counter, count), (step,), tuple(inner), span))

    def jump_if(self, condition: Expression, jump: tree.Jump) -> None:
        self.add(tree.If(condition, (jump,), (), self.span))

    def leader(self, lanes: Expression) -> tree.Variable:
        """The highest of these lanes."""
        return self.let("leader", op("-", WARP_SIZE - 1, op("clz", lanes)))


def _flattened(index: Sequence[Expression], sizes: Sequence[Expression]) -> Expression:
    x, y, z = index
    return op("+", x, op("*", sizes[0], op("+", y, op("*", sizes[1], z))))
