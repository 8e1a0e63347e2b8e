"""Works out the numbers in launch lines, as C does.

They are written into one more kernel at the end of the file, which stores each. One thread of it
is then interpreted, so macros, `constexpr`, `sizeof` and conversions are the compiler's own.
"""

import bisect
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from playground.compiler.errors import CompileError, Source, Span
from playground.compiler.frontend.cuda import parse_kernel
from playground.compiler.frontend.cuda.syntax import Include
from playground.compiler.ir.grid import Geometry, Parameter
from playground.compiler.ir.grid_interpreter import interpret_grid
from playground.compiler.ir.memory import Format
from playground.eager.dtypes import DType
from playground.kernel.cuda_c.lines import Line, Tokens, span_of, text_of

C_TYPES = {
    Format.BOOL: "bool",
    **{Format(f"int{bits}"): name for bits, name in {8: "signed char", 16: "short"}.items()},
    **{
        Format(f"uint{bits}"): f"unsigned {name}" for bits, name in {8: "char", 16: "short"}.items()
    },
    Format.INT32: "int",
    Format.UINT32: "unsigned",
    Format.INT64: "long long",
    Format.UINT64: "unsigned long long",
    **dict.fromkeys((Format.FLOAT16, Format.BFLOAT16, Format.FLOAT32), "float"),
    Format.FLOAT64: "double",
}
_AS_DEVICE_CODE = "#pragma clang force_cuda_host_device begin\n"  # so that it may call host code
_KERNEL = "__Launch_lines"  # in lower case, our names would have clang read all the intrinsics
_ONE_THREAD = Geometry((1, 1, 1), (1, 1, 1))


class Numbers(NamedTuple):
    """Those of one line. The keys are parameters' names."""

    geometry: Geometry
    template_arguments: Sequence[int]  # those that are computed
    offsets: Mapping[str, int]
    values: Mapping[str, tuple[int | float, ...]]  # but for keywords that stand alone


def c_type(parameter: Parameter) -> str:
    return C_TYPES[parameter.fields[0][1]] if len(parameter.fields) == 1 else parameter.spelling


class Arithmetic:
    def __init__(
        self,
        lines: Sequence[Line],
        sizes: Sequence[str],
        keywords: Mapping[str, Parameter],
        includes: tuple[Include, ...],
    ) -> None:
        self._lines, self._keywords = lines, keywords
        source, self._formats = lines[0].span.source, list[Format]()
        declared = [f"int {name}" for name in sizes]
        declared += [f"{c_type(each)} {name}" for name, each in keywords.items()]
        self._names = [*sizes, *keywords]
        parameters = ", ".join(["long long* __Wholes", "double* __Reals", *declared])
        text = f"{source.text}\n\n__global__ void {_KERNEL}({parameters}) {{\n"
        starts, spans = [len(source.text)], [lines[0].span]
        used: set[str] = set()
        for line in lines:
            for statement, tokens in self._statements(line):
                starts.append(len(text))
                used.update(each.text for each in tokens)
                spans.append(span_of(tokens))
                text += f"{{ {statement} }}\n"
        self.keywords_used = [name for name in keywords if name in used]
        try:
            self._kernel = parse_kernel(
                Source(_AS_DEVICE_CODE + text + "}\n"), _KERNEL, (), includes
            )
        except CompileError as error:
            if (span := error._span).source.label:  # in an included file
                raise
            start, end = (max(each - len(_AS_DEVICE_CODE), 0) for each in (span.start, span.end))
            at = bisect.bisect(starts, start)
            span = spans[at - 1] if at else Span(source, start, end)
            raise CompileError(error._message, span) from None

    def evaluate(self, values: Mapping[str, Sequence[Any]], dtype: DType) -> dict[Line, Numbers]:
        """`values` has the sizes and the keywords."""
        count = len(self._formats)
        whole, real = np.zeros(count, np.int64), np.zeros(count)
        given: list[Any] = [whole, real, *(tuple(values[name]) for name in self._names)]
        arguments = {own.name: x for own, x in zip(self._kernel.parameters, given, strict=True)}
        interpret_grid(self._kernel, _ONE_THREAD, arguments, dtype, finds_races=False)
        found = (
            real[at].item() if "float" in own else whole[at].astype(own.value).item()
            for at, own in enumerate(self._formats)
        )
        return {line: self._numbers(line, found) for line in self._lines}

    def _computed(self, line: Line) -> list[tuple[Parameter, Tokens]]:
        return [(own, each) for own, each in line.numbers if text_of(each) not in self._keywords]

    def _statements(self, line: Line) -> Iterator[tuple[str, Tokens]]:
        """In the order in which `_numbers` reads what they store."""
        offsets = [each.offset for _, each in line.pointers if each.offset]
        for tokens in line.configuration[:2]:
            axes = "".join(self._stored(f"__Value.{axis}", Format.INT32) for axis in "xyz")
            yield f"dim3 __Value = {text_of(tokens)}; {axes}", tokens
        for tokens in (*line.configuration[2:], *line.name.computed, *offsets):
            yield self._stored(text_of(tokens), Format.INT64), tokens
        for parameter, tokens in self._computed(line):
            if len(parameter.fields) == 1:
                yield self._stored(text_of(tokens), parameter.fields[0][1]), tokens
                continue
            fields = "".join(
                self._stored(f"*({C_TYPES[own]}*)((char*)&__Value + {offset})", own)
                for offset, own in parameter.fields
            )
            yield f"{parameter.spelling} __Value = {text_of(tokens)}; {fields}", tokens

    def _stored(self, expression: str, format_: Format) -> str:
        place = f"{'__Reals' if 'float' in format_ else '__Wholes'}[{len(self._formats)}]"
        self._formats.append(format_)
        return f"{place} = static_cast<{C_TYPES[format_]}>({expression});"

    def _numbers(self, line: Line, found: Iterator[Any]) -> Numbers:
        grid, block = ((next(found), next(found), next(found)) for _ in range(2))
        return Numbers(
            Geometry(grid, block, next(found) if line.configuration[2:] else 0),
            [next(found) for _ in line.name.computed],
            {own.name: next(found) if each.offset else 0 for own, each in line.pointers},
            {own.name: tuple(next(found) for _ in own.fields) for own, _ in self._computed(line)},
        )
