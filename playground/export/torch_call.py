"""The one PyTorch operator that runs any kernel, or any derivative of it, under any transform.

Files from `torch.export` store calls of it, so its schema is a format: add to it, never change it.
"""

import functools
import itertools
import json
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch._functorch.utils import enable_single_level_autograd_function
from torch.autograd import forward_ad
from torch.autograd.function import _SingleLevelFunction

from playground.compiler.ir.interface import Shape
from playground.compiler.ir.types import FLOAT
from playground.export import calls, mapping, torch_arrays, torch_shapes
from playground.export.derivatives import Derivative, Step
from playground.kernel.internals import Internals
from playground.kernel.kernel import Kernel
from playground.kernel.language import AnyDefinition, AnyLaunch

# A run waits for its kernel, to see its errors, which a CUDA graph cannot record.
TAGS = (torch.Tag.cudagraph_unsafe, torch.Tag.pt2_compliant_tag)
_KEPT = 256

_library = torch.library.Library("playground", "FRAGMENT")
_library.define(
    "call(Tensor[] operands, str kernel, SymInt[] ints, Scalar[] floats, str derivative, "
    "int depth) -> Tensor[]",
    tags=TAGS,
)
call = torch.ops.playground.call.default


class _Settings(NamedTuple):
    """The operator's arguments, after its operands."""

    kernel: str  # the JSON of the Kernel's arguments
    ints: Sequence[Any]  # the unbound sizes, and then the int and bool uniforms' numbers
    floats: Sequence[Any]
    derivative: str  # the JSON of its steps and kept outputs; empty for the call itself
    depth: int  # how many leading axes `vmap` has given the operands

    def parsed(self) -> Derivative:
        return _derivative(self.kernel, self.derivative)

    def then(self, step: Step, kept: tuple[int, ...]) -> "_Settings":
        return self._replace(derivative=_text(self.parsed().steps, step, kept))


@functools.cache
def definition_of(kernel: str) -> AnyDefinition:
    return Internals(Kernel(**json.loads(kernel))).definition


@functools.cache
def _worth_keeping(kernel: str) -> tuple[int, ...]:
    return definition_of(kernel).worth_keeping


@functools.lru_cache(maxsize=_KEPT)
def _text(steps: tuple[Step, ...], step: Step, kept: tuple[int, ...]) -> str:
    return json.dumps([[*steps, step], kept])


@functools.lru_cache(maxsize=_KEPT)
def _derivative(kernel: str, text: str) -> Derivative:
    signature, (listed, kept) = definition_of(kernel).signature, json.loads(text or "[[], []]")
    steps = (Step(mode, tuple(operands), tuple(results)) for mode, operands, results in listed)
    return Derivative(len(signature.inputs), len(signature.outputs), tuple(steps), tuple(kept))


def _by_name(
    definition: AnyDefinition, ints: Sequence[Any], floats: Sequence[Any]
) -> dict[str, Any]:
    left = {False: iter(ints), True: iter(floats)}
    values = dict(zip(definition.signature.keywords, left[False], strict=False))
    for name, each in definition.uniforms.items():
        numbers = [*itertools.islice(left[each.type.scalar == FLOAT], each.type.size)]
        values[name] = numbers if each.type.shape else numbers[0]
    return values


@functools.lru_cache(maxsize=_KEPT)
def _launch(
    kernel: str, shapes: tuple[Shape, ...], ints: tuple[int, ...], floats: tuple[str, ...]
) -> AnyLaunch:
    """The floats come as text, which tells -0.0 from 0.0."""
    definition = definition_of(kernel)
    return calls.launch_for(definition, shapes, _by_name(definition, ints, [*map(float, floats)]))


def _leading(operands: Sequence[torch.Tensor], depth: int) -> Shape:
    return tuple(torch.broadcast_shapes(*(x.shape[:depth] for x in operands))) if depth else ()


@functools.lru_cache(maxsize=_KEPT)
def _result_dtypes(kernel: str, text: str, *given: torch.dtype) -> Sequence[torch.dtype]:
    derivative = _derivative(kernel, text)
    floats = [each for each in given[: derivative.inputs] if each.is_floating_point]
    widest = functools.reduce(torch.promote_types, floats or [torch.float32])
    names = [str(each).removeprefix("torch.") for each in given[: derivative.inputs]]
    declared = definition_of(kernel).output_dtypes(names)
    found = [*given[: derivative.inputs], *(getattr(torch, x) if x else widest for x in declared)]
    return [found[primal] for primal in derivative.results]


@torch._disable_dynamo  # type: ignore[untyped-decorator]
def _run(operands: Sequence[torch.Tensor], *arguments: Any) -> list[torch.Tensor]:
    kernel, ints, floats, text, depth = arguments
    derivative, dtypes = _derivative(kernel, text), [each.dtype for each in operands]
    shapes = tuple(tuple(each.shape)[depth:] for each in operands[: derivative.inputs])
    launch = _launch(kernel, shapes, tuple(ints), tuple(map(repr, floats)))
    with torch_arrays.sharing(torch_arrays.device_of(operands)):
        mapped = mapping.MappedCall(launch, derivative, _leading(operands, depth))
        results = mapped.evaluate([*map(torch_arrays.as_array, operands)], {})
        return torch_arrays.as_new_tensors(results, _result_dtypes(kernel, text, *dtypes), operands)


def _fake(operands: Sequence[torch.Tensor], *arguments: Any) -> list[torch.Tensor]:
    kernel, ints, floats, text, depth = arguments
    derivative, definition = _derivative(kernel, text), definition_of(kernel)
    shapes = [each.shape for each in operands[: derivative.inputs]]
    values: Mapping[str, Any] = _by_name(definition, ints, floats)
    own = torch_shapes.output_shapes(definition.signature, [s[depth:] for s in shapes], values)
    shapes += [(*_leading(operands, depth), *each) for each in own]
    device = torch_arrays.device_of(operands)
    dtypes = _result_dtypes(kernel, text, *(each.dtype for each in operands))
    return [
        torch.empty(shapes[primal], dtype=dtype, device=device)
        for primal, dtype in zip(derivative.results, dtypes, strict=True)
    ]


