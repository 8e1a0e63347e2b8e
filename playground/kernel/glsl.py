"""A kernel in GLSL, behind the interfaces of `language.py`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from playground.compiler.ir.interpreter import Uniforms
from playground.compiler.ir.tracing import Trace
from playground.compiler.ir.types import FLOAT
from playground.compiler.runtime import cpu, cuda
from playground.eager import devices, dtypes
from playground.eager.dtypes import Array
from playground.eager.tensor import Tensor
from playground.kernel import arguments, cache, call_op, files, plans, printing, texts, tracing
from playground.kernel.definition import Definition, may_read
from playground.kernel.printed_tangent import tangent_source
from playground.kernel.running import Launch
from playground.kernel.saving import FilePath
from playground.kernel.signature import Bound


class GlslDefinition(Definition):
    untaken_outputs = ()

    def __init__(
        self,
        source: str,
        signature: str | None,
        gradients: Mapping[str, str],
        out_of_bounds: str | None,
    ) -> None:
        super().__init__(texts.read(source, signature, gradients, out_of_bounds))
        self.has_order = self.texts.signature is not None
        self.covered = tuple(self.texts.gradients)
        self.made_from = {
            "source": source,
            "signature": signature,
            "gradients": dict(gradients),
            "out_of_bounds": out_of_bounds,
        }

    @property
    def title(self) -> str:
        given = self.texts.signature
        return given.text if given else ", ".join(self.signature.inputs)

    @property
    def source(self) -> str:
        return files.as_one_text(self.texts)

    @property
    def worth_keeping(self) -> tuple[int, ...]:
        """Those that a section or a hand-written gradient reads."""
        unknown, outputs = self.signature.provisional(), enumerate(self.signature.outputs)
        units = [self.forward(unknown, at) for at in self.order]
        units += [self.gradient(name, unknown) for name in self.texts.gradients]
        return tuple(at for at, name in outputs if any(may_read(u.sections, name) for u in units))

    def output_dtypes(self, dtypes: Sequence[str]) -> list[str | None]:
        return [None if each == FLOAT else "int32" for each in self.signature.output_types]

    def as_file(self, path: FilePath) -> str:
        return files.as_file(self.texts, self.format)

    def launch(self, bound: Bound, uniforms: Uniforms) -> "GlslLaunch":
        return GlslLaunch(self, bound, uniforms)


class GlslLaunch(Launch):
    def as_op(self) -> Callable[..., Any]:
        return call_op.as_op(self)

    def rules(self, inputs: Sequence[Tensor], outputs: Sequence[Tensor | None]) -> call_op.Rules:
        return call_op.Rules(self, inputs, outputs)

    def mapped(self, bound: Bound) -> "GlslLaunch":
        return _MappedLaunch(self.definition, bound, self.uniforms, self)

    def emit(self, what: str, inputs: Sequence[Array]) -> str:
        definition, bound = self.definition, self.bound
        pairs = zip(bound.inputs, inputs, strict=True)
        floats = [own.name for own, x in pairs if own.type == FLOAT and dtypes.is_float(x.dtype)]
        derived = tuple(name for name in floats if name not in definition.texts.gradients)
        if what == "gradient":
            return printing.derived_source(definition, bound, derived)
        if what == "tangent":
            return tangent_source(definition, bound, tuple(floats))
        dtype = arguments.float_dtype(bound.inputs, inputs)
        if what == "plan":
            return plans.described(self, floats, dtype, arguments.device_of(inputs))
        modules = [cache.prepared(each.run.unit) for each in self.sections.values()]
        if what == "cuda":
            return "\n".join(cuda.generate(each, dtype).plan.source for each in modules)
        batch, is_assembly = bound.batch, what == "asm"
        return "\n".join(cpu.emit(each, dtype, batch, assembly=is_assembly) for each in modules)

    def trace(self, element: int | Sequence[Any], inputs: Sequence[Array]) -> Trace:
        on_host = [devices.moved(each, devices.CPU) for each in inputs]
        found = tracing.trace_forward(self, element, on_host)
        if found.error:
            raise found.error
        return Trace(found.steps, found.reads, found.output, adds=found.adds)


@dataclass(frozen=True)
class _MappedLaunch(GlslLaunch):
    """Each of the calls that it stands for counts its own batch from 0."""

    each: Launch

    def hidden(self, like: Array) -> list[Array]:
        spread = devices.namespace(like).broadcast_to
        return [spread(own, self.bound.batch) for own in self.each.hidden(like)]
