"""Runs a JAX function and its VJPs."""

import inspect
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np

from playground.autodiff.foreign.calls import Call, Evaluation, Level, Rebuild
from playground.eager import foreign_arrays
from playground.eager.dtypes import Array

PACKAGE, NAME = foreign_arrays.JAX, "JAX"

# From operands to its outputs, and to those of the function that it is a derivative of.
_Flat: TypeAlias = Callable[[Sequence[Any]], tuple[list[Any], list[Any]]]


def owns(f: object) -> bool:
    return isinstance(f, jax.custom_vjp | jax.custom_jvp | jax.stages.Wrapped)


def signature(f: Callable[..., Any]) -> inspect.Signature:
    return inspect.signature(f)


def parameters(f: Callable[..., Any]) -> dict[str, Any]:
    return {}


def flatten(nest: Any) -> tuple[list[tuple[str, Any]], Rebuild]:
    leaves, tree = jax.tree_util.tree_flatten_with_path(nest)
    return [(jax.tree_util.keystr(path), leaf) for path, leaf in leaves], tree.unflatten


def is_float(array: Any) -> bool:
    return bool(jnp.issubdtype(array.dtype, jnp.floating))


def random_state() -> list[Array]:
    return []  # keys are arguments


def set_random_state(state: Sequence[Array]) -> None:
    pass


def evaluate(call: Call, arrays: Sequence[Array], levels: Sequence[Level]) -> Evaluation:
    def own(operands: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        args, kwargs = call.arguments(operands, lambda constant: constant)
        outputs = call.outputs(call.f(*args, **kwargs))
        return outputs, outputs

    f: _Flat = own
    for level in levels:
        f = _vjp(f, level)
    # The setting is this thread's, and lasts for the block.
    with jax.enable_x64(True) if any(map(_needs_64_bits, arrays)) else nullcontext():
        found = f([*map(jnp.array, arrays)])
        outputs, values = ([*map(foreign_arrays.as_numpy, each)] for each in found)
    return Evaluation(outputs, values)


def _needs_64_bits(array: Array) -> bool:
    if array.dtype == np.int64:
        return bool((array.astype(np.int32) != array).any())
    return bool(array.dtype == np.float64)


def _vjp(f: _Flat, level: Level) -> _Flat:
    def gradients(operands: Sequence[Any]) -> tuple[list[Any], list[Any]]:
        below, dys = operands[: level.below], operands[level.below :]

        def of_wanted(*moving: Any) -> tuple[list[Any], list[Any]]:
            given = dict(zip(level.wanted, moving, strict=True))
            outputs, values = f([given.get(at, each) for at, each in enumerate(below)])
            return [outputs[at] for at in level.seeded], values

        seeded, pull_back, values = jax.vjp(
            of_wanted, *(below[at] for at in level.wanted), has_aux=True
        )
        seeds = [dy.astype(each.dtype) for dy, each in zip(dys, seeded, strict=True)]
        return list(pull_back(seeds)), values

    return gradients
