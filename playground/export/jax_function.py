"""A kernel as a JAX function, which checks its arguments and binds the primitive."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from playground.compiler import stopping
from playground.export import calls
from playground.export.derivatives import Derivative
from playground.export.jax_call import Settings, call
from playground.kernel.internals import Internals
from playground.kernel.kernel import Kernel


def function(kernel: Kernel) -> Callable[..., Any]:
    internals = Internals(kernel)
    definition, itself = internals.definition, Derivative(len(kernel.inputs), len(kernel.outputs))
    worth_keeping = definition.worth_keeping

    def exported(*positional: Any, **named: Any) -> Any:
        given = internals.by_name(positional, named)
        inputs = [_as_array(name, given.pop(name)) for name in kernel.inputs]
        traced = _traced_uniforms(kernel, given)
        stand_ins = {name: np.zeros(each.shape, int) for name, each in traced.items()}
        values = {
            name: np.asarray(value).tolist() if isinstance(value, jax.Array) else value
            for name, value in (given | stand_ins).items()
        }
        launch = calls.launch_for(definition, [each.shape for each in inputs], values)
        floats = [each.dtype for each in inputs if jnp.issubdtype(each.dtype, jnp.floating)]
        dtype = functools.reduce(jnp.promote_types, floats or [np.dtype(np.float32)])
        declared = definition.output_dtypes([each.dtype.name for each in inputs])
        dtypes = tuple(jax.dtypes.canonicalize_dtype(jnp.dtype(x or dtype)) for x in declared)
        seconds = stopping.seconds_allowed()
        settings = Settings(launch, itself, worth_keeping, tuple(traced), dtypes, seconds)
        outputs = call.bind(*_varying_alike([*traced.values(), *inputs]), settings=settings)
        return outputs[0] if len(outputs) == 1 else tuple(outputs)

    exported.__doc__ = f"{kernel} as a JAX function."
    return exported


def _as_array(name: str, value: Any) -> jax.Array:
    """Without `jax_enable_x64`, JAX itself would wrap an integer that 32 bits cannot hold."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "iu":
        wide = np.asarray(value)
        if (changed := wide.astype(jax.dtypes.canonicalize_dtype(wide.dtype)) != wide).any():
            raise ValueError(f"{name} holds {wide[changed][0].item()}, which a 32-bit int cannot")
    return value if isinstance(value, jax.Array) else jnp.asarray(value)


def _varying_alike(operands: Sequence[jax.Array]) -> Sequence[jax.Array]:
    """Under `shard_map`, this cast is what sums the gradient of an input that the devices share."""
    if not jax.sharding.get_abstract_mesh().manual_axes:
        return operands
    axes = [jax.typeof(each).manual_axis_type.varying for each in operands]
    return [
        jax.lax.pcast(each, tuple(sorted(set().union(*axes) - own)), to="varying")
        for each, own in zip(operands, axes, strict=True)
    ]


def _traced_uniforms(kernel: Kernel, values: Mapping[str, Any]) -> dict[str, jax.Array]:
    """Those that `jit` or `vmap` has made into arrays, and that have no value until they run."""
    names = sorted(name for name, value in values.items() if _is_traced(value))
    for name in names:
        if name not in kernel.uniforms:
            raise TypeError(
                f"the size {name} decides the output's shape, so it cannot be traced; under jit, "
                "name it in static_argnames"
            )
    return {name: jnp.asarray(values[name]) for name in names}


def _is_traced(value: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value))
