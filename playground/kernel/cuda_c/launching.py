"""Runs a program on the device that its values are on."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any

from playground.compiler.codegen.cuda.backward import backward_source
from playground.compiler.derive.backward import Backward, Launch
from playground.compiler.ir.grid import Parameter
from playground.compiler.ir.interface import Shape
from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.types import FLOAT
from playground.compiler.runtime.cpu.grid import GridExecutable
from playground.eager import devices
from playground.eager.dtypes import Array
from playground.kernel import arguments, raw_arguments, raw_kernel
from playground.kernel.cuda_c.definition import CudaText
from playground.kernel.cuda_c.planning import Planner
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
    launch = functools.partial(_launch, planner, runs_on)
    found = run_program(program, given, keywords, batch, devices.library(runs_on), launch)
    return [devices.moved(each, device) for each in found]


@functools.lru_cache(maxsize=64)
def derived_text(text: CudaText, backward: Backward) -> str:
    """It stands alone, unless it takes one of the user's structs."""
    has_struct = any(not each.memory and len(each.fields) != 1 for each in backward.parameters)
    return f"{text.source}\n" * has_struct + backward_source(backward)


def by_parameter(run: Run, given: Sequence[Any], is_wide: bool) -> dict[str, Any]:
    pairs = zip(run.kernel.kernel.parameters, given, strict=False)
    return {own.name: x if own.memory else _numbers(own, x, is_wide) for own, x in pairs}


def _launch(planner: Planner, device: str, run: Run, given: list[Any]) -> None:
    (kernel, backward), arguments = run.kernel, by_parameter(run, given, planner.is_wide)

    def execute(launch: Launch) -> None:
        if device == devices.CPU:
            compiled = _unchecked if backward else raw_kernel.executable
            compiled(launch.kernel, planner.dtype).run(launch.geometry, launch.arguments)
            return
        source = derived_text(planner.text, backward) if backward else planner.text.source
        function = raw_kernel.gpu_function(source, launch.instance, ())
        grid, block, shared_bytes = launch.geometry
        if shared_bytes:  # a block gets over 48 KiB in all only on request
            function.max_dynamic_shared_size_bytes = shared_bytes
        passed = raw_arguments.for_cupy(launch.kernel, launch.arguments)
        function(grid, block, passed, shared_mem=shared_bytes)

    if backward:
        cotangents = zip(backward.cotangents, given[len(arguments) :], strict=True)
        backward.run(execute, run.geometry, arguments, dict(cotangents))
    else:
        execute(Launch(kernel, run.geometry, arguments, kernel.name))


_unchecked = functools.lru_cache(maxsize=128)(GridExecutable)  # a derived kernel has no hazards


def _numbers(parameter: Parameter, given: Sequence[float], is_wide: bool) -> tuple[float, ...]:
    narrowed = raw_arguments.numbers_for(parameter, given)
    return tuple(
        float(exact) if is_wide and own.scalar == FLOAT else rounded
        for exact, rounded, (_, own) in zip(given, narrowed, parameter.fields, strict=True)
    )
