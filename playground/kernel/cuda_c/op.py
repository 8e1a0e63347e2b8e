"""CUDA C, behind the interfaces of `language.py`: a call as an op, with its gradient."""

import functools
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

from playground.compiler.errors import KernelError, ShapeError
from playground.compiler.frontend.cuda import included_files
from playground.compiler.ir.interpreter import Uniforms
from playground.eager import dtypes
from playground.eager.dtypes import Array
from playground.eager.op import Op, opaque
from playground.eager.recording import NoDerivativeError
from playground.eager.tensor import Tensor
from playground.kernel import texts
from playground.kernel.cuda_c import derived, launching, printing
from playground.kernel.cuda_c.definition import CudaText
from playground.kernel.cuda_c.lines import GRAD, buffer_of
from playground.kernel.cuda_c.planning import Planner, output_value
from playground.kernel.cuda_c.steps import Program
from playground.kernel.language import AnyDefinition
from playground.kernel.run_ops import Sparse, chosen, dense, sparse
from playground.kernel.signature import Bound

_NO_FORWARD_MODE = "a kernel in CUDA C has no forward mode; take its gradient in reverse mode"
_NO_HIGHER_ORDERS = (
    "a kernel in CUDA C has first derivatives only, so its gradient cannot be differentiated; "
    "for higher orders, write the op in GLSL"
)


def read(text: str, signature: str | None, folder: Path | None) -> AnyDefinition:
    includes = included_files(texts.as_source(text), folder) if folder else ()
    return CudaDefinition(text, signature, includes)


class CudaDefinition(CudaText):
    _last: "tuple[object, CudaLaunch] | None" = None

    def launch(self, bound: Bound, uniforms: Uniforms) -> "CudaLaunch":
        """The same one as the last call's if it fits, since it has worked out its launches."""
        key, last = (bound, repr(uniforms)), self._last
        if last is None or last[0] != key:
            last = self._last = key, self._new_launch(bound, uniforms)
        return last[1]

    def _new_launch(self, bound: Bound, uniforms: Uniforms) -> "CudaLaunch":
        shapes = {each.name: each.shape for each in bound.inputs}
        for each in bound.outputs:
            if (own := shapes.get(each.name, each.shape)) != each.shape:
                raise ShapeError(
                    f"{each.name} starts as a copy of the input, which has shape {own}, but as an "
                    f"output has shape {each.shape}",
                    self.signature.span,
                )
        return CudaLaunch(self, bound, uniforms)


