"""What carries a derivative in a grid kernel, and what would lose one and is refused."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from typing import NamedTuple, TypeAlias

from playground.compiler.analysis import accesses
from playground.compiler.derive.activity import reached, smooth_operands
from playground.compiler.errors import CompileError, Span
from playground.compiler.ir import tree, walk
from playground.compiler.ir.grid import GridKernel
from playground.compiler.ir.memory import Format, Memory
from playground.compiler.ir.types import BOOL, FLOATS

_Node: TypeAlias = tree.Storage | Memory
_TO_BITS = ("floatBitsToInt", "floatBitsToUint", "doubleBitsToLong")
OLD_VALUE = "the value that an atomic returns, which depends on the order of the threads"


class Activity(NamedTuple):
    storage: set[tree.Storage | str]
    memories: dict[Memory, Format]  # with the one format in which each is accessed


def refusal(obstacle: str, span: Span) -> CompileError:
    return CompileError(
        f"a gradient cannot be derived through {obstacle}; write a backward kernel, and name it "
        "in a #pragma backward line",
        span,
    )


def find_activity(
    kernel: GridKernel, main: tree.Block, wanted: Collection[Memory], given: Collection[Memory]
) -> Activity:
    """It follows a float's bits through ints too, so that no such path passes back a zero."""
    forwards: dict[_Node, list[_Node]] = defaultdict(list)
    backwards: dict[_Node, list[_Node]] = defaultdict(list)
    flows = [(each, *flow) for each in walk.statements(main) for flow in _flows(each)]
    for _, target, value in flows:
        for source in _sources(value):
            forwards[source].append(target)
            backwards[target].append(source)
    varied = reached(wanted, forwards)
    active = varied & reached(given, backwards)
    formats = _formats(main, active)
    _refuse_other_globals(kernel, main, varied)
    for each, target, value in flows:
        for part in _carriers(value) if target in active else ():
            is_bits = isinstance(part, tree.Apply) and part.primitive in _TO_BITS
            if (is_bits or isinstance(part, tree.Atomic)) and not varied.isdisjoint(_sources(part)):
                raise refusal("the bits of a float" if is_bits else OLD_VALUE, each.span)
    return Activity({each for each in active if not isinstance(each, Memory)}, formats)


def _flows(statement: tree.Statement) -> Iterator[tuple[_Node, tree.Expression]]:
    """Each place that it changes, with a value that goes there."""
    match statement:
        case tree.StoreMemory(address, value):
            yield address.memory, value
        case tree.Store(element, value):
            yield element.array, value
        case tree.Declare(variable, value) | tree.Assign(variable, value):
            yield variable, value
            if isinstance(value, tree.Atomic):
                yield from ((value.address.memory, each) for each in value.operands)


def _carriers(value: tree.Expression) -> list[tree.Expression]:
    """The value, and its parts from which a small change, or a float's bits, can reach it."""
    found = [value]
    for each in found:
        match each:
            case _ if each.type == BOOL:
                pass
            case tree.Shuffle():
                found.append(each.value)
            case tree.Select():
                found += each.if_true, each.if_false
            case tree.Pick():
                found += each.options
            case tree.Apply(name, operands) if name in _TO_BITS or operands[0].type not in FLOATS:
                found += operands
            case _:
                found += smooth_operands(each)
    return found


def _sources(value: tree.Expression) -> Iterator[_Node]:
    for each in _carriers(value):
        match each:
            case tree.Variable():
                yield each
            case tree.Element(array):
                yield array
            case tree.Load(address) | tree.Atomic(_, address):
                yield address.memory


def _formats(main: tree.Block, active: Collection[_Node]) -> dict[Memory, Format]:
    uses = [pair for pair in accesses.accesses(main) if pair[1].memory in active]
    for each, address in uses:
        action = accesses.action_of(each)
        if isinstance(action, tree.Atomic) and action.operation != "add":
            name = "CAS" if action.operation == "cas" else action.operation.title()
            raise refusal(f"atomic{name} on {address.memory.name}", each.span)
    formats: dict[Memory, Format] = {}
    for each, address in uses:
        memory, own = address.memory, address.format
        if own.scalar not in FLOATS:
            if memory.format.scalar in FLOATS or any(
                other.memory == memory and other.type in FLOATS for _, other in uses
            ):
                raise refusal(f"{memory.name}, whose floats are accessed here as {own}", each.span)
            continue  # it holds bits, which are refused where they are taken
        is_retyped = memory.space == "global" and memory.format.scalar in FLOATS
        if (first := formats.setdefault(memory, memory.format if is_retyped else own)) != own:
            raise refusal(f"{memory.name}, which holds {first} but is accessed as {own}", each.span)
    return formats


def _refuse_other_globals(kernel: GridKernel, main: tree.Block, varied: Collection[_Node]) -> None:
    """Those through which blocks, or launches, could pass values on."""
    parameters, loaded = {each.memory for each in kernel.parameters}, accesses.loaded(main)
    for each, address in accesses.accesses(main):
        memory = address.memory
        if memory.space != "global" or accesses.is_load(each):
            continue
        if memory not in parameters and (memory in varied or memory in loaded):
            raise refusal(f"a store to the __device__ variable {memory.name}", each.span)
        if kernel.has_fences and memory in loaded:
            raise refusal(f"{memory.name}, which a fence may pass between blocks", each.span)