def _mapped(
    _info: object, axes: Sequence[Any], operands: Sequence[torch.Tensor], *arguments: Any
) -> tuple[list[torch.Tensor], int]:
    pairs = zip(operands, axes[0], strict=True)
    moved = [x.unsqueeze(0) if axis is None else x.movedim(axis, 0) for x, axis in pairs]
    return _with_leading_axis(moved, _Settings(*arguments)), 0


def _vectorized(operands: Sequence[torch.Tensor], *arguments: Any) -> list[torch.Tensor]:
    """The older vmap, of `is_grads_batched` and `vectorize`. They use only its first level."""
    moved = [torch._remove_batch_dim(each, 1, 1, 0) for each in operands]
    return [torch._add_batch_dim(x, 0, 1) for x in _with_leading_axis(moved, _Settings(*arguments))]


def _with_leading_axis(operands: Sequence[torch.Tensor], settings: _Settings) -> list[torch.Tensor]:
    """That axis is 1 in the operands that are not mapped."""
    (size,) = _leading(operands, 1)
    mapped = [at for at, each in enumerate(operands) if each.shape[0] != 1]
    pairs = zip(operands, mapping.varying(settings.parsed(), mapped), strict=True)
    spread = [x.expand(size, *x.shape[1:]) if varies else x for x, varies in pairs]
    return list(call(spread, *settings._replace(depth=settings.depth + 1)))


def _recorded(keys: Any, operands: Sequence[torch.Tensor], *arguments: Any) -> list[torch.Tensor]:
    """The autograd kernel. `register_autograd` would give no forward mode, and no torch.func.

    It takes no short cut if nothing requires a gradient, since only a Function sees every tangent.
    """
    reverse, forward = torch.is_grad_enabled(), forward_ad._is_fwd_grad_enabled()
    below = keys & torch._C._after_autograd_keyset

    def redispatch() -> tuple[torch.Tensor, ...]:
        with torch._C._AutoDispatchBelowAutograd():
            return tuple(call.redispatch(below, operands, *arguments))

    def for_outer_transforms() -> tuple[torch.Tensor, ...]:
        """A Function turns both modes off, which would hide the call from them."""
        with torch.set_grad_enabled(reverse), forward_ad._set_fwd_grad_enabled(forward):
            return redispatch()

    if not torch._C._are_functorch_transforms_active():
        return list(PlaygroundKernel.apply(redispatch, _Settings(*arguments), *operands))
    with enable_single_level_autograd_function():
        return list(PlaygroundKernel.apply(for_outer_transforms, _Settings(*arguments), *operands))


class PlaygroundKernel(_SingleLevelFunction):  # type: ignore[misc]
    """Records for one level of torch.func, as a built-in operator does. It names the grad_fn."""

    @staticmethod
    def forward(ctx: Any, run: Any, settings: _Settings, *operands: torch.Tensor) -> Any:
        results, derivative = run(), settings.parsed()
        # One that was rounded to 16 bits is computed again.
        wanted = () if derivative.steps else _worth_keeping(settings.kernel)
        ctx.kept = tuple(at for at in wanted if results[at].element_size() >= 4)
        ctx.settings, ctx.active = settings, derivative.active
        ctx.floats = tuple(at for at, each in enumerate(results) if each.is_floating_point())
        ctx.results = len(results)
        saved = (*operands[: derivative.active], *(results[at] for at in ctx.kept))
        ctx.save_for_backward(*saved)
        ctx.save_for_forward(*saved)
        ctx.set_materialize_grads(False)
        return results

    @staticmethod
    def backward(ctx: Any, *dys: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
        needed = ctx.needs_input_grad[2:]
        wanted = tuple(at for at in range(ctx.active) if needed[at])
        seeded = tuple(at for at in ctx.floats if dys[at] is not None)
        found = _differentiated(ctx, ctx.saved_tensors, Step("vjp", wanted, seeded), dys)
        return None, None, *(found.get(at) for at in range(len(needed)))

    @staticmethod
    def jvp(ctx: Any, _run: None, _settings: None, *tangents: torch.Tensor | None) -> Any:
        moving = tuple(at for at in range(ctx.active) if tangents[at] is not None)
        # Forward mode is off here, but an outer jvp must see this. The primals hide it from ours.
        with forward_ad._set_fwd_grad_enabled(True):
            saved = [forward_ad.unpack_dual(each, level=0).primal for each in ctx.saved_tensors]
            found = _differentiated(ctx, saved, Step("jvp", moving, ctx.floats), tangents)
        return tuple(found.get(at) for at in range(ctx.results))


def _differentiated(
    ctx: Any, saved: Sequence[torch.Tensor], step: Step, seeds: Sequence[torch.Tensor | None]
) -> dict[int, torch.Tensor]:
    if not (step.operands and step.results):
        return {}
    kept = [each.detach() for each in saved[ctx.active :]]
    operands = [*saved[: ctx.active], *(seeds[at] for at in step.seeds), *kept]
    return dict(zip(step.gives, call(operands, *ctx.settings.then(step, ctx.kept)), strict=True))


_library.impl("call", _run, "CompositeExplicitAutograd")
_library.impl("call", _recorded, "Autograd", with_keyset=True)
_library.impl("call", _vectorized, "Batched")
torch.library.register_fake(call, _fake, lib=_library)
torch.library.register_vmap(call, _mapped, lib=_library)
