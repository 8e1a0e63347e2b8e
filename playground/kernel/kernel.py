"""A kernel as an op: called on tensors, and recorded with its gradients."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from playground.compiler.errors import counted, suggestion
from playground.compiler.ir.tracing import Trace
from playground.eager import devices
from playground.eager.dtypes import Array
from playground.eager.tensor import Tensor, TensorLike
from playground.kernel import arguments, reading, saving
from playground.kernel.language import AnyLaunch
from playground.kernel.signature import Bound

_Launch = TypeVar("_Launch", bound=AnyLaunch)


@dataclass(frozen=True)
class Call(Generic[_Launch]):
    """A call's arguments, matched to the kernel's names and checked."""

    inputs: Mapping[str, Tensor]
    launch: _Launch

    @property
    def bound(self) -> Bound:
        return self.launch.bound

    @property
    def arrays(self) -> list[Array]:
        return [each._array for each in self.inputs.values()]

    @property
    def host_arrays(self) -> list[Array]:
        return [devices.moved(each, devices.CPU) for each in self.arrays]


def _repeat_key(inputs: Sequence[object], named: Mapping[str, object]) -> object:
    """Equal for calls that bind alike, which need do so only once; None where that is not plain."""
    key: list[object] = [each._array.shape for each in inputs if type(each) is Tensor]
    if named:
        key += [(name, repr(each)) for name, each in named.items() if type(each) in (int, float)]
    return key if len(key) == len(inputs) + len(named) else None


class Kernel:
    """A custom op, in GLSL, where `main` runs once per output element, or in CUDA C with pragmas.

    `signature`, `gradients` (source by input name) and `out_of_bounds` each override their pragma.
    Errors that need no shapes are raised here, and the rest when that code first runs.
    """

    def __init__(
        self,
        source: str,
        signature: str | None = None,
        *,
        gradients: Mapping[str, str] | None = None,
        out_of_bounds: str | None = None,
    ) -> None:
        self._last_call: tuple[object, Callable[..., Any] | None] = None, None
        self._definition = reading.definition(source, signature, gradients or {}, out_of_bounds)
        self._takes_dy = "dy" in self._definition.arguments  # `grad` looks for this

    @property
    def source(self) -> str:
        """The whole op as one text, with what was passed as arguments in pragmas."""
        return self._definition.source

    @property
    def inputs(self) -> tuple[str, ...]:
        """Their names, in order."""
        return self._definition.signature.inputs

    @property
    def outputs(self) -> tuple[str, ...]:
        """Their names, in order. One that the signature does not name is "Result"."""
        return self._definition.signature.outputs

    @property
    def uniforms(self) -> tuple[str, ...]:
        """Their names, in the order of their declarations."""
        return tuple(self._definition.uniforms)

    @property
    def _int_positions(self) -> list[int]:
        """The checker looks for this."""
        return [
            at for at, name in enumerate(self.inputs) if name in self._definition.signature.ints
        ]

    @property
    def _untaken_outputs(self) -> tuple[str, ...]:
        """The checker looks for this too."""
        return self._definition.untaken_outputs

    @classmethod
    def load(cls, path: saving.FilePath) -> "Kernel":
        """The op in a kernel file. CUDA C may include the files beside it."""
        return cls(reading.file_text(path))

    def save(self, path: saving.FilePath) -> None:
        """Writes the whole op as a kernel file, with what was passed as arguments in pragmas."""
        saving.write(path, self._definition.as_file(path))

    def __call__(self, /, *inputs: TensorLike, **named: Any) -> Any:
        """Takes inputs by position or name, and uniforms and unbound sizes by name.

        It gives a tensor; or for several outputs, a tuple of them.
        """
        key = _repeat_key(inputs, named)
        last_key, op = self._last_call
        if op and key is not None and key == last_key:
            return op(*inputs)
        call = self._bind(inputs, named)
        op = call.launch.as_op()
        self._last_call = key if len(inputs) == len(call.inputs) else None, op
        return op(*call.inputs.values())

    def emit(self, what: str, /, *inputs: TensorLike, **named: Any) -> str:
        """The code generated for a call with these arguments: one of the six below.

        "gradient" gives the derived gradients as sections to append to the source. Integer inputs
        and those with a hand-written gradient have none. "tangent" gives the derived JVP as a
        kernel of its own, which also takes a tangent for each float input. "plan" lists the
        launches, with their lines, work and memory.
        "llvm", "asm" and "cuda" are of the kernel unsplit, and need no GPU. CUDA C has "gradient",
        "plan" and "cuda".
        """
        if what not in ("gradient", "tangent", "plan", "llvm", "asm", "cuda"):
            choices = "'gradient', 'tangent', 'plan', 'llvm', 'asm' or 'cuda'"
            raise ValueError(f"emit gives {choices}, but got {what!r}")
        call = self._bind(inputs, named)
        return call.launch.emit(what, call.arrays)

    def trace(self, element: int | Sequence[Any], /, *inputs: TensorLike, **named: Any) -> Trace:
        """What happens for one output element: its `steps`, its `reads` and its `output`.

        Of several outputs, name one first: `("Margin", 2, 3)`. A section with `over` is traced at
        a point of its domain, and `adds` has what it added where.
        """
        call = self._bind(inputs, named)
        return call.launch.trace(element, call.arrays)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last_call": (None, None)}  # which refers to compiled code

    def __repr__(self) -> str:
        return f"Kernel({self._definition.title})"

    def _bind(self, positional: Sequence[TensorLike], named: Mapping[str, Any]) -> Call[AnyLaunch]:
        signature, declared = self._definition.signature, self._definition.uniforms
        given = self._by_name(positional, named)
        inputs = arguments.tensors(
            {name: given[name] for name in signature.inputs}, signature.exact
        )
        bound = signature.bind([each.shape for each in inputs.values()], given)
        uniforms = {
            name: arguments.uniform_value(name, each.type, given.get(name, each.default))
            for name, each in declared.items()
        }
        return Call(inputs, self._definition.launch(bound, uniforms))

    def _by_name(
        self, positional: Sequence[TensorLike], named: Mapping[str, Any]
    ) -> dict[str, Any]:
        signature, uniforms = self._definition.signature, self._definition.uniforms
        if len(positional) > len(signature.inputs):
            takes = counted(len(signature.inputs), "input")
            raise TypeError(f"{self} takes {takes}, but got {len(positional)}")
        if positional and len(signature.inputs) > 1 and not self._definition.has_order:
            raise TypeError(
                f"{self} has no signature to give its inputs an order; pass them by name, or add "
                f"'#pragma signature {', '.join(signature.inputs)}'"
            )
        given = dict(zip(signature.inputs, positional, strict=False))
        known = self._definition.arguments
        for name in named:
            if name in given:
                raise TypeError(f"{self} got {name} both by position and by name")
            if name not in known:
                raise TypeError(f"{self} takes no argument '{name}'{suggestion(name, known)}")
        given.update(named)
        optional = {name for name, each in uniforms.items() if each.default is not None}
        if missing := [name for name in known if name not in given and name not in optional]:
            raise TypeError(f"{self} needs a value for {', '.join(missing)}")
        return given
