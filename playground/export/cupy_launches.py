"""The part of a module for CuPy that describes an op in CUDA C."""

from collections.abc import Iterator, Sequence

from playground.compiler.ir import walk
from playground.compiler.ir.grid import GridKernel
from playground.compiler.ir.memory import Format
from playground.compiler.ir.tree import Uniform
from playground.eager.dtypes import Array
from playground.export.cupy_launch_op import Function
from playground.kernel.cuda_c import derived, launching
from playground.kernel.cuda_c.op import CudaLaunch
from playground.kernel.cuda_c.steps import Buffer, Copy, Keyword, Place, Program, Run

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
    floats, writer = launch.floats(inputs), _Writer(launch)
    backward = []
    if names := [name for name in floats if name in definition.covered]:
        backward.append(planner.written(names))
    if names := [name for name in floats if name not in definition.covered]:
        seeded = [*filter(definition.is_float, definition.signature.outputs)]
        backward.append(derived.program(planner, names, seeded))

    programs = [*map(writer.portable, [planner.forward(), *backward])]
    op = _OP.format(
        inputs=[(each.name, each.shape, each.batched) for each in bound.inputs],
        outputs=[(each.name, each.shape) for each in bound.outputs],
        doubles=[name for name, each in definition.formats.items() if each == Format.FLOAT64],
        forward=programs[0],
        backward=programs[1:],
        untaken=definition.untaken_outputs,
        fixed=", ".join(f"{n!r}: {launch.uniforms[n]}" for n in sorted(writer.fixed)),
    )
    texts = "".join(map(_literal, writer.sources))
    return f"_SOURCES = [\n{texts}]", op


class _Writer:
    """Replaces compiled code with what CuPy needs to make its own."""

    def __init__(self, launch: CudaLaunch) -> None:
        self._definition, self._keywords = launch.definition, launch.uniforms
        self.sources: dict[str, int] = {}
        self.fixed = {*launch.definition.arithmetic.keywords_used}

    def portable(self, program: Program) -> Program:
        buffers, steps = {each.name: each for each in program.buffers}, list[Run | Copy]()
        for step in program.steps:
            if isinstance(step, Copy):
                steps.append(step)
            elif step.kernel.backward:
                steps += self._derived(step, buffers)
            else:
                kernel = step.kernel.kernel
                function = self._function(self._definition.source, kernel.name, kernel)
                steps.append(Run(function, tuple(step.geometry), step.arguments))
        return Program([*buffers.values()], steps, program.results)

    def _derived(self, run: Run, buffers: dict[str, Buffer]) -> Iterator[Run | Copy]:
        """It adds buffers for the copies of what the kernel spoils."""
        forward, backward = run.kernel
        given = {own.name: x for own, x in zip(forward.parameters, run.arguments, strict=False)}
        cotangents = dict(zip(backward.cotangents, run.arguments[len(given) :], strict=True))
        numbers = {
            name: self._keywords[x.name] if isinstance(x, Keyword) else x
            for name, x in given.items()
        }
        numbers |= {own.name: None for own in forward.parameters if own.memory}
        launch = backward.launch(run.geometry, numbers, dict.fromkeys(cotangents))
        for each in walk.subexpressions(*backward.derivation.history.values()):
            if isinstance(each, Uniform) and isinstance(own := given.get(each.name), Keyword):
                self.fixed.add(own.name)  # the lengths of its stacks were worked out from it
        for name in backward.overwrites:
            if isinstance(place := given[name], Place):
                copy = f"{place.buffer} for {len(buffers)}"
                buffers[copy] = buffers[place.buffer]._replace(name=copy, start=None)
                given[name] = place._replace(buffer=copy)
                yield Copy(copy, place.buffer)
        given |= {own: cotangents[name] for own, name in backward.cotangent_of.items()}
        text = launching.derived_text(self._definition, backward)
        arguments = [given.get(name, own) for name, own in launch.arguments.items()]
        function = self._function(text, launch.instance, launch.kernel)
        yield Run(function, tuple(launch.geometry), arguments)

    def _function(self, text: str, name: str, kernel: GridKernel) -> Function:
        layouts = tuple(
            None if x.memory else (x.name, x.size, tuple((at, f.value) for at, f in x.fields))
            for x in kernel.parameters
        )
        return Function(self.sources.setdefault(text, len(self.sources)), name, layouts)


def _literal(text: str) -> str:
    """Whatever the text holds, it stays a string."""
    return "\n".join(f"    {line!r}" for line in text.splitlines(keepends=True)) + ",\n"
