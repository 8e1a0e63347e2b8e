"""How output elements are shared out among threads, and the loops that visit them."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from playground.compiler.codegen.cuda.launching import BLOCK
from playground.compiler.codegen.cuda.statements import Statements
from playground.compiler.codegen.cuda.syntax import braced
from playground.compiler.codegen.cuda.teams import TeamStatements
from playground.compiler.ir import tree, walk

# One load at a time in each thread leaves memory idle.
_TURNS = 4
_MOST_COST_TO_UNROLL = 400
# A kernel with no long loop and no more operations an element is never worth stopping.
_MOST_COST_UNGUARDED = 4096
_WORK_FOR_A_PROLOGUE = 4  # times its own
_LIKELY_TRIPS = 16


@dataclass(frozen=True)
class Layout:
    """So many `threads` serve so many `elements`. `lanes` of them must lie in one warp."""

    lines: list[str]
    is_guarded: bool
    elements: int = 1
    threads: int = 1
    lanes: int = 1


def lay_out(module: tree.Module, code: Statements) -> Layout:
    if isinstance(code, TeamStatements):
        return _rows(module, code)
    ahead = _worth_loading_ahead(module, code)
    return _tiles(module, code, ahead) if ahead else _elements(module, code)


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
        value = flat + f" / {stride}" * (stride > 1) + f" % {max(size, 1)}" * (axis > 0)
        found[f"at{axis}"] = [f"const int at{axis} = {value};"]
    return found


def _main(module: tree.Module, code: Statements) -> list[str]:
    lines = code.block(module.main)
    if module.interface.adds_to or module.interface.written_shape is not None:
        return lines
    return [f"{code.real} result = 0;", *lines, "output[position] = result;"]


def _offset(code: Statements) -> dict[str, list[str]]:
    return {"offset": [f"const unsigned offset = {code.tensors.within_item('position')};"]}


def _element(module: tree.Module, code: Statements) -> list[str]:
    lines = _main(module, code)
    coordinates = _coordinates(module.interface.output_shape, "offset")
    return with_needed(_offset(code) | coordinates | code.tensors.declarations("position"), lines)


def _needs_guard(module: tree.Module, code: Statements) -> bool:
    """Known once the statements have been written."""
    return code.needs_guard or code.cost(module.body) > _MOST_COST_UNGUARDED


def _elements(module: tree.Module, code: Statements) -> Layout:
    """A thread takes an element, and then the one that is a whole grid further on."""
    lines, is_guarded = _element(module, code), _needs_guard(module, code)
    guard = f" && guard.starts(position, {code.cost(module.main)})" * is_guarded
    header = f"for (unsigned position = thread; position < count{guard}; position += threads)"
    return Layout(braced(header, lines), is_guarded)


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


def _tiles(module: tree.Module, code: Statements, ahead: Sequence[str]) -> Layout:
    """A thread takes a few elements, a block apart, and loads for all before it computes any."""
    arrays = {name: code.names.of("loaded", f"{name}_here") for name in ahead}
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
        *(f"{code.real} {array}[{_TURNS}];" for array in arrays.values()),
        *each_turn(loads),
        *each_turn(braced("if (position < count)", _element(module, code))),
    ]
    return Layout(lines, False, BLOCK * _TURNS, BLOCK, BLOCK)


def _rows(module: tree.Module, code: TeamStatements) -> Layout:
    """A team takes a row, or a part of one that is worth a prologue of its own.

    Its lanes run the prologue, share out the elements, add up their sums, and run the epilogue.
    """
    shape, lanes = module.interface.output_shape, code.lanes
    length = max(shape[-1], 1)
    shared = code.bounds.likely_cost(module.prologue + module.epilogue, max(length, _LIKELY_TRIPS))
    own = code.bounds.likely_cost(module.main, _LIKELY_TRIPS) + 1
    part = min(length, lanes * (_WORK_FOR_A_PROLOGUE * shared // own + 1))
    parts = math.ceil(length / part)

    prologue, main = code.in_step(module.prologue), _main(module, code)
    epilogue = _team_sums(module, code) + code.in_step(module.epilogue)
    is_guarded = _needs_guard(module, code)

    def starts(position: str, block: tree.Block) -> list[str]:
        return [f"guard.starts({position}, {code.cost(block)})"] * is_guarded

    last = f"at{len(shape) - 1}"
    column = {last: [f"const int {last} = position - row * {length};"]}
    goes_on = " && ".join(["position < end", *starts("position", module.main)])
    lines = [f"{each};" for each in starts("first + lane", module.prologue)] + prologue
    lines += braced(
        f"for (unsigned position = first + lane; {goes_on}; position += {lanes})",
        with_needed(_offset(code) | column, main),
    )
    # The team leaves together, or the rest would wait at their next join.
    leave = [f"if ({code.any_has_stopped()}) break;"] if is_guarded else []
    lines += leave
    if epilogue:
        lines += [f"{each};" for each in starts("first + lane", module.epilogue)] + epilogue + leave

    if parts == 1:
        ends = ["const unsigned row = team;", f"const unsigned first = row * {length};"]
        ends.append(f"const unsigned end = first + {length};")
    else:
        ends = [
            f"const unsigned row = team / {parts};",
            f"const unsigned first = row * {length} + team % {parts} * {part};",
            f"const unsigned end = pg::min(first + {part}, (row + 1) * {length});",
        ]
    outer = _coordinates(shape, code.tensors.within_item("first"))
    outer.pop(last)
    teams = f"count / {length}" + f" * {parts}" * (parts > 1)
    header = f"for (unsigned team = thread / {lanes}; team < {teams}; team += threads / {lanes})"
    body = ends + with_needed(outer | code.tensors.declarations("first"), lines)
    lines = [f"const unsigned lane = thread % {lanes};", *braced(header, body)]
    return Layout(lines, is_guarded, length, parts * lanes, lanes)


def _team_sums(module: tree.Module, code: TeamStatements) -> list[str]:
    sums = [s for s in walk.statements(module.main) if isinstance(s, tree.Accumulate)]
    lines = []
    for storage in dict.fromkeys(filter(None, map(walk.stored, sums))):
        place, loop = code.name(storage), ""
        if isinstance(storage, tree.Array):
            place, loop = (
                f"{place}[entry]",
                f"for (int entry = 0; entry < {storage.length}; entry++) ",
            )
        lines.append(f"{loop}{place} = pg::team_sum<{code.lanes}>({place});")
    return lines
