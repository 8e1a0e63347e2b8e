"""A kernel as two `torch.library` custom ops: its forward run, and its gradients."""

import functools
import hashlib
import itertools
import keyword
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NoReturn, cast

import torch
from torch.autograd import forward_ad

from playground import process
from playground.eager import devices
from playground.eager.dtypes import Array
from playground.export import calls, torch_shapes
from playground.kernel.kernel import Kernel
from playground.kernel.running import Launch
from playground.kernel.texts import Texts

# A run waits for its kernel, to see its errors, which a CUDA graph cannot record.
_TAGS = (torch.Tag.cudagraph_unsafe,)

_exported: dict[str, "_Export"] = {}
_lock = process.fork_safe_lock()


def custom_op(kernel: Kernel) -> Callable[..., Any]:
    name = f"playground::kernel_{_digest(kernel._definition.texts)}"
    with _lock:
        if name not in _exported:
            _exported[name] = _Export(kernel, name)
    return cast(Callable[..., Any], _exported[name].op)


def _digest(texts: Texts) -> str:
    """An op is named for its code, since torch.compile's caches on disk know it only by name."""
    spans = [texts.forward, texts.signature, *(each.code for each in texts.sections)]
    parts = (
        [span and (span.source.text, span.start, span.end) for span in spans],
        [(each.inputs, each.is_adjoint) for each in texts.sections],
        texts.out_of_bounds,
    )
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


