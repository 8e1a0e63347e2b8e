"""A derived backward kernel as readable CUDA C, and its `#pragma backward` line."""

import re
from collections.abc import Mapping, Sequence

from playground.compiler import limits
from playground.compiler.analysis import accesses
from playground.compiler.codegen.cuda import names, syntax
from playground.compiler.codegen.cuda.grid_expressions import (
    FORMATS,
    TYPES,
    USED_NAMES,
    Expressions,
    literal,
    narrowed,
    widened,
)
from playground.compiler.codegen.cuda.syntax import Code, braced
from playground.compiler.derive.backward import GUESSED_TRIPS, Backward, history
from playground.compiler.derive.readable import readable
from playground.compiler.errors import Derived, Span
from playground.compiler.ir import grid, tree, walk
from playground.compiler.ir.grid import Parameter
from playground.compiler.ir.memory import Format, Memory

_LONGEST_QUOTE = 80
# NVRTC has none of these by itself.
_PRELUDES = {
    "__half": "#include <cuda_fp16.h>",
    "__(nv_)?bfloat16": "#include <cuda_bf16.h>",
    "INFINITY": "#ifndef INFINITY\n#define INFINITY __int_as_float(0x7f800000)\n#endif",
    "NAN": "#ifndef NAN\n#define NAN __int_as_float(0x7fc00000)\n#endif",
}


def backward_source(backward: Backward, name: str | None = None) -> str:
    """It stands alone, or below the forward kernel. Its template arguments size its history."""
    with limits.deep_stack(backward.module.span):
        text = "\n".join(_Printer(backward, name or backward.name).lines())
    preludes = (line for word, line in _PRELUDES.items() if re.search(rf"\b{word}", text))
    return "\n".join([*preludes, text]) + "\n"


def backward_pragma(
    backward: Backward,
    grid_size: Sequence[str],
    block_size: Sequence[str],
    shared_bytes: str,
    arguments: Mapping[str, str],
    name: str | None = None,
) -> str:
    """From the texts of the forward launch: up to three sizes each, and the arguments by name."""
    _, _, layout, estimates = backward.derivation
    known: dict[tree.Expression, Code] = {
        layout.unit: Code(f"({_text(shared_bytes or '0')} + 15) / 16 * 16", 0)
    }
    for uniforms, texts in ((grid.GRID_SIZE, grid_size), (grid.BLOCK_SIZE, block_size)):
        known |= dict(zip(uniforms, map(_text, (*texts, "1", "1")), strict=False))
    for each in walk.subexpressions(*estimates.values()):
        if isinstance(each, tree.Uniform) and each not in known:
            known[each] = _text(arguments[each.name])
    spelled, guess = (
        Expressions({}, known),
        {history.GUESS: tree.Constant(GUESSED_TRIPS, history.GUESS.type)},
    )
    lengths = ", ".join(
        f"max(1, {spelled.code(walk.substituted(each, guess))})" for each in estimates.values()
    )
    sizes = [
        f"dim3({', '.join(own)})" if len(own) > 1 else own[0] for own in (grid_size, block_size)
    ]
    sizes += [str(spelled.code(layout.total.expression()))] * bool(layout.offsets)
    gradients = {own: f"grad({arguments[of]})" for own, of in backward.cotangent_of.items()}
    given = {**arguments, **gradients, layout.unit.name: known[layout.unit].text}
    instance = (name or backward.name) + f"<{lengths}>" * bool(lengths)
    listed = ", ".join(given[each.name] for each in backward.parameters)
    return f"#pragma backward {instance}<<<{', '.join(sizes)}>>>({listed})"


def _text(text: str) -> Code:
    return Code(text) if re.fullmatch(r"\w+", text) else Code(text, 0)


