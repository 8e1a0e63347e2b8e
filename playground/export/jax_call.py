"""The one JAX primitive that runs any kernel, or any derivative of it, by calling back to Python.

JAX gets reverse mode by transposing forward mode. Here the transpose of a JVP is the kernel's own
VJP, so a gradient never runs a JVP, and may be hand-written in any way.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from playground.compiler import stopping
from playground.compiler.ir.interface import Shape
from playground.eager import dtypes
from playground.eager.dtypes import Array
from playground.export import calls, mapping
from playground.export.derivatives import Derivative, Step
from playground.kernel.language import AnyLaunch


@dataclass(frozen=True, eq=False, repr=False)
class Settings:
    """The primitive's operands are the traced uniforms, and then the derivative's."""

    launch: AnyLaunch
    derivative: Derivative
    worth_keeping: tuple[int, ...]
    traced: tuple[str, ...]
    dtypes: tuple[Any, ...]  # of the outputs
    seconds: float  # the caller's time limit, which the thread of a callback does not have
    leading: Shape = ()  # the axes that `vmap` has given the operands

    def split(self, operands: Sequence[Any]) -> tuple[Sequence[Any], Sequence[Any]]:
        return operands[: len(self.traced)], operands[len(self.traced) :]

    def __repr__(self) -> str:
        return "_of_".join([*(each.mode for each in reversed(self.derivative.steps)), "kernel"])


call = Primitive("playground_kernel")
call.multiple_results = True


def _abstract(*operands: Any, settings: Settings) -> list[Any]:
    bound, (_, own) = settings.launch.bound, settings.split(operands)
    kinds = [(each.shape, each.dtype) for each in own[: len(bound.inputs)]]
    batch = settings.leading + bound.batch
    kinds += zip((batch + each.shape for each in bound.outputs), settings.dtypes, strict=True)
    manual = {}
    if operands and (mesh := operands[0].sharding.mesh).manual_axes:  # under `shard_map`
        whole = jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec())
        manual = {"sharding": whole, "manual_axis_type": operands[0].manual_axis_type}
    return [jax.core.ShapedArray(*kinds[each], **manual) for each in settings.derivative.results]


def _on_host(settings: Settings, *operands: Any) -> list[Array]:
    uniforms, own = settings.split([calls.widened(np.asarray(each)) for each in operands])
    mapped = mapping.MappedCall(settings.launch, settings.derivative, settings.leading)
    with stopping.time_limit(settings.seconds):
        results = mapped.evaluate(own, dict(zip(settings.traced, uniforms, strict=True)))
    if not settings.derivative.steps:
        for result, dtype in zip(results, settings.dtypes, strict=True):
            if result.dtype == dtypes.INT64 and (result.astype(dtype) != result).any():
                raise ValueError(f"an output does not fit {dtype}; turn on jax_enable_x64")
    return results


def _eagerly(*operands: Any, settings: Settings) -> list[jax.Array]:
    """With no callback, so that a kernel's error comes as itself."""
    types = [*map(jax.typeof, operands)]  # an operand may be a Python number
    given = (np.asarray(x, _computed_in(own.dtype)) for x, own in zip(operands, types, strict=True))
    results, like = _on_host(settings, *given), _abstract(*types, settings=settings)
    return [
        jax.device_put(np.asarray(each, own.dtype)) for each, own in zip(results, like, strict=True)
    ]


def _in_a_callback(*operands: Any, settings: Settings) -> list[jax.Array]:
    wanted = _abstract(*map(jax.typeof, operands), settings=settings)
    like = [jax.ShapeDtypeStruct(each.shape, _computed_in(each.dtype)) for each in wanted]

    def run(*buffers: Any) -> list[Array]:
        pairs = zip(_on_host(settings, *buffers), like, strict=True)
        return [np.asarray(each, own.dtype) for each, own in pairs]

    def in_place(_context: object, outputs: Sequence[Any], *buffers: Any) -> None:
        arrays = [np.asarray(each) for each in outputs]
        if any(each.size for each in arrays):
            for array, result in zip(arrays, _on_host(settings, *buffers), strict=True):
                array[...] = result

    results = jax.lax.platform_dependent(
        *(each.astype(_computed_in(each.dtype)) for each in operands),
        # Unlike pure_callback, it never calls JAX from inside JAX's own run, which risks deadlock.
        cpu=buffer_callback(in_place, like),
        default=functools.partial(jax.pure_callback, run, like),
    )
    return [each.astype(own.dtype) for each, own in zip(results, wanted, strict=True)]