class _Export:
    def __init__(self, kernel: Kernel, name: str) -> None:
        self._kernel, self._definition = kernel, kernel._definition
        self._inputs = self._definition.signature.inputs
        arguments = self._definition.arguments
        self._spelled = {each: _free_name(each, set(arguments) - {each}) for each in arguments}
        tensors = [f"Tensor {self._spelled[each]}" for each in self._inputs]
        self.op = torch.library.custom_op(
            name, self._forward, mutates_args=(), schema=self._schema(tensors, "Tensor"), tags=_TAGS
        )
        self.op.register_fake(self._fake_forward)
        self.op.register_autograd(self._backward, setup_context=self._save)
        self.op.__deepcopy__ = lambda _: self.op  # so that a layer which holds it can be cloned

        dy, result, wanted = (_free_name(each, arguments) for each in ("dy", "result", "wanted"))
        more = [f"Tensor {dy}", f"Tensor? {result}", f"bool[] {wanted}"]
        schema = self._schema([*tensors, *more], "Tensor[]")
        self._gradient_op = torch.library.custom_op(
            f"{name}_gradients", self._gradients, mutates_args=(), schema=schema, tags=_TAGS
        )
        self._gradient_op.register_fake(self._fake_gradients)
        self._gradient_op.register_autograd(self._refuse)

    def _schema(self, positional: Sequence[str], returns: str) -> str:
        named = [f"SymInt {self._spelled[each]}" for each in self._definition.signature.keywords]
        for name, uniform in self._definition.uniforms.items():
            # A `float` would take a Parameter too, and silently give it no gradient.
            kind = "Scalar[]" if uniform.type.shape else "Scalar"
            spelled = self._spelled[name]
            named.append(
                f"{kind} {spelled}" if uniform.default is None else f"{kind}? {spelled}=None"
            )
        return f"({', '.join([*positional, *(['*', *named] if named else [])])}) -> {returns}"

    def _values(self, named: Mapping[str, Any]) -> dict[str, Any]:
        given = {name: named.get(spelled) for name, spelled in self._spelled.items()}
        return {name: value for name, value in given.items() if value is not None}

    def _launch(self, inputs: Sequence[torch.Tensor], named: Mapping[str, Any]) -> Launch:
        # PyTorch would drop a custom op's tangents without a word.
        if forward_ad._current_level >= 0:
            self._refuse()
        shapes = [tuple(each.shape) for each in inputs]
        return calls.launch_for(self._definition, shapes, self._values(named))

    def _forward(self, /, *inputs: torch.Tensor, **named: Any) -> torch.Tensor:
        launch = self._launch(inputs, named)
        with _sharing(_device_of(inputs)):
            return _as_tensor(launch.forward(*map(_as_array, inputs))[0], _result_dtype(inputs))

    def _fake_forward(self, /, *inputs: torch.Tensor, **named: Any) -> torch.Tensor:
        shapes = [each.shape for each in inputs]
        shape = torch_shapes.output_shape(self._definition.signature, shapes, self._values(named))
        return torch.empty(shape, dtype=_result_dtype(inputs), device=_device_of(inputs))

    def _save(
        self,
        ctx: Any,
        inputs: Sequence[torch.Tensor],
        output: torch.Tensor,
        keyword_only_inputs: Mapping[str, Any] | None = None,
    ) -> None:
        ctx.named = keyword_only_inputs or {}
        is_kept = calls.keeps_result(self._definition, output.element_size())
        ctx.save_for_backward(*inputs, output if is_kept else None)

    def _backward(self, ctx: Any, dy: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        (*inputs, result), wanted = ctx.saved_tensors, list(ctx.needs_input_grad)
        found = iter(self._gradient_op(*inputs, dy, result, wanted, **ctx.named))
        return tuple(next(found) if is_wanted else None for is_wanted in wanted)

    def _gradients(self, /, *arguments: Any, **named: Any) -> list[torch.Tensor]:
        *inputs, dy, result, wanted = arguments
        launch, names = self._launch(inputs, named), itertools.compress(self._inputs, wanted)
        with _sharing(_device_of(inputs)):
            arrays, kept = (
                list(map(_as_array, inputs)),
                None if result is None else _as_array(result),
            )
            found = calls.gradients(launch, tuple(names), arrays, _as_array(dy), kept)
            pairs = zip(found, itertools.compress(inputs, wanted), strict=True)
            return [_as_tensor(gradient, input_.dtype) for gradient, input_ in pairs]

    def _fake_gradients(self, /, *arguments: Any, **_: Any) -> list[torch.Tensor]:
        *inputs, _dy, _result, wanted = arguments
        return [each.new_empty(each.shape) for each in itertools.compress(inputs, wanted)]

    def _refuse(self, *_: object) -> NoReturn:
        raise calls.only_first_derivative(self._kernel)


def _free_name(name: str, taken: Collection[str]) -> str:
    """torch.compile writes Python, where `lambda` cannot name an argument: it is `lambda_`."""
    while keyword.iskeyword(name) or name == "self" or name in taken:
        name += "_"
    return name


def _result_dtype(inputs: Sequence[torch.Tensor]) -> torch.dtype:
    floats = [each.dtype for each in inputs if each.is_floating_point()]
    return functools.reduce(torch.promote_types, floats or [torch.float32])


def _device_of(inputs: Sequence[torch.Tensor]) -> torch.device:
    found = list(dict.fromkeys(each.device for each in inputs)) or [torch.device("cpu")]
    if len(found) > 1:
        raise ValueError(
            f"the inputs are on {' and '.join(map(str, found))}; move them to one device with .to"
        )
    return found[0]


@contextmanager
def _sharing(device: torch.device) -> Iterator[None]:
    """Puts CuPy on PyTorch's current stream, so that neither reuses memory too early."""
    if device.type == devices.CPU:
        yield
    elif device.type == devices.CUDA:
        cuda, stream = devices._cupy().cuda, torch.cuda.current_stream(device).cuda_stream
        with torch.cuda.device(device), cuda.Device(device.index), cuda.ExternalStream(stream):
            yield
    else:
        raise ValueError(f"a kernel runs on 'cpu' or 'cuda', but its inputs are on '{device}'")


def _as_array(tensor: torch.Tensor) -> Array:
    """The tensor's own memory, unless its dtype or its layout is one that kernels do not read."""
    tensor = tensor.detach().resolve_neg().contiguous()
    if tensor.is_floating_point() and tensor.dtype != torch.float64:
        tensor = tensor.float()
    namespace = devices.namespace_for_dlpack(tensor.__dlpack_device__()[0])
    return calls.widened(namespace.from_dlpack(tensor))


def _as_tensor(array: Array, dtype: torch.dtype) -> torch.Tensor:
    return torch.from_dlpack(array).to(dtype).contiguous()
