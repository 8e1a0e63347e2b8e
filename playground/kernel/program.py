"""TensorFlow.js's way to run a kernel: a GPGPUProgram, and `compileAndRun`."""

import math
import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from playground.compiler.errors import CompileError, Span, counted
from playground.compiler.frontend.glsl import directives, syntax
from playground.compiler.frontend.glsl.checking import unfit_for_uniform
from playground.compiler.frontend.glsl.parser import parse_unit
from playground.compiler.ir.interface import Input, Interface
from playground.compiler.ir.types import TYPES, VOID, ArrayType, Type
from playground.eager import devices, dtypes
from playground.eager.dtypes import Array, DType
from playground.eager.op import opaque
from playground.eager.tensor import Tensor, TensorLike
from playground.kernel import arguments, cache, texts
from playground.kernel.signature import refuse_clashing_inputs, refuse_too_large
from playground.kernel.units import CompilationUnit

_UNIFORM_TYPE = re.compile(r"(?P<element>\w+)(?:\[(?P<length>[1-9]\d{0,9})\])?")


@dataclass
class Program:
    """TensorFlow.js's `GPGPUProgram`: its `variableNames`, `outputShape` and `userCode`."""

    variable_names: Sequence[str]
    output_shape: Sequence[int]
    user_code: str


def compile_and_run(
    program: Program,
    inputs: Sequence[TensorLike],
    *,
    uniforms: Mapping[str, tuple[str, Any]] | None = None,
    output_dtype: DTypeLike | None = None,
    out_of_bounds: str = "clamp",
) -> Tensor:
    """Runs a program on one input per name. It has no gradient, unless `custom_grad` gives it one.

    `uniforms` are given as `{"name": ("ivec2", [1, 2])}`. Reads clamp by default, because
    TensorFlow.js's shaders read out of range and then discard the value.
    """
    code = directives.whole(texts.as_source(program.user_code))
    for pragma in directives.pragmas(code.source):
        raise CompileError(
            f"'#pragma {pragma.name}' belongs in a Kernel, not a Program", pragma.span
        )
    named = _named_inputs(program.variable_names, inputs)
    refuse_clashing_inputs([syntax.Name(code, name) for name in named])
    shape = _output_shape(program)
    for what, each in [("the output", shape), *((n, x.shape) for n, x in named.items())]:
        refuse_too_large(what, each, code)
    types = {name: _uniform_type(name, given) for name, given in (uniforms or {}).items()}
    values = {
        name: arguments.uniform_value(name, types[name], value)
        for name, (_, value) in (uniforms or {}).items()
    }
    interface = Interface(
        tuple(Input(name, each.shape) for name, each in named.items()),
        shape,
        uniforms=tuple(types.items()),
        out_of_bounds=texts.checked_out_of_bounds(out_of_bounds),
    )
    _refuse_declared_uniforms(code)
    wanted = None if output_dtype is None else dtypes.checked(output_dtype)

    def forward(*arrays: Array) -> Array:
        floats, dtype = arguments.converted(interface.inputs, arrays)
        executable = cache.output(
            CompilationUnit((code,), interface), (), dtype, arguments.device_of(floats)
        )
        output = executable.run(floats, values)
        return _converted(output, dtype if wanted is None else wanted)

    reason = "compile_and_run has no gradient; give it one with custom_grad, or use a Kernel"
    return opaque("compile_and_run", forward, reason)(*named.values())


def _refuse_declared_uniforms(code: Span) -> None:
    for node in parse_unit(code).variables:
        if node.qualifier == "uniform":
            raise CompileError(
                "a Program's uniforms are not declared in its code; pass them to compile_and_run "
                "as uniforms={'name': (type, value)}",
                node.span,
            )


def _named_inputs(names: Sequence[str], inputs: Sequence[TensorLike]) -> dict[str, Tensor]:
    if not isinstance(inputs, list | tuple):
        raise TypeError(f"compile_and_run takes a list of inputs, but got {type(inputs).__name__}")
    if isinstance(names, str) or not all(isinstance(n, str) and n.isidentifier() for n in names):
        raise TypeError(f"variable_names must be a list of names, but got {names!r}")
    if len(set(names)) < len(names):
        raise ValueError(f"variable_names has a name twice: {names!r}")
    if len(inputs) > len(names):
        raise ValueError(f"the program names {counted(len(names), 'input')}, but got {len(inputs)}")
    return arguments.tensors(dict(zip(names, inputs, strict=False)))


def _output_shape(program: Program) -> tuple[int, ...]:
    try:
        shape = tuple(map(operator.index, program.output_shape))
    except TypeError:
        raise TypeError(
            f"output_shape is a list of ints, but got {program.output_shape!r}"
        ) from None
    if any(size < 0 for size in shape):
        raise ValueError(f"output_shape cannot have a negative size, but got {shape}")
    return shape


def _uniform_type(name: str, given: object) -> Type:
    if not (isinstance(given, tuple | list) and len(given) == 2 and isinstance(given[0], str)):
        raise TypeError(f"give the uniform {name} as (type, value), such as ('float', 0.5)")
    spelled = _UNIFORM_TYPE.fullmatch(given[0].replace(" ", ""))
    if not spelled or TYPES.get(spelled["element"], VOID) == VOID:
        raise ValueError(
            f"the uniform {name} needs a type such as 'float', 'ivec2', 'mat3' or 'int[3]', "
            f"but has {given[0]!r}"
        )
    type_ = TYPES[spelled["element"]]
    if spelled["length"]:
        type_ = ArrayType.of(type_, int(spelled["length"]))
    if reason := unfit_for_uniform(type_):
        raise ValueError(f"{name} is {type_}, but {reason}")
    return type_


def _converted(output: Array, dtype: DType) -> Array:
    """To an integer or a bool, rounds to nearest with ties up, as TensorFlow.js does."""
    xp = devices.namespace(output)
    with np.errstate(all="ignore"):
        if dtypes.is_float(dtype):
            return output.astype(dtype, copy=False)
        rounded = np.floor(xp.where(np.isnan(output), 0, output).astype(np.float64) + 0.5)
    if dtype != dtypes.BOOL:
        bounds = np.iinfo(dtype)
        highest = math.nextafter(bounds.max + 1.0, 0)
        rounded = np.minimum(np.maximum(rounded, float(bounds.min)), highest)
    converted: Array = xp.asarray(rounded.astype(dtype))
    return converted
