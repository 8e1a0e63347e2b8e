"""Runs a program on the device that its values are on."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from playground.compiler.ir.grid import Parameter
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.types import FLOAT
from playground.eager import devices
from playground.eager.dtypes import Array
from playground.kernel import arguments, raw_arguments, raw_kernel
from playground.kernel.cuda_c.definition import CudaText
from playground.kernel.cuda_c.planning import Code, Planner
from playground.kernel.cuda_c.steps import Program, Run, run_program


def results(
    planner: Planner,
    program: Program,
    values: Mapping[str, Array],
    keywords: Uniforms,
    batch: Shape,
) -> list[Array]:
    """NVRTC cannot take `float` for double, so a run in float64 visits the CPU."""
    device = arguments.device_of([*values.values()])
    runs_on = devices.CPU if planner.is_wide else device
    given = {name: devices.moved(each, runs_on) for name, each in values.items()}
    launch = functools.partial(_on_cpu if runs_on == devices.CPU else _on_gpu, planner)
    found = run_program(program, given, keywords, batch, devices.library(runs_on), launch)
    return [devices.moved(each, device) for each in found]


def for_nvrtc(text: CudaText, code: Code) -> tuple[str, str]:
    """A source, and the kernel's name in it."""
    return text.source, code.kernel.name


def _on_cpu(planner: Planner, run: Run, given: list[Any]) -> None:
    executable = raw_kernel.executable(run.kernel.kernel, planner.dtype)
    executable.run(run.geometry, _by_parameter(run, given, planner.is_wide))


def _on_gpu(planner: Planner, run: Run, given: list[Any]) -> None:
    kernel, (grid, block, shared_bytes) = run.kernel.kernel, run.geometry
    function = raw_kernel.gpu_function(*for_nvrtc(planner.text, run.kernel), ())
    passed = raw_arguments.for_cupy(kernel, _by_parameter(run, given, is_wide=False))
    function(grid, block, passed, shared_mem=shared_bytes)


def _by_parameter(run: Run, given: Sequence[Any], is_wide: bool) -> dict[str, Any]:
    pairs = zip(run.kernel.kernel.parameters, given, strict=True)
    return {own.name: x if own.memory else _numbers(own, x, is_wide) for own, x in pairs}


def _numbers(parameter: Parameter, given: Sequence[float], is_wide: bool) -> tuple[float, ...]:
    narrowed = raw_arguments.numbers_for(parameter, given)
    return tuple(
        float(exact) if is_wide and own.scalar == FLOAT else rounded
        for exact, rounded, (_, own) in zip(given, narrowed, parameter.fields, strict=True)
    )
