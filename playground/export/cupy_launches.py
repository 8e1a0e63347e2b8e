"""The part of a module for CuPy that describes an op in CUDA C."""

from collections.abc import Sequence

from playground.compiler.ir.memory import Format
from playground.eager.dtypes import Array
from playground.export.cupy_launch_op import Function
from playground.kernel.cuda_c import derived, launching
from playground.kernel.cuda_c.op import CudaLaunch
from playground.kernel.cuda_c.planning import Code
from playground.kernel.cuda_c.steps import Program, Run

_OP = """\
inf, nan = math.inf, math.nan
_op = Op(
    sources=_SOURCES,
    inputs={inputs!r},
    outputs={outputs!r},
    doubles={doubles!r},
    forward={forward},
    backward={backward},
    untaken={untaken!r},
    fixed={{{fixed}}},
)"""


def described(launch: CudaLaunch, inputs: Sequence[Array]) -> tuple[str, str]:
    """The statement that has the kernels' texts, and those that make the op."""
    definition, bound, planner = launch.definition, launch.bound, launch.planner(inputs)
    if planner.is_wide:
        raise TypeError("on a GPU `float` is never double; export CUDA C with float32 inputs")
    floats, sources = launch.floats(inputs), dict[str, int]()
    backward = []
    if names := [name for name in floats if name in definition.covered]:
        backward.append(planner.written(names))
    if names := [name for name in floats if name not in definition.covered]:
        seeded = [*filter(definition.is_float, definition.signature.outputs)]
        backward.append(derived.program(planner, names, seeded))

    def function(code: Code) -> Function:
        text, name = launching.for_nvrtc(definition, code)
        layouts = tuple(
            None if x.memory else (x.name, x.size, tuple((at, f.value) for at, f in x.fields))
            for x in code.kernel.parameters
        )
        return Function(sources.setdefault(text, len(sources)), name, layouts)

    def portable(program: Program) -> Program:
        steps = [
            Run(function(x.kernel), tuple(x.geometry), x.arguments) if isinstance(x, Run) else x
            for x in program.steps
        ]
        return program._replace(steps=steps)

    op = _OP.format(
        inputs=[(each.name, each.shape, each.batched) for each in bound.inputs],
        outputs=[(each.name, each.shape) for each in bound.outputs],
        doubles=[name for name, each in definition.formats.items() if each == Format.FLOAT64],
        forward=portable(planner.forward()),
        backward=[*map(portable, backward)],
        untaken=definition.untaken_outputs,
        fixed=", ".join(
            f"{n!r}: {launch.uniforms[n]}" for n in definition.arithmetic.keywords_used
        ),
    )
    texts = "".join(map(_literal, sources))
    return f"_SOURCES = [\n{texts}]", op


def _literal(text: str) -> str:
    """Whatever the text holds, it stays a string."""
    return "\n".join(f"    {line!r}" for line in text.splitlines(keepends=True)) + ",\n"