class _Printer:
    def __init__(self, backward: Backward, name: str) -> None:
        self._backward, self._name, module = backward, name, backward.module
        macros = re.findall(r"#\s*define\s+(\w+)", module.span.source.text)
        self._written = accesses.written(module.main)
        self._formats = {at.memory: at.format for _, at in accesses.accesses(module.main)}
        taken = {*names.KEYWORDS.split(), *names.MACROS.split(), *USED_NAMES, *macros}
        taken |= {each.name for each in backward.derivation.history}

        def free(wish: str) -> str:
            own = re.sub(r"\W+", "_", wish)
            while own in taken:
                own += "_" if not own.endswith("_") else "1"
            taken.add(own)
            return own

        self._parameters = {each.name: free(each.name) for each in backward.parameters}
        self._pointers = {
            each.memory: (self._parameters[each.name], each.memory.format)
            for each in backward.parameters
            if each.memory
        }
        for memory, format_ in self._formats.items():
            if memory.space == "shared":
                self._pointers[memory] = free(memory.name), format_
            elif memory not in self._pointers:
                self._pointers[memory] = free(f"{name}_{memory.name}"), memory.format
        self._array = free(f"{name}_shared")
        self._spelled = Expressions(self._pointers, self._uniforms())
        self._main = readable(module, taken, backward.cotangent_of).main
        self._read = set(walk.expressions(self._main))
        self._quoted: tuple[object, int] | None = None

    def _uniforms(self) -> dict[tree.Expression, Code]:
        known: dict[tree.Expression, Code] = {}
        for each in self._backward.parameters:
            name = self._parameters[each.name]
            if each.memory:
                known[grid.is_null(each.memory)] = syntax.infix(Code(name), "==", Code("nullptr"))
                continue
            for at, (offset, format_) in enumerate(each.fields):
                field = f"((const {FORMATS[format_]}*)&{name})[{offset // format_.size}]"
                value = widened(format_, Code(name if len(each.fields) == 1 else field))
                known[tree.Uniform(each.name, at, format_.scalar)] = value
        return known

    def lines(self) -> list[str]:
        lengths = ", ".join(f"int {each.name}" for each in self._backward.derivation.history)
        parameters = ", ".join(map(self._parameter, self._backward.parameters))
        # It needs more registers than the forward kernel, and must launch wherever that does.
        bounds = f"__launch_bounds__({self._backward.forward.most_threads or 1024})"
        header = f"__global__ void {bounds} {self._name}({parameters})"
        return [
            *self._tables(),
            *[f"template <{lengths}>  // how many values a thread can keep"] * bool(lengths),
            *braced(header, [*self._shared(), *self._block(self._main)]),
        ]

    def _parameter(self, each: Parameter) -> str:
        name = self._parameters[each.name]
        if each.memory:
            constness = "const " * (each.memory not in self._written)
            return f"{constness}{FORMATS[each.memory.format]}* {name}"
        return f"{FORMATS[each.fields[0][1]] if len(each.fields) == 1 else each.spelling} {name}"

    def _tables(self) -> list[str]:
        """Copies of the `__constant__` and `__device__` variables that it reads."""
        given, lines = {each.memory for each in self._backward.parameters}, []
        for memory in self._formats:
            if memory.space != "shared" and memory not in given:
                (name, format_), space = (
                    self._pointers[memory],
                    memory.space.replace("global", "device"),
                )
                values = ", ".join(
                    str(literal(tree.Constant(v, format_.scalar))) for v in memory.contents
                )
                table = f"{FORMATS[format_]} {name}[{_count(memory, format_)}]"
                lines.append(f"__{space}__ {table} = {{{values}}};")
        return lines

    def _shared(self) -> list[str]:
        layout = self._backward.derivation.layout
        lines = [f"extern __shared__ float {self._array}[];"] * bool(layout.offsets)
        for memory in (each for each in self._formats if each.space == "shared"):
            name, format_ = self._pointers[memory]
            if memory not in layout.offsets:
                lines.append(f"__shared__ {FORMATS[format_]} {name}[{_count(memory, format_)}];")
                continue
            offset = self._spelled.code(layout.in_scalars(layout.offsets[memory], format_))
            start = f"({FORMATS[format_]}*)" * (format_ != Format.FLOAT32) + self._array
            lines.append(
                f"{FORMATS[format_]}* {name} = {start}{f' + {offset}' * (offset.text != '0')};"
            )
        return lines

    def _block(self, block: tree.Block) -> list[str]:
        return [
            line for each in block for line in (*self._quote(each.span), *self._statement(each))
        ]

    def _quote(self, span: Span) -> list[str]:
        """Of the forward line, above each group of statements that reverses it."""
        if not isinstance(span, Derived) or self._quoted == (span.source, span.line):
            return []
        self._quoted = span.source, span.line
        text = " ".join(span.source.text.split("\n")[span.line - 1].split())
        text = text if len(text) <= _LONGEST_QUOTE else f"{text[:_LONGEST_QUOTE]}..."
        where = f"{span.source.label}, " * bool(span.source.label)
        return [f"// {where}line {span.line}: {text}".rstrip("\\/ ")]

    def _statement(self, each: tree.Statement) -> list[str]:
        code = self._spelled.code
        match each:
            case tree.Declare(variable, tree.Atomic()) if variable not in self._read:
                return [f"{code(each.value)};"]
            case tree.Declare() | tree.Assign() | tree.Store():
                return [f"{self._assignment(each)};"]
            case tree.StoreMemory(address, value):
                return [
                    f"{self._spelled.place(address)} = {narrowed(address.format, code(value))};"
                ]
            case tree.DeclareArray(tree.Stack() as stack):
                return [f"{TYPES[stack.type]} {stack.name}[{code(stack.size)}];"]
            case tree.DeclareArray(array):
                return [f"{TYPES[array.type]} {array.name}[{array.length}] = {{}};"]
            case tree.Barrier(mask=mask):
                return [f"__syncwarp({code(mask)});" if mask else "__syncthreads();"]
            case tree.Assert(condition, _, message):
                return [f'assert({code(condition)} && "{message}");']
            case tree.If(condition, (tree.Jump(),)):
                return [f"if ({code(condition)}) return;"]
            case tree.If(condition, if_true, if_false):
                lines = braced(f"if ({code(condition)})", self._block(if_true))
                return (
                    [*lines[:-1], *braced("} else", self._block(if_false))] if if_false else lines
                )
            case tree.Loop(None, condition, ()):
                return braced(f"while ({code(condition)})", self._block(each.body))
        assert isinstance(each, tree.Loop), each
        counter = self._assignment(each.counter) if each.counter else ""
        step = ", ".join(map(self._assignment, each.step))
        return braced(f"for ({counter}; {code(each.condition)}; {step})", self._block(each.body))

    def _assignment(self, each: tree.Declare | tree.Assign | tree.Store) -> str:
        target = each.element if isinstance(each, tree.Store) else each.variable
        place = self._spelled.code(target)
        if isinstance(each, tree.Declare):
            return f"{TYPES[target.type]} {place} = {self._spelled.implicit(each.value)}"
        match each.value:
            case tree.Apply("+" | "-" as sign, (left, tree.Constant(int(1)))) if left == target:
                return f"{place}{sign * 2}"
            case tree.Apply("+" | "-" | "*" | "/" as sign, (left, right)) if left == target:
                spell = self._spelled.code if sign == "/" else self._spelled.modular
                return f"{place} {sign}= {spell(right)}"
        return f"{place} = {self._spelled.implicit(each.value)}"


def _count(memory: Memory, format_: Format) -> int:
    return -(-(memory.size or 0) // format_.size)
