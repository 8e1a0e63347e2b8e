"""How output elements are shared out among threads, and the loops that visit them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from playground.compiler.codegen.cuda.launching import BLOCK
from playground.compiler.codegen.cuda.statements import Statements
from playground.compiler.codegen.cuda.syntax import braced
from playground.compiler.ir import tree, walk
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.symbolic import greater, most

# One load at a time in each thread leaves memory idle.
_TURNS = 4
_MOST_COST_TO_UNROLL = 400
# A kernel with no long loop and no more operations an element is never worth stopping.
_MOST_COST_UNGUARDED = 4096


@dataclass(frozen=True)
class Layout:
    """So many `threads` serve so many points of the `domain`."""

    lines: list[str]
    is_guarded: bool
    domain: Shape
    elements: int = 1
    threads: int = 1
    block: int = 0  # its threads, if the code counts on their number


def lay_out(module: tree.Module, code: Statements) -> Layout:
    if walk.has_barrier(module.main):
        return _blocks(module, code)
    ahead = _worth_loading_ahead(module, code)
    return _unrolled(module, code, ahead) if ahead else _elements(module, code)


def with_needed(declarations: Mapping[str, Sequence[str]], lines: Sequence[str]) -> list[str]:
    """The lines, after those declarations that they use. Each stands after those that it uses."""
    result, words = list(lines), set(re.findall(r"\w+", "\n".join(lines)))
    for name, declaration in reversed(list(declarations.items())):
        if name in words:
            result[:0] = declaration
            words.update(re.findall(r"\w+", "\n".join(declaration)))
    return result


def _coordinates(shape: Sequence[int], flat: str) -> dict[str, list[str]]:
    found = {}
    for axis, size in enumerate(shape):
        stride = math.prod(shape[axis + 1 :])
        value = flat + f" / {stride}" * (most(stride) > 1) + f" % {greater(size, 1)}" * (axis > 0)
        found[f"at{axis}"] = [f"const int at{axis} = {value};"]
    return found


def _main(module: tree.Module, code: Statements) -> list[str]:
    lines = code.block(module.main)
    if module.interface.adds_to or module.interface.written_shape is not None:
        return lines
    result = f"{code.type(module.interface.output_type)} result = 0;"
    return [result, *lines, "output[position] = result;"]


def _offset(code: Statements) -> dict[str, list[str]]:
    return {"offset": [f"const unsigned offset = {code.tensors.within_item('position')};"]}


def _element(module: tree.Module, code: Statements) -> list[str]:
    lines = _main(module, code)
    coordinates = _coordinates(module.interface.output_shape, "offset")
    return with_needed(_offset(code) | coordinates | code.tensors.declarations("position"), lines)


def _needs_guard(module: tree.Module, code: Statements) -> bool:
    """Known once the statements have been written."""
    return code.needs_guard or code.cost(module.main) > _MOST_COST_UNGUARDED


def _elements(module: tree.Module, code: Statements) -> Layout:
    """A thread takes an element, and then the one that is a whole grid further on."""
    lines, is_guarded = _element(module, code), _needs_guard(module, code)
    guard = f" && guard.starts(position, {code.cost(module.main)})" * is_guarded
    header = f"for (unsigned position = thread; position < count{guard}; position += threads)"
    return Layout(braced(header, lines), is_guarded, module.interface.output_shape)


def _blocks(module: tree.Module, code: Statements) -> Layout:
    """As `_elements`, with a block for each row of the domain. Its threads stop together."""
    *rows, threads = module.interface.output_shape
    own = f"at{len(rows)}"
    coordinates = _coordinates(rows, "position") | {own: [f"const int {own} = threadIdx.x;"]}
    lines = [*_main(module, code), "__syncthreads();"]
    lines = with_needed(coordinates | code.tensors.declarations("position"), lines)
    is_guarded = _needs_guard(module, code)
    guard = f" && __syncthreads_and(guard.starts(position, {code.cost(module.main)}))" * is_guarded
    header = f"for (unsigned position = blockIdx.x; position < count{guard}; position += gridDim.x)"
    return Layout(braced(header, lines), is_guarded, tuple(rows), 1, threads, threads)


def _worth_loading_ahead(module: tree.Module, code: Statements) -> list[str]:
    """The inputs that a short, straight kernel reads at the output's position."""
    parts, interface = list(walk.expressions(module.main)), module.interface
    may_raise = interface.out_of_bounds == "raise" or any(0 in i.shape for i in interface.inputs)
    if (
        any(isinstance(s, tree.Loop | tree.DeclareArray) for s in walk.statements(module.main))
        or (may_raise and any(map(walk.fails_itself, parts)))
        or code.cost(module.main) > _MOST_COST_TO_UNROLL
    ):
        return []
    reads = (each for each in parts if isinstance(each, tree.Read))
    return sorted({each.input for each in reads if code.tensors.is_at_position(each)})


def _unrolled(module: tree.Module, code: Statements, ahead: Sequence[str]) -> Layout:
    """A thread takes a few elements, a block apart, and loads for all before it computes any."""
    arrays = {name: code.names.of("loaded", f"{name}_here") for name in ahead}
    types = {each.name: code.type(each.type) for each in module.interface.inputs}
    code.tensors.loaded_ahead = arrays

    def each_turn(lines: Sequence[str]) -> list[str]:
        position = f"const unsigned position = first + turn * {BLOCK};"
        header = f"for (int turn = 0; turn < {_TURNS}; turn++)"
        return ["#pragma unroll", *braced(header, [position, *lines])]

    loads = [
        f"{array}[turn] = position < count ? {code.tensors.whole(name)}[position] : 0;"
        for name, array in arrays.items()
    ]
    lines = [
        f"const unsigned first = blockIdx.x * {BLOCK * _TURNS} + threadIdx.x;",
        *(f"{types[name]} {array}[{_TURNS}];" for name, array in arrays.items()),
        *each_turn(loads),
        *each_turn(braced("if (position < count)", _element(module, code))),
    ]
    return Layout(lines, False, module.interface.output_shape, BLOCK * _TURNS, BLOCK, BLOCK)
