"""A kernel as a JAX function: a `custom_vjp` around calls back to Python."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from playground.compiler import stopping
from playground.eager.dtypes import Array
from playground.export import calls
from playground.export.mapping import MappedCall
from playground.kernel.kernel import Kernel


def function(kernel: Kernel) -> Callable[..., Any]:
    def exported(*positional: Any, **named: Any) -> Any:
        definition, given = kernel._definition, kernel._by_name(positional, named)
        inputs = [jnp.asarray(given.pop(name)) for name in definition.signature.inputs]
        traced = _traced_uniforms(kernel, given)
        stand_ins = {name: np.zeros(each.shape, int) for name, each in traced.items()}
        values = {
            name: np.asarray(value).tolist() if isinstance(value, jax.Array) else value
            for name, value in (given | stand_ins).items()
        }
        launch = calls.launch_for(definition, [each.shape for each in inputs], values)
        call = MappedCall(launch, {name: each.ndim for name, each in traced.items()})
        floats = [each.dtype for each in inputs if jnp.issubdtype(each.dtype, jnp.floating)]
        dtype = functools.reduce(jnp.promote_types, floats or [np.dtype(np.float32)])
        op = _Op(kernel, call, dtype, stopping.seconds_allowed())
        # Under jit, custom_vjp fails on a NumPy array that vmap maps, unless it is put first.
        return op.differentiable()(*jax.tree.map(jax.device_put, (inputs, traced)))

    exported.__doc__ = f"{kernel} as a JAX function."
    return exported


def _traced_uniforms(kernel: Kernel, values: Mapping[str, Any]) -> dict[str, jax.Array]:
    """Those that `jit` or `vmap` has made into arrays, and that have no value until they run."""
    names = sorted(name for name, value in values.items() if _is_traced(value))
    for name in names:
        if name not in kernel._definition.uniforms:
            raise TypeError(
                f"the size {name} decides the output's shape, so it cannot be traced; under jit, "
                "name it in static_argnames"
            )
    return {name: jnp.asarray(values[name]) for name in names}


def _is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))


@dataclass(frozen=True)
class _Op:
    kernel: Kernel
    call: MappedCall
    dtype: Any
    seconds: float  # the caller's time limit, which the thread of a callback does not have

    def differentiable(self) -> Any:
        op = jax.custom_vjp(self._forward)

        def forward(inputs: Sequence[Any], uniforms: Mapping[str, Any]) -> tuple[Any, _Saved]:
            for name in (name for name, each in uniforms.items() if each.perturbed):
                raise TypeError(
                    f"the uniform {name} has no gradient; declare a scalar input "
                    f"('{name}[]' in the signature), which has one"
                )
            wanted = tuple(each.perturbed for each in inputs)
            arrays, values = jax.custom_derivatives.custom_vjp_primal_tree_values(
                (inputs, uniforms)
            )
            result = op(arrays, values)
            is_kept = calls.keeps_result(self.kernel._definition, result.dtype.itemsize)
            return result, _Saved(arrays, values, result if is_kept else None, wanted)

        op.defvjp(forward, self._backward, symbolic_zeros=True)
        return op

    def _forward(self, inputs: Sequence[jax.Array], uniforms: Mapping[str, jax.Array]) -> Any:
        bound = self.call.launch.bound
        like = jax.ShapeDtypeStruct(bound.batch + bound.output_shape, self.dtype)
        return self._run(self.call.forward, [like], inputs, uniforms)[0]

    def _backward(self, saved: "_Saved", dy: Any) -> tuple[list[Any], None]:
        if isinstance(dy, jax.custom_derivatives.SymbolicZero):
            return [None] * len(saved.inputs), None
        wanted = [
            is_wanted and jnp.issubdtype(each.dtype, jnp.floating)
            for each, is_wanted in zip(saved.inputs, saved.wanted, strict=True)
        ]
        names = tuple(itertools.compress(self.kernel._definition.signature.inputs, wanted))
        like = list(itertools.compress(saved.inputs, wanted))
        run = functools.partial(self.call.gradients, names)
        found = iter(self._run(run, like, saved.inputs, saved.uniforms, dy, saved.result))
        return [next(found) if is_wanted else None for is_wanted in wanted], None

    def _run(self, run: Callable[..., list[Array]], like: Sequence[Any], *operands: Any) -> Any:
        """Runs a function of NumPy arrays. Its results get the shapes and dtypes of `like`."""

        def on_host(*buffers: Any) -> list[Array]:
            with stopping.time_limit(self.seconds):
                return run(*jax.tree.map(lambda each: calls.widened(np.asarray(each)), buffers))

        operands = jax.tree.map(lambda each: each.astype(_computed_in(each.dtype)), operands)
        if _is_traced(operands):
            # Among the floats, the widest is the dtype that the kernel computes in.
            dtype = _computed_in(self.dtype)
            callback = jax.custom_jvp(_callback(on_host, [(each.shape, dtype) for each in like]))
            callback.defjvp(self._refuse)
            results = callback(*operands)
        else:
            results = on_host(*operands)  # so that a kernel's error comes as itself
        return [jnp.asarray(each, own.dtype) for each, own in zip(results, like, strict=True)]

    def _refuse(self, *_: object) -> NoReturn:
        raise calls.only_first_derivative(self.kernel)


@functools.partial(
    jax.tree_util.register_dataclass,
    data_fields=["inputs", "uniforms", "result"],
    meta_fields=["wanted"],
)
@dataclass(frozen=True)
class _Saved:
    inputs: Sequence[jax.Array]
    uniforms: Mapping[str, jax.Array]
    result: jax.Array | None
    wanted: tuple[bool, ...]


def _computed_in(dtype: Any) -> Any:
    return np.float32 if jnp.issubdtype(dtype, jnp.floating) and dtype != np.float64 else dtype


def _callback(
    run: Callable[..., list[Array]], results: Sequence[tuple[Sequence[int], Any]]
) -> Callable[..., Any]:
    like = [jax.ShapeDtypeStruct(shape, dtype) for shape, dtype in results]

    def in_place(_context: object, outputs: Sequence[Any], *buffers: Any) -> None:
        arrays = [np.asarray(each) for each in outputs]
        if any(each.size for each in arrays):
            for array, result in zip(arrays, run(*buffers), strict=True):
                array[...] = result

    def through_the_host(*operands: Any) -> Any:
        return jax.pure_callback(run, like, *operands, vmap_method="expand_dims")

    # Unlike pure_callback, this never calls JAX from inside JAX's own run, which risks deadlock.
    on_cpu = buffer_callback(in_place, like, vmap_method="expand_dims")
    return lambda *operands: jax.lax.platform_dependent(
        *operands, cpu=on_cpu, default=through_the_host
    )
