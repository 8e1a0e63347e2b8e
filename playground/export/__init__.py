"""Takes a finished kernel, with its gradients, to another framework."""

from playground.export.cupy_source import to_cupy_source
from playground.export.frameworks import to_jax, to_torch
from playground.export.tfjs import to_tfjs_source

__all__ = ["to_torch", "to_jax", "to_cupy_source", "to_tfjs_source"]