def _computed_in(dtype: Any) -> Any:
    return dtypes.FLOAT32 if _is_float(dtype) and dtype != dtypes.FLOAT64 else dtype


def _is_float(dtype: Any) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))


def _mapped(
    operands: Sequence[Any], axes: Sequence[int | None], *, settings: Settings
) -> tuple[list[Any], list[int]]:
    size = next(x.shape[axis] for x, axis in zip(operands, axes, strict=True) if axis is not None)
    mapped = [at for at, axis in enumerate(settings.split(axes)[1]) if axis is not None]
    varying = [False] * len(settings.traced) + mapping.varying(settings.derivative, mapped)
    moved = [
        batching.bdim_at_front(x, axis, size if varies else 1)
        for x, axis, varies in zip(operands, axes, varying, strict=True)
    ]
    results = call.bind(*moved, settings=replace(settings, leading=(size, *settings.leading)))
    return results, [0] * len(results)


def _jvp(
    primals: Sequence[Any], tangents: Sequence[Any], *, settings: Settings
) -> tuple[list[Any], list[Any]]:
    (uniforms, own), (of_uniforms, seeds) = settings.split(primals), settings.split(tangents)
    for name, tangent in zip(settings.traced, of_uniforms, strict=True):
        if _is_nonzero(tangent):
            raise TypeError(
                f"the uniform {name} has no gradient; declare a scalar input "
                f"('{name}[]' in the signature), which has one"
            )
    derivative, results = settings.derivative, call.bind(*primals, settings=settings)
    moving = tuple(at for at in range(derivative.active) if _is_nonzero(seeds[at]))
    floats = tuple(at for at, each in enumerate(results) if _is_float(each.dtype))
    found = {}
    if moving and floats:
        # One that was rounded to 16 bits is computed again.
        wanted = () if derivative.steps else settings.worth_keeping
        kept = tuple(at for at in wanted if results[at].dtype.itemsize >= dtypes.FLOAT32.itemsize)
        given = [*own[: derivative.active], *(seeds[at] for at in moving)]
        outer = replace(settings, derivative=derivative.then(Step("jvp", moving, floats), kept))
        moved = call.bind(*uniforms, *given, *(results[at] for at in kept), settings=outer)
        found = dict(zip(floats, moved, strict=True))
    zeros = (ad.Zero(jax.typeof(each).to_tangent_aval()) for each in results)
    return results, [found.get(at, zero) for at, zero in enumerate(zeros)]


def _transposed(cotangents: Sequence[Any], *operands: Any, settings: Settings) -> list[Any]:
    """A derivative is linear in its last step's seeds, and in nothing else that is known."""
    derivative, (uniforms, own) = settings.derivative, settings.split(operands)
    first = len(derivative.inner.operands)
    linear = [at for at, each in enumerate(own) if ad.is_undefined_primal(each)]
    if not derivative.steps or not all(first <= at < derivative.active for at in linear):
        raise NotImplementedError("a kernel is not known to be linear, so use jax.vjp on it")
    last = derivative.steps[-1]
    seeds = {at: x for at, x in zip(last.gives, cotangents, strict=True) if _is_nonzero(x)}
    if not seeds:
        return [None] * len(operands)
    gives = tuple(last.seeds[at - first] for at in linear)
    step = Step("vjp", gives, (*seeds,)) if last.mode == "jvp" else Step("jvp", (*seeds,), gives)
    outer = replace(settings, derivative=derivative.inner.then(step, derivative.kept))
    given = [*uniforms, *own[:first], *seeds.values(), *own[derivative.active :]]
    found = dict(zip(linear, call.bind(*given, settings=outer), strict=True))
    return [*[None] * len(uniforms), *(found.get(at) for at in range(len(own)))]


def _is_nonzero(tangent: Any) -> bool:
    return not isinstance(tangent, ad.Zero) and _is_float(jax.typeof(tangent).dtype)


call.def_impl(_eagerly)
call.def_abstract_eval(_abstract)
mlir.register_lowering(call, mlir.lower_fun(_in_a_callback, multiple_results=True))
batching.primitive_batchers[call] = _mapped
ad.primitive_jvps[call] = _jvp
ad.primitive_transposes[call] = _transposed
