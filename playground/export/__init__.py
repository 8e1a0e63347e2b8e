"""Takes a finished kernel, with its gradients, to another framework."""

from playground.export.frameworks import to_jax, to_torch
from playground.export.tfjs import to_tfjs_source

__all__ = ["to_torch", "to_jax", "to_tfjs_source"]