@dataclass(frozen=True, eq=False)
class CudaLaunch:
    definition: CudaDefinition
    bound: Bound
    uniforms: Uniforms
    _planners: dict[bool, Planner] = field(init=False, default_factory=dict, repr=False)
    _programs: dict[object, Program] = field(init=False, default_factory=dict, repr=False)

    def planner(self, inputs: Sequence[Array]) -> Planner:
        is_wide = self.definition.is_wide([each.dtype.name for each in inputs])
        if is_wide not in self._planners:
            self._planners[is_wide] = Planner(self.definition, self.bound, self.uniforms, is_wide)
        return self._planners[is_wide]

    def floats(self, inputs: Sequence[Array]) -> list[str]:
        """The inputs that have a gradient."""
        pairs = zip(self.definition.signature.inputs, inputs, strict=True)
        return [n for n, x in pairs if self.definition.is_float(n) and dtypes.is_float(x.dtype)]

    def forward(self, *inputs: Array) -> list[Array]:
        return self._run(inputs, {}, Planner.forward)

    def gradients(
        self,
        inputs: Sequence[Array],
        outputs: Mapping[str, Array],
        dys: Mapping[str, Array],
        wanted: Sequence[str],
    ) -> list[Array]:
        definition, found = self.definition, dict[str, Array]()
        values = {buffer_of(name, GRAD): each for name, each in dys.items()}
        if names := tuple(name for name in wanted if name in definition.covered):
            self._refuse_untaken(dys)
            if any(
                definition.signature.outputs[at] not in outputs for at in definition.worth_keeping
            ):
                outputs = dict(
                    zip(definition.signature.outputs, self.forward(*inputs), strict=True)
                )
            kept = {output_value(name): each for name, each in outputs.items()}
            found |= zip(
                names, self._run(inputs, values | kept, Planner.written, names), strict=True
            )
        if names := tuple(name for name in wanted if name not in found):
            results = self._run(inputs, values, derived.program, names, tuple(dys))
            found |= zip(names, results, strict=True)
        return [found[name] for name in wanted]

    def as_op(self) -> Callable[..., Any]:
        def rule(dys: Any, results: Any, *inputs: Tensor, wanted: Sequence[bool]) -> Any:
            return dense(self.rules(inputs, results).vjp(sparse(dys), chosen(wanted)), len(inputs))

        op = Op("kernel", self.forward, rule, selective=True, has_several=True, tangent=_refuse_jvp)
        return op.several if len(self.bound.outputs) > 1 else lambda *xs: op.several(*xs)[0]

    def rules(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor | None]) -> "_Rules":
        return _Rules(self, inputs, outputs)

    def mapped(self, bound: Bound) -> "CudaLaunch":
        return replace(self, bound=bound)

    def emit(self, what: str, inputs: Sequence[Array]) -> str:
        names = [name for name in self.floats(inputs) if name not in self.definition.covered]
        if what == "cuda":
            return self.definition.source
        if what == "gradient":
            return printing.derived_source(self.planner(inputs))
        if what == "plan":
            return printing.described(self.planner(inputs), names)
        raise ValueError(f"for CUDA C, emit gives 'gradient', 'plan' or 'cuda', but not {what!r}")

    def trace(self, element: int | Sequence[Any], inputs: Sequence[Array]) -> NoReturn:
        raise TypeError("trace follows one run of a GLSL kernel's main; in CUDA C, use printf")

    def _run(
        self,
        inputs: Sequence[Array],
        more: Mapping[str, Array],
        plan: Callable[..., Program],
        *names: tuple[str, ...],
    ) -> list[Array]:
        planner = self.planner(inputs)
        if (key := (planner, plan, names)) not in self._programs:
            self._programs[key] = plan(planner, *names)
        values = {**dict(zip(self.definition.signature.inputs, inputs, strict=True)), **more}
        program = self._programs[key]
        return launching.results(planner, program, values, self.uniforms, self.bound.batch)

    def _refuse_untaken(self, dys: Mapping[str, Array]) -> None:
        """Zeros pass, as some frameworks have no other way to say that there is no gradient."""
        for name in self.definition.untaken_outputs:
            if name in dys and (dys[name] != 0).any():
                raise KernelError(
                    f"a gradient reaches the output {name}, but '#pragma backward' does not take "
                    f"grad({name}); pass that to it, or use stop_gradient on {name}",
                    self.definition.backward[0].span,
                )


def _refuse_jvp(*_: object) -> NoReturn:
    raise NoDerivativeError(_NO_FORWARD_MODE)


@dataclass(frozen=True)
class _Rules:
    launch: CudaLaunch
    inputs: Sequence[Tensor]
    outputs: Sequence[Tensor | None]

    def vjp(self, dys: Sparse, wanted: Collection[int]) -> Sparse:
        definition, own = self.launch.definition, self.launch.definition.signature
        wanted = [at for at in wanted if definition.is_float(own.inputs[at])]
        if not (dys and wanted):
            return {}
        kept = {at: x for at, x in sparse(self.outputs).items() if at in definition.worth_keeping}
        outputs, seeded = ([own.outputs[at] for at in each] for each in (kept, dys))
        names = [own.inputs[at] for at in wanted]
        run = functools.partial(_gradients, self.launch, outputs, seeded, names)
        op = opaque("kernel_gradient", run, _NO_HIGHER_ORDERS, has_several=True)
        found = op.several(*self.inputs, *kept.values(), *dys.values())
        return dict(zip(wanted, found, strict=True))

    def jvp(self, tangents: Sparse) -> Sparse:
        _refuse_jvp()


def _gradients(
    launch: CudaLaunch, kept: list[str], seeded: list[str], wanted: list[str], *arrays: Array
) -> list[Array]:
    rest = iter(arrays[(count := len(launch.bound.inputs)) :])
    outputs, dys = (dict(zip(names, rest, strict=False)) for names in (kept, seeded))
    return launch.gradients(arrays[:count], outputs, dys, wanted)
