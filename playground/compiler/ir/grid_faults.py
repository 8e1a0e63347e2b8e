"""The words for what goes wrong in a grid kernel, the same for the interpreter and the CPU."""

import math
from typing import Literal, NamedTuple, TypeAlias, TypeVar

import numpy as np

from playground.compiler.errors import HazardError, KernelError, OutOfBoundsError, Span
from playground.compiler.ir import tree
from playground.compiler.ir.grid import WARP_SIZE, Geometry
from playground.compiler.ir.memory import Memory

Verb: TypeAlias = Literal["reads", "writes", "atomically updates"]
Waiting: TypeAlias = tree.Barrier | tree.Shuffle | tree.Ballot

_Error = TypeVar("_Error", bound=KernelError)


class Thread(NamedTuple):
    """Both numbers count along x first, and then y and z."""

    geometry: Geometry
    block: int
    number: int  # in its block

    @property
    def block_index(self) -> tuple[int, int, int]:
        return _unravelled(self.block, self.geometry.grid)

    @property
    def thread_index(self) -> tuple[int, int, int]:
        return _unravelled(self.number, self.geometry.block)

    def __str__(self) -> str:
        thread = _spelt(self.thread_index, self.geometry.block)
        return f"thread {thread} of block {_spelt(self.block_index, self.geometry.grid)}"


class Touch(NamedTuple):
    """One thread's access to a scalar in memory."""

    thread: Thread
    verb: Verb
    address: tree.Address
    at: int  # the value of the address's index


def _unravelled(number: int, sizes: tuple[int, int, int]) -> tuple[int, int, int]:
    return number % sizes[0], number // sizes[0] % sizes[1], number // (sizes[0] * sizes[1])


def _spelt(index: tuple[int, int, int], sizes: tuple[int, int, int]) -> str:
    return str(index if sizes[2] > 1 else index[:2] if sizes[1] > 1 else index[0])


def element_name(memory: Memory, offset: int) -> str:
    """Of the scalar at this byte, as the source would index it."""
    index = offset // memory.format.size
    if memory.size == memory.format.size and not memory.shape and index == 0:
        return memory.name
    if len(memory.shape) < 2:
        return f"{memory.name}[{index}]"
    row, rest = divmod(index, math.prod(memory.shape[1:]))
    return memory.name + "".join(f"[{i}]" for i in (row, *np.unravel_index(rest, memory.shape[1:])))


def _element(address: tree.Address, index: int) -> str:
    return element_name(address.memory, index * address.format.size)


def outside_memory(
    address: tree.Address, index: int, size: int | None, thread: Thread
) -> OutOfBoundsError:
    """`size` is the memory's, in the source's bytes; None for a null pointer."""
    memory, element = address.memory, _element(address, index)
    if size is None:
        problem = f"{element} goes through a null pointer"
    else:
        problem = f"{element} is outside {memory.name}, of {size // memory.format.size:,} elements"
    is_dynamic = memory.space == "shared" and memory.size is None
    advice = f"; the launch gave {size:,} bytes of dynamic shared memory" if is_dynamic else ""
    message = f"{problem} (first in {thread}){advice}"
    return _blaming(OutOfBoundsError, message, [(thread, address.span)])


def outside_array(access: tree.Pick | tree.Element, index: int, thread: Thread) -> OutOfBoundsError:
    if isinstance(access, tree.Pick):
        array = access.of.format(len(access.options))
    else:
        name = access.array.label.partition("[")[0] or "an array"
        array = f"{name}, of {access.array.length:,} elements"
    message = f"index {index} is outside {array} (first in {thread})"
    return _blaming(OutOfBoundsError, message, [(thread, access.span)])


def failed(check: tree.Assert, thread: Thread) -> KernelError:
    kinds = {"assertion": KernelError, "bounds": OutOfBoundsError, "alignment": HazardError}
    message = f"{check.message} (first in {thread})"
    return _blaming(kinds[check.kind], message, [(thread, check.span)])


def misaligned(address: tree.Address, index: int, thread: Thread) -> HazardError:
    size = address.width * address.format.size
    message = (
        f"{thread} makes a misaligned access of {size} bytes at {_element(address, index)}, which "
        f"is {index * address.format.size % size} bytes past a multiple of {size}"
    )
    return _hazard(message, [(thread, address.span)], (address, index))


def unwritten(read: Touch) -> HazardError:
    message = (
        f"{read.thread} {read.verb} {_element(read.address, read.at)}, "
        "in shared memory that nothing has written"
    )
    return _hazard(message, [(read.thread, read.address.span)], (read.address, read.at))


def race(one: Touch, other: Touch) -> HazardError:
    """It stands at the later of the two in the text, whichever ran first."""
    first, second = sorted((one, other), key=lambda each: (each.address.span.start, each.thread))
    element, alias = (_element(each.address, each.at) for each in (second, first))
    what = "it" if first.address.memory == second.address.memory else f"the same place as {alias}"
    if first.verb == second.verb:
        what = f"another value to {what}"
    message = (
        f"a race in {second.address.memory.space} memory: {second.thread} {second.verb} {element} "
        f"here, and {first.thread} {first.verb} {what} at line {first.address.span.line}"
        f"{_remedy(first, second)}"
    )
    parties = [(each.thread, each.address.span) for each in (second, first)]
    return _hazard(message, parties, (second.address, second.at))


def _remedy(first: Touch, second: Touch) -> str:
    if first.thread.block != second.thread.block:
        return "; no barrier orders two blocks, so give each its own elements, or use atomics"
    if first.address.span == second.address.span and first.verb == second.verb:
        return "; let one thread write it, or use an atomic"
    if first.thread.number // WARP_SIZE == second.thread.number // WARP_SIZE:
        return ", with no __syncthreads() or __syncwarp() between them"
    return ", with no __syncthreads() between them"


def different_barriers(thread: Thread, here: Waiting, other: Thread, there: Waiting) -> HazardError:
    is_same_text = here.span == there.span
    place = "by another path or with another mask" if is_same_text else f"at line {there.span.line}"
    message = (
        f"threads wait at different barriers: {thread} waits here, and {other} waits {place}; "
        "all that take part must reach the same one, or have returned"
    )
    return _hazard(message, [(thread, here.span), (other, there.span)])


def outside_own_mask(thread: Thread, here: Waiting, mask: int) -> HazardError:
    message = (
        f"{thread} is lane {thread.number % WARP_SIZE}, which the mask {mask:#010x} leaves out"
    )
    return _hazard(message, [(thread, here.span)])


def _blaming(kind: type[_Error], message: str, parties: list[tuple[Thread, Span]]) -> _Error:
    error = kind(message, parties[0][1])
    error._spans = tuple(span for _, span in parties)
    error._threads = tuple((each.block, each.number) for each, _ in parties)
    return error


def _hazard(
    message: str, parties: list[tuple[Thread, Span]], place: tuple[tree.Address, int] | None = None
) -> HazardError:
    error = _blaming(HazardError, message, parties)
    if place:
        address, index = place
        memory = address.memory
        error._scalar = memory.name, index * address.format.size // memory.format.size
    return error
